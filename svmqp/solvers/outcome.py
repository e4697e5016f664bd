"""What one of our solvers returns, and the merging of duplicates around it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from svmqp.arrays import PerDual, Vector
from svmqp.dual.duplicates import MergedDuplicates
from svmqp.dual.problem import DualProblem
from svmqp.solvers.control import Report

DIVERGED = 1e300


class Outcome(NamedTuple):
    coef: Vector
    claim: str
    iterations: PerDual
    methods: tuple[str, ...] = ()
    exact: PerDual = False  # the optimality conditions hold to rounding
    w: Vector | None = None  # where it is an unknown of its own


def on_merged(
    minimise: Callable[[DualProblem, Vector, Report], Outcome], dual: DualProblem, start: Vector | None, report: Report
) -> Outcome:
    """`minimise` gets the dual with its duplicates merged, and feasible coefficients."""
    merged = MergedDuplicates(dual)
    first = merged.dual.make_feasible(merged.merge(np.zeros(dual.size) if start is None else start))
    found = minimise(merged.dual, first.copy(), lambda coef: report(merged.split(coef)))
    if not (
        np.abs(found.coef) < DIVERGED
    ).all():  # a matrix that rounding has left indefinite can make the dual unbounded
        found = found._replace(coef=first, claim="diverged")
    return found._replace(coef=merged.split(found.coef))
