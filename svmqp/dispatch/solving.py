"""`solve` and `solve_path`."""

from collections.abc import Iterable
from typing import Any

from svmqp.backends import Backend
from svmqp.dispatch.advice import warn_about
from svmqp.dispatch.driver import Driver, SolveJob, problem_of
from svmqp.dispatch.options import SolveOptions
from svmqp.formulations import Formulation
from svmqp.problems import Problem
from svmqp.results.solution import Solution


def solve(
    problem_or_formulation: Problem | Formulation,
    backend: str | Backend = "auto",
    *,
    tol: float = 1e-6,
    polish: bool = True,
    rescale: bool = True,
    time_limit: float | None = None,
    max_iter: int | None = None,
    start: Solution | None = None,
    trace: bool = False,
    progress: bool = False,
) -> Solution:
    """Solve with the backend, and certify the answer.

    Parameters
    ----------
    problem_or_formulation : Problem, Primal or Dual
        For a problem, the dual is used if the backend takes it.
    backend : str or Backend, default "auto"
        One of `svmqp.backends.backend_names()`, or an instance.
    tol : float, default 1e-6
        The relative duality gap up to which the answer is `optimal`.
    polish : bool, default True
        End with an active-set method that puts each α exactly in its class.
    rescale : bool, default True
        False hands the backend the textbook matrices.
    time_limit : float, optional
        In seconds.
    max_iter : int, optional
        In the backend's own iterations.
    start : Solution, optional
        An earlier one on the same rows, or on those from before `add_rows` or `drop_rows`.
    trace : bool, default False
        Record the gap of each iterate in `run.trace`.
    progress : bool, default False
        Show the time, the phase and the gap on standard error.

    Returns
    -------
    Solution

    Raises
    ------
    InvalidProblemError
        If an argument is wrong.
    InfeasibleError
        If the constraints are proven to contradict each other. For a hard margin it is a `NotSeparableError`.
    UnsupportedError
        If the backend cannot take the problem, or it would pass the memory budget.
    BackendError
        If the backend fails and leaves no usable point.

    Warns
    -----
    NotCertifiedWarning
        If the status is not `optimal`.
    DegenerateWarning
        If the optimum of a ν-margin or of one class is w = 0.
    """
    options = SolveOptions(tol, polish, rescale, time_limit, max_iter, trace, progress)
    return warn_about(Driver(backend).solve(SolveJob(problem_or_formulation, options, start)))


def solve_quietly(
    target: Problem | Formulation, backend: str | Backend = "auto", *, start: Solution | None = None, **options: Any
) -> Solution:
    """`solve` without its warnings, for callers that solve many problems and warn once."""
    return Driver(backend).solve(SolveJob(target, SolveOptions(**options), start))


def solve_path(
    problem: Problem | Formulation,
    Cs: Iterable[float],
    backend: str | Backend = "auto",
    *,
    start: Solution | None = None,
    **options: Any,
) -> list[Solution]:
    """Solve for many values of C, from the smallest up, each started from the last.

    Parameters
    ----------
    problem : Problem, Primal or Dual
        One that has the setting C.
    Cs : iterable of float
        In any order.
    backend : str or Backend, default "auto"
        As for `solve`.
    start : Solution, optional
        For the smallest C.
    **options
        Those of `solve`. They apply to each C.

    Returns
    -------
    list of Solution
        In the order of `Cs`.

    Raises
    ------
    SvmqpError
        As `solve` does.
    """
    settings, base, values = SolveOptions(**options), problem_of(problem), list(Cs)
    targets: list[Any] = [base.replace(C=C) for C in values]
    if isinstance(problem, Formulation):
        targets = [problem._of(target) for target in targets]
    driver, found = Driver(backend), dict[int, Solution]()
    for place in sorted(range(len(values)), key=values.__getitem__):
        found[place] = start = warn_about(driver.solve(SolveJob(targets[place], settings, start)))
    return [found[place] for place in range(len(values))]
