"""Problems with two classes."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from svmqp.arrays import EPS, Array, Vector, exact_sum
from svmqp.dual.problem import DualProblem
from svmqp.errors import InvalidProblemError
from svmqp.kernels import Linear
from svmqp.problems.base import Interpretation, Problem
from svmqp.problems.constraints import Constrained
from svmqp.problems.margins import NuTerms, SoftTerms
from svmqp.problems.terms import zero_floor
from svmqp.validation import as_labels, as_values

LINEAR = Linear()


class Classifier(Problem):
    """y has any two values; `classes` is sorted, and `signs` is +1 for the second."""

    classes: Array
    signs: Vector

    def __init__(self, X: Any, y: Any, kernel: Any, intercept: bool = True, **settings: Any) -> None:
        self._take_rows(X, kernel, intercept, settings)
        labels, classes, signs = as_labels(y, self.X.shape[0])
        self._set(y=labels, classes=classes, signs=signs)
        self._configure(**settings)

    def interpret(self, intercepts: Vector, w_squared: float) -> Interpretation:
        return Interpretation(signs=self.signs)

    def _configure(self, **settings: Any) -> None:
        super()._configure(**settings)
        for label, sign in zip(self.classes.tolist(), (-1, 1), strict=True):
            if not self.weights[self.signs == sign].any():
                raise InvalidProblemError(f"weights are zero for all of class {label!r}, which leaves only one class.")


class HardMargin(Classifier):
    """The widest margin with no row inside it: min ½‖w‖² with y_i f(x_i) ≥ 1.

    Parameters
    ----------
    X : array, data frame or sparse matrix of shape (n, d)
        The training rows, or their Gram matrix for a `Precomputed` kernel.
    y : array of shape (n,)
        Two labels; the one that sorts last is +1.
    kernel : Kernel or callable, default Linear()
        A callable maps two sets of rows to their matrix.
    intercept : bool, default True
        False fixes b = 0.

    Raises
    ------
    InvalidProblemError
        If an argument is out of its range, or the kernel is plainly not semidefinite on X.
    """

    C = math.inf
    kind = "c-svc"

    def __init__(self, X: Any, y: Any, *, kernel: Any = LINEAR, intercept: bool = True) -> None:
        super().__init__(X, y, kernel, intercept)

    def dual(self) -> DualProblem:
        margin = SoftTerms(math.inf, intercept=self.intercept)
        return margin.terms(self.signs, self.weights, margin.totals(0, 0))

    def _record(self, meaning: Interpretation) -> dict[str, Any]:
        settings = {"C": self.C, "loss": "hinge", "intercept": self.intercept, "weighted": False}
        return {"kind": self.kind, "settings": settings}


class SoftMargin(Classifier, Constrained):
    """A margin that rows may enter at a price: min ½‖w‖² + Σ C_i ξ_i with y_i f(x_i) ≥ 1 − ξ_i and ξ ≥ 0.

    Parameters
    ----------
    X : array, data frame or sparse matrix of shape (n, d)
        The training rows, or their Gram matrix for a `Precomputed` kernel.
    y : array of shape (n,)
        Two labels; the one that sorts last is +1.
    C : float, default 1.0
        The price of a unit of slack; row i has C_i = C·weight_i. Infinity gives the hard margin.
    kernel : Kernel or callable, default Linear()
        A callable maps two sets of rows to their matrix.
    weights : array of shape (n,), optional
        Not negative. A weight k equals k copies of the row.
    intercept : bool, default True
        False fixes b = 0.
    loss : {"hinge", "squared_hinge"}, default "hinge"
        The second has ξ_i² in place of ξ_i.
    margins : array of shape (n,), optional
        A number for each row, in place of the 1 in y_i f(x_i) ≥ 1 − ξ_i.
    l1 : float, default 0.0
        Adds l1·‖w‖₁ to the objective, for the linear kernel.
    l2 : float, default 1.0
        The factor of ½‖w‖². 0 leaves it out, and needs `l1`.
    constraints : list, default ()
        Of `scipy.optimize.Bounds` and `LinearConstraint` on w, for the linear kernel, and of `ValueConstraint`.

    Raises
    ------
    InvalidProblemError
        If an argument is out of its range, or the kernel is plainly not semidefinite on X.
    """

    C: float
    loss: str
    margins: Vector | None = None
    kind = "c-svc"

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        C: float = 1.0,
        kernel: Any = LINEAR,
        weights: Any = None,
        intercept: bool = True,
        loss: str = "hinge",
        margins: Any = None,
        l1: float = 0.0,
        l2: float = 1.0,
        constraints: Any = (),
    ) -> None:
        more = {"margins": margins, "l1": l1, "l2": l2, "constraints": constraints}
        super().__init__(X, y, kernel, intercept, C=C, loss=loss, weights=weights, **more)

    def dual(self) -> DualProblem:
        margin = SoftTerms(self.C, self.loss, self.intercept)
        dual = margin.terms(self.signs, self.weights, margin.totals(0, 0))
        if self.margins is not None:
            dual = replace(dual, linear=dual.linear * self.margins)
            dual = replace(dual, gap_floor=zero_floor(dual))
        return self._constrained(dual)

    def interpret(self, intercepts: Vector, w_squared: float) -> Interpretation:
        return Interpretation(signs=self.signs, _margins=self.margins)

    def _record(self, meaning: Interpretation) -> dict[str, Any]:
        record = super()._record(meaning)
        if self.margins is not None:
            record["settings"]["unrecorded"] = "margins"
        return record

    def _remarks(self) -> list[str]:
        return ["margins"] * (self.margins is not None) + super()._remarks()

    def _configure(self, **settings: Any) -> None:
        C = SoftTerms(settings["C"], settings["loss"]).C
        if (margins := settings.get("margins")) is not None:
            n = self.X.shape[0]
            settings["margins"] = as_values(np.full(n, margins) if np.isscalar(margins) else margins, "margins", n)
        super()._configure(**settings | {"C": C})


class NuMargin(Classifier):
    """A margin ρ that is itself a variable, with ν in place of C.

    min ½‖w‖² − νWρ + Σ weight_i ξ_i with y_i (w·φ(x_i) + b) ≥ ρ − ξ_i, ξ ≥ 0 and W = Σ weight_i. The model is divided
    by ρ, which puts the margin at ±1.

    Parameters
    ----------
    X : array, data frame or sparse matrix of shape (n, d)
        The training rows, or their Gram matrix for a `Precomputed` kernel.
    y : array of shape (n,)
        Two labels; the one that sorts last is +1.
    nu : float, default 0.5
        At least the share of bound rows, and at most that of support vectors. Up to twice the smaller class's share.
    kernel : Kernel or callable, default Linear()
        A callable maps two sets of rows to their matrix.
    weights : array of shape (n,), optional
        Not negative. A weight k equals k copies of the row.

    Raises
    ------
    InvalidProblemError
        If an argument is out of its range, or the kernel is plainly not semidefinite on X.
    """

    nu: float
    kind = "nu-svc"

    def __init__(self, X: Any, y: Any, *, nu: float = 0.5, kernel: Any = LINEAR, weights: Any = None) -> None:
        super().__init__(X, y, kernel, nu=nu, weights=weights)

    def dual(self) -> DualProblem:
        margin = NuTerms(self.nu)
        return margin.terms(self.signs, self.weights, margin.totals(*self._class_weights()))

    def interpret(self, intercepts: Vector, w_squared: float) -> Interpretation:
        return NuTerms(self.nu).meaning(np.asarray(intercepts), self.signs)

    def _configure(self, **settings: Any) -> None:
        super()._configure(**settings | {"nu": NuTerms(settings["nu"]).nu})
        largest = 2 * min(self._class_weights()) / sum(self._class_weights())
        if self.nu > largest * (1 + 4 * EPS):
            raise InvalidProblemError(
                f"nu={self.nu:g} is infeasible: the largest feasible nu is {largest!r} (about {largest:.4g}), "
                "twice the share of the smaller class."
            )

    def _class_weights(self) -> tuple[float, float]:
        return exact_sum(self.weights[self.signs < 0]), exact_sum(self.weights[self.signs > 0])

    def _scale_of(self, dual_coef: Vector) -> float | None:
        return self.nu * self.weights.sum() / np.abs(dual_coef).sum() if dual_coef.any() else None
