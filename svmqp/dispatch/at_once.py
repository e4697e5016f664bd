"""Many small duals through the same solver and post-processor as one, a share of them on each thread."""

import time
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from svmqp.arrays import Array, Index, Vector
from svmqp.backends.native import Native
from svmqp.deadline import Deadline
from svmqp.dispatch.options import PHASES
from svmqp.dual.presolve import Presolved
from svmqp.dual.problem import DualPoint, ManyDuals
from svmqp.dual.statement import Interpretation, Statements
from svmqp.errors import SvmqpError
from svmqp.formulations.dual import Dual
from svmqp.gram.matrix import Gram, KernelGram
from svmqp.gram.workspace import Workspace
from svmqp.postprocess.bounds import compute_bounds
from svmqp.postprocess.polishing import is_settled
from svmqp.postprocess.recording import record
from svmqp.postprocess.verdict import status_of
from svmqp.resources import limits, memory_budget, over_budget, share, thread_count
from svmqp.results.answers import Answers, Origin
from svmqp.solvers import small

SHORTEST_JOB, LONGEST_JOB = 5e7, 2e8  # entries: shorter jobs mostly wait for the GIL; and a tenth of a second
DOUBLES_A_TERM = 40  # in the post-processor
CHECK_WORK = 1e8  # multiply-adds in a factor, in the time that a dual takes alone


class Batch(NamedTuple):
    """Answers for some of the duals, by their `numbers`. Those that are not settled are still to be solved alone."""

    numbers: Index
    answers: Answers
    is_settled: Array


class AtOnce:
    """For duals on one workspace. Later calls share the kernel values that earlier ones stored."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._gram = workspace, dict[bool, Gram]()

    def takes(self, stated: Statements) -> bool:
        """A matrix that must be checked is checked whole, so that must cost less than it saves."""
        workspace, largest, centred = self._workspace, int(stated.sizes.max()), stated.totals.shape[1] > 0
        if largest > small.MOST_TERMS or not self._has_one_form(stated):
            return False
        if workspace.is_checked and not self._passes_check(stated):
            return False
        if centred not in self._gram:
            gram = workspace.gram(centred)
            is_by_products = isinstance(gram, KernelGram) and gram.evaluator.is_worth_storing
            self._gram[centred] = workspace.tiled_gram() if is_by_products and gram.size > small.MOST_TERMS else gram
        gram = self._gram[centred]
        if gram.features is not None and (gram.features.is_very_sparse and gram.size > small.MOST_TERMS):
            return False
        return small.takes(gram, stated.terms, largest, len(stated)) and small.is_quick(gram, largest)

    def _has_one_form(self, stated: Statements) -> bool:
        """Not where a setting has overflowed, nor where the few rows of one dual would get other features than all do.

        The answers keep a precomputed matrix for their proofs, so it must be small.
        """
        workspace, kernel = self._workspace, self._workspace.kernel
        if not np.isfinite(stated.terms.ridge).all() or not np.isfinite(stated.totals).all():
            return False
        if kernel.traits.takes_gram:
            return not over_budget(4 * workspace.X.size)
        return (
            workspace.is_explicit
            or not kernel.traits.has_monomials
            or not Workspace(kernel, workspace.X[:1]).is_explicit
        )

    def _passes_check(self, stated: Statements) -> bool:
        n = self._workspace.rows.shape[0]
        if n**3 / 3 > (CHECK_WORK + stated.sizes.astype(float) ** 3 / 3).sum():
            return False
        try:
            defect = self._workspace.defect
        except SvmqpError:  # each pair may pass by itself, or else has its own message
            return False
        return defect is not None and not defect.beyond_float64

    def solve(
        self,
        stated: Statements,
        meaning: Callable[[Array], Interpretation],
        tol: float,
        deadline: Deadline,
        start: Callable[[Index, ManyDuals], Vector] | None = None,
    ) -> list[Batch]:
        """Those whose turn comes after the deadline are left out."""
        gram, sizes, found = self._gram[stated.totals.shape[1] > 0], stated.sizes, dict[int, Batch]()
        small.prepare(gram, int(sizes.max()))
        jobs = _jobs(sizes, 0 if gram.features is None else gram.features.width)

        def solve(numbers: Index) -> None:
            if not deadline.expired():
                with limits(threads=1 if len(jobs) > 1 else None):
                    some = stated if len(jobs) == 1 else stated[numbers]
                    found[numbers[0]] = self._solve(some, numbers, gram, meaning, tol, start)

        with limits(threads=small.most_at_once(int(sizes.max()))):
            share(solve, jobs)
        return [found[first] for first in sorted(found)]

    def _solve(
        self,
        stated: Statements,
        numbers: Index,
        gram: Gram,
        meaning: Callable[[Array], Interpretation],
        tol: float,
        start: Callable[[Index, ManyDuals], Vector] | None,
    ) -> Batch:
        times, duals = [time.perf_counter()], stated.duals()
        presolved = Presolved(duals, self._workspace, centred=True, gram=gram)
        first, has_repeats = None if start is None else start(numbers, duals), gram.size < self._workspace.size
        times.append(time.perf_counter())
        outcome, scores = small.solve_small(presolved.dual, first, has_repeats)
        if gram.features is None:
            presolved.entries.gram.remember(outcome.coef, scores)
        times.append(time.perf_counter())
        bounds = compute_bounds(presolved, DualPoint(outcome.coef, exact=outcome.exact))
        status, seconds = status_of(bounds.gap, tol, gram.convex), dict[str, float]()
        origin = Origin(Native.name, Dual.name, "optimal", seconds, "smo")
        with np.errstate(all="ignore"):
            answers = record(bounds, stated, meaning(bounds.primal.intercepts), status, origin, outcome.iterations)
        for phase, (began, ended) in zip(PHASES, pairwise([*times, time.perf_counter()]), strict=True):
            seconds[phase] = (ended - began) / len(stated)
        return Batch(numbers, answers, is_settled(bounds, tol))


def _jobs(sizes: Index, width: int) -> list[Index]:
    """Runs of duals that shrink towards the end, so that the threads end together. Each has a w of this width."""
    work, threads = np.cumsum(small.work_of(sizes) + 16 * width), thread_count()
    doubles = DOUBLES_A_TERM * float(sizes.max()) + 8 * width
    most, ends = max(int(memory_budget() / 32 / threads / doubles), 1), [0]
    while (first := ends[-1]) < len(sizes):
        done = work[first - 1] if first else 0.0
        wanted = LONGEST_JOB if threads == 1 else min(max((work[-1] - done) / 1.5 / threads, SHORTEST_JOB), LONGEST_JOB)
        end = (
            len(sizes)
            if work[-1] - done < wanted + SHORTEST_JOB
            else int(np.searchsorted(work, done + wanted, "right"))
        )
        ends.append(min(max(end, first + 1), first + most))
    return [np.arange(first, end) for first, end in pairwise(ends)]
