"""One against one: the problem of each pair of classes, and their solutions under one clock."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from svmqp.arrays import Data, Vector, stored
from svmqp.dispatch.driver import SolveJob, solve_many
from svmqp.dispatch.recorded import Batch
from svmqp.dispatch.startup import startup
from svmqp.engine.evaluate import FUSED_FROM
from svmqp.engine.rows import sparse_below
from svmqp.engine.workspace import Workspace
from svmqp.errors import InvalidProblemError, NotSeparableError, Witness
from svmqp.estimators.batched_pairs import Build, pair_sizes, solve_pairs
from svmqp.estimators.labels import Labels
from svmqp.estimators.solved import without_rows
from svmqp.estimators.solver import Solver
from svmqp.estimators.unsolved import Unsolved
from svmqp.kernels import Kernel
from svmqp.models.multiclass import Pair
from svmqp.problems import Problem
from svmqp.resources import in_background, thread_count
from svmqp.solution import Solution
from svmqp.status import Status
from svmqp.text import listed

SHARED_FROM = 32  # nonzeros in a row; with fewer, a kernel value is computed as fast as it is fetched
ONE_THREAD_UP_TO = 1600  # rows of a pair; on so few, a second core costs more in handing over than it computes
GRACE_SECONDS = 0.5  # past the time limit; until then a pair still gets a starting point and its certificate
UNSOLVED_SECONDS = 6e-5  # that a pair costs even if it is not solved
LONGEST_OVERRUN = 3.0  # seconds past the time limit that are better than an error
SHOWN = 8  # rows of a witness in a message
SPARSE_BELOW = 1 / 3  # share of nonzeros under which sparse rows take half the memory


@dataclass(frozen=True, eq=False)
class Pairs:
    kind: str
    build: Callable[[Data, Labels, Kernel, Pair], Problem]
    X: Data
    labels: Labels
    kernel: Kernel
    solver: Solver
    reached: Vector | None = None  # by a batch, at `labels.places`; empty if none is to be tried
    on_numpy: bool = False

    def solve(self, starts: Sequence[Solution], build_table: Build | None) -> tuple[Batch | None, dict[int, Solution]]:
        """The batch, if `build_table` can state one, and by number the solutions of the pairs that it did not certify.

        Under a time limit each of those first gets an equal share, and what is left goes to the ones that ran out.
        """
        limit, sizes, batch = self.solver.time_limit, pair_sizes(self.labels), None
        deadline = None if limit is None else time.time() + limit  # the clock that other processes share
        if limit is not None and UNSOLVED_SECONDS * len(sizes) > limit + LONGEST_OVERRUN:
            raise InvalidProblemError(
                f"time_limit={limit:g} cannot hold: merely to list {len(sizes):,} pairs of classes takes about "
                f"{UNSOLVED_SECONDS * len(sizes):.0f} s. Raise time_limit."
            )
        solving, is_warm = self, len(starts) == len(sizes)
        if build_table and self.solver.suits_batch(self.kernel) and not is_warm:
            if startup.is_due(sizes, limit):
                batch = solve_pairs(
                    build_table, self.X, self.labels, self.kernel, self.solver, partial(_is_past, deadline)
                )
            reached = np.empty(0) if batch is None else batch.coef
            solving = replace(self, reached=reached, on_numpy=startup.is_on_numpy(sizes))
        batch = batch if batch is not None and self._keeps(batch) else None
        places = range(len(sizes)) if batch is None else np.flatnonzero(~batch.results["certified"]).tolist()
        if not places:
            return batch, {}
        ends = list(map(self.labels.pair, places))
        found = solving._round(ends, dict(zip(ends, starts, strict=True)) if is_warm else {}, deadline)
        late = [pair for pair in ends if found[pair].status == Status.TIME_LIMIT]
        if late and len(ends) > 1 and not _is_past(deadline):
            for pair, solution in replace(self, reached=np.empty(0))._round(late, found, deadline).items():
                found[pair] = min(solution, found[pair], key=lambda attempt: attempt.certificate.gap)
        return batch, {place: found[pair] for place, pair in zip(places, ends, strict=True)}

    def _keeps(self, batch: Batch) -> bool:
        """The general route gives a polynomial of few monomials a plane, and either all pairs have one or none."""
        if self.kernel._is_linear or batch.results["certified"].all():
            return True
        return not Workspace(self.kernel, self.X[:1]).is_explicit

    def _round(self, ends: list[Pair], starts: dict[Pair, Solution], deadline: float | None) -> dict[Pair, Solution]:
        workers, quiet = self.solver.workers(len(ends)), replace(self, solver=replace(self.solver, progress=False))
        if len(ends) == 1:
            return dict(self._each(ends, starts, deadline))
        if workers == 1:
            return dict(self.solver.shown(quiet._each(ends, starts, deadline), len(ends), "Pairs of classes"))
        jobs = [partial(quiet._batch, ends[first::workers], starts, deadline) for first in range(workers)]
        return dict(entry for batch in self.solver.run(jobs, "Batches of pairs") for entry in batch.items())

    def _batch(self, ends: list[Pair], starts: dict[Pair, Solution], deadline: float | None) -> dict[Pair, Solution]:
        return dict(self._each(ends, starts, deadline))

    def _each(
        self, ends: list[Pair], starts: dict[Pair, Solution], deadline: float | None
    ) -> Iterator[tuple[Pair, Solution]]:
        solutions = solve_many(self._jobs(ends, starts, deadline), self.solver.backend)
        for done, pair in enumerate(ends):
            if done and deadline is not None and time.time() > deadline + GRACE_SECONDS:
                unsolved = Unsolved(self.kind, self.X, self.labels, self.kernel)
                yield from ((late, unsolved.solution(late)) for late in ends[done:])
                return
            try:
                solution = next(solutions)
            except NotSeparableError as error:
                raise not_separable(self.labels, pair, error.witness) from None
            yield pair, without_rows(solution)

    def _jobs(self, ends: list[Pair], starts: dict[Pair, Solution], deadline: float | None) -> Iterator[SolveJob]:
        for done, (pair, problem) in enumerate(zip(ends, self._stated(ends, deadline), strict=True)):
            seconds = None if deadline is None else max(deadline - time.time(), 0) / (len(ends) - done)
            threads = 1 if len(ends) > 1 and problem.X.shape[0] <= ONE_THREAD_UP_TO else None
            job = self.solver.job(
                problem, starts.get(pair), time_limit=seconds, threads=threads, on_numpy=self.on_numpy
            )
            reached = self.reached
            yield job._replace(
                reached=reached[self.labels.places(pair)] if reached is not None and len(reached) else reached
            )

    def _stated(self, ends: list[Pair], deadline: float | None) -> Iterator[Problem]:
        """Where the pairs share stored blocks, a second thread fills those of the next pair during each solve."""
        if not self._shares_blocks():
            yield from (self.build(self.X, self.labels, self.kernel, pair) for pair in ends)
            return
        from svmqp.engine.sharing import ClassBlocks

        X = sparse_below(self.X, SPARSE_BELOW)  # each pair copies its rows
        blocks = ClassBlocks(Workspace(self.kernel, X), self.labels.codes)

        def state(pair: Pair) -> Problem:
            problem = self.build(X, self.labels, self.kernel, pair)
            if deadline is None or time.time() < deadline:
                blocks.lend(pair, problem._workspace)
            return problem

        if thread_count() == 1:
            yield from map(state, ends)
            return
        coming = in_background(partial(state, ends[0]))
        for pair in ends[1:]:
            ready = coming.result()
            coming = in_background(partial(state, pair))
            yield ready
        yield coming.result()

    def _shares_blocks(self) -> bool:
        """Not where the kernel is cheap or given, and not where loading Numba would take longer than it saves."""
        count, n = len(self.labels.classes), self.X.shape[0]
        if not self.solver.is_native or self._is_batched or (2 * n / count) ** 2 < FUSED_FROM:
            return False
        evaluated = not Workspace(self.kernel, self.X).is_explicit and not self.kernel._is_opaque
        return evaluated and np.count_nonzero(stored(self.X)) >= SHARED_FROM * n

    @property
    def _is_batched(self) -> bool:
        return self.reached is not None and len(self.reached) > 0


def _is_past(deadline: float | None) -> bool:
    return deadline is not None and time.time() >= deadline


def not_separable(labels: Labels, pair: Pair, witness: Witness) -> NotSeparableError:
    """With the witness in terms of all the rows."""
    weights, (first, second) = np.zeros(len(labels.codes)), labels.classes[list(pair)].tolist()
    weights[labels.rows(pair)] = witness.weights
    shown = listed(np.flatnonzero(weights).tolist(), SHOWN)
    return NotSeparableError(
        f"no hyperplane separates the classes {first!r} and {second!r}: their convex hulls meet (rows {shown}). "
        "Use a soft margin (a finite C).",
        replace(witness, weights=weights),
    )
