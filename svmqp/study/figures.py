"""The plots of a comparison. Each draws on the caller's axes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from svmqp.arrays import EPS, Array
from svmqp.study import scores
from svmqp.study.chart import Chart

SIZE = (7.5, 4.2)
AXIS_LABELS = {
    "kernel_evaluations": "kernel evaluations",
    "gap": "relative duality gap",
    "suboptimality": "relative suboptimality",
    "test_error": "test error",
}


def _certified(chart: Chart, board: pd.DataFrame) -> None:
    chart.bars(board, "share_certified", "{:.0%}")
    chart.ax.set(xlabel="share of runs certified", xlim=(0, 1.1))
    chart.ax.xaxis.set_major_formatter("{x:.0%}")


def _counts(chart: Chart, table: pd.DataFrame, column: str, label: str) -> None:
    chart.bars(table, column, "{:d}")
    chart.ax.set(xlabel=label, xlim=(0, 1.15 * max(1, table[column].max())))
    chart.ax.xaxis.set_major_locator(MaxNLocator(integer=True))


def _false_claims(chart: Chart, board: pd.DataFrame) -> None:
    _counts(chart, board, "false_claims", "runs that claim success with a gap above the tolerance")


def _time(chart: Chart, board: pd.DataFrame) -> None:
    chart.ax.set(xscale="log", xlabel="seconds; an uncertified run counts as the time limit")
    chart.dots(board, "shifted_geomean_seconds")


def _misclassed(chart: Chart, table: pd.DataFrame) -> None:
    _counts(chart, table, "rows_misclassed", "rows in another class of α than after polishing, over all examined runs")


def _profile(chart: Chart, ratios: pd.DataFrame) -> None:
    end = 2 * np.max(ratios["ratio"].to_numpy(), where=np.isfinite(ratios["ratio"].to_numpy()), initial=5.0)
    for (backend, form), group in ratios.groupby(scores.SOLVER, sort=False):
        ordered = np.sort(group["ratio"].to_numpy())
        factors = np.unique([1.0, *ordered[np.isfinite(ordered)], end])
        shares = np.searchsorted(ordered, factors, side="right") / len(ordered)
        chart.line(factors, shares, backend, form, chart.name(backend, form), drawstyle="steps-post", markevery=0.2)
    chart.ax.set(xscale="log", xlim=(end**-0.02, end), ylim=(-0.02, 1.02))
    chart.ax.set(xlabel="τ, time as a multiple of the fastest solver's", ylabel="share of problems certified within τ")


def _curves(runs: pd.DataFrame, x: str, y: str) -> pd.DataFrame:
    """The runs that have such a curve, with its two rows as `points`."""
    curves = (np.array([curve.get(x, []), curve.get(y, [])], float) for curve in runs["curve"])
    points = [curve[:, (curve[0] > 0) & ~np.isnan(curve[1])] for curve in curves]
    drawn = np.array([np.isfinite(curve[1]).any() for curve in points], bool)
    return runs.assign(points=pd.Series(points, runs.index, dtype=object))[drawn]


def _convergence(chart: Chart, runs: pd.DataFrame, x: str, y: str) -> None:
    floor = 0.0 if y == "test_error" else EPS  # a logarithmic axis has no 0
    for (backend, form, tol), seeds in runs.groupby([*scores.SOLVER, "tol"], sort=False):
        line = seeds["points"].iloc[0]
        if len(seeds) > 1:
            line, (grid, low, high) = _median_and_range(list(seeds["points"]))
            low, high = np.maximum(low, floor), np.maximum(high, floor)
            chart.ax.fill_between(grid, low, high, step="post", color=chart.colour(backend), alpha=0.2, linewidth=0)
        label = chart.name(backend, form, tol)
        chart.line(line[0], np.maximum(line[1], floor), backend, form, label, markevery=[-1], drawstyle="steps-post")
    if y != "test_error":
        chart.ax.set_yscale("log")
        for tol in runs["tol"].unique():
            chart.ax.axhline(tol, color="grey", linewidth=0.8, linestyle=":")
    chart.ax.set(xscale="log", xlabel=AXIS_LABELS.get(x, x), ylabel=AXIS_LABELS[y])


def _median_and_range(curves: list[Array]) -> tuple[Array, Array]:
    """Each curve holds its value until its next point. The median ends at the medians of their ends."""
    grid = np.unique(np.concatenate([curve[0] for curve in curves]))
    grid = grid[grid >= max(curve[0, 0] for curve in curves)]
    values = np.array([curve[1, np.searchsorted(curve[0], grid, side="right") - 1] for curve in curves])
    end = np.median([curve[:, -1] for curve in curves], axis=0)
    median = np.column_stack([np.array([grid, np.median(values, axis=0)])[:, grid < end[0]], end])
    return median, np.array([grid, values.min(axis=0), values.max(axis=0)])


def _fitted(runs: pd.DataFrame) -> pd.DataFrame:
    return scores.by_size(runs).merge(scores.scaling_exponents(runs))


def _scaling(chart: Chart, times: pd.DataFrame) -> None:
    for (backend, form, tol), group in times.groupby([*scores.SOLVER, "tol"], sort=False):
        n, seconds, fit = group["n"].to_numpy(float), group["seconds"].to_numpy(), group.iloc[0]
        label = chart.name(backend, form, tol)
        if fit["remark"]:
            chart.line(n, seconds, backend, form, label, linestyle="none")
            continue
        chart.line(n, seconds, backend, form, None, linestyle="none")
        label += ": exponent {exponent:.2f} ({exponent_low:.2f} to {exponent_high:.2f})".format(**fit)
        chart.line(n, fit["constant"] * n ** fit["exponent"], backend, form, label, markevery=[], linewidth=1)
    chart.ax.set(xscale="log", yscale="log", xlabel="rows, n", ylabel="seconds to a certified answer")


def _forms(chart: Chart, pairs: pd.DataFrame) -> None:
    for backend, group in pairs.groupby("backend"):
        chart.line(group["dual"], group["primal"], backend, "dual", backend, linestyle="none")
    times = pairs[["primal", "dual"]].to_numpy()
    ends = (times.min() / 2, times.max() * 2)
    chart.ax.plot(ends, ends, color="grey", linewidth=0.8)
    chart.ax.set(xscale="log", yscale="log", xlim=ends, ylim=ends)
    chart.ax.set(xlabel="dual, seconds (below the line the primal is faster)", ylabel="primal, seconds")


@dataclass(frozen=True)
class Plot:
    """`draw` shows the table that `prepare` makes; where there is a `split`, the rows with one value of that column."""

    title: str
    prepare: Callable[[pd.DataFrame], pd.DataFrame]
    draw: Callable[[Chart, pd.DataFrame], None]
    split: str | None = None
    needs: str = "a run that some backend accepts, on a problem that has a solution"

    def panels(self, runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """The tables to draw, by title."""
        table = self.prepare(runs)
        if self.split is None:
            return {self.title: table} if len(table) else {}
        return {self.title.format(value): rows for value, rows in table.groupby(self.split, sort=False)}

    def show(self, ax: Axes, runs: pd.DataFrame, title: str, table: pd.DataFrame, narrow: bool = False) -> None:
        chart = Chart(ax, runs, narrow)
        self.draw(chart, table)
        chart.finish(title)


def convergence(x: str, y: str) -> Plot:
    title = f"{y.capitalize()} against {'time' if x == 'seconds' else x}: {{}}".replace("_", " ")
    needs = "runs made with trace on" + ("" if (x, y) == ("seconds", "gap") else f", which have {x} and {y}")
    return Plot(title, partial(_curves, x=x, y=y), partial(_convergence, x=x, y=y), "problem", needs)


PLOTS = {
    "certified": Plot("Share certified", scores.scoreboard, _certified),
    "false_claims": Plot("False claims of success", scores.scoreboard, _false_claims),
    "time": Plot("Shifted geometric mean time", scores.scoreboard, _time),
    "profile": Plot("Performance profile at a gap of {:g}", scores.performance_ratios, _profile, "tol"),
    "convergence": convergence("seconds", "gap"),
    "scaling": Plot("Time against n: {}", _fitted, _scaling, "family", "certified runs at two or more sizes"),
    "forms": Plot("Primal against dual", scores.paired_forms, _forms, needs="a problem certified in both forms"),
    "misclassed": Plot(
        "Rows misclassed before polishing", scores.misclassed_rows, _misclassed, needs="a point that polishing finishes"
    ),
}
