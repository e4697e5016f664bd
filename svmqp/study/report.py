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
from svmqp.study.figures import PLOTS, SIZE
from svmqp.text import printable

MOST_PANELS = 12  # of one kind of plot: a campaign may have thousands of problems, and each figure takes half a second
BAR_INCHES = 0.22  # the height that one solver's label needs
RUN_COLUMNS = [
    *("problem", "form", "backend", "tol", "status", "claim", "objective", "gap", "zero", "free", "bound"),
    *("misclassed", "iterations", "seconds", "seconds_min", "seconds_max", "peak_MiB", "host", "message"),
]
SETTING_COLUMNS = ["time_limit", "memory_MiB", "threads", "repeats", "polish", "rescale", "seed"]
MACHINE_COLUMNS = ["host", "processor", "system", "blas", "versions"]

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("svmqp.study", "."), autoescape=True, undefined=jinja2.StrictUndefined
)


def write_report(runs: pd.DataFrame, folder: Path, title: str) -> Path:
    for name in ("figures", "tables"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    runs = runs.assign(peak_MiB=runs["peak_memory"] / 2**20, memory_MiB=runs["memory"] // 2**20)
    shown = _tables(runs)
    for name, table in shown.items():
        in_full = runs.drop(columns=["times", "trace", "peak_MiB", "memory_MiB"]) if name == "runs" else table
        (folder / "tables" / f"{name}.csv").write_text(tables.to_csv(in_full), encoding="utf-8")
        (folder / "tables" / f"{name}.tex").write_text(tables.to_latex(table), encoding="utf-8")
    page = _TEMPLATES.get_template("report.html.j2").render(
        title=printable(title),
        runs=len(runs),
        problems=runs["problem"].nunique(),
        statuses=runs["status"].value_counts().items(),
        shift=scores.SHIFT_SECONDS,
        tables={name: (tables.readable(table), tables.numeric(table)) for name, table in shown.items()},
        figures={kind: _write_figures(runs, kind, folder / "figures") for kind in PLOTS},
    )
    path = folder / "report.html"
    path.write_text(page, encoding="utf-8")
    return path


def _tables(runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {
        "scores": scores.scoreboard(runs),
        "false_claims": runs.loc[runs["false_claim"], ["problem", "backend", "form", "tol", "claim", "raw_gap"]],
        "scaling": scores.scaling_exponents(runs).drop(columns="constant"),
        "forms": scores.primal_against_dual(runs),
        "misclassed": scores.misclassed_rows(runs),
        "settings": runs[SETTING_COLUMNS].drop_duplicates(),
        "machines": runs[runs["host"] != ""].groupby(MACHINE_COLUMNS).size().reset_index(name="runs"),
        "runs": runs[RUN_COLUMNS],
    }


def _write_figures(runs: pd.DataFrame, kind: str, folder: Path) -> dict[str, Any]:
    """For the page: the (title, address) of each figure, and how many more there could have been."""
    plot = PLOTS[kind]
    panels = plot.panels(runs)
    stems = [kind, *(f"{kind}-{number}" for number in range(2, MOST_PANELS + 1))]  # never named after a user's label
    for stem, suffix in itertools.product(stems, ("svg", "pdf")):
        (folder / f"{stem}.{suffix}").unlink(missing_ok=True)  # an earlier report may have had more panels
    images = []
    for stem, (title, table) in zip(stems, panels.items(), strict=False):
        solvers = len(table.drop_duplicates([column for column in ("backend", "form", "tol") if column in table]))
        figure = Figure(figsize=(SIZE[0], max(SIZE[1], 1 + BAR_INCHES * solvers)))
        # Text stays text, and PDF fonts are TrueType because publishers refuse Type 3.
        with matplotlib.rc_context({"svg.fonttype": "none", "pdf.fonttype": 42, "text.usetex": False}):
            plot.show(figure.subplots(), runs, title, table)
            box = figure.get_tightbbox().padded(0.1)  # found once: "tight" would draw each file twice
            for suffix in ("svg", "pdf"):
                figure.savefig(folder / f"{stem}.{suffix}", bbox_inches=box)
        encoded = base64.b64encode((folder / f"{stem}.svg").read_bytes()).decode()
        images.append((printable(title), f"data:image/svg+xml;base64,{encoded}"))
    return {"images": images, "omitted": len(panels) - len(images), "needs": plot.needs}
