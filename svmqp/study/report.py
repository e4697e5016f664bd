"""The report's files: a page that needs no other, `main.tex`, and each figure and table for a paper."""

import base64
import json
import re
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import pandas as pd
from markupsafe import Markup, escape
from matplotlib.figure import Figure
from matplotlib.text import Text

from svmqp.progress import announce
from svmqp.study import grids, latex, scores, tables
from svmqp.study.chart import Chart, solver_names
from svmqp.study.labels import as_html
from svmqp.study.sections import Panel, Section, sections
from svmqp.text import printable

# A column of a two-column paper. The legend is below the axes, and takes what height it needs.
WIDTH, AXES_HEIGHT, LEFT, RIGHT, TOP, BELOW = 3.3, 1.6, 0.62, 0.14, 0.06, 0.42  # inches
X_LABEL, Y_LABEL = 0.24, 0.47  # from the axes
# Text stays text, and PDF fonts are TrueType because publishers refuse Type 3. "Small" type is 7 pt.
STYLE = {"svg.fonttype": "none", "pdf.fonttype": 42, "text.usetex": False, "font.size": 8.5, "legend.labelspacing": 0.3}
STYLE |= {"figure.constrained_layout.use": False, "figure.autolayout": False, "savefig.bbox": None}
PAPER_FONT = "DejaVu Serif"
PAPER_WIDTH = 455.0  # points, of the 469 between the margins of main.tex
MOST_SHRINKING = 1.3  # which leaves type of 6 pt
PANELS_A_PAGE = 4
OURS = "% Written by svmqp, which replaces it. Delete this line to keep your edits."
WRITTEN = ".written.json"  # the figures and tables of the last report, which the next removes
REFERENCE = re.compile(r"\{([a-zA-Z0-9-]+)\}")

_LOADER: dict[str, Any] = {"loader": jinja2.PackageLoader("svmqp.study", "."), "undefined": jinja2.StrictUndefined}
_HTML = jinja2.Environment(autoescape=True, **_LOADER)
_TEX = jinja2.Environment("<%", "%>", "<<", ">>", "<#", "#>", trim_blocks=True, keep_trailing_newline=True, **_LOADER)


def write_report(stored: pd.DataFrame, folder: Path, title: str) -> Path:
    announce("the tables")
    runs = scores.on_one_clock(stored)
    contents = sections(runs)
    _clear(folder)
    files = {f"tables/{name}.csv": tables.to_csv(table) for name, table in _frames(stored, runs).items()}
    printed = (table for section in contents for table in section.tables if table.name != "runs")
    files |= {f"tables/{table.name}.tex": latex.to_latex(table.printed) for table in printed}
    panels = [panel for section in contents for group in section.figures for panel in group.panels]
    names = [*files, *(f"figures/{panel.name}.{suffix}" for panel in panels for suffix in ("svg", "pdf"))]
    images, names_of_solvers = {}, solver_names(runs)
    (folder / WRITTEN).write_text(json.dumps(names), encoding="utf-8")
    for place, panel in enumerate(panels, start=1):
        announce(f"figure {place} of {len(panels)}")
        images[panel.name] = base64.b64encode(_draw(panel, names_of_solvers, folder / "figures")).decode()
    files["report.html"], files[_paper_name(folder)] = _page(contents, images, title), _paper(contents, title)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    announce(f"the report is in {printable(folder)}")
    return folder / "report.html"


def _frames(stored: pd.DataFrame, runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """With every digit, and a row for each observation."""
    medians, keys = scores.over_seeds(runs), ["problem", *scores.SOLVER, "tol", "status"]
    frames = {
        "datasets": grids.datasets(runs).reset_index(),
        "scores": scores.scoreboard(runs),
        "cost": medians[[*keys, "iterations", "kernel_evaluations", "seconds", "grading_seconds"]],
        "accuracy": medians[[*keys, "gap", "suboptimality", "test_error", "seconds"]],
        "scaling": scores.scaling_exponents(runs),
        "forms": scores.primal_against_dual(runs),
        "misclassed": scores.misclassed_rows(runs),
        "runs": stored.drop(columns=["times", "trace", "curve"]),
    }
    return {name: frame for name, frame in frames.items() if len(frame)}


def _clear(folder: Path) -> None:
    for name in ("figures", "tables"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    listing = (folder / WRITTEN).read_text(encoding="utf-8") if (folder / WRITTEN).exists() else ""
    for name in re.findall(r'"((?:figures|tables)/[\w+-]+\.(?:svg|pdf|tex|csv))"', listing):
        (folder / name).unlink(missing_ok=True)


def _paper_name(folder: Path) -> str:
    """A `main.tex` of the user's is left alone."""
    path = folder / "main.tex"
    return path.name if not path.exists() or path.read_bytes().startswith(OURS.encode()) else "main-svmqp.tex"


def _draw(panel: Panel, names: dict[tuple[str, str], str], folder: Path) -> bytes:
    """It returns the SVG."""
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        figure = Figure((WIDTH, AXES_HEIGHT))
        chart = Chart(figure.add_axes((0, 0, 1, 1)), names, narrow=True)
        panel.plot.draw(chart, panel.table)
        chart.finish()
        bottom = BELOW + sum(legend.get_window_extent().height for legend in figure.legends) / figure.dpi
        figure.set_figheight(height := bottom + AXES_HEIGHT + TOP)
        chart.ax.set_position((LEFT / WIDTH, bottom / height, 1 - (LEFT + RIGHT) / WIDTH, AXES_HEIGHT / height))
        chart.ax.xaxis.set_label_coords(0.5, -X_LABEL / AXES_HEIGHT)
        chart.ax.yaxis.set_label_coords(-Y_LABEL / (WIDTH - LEFT - RIGHT), 0.5)
        figure.savefig(folder / f"{panel.name}.svg")
        for text in figure.findobj(Text):
            text.set(fontfamily=[PAPER_FONT, "DejaVu Sans"], math_fontfamily="dejavuserif")
        figure.savefig(folder / f"{panel.name}.pdf")
    return (folder / f"{panel.name}.svg").read_bytes()


def _numbers(contents: list[Section]) -> dict[str, str]:
    """By name: "Table 1", "Figure 1" and so on."""
    in_tables = (table.name for section in contents for table in section.tables)
    in_figures = (group.name for section in contents for group in section.figures)
    kinds = ("Table", in_tables), ("Figure", in_figures)
    return {name: f"{kind} {place}" for kind, names in kinds for place, name in enumerate(names, start=1)}


def _with_references(text: str, numbers: dict[str, str], plain: Any, link: Any) -> str:
    parts = REFERENCE.split(text)
    parts[::2] = map(plain, parts[::2])
    parts[1::2] = (link(name) if name in numbers else plain(f"{{{name}}}") for name in parts[1::2])
    return "".join(parts)


def _page(contents: list[Section], images: dict[str, str], title: str) -> str:
    numbers = _numbers(contents)

    def prose(text: str) -> Markup:
        return Markup(_with_references(text, numbers, escape, lambda name: f'<a href="#{name}">{numbers[name]}</a>'))

    helpers = {"prose": prose, "label": lambda text: Markup(as_html(text)), "printable": printable}
    template = _HTML.get_template("report.html.j2")
    return template.render(title=title, sections=contents, images=images, numbers=numbers, **helpers)


def _paper(contents: list[Section], title: str) -> str:
    contents = [section for section in contents if section.is_in_paper]
    numbers = _numbers(contents)

    def prose(text: str) -> str:
        return _with_references(
            text, numbers, latex.escaped, lambda name: rf"{numbers[name].split()[0]}~\ref{{{name}}}"
        )

    helpers: dict[str, Any] = {"prose": prose, "label": lambda text: latex.escaped(text[: latex.MOST_CHARACTERS], True)}
    helpers["tabulars"] = lambda table: latex.tabulars(table, PAPER_WIDTH, MOST_SHRINKING)
    template = _TEX.get_template("main.tex.j2")
    return template.render(ours=OURS, title=title, sections=contents, panels_a_page=PANELS_A_PAGE, **helpers)
