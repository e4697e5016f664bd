"""Runs the study, and writes its tables and figures into docs/study.md: python -m benchmarks.study

The results and two whole reports are kept in build/study, and a second call goes on from them.
"""

from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.pages import DOCS, fill, markdown
from svmqp.study import run_suite
from svmqp.study.sections import sections

HERE, PAGE = Path(__file__).parent, DOCS / "study.md"
CURVE_ON = "a1a"


def as_markdown(table):
    def text(cell):
        return (f"**{cell.text}**" if cell.is_bold else cell.text).replace(" *", r" \*") + cell.mark

    rows = [list(map(text, row)) for row in table.rows]
    return "\n\n".join(
        filter(None, [markdown(list(map(text, table.headings)), rows, table.is_right), table.note.replace("*", r"\*")])
    )


def draw(comparison, path):
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    profile, curves = figure.subplots(1, 2)
    comparison.plot("profile", profile).get_legend().remove()
    problem = next(name for name in comparison.datasets().index if name.startswith(CURVE_ON))
    comparison.plot("convergence", curves, problem=problem)
    figure.savefig(path, dpi=110)


def main():
    for kernel in ("linear", "rbf"):
        folder = HERE.parent / "build" / "study" / kernel
        comparison = run_suite(HERE / f"study-{kernel}.toml", folder, progress=True)
        contents = sections(comparison.to_frame())
        tables = {table.name: table.printed for section in contents for table in section.tables}
        for name in ("datasets", "cost", "scores"):
            fill(PAGE, f"{kernel}_{name}", as_markdown(tables[name]))
        draw(comparison, DOCS / "images" / f"study-{kernel}.png")
        comparison.report(folder)
    fill(PAGE, "setup", "\n\n".join(contents[0].paragraphs[1:]))
    fill(PAGE, "solvers", as_markdown(tables["solvers"]))
    fill(PAGE, "iterations", as_markdown(tables["iterations"]))


if __name__ == "__main__":
    main()
