"""Problems with two classes."""

import math
from typing import Any

import numpy as np

from svmqp.arrays import EPS, Array, Vector, exact_sum
from svmqp.errors import InvalidProblemError
from svmqp.kernels.functions import Linear
from svmqp.problems.base import Interpretation, Problem, Terms
from svmqp.validation import as_labels, as_number

LINEAR = Linear()
LOSSES = ("hinge", "squared_hinge")


class Classifier(Problem):
    """y has any two values; `classes` is sorted, and `signs` is +1 for the second."""

    classes: Array
    signs: Vector
    _labelled = True

    def __init__(self, X: Any, y: Any, kernel: Any, intercept: bool = True) -> None:
        super().__init__(X, kernel, intercept)
        labels, classes, signs = as_labels(y, self.X.shape[0])
        self._set(y=labels, classes=classes, signs=signs)

    def _weigh(self, weights: Any) -> None:
        super()._weigh(weights)
        for label, sign in zip(self.classes.tolist(), (-1, 1), strict=True):
            if not self.weights[self.signs == sign].any():
                raise InvalidProblemError(f"weights are zero for all of class {label!r}, which leaves only one class.")

    def _class_weights(self) -> tuple[float, float]:
        return exact_sum(self.weights[self.signs < 0]), exact_sum(self.weights[self.signs > 0])

    def _margin_terms(self, upper: Vector, ridge: Vector | float = 0.0) -> Terms:
        n = len(upper)
        totals = np.zeros(int(self.intercept))
        return Terms(np.arange(n), self.signs, upper, totals, np.zeros(n, np.intp), cost=-1.0, ridge=ridge)


class HardMargin(Classifier):
    """min ½‖w‖² with y_i f(x_i) ≥ 1."""

    C = math.inf
    _kind = "c-svc"

    def __init__(self, X: Any, y: Any, *, kernel: Any = LINEAR, intercept: bool = True) -> None:
        super().__init__(X, y, kernel, intercept)
        self._configure()

    def _configure(self) -> None:
        self._weigh(None)

    def _terms(self) -> Terms:
        return self._margin_terms(np.full(len(self.signs), np.inf))

    def _record(self, levels: Interpretation) -> dict[str, Any]:
        return {"C": self.C, "loss": "hinge"} | super()._record(levels)


class SoftMargin(Classifier):
    """min ½‖w‖² + Σ C_i ξ_i with y_i f(x_i) ≥ 1 − ξ_i, ξ ≥ 0 and C_i = C·weight_i; the squared hinge has ξ_i²."""

    C: float
    loss: str
    _kind = "c-svc"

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
    ) -> None:
        super().__init__(X, y, kernel, intercept)
        self._configure(C, loss, weights)

    def _configure(self, C: float, loss: str, weights: Any) -> None:
        if loss not in LOSSES:
            raise InvalidProblemError(f"loss must be one of {', '.join(LOSSES)}, not {loss!r}.")
        self._set(C=as_number(C, "C", most=math.inf), loss=loss)
        self._weigh(weights)

    def _terms(self) -> Terms:
        used = self.weights > 0
        penalties = self.C * np.where(used, self.weights, 1.0)
        if self.loss == "hinge":
            return self._margin_terms(np.where(used, penalties, 0.0))
        return self._margin_terms(np.where(used, np.inf, 0.0), ridge=0.5 / penalties)


class NuMargin(Classifier):
    """min ½‖w‖² − νWρ + Σ weight_i ξ_i with y_i (w·φ(x_i) + b) ≥ ρ − ξ_i, ξ ≥ 0 and W = Σ weight_i.

    The model is divided by ρ, which puts the margin at ±1.
    """

    nu: float
    _kind = "nu-svc"

    def __init__(self, X: Any, y: Any, *, nu: float = 0.5, kernel: Any = LINEAR, weights: Any = None) -> None:
        super().__init__(X, y, kernel)
        self._configure(nu, weights)

    def _configure(self, nu: float, weights: Any) -> None:
        self._weigh(weights)
        self._set(nu=as_number(nu, "nu", most=1))
        largest = 2 * min(self._class_weights()) / sum(self._class_weights())
        if self.nu > largest * (1 + 4 * EPS):
            raise InvalidProblemError(
                f"nu={self.nu:g} is infeasible: the largest feasible nu is {largest!r} (about {largest:.4g}), "
                "twice the share of the smaller class."
            )

    def _terms(self) -> Terms:
        half = min(self.nu * exact_sum(self.weights) / 2, *self._class_weights())
        group = (self.signs < 0).astype(np.intp)
        return Terms(np.arange(len(group)), self.signs, self.weights, np.array([half, -half]), group, cost=0.0)

    def _levels(self, intercepts: Vector) -> Interpretation:
        rho = float(intercepts[1] - intercepts[0]) / 2
        return Interpretation(margin_scale=rho if rho > 0 else 1.0, rho=rho)

    def _unit_of(self, dual_coef: Vector) -> float | None:
        return self.nu * self.weights.sum() / np.abs(dual_coef).sum() if dual_coef.any() else None
