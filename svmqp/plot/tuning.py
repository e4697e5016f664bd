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
from svmqp.solution import Solution

WRITTEN_CELLS = 120  # a larger grid has no room for its numbers


def path(Cs: Any, solutions: Sequence[Solution], *, ax: Axes | None = None) -> Axes:
    """Draw how many rows have zero, free and bound α at each C.

    Parameters
    ----------
    Cs : sequence of float
        Positive and finite, in any order.
    solutions : sequence of Solution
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
    if not len(Cs) or len(Cs) != len(solutions):
        raise InvalidProblemError(f"Give a solution for each C: there are {len(Cs)} Cs and {len(solutions)} solutions.")
    if not all(0 < C < np.inf for C in Cs):
        raise InvalidProblemError("Cs must be positive and finite to have a place on the axis.")
    ax, order = axes(ax), np.argsort(Cs)
    handles = []
    for (name, marker), colour in zip(MARKERS.items(), (BLUE, GREEN, ORANGE), strict=True):
        counts = [len(getattr(solutions[at].partition, name)) for at in order]
        handles += ax.plot(np.asarray(Cs)[order], counts, color=colour, label=f"{name} α", **marker)
    ax.set(xscale="log", xlabel="C", ylabel="rows")
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    legend(ax, handles)
    return ax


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
