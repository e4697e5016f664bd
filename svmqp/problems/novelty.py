"""Novelty detection."""

from typing import Any

import numpy as np

from svmqp.arrays import Vector, exact_sum, frozen
from svmqp.problems.base import Interpretation, Problem, Terms
from svmqp.problems.classification import LINEAR
from svmqp.validation import as_number


class OneClass(Problem):
    """min ½‖w‖² − νWρ + Σ weight_i max(0, ρ − w·φ(x_i)) with W = Σ weight_i. f = w·φ − ρ is positive inside."""

    nu: float
    classes = frozen(np.array([-1, 1]))
    _kind = "one-class"
    _margin_counts_as_inside = True

    def __init__(self, X: Any, *, nu: float = 0.5, kernel: Any = LINEAR, weights: Any = None) -> None:
        super().__init__(X, kernel)
        self._configure(nu, weights)

    def _configure(self, nu: float, weights: Any) -> None:
        self._set(nu=as_number(nu, "nu", most=1))
        self._weigh(weights)

    def _terms(self) -> Terms:
        n = len(self.weights)
        totals = np.array([self.nu * exact_sum(self.weights)])
        return Terms(np.arange(n), np.ones(n), self.weights, totals, np.zeros(n, np.intp), cost=0.0)

    def _levels(self, intercepts: Vector) -> Interpretation:
        return Interpretation(rho=-float(intercepts[0]))
