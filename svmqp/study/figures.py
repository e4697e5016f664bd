"""The plots of a comparison. Each draws on the caller's axes."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from svmqp.arrays import EPS, Array
from svmqp.errors import InvalidProblemError
from svmqp.study import scores
from svmqp.study.chart import Chart
from svmqp.study.curves import COSTS, QUALITIES
from svmqp.study.grids import joint_mark, marks
from svmqp.study.settings import choice

SIZE = (7.5, 4.2)
PROFILE_POINTS = 40  # at which a marker can stand, beside the steps
AXIS_LABELS = {
    "kernel_evaluations": "kernel evaluations",
    "gap": "relative duality gap",
    "suboptimality": "relative suboptimality",
    "n": "rows",
    "d": "features",
    "condition": "condition number",
    "tol": "relative duality gap asked",
    "peak_memory": "peak memory in bytes",
    "gamma": "γ",
    "nu": "ν",
    "epsilon": "ε",
}
X_SETTINGS = ("n", "d", "tol", *(name for name in scores.SETTINGS if name != "loss"))


def axis_label(column: str) -> str:
    return AXIS_LABELS.get(column, column.replace("_", " "))


def _certified(chart: Chart, board: pd.DataFrame) -> None:
    chart.bars(board, "share_certified", "{:.0%}")
    chart.ax.set(xlabel="share of runs certified", xlim=(0, 1.1))
    chart.ax.xaxis.set_major_formatter("{x:.0%}")


def _counts(chart: Chart, table: pd.DataFrame, column: str, label: str) -> None:
    chart.bars(table, column, "{:d}")
    chart.ax.set(xlabel=label, xlim=(0, 1.15 * max(1, table[column].max())))
    chart.ax.xaxis.set_major_locator(MaxNLocator(integer=True))


def _false_claims(chart: Chart, board: pd.DataFrame) -> None:
    _counts(chart, board, "false_claims", "runs that stopped by their own rule, above the gap")


def _time(chart: Chart, board: pd.DataFrame) -> None:
    chart.ax.set(xscale="log", xlabel="seconds; an uncertified run counts as the time limit")
    for place, run in enumerate(board.itertuples()):
        seconds, missed = run.shifted_geomean_seconds, run.runs - run.certified
        chart.line([seconds], [place], run.backend, run.form, None, markersize=7)
        words = f"{seconds:.3g}" + f" ({missed} not certified)" * bool(missed)
        chart.ax.annotate(words, (seconds, place), (7, 0), textcoords="offset points", va="center", size="small")
    chart.name_rows(board)


def _misclassed(chart: Chart, table: pd.DataFrame) -> None:
    _counts(chart, table, "rows_misclassed", "rows in another class of α than after polishing, over all examined runs")


def _profile(chart: Chart, ratios: pd.DataFrame, cost: str) -> None:
    end = 2 * np.max(ratios["ratio"].to_numpy(), where=np.isfinite(ratios["ratio"].to_numpy()), initial=5.0)
    for (backend, form), group in ratios.groupby(scores.SOLVER, sort=False):
        ordered = np.sort(group["ratio"].to_numpy())
        factors = np.unique([*np.geomspace(1, end, PROFILE_POINTS), *ordered[np.isfinite(ordered)]])
        shares = np.searchsorted(ordered, factors, side="right") / len(ordered)
        look: dict[str, Any] = {"drawstyle": "steps-post", "markevery": chart.stagger(backend, form)}
        chart.line(factors, shares, backend, form, chart.name(backend, form), **look)
    chart.ax.set(xscale="log", xlim=(end**-0.02, end), ylim=(-0.03, 1.03))
    chart.ax.set(xlabel=f"τ: {axis_label(cost)} over the best solver's", ylabel="share certified within τ")


def _curves(runs: pd.DataFrame, x: str, y: str) -> pd.DataFrame:
    """The runs on problems that have such curves, with the two rows of each as `points`, which may be empty."""
    runs = runs[runs["status"] != "unsupported"]
    curves = (np.array([curve.get(x, []), curve.get(y, [])], float) for curve in runs["curve"])
    points = [curve[:, (curve[0] > 0) & ~np.isnan(curve[1])] for curve in curves]
    runs = runs.assign(points=pd.Series(points, runs.index, dtype=object), mark=marks(runs))
    runs = runs.assign(is_drawn=np.array([np.isfinite(curve[1]).any() for curve in points], bool))
    is_shown = runs["is_drawn"] | (runs["mark"] != "")
    return runs[is_shown & runs["problem"].isin(runs.loc[runs["is_drawn"], "problem"])]


def _convergence(chart: Chart, runs: pd.DataFrame, x: str, y: str) -> None:
    floor = 0.0 if y == "test_error" else EPS  # a logarithmic axis has no 0
    for (backend, form, tol), seeds in runs.groupby([*scores.SOLVER, "tol"], sort=False):
        curves, mark = list(seeds.loc[seeds["is_drawn"], "points"]), joint_mark(seeds["mark"])
        line = curves[0] if curves else np.empty((2, 0))
        if len(curves) > 1:
            line, (grid, low, high) = _median_and_range(curves)
            low, high, colour = np.maximum(low, floor), np.maximum(high, floor), chart.colour(backend, form)
            chart.ax.fill_between(grid, low, high, step="post", color=colour, alpha=0.2, linewidth=0)
        label = chart.name(backend, form, tol if runs["tol"].nunique() > 1 else None) + f" ({mark})" * bool(mark)
        heights = np.maximum(line[1], floor)
        chart.line(line[0], heights, backend, form, label, markevery=[-1] if curves else None, drawstyle="steps-post")
        if mark and curves:
            chart.cross(line[0, -1], heights[-1])
    chart.ax.set(xscale="log", xlabel=axis_label(x), ylabel=axis_label(y))
    if y != "test_error":
        chart.ax.set_yscale("log")
        for tol in runs["tol"].unique():
            chart.ax.axhline(tol, color="grey", linewidth=0.6, zorder=1)


def _median_and_range(curves: list[Array]) -> tuple[Array, Array]:
    """Each curve holds its value until its next point. The median ends at the medians of their ends."""
    grid = np.unique(np.concatenate([curve[0] for curve in curves]))
    grid = grid[grid >= max(curve[0, 0] for curve in curves)]
    values = np.array([curve[1, np.searchsorted(curve[0], grid, side="right") - 1] for curve in curves])
    end = np.median([curve[:, -1] for curve in curves], axis=0)
    median = np.column_stack([np.array([grid, np.median(values, axis=0)])[:, grid < end[0]], end])
    return median, np.array([grid, values.min(axis=0), values.max(axis=0)])


def _against_setting(runs: pd.DataFrame, x: str, y: str) -> pd.DataFrame:
    """Seconds against n have a power law, where one fits."""
    table = scores.by_setting(runs, x, y)
    if (x, y) != ("n", "seconds"):
        return table.assign(exponent=np.nan)
    return table.merge(scores.scaling_exponents(runs), how="left")


def _scaling(chart: Chart, table: pd.DataFrame, x: str, y: str) -> None:
    for (backend, form, tol), group in table.groupby([*scores.SOLVER, "tol"], sort=False):
        label, fit = chart.name(backend, form, tol if table["tol"].nunique() > 1 else None), group.iloc[0]
        if pd.notna(fit["exponent"]):
            label += f": exponent {fit['exponent']:.2f} ± {fit['exponent_high'] - fit['exponent']:.2f}"
        chart.line(group["x"].to_numpy(), group["y"].to_numpy(), backend, form, label)
        for place in group.loc[~group["certified"].astype(bool), ["x", "y"]].to_numpy():
            chart.cross(*place)
    across, up = ("log" if (table[name] > 0).all() else "linear" for name in "xy")
    chart.ax.set(xscale=across, yscale="linear" if y == "test_error" else up)
    chart.ax.set(xlabel=axis_label(x), ylabel=axis_label(y))


def _forms(chart: Chart, pairs: pd.DataFrame) -> None:
    for backend, group in pairs.groupby("backend"):
        chart.line(group["dual"].to_numpy(), group["primal"].to_numpy(), backend, "dual", backend, linestyle="none")
    times = pairs[["primal", "dual"]].to_numpy()
    ends = (times.min() / 2, times.max() * 2)
    chart.ax.plot(ends, ends, color="grey", linewidth=0.8)
    chart.ax.set(xscale="log", yscale="log", xlim=ends, ylim=ends)
    chart.ax.set(xlabel="dual, seconds", ylabel="primal, seconds")


@dataclass(frozen=True)
class Plot:
    """`draw` shows the table that `prepare` makes; where there is a `split`, the rows with one value of that column."""

    prepare: Callable[[pd.DataFrame], pd.DataFrame]
    draw: Callable[[Chart, pd.DataFrame], None]
    split: str | None = None
    needs: str = "a run that some backend accepts, on a problem that has a solution"

    def panels(self, runs: pd.DataFrame) -> dict[Any, pd.DataFrame]:
        """The tables to draw, by their value of `split`."""
        table = self.prepare(runs)
        if self.split is None:
            return {None: table} if len(table) else {}
        return dict(iter(table.groupby(self.split, sort=False)))


def profile(x: str = "seconds") -> Plot:
    needs = Plot.needs + ("" if x == "seconds" else f", and which counts its {x}")
    return Plot(partial(scores.performance_ratios, cost=x), partial(_profile, cost=x), "tol", needs)


def convergence(x: str = "seconds", y: str = "gap") -> Plot:
    needs = "runs made with trace on" + ("" if (x, y) == ("seconds", "gap") else f", which have {x} and {y}")
    return Plot(partial(_curves, x=x, y=y), partial(_convergence, x=x, y=y), "problem", needs)


def scaling(x: str = "n", y: str = "seconds") -> Plot:
    needs = f"runs that have {y}, on problems that differ only in {x}"
    return Plot(partial(_against_setting, x=x, y=y), partial(_scaling, x=x, y=y), "family", needs)


PLOTS = {
    "profile": profile(),
    "convergence": convergence(),
    "scaling": scaling(),
    "forms": Plot(scores.paired_forms, _forms, needs="a problem certified in both forms"),
    "certified": Plot(scores.scoreboard, _certified),
    "false_claims": Plot(scores.scoreboard, _false_claims),
    "time": Plot(scores.scoreboard, _time),
    "misclassed": Plot(scores.misclassed_rows, _misclassed, needs="a point that polishing finishes"),
}


def plot_of(kind: str, x: str | None, y: str | None, measured: Collection[str]) -> Plot:
    """`measured` are the columns that y may be in a plot against a setting."""
    makers: dict[str, tuple[Any, dict[str, Collection[str]]]] = {
        "profile": (profile, {"x": COSTS}),
        "convergence": (convergence, {"x": COSTS, "y": QUALITIES}),
        "scaling": (scaling, {"x": X_SETTINGS, "y": measured}),
    }
    make, allowed = makers.get(choice("kind", kind, PLOTS), (lambda: PLOTS[kind], {}))
    given = {name: value for name, value in (("x", x), ("y", y)) if value is not None}
    for name in given.keys() - allowed.keys():
        raise InvalidProblemError(f"The plot {kind!r} takes no {name}.")
    return make(**{name: choice(name, value, allowed[name]) for name, value in given.items()})
