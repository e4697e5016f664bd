"""What to learn."""

from svmqp.problems.base import Interpretation, Problem
from svmqp.problems.classification import HardMargin, NuMargin, SoftMargin
from svmqp.problems.novelty import OneClass
from svmqp.problems.regression import EpsilonRegression, NuRegression

__all__ = [
    "EpsilonRegression",
    "HardMargin",
    "Interpretation",
    "NuMargin",
    "NuRegression",
    "OneClass",
    "Problem",
    "SoftMargin",
]
