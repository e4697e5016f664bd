"""Which problems the three functions serve, and the solves that they start from."""

import math
from typing import Any

from svmqp.deadline import Deadline
from svmqp.dispatch.driver import Driver, SolveJob
from svmqp.dispatch.options import SolveOptions
from svmqp.dispatch.starts import Reached
from svmqp.dual.problem import DualProblem
from svmqp.errors import InvalidProblemError, UnsupportedError
from svmqp.problems import MulticlassMargin, Problem
from svmqp.resources import memory_budget, over_budget
from svmqp.results.solution import Solution
from svmqp.sensitivity.tableau import MATRICES

MOST_FOLLOWED = 6000  # terms in a tableau; each of its steps then takes about a second
RESCALE = "Standardise the features, or lower C"


def require_plain(problem: Any, call: str) -> DualProblem:
    """Its dual, if the terms are on training rows and the kernel has a certificate."""
    if not isinstance(problem, Problem):
        raise InvalidProblemError(f"{call} takes a problem such as SoftMargin, not {type(problem).__name__}.")
    if not problem._workspace.is_convex:
        raise refusal(problem, call, f"the kernel {problem.kernel} is not semidefinite, so it has no certified optimum")
    if isinstance(problem, MulticlassMargin):
        raise refusal(problem, call, "each of its rows has a term for every class")
    if getattr(problem, "l2", 1) not in (0, 1):
        raise refusal(problem, call, "l2 is not 1. Dividing C by l2 gives the same model")
    if not problem._is_plain:
        reason = "l1 or constraints" if getattr(problem, "l1", 0) or getattr(problem, "constraints", ()) else "terms"
        raise refusal(problem, call, f"it has {reason} that do not belong to one training row each")
    return problem.dual()


def require_weighted_rows(problem: Any, call: str) -> None:
    """Each row's loss must be its own, times its weight."""
    if require_plain(problem, call).totals.any():
        raise refusal(problem, call, "nu ties the multipliers of all the rows together")
    if problem.kind is None:
        raise refusal(problem, call, "svmqp cannot tell how a problem of your own depends on its rows and settings")


def refusal(problem: Problem, call: str, reason: str) -> UnsupportedError:
    return UnsupportedError(f"{call} cannot serve this {type(problem).__name__}: {reason}.")


def most_followed() -> int:
    return min(MOST_FOLLOWED, math.isqrt(int(min(memory_budget(), 2.0**60)) // 8 // MATRICES))


def require_room(problem: Problem, call: str, terms: int) -> None:
    """For the matrices of so many terms, which are free or nearly so."""
    if reason := over_budget(MATRICES * terms**2):
        raise refusal(problem, call, f"with {terms:,} rows on or near the margin {reason}")
    if terms > MOST_FOLLOWED:
        raise refusal(problem, call, f"{terms:,} rows are on or near the margin, and the limit is {MOST_FOLLOWED:,}")


def checked_deadline(tol: float, time_limit: float | None) -> Deadline:
    """It starts now. Both arguments are checked as `solve` checks them."""
    return Deadline(SolveOptions(tol, time_limit=time_limit).time_limit)


def solved(problem: Problem, tol: float, deadline: Deadline, start: Solution | Reached | None = None) -> Solution:
    return Driver("auto").solve(SolveJob(problem, SolveOptions(tol), start, deadline))
