"""Many solutions: a path over C, and a grid of cross-validated scores."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from svmqp.errors import InvalidProblemError
from svmqp.plot.style import BLUE, GREEN, MARKERS, ORANGE, axes, legend
from svmqp.results.solution import Solution
from svmqp.sensitivity import ExactPath

WRITTEN_CELLS = 120  # a larger grid has no room for its numbers


def path(Cs: Any, solutions: Sequence[Solution] = (), *, ax: Axes | None = None) -> Axes:
    """Draw how many rows have zero, free and bound α at each C.

    Parameters
    ----------
    Cs : ExactPath, or sequence of float
        The result of `svmqp.exact_path`, alone. Or values that are positive and finite, in any order.
    solutions : sequence of Solution, optional
        One for each C, as `svmqp.solve_path` returns them.
    ax : matplotlib.axes.Axes, optional
        By default those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Raises
    ------
    InvalidProblemError
        If there is no C, one is out of range, or the lengths differ.
    """
    ax, handles = _exact(Cs, axes(ax)) if isinstance(Cs, ExactPath) else _sampled(Cs, solutions, ax)
    ax.set(xscale="log", xlabel="C", ylabel="rows")
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    legend(ax, handles)
    return ax


def _sampled(Cs: Any, solutions: Sequence[Solution], ax: Axes | None) -> tuple[Axes, list[Any]]:
    if not len(Cs) or len(Cs) != len(solutions):
        raise InvalidProblemError(f"Give a solution for each C: there are {len(Cs)} Cs and {len(solutions)} solutions.")
    if not all(0 < C < np.inf for C in Cs):
        raise InvalidProblemError("Cs must be positive and finite to have a place on the axis.")
    ax, order, handles = axes(ax), np.argsort(Cs), list[Any]()
    for (name, marker), colour in zip(MARKERS.items(), (BLUE, GREEN, ORANGE), strict=True):
        counts = [len(getattr(solutions[at].partition, name)) for at in order]
        handles += ax.plot(np.asarray(Cs)[order], counts, color=colour, label=f"{name} α", **marker)
    return ax, handles


def _exact(found: ExactPath, ax: Axes) -> tuple[Axes, list[Any]]:
    """Steps, and below them a tick for each breakpoint."""
    Cs, counts, handles = [found.C_min, *found.breakpoints, found.C_max], found._counts(), list[Any]()
    for name, column, colour, dashes in zip(MARKERS, counts.T, (BLUE, GREEN, ORANGE), ("-", "--", "-."), strict=True):
        handles += ax.step(Cs, [*column, column[-1]], where="post", color=colour, linestyle=dashes, label=f"{name} α")
    ticks = np.full(len(found.breakpoints), -0.04 * counts[0].sum())
    handles += ax.plot(found.breakpoints, ticks, "|", color="0.3", mew=0.4, label=f"{len(ticks):,} breakpoints")
    for span in found.unresolved:
        ax.axvspan(*span, color="0.85", linewidth=0)
    if found.status != "optimal":
        ax.set_title(f"not certified: {found.status}")
    return ax, handles


def grid(Cs: Any, gammas: Any, scores: Any, *, ax: Axes | None = None) -> Axes:
    """Draw cross-validated scores as a heat map, with the highest framed.

    Parameters
    ----------
    Cs : sequence of float
        One for each column.
    gammas : sequence of float, or None
        One for each row. None gives a single row, for a kernel with no gamma.
    scores : array of shape (len(gammas), len(Cs))
        For a fitted `SVCCV`, `scores_.mean(axis=2)`.
    ax : matplotlib.axes.Axes, optional
        By default those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Raises
    ------
    InvalidProblemError
        If `scores` has another shape, or no finite number.
    """
    table, ticks = np.atleast_2d(np.asarray(scores, float)), [""] if gammas is None else [f"{g:.3g}" for g in gammas]
    if table.shape != (len(ticks), len(Cs)) or not np.isfinite(table).any():
        raise InvalidProblemError(f"scores must be {len(ticks)} gammas × {len(Cs)} Cs of numbers, not {table.shape}.")
    ax = axes(ax)
    image = ax.imshow(table, cmap="cividis", origin="lower", aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="cross-validated score")
    ax.set_xticks(range(len(Cs)), [f"{C:.4g}" for C in Cs], rotation=45, ha="right", rotation_mode="anchor")
    ax.set_yticks(range(len(ticks)), ticks)
    ax.set(xlabel="C", ylabel="" if gammas is None else "gamma")
    for (row, column), score in np.ndenumerate(table):
        ink = "black" if score > (np.nanmin(table) + np.nanmax(table)) / 2 else "white"
        if table.size <= WRITTEN_CELLS:
            ax.text(column, row, f"{score:.3f}", color=ink, ha="center", va="center", fontsize="small")
        if math.isclose(score, np.nanmax(table)):
            ax.add_patch(Rectangle((column - 0.5, row - 0.5), 1, 1, fill=False, edgecolor=ink, linewidth=2))
    return ax
