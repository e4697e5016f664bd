"""The conformance suite for a backend. It grades the backend's own points: polishing would hide a broken solver."""

import math
from functools import partial
from typing import Any

import numpy as np

from svmqp.backends import Backend, Control, Native, get_backend
from svmqp.dispatch import solve_quietly
from svmqp.errors import BackendError, NotSeparableError, UnsupportedError
from svmqp.formulations import Dual, Primal
from svmqp.qp import QPResult, QuadraticProgram
from svmqp.testing.answers import require
from svmqp.testing.controls import Case, check_controls
from svmqp.testing.recipes import ProblemSpec
from svmqp.testing.suite import ROWS, large_suite, shrunk, suite
from svmqp.validation import as_number


def check_backend(
    backend: Backend | str,
    *,
    tol: float = 1e-4,
    time_limit: float = 10.0,
    large: bool | None = None,
    max_iter: bool | None = None,
    start: bool | None = None,
) -> None:
    """Check that a backend solves every QP that it accepts, on problems of 24 rows of every kind.

    Its own point, unpolished, must be feasible and within `tol`, and any multipliers must satisfy
    Px + q + Gᵀz + Aᵀy + z_box = 0. It may reject some QPs, but not all.

    Parameters
    ----------
    backend : Backend or str
        An instance, or the name of one.
    tol : float, default 1e-4
        The largest relative duality gap that passes.
    time_limit : float, default 10.0
        Seconds for each problem.
    large : bool, optional
        Add problems of up to 3,200 rows. By default only for `native`, whose methods change with the size.
    max_iter, start : bool, optional
        Whether to test that it obeys `control.max_iter`, and that it uses `control.start`. By default as its attributes
        `takes_max_iter` and `takes_start` say.

    Raises
    ------
    AssertionError
        If it fails. A small failing problem is shrunk, and the message has the call that solves it.
    InvalidProblemError
        If an argument is wrong.
    """
    backend = get_backend(backend)
    options = {"tol": as_number(tol, "tol", most=1), "time_limit": as_number(time_limit, "time_limit", most=math.inf)}
    cases: list[Case] = []
    large = isinstance(backend, Native) if large is None else large
    for spec in [*suite(), *(large_suite() if large else ())]:
        for form in (Dual, Primal):
            try:
                cases += _check(backend, form, options, spec)
            except AssertionError as error:
                if len(spec.y) > ROWS:  # too many rows to print, or to shrink one at a time
                    raise AssertionError(f"Backend {backend.name!r} fails on {form(spec.build())}. {error}") from error
                smallest, fault = shrunk(spec, partial(_check, backend, form, options), error)
                call = f"solve({form.__name__}({smallest}), backend, tol={tol!r}, polish=False)"
                raise AssertionError(f"Backend {backend.name!r} fails. {fault}\nSmallest case: {call}") from fault
    if not cases:
        raise AssertionError(f"Backend {backend.name!r} rejects every QP of the suite.")
    check_controls(backend, f"Backend {backend.name!r}", cases, options["tol"], max_iter, start)


class Recorder:
    """Passes everything on to a backend, and keeps the last QP and what came back."""

    def __init__(self, backend: Backend) -> None:
        self.backend, self.name = backend, backend.name
        self.last: tuple[QuadraticProgram, QPResult] | None = None

    def rejects(self, qp: QuadraticProgram) -> str | None:
        return self.backend.rejects(qp)

    def solve(self, qp: QuadraticProgram, control: Control) -> QPResult:
        result = self.backend.solve(qp, control)
        self.last = qp, result
        return result


def _check(backend: Backend, form: Any, options: dict[str, Any], spec: ProblemSpec) -> list[Case]:
    """The case, or none if the backend refuses it."""
    recorder, target = Recorder(backend), form(spec.build())
    try:
        solution = solve_quietly(target, recorder, polish=False, **options)
    except (UnsupportedError, NotSeparableError):
        return []
    except BackendError as error:
        raise AssertionError(f"It leaves no usable point: {error}") from error
    if recorder.last is not None:
        _check_point(*recorder.last, math.sqrt(options["tol"]))
    run = solution.run
    if not run.certificate.gap <= options["tol"]:
        raise AssertionError(f"It claims {run.claim!r}, and the gap at its point is {run.certificate.gap:.2g}.")
    return [Case(target, partial(solve_quietly, target, Recorder(backend), polish=False, **options), solution)]


def _check_point(qp: QuadraticProgram, result: QPResult, allowed: float) -> None:
    """svmqp repairs a point before it measures the gap, so the raw one is checked here.

    A gap of tol leaves a point √tol from the optimum, so that is what a residual is `allowed`, relative to its terms.
    """
    x = np.asarray(result.x, dtype=float)
    size = allowed * (1 + np.abs(x).max())
    require(np.maximum(qp.lb - x, x - qp.ub), size, "Its x is outside the bounds")
    require(qp.G @ x - qp.h, size, "Its x breaks Gx ≤ h")
    require(np.abs(qp.A @ x - qp.b), size, "Its x breaks Ax = b")
    if (result.z is None and len(qp.h)) or (result.y is None and len(qp.b)):
        return
    terms = [qp.P @ x, qp.q, *(M.T @ np.asarray(v) for M, v in ((qp.G, result.z), (qp.A, result.y)) if M.shape[0])]
    if result.z_box is None:
        residual = sum(terms) * (np.minimum(x - qp.lb, qp.ub - x) > size)
    else:
        residual = sum(terms) + result.z_box
    what = "Its multipliers break Px + q + Gᵀz + Aᵀy + z_box = 0 (check their signs)"
    require(np.abs(residual), allowed * (1 + np.abs(terms).max()), what)
