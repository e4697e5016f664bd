"""Regression with no tube. Each row has one dual variable, with the sign of its residual r = y − f(x)."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from svmqp.arrays import Vector
from svmqp.dual.problem import DualProblem
from svmqp.errors import InvalidProblemError
from svmqp.problems.classification import LINEAR
from svmqp.problems.constraints import Constrained
from svmqp.problems.regression import Regression
from svmqp.validation import as_number


class ResidualRegression(Regression, Constrained):
    def _terms(self, low: Vector, high: Vector, ridge: Any = 0.0) -> DualProblem:
        known: dict[str, Any] = {"gap_floor": self._gap_floor(0.0), "known_lower_bound": 0.0}
        rows, totals = np.arange(len(self.y)), [0.0] if self.intercept else []
        return self._constrained(DualProblem(rows, 0.0, low, high, ridge, totals=totals, targets=self.y, **known))

    def _caps(self, share: Fraction) -> Vector:
        """share·C_i. The certificate allows for a bound that was rounded up once, so only one product may do that."""
        exact = share * Fraction(self.C)
        unit = float(exact)
        if unit > exact and not np.isin(self.weights, (0, 1)).all():
            unit = math.nextafter(unit, 0)
        return unit * self.weights

    def _ridge(self) -> Vector:
        return 1 / (self.C * np.where(self.weights > 0, self.weights, 1.0))


class QuantileRegression(ResidualRegression):
    """The τ-quantile of y given x: min ½‖w‖² + Σ C_i max(τ·r_i, (τ − 1)·r_i), where r = y − f(x).

    With an intercept, at most the share τ of the weight has r < 0, and at most 1 − τ has r > 0.

    Parameters
    ----------
    X : array, data frame or sparse matrix of shape (n, d)
        The training rows, or their Gram matrix for a `Precomputed` kernel.
    y : array of shape (n,)
        The targets.
    C : float, default 1.0
        The price of a unit of loss; row i has C_i = C·weight_i.
    quantile : float, default 0.5
        τ, between 0 and 1. The default is the median.
    kernel : Kernel or callable, default Linear()
        A callable maps two sets of rows to their matrix.
    weights : array of shape (n,), optional
        Not negative. A weight k equals k copies of the row.
    intercept : bool, default True
        False fixes b = 0.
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

    quantile: float
    kind = "quantile"

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        C: float = 1.0,
        quantile: float = 0.5,
        kernel: Any = LINEAR,
        weights: Any = None,
        intercept: bool = True,
        l1: float = 0.0,
        l2: float = 1.0,
        constraints: Any = (),
    ) -> None:
        super().__init__(
            X, y, kernel, intercept, C=C, quantile=quantile, weights=weights, l1=l1, l2=l2, constraints=constraints
        )

    def dual(self) -> DualProblem:
        share = Fraction(self.quantile)
        return self._terms(-self._caps(1 - share), self._caps(share))

    def _configure(self, **settings: Any) -> None:
        if (quantile := as_number(settings["quantile"], "quantile")) >= 1:
            raise InvalidProblemError(f"quantile must lie between 0 and 1, not {settings['quantile']!r}.")
        super()._configure(**settings | {"quantile": quantile})


class HuberRegression(ResidualRegression):
    """Least squares that outliers cannot drag far: min ½‖w‖² + Σ C_i h(y_i − f(x_i)).

    h(r) is r²/2 up to abs(r) = δ, and δ(abs(r) − δ/2) beyond.

    Parameters
    ----------
    X : array, data frame or sparse matrix of shape (n, d)
        The training rows, or their Gram matrix for a `Precomputed` kernel.
    y : array of shape (n,)
        The targets.
    C : float, default 1.0
        The price of a unit of loss; row i has C_i = C·weight_i.
    delta : float, default 1.0
        δ, above 0, in the unit of the targets.
    kernel : Kernel or callable, default Linear()
        A callable maps two sets of rows to their matrix.
    weights : array of shape (n,), optional
        Not negative. A weight k equals k copies of the row.
    intercept : bool, default True
        False fixes b = 0.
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

    delta: float
    kind = "huber"

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        C: float = 1.0,
        delta: float = 1.0,
        kernel: Any = LINEAR,
        weights: Any = None,
        intercept: bool = True,
        l1: float = 0.0,
        l2: float = 1.0,
        constraints: Any = (),
    ) -> None:
        super().__init__(
            X, y, kernel, intercept, C=C, delta=delta, weights=weights, l1=l1, l2=l2, constraints=constraints
        )

    def dual(self) -> DualProblem:
        caps = self._caps(Fraction(self.delta))
        return self._terms(-caps, caps, self._ridge())

    def _configure(self, **settings: Any) -> None:
        super()._configure(**settings | {"delta": as_number(settings["delta"], "delta")})


class LeastSquares(ResidualRegression):
    """Ridge regression, with an intercept that is not penalised: min ½‖w‖² + Σ C_i (y_i − f(x_i))²/2.

    Parameters
    ----------
    X : array, data frame or sparse matrix of shape (n, d)
        The training rows, or their Gram matrix for a `Precomputed` kernel.
    y : array of shape (n,)
        The targets.
    C : float, default 1.0
        The price of a unit of loss; row i has C_i = C·weight_i.
    kernel : Kernel or callable, default Linear()
        A callable maps two sets of rows to their matrix.
    weights : array of shape (n,), optional
        Not negative. A weight k equals k copies of the row.
    intercept : bool, default True
        False fixes b = 0.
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

    kind = "least-squares"

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        C: float = 1.0,
        kernel: Any = LINEAR,
        weights: Any = None,
        intercept: bool = True,
        l1: float = 0.0,
        l2: float = 1.0,
        constraints: Any = (),
    ) -> None:
        super().__init__(X, y, kernel, intercept, C=C, weights=weights, l1=l1, l2=l2, constraints=constraints)

    def dual(self) -> DualProblem:
        caps = np.where(self.weights > 0, np.inf, 0.0)
        return self._terms(-caps, caps, self._ridge())
