"""What to learn."""

from svmqp.problems.base import Problem
from svmqp.problems.classification import HardMargin, NuMargin, SoftMargin
from svmqp.problems.novelty import OneClass
from svmqp.problems.regression import EpsilonRegression, NuRegression

__all__ = ["EpsilonRegression", "HardMargin", "NuMargin", "NuRegression", "OneClass", "Problem", "SoftMargin"]
