"""What to learn."""

from svmqp.problems.base import Problem
from svmqp.problems.classification import HardMargin, NuMargin, SoftMargin
from svmqp.problems.constraints import ValueConstraint
from svmqp.problems.multiclass import MulticlassMargin
from svmqp.problems.novelty import OneClass
from svmqp.problems.ranking import Ranking
from svmqp.problems.regression import EpsilonRegression, NuRegression
from svmqp.problems.residuals import HuberRegression, LeastSquares, QuantileRegression
from svmqp.problems.risk import Loss, RegularizedRisk

__all__ = [
    "EpsilonRegression",
    "HardMargin",
    "HuberRegression",
    "LeastSquares",
    "Loss",
    "MulticlassMargin",
    "NuMargin",
    "NuRegression",
    "OneClass",
    "Problem",
    "QuantileRegression",
    "Ranking",
    "RegularizedRisk",
    "SoftMargin",
    "ValueConstraint",
]
