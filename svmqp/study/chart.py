"""What the plots of a comparison share: a look for each solver, the legend and the title."""

import textwrap
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, NullLocator

from svmqp.competitors.contest import FORM
from svmqp.text import for_matplotlib, printable

# Characters in a line of a narrow chart.
TITLE_WIDTH, LEGEND_WIDTH, TICK_WIDTH = 44, 50, 22
# Okabe and Ito's colour-blind safe palette, without its yellow. Seven colours and five markers give 35 pairs.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#000000", "#E69F00", "#56B4E9")
_MARKERS = "os^Dv"


class Chart:
    """Gives a backend one colour and marker in every plot, dashes the primal, and collects the legend.

    A `narrow` one is for a column of a paper: its text wraps, and its legend is below it.
    """

    def __init__(self, ax: Axes, runs: pd.DataFrame, narrow: bool) -> None:
        self.ax, self._narrow = ax, narrow
        self._numbers = {backend: number for number, backend in enumerate(runs["backend"].unique())}
        self._several_tolerances = runs["tol"].nunique() > 1
        self._legend: list[tuple[Any, str]] = []

    def name(self, backend: str, form: str, tol: float | None = None) -> str:
        words = [backend] if form == FORM else [backend, form]
        return ", ".join([*words, f"tol {tol:g}"] if self._several_tolerances and tol else words)

    def colour(self, backend: str) -> str:
        return _COLOURS[self._numbers[backend] % len(_COLOURS)]

    def line(self, x: Any, y: Any, backend: str, form: str, label: str | None, **style: Any) -> None:
        number = self._numbers[backend]
        colour, primal = self.colour(backend), form == "primal"
        usual: dict[str, Any] = {
            "linestyle": "--" if primal else "-",
            "marker": _MARKERS[number % len(_MARKERS)],
            "markersize": 4,
        }
        (line,) = self.ax.plot(x, y, color=colour, markerfacecolor="white" if primal else colour, **usual | style)
        if label is not None:
            line.set_label(self._text(label, LEGEND_WIDTH))
            self._legend.append((line, self._text(label, LEGEND_WIDTH)))

    def bars(self, table: pd.DataFrame, column: str, template: str) -> None:
        colours = [self.colour(backend) for backend in table["backend"]]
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
        self.ax.set_yticks(range(len(table)), [self._text(name, TICK_WIDTH) for name in names], fontsize="small")
        self.ax.set_ylim(len(table) - 0.4, -0.6)
        self.ax.margins(x=0.3 if self._narrow else 0.15)

    def finish(self, title: str) -> None:
        width = TITLE_WIDTH if self._legend else TITLE_WIDTH - TICK_WIDTH // 2
        self.ax.set_title(self._text(title, width), loc="left", fontsize="medium")
        self.ax.set(xlabel=self._text(self.ax.get_xlabel(), width), ylabel=self._text(self.ax.get_ylabel(), 32))
        self.ax.spines[["top", "right"]].set_visible(False)
        for axis in (self.ax.xaxis, self.ax.yaxis):
            if axis.get_scale() == "log":
                _plain_ticks(axis)
        if self._legend:
            lines, labels = zip(*self._legend, strict=True)
            look: dict[str, Any] = {"frameon": False, "fontsize": "small"}
            if self._narrow:
                columns = 2 if max(map(len, labels)) <= TICK_WIDTH else 1
                self.ax.figure.legend(lines, labels, loc="outside lower center", ncols=columns, columnspacing=1, **look)
            else:
                self.ax.legend(lines, labels, loc="upper left", bbox_to_anchor=(1, 1), **look)
            self.ax.grid(alpha=0.25)

    def _text(self, text: str, width: int) -> str:
        lines = textwrap.wrap(printable(text), width, max_lines=3, placeholder="…") if self._narrow else [text]
        return "\n".join(map(for_matplotlib, lines))


def _plain_ticks(axis: Axis) -> None:
    """0.02 and 0.05, where Matplotlib would crowd in 2 × 10⁻², 3 × 10⁻² and so on."""
    low, high = axis.get_view_interval()
    if high < 100 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    if high < max(100 * low, 5000):  # longer numbers would run into each other
        axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(NullLocator())
