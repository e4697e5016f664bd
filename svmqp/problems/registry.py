"""The table of problems, which estimators, flags, suites and model files all read."""

import inspect
from collections.abc import Mapping
from functools import cache, partial
from typing import Any

from svmqp.errors import InvalidProblemError
from svmqp.problems.base import Problem
from svmqp.problems.classification import Classifier, NuMargin, SoftMargin
from svmqp.problems.constraints import PENALTIES
from svmqp.problems.multiclass import KINDS, MulticlassMargin
from svmqp.problems.novelty import OneClass
from svmqp.problems.ranking import Ranking
from svmqp.problems.regression import EpsilonRegression, NuRegression
from svmqp.problems.residuals import HuberRegression, LeastSquares, QuantileRegression
from svmqp.problems.risk import RegularizedRisk

_OF_LIBSVM = (SoftMargin, NuMargin, EpsilonRegression, NuRegression, OneClass)
_CLASSES = (*_OF_LIBSVM, QuantileRegression, HuberRegression, LeastSquares, Ranking)
ALL_IN_ONE = {kind: loss for loss, kind in KINDS.items()}  # each with its `loss`
PROBLEMS: dict[str, type[Problem]] = {str(problem.kind): problem for problem in _CLASSES}
PROBLEMS |= dict.fromkeys(ALL_IN_ONE, MulticlassMargin)
LIBSVM_PROBLEMS = tuple(str(problem.kind) for problem in _OF_LIBSVM)
OF_TWO_CLASSES = tuple(kind for kind, problem in PROBLEMS.items() if issubclass(problem, Classifier))
CLASSIFIERS = (*OF_TWO_CLASSES, *ALL_IN_ONE)
RECORDED = (*PROBLEMS, str(RegularizedRisk.kind))  # in model files; the last takes more than numbers to state
REGRESSIONS = tuple(kind for kind in RECORDED if kind not in (*CLASSIFIERS, OneClass.kind))  # they predict f
PYTHON_ONLY = ("X", "y", "kernel", "weights", "groups", "margins", "constraints")  # not among the parameters


def problem_parameters(kind: str) -> dict[str, Any]:
    """The settings that the problem of this name takes, with their defaults, but for its `penalties`.

    `intercept` comes last.
    """
    parameters, others = _signature(kind), (*PYTHON_ONLY, *PENALTIES, *["loss"] * (kind in ALL_IN_ONE))
    names = sorted((name for name in parameters if name not in others), key="intercept".__eq__)
    return {name: parameters[name].default for name in names}


def penalties(kind: str) -> dict[str, float]:
    """The same for `l1` and `l2`, which are stated only where they are not at their defaults."""
    return dict(PENALTIES) if "l1" in _signature(kind) else {}


def make_problem(kind: str, X: Any, y: Any, **arguments: Any) -> Problem:
    """y is ignored by a problem that has none."""
    make: Any = partial(MulticlassMargin, loss=ALL_IN_ONE[kind]) if kind in ALL_IN_ONE else PROBLEMS[kind]
    if "weights" not in _signature(kind) and arguments.pop("weights", None) is not None:
        raise InvalidProblemError(f"The problem {kind} takes no weights.")
    return make(X, y, **arguments) if "y" in _signature(kind) else make(X, **arguments)


@cache
def _signature(kind: str) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(PROBLEMS[kind]).parameters
