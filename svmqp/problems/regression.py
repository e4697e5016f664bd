"""Regression with a tube. Each row has two dual variables: α for a target above the tube, α* for one below."""

from fractions import Fraction
from typing import Any

import numpy as np

from svmqp.arrays import Index, Vector, exact_sum
from svmqp.dual.problem import FLOOR_SHARE, DualProblem
from svmqp.problems.base import Interpretation, Problem
from svmqp.problems.classification import LINEAR
from svmqp.problems.constraints import Constrained
from svmqp.validation import as_number, as_values


class Regression(Problem):
    C: float

    def __init__(self, X: Any, y: Any, kernel: Any, intercept: bool = True, **settings: Any) -> None:
        super().__init__(X, kernel, intercept, **settings)
        self._set(y=as_values(y, "y", self.X.shape[0]))

    def _configure(self, **settings: Any) -> None:
        super()._configure(**settings | {"C": as_number(settings["C"], "C")})

    def _tube(self, epsilon: float, totals: list[float], group: Index | None = None) -> DualProblem:
        """c = α for every row, and then c = −α*. With α = α* the dual's objective is 0 at least."""
        n, caps = len(self.y), self.C * self.weights
        rows, signs, zeros = np.tile(np.arange(n), 2), np.repeat([1.0, -1.0], n), np.zeros(n)
        low, high = np.concatenate([zeros, -caps]), np.concatenate([caps, zeros])
        known: dict[str, Any] = {"gap_floor": self._gap_floor(epsilon), "known_lower_bound": 0.0, "slack_signs": signs}
        return DualProblem(rows, epsilon * signs, low, high, 0.0, group, totals, targets=self.y[rows], **known)

    def _gap_floor(self, epsilon: float) -> float | None:
        """The optimum is 0 if a flat tube holds all the targets, which is decided exactly."""
        targets = self.y[self.weights > 0]
        low, high = Fraction(targets.min()), Fraction(targets.max())
        spread = high - low if self.intercept else max(high, -low)
        if (spread / 2 if self.intercept else spread) > Fraction(epsilon):
            return None
        return FLOOR_SHARE * float((self.C * self.weights).sum()) * float(spread)


class EpsilonRegression(Regression, Constrained):
    """Regression that ignores errors up to ε: min ½‖w‖² + Σ C_i max(0, abs(y_i − f(x_i)) − ε).

    Parameters
    ----------
    X : array, data frame or sparse matrix of shape (n, d)
        The training rows, or their Gram matrix for a `Precomputed` kernel.
    y : array of shape (n,)
        The targets.
    C : float, default 1.0
        The price of a unit of slack; row i has C_i = C·weight_i.
    epsilon : float, default 0.1
        The half-width of the tube. Not negative.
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

    epsilon: float
    kind = "epsilon-svr"

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
        kernel: Any = LINEAR,
        weights: Any = None,
        intercept: bool = True,
        l1: float = 0.0,
        l2: float = 1.0,
        constraints: Any = (),
    ) -> None:
        super().__init__(
            X, y, kernel, intercept, C=C, epsilon=epsilon, weights=weights, l1=l1, l2=l2, constraints=constraints
        )

    def dual(self) -> DualProblem:
        return self._constrained(self._tube(self.epsilon, [0.0] if self.intercept else []))

    def interpret(self, intercepts: Vector, w_squared: float) -> Interpretation:
        return Interpretation(epsilon=self.epsilon)

    def _configure(self, **settings: Any) -> None:
        super()._configure(**settings | {"epsilon": as_number(settings["epsilon"], "epsilon", zero=True)})


class NuRegression(Regression):
    """Regression whose tube finds its own width.

    min ½‖w‖² + CνWε + Σ C_i max(0, abs(y_i − f(x_i)) − ε) over ε too, with W = Σ weight_i.

    Parameters
    ----------
    X : array, data frame or sparse matrix of shape (n, d)
        The training rows, or their Gram matrix for a `Precomputed` kernel.
    y : array of shape (n,)
        The targets.
    C : float, default 1.0
        The price of a unit of slack; row i has C_i = C·weight_i.
    nu : float, default 0.5
        From 0 to 1: at least the share of rows outside the tube, and at most that of support vectors.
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
    kind = "nu-svr"

    def __init__(
        self, X: Any, y: Any, *, C: float = 1.0, nu: float = 0.5, kernel: Any = LINEAR, weights: Any = None
    ) -> None:
        super().__init__(X, y, kernel, C=C, nu=nu, weights=weights)

    def dual(self) -> DualProblem:
        half = self.C * self.nu * exact_sum(self.weights) / 2
        return self._tube(0.0, [half, -half], np.repeat(np.arange(2), len(self.y)))

    def interpret(self, intercepts: Vector, w_squared: float) -> Interpretation:
        return Interpretation(epsilon=max(float(intercepts[0] - intercepts[1]) / 2, 0.0))

    def _configure(self, **settings: Any) -> None:
        super()._configure(**settings | {"nu": as_number(settings["nu"], "nu", most=1)})

    def _record(self, meaning: Interpretation) -> dict[str, Any]:
        """It is recorded as the ε-regression with the tube that it found, which has the same model."""
        settings = super()._record(meaning)["settings"] | {"epsilon": meaning.epsilon}
        del settings["nu"]
        return {"kind": EpsilonRegression.kind, "settings": settings}
