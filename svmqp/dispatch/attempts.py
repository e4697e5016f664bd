"""One dual by one route: attempts by the solver, each certified and polished."""

import math
from dataclasses import replace
from typing import NamedTuple

from svmqp.arrays import Vector
from svmqp.dispatch.options import Clock, SolveOptions
from svmqp.dispatch.routes import OwnRoute, Route
from svmqp.dispatch.tolerance import Attempt, Request, Tightened, best_attempt
from svmqp.dual.clipping import has_same_gap, stays_clear
from svmqp.dual.presolve import Presolved
from svmqp.dual.problem import DualPoint
from svmqp.errors import BackendError
from svmqp.postprocess.bounds import Bounds, compute_bounds, sharpened
from svmqp.postprocess.concluding import answers_of
from svmqp.postprocess.polishing import is_settled, polished
from svmqp.postprocess.reading import solution_of
from svmqp.postprocess.recording import certificate_of
from svmqp.postprocess.verdict import status_of
from svmqp.problems.base import Problem
from svmqp.progress import announce
from svmqp.qp import QPResult
from svmqp.results.answers import Answers, Origin
from svmqp.results.solution import Certificate, Solution, TracePoint
from svmqp.solvers.control import Control
from svmqp.status import Status

EXHAUSTED = "stalled", "diverged", "iteration_limit"  # claims after which a tighter tolerance changes nothing
PINNED = 0.1  # the largest `w_error` of a point that is left unpolished. The true error is mostly far below it.


class Polished(NamedTuple):
    final: Bounds
    own: Certificate | None  # of the solver's point, unless that is the final one
    methods: tuple[str, ...]


class Attempts:
    """`presolved` is what the route states: the `whole` problem, or that with its wild targets clipped."""

    def __init__(
        self,
        problem: Problem,
        whole: Presolved,
        presolved: Presolved,
        route: Route,
        options: SolveOptions,
        clock: Clock,
    ) -> None:
        self.problem, self.whole, self.presolved, self.route = problem, whole, presolved, route
        self.options, self.clock, self.deadline = options, clock, clock.deadline
        self._trace, self._epoch = list[TracePoint](), clock.now()

    def answers(self, start: Vector | None) -> Answers | None:
        """None if the clipping has changed the optimum."""

        def attempt(request: Request[Polished]) -> Attempt[Polished]:
            return self._attempt(request, start if request.best is None else request.best.result.final.point.coef)

        found = best_attempt(attempt, self.options, self.deadline)
        with self.clock.phase("postprocess"), self.clock.grading():
            return self._verdict(found)

    def _attempt(self, request: Request[Polished], start: Vector | None) -> Attempt[Polished]:
        options, observer = self.options, self._observe if self.options.is_watched else None
        announce(f"solving the {self.route.form} with {self.route.backend}")
        with self.clock.phase("solve"):
            control = Control(
                tol=request.tol, max_iter=request.max_iter, time_limit=self.deadline.left(), observer=observer
            )
            point, claim, iterations, methods = self.route.solve(start, control)
        announce("certifying")
        with self.clock.phase("postprocess"), self.clock.grading():
            ended, raw = self.clock.now() - self._epoch, self._bounds(self.presolved, point)
            if not options.polish:
                raw = sharpened(raw, options.tol, self.deadline)
        is_cut_short = request.max_iter is not None and (
            claim == Status.ITERATION_LIMIT or (iterations or 0) >= request.max_iter
        )
        is_cut_short |= claim == Status.TIME_LIMIT and isinstance(self.route, OwnRoute)  # it has used its time well
        with self.clock.phase("postprocess"):
            final, own = polished(raw, options.tol, self.deadline) if self._polishes(raw, is_cut_short) else raw, None
        with self.clock.phase("postprocess"), self.clock.grading():
            if not (final is raw and point.exact and self.presolved is self.whole):
                own = certificate_of(
                    raw if self.presolved is self.whole else self._bounds(self.whole, point), point.coef
                )
            own_gap = raw.gap if own is None else own.gap
            if options.trace:
                self._trace.append(TracePoint(ended, own_gap))
        is_last = claim in EXHAUSTED or self._is_finished(final)
        return Attempt(Polished(final, own, methods), final.gap, own_gap, claim, iterations, is_last)

    def _bounds(self, presolved: Presolved, point: DualPoint) -> Bounds:
        return compute_bounds(presolved, point, deadline=self.deadline)

    def _polishes(self, raw: Bounds, is_cut_short: bool) -> bool:
        """Polishing is a solver too, so it does not carry on where a limit has cut the backend short."""
        if (
            not self.options.polish
            or is_settled(raw, self.options.tol)
            or (is_cut_short and not raw.gap <= self.options.tol)
        ):
            return False
        return self.options.polishes_certified or raw.point.exact or not self._is_finished(raw)

    def _is_finished(self, bounds: Bounds) -> bool:
        """A gap that passes can leave w far off. Only a caller who turned polishing off gets that."""
        pins_w = not self.options.polish or not self.presolved.dual.gram.convex or bounds.pins_w(PINNED)
        return bool(bounds.point.exact or (bounds.gap <= self.options.tol and pins_w))

    def _observe(self, x: Vector, z: Vector | None) -> None:
        seconds = self.clock.now()
        with self.clock.stopped():
            if self.options.observer:
                self.options.observer(seconds - self.clock.grading_seconds, QPResult(x, z=z), self._graded)
                return
            try:
                gap = float(self._bounds_apart(QPResult(x, z=z)).gap)
            except BackendError:
                gap = math.inf
            self._trace.append(TracePoint(seconds - self._epoch, gap))

    def _bounds_apart(self, iterate: QPResult) -> Bounds:
        """On a Gram matrix of its own, so that the solver and the certificate gain no kernel work from it."""
        return compute_bounds(self.whole.on(self.whole.dual.gram.fresh()), self.route.point(iterate))

    def _graded(self, iterate: QPResult) -> Solution:
        origin = Origin(self.route.backend, self.route.form, "", {})
        answers = answers_of(self.problem, self._bounds_apart(iterate), Status.INACCURATE, origin)
        return solution_of(answers, self.whole.workspace.X)

    def _verdict(self, found: Tightened[Polished]) -> Answers | None:
        (final, own, methods), w_error = found.best.result, None
        if self.presolved is not self.whole:
            clipped, coef = self.presolved.dual, final.point.coef
            is_clear = stays_clear(self.whole.dual, clipped, final.primal.residual + clipped.ridge * coef)
            if not is_clear and not found.limit:
                return None
            whole = self.whole.on(final.primal.presolved.dual.gram)
            if is_clear and has_same_gap(whole.dual, clipped, coef):  # which the wild targets' rounding would hide
                w_error = final.w_error
            final = replace(self._bounds(whole, final.point), point=final.point)
        status = status_of(final.gap, self.options.tol, self.presolved.dual.gram.convex, found.limit)
        announce(status, final.gap)
        names = self.route.backend, self.route.form, found.best.claim
        origin = Origin(*names, self.clock.seconds, ", ".join(methods), own, tuple(self._trace))
        answers = answers_of(self.problem, final, status, origin, found.iterations)
        return answers if w_error is None else answers.changed(status, w_error=w_error)
