"""Checks that a solver obeys the cap on iterations and uses the start, for backends and competitors alike."""

from collections.abc import Callable
from typing import Any, NamedTuple

from svmqp.dispatch import solve_quietly
from svmqp.dispatch.driver import problem_of
from svmqp.errors import BackendError
from svmqp.results.solution import Solution

CAPS = (1, 3)
MOST_CASES = 12  # of the suite's: a solver handles these two alike on every problem, and each takes three more solves


class Case(NamedTuple):
    target: Any  # a problem or a formulation
    attempt: Callable[..., Solution]  # it takes the keywords `max_iter` and `start`
    cold: Solution  # with neither


def check_controls(
    solver: Any, title: str, cases: list[Case], tol: float, max_iter: bool | None, start: bool | None
) -> None:
    """With None for `max_iter` or `start`, the solver says whether it takes it."""
    step = -(-len(cases) // MOST_CASES)
    cases = cases[:: step + 1 - step % 2]  # an odd step takes both forms
    try:
        if getattr(solver, "takes_max_iter", False) if max_iter is None else max_iter:
            _check_max_iter(cases)
        if getattr(solver, "takes_start", False) if start is None else start:
            _check_start(cases, tol)
    except AssertionError as error:
        raise AssertionError(f"{title} fails. {error}") from error


def _check_max_iter(cases: list[Case]) -> None:
    """Its count must stay within the cap. One that counts nothing must at least stop somewhere else."""
    has_effect = False
    for target, attempt, cold in cases:
        for cap in CAPS:
            run = _tried(attempt, f"With max_iter={cap} on {target}", max_iter=cap).run
            if run.iterations is not None and run.iterations > cap:
                raise AssertionError(f"With max_iter={cap} it takes {run.iterations} iterations on {target}.")
            has_effect |= run.certificate.gap != cold.run.certificate.gap
    if not has_effect and not all(case.cold.run.iterations in (0, 1) for case in cases):
        raise AssertionError(f"It ignores max_iter: with max_iter={CAPS[0]} every answer is what it is with no cap.")


def _check_start(cases: list[Case], tol: float) -> None:
    """From the optimum it must end within `tol`, and in fewer iterations over all than from a cold start."""
    cold_total, warm_total, has_effect = 0, 0, False
    for target, attempt, cold in cases:
        optimum = solve_quietly(problem_of(target), "native", tol=1e-9)
        run = _tried(attempt, f"Started from the optimum of {target}", start=optimum).run
        if not run.certificate.gap <= tol:
            raise AssertionError(
                f"Started from the optimum of {target}, it ends at a gap of {run.certificate.gap:.2g}."
            )
        cold_total, warm_total = cold_total + (cold.run.iterations or 0), warm_total + (run.iterations or 0)
        has_effect |= run.certificate.gap != cold.run.certificate.gap
    if cold_total and warm_total >= cold_total:
        raise AssertionError(
            f"It ignores start: it takes {warm_total} iterations from the optima, and {cold_total} cold."
        )
    if not cold_total and not has_effect:
        raise AssertionError("It ignores start: from the optimum every answer is what it is from a cold start.")


def _tried(attempt: Callable[..., Solution], circumstance: str, **options: Any) -> Solution:
    try:
        return attempt(**options)
    except BackendError as error:
        raise AssertionError(f"{circumstance}, it leaves no usable point: {error}") from error
