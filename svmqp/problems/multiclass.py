"""All classes in one problem."""

from typing import Any

import numpy as np

from svmqp.arrays import Array, Index
from svmqp.dual.multiclass import ClassDual, ClassLayout
from svmqp.dual.problem import DualProblem
from svmqp.errors import InvalidProblemError
from svmqp.problems.base import Interpretation, Problem
from svmqp.problems.classification import LINEAR
from svmqp.resources import over_budget
from svmqp.rounding import TINY
from svmqp.validation import as_classes, as_number

KINDS = {"crammer_singer": "crammer-singer", "weston_watkins": "weston-watkins"}  # by loss
DOUBLES_A_TERM = 50  # that a solve and its certificate hold


class MulticlassMargin(Problem):
    """An f_k = w_k·φ(x) for each class, of which the largest wins: min ½Σ‖w_k‖² + Σ C_i ξ_i.

    There is no free intercept. A constant feature, or a kernel plus a constant, gives a penalised one.

    Parameters
    ----------
    X : array, data frame or sparse matrix of shape (n, d)
        The training rows, or their Gram matrix for a `Precomputed` kernel.
    y : array of shape (n,)
        Two or more labels. The classes are in their sorted order.
    C : float, default 1.0
        The price of a unit of slack; row i has C_i = C·weight_i.
    kernel : Kernel or callable, default Linear()
        A callable maps two sets of rows to their matrix.
    weights : array of shape (n,), optional
        Not negative. A weight k equals k copies of the row.
    loss : {"crammer_singer", "weston_watkins"}, default "crammer_singer"
        ξ_i is the largest of max(0, 1 − f_y(x_i) + f_k(x_i)) over the classes k but the row's own y, or their sum.

    Raises
    ------
    InvalidProblemError
        If an argument is out of its range, or the kernel is plainly not semidefinite on X.
    """

    C: float
    loss: str
    classes: Array
    _codes: Index
    kind = "crammer-singer"

    def __init__(
        self, X: Any, y: Any, *, C: float = 1.0, kernel: Any = LINEAR, weights: Any = None, loss: str = "crammer_singer"
    ) -> None:
        settings = {"C": C, "loss": loss, "weights": weights}
        self._take_rows(X, kernel, False, settings)
        labels, classes, codes = as_classes(y, self.X.shape[0])
        if reason := over_budget(DOUBLES_A_TERM * len(codes) * len(classes)):
            raise InvalidProblemError(f"y has {len(classes):,} classes in {len(codes):,} rows: {reason}.")
        self._set(y=labels, classes=classes, _codes=codes)
        self._configure(**settings)

    def dual(self) -> DualProblem:
        return ClassDual.of(
            ClassLayout(self._codes, len(self.classes), self.C * self.weights, self.loss == "crammer_singer")
        )

    def _configure(self, **settings: Any) -> None:
        if not isinstance(settings["loss"], str) or settings["loss"] not in KINDS:
            raise InvalidProblemError(f"loss must be one of {', '.join(KINDS)}, not {settings['loss']!r}.")
        super()._configure(**settings | {"C": as_number(settings["C"], "C")})
        if len(np.unique(self._codes[self.weights > 0])) < 2:
            raise InvalidProblemError("weights are zero for all but one class, and a classifier needs at least two.")
        if self.C * self.weights[self.weights > 0].min() < TINY:
            raise InvalidProblemError("C times a weight is too small for float64. Raise C, or set that weight to 0.")
        if type(self).kind is not None:
            self._set(kind=KINDS[self.loss])

    @property
    def _is_plain(self) -> bool:
        return False

    def _remarks(self) -> list[str]:
        return [f"{len(self.classes)} classes"] + ["weighted"] * bool((self.weights != 1).any())

    def _record(self, meaning: Interpretation) -> dict[str, Any]:
        return {"kind": self.kind, "settings": {"C": self.C, "weighted": bool((self.weights != 1).any())}}
