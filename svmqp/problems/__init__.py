"""What to learn."""

from svmqp.problems.base import Problem
from svmqp.problems.classification import HardMargin, NuMargin, SoftMargin
from svmqp.problems.novelty import OneClass
from svmqp.problems.regression import EpsilonRegression, NuRegression
from svmqp.problems.residuals import HuberRegression, LeastSquares, QuantileRegression

__all__ = [
    "EpsilonRegression",
    "HardMargin",
    "HuberRegression",
    "LeastSquares",
    "NuMargin",
    "NuRegression",
    "OneClass",
    "Problem",
    "QuantileRegression",
    "SoftMargin",
]
