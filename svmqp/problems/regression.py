"""Regression with a tube. Each row has two dual variables: α for a target above the tube, α* for one below."""

from fractions import Fraction
from typing import Any

import numpy as np

from svmqp.arrays import Vector, exact_sum
from svmqp.problems.base import Interpretation, Problem, Terms
from svmqp.problems.classification import LINEAR
from svmqp.validation import as_number, as_values


class Regression(Problem):
    C: float
    _kind = "epsilon-svr"

    def __init__(self, X: Any, y: Any, kernel: Any, intercept: bool = True) -> None:
        super().__init__(X, kernel, intercept)
        self._set(y=as_values(y, "y", self.X.shape[0]))

    def _tube_terms(self, cost: float, totals: Vector) -> Terms:
        n = len(self.y)
        rows = np.tile(np.arange(n), 2)
        group = np.repeat(np.array([0, len(totals) == 2], np.intp), n)
        return Terms(rows, np.repeat([1.0, -1.0], n), self.C * self.weights[rows], totals, group, cost, self.y[rows])

    def _tube_holds_all(self) -> bool:
        targets = self.y[self.weights > 0]
        low, high = Fraction(targets.min()), Fraction(targets.max())
        reach = (high - low) / 2 if self.intercept else max(high, -low)
        return reach <= Fraction(getattr(self, "epsilon", 0.0))


class EpsilonRegression(Regression):
    """min ½‖w‖² + Σ C_i max(0, |y_i − f(x_i)| − ε)."""

    epsilon: float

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
    ) -> None:
        super().__init__(X, y, kernel, intercept)
        self._configure(C, epsilon, weights)

    def _configure(self, C: float, epsilon: float, weights: Any) -> None:
        self._set(C=as_number(C, "C"), epsilon=as_number(epsilon, "epsilon", zero=True))
        self._weigh(weights)

    def _terms(self) -> Terms:
        return self._tube_terms(self.epsilon, np.zeros(int(self.intercept)))

    def _levels(self, intercepts: Vector) -> Interpretation:
        return Interpretation(epsilon=self.epsilon)


class NuRegression(Regression):
    """min ½‖w‖² + CνWε + Σ C_i max(0, |y_i − f(x_i)| − ε) over ε too, with W = Σ weight_i."""

    nu: float

    def __init__(
        self, X: Any, y: Any, *, C: float = 1.0, nu: float = 0.5, kernel: Any = LINEAR, weights: Any = None
    ) -> None:
        super().__init__(X, y, kernel)
        self._configure(C, nu, weights)

    def _configure(self, C: float, nu: float, weights: Any) -> None:
        self._set(C=as_number(C, "C"), nu=as_number(nu, "nu", most=1))
        self._weigh(weights)

    def _terms(self) -> Terms:
        half = self.C * self.nu * exact_sum(self.weights) / 2
        return self._tube_terms(0.0, np.array([half, -half]))

    def _levels(self, intercepts: Vector) -> Interpretation:
        return Interpretation(epsilon=max(float(intercepts[0] - intercepts[1]) / 2, 0.0))

    def _record(self, levels: Interpretation) -> dict[str, Any]:
        """It is recorded as the ε-regression with the tube that it found, which has the same model."""
        settings = super()._record(levels) | {"epsilon": levels.epsilon}
        del settings["nu"]
        return settings
