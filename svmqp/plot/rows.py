"""The training rows in a picture: a colour for each label, and a shape for each class of α."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from svmqp.arrays import Index, Vector
from svmqp.errors import InvalidProblemError
from svmqp.plot.style import BLUE, GREY, MARKERS, class_colours, legend
from svmqp.results.solution import Solution
from svmqp.status import Status
from svmqp.text import for_matplotlib, label_text, listed
from svmqp.validation import as_values

CROWD = 300  # rows; above this the markers shrink, so that they cover about the same area
FEW = 30  # rows, among which a small dot would be overlooked
RASTER_ROWS = 5000  # above this an SVG or PDF holds the markers as one image
KEYED_CLASSES = 12  # as many as a legend has room for


class Drawn(NamedTuple):
    """The solutions of one fit, and the model that gives its f on rows as the user has them."""

    solutions: Sequence[Solution]
    model: Any

    @classmethod
    def of(cls, fitted: Any) -> "Drawn":
        if isinstance(fitted, Solution):
            return cls([fitted], fitted.model)
        if not hasattr(fitted, "solutions_"):
            raise InvalidProblemError(f"A picture needs a Solution or a fitted estimator, not {type(fitted).__name__}.")
        return cls(fitted.solutions_, fitted.predictor_)

    @property
    def solution(self) -> Solution:
        return self.solutions[0]

    @property
    def has_one_f(self) -> bool:
        return len(self.solutions) == 1 and self.solution.alpha.ndim == 1

    @property
    def has_labels(self) -> bool:
        """A novelty detector has classes, and is trained without them."""
        return not self.has_one_f or (self.solution.classes is not None and self.solution.position is not None)

    def targets(self, y: Any) -> Vector:
        """y of a regression, and otherwise the number of each row's class."""
        n = len(self.solution.decision_values) if len(self.solutions) == 1 else np.size(y)
        if self.has_one_f and (self.solution.pairs is not None or len(self.solution.alpha) != n):
            raise InvalidProblemError("The picture needs an α for each row, and this solution has one for each term.")
        if self.model.classes is not None and not self.has_labels:
            return np.zeros(n)
        if y is None:
            raise InvalidProblemError("y is needed: pass the labels that the solution was trained on.")
        if self.model.classes is None:
            return as_values(y, "y", n)
        labels, classes = np.asarray(y).ravel(), self.model.classes
        if len(labels) != n or not np.isin(labels, classes).all():
            raise InvalidProblemError(f"y must be the {n} training labels, each one of {listed(classes.tolist(), 8)}.")
        return (labels[:, None] == classes).argmax(axis=1)

    def kinds(self, targets: Vector) -> Index:
        """Each row's place in MARKERS, or −1 at weight 0. A row with several α has the last of theirs."""
        kinds = np.full(len(targets), -1)
        for solution in self.solutions:
            rows = np.arange(len(targets))
            if len(solution.alpha) != len(rows):  # a pair of classes
                rows = rows[np.isin(self.model.classes[targets], np.asarray(solution.classes))]
            if len(solution.alpha) != len(rows):
                raise InvalidProblemError("y must be the labels that the estimator was trained on.")
            by_entry = rows.repeat(solution.beta.size // len(rows))
            for place, name in enumerate(MARKERS):
                np.maximum.at(kinds, by_entry[getattr(solution.partition, name)], place)
        return kinds

    def mark(self, ax: Axes, across: Vector, up: Vector, targets: Vector, lines: list[Any]) -> None:
        """Draw the rows at these places, and a legend that ends with `lines`."""
        n, kinds, labels = len(across), self.kinds(targets), self.model.classes.tolist() if self.has_labels else []
        colours, codes = class_colours(len(labels) or 1), targets if labels else np.zeros(n)
        shrink, keys = max(0.4, min(1, CROWD / n) ** 0.25), list[Any]()
        for place, (name, marker) in enumerate(MARKERS.items()):
            style = marker | {size: shrink * marker[size] for size in ("markersize", "markeredgewidth")}
            style["markersize"] *= 2 if name == "zero" and n <= FEW else 1
            for code, colour in enumerate(colours):
                if (rows := (kinds == place) & (codes == code)).any():
                    ax.plot(across[rows], up[rows], ls="", color=colour, gid=name, rasterized=n > RASTER_ROWS, **style)
            count = np.count_nonzero(kinds == place)
            keys.append(Line2D([], [], ls="", color=GREY if labels else BLUE, label=f"{name} α: {count}", **marker))
        for label, colour in zip(labels if len(labels) <= KEYED_CLASSES else [], colours, strict=False):
            keys.append(Patch(color=colour, label=f"class {for_matplotlib(label_text(label))}"))
        legend(ax, [*keys, *lines], self._caveat())

    def _caveat(self) -> str | None:
        for solution in self.solutions:
            if solution.status != Status.OPTIMAL:
                return f"not certified:\n{solution.status}"
        return None if all(one.partition.exact for one in self.solutions) else "classes of α\nare estimates"
