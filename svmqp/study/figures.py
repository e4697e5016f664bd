"""The plots of a comparison. Each draws on the caller's axes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from svmqp.arrays import EPS
from svmqp.study import scores
from svmqp.text import for_matplotlib

SIZE = (7.5, 4.2)
# Okabe and Ito's colour-blind safe palette, without its yellow. Seven colours and five markers give 35 pairs.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#000000", "#E69F00", "#56B4E9")
_MARKERS = "os^Dv"


class Chart:
    """Gives a backend one colour and marker in every plot, dashes the primal, and collects the legend."""

    def __init__(self, ax: Axes, runs: pd.DataFrame) -> None:
        self.ax = ax
        self._numbers = {backend: number for number, backend in enumerate(runs["backend"].unique())}
        self._several_tolerances = runs["tol"].nunique() > 1
        self._legend: list[tuple[Any, str]] = []

    def name(self, backend: str, form: str, tol: float) -> str:
        return for_matplotlib(f"{backend}, {form}" + (f", tol {tol:g}" if self._several_tolerances else ""))

    def line(self, x: Any, y: Any, backend: str, form: str, label: str | None, **style: Any) -> None:
        number = self._numbers[backend]
        colour, primal = _COLOURS[number % len(_COLOURS)], form == "primal"
        usual: dict[str, Any] = {
            "linestyle": "--" if primal else "-",
            "marker": _MARKERS[number % len(_MARKERS)],
            "markersize": 4,
        }
        (line,) = self.ax.plot(x, y, color=colour, markerfacecolor="white" if primal else colour, **usual | style)
        if label is not None:
            line.set_label(label)
            self._legend.append((line, label))

    def bars(self, table: pd.DataFrame, column: str, template: str) -> None:
        colours = [_COLOURS[self._numbers[backend] % len(_COLOURS)] for backend in table["backend"]]
        bars = self.ax.barh(range(len(table)), table[column].to_numpy(float), color=colours)
        self.ax.bar_label(bars, [template.format(value) for value in table[column]], padding=3, fontsize="small")
        self._name_rows(table)

    def dots(self, table: pd.DataFrame, column: str) -> None:
        """For a logarithmic axis, where a bar's length would mean nothing."""
        for place, (backend, form, value) in enumerate(table[["backend", "form", column]].itertuples(index=False)):
            self.line([value], [place], backend, form, None, markersize=7)
            self.ax.annotate(
                f"{value:.3g}", (value, place), (7, 0), textcoords="offset points", va="center", size="small"
            )
        self._name_rows(table)

    def _name_rows(self, table: pd.DataFrame) -> None:
        names = [self.name(*solver) for solver in table[["backend", "form", "tol"]].itertuples(index=False)]
        self.ax.set_yticks(range(len(table)), names, fontsize="small")
        self.ax.set_ylim(len(table) - 0.4, -0.6)
        self.ax.margins(x=0.15)

    def finish(self, title: str) -> None:
        self.ax.set_title(for_matplotlib(title), loc="left", fontsize="medium")
        self.ax.spines[["top", "right"]].set_visible(False)
        for axis in (self.ax.xaxis, self.ax.yaxis):
            if axis.get_scale() == "log":
                _plain_ticks(axis)
        if self._legend:
            lines, labels = zip(*self._legend, strict=True)
            self.ax.legend(lines, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
            self.ax.grid(alpha=0.25)


def _plain_ticks(axis: Axis) -> None:
    """0.02 and 0.05, where Matplotlib would crowd in 2 × 10⁻², 3 × 10⁻² and so on."""
    low, high = axis.get_view_interval()
    if high < 100 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(NullLocator())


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
        label = for_matplotlib(f"{backend}, {form}")
        chart.line(factors, shares, backend, form, label, drawstyle="steps-post", markevery=0.2)
    chart.ax.set(xscale="log", xlim=(end**-0.02, end), ylim=(-0.02, 1.02))
    chart.ax.set(xlabel="τ, time as a multiple of the fastest solver's", ylabel="share of problems certified within τ")


def _traced(runs: pd.DataFrame) -> pd.DataFrame:
    return runs[np.array([any(np.isfinite(gap) for _, gap in trace) for trace in runs["trace"]], dtype=bool)]


def _convergence(chart: Chart, runs: pd.DataFrame) -> None:
    for run in runs.itertuples():
        seconds, gaps = np.array(run.trace).T
        label = chart.name(run.backend, run.form, run.tol)
        chart.line(seconds, np.maximum(gaps, EPS), run.backend, run.form, label, markevery=[-1])
    for tol in runs["tol"].unique():
        chart.ax.axhline(tol, color="grey", linewidth=0.8, linestyle=":")
    chart.ax.set(xscale="log", yscale="log", xlabel="seconds", ylabel="relative duality gap")


def _fitted(runs: pd.DataFrame) -> pd.DataFrame:
    return runs[runs["status"] == "optimal"].merge(scores.scaling_exponents(runs).astype({"tol": float}))


def _scaling(chart: Chart, runs: pd.DataFrame) -> None:
    for (backend, form, tol, exponent, constant), group in runs.groupby(
        [*scores.SOLVER, "tol", "exponent", "constant"], sort=False
    ):
        n = group["n"].to_numpy(float)
        ends = np.array([n.min(), n.max()])
        chart.line(n, group["seconds"].to_numpy(), backend, form, None, linestyle="none")
        label = f"{chart.name(backend, form, tol)}: exponent {exponent:.2f}"
        chart.line(ends, constant * ends**exponent, backend, form, label, markevery=[], linewidth=1)
    chart.ax.set(xscale="log", yscale="log", xlabel="rows, n", ylabel="seconds to a certified answer")


def _forms(chart: Chart, pairs: pd.DataFrame) -> None:
    for backend, group in pairs.groupby("backend"):
        chart.line(group["dual"], group["primal"], backend, "dual", for_matplotlib(backend), linestyle="none")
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

    def show(self, ax: Axes, runs: pd.DataFrame, title: str, table: pd.DataFrame) -> None:
        chart = Chart(ax, runs)
        self.draw(chart, table)
        chart.finish(title)


PLOTS = {
    "certified": Plot("Share certified", scores.scoreboard, _certified),
    "false_claims": Plot("False claims of success", scores.scoreboard, _false_claims),
    "time": Plot("Shifted geometric mean time", scores.scoreboard, _time),
    "profile": Plot("Performance profile at a gap of {:g}", scores.performance_ratios, _profile, "tol"),
    "convergence": Plot("Gap against time: {}", _traced, _convergence, "problem", "runs made with trace on"),
    "scaling": Plot("Time against n: {}", _fitted, _scaling, "family", "certified runs at two or more sizes"),
    "forms": Plot("Primal against dual", scores.paired_forms, _forms, needs="a problem certified in both forms"),
    "misclassed": Plot(
        "Rows misclassed before polishing", scores.misclassed_rows, _misclassed, needs="a point that polishing finishes"
    ),
}
