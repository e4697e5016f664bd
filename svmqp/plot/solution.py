"""One solution: its rows among the features, and its multipliers against the decision values."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from svmqp.arrays import Array, Vector, dense
from svmqp.errors import InvalidProblemError
from svmqp.plot.style import BLUE, GREY, MARKERS, ORANGE, axes, legend
from svmqp.results.models.model import Model
from svmqp.results.models.predictor import Predictor
from svmqp.results.solution import Solution
from svmqp.status import Status
from svmqp.text import for_matplotlib, label_text
from svmqp.validation import as_rows, as_values

GRID = 250  # values of f along each axis: about one for every two pixels
PADDING = 0.08
CROWD = 300  # rows; above this the markers shrink, so that they cover about the same area
RASTER_ROWS = 5000  # above this an SVG or PDF holds the markers as one image
SOLID: dict[str, Any] = {"color": "black", "linewidth": 1.5}
DASHED: dict[str, Any] = {"color": "black", "linewidth": 0.9, "linestyle": "--"}


class Drawn(NamedTuple):
    """A solution, and what gives its f on rows as the user has them."""

    solution: Solution
    model: Model | Predictor

    @classmethod
    def of(cls, fitted: Any) -> "Drawn":
        if isinstance(fitted, Solution):
            return cls(fitted, fitted.model)
        if not hasattr(fitted, "solutions_"):
            raise InvalidProblemError(f"A picture needs a Solution or a fitted estimator, not {type(fitted).__name__}.")
        if len(fitted.solutions_) > 1:
            raise InvalidProblemError(
                f"The estimator has {len(fitted.classes_)} classes, and a picture shows two. Pass one of its "
                "solutions_, with the rows and labels of its problem."
            )
        return cls(fitted.solutions_[0], fitted.predictor_)


def boundary(solution: Any, X: Any, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw the training rows, marked by their class of α, with f.

    For two features: the boundary and the margins f = ±1, a one-class boundary, or the contours of a regression. For a
    regression on one feature: the curve, and its tube if it has one.

    Parameters
    ----------
    solution : Solution or fitted estimator
        With two features, or one for a regression, and a kernel that is not `Precomputed`.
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
    solution, model = drawn = Drawn.of(solution)
    rows, values = _training_rows(drawn, X), _signs_or_targets(solution, y)
    names = [for_matplotlib(name) for name in model.feature_names or ("feature 1", "feature 2")]
    ax = axes(ax)
    if rows.shape[1] == 1:
        handles = _tube(ax, drawn, rows[:, 0])
        _mark_rows(ax, solution, rows[:, 0], values, values, handles)
        ax.set(xlabel=names[0], ylabel="y")
    else:
        handles = _contours(ax, drawn, rows)
        _mark_rows(ax, solution, rows[:, 0], rows[:, 1], values, handles)
        ax.set(xlabel=names[0], ylabel=names[1])
    return ax


def multipliers(solution: Any, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw the KKT conditions in any dimension: α against y·f(x).

    One-class has α against f(x), and a regression the signed α against y − f(x).

    Parameters
    ----------
    solution : Solution or fitted estimator
        With any kernel.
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
    solution = Drawn.of(solution).solution
    values, f = _signs_or_targets(solution, y), solution.decision_values
    ax = axes(ax)
    if solution.classes is None:
        across, up, labels = values - f, solution.dual_coef, ("y − f(x)", "α − α*")
        handles = [ax.axvline(edge, label="tube, ±ε", **DASHED) for edge in _tube_edges(solution)][:1]
    elif solution.position is None:
        across, up, labels = f, solution.alpha, ("f(x)", "α")
        handles = [ax.axvline(0, label="boundary", **SOLID)]
    else:
        across, up, labels = values * f, solution.alpha, ("y·f(x)", "α")
        handles = [ax.axvline(0, label="boundary", **SOLID), ax.axvline(1, label="margin", **DASHED)]
    _mark_rows(ax, solution, across, up, values, handles)
    ax.set(xlabel=labels[0], ylabel=labels[1])
    return ax


def has_boundary(model: Model | Predictor) -> bool:
    """Whether `boundary` can draw it."""
    return model.n_features in ((1, 2) if model.classes is None else (2,)) and not model.kernel.traits.takes_gram


def _training_rows(drawn: Drawn, X: Any) -> Array:
    solution, model = drawn
    if not has_boundary(model):
        raise InvalidProblemError(
            "boundary draws two features (or one, for a regression) under a kernel that it can evaluate, but the model "
            f"has {model.n_features} columns and {model.kernel}. Use multipliers."
        )
    rows, shape = as_rows(X, copy=False), (len(solution.decision_values), model.n_features)
    if rows.shape != shape:
        raise InvalidProblemError(f"X must be the training rows, of shape {shape}, not {rows.shape}.")
    return dense(rows)


def _signs_or_targets(solution: Solution, y: Any) -> Vector:
    n = len(solution.decision_values)
    if solution.pairs is not None or len(solution.alpha) != n:
        raise InvalidProblemError("The picture needs an α for each row, and this solution has one for each term.")
    if solution.position is None and solution.classes is not None:
        return np.ones(n)
    if y is None:
        raise InvalidProblemError("y is needed: pass the labels that the solution was trained on.")
    if solution.classes is None:
        return as_values(y, "y", n)
    labels = np.asarray(y).ravel()
    if len(labels) != n or not np.isin(labels, solution.classes).all():
        raise InvalidProblemError(f"y must be the {n} training labels, each one of {solution.classes.tolist()}.")
    return np.where(labels == solution.classes[1], 1.0, -1.0)


def _span(values: Vector) -> Vector:
    padding = PADDING * (np.ptp(values) or max(abs(values[0]), 1))
    return np.linspace(values.min() - padding, values.max() + padding, GRID)


def _tube_edges(solution: Solution) -> tuple[float, ...]:
    """A user's own regression may have no tube."""
    return () if solution.epsilon is None else (-solution.epsilon, solution.epsilon)


def _tube(ax: Axes, drawn: Drawn, feature: Vector) -> list[Any]:
    (solution, model), across = drawn, _span(feature)
    f = model.decision_function(across[:, None])
    edges = [ax.plot(across, f + edge, label="tube, ±ε", **DASHED)[0] for edge in _tube_edges(solution)]
    return [*ax.plot(across, f, label="f(x)", **SOLID), *edges[:1]]


def _contours(ax: Axes, drawn: Drawn, rows: Array) -> list[Any]:
    solution, model = drawn
    across, up = np.meshgrid(_span(rows[:, 0]), _span(rows[:, 1]))
    f = model.decision_function(np.column_stack([across.ravel(), up.ravel()])).reshape(across.shape)
    if solution.classes is None:
        ax.clabel(ax.contour(across, up, f, colors=GREY, linewidths=0.9, linestyles="-"), fontsize="small")
        return [Line2D([], [], color=GREY, linewidth=0.9, label="f(x)")]
    two_classes = solution.position is not None
    reach = np.abs(f).max() + 1
    ax.contourf(across, up, f, [-reach, 0, reach], colors=[BLUE, ORANGE] if two_classes else ["white", BLUE], alpha=0.1)
    lines = [("boundary", [0], SOLID)] + ([("margins", [-1, 1], DASHED)] if two_classes else [])
    for _, levels, style in lines:
        if crossed := [level for level in levels if f.min() < level < f.max()]:
            ax.contour(across, up, f, crossed, **{f"{name}s": value for name, value in style.items()})
    return [Line2D([], [], label=name, **style) for name, _, style in lines]


def _mark_rows(ax: Axes, solution: Solution, across: Vector, up: Vector, signs: Vector, lines: list[Any]) -> None:
    """Shape gives the class of α and colour the label. Rows of weight 0 are left out."""
    n, two_classes = len(across), solution.position is not None and solution.classes is not None
    second = (signs > 0) & two_classes
    shrink = max(0.4, min(1, CROWD / n) ** 0.25)
    shapes = []
    for name, marker in MARKERS.items():
        rows = getattr(solution.partition, name)
        style = marker | {size: shrink * marker[size] for size in ("markersize", "markeredgewidth")}
        for chosen, colour in ((rows[~second[rows]], BLUE), (rows[second[rows]], ORANGE)):
            if len(chosen):
                ax.plot(across[chosen], up[chosen], ls="", color=colour, gid=name, rasterized=n > RASTER_ROWS, **style)
        key = GREY if two_classes else BLUE
        shapes.append(Line2D([], [], linestyle="", color=key, label=f"{name} α: {len(rows)}", **marker))
    labels = zip(np.asarray(solution.classes).tolist(), (BLUE, ORANGE), strict=True) if two_classes else ()
    colours = [Patch(color=colour, label=f"class {for_matplotlib(label_text(label))}") for label, colour in labels]
    legend(ax, [*shapes, *colours, *lines], _caveat(solution))


def _caveat(solution: Solution) -> str | None:
    if solution.status != Status.OPTIMAL:
        return f"not certified:\n{solution.status}"
    return None if solution.partition.exact else "classes of α\nare estimates"
