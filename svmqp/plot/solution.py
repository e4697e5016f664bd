"""One fit: its rows among the features, and its multipliers against the decision values."""

from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from svmqp.arrays import Array, Vector, dense
from svmqp.errors import InvalidProblemError
from svmqp.plot.rows import Drawn
from svmqp.plot.style import BLUE, GREY, ORANGE, axes, class_colours
from svmqp.results.solution import Solution
from svmqp.text import for_matplotlib, label_text
from svmqp.validation import as_rows

GRID = 250  # values of f along each axis: about one for every two pixels
PADDING, TINT = 0.08, 0.1
ALIKE = 10  # features whose ranges differ by less than this factor are taken to have one unit
SOLID: dict[str, Any] = {"color": "black", "linewidth": 1.5}
DASHED: dict[str, Any] = {"color": "black", "linewidth": 0.9, "linestyle": "--"}


def boundary(solution: Any, X: Any, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw the training rows, marked by their class of α, with f.

    For two features: the boundary and the margins f = ±1, the region of each of several classes, a one-class boundary,
    or the contours of a regression. Both axes have one scale, unless the features' ranges differ more than tenfold.
    For one feature: the curve of f, with its margins or its tube.

    Parameters
    ----------
    solution : Solution or fitted estimator
        With one or two features, and a kernel that is not `Precomputed`.
    X : array, data frame or sparse matrix of shape (n, d)
        The training rows.
    y : array of shape (n,), optional
        The training labels or targets. Only a novelty detector, such as one-class, needs none.
    ax : matplotlib.axes.Axes, optional
        By default those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Raises
    ------
    InvalidProblemError
        If the solution is not of that sort, or X or y cannot be its training data.
    """
    drawn = Drawn.of(solution)
    if not has_boundary(drawn.model):
        raise InvalidProblemError(
            "boundary draws one or two features under a kernel that it can evaluate, but the model has "
            f"{drawn.model.n_features} columns and {drawn.model.kernel}. Use multipliers."
        )
    targets, rows = drawn.targets(y), dense(as_rows(X, copy=False))
    if rows.shape != (shape := (len(targets), drawn.model.n_features)):
        raise InvalidProblemError(f"X must be the training rows, of shape {shape}, not {rows.shape}.")
    names = [for_matplotlib(name) for name in drawn.model.feature_names or ("feature 1", "feature 2")]
    ax = axes(ax)
    if rows.shape[1] == 1:
        heights, lines = (_curve if drawn.has_one_f else _stretches)(ax, drawn, rows[:, 0], targets)
    else:
        spans = [_span(feature, GRID if drawn.has_one_f else 2 * GRID) for feature in rows.T]
        if (longest := max(map(np.ptp, spans))) <= ALIKE * min(map(np.ptp, spans)):
            ax.set_aspect("equal")
            spans = [one.mean() + (one - one.mean()) * max(longest / 2 / np.ptp(one), 1) for one in spans]  # no sliver
        heights, lines = rows[:, 1], (_contours if drawn.has_one_f else _regions)(ax, drawn, *np.meshgrid(*spans))
        ax.set_ylabel(names[1])
    drawn.mark(ax, rows[:, 0], heights, targets, lines)
    ax.set_xlabel(names[0])
    return ax


def multipliers(solution: Any, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw the KKT conditions in any dimension: α against y·f(x).

    One-class has α against f(x), and a regression the signed α against y − f(x). With all classes in one
    problem, a row's Σα stands against the lead of its own f over the next.

    Parameters
    ----------
    solution : Solution or fitted estimator
        With any kernel. An estimator must have solved one problem.
    y : array of shape (n,), optional
        The training labels or targets. Only a novelty detector, such as one-class, needs none.
    ax : matplotlib.axes.Axes, optional
        By default those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Raises
    ------
    InvalidProblemError
        If y is missing, or cannot be the training labels.
    """
    drawn = Drawn.of(solution)
    if len(drawn.solutions) > 1:
        raise InvalidProblemError(
            f"The estimator has {len(drawn.model.classes)} classes, and a problem for each or for each pair. Pass one "
            "of its solutions_, with the labels of that problem."
        )
    solution, targets, ax = drawn.solution, drawn.targets(y), axes(ax)
    f = solution.decision_values
    if solution.classes is None:
        across, up, labels = targets - f, solution.dual_coef, ("y − f(x)", "α − α*")
        lines = [ax.axvline(edge, label="tube, ±ε", **DASHED) for edge in _tube_edges(solution)][:1]
    else:
        across, up, labels = f, solution.alpha, ("f(x)", "α")
        lines = [ax.axvline(0, label="boundary", **SOLID)]
    if not drawn.has_one_f:
        is_own = targets[:, None] == np.arange(f.shape[1])
        across, up = f[is_own] - np.where(is_own, -np.inf, f).max(axis=1), up.sum(axis=1)
        labels = "own f(x) − the largest other", "Σα"
    elif drawn.has_labels:
        across, labels = (2 * targets - 1) * f, ("y·f(x)", "α")
    if drawn.has_labels:
        lines.append(ax.axvline(1, label="margin", **DASHED))
    drawn.mark(ax, across, up, targets, lines)
    ax.set(xlabel=labels[0], ylabel=labels[1])
    return ax


def has_boundary(model: Any) -> bool:
    """Whether `boundary` can draw it."""
    return model.n_features <= 2 and not model.kernel.traits.takes_gram


def _span(values: Vector, count: int = GRID) -> Vector:
    padding = PADDING * (np.ptp(values) or max(abs(values[0]), 1))
    return np.linspace(values.min() - padding, values.max() + padding, count)


def _tube_edges(solution: Solution) -> tuple[float, ...]:
    """A user's own regression may have no tube."""
    return () if solution.epsilon is None else (-solution.epsilon, solution.epsilon)


def _curve(ax: Axes, drawn: Drawn, feature: Vector, targets: Vector) -> tuple[Vector, list[Any]]:
    """f over one feature. It returns the height of each row, which for a classifier is on the curve."""
    across = _span(feature)
    f = drawn.model.decision_function(across[:, None])
    lines: list[Any] = ax.plot(across, f, label="f(x)", **SOLID)
    if drawn.model.classes is None:
        edges = [ax.plot(across, f + edge, label="tube, ±ε", **DASHED)[0] for edge in _tube_edges(drawn.solution)]
        ax.set_ylabel("y")
        return targets, lines + edges[:1]
    _tint(ax, across, (f > 0).astype(int), [BLUE, ORANGE] if drawn.has_labels else ["white", BLUE])
    lines.append(ax.axhline(0, label="f = 0", color=GREY, linewidth=0.9))
    lines += [ax.axhline(level, label="margins", **DASHED) for level in (-1, 1) if drawn.has_labels][:1]
    ax.set_ylabel("f(x)")
    return drawn.solution.decision_values, lines


def _stretches(ax: Axes, drawn: Drawn, feature: Vector, targets: Vector) -> tuple[Vector, list[Any]]:
    """Where each of several classes wins, along one feature. The rows of a class have a height of their own."""
    across, classes = _span(feature, 4 * GRID), drawn.model.classes
    _tint(ax, across, _winners(drawn, across[:, None]), class_colours(len(classes)))
    ax.set_yticks(range(len(classes)), [for_matplotlib(label_text(label)) for label in classes.tolist()])
    ax.set_ylabel("class")
    return targets, []


def _tint(ax: Axes, across: Vector, codes: Array, colours: list[Any]) -> None:
    ends = np.r_[0, np.flatnonzero(np.diff(codes)) + 1, len(codes) - 1]
    for start, stop in pairwise(ends):
        ax.axvspan(across[start], across[stop], color=colours[codes[start]], alpha=TINT, linewidth=0)
    ax.set_xlim(across[0], across[-1])


def _winners(drawn: Drawn, rows: Array) -> Array:
    return (drawn.model.predict(rows)[:, None] == drawn.model.classes).argmax(axis=1)


def _regions(ax: Axes, drawn: Drawn, across: Array, up: Array) -> list[Any]:
    winners = _winners(drawn, np.column_stack([across.ravel(), up.ravel()])).reshape(across.shape)
    colours = class_colours(len(drawn.model.classes))
    for code in np.unique(winners):
        ax.contourf(across, up, winners == code, [0.5, 1.5], colors=[colours[code]], alpha=TINT)
        if np.ptp(winners):
            ax.contour(across, up, winners == code, [0.5], colors="black", linewidths=1)
    return [Line2D([], [], label="boundary", **SOLID)]


def _contours(ax: Axes, drawn: Drawn, across: Array, up: Array) -> list[Any]:
    solution, model = drawn.solution, drawn.model
    f = model.decision_function(np.column_stack([across.ravel(), up.ravel()])).reshape(across.shape)
    if solution.classes is None:
        ax.clabel(ax.contour(across, up, f, colors=GREY, linewidths=0.9, linestyles="-"), fontsize="small")
        return [Line2D([], [], color=GREY, linewidth=0.9, label="f(x)")]
    two_classes = drawn.has_labels
    reach = np.abs(f).max() + 1
    ax.contourf(
        across, up, f, [-reach, 0, reach], colors=[BLUE, ORANGE] if two_classes else ["white", BLUE], alpha=TINT
    )
    lines = [("boundary", [0], SOLID)] + ([("margins", [-1, 1], DASHED)] if two_classes else [])
    for _, levels, style in lines:
        if crossed := [level for level in levels if f.min() < level < f.max()]:
            ax.contour(across, up, f, crossed, **{f"{name}s": value for name, value in style.items()})
    return [Line2D([], [], label=name, **style) for name, _, style in lines]
