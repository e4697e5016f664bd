"""The table of problems, which estimators, flags, suites and model files all read."""

import inspect
from collections.abc import Mapping
from functools import cache
from typing import Any

from svmqp.problems.base import Problem
from svmqp.problems.classification import Classifier, NuMargin, SoftMargin
from svmqp.problems.novelty import OneClass
from svmqp.problems.regression import EpsilonRegression, NuRegression
from svmqp.problems.residuals import HuberRegression, LeastSquares, QuantileRegression

_OF_LIBSVM = (SoftMargin, NuMargin, EpsilonRegression, NuRegression, OneClass)
_CLASSES = (*_OF_LIBSVM, QuantileRegression, HuberRegression, LeastSquares)
PROBLEMS: dict[str, type[Problem]] = {str(problem.kind): problem for problem in _CLASSES}
LIBSVM_PROBLEMS = tuple(str(problem.kind) for problem in _OF_LIBSVM)
CLASSIFIERS = tuple(kind for kind, problem in PROBLEMS.items() if issubclass(problem, Classifier))
REGRESSIONS = tuple(kind for kind, problem in PROBLEMS.items() if problem.classes is None and kind not in CLASSIFIERS)


def problem_parameters(kind: str) -> dict[str, Any]:
    """The settings that the problem of this name takes, with their defaults; `intercept` comes last."""
    parameters = _signature(kind)
    names = sorted((name for name in parameters if name not in ("X", "y", "kernel", "weights")), key="intercept".__eq__)
    return {name: parameters[name].default for name in names}


def make_problem(kind: str, X: Any, y: Any, **arguments: Any) -> Problem:
    """y is ignored by a problem that has none."""
    make: Any = PROBLEMS[kind]
    return make(X, y, **arguments) if "y" in _signature(kind) else make(X, **arguments)


@cache
def _signature(kind: str) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(PROBLEMS[kind]).parameters
