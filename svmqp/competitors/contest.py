"""One run of a competitor: its calls on the clock, and the grading of its answers off it."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from svmqp.arrays import dense
from svmqp.competitors.protocol import Answer, Competitor, CompetitorControl, why_not_by_rows
from svmqp.deadline import Deadline
from svmqp.dispatch.certifying import audit
from svmqp.dispatch.options import Clock, SolveOptions
from svmqp.dispatch.reference import Reference
from svmqp.dispatch.tolerance import Attempt, Request, best_attempt
from svmqp.errors import BackendError, InvalidProblemError, UnsupportedError
from svmqp.kernels.counting import evaluations
from svmqp.postprocess.verdict import status_of
from svmqp.problems import Problem
from svmqp.results.solution import Run, Solution

FORM = "own"


class Graded(NamedTuple):
    solution: Solution
    has_multipliers: bool  # of its own; otherwise the lower bound and the classes of α are the reference's
    solver_seconds: float = 0.0  # without svmqp's grading
    grading_seconds: float = 0.0


class Contest:
    """`pause` is entered for whatever is off the clock and may take long."""

    def __init__(
        self,
        problem: Problem,
        competitor: Competitor,
        reference: Reference,
        options: SolveOptions,
        seed: int = 0,
        pause: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        self._problem, self._competitor, self._reference = problem, competitor, reference
        self._options, self._seed, self._pause = options, seed, pause
        self._iterations: int | None = None
        self._grading_seconds = 0.0

    def run(self, start: Answer | None = None) -> Graded:
        """The best of its answers. While the gap is short, one that reads the tolerance gets a tighter one."""
        if reason := self._competitor.rejects(self._problem):
            raise UnsupportedError(f"{self._competitor.name} cannot take the problem: {str(reason).rstrip('.')}.")
        self._clock, self._last = Clock(Deadline(self._options.time_limit)), start
        best, iterations, limit = best_attempt(self._attempt, self._options, self._clock.deadline)
        solution = best.result.solution
        status = status_of(solution.certificate.gap, self._options.tol, limit=limit)
        run = replace(solution.run, iterations=iterations, seconds=self._clock.seconds)
        seconds = self._clock.seconds["solve"], self._grading_seconds
        return Graded(replace(solution, status=status, run=run), best.result.has_multipliers, *seconds)

    def graded(self, answer: Answer) -> Graded:
        """Coefficients that are no feasible multipliers, as a kernel Pegasos has, are graded as a model alone."""
        parts = {name: getattr(answer, name) for name in ("alpha", "dual_coef", "w", "b")}
        try:
            solution = audit(self._problem, **parts, tol=self._options.tol, reference=self._reference)
            if 0 < (least := self._least_hard_margin(solution)) < 1:
                model = {
                    name: np.divide(dense(parts[name]), least) for name in ("dual_coef", "w") if parts[name] is not None
                }
                parts |= model | {"b": solution.b / least}
                solution = audit(self._problem, **parts, tol=self._options.tol, reference=self._reference)
        except InvalidProblemError as error:
            raise BackendError(f"{self._competitor.name}'s answer cannot be graded: {error}") from error
        has_multipliers, certificate = solution.run.form == "dual", solution.certificate
        if certificate.dual == -math.inf and answer.alpha is None:
            has_multipliers, certificate = False, self._reference.lend_bound(certificate)
        run = Run(str(self._competitor.name), FORM, str(answer.claim), None, {}, certificate)
        return Graded(replace(solution, certificate=certificate, run=run), has_multipliers)

    def _least_hard_margin(self, solution: Solution) -> float:
        """The least y·f of a model that misses a hard margin, or else 1. It is scaled up by that, as a backend's is."""
        problem: Any = self._problem
        is_hard = problem.kind == "c-svc" and math.isinf(problem.C) and why_not_by_rows(problem) is None
        if not is_hard or math.isfinite(solution.certificate.primal):
            return 1.0
        return float((problem.signs * solution.decision_values)[problem.weights > 0].min())

    def _attempt(self, request: Request[Graded]) -> Attempt[Graded]:
        """It starts from the answer before. One that ignores the tolerance, or gets worse, is not called again."""
        control = CompetitorControl(tol=request.tol, max_iter=request.max_iter, seed=self._seed, start=self._last)
        control._clock, control._off_clock = self._clock, self._off_clock
        control._observer = self._observe if self._options.observer else None
        with self._clock.phase("solve"):
            answer = self._competitor.solve(self._problem, control)
        if not isinstance(answer, Answer):
            raise BackendError(f"{self._competitor.name} returned {type(answer).__name__}, not an Answer.")
        self._last, count = answer, None
        if answer.iterations is not None:
            self._iterations, count = self._in_all(answer.iterations), int(answer.iterations)
        with self._off_clock():
            began = time.perf_counter()
            graded = self.graded(answer)
            self._grading_seconds += time.perf_counter() - began
        gap = graded.solution.certificate.gap
        can_gain = (
            control._tol_was_read
            and self._problem._workspace.is_convex
            and not (request.best and gap > request.best.gap)
        )
        return Attempt(graded, gap, gap, "", count, is_last=gap <= self._options.tol or not can_gain)

    def _in_all(self, iterations: object) -> int:
        """With those of the earlier calls."""
        if not isinstance(iterations, Integral) or not 0 <= int(iterations) < 2**62:
            raise BackendError(f"{self._competitor.name}'s iterations must be a count, not {iterations!r}.")
        return (self._iterations or 0) + int(iterations)

    def _observe(self, answer: Answer) -> None:
        assert self._options.observer is not None
        seconds = self._clock.now()
        with self._clock.stopped():
            if answer.iterations is not None:
                answer = replace(answer, iterations=self._in_all(answer.iterations))
            self._options.observer(seconds, answer, lambda kept: self.graded(kept).solution)

    @contextmanager
    def _off_clock(self) -> Iterator[None]:
        with self._clock.stopped(), self._pause(), evaluations.ignored():
            yield
