"""One solve: attempts by the backend, each certified and polished, on one clock."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from svmqp.arrays import Vector
from svmqp.backends import Control
from svmqp.certificate.bounds import Bounds, compute_bounds, sharpened
from svmqp.dispatch.assembly import assemble, certificate_of
from svmqp.dispatch.polishing import polished
from svmqp.dispatch.routes import Route
from svmqp.dispatch.tolerance import ATTEMPTS, SolverTolerance
from svmqp.dual.clipping import has_same_gap, stays_clear
from svmqp.dual.presolve import Presolved
from svmqp.errors import BackendError, InvalidProblemError, SvmqpError
from svmqp.qp import QPResult
from svmqp.resources import is_abandoned
from svmqp.solution import Certificate, Run, Solution, TracePoint
from svmqp.status import Status
from svmqp.validation import as_number

EXHAUSTED = "stalled", "diverged", "iteration_limit"  # claims after which a tighter tolerance changes nothing
PINNED = 0.1  # the largest `w_error` of a point that is left unpolished. The true error is mostly far below it.

# It gets the seconds so far, an iterate that it must copy to keep, and a function that grades such a copy later.
Observer = Callable[[float, Any, Callable[[Any], Solution]], None]


@dataclass(frozen=True)
class SolveOptions:
    tol: float = 1e-6
    polish: bool = True
    rescale: bool = True
    time_limit: float | None = None
    max_iter: int | None = None
    trace: bool = False
    progress: bool = False
    threads: int | None = None
    most_polished: float = math.inf  # free rows in the solution before, beyond which `polishes_certified` is off
    polishes_certified: bool = True  # whether a point that meets `tol` and pins w is polished, for its exact classes
    on_numpy: bool = False  # whether `native` is to compile nothing
    retries: bool = True
    observer: Observer | None = None

    def __post_init__(self) -> None:
        as_number(self.tol, "tol")
        if self.time_limit is not None:
            as_number(self.time_limit, "time_limit", zero=True, most=math.inf)
        if self.max_iter is not None and not (isinstance(self.max_iter, Integral) and self.max_iter > 0):
            raise InvalidProblemError(f"max_iter must be a positive integer, not {self.max_iter!r}.")

    @property
    def suit_batch(self) -> bool:
        """The compiled batch always polishes, and reports no iterates."""
        return self.polish and self.rescale and self.max_iter is None and not self.trace and not self.observer


class Clock:
    """Seconds by phase. Recording the trace is off the clock."""

    def __init__(self, limit: float | None) -> None:
        self.seconds = {"build": 0.0, "solve": 0.0, "postprocess": 0.0}
        self._limit, self._began = math.inf if limit is None else limit, time.perf_counter()

    def now(self) -> float:
        return time.perf_counter() - self._began

    def left(self) -> float:
        return 0.0 if is_abandoned() else max(self._limit - self.now(), 0.0)

    def expired(self) -> bool:
        return not self.left()

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        began = self.now()
        try:
            yield
        finally:
            self.seconds[name] += self.now() - began

    @contextmanager
    def stopped(self) -> Iterator[None]:
        began = time.perf_counter()
        try:
            yield
        finally:
            self._began += time.perf_counter() - began


@dataclass(frozen=True)
class Attempt:
    claim: str
    own: Certificate  # of the backend's point
    final: Bounds


class Attempts:
    """A backend's tolerance is a hint: while the gap is short, it is asked again with a tighter one.

    `presolved` is what the route states: the `whole` problem, or that with its wild targets clipped.
    """

    def __init__(
        self,
        whole: Presolved,
        presolved: Presolved,
        route: Route,
        options: SolveOptions,
        clock: Clock,
        show: Callable[[str], None],
    ) -> None:
        self.whole, self.presolved, (self.form, self.backend) = whole, presolved, route
        self.options, self.clock = options, clock
        self._show, self._trace = show, list[TracePoint]()
        self._iterations: int | None = None
        self._epoch = clock.now()

    def solution(self, start: Vector | None) -> Solution | None:
        """None if the clipping has changed the optimum."""
        solver_tol = SolverTolerance(self.options.tol)
        best = last = self._attempt(solver_tol.value, start)
        for _ in range(ATTEMPTS - 1 if self.options.retries else 0):
            if self._is_finished(best.final) or self._limit(last.claim):
                break
            if last.claim in EXHAUSTED or solver_tol.is_spent:
                break
            solver_tol.tighten(best.final.gap)
            try:
                last = self._attempt(solver_tol.value, best.final.point.coef)
            except BackendError:
                break
            solver_tol.repeated = last.own == best.own
            best = min(best, last, key=lambda attempt: attempt.final.gap)
        return self._verdict(best, self._limit(last.claim))

    def _is_finished(self, bounds: Bounds) -> bool:
        """A gap that passes can leave w far off. Only a caller who turned polishing off gets that."""
        pins_w = bounds.w_error <= PINNED or not self.options.polish or not self.presolved.dual.gram.convex
        return bounds.point.exact or (bounds.gap <= self.options.tol and pins_w)

    def _attempt(self, solver_tol: float, start: Vector | None) -> Attempt:
        self._show(f"solving the {self.form.name} with {self.backend.name}")
        with self.clock.phase("solve"):
            result = self._call(solver_tol, start)
        if result.iterations is not None:
            self._iterations = (self._iterations or 0) + int(result.iterations)
        self._show("certifying")
        with self.clock.phase("postprocess"):
            ended, point = self.clock.now() - self._epoch, self.form._point(result)
            raw = compute_bounds(self.presolved, point)
            if not self.options.polish:
                raw = sharpened(raw, self.options.tol, self.clock.expired)
            own = certificate_of(raw if self.presolved is self.whole else compute_bounds(self.whole, point), point.coef)
            if self.options.trace:
                self._trace.append(TracePoint(ended, own.gap))
            polishes = self._polishes(raw, str(result.claim))
            final = polished(raw, self.options.tol, self.clock.expired) if polishes else raw
        return Attempt(str(result.claim), own, final)

    def _polishes(self, raw: Bounds, claim: str) -> bool:
        """Polishing is a solver too, so it does not carry on where `max_iter` has cut the backend short."""
        is_cut_short = self._limit(claim) == Status.ITERATION_LIMIT and not raw.gap <= self.options.tol
        is_wanted = self.options.polishes_certified or not self._is_finished(raw)
        return self.options.polish and is_wanted and not is_cut_short

    def _call(self, solver_tol: float, start: Vector | None) -> QPResult:
        most = self.options.max_iter
        control = Control(
            tol=solver_tol,
            max_iter=None if most is None else int(most) - (self._iterations or 0),
            start=None if start is None else self.form._start(start),
            time_limit=self.clock.left(),
            observer=self._observe if self.options.trace or self.options.observer else None,
        )
        control._on_numpy = self.options.on_numpy
        try:
            result = self.form._solve_with(self.backend, control)
        except (SvmqpError, MemoryError):
            raise
        except Exception as error:
            raise BackendError(f"{self.backend.name} failed: {type(error).__name__}: {error}") from error
        if not isinstance(result, QPResult):
            raise BackendError(f"{self.backend.name} returned {type(result).__name__}, not a QPResult.")
        return result

    def _observe(self, x: Vector, z: Vector | None) -> None:
        seconds = self.clock.now()
        with self.clock.stopped():
            z = np.zeros(len(self.form.qp.h)) if z is None and self.form.name == "primal" else z
            if self.options.observer:
                self.options.observer(seconds, QPResult(x, z=z), self._graded)
                return
            try:
                gap = self._bounds_apart(QPResult(x, z=z)).gap
            except BackendError:
                gap = math.inf
            self._trace.append(TracePoint(seconds - self._epoch, gap))

    def _bounds_apart(self, iterate: QPResult) -> Bounds:
        """On a Gram matrix of its own, so that the solver and the certificate gain no kernel work from it."""
        return compute_bounds(self.form.problem._presolve(), self.form._point(iterate))

    def _graded(self, iterate: QPResult) -> Solution:
        bounds = self._bounds_apart(iterate)
        certificate = certificate_of(bounds)
        run = Run(self.backend.name, self.form.name, "", None, {}, certificate)
        return assemble(self.form.problem, bounds, certificate, Status.INACCURATE, run)

    def _limit(self, claim: str) -> Status | None:
        most = self.options.max_iter
        if self.clock.expired() or (claim == Status.TIME_LIMIT and self.options.time_limit is not None):
            return Status.TIME_LIMIT
        if most is not None and ((self._iterations or 0) >= most or claim == Status.ITERATION_LIMIT):
            return Status.ITERATION_LIMIT
        return None

    def _verdict(self, best: Attempt, limit: Status | None) -> Solution | None:
        with self.clock.phase("postprocess"):
            final, certificate = best.final, certificate_of(best.final)
            if self.presolved is not self.whole:
                clipped, coef = self.presolved.dual, final.point.coef
                is_clear = stays_clear(self.whole.dual, clipped, final.primal.residual + clipped.ridge * coef)
                if not is_clear and not limit:
                    return None
                whole, w_error = self.whole.on(final.primal.presolved.dual.gram), final.w_error
                final = replace(compute_bounds(whole, final.point), point=final.point)
                certificate = certificate_of(final)
                if is_clear and has_same_gap(whole.dual, clipped, coef):  # which the wild targets' rounding would hide
                    certificate = replace(certificate, w_error=w_error)
            # Without convexity the gap bounds nothing, but it is still 0 exactly at a stationary point.
            reached = Status.OPTIMAL if self.presolved.dual.gram.convex else Status.STATIONARY
            status = reached if final.gap <= self.options.tol else limit or Status.INACCURATE
            names = self.backend.name, self.form.name, best.claim
            run = Run(*names, self._iterations, self.clock.seconds, best.own, tuple(self._trace))
            return assemble(self.form.problem, final, certificate, status, run)
