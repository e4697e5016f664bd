"""The conformance suite for a competitor."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

from svmqp.competitors.contest import Contest
from svmqp.competitors.protocol import Answer, Competitor
from svmqp.competitors.registry import COMPETITORS, as_competitor
from svmqp.dispatch import solve_quietly
from svmqp.dispatch.options import SolveOptions
from svmqp.dispatch.reference import Reference
from svmqp.errors import BackendError, InvalidProblemError, NotSeparableError, SvmqpError, UnsupportedError
from svmqp.problems import Problem
from svmqp.results.solution import Solution
from svmqp.testing.controls import Case, check_controls
from svmqp.testing.recipes import MARGINS, ProblemSpec
from svmqp.testing.suite import shrunk, suite
from svmqp.validation import as_number


def check_competitor(
    competitor: Any,
    *,
    tol: float = 1e-4,
    time_limit: float = 10.0,
    max_iter: bool | None = None,
    start: bool | None = None,
) -> None:
    """Check that a competitor solves every problem that it accepts, among problems of 24 rows of every kind.

    It runs in this process. It may refuse some problems, by `rejects` or with an `UnsupportedError`, but not all.

    Parameters
    ----------
    competitor : function, Competitor or str
        As `compare` takes it.
    tol : float, default 1e-4
        The largest relative duality gap that passes.
    time_limit : float, default 10.0
        Seconds for each problem.
    max_iter, start : bool, optional
        Whether to test that it obeys `control.max_iter`, and that it uses `control.start`. By default as its attributes
        `takes_max_iter` and `takes_start` say.

    Raises
    ------
    AssertionError
        If it fails. A failing problem is shrunk, and the message has the call that builds it.
    InvalidProblemError
        If an argument is wrong.
    """
    solver = as_competitor(competitor)
    if solver is None:
        raise InvalidProblemError(
            f"competitor must be a function of (problem, control), a Competitor or one of {', '.join(COMPETITORS)}, "
            f"not {competitor!r}. For a solver of QPs, use check_backend."
        )
    options = {"tol": as_number(tol, "tol", most=1), "time_limit": as_number(time_limit, "time_limit", most=math.inf)}
    check, cases = partial(_check, solver, options), []
    for spec in _suite():
        try:
            cases += check(spec)
        except AssertionError as error:
            smallest, fault = shrunk(spec, check, error)
            raise AssertionError(f"Competitor {solver.name!r} fails. {fault}\nSmallest case: {smallest}") from fault
    if not cases:
        raise AssertionError(f"Competitor {solver.name!r} rejects every problem of the suite.")
    check_controls(solver, f"Competitor {solver.name!r}", cases, options["tol"], max_iter, start)


def _suite() -> Iterator[ProblemSpec]:
    """Many competitors have no intercept, so each problem that can do without one also comes so."""
    for spec in suite():
        yield spec
        if spec.intercept and spec.kind in ("soft_margin", "squared_hinge", "epsilon_regression"):
            yield spec.replace(intercept=False)


def _check(competitor: Competitor, options: dict[str, Any], spec: ProblemSpec) -> list[Case]:
    """The case, or none if the competitor refuses it."""
    problem = spec.build()
    try:
        optimum = solve_quietly(problem, "native", tol=1e-9)
        attempt = partial(_attempt, competitor, problem, spec.kind, Reference.of(optimum), options)
        solution = attempt()
    except (UnsupportedError, NotSeparableError):
        return []
    except BackendError as error:
        raise AssertionError(f"It leaves no usable answer: {error}") from error
    if not solution.certificate.gap <= options["tol"]:
        claim, gap = solution.run.claim, solution.certificate.gap
        raise AssertionError(f"It claims {claim!r}, and the gap of its answer is {gap:.2g}.")
    return [Case(problem, attempt, solution)]


def _attempt(
    competitor: Competitor,
    problem: Problem,
    kind: str,
    reference: Reference,
    options: dict[str, Any],
    max_iter: int | None = None,
    start: Solution | None = None,
) -> Solution:
    first = None
    if start is not None:  # in every form, since it is not known which the competitor reads
        w, alpha = None if start.w is None else start.w.copy(), start.alpha.copy() if kind in MARGINS else None
        first = Answer(w=w, b=start.b, alpha=alpha, dual_coef=start.dual_coef.copy())
    try:
        return Contest(problem, competitor, reference, SolveOptions(**options, max_iter=max_iter)).run(first).solution
    except SvmqpError:
        raise
    except Exception as error:
        raise BackendError(f"{type(error).__name__}: {error}") from error
