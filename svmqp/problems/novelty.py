"""Novelty detection."""

from typing import Any

import numpy as np

from svmqp.arrays import Vector, exact_sum, frozen
from svmqp.dual.problem import DualProblem
from svmqp.problems.base import Interpretation, Problem
from svmqp.problems.classification import LINEAR
from svmqp.validation import as_number


class OneClass(Problem):
    """The half-space of feature space that holds most rows furthest from the origin.

    min ½‖w‖² − νWρ + Σ weight_i max(0, ρ − w·φ(x_i)) with W = Σ weight_i. f = w·φ − ρ is positive inside.

    Parameters
    ----------
    X : array, data frame or sparse matrix of shape (n, d)
        The training rows, or their Gram matrix for a `Precomputed` kernel.
    nu : float, default 0.5
        From 0 to 1: at least the share of rows outside, and at most that of support vectors.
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
    classes = frozen(np.array([-1, 1]))
    kind = "one-class"

    def __init__(self, X: Any, *, nu: float = 0.5, kernel: Any = LINEAR, weights: Any = None) -> None:
        super().__init__(X, kernel, nu=nu, weights=weights)

    def dual(self) -> DualProblem:
        total = self.nu * exact_sum(self.weights)
        return DualProblem(np.arange(len(self.weights)), 0.0, 0.0, self.weights, totals=[total], slack_signs=1.0)

    def interpret(self, intercepts: Vector, w_squared: float) -> Interpretation:
        return Interpretation(rho=-float(intercepts[0]))

    def _configure(self, **settings: Any) -> None:
        super()._configure(**settings | {"nu": as_number(settings["nu"], "nu", most=1)})
