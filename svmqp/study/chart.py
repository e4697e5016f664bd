"""What the plots of a comparison share: a look for each solver, the legend and the ticks."""

import math
import textwrap
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator, NullLocator

from svmqp.study import scores
from svmqp.study.labels import as_mathtext, pieces
from svmqp.study.printed import power

HALF_LEGEND, WHOLE_LEGEND = 21, 48  # characters in a line of a narrow chart's legend, in two columns and in one
MOST_TICKS = 6
# Okabe and Ito's colour-blind safe palette without its yellow, and then five of Paul Tol's.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#000000", "#E69F00", "#56B4E9"]
COLOURS += ["#882255", "#332288", "#999933", "#117733", "#888888"]
# In grey, twelve solvers differ in the shape or the filling of their markers, and neighbours in their dashes too.
MARKERS, DASHES = "os^Dv*", ("-", "--", "-.", ":")
CROSS: dict[str, Any] = {"marker": "x", "color": "black", "linestyle": "none", "markersize": 8, "markeredgewidth": 0.8}


class Chart:
    """Gives a solver a look by its place among the `names`, and collects the legend.

    A `narrow` one is for a column of a paper, and has its legend below it.
    """

    def __init__(self, ax: Axes, names: dict[tuple[str, str], str], narrow: bool) -> None:
        self.ax, self._narrow = ax, narrow
        self._numbers = {solver: number for number, solver in enumerate(names)}
        self._names = names
        self._legend: list[tuple[Line2D, str]] = []
        self._crosses: list[tuple[float, float]] = []

    def name(self, backend: str, form: str, tol: float | None = None) -> str:
        return self._names[backend, form] + (f", gap {power(tol)}" if tol else "")

    def colour(self, backend: str, form: str) -> str:
        return COLOURS[self._numbers[backend, form] % len(COLOURS)]

    def line(self, x: Any, y: Any, backend: str, form: str, label: str | None, **style: Any) -> None:
        """With no points, it is only in the legend."""
        number, colour = self._numbers[backend, form], self.colour(backend, form)
        marker, lap = MARKERS[(number + number // len(COLOURS)) % len(MARKERS)], number // len(MARKERS)
        usual = {
            "color": colour,
            "linestyle": DASHES[(number + number // len(COLOURS)) % len(DASHES)],
            "linewidth": 1.1,
            "marker": marker,
            "markersize": {"*": 6.5, "D": 3.6}.get(marker, 4.2),
            "markeredgewidth": 0.8,
            "markerfacecolor": "white" if lap % 2 else colour,
        }
        line = Line2D(x, y, **usual | style)  # type: ignore[arg-type]
        if len(x):
            self.ax.add_line(line)
        if label is not None:
            line.set_label(as_mathtext(label))
            self._legend.append((line, label))

    def stagger(self, backend: str, form: str) -> tuple[float, float]:
        """For `markevery`, so that lines which coincide show their markers in turn."""
        return 0.3 * (self._numbers[backend, form] * 5 % 12 + 1) / 13, 0.3

    def cross(self, x: float, y: float) -> None:
        """Over a point that is not certified."""
        self._crosses.append((x, y))

    def bars(self, table: pd.DataFrame, column: str, template: str) -> None:
        colours = [self.colour(*solver) for solver in table[scores.SOLVER].itertuples(index=False)]
        bars = self.ax.barh(range(len(table)), table[column].to_numpy(float), color=colours)
        self.ax.bar_label(bars, [template.format(value) for value in table[column]], padding=3, fontsize="small")
        self.name_rows(table)

    def name_rows(self, table: pd.DataFrame) -> None:
        solvers = table[[*scores.SOLVER, *["tol"] * (table["tol"].nunique() > 1)]].itertuples(index=False)
        self.ax.set_yticks(range(len(table)), [as_mathtext(self.name(*one)) for one in solvers], fontsize="small")
        self.ax.set_ylim(len(table) - 0.4, -0.6)
        self.ax.margins(x=0.15)

    def finish(self) -> None:
        if self._crosses:
            self._legend.append((self.ax.plot(*zip(*self._crosses, strict=True), **CROSS)[0], "not certified"))
        self.ax.autoscale_view()
        self.ax.spines[["top", "right"]].set_visible(False)
        for axis in (self.ax.xaxis, self.ax.yaxis):
            if axis.get_scale() == "log":
                _log_ticks(axis)
        if not self._legend:
            return
        lines, labels = zip(*self._legend, strict=True)
        look: dict[str, Any] = {"frameon": False, "fontsize": "small", "handlelength": 3}
        if self._narrow:
            look |= {"ncols": 2 if max(map(_length, labels)) <= HALF_LEGEND else 1, "columnspacing": 1}
            self.ax.figure.legend(lines, list(map(_wrapped, labels)), loc="lower center", borderaxespad=0, **look)
        else:
            self.ax.legend(lines, list(map(as_mathtext, labels)), loc="upper left", bbox_to_anchor=(1, 1), **look)
        self.ax.grid(alpha=0.25)


def solver_names(runs: pd.DataFrame) -> dict[tuple[str, str], str]:
    solvers = scores.shown(runs)[[*scores.SOLVER, "name"]].drop_duplicates()
    return {(backend, form): name for backend, form, name in solvers.itertuples(index=False)}


def _length(label: str) -> int:
    return sum(len(piece) if isinstance(piece, str) else piece.length for piece in pieces(label))


def _wrapped(label: str) -> str:
    lines = (
        [label] if _length(label) <= WHOLE_LEGEND else textwrap.wrap(label, WHOLE_LEGEND, max_lines=3, placeholder="…")
    )
    return "\n".join(map(as_mathtext, lines))


def _log_ticks(axis: Axis) -> None:
    """All of them plain numbers, or all powers of ten."""
    low, high = axis.get_view_interval()
    decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for factors in ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1,)):
        ticks = [tick for decade in decades for factor in factors if low <= (tick := factor * 10.0**decade) <= high]
        if len(ticks) <= MOST_TICKS:
            break
    step = math.ceil(len(ticks) / MOST_TICKS)
    ticks = [tick for tick in ticks if step == 1 or round(math.log10(tick)) % step == 0] or [float(f"{high:.2g}")]
    is_plain = min(ticks) >= 1e-3 and max(ticks) <= 1e4
    axis.set_major_locator(FixedLocator(ticks))
    axis.set_major_formatter(lambda tick, _: f"{tick:g}" if is_plain else power(tick))
    axis.set_minor_locator(NullLocator())
