"""The one loop that solves a family of problems: at once those that are small, and then the others alone."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from svmqp.arrays import Array, Index, Vector
from svmqp.deadline import Deadline
from svmqp.dispatch.at_once import AtOnce
from svmqp.dispatch.driver import Driver
from svmqp.dispatch.starts import grown
from svmqp.dual.problem import ManyDuals
from svmqp.errors import NotSeparableError
from svmqp.gram.workspace import Workspace
from svmqp.postprocess.reading import start_from
from svmqp.progress import announce, announce_step
from svmqp.resources import memory_budget, side_by_side, thread_count
from svmqp.results.answers import Answers, Stated
from svmqp.results.solution import Solution
from svmqp.results.solved import Part, Solved
from svmqp.status import Status
from svmqp.training.family import Family
from svmqp.training.solver import Solver
from svmqp.training.spec import TrainingSpec

GRACE_SECONDS = 0.2  # past the deadline; until then a problem still gets a starting point and its certificate
THREADED_FROM = 2_000_000  # values of a problem's rows or kernel matrix; on fewer, threads mostly wait for the GIL
VECTORS = 60  # for each row of a problem, that a solve holds besides its kernel values

Found = list[tuple[int, Part]]  # with the place of its spec


def solve_family(
    family: Family,
    specs: Sequence[TrainingSpec],
    solver: Solver,
    deadline: Deadline,
    wanted: Array | None = None,
    starts: Sequence[Solution] = (),
) -> list[Solved]:
    """The `wanted` problems for each of the specs, which differ in C or ν and each start from the one before.

    Under a time limit each problem first gets an equal share, and what is left goes to those that ran out. Those
    whose turn does not come are left out.
    """
    is_open = np.tile(np.ones(len(family), bool) if wanted is None else wanted, (len(specs), 1))
    reached = solved = [Solved(len(family), ()) for _ in specs]
    if len(starts) != len(family):
        starts = ()
        if len(family) > 1 and solver.can_solve_at_once and specs[0].is_by_rows:
            reached, is_settled = _at_once(family, specs, solver, deadline, is_open)
            solved, is_open = list(map(Solved.where, reached, is_settled)), is_open & ~is_settled
    if is_open.any():
        solved = Alone(family, specs, solver, deadline, is_open, reached, starts).added_to(solved)
    if deadline.is_limited and np.count_nonzero(is_open) > 1 and not deadline.expired():
        is_late = np.array([own.status == Status.TIME_LIMIT for own in solved]) & is_open
        solved = Alone(family, specs, solver, deadline, is_late, solved).added_to(solved)
    return solved


def _at_once(
    family: Family, specs: Sequence[TrainingSpec], solver: Solver, deadline: Deadline, wanted: Array
) -> tuple[list[Solved], Array]:
    """The answers, and which of them are settled. The others can only serve as starts."""
    solved, is_settled = [Solved(len(family), ()) for _ in specs], np.zeros_like(wanted)
    announce("solving the problems together")
    at_once = AtOnce(family.workspace.compact)
    for place, spec in enumerate(specs):
        numbers = np.flatnonzero(wanted[place] & family.are_as_stated(spec))
        with np.errstate(all="ignore"):
            stated = family.statements(spec, numbers) if len(numbers) else None
        if stated is None or not at_once.takes(stated):
            continue
        ratio = spec.parameters.get("C", 1.0) / specs[place - 1].parameters.get("C", 1.0) if place else math.nan
        start = partial(_start, solved[place - 1], numbers, ratio) if place else None
        batches = at_once.solve(stated, spec.margin.meaning, solver.tol, deadline, start)
        solved[place] = Solved(len(family), tuple(Part(numbers[batch.numbers], batch.answers) for batch in batches))
        for batch in batches:
            is_settled[place, numbers[batch.numbers]] = batch.is_settled
    return solved, is_settled


def _start(earlier: Solved, numbers: Index, ratio: float, some: Index, duals: ManyDuals) -> Vector:
    return duals.make_feasible(grown(duals, earlier.coefficients(numbers[some], duals.blocks.sizes), ratio))


@dataclass(frozen=True, eq=False)
class Alone:
    """Solves the problems that are open, specs × numbers, through the driver. Those on the same rows go together.

    Each starts from its `earlier` answer, or from that for the spec before, or from its entry in `starts`.
    """

    family: Family
    specs: Sequence[TrainingSpec]
    solver: Solver
    deadline: Deadline
    is_open: Array
    earlier: Sequence[Solved]
    starts: Sequence[Solution] = ()

    def added_to(self, solved: Sequence[Solved]) -> list[Solved]:
        found = sorted(self._everywhere(), key=lambda entry: int(entry[1].numbers[0]))
        return [own.with_parts([part for at, part in found if at == place]) for place, own in enumerate(solved)]

    def _everywhere(self) -> Found:
        """On joblib's workers if the user asks for those, and otherwise on threads."""
        problems, solver = np.flatnonzero(self.is_open.reshape(-1, self.family.count).any(axis=0)), self.solver
        if len(problems) <= 1:
            return self._in_turn(iter(enumerate(problems)), len(problems), 1)
        if (workers := solver.workers(len(problems))) > 1:
            light = replace(self, solver=replace(solver, progress=False), family=replace(self.family))  # with no cache
            jobs = [partial(light._elsewhere, problems[first::workers]) for first in range(workers)]
            return [entry for some in solver.run(jobs, "problems") for entry in some]
        turns, threads = iter(enumerate(problems)), self._threads(len(problems))
        if threads > 1:
            self.family.prepare_for_threads()
        found = side_by_side(lambda _: self._in_turn(turns, len(problems), threads), threads, threads)
        announce_step("problems", len(problems), len(problems))
        return [entry for some in found for entry in some]

    def _threads(self, count: int) -> int:
        """Only svmqp's own code is known to be safe on threads. Each may take the whole memory budget."""
        family, n = self.family, self.family.most_rows
        if not self.solver.is_native or family.kernel.traits.is_opaque:
            return 1
        values = 3 * family.X.size * n / family.X.shape[0] if family.kernel.traits.is_linear else 2 * n * n
        if values < THREADED_FROM:
            return 1
        return max(min(thread_count(), count, int(memory_budget() / 8 / (values + VECTORS * n))), 1)

    def _elsewhere(self, problems: Index) -> Found:
        return self._in_turn(iter(enumerate(problems)), len(problems), 1)

    def _in_turn(self, turns: Iterator[tuple[int, Any]], count: int, threads: int) -> Found:
        """Threads take from the same turns."""
        found, last_call = Found(), self.deadline.later(GRACE_SECONDS)
        for turn, p in turns:
            if turn and last_call.expired():
                break
            if count > 1:
                announce_step("problems", turn, count)
            try:
                found += self._of_problem(int(p), self.deadline.share(math.ceil((count - turn) / threads)))
            except NotSeparableError as error:
                raise self.family.about_all_rows(error, p) from None
        return found

    def _of_problem(self, p: int, deadline: Deadline) -> Found:
        """In every fold and for every spec, with one workspace and one driver."""
        family, solver, found = self.family, self.solver, Found()
        driver, workspace, reached = (
            Driver(solver.backend),
            self._workspace(p, deadline),
            dict[tuple[int, int], Answers](),
        )
        steps = np.argwhere(self.is_open[:, p :: family.count].T).tolist()
        for done, (fold, place) in enumerate(steps):
            number = fold * family.count + p
            own = self._reached(place, number)
            start = own or reached.get((place - 1, number)) or (self._reached(place - 1, number) if place else None)
            problem = family.problem(self.specs[place], number, workspace)
            first = start_from(start) if start else self.starts[number] if self.starts else None
            answers = driver.answer(solver.job(problem, first, deadline.share(len(steps) - done)))
            assert isinstance(answers.stated, Stated)
            answers = replace(answers, stated=replace(answers.stated, rows=family.rows(p)), last_product=None)
            if not (own and own.status[0] == Status.TIME_LIMIT and own.numbers["gap"] < answers.numbers["gap"]):
                found.append((place, Part(np.array([number]), answers)))
            reached[place, number] = answers
        return found

    def _workspace(self, p: int, deadline: Deadline) -> Workspace:
        """Kernel values that the problems share are computed only while there is time."""
        if self.solver.is_native:
            with suppress(TimeoutError), deadline.enforced():
                return self.family.workspace_for(p)
        return Family.workspace_for(self.family, p)

    def _reached(self, place: int, number: int) -> Answers | None:
        """Unless it is no better than a start from nothing."""
        earlier = self.earlier[place]
        return earlier.answers(number) if earlier.parts and earlier.is_usable[number] else None
