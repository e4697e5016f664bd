"""The report: one self-contained HTML page, and its figures and tables as files for a paper."""

import base64
import itertools
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from svmqp.study import scores, tables
from svmqp.study.figures import PLOTS, SIZE, Plot, convergence
from svmqp.study.latex import to_latex
from svmqp.text import printable

MOST_PANELS = 12  # of one kind of plot: a campaign may have thousands of problems, and each figure takes half a second
FURTHER_CURVES = {
    "suboptimality": convergence("seconds", "suboptimality"),
    "iterations": convergence("iterations", "suboptimality"),
    "kernel_evaluations": convergence("kernel_evaluations", "suboptimality"),
    "test_error": convergence("seconds", "test_error"),
}
MOST_FURTHER_PANELS = 3
COLUMN_INCHES, COLUMN_POINTS = 3.3, 8.5  # a column of a two-column paper, and its type; "small" text is then 7 pt
BAR_INCHES = 0.22  # the height that one solver's label needs
RUN_COLUMNS = [
    *(
        "problem",
        "form",
        "backend",
        "tol",
        "seed",
        "status",
        "claim",
        "objective",
        "gap",
        "suboptimality",
        "test_error",
    ),
    *("zero", "free", "bound", "misclassed", "iterations", "kernel_evaluations", "seconds", "seconds_min"),
    *("seconds_max", "peak_MiB", "host", "message"),
]
SETTING_COLUMNS = ["time_limit", "max_iter", "retries", "memory_MiB", "threads", "repeats", "polish", "rescale", "seed"]
MACHINE_COLUMNS = ["host", "processor", "system", "blas", "versions"]

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("svmqp.study", "."), autoescape=True, undefined=jinja2.StrictUndefined
)


def write_report(runs: pd.DataFrame, folder: Path, title: str) -> Path:
    for name in ("figures", "tables"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    shown = report_tables(runs)
    for name, table in shown.items():
        in_full = runs.drop(columns=["times", "trace", "curve"]) if name == "runs" else table
        (folder / "tables" / f"{name}.csv").write_text(tables.to_csv(in_full), encoding="utf-8")
        (folder / "tables" / f"{name}.tex").write_text(to_latex(table), encoding="utf-8")
    page = _TEMPLATES.get_template("report.html.j2").render(
        title=printable(title),
        runs=len(runs),
        problems=runs["problem"].nunique(),
        statuses=runs["status"].value_counts().items(),
        shift=scores.SHIFT_SECONDS,
        tables={name: (tables.readable(table), tables.numeric(table)) for name, table in shown.items()},
        figures={kind: _write_figures(runs, kind, plot, folder) for kind, plot in (PLOTS | FURTHER_CURVES).items()},
        further_curves=FURTHER_CURVES,
        not_unique=[printable(name) for name in scores.not_unique(runs)],
    )
    path = folder / "report.html"
    path.write_text(page, encoding="utf-8")
    return path


def report_tables(runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    runs = runs.assign(peak_MiB=runs["peak_memory"] / 2**20, memory_MiB=runs["memory"] // 2**20)
    return {
        "scores": scores.scoreboard(runs),
        "accuracy": _of_medians(runs, ["gap", "suboptimality", "test_error", "seconds"]),
        "cost": _of_medians(runs, ["iterations", "kernel_evaluations", "seconds"]),
        "false_claims": runs.loc[runs["false_claim"], ["problem", "backend", "form", "tol", "claim", "raw_gap"]],
        "scaling": scores.scaling_exponents(runs).drop(columns="constant"),
        "forms": scores.primal_against_dual(runs),
        "misclassed": scores.misclassed_rows(runs),
        "settings": runs[SETTING_COLUMNS].drop_duplicates(),
        "machines": runs[runs["host"] != ""].groupby(MACHINE_COLUMNS).size().reset_index(name="runs"),
        "runs": runs[RUN_COLUMNS],
    }


def _of_medians(runs: pd.DataFrame, figures: list[str]) -> pd.DataFrame:
    """Without the columns that say nothing, so that it fits the width of a page."""
    table = scores.over_seeds(runs)
    names = ["problem", *scores.SOLVER, *["tol"] * (table["tol"].nunique() > 1)]
    return table[names + [name for name in figures if table[name].notna().any()]]


def _write_figures(runs: pd.DataFrame, kind: str, plot: Plot, folder: Path) -> dict[str, Any]:
    """For the page: the (title, address) of each figure, and how many more there could have been."""
    panels, most = plot.panels(runs), MOST_PANELS if kind in PLOTS else MOST_FURTHER_PANELS
    stems = [kind, *(f"{kind}-{number}" for number in range(2, most + 1))]  # never named after a user's label
    for stem, suffix in itertools.product(stems, ("svg", "pdf")):
        (folder / "figures" / f"{stem}.{suffix}").unlink(missing_ok=True)  # an earlier report may have had more panels
    images = []
    for stem, (title, table) in zip(stems, panels.items(), strict=False):
        solvers = len(table.drop_duplicates([column for column in ("backend", "form", "tol") if column in table]))
        path = folder / "figures" / f"{stem}.svg"
        # Text stays text, and PDF fonts are TrueType because publishers refuse Type 3.
        with matplotlib.rc_context({"svg.fonttype": "none", "pdf.fonttype": 42, "text.usetex": False}):
            figure = Figure(figsize=(SIZE[0], max(SIZE[1], 1 + BAR_INCHES * solvers)))
            plot.show(figure.subplots(), runs, title, table)
            figure.savefig(path, bbox_inches=figure.get_tightbbox().padded(0.1))  # "tight" would draw it twice
            with matplotlib.rc_context({"font.size": COLUMN_POINTS}):
                figure = Figure(layout="constrained")
                plot.show(figure.subplots(), runs, title, table, narrow=True)
                figure.set_size_inches(COLUMN_INCHES, _column_height(figure))
                figure.savefig(path.with_suffix(".pdf"))
        images.append((printable(title), f"data:image/svg+xml;base64,{base64.b64encode(path.read_bytes()).decode()}"))
    return {"images": images, "omitted": len(panels) - len(images), "needs": plot.needs}


def _column_height(figure: Figure) -> float:
    """In inches: the axes and the legend below them, or else the names of the rows."""
    if figure.legends:
        return 2.6 + figure.legends[0].get_window_extent().height / figure.dpi
    names = [label.get_text() for label in figure.axes[0].get_yticklabels()]
    return 1.0 + len(names) * (0.06 + 0.12 * max(name.count("\n") + 1 for name in names))
