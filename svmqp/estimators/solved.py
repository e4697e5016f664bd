"""The solutions of a fit. They share the model's support rows, and each is assembled when it is first read."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from svmqp.arrays import Data, Index, stacked
from svmqp.dispatch.exactness import ClassProof
from svmqp.dispatch.recorded import BACKEND, FORM, Batch, bare_presolve
from svmqp.dispatch.uniqueness import TightRows
from svmqp.engine.recorded import BareWorkspace, KeptRows
from svmqp.estimators.labels import Labels
from svmqp.models.model import Model
from svmqp.models.multiclass import OneAgainstOne
from svmqp.models.predictor import Verdict
from svmqp.packing import Packs
from svmqp.problems import Problem
from svmqp.solution import Solution
from svmqp.status import Status


@dataclass(frozen=True, eq=False)
class Solved(Packs):
    """Problem k is among the `others` that the general route solved, which are held without rows, or else in `batch`.

    `state` gives a problem from its number and a workspace of its rows. The `extra` rows lie on a margin but are no
    support vectors, and `extra_numbers` says which training rows they are.
    """

    model: Model | OneAgainstOne
    labels: Labels | None
    batch: Batch | None
    others: dict[int, Solution]
    state: Callable[[int, BareWorkspace], Problem] | None
    n_rows: int
    extra: Data
    extra_numbers: Index

    _packs_matrices = True

    @classmethod
    def of(
        cls,
        X: Data,
        model: Model | OneAgainstOne,
        labels: Labels | None,
        batch: Batch | None,
        others: dict[int, Solution],
        state: Callable[[int, BareWorkspace], Problem],
    ) -> "Solved":
        needed = np.zeros(X.shape[0], bool)
        if batch is not None:
            needed[_rows_of(labels, 0) if isinstance(model, Model) else slice(None)] = batch.needed
        for k, solution in others.items():
            if _lacks_rows(solution):
                rows = np.arange(X.shape[0])[_rows_of(labels, k)]
                needed[rows[solution._tight]] = needed[rows[solution.alpha > 0]] = True
        needed[model.support] = False
        numbers = np.flatnonzero(needed)
        extra = X[numbers] if len(numbers) else None
        return cls(model, labels, batch, others, None if batch is None else state, X.shape[0], extra, numbers)

    def __len__(self) -> int:
        return len(self.others) if self.batch is None else len(self.batch.results)

    @cached_property
    def solutions(self) -> list[Solution]:
        statuses = {k: solution.status for k, solution in self.others.items()}
        return [DeferredSolution(partial(self._solution, k), statuses.get(k, Status.OPTIMAL)) for k in range(len(self))]

    def verdicts(self) -> tuple[Verdict, ...]:
        found: list[Any] = [None] * len(self)
        if self.batch is not None:
            records = self.batch.results[["objective", "upper", "lower", "gap", "w_error"]].tolist()
            found = [Verdict(Status.OPTIMAL, *record, backend=BACKEND, form=FORM) for record in records]  # type: ignore[misc]
        for k, solution in self.others.items():
            found[k] = Verdict.of(solution)
        return tuple(found)

    def iterations(self) -> Index:
        counts = np.zeros(len(self), int) if self.batch is None else self.batch.results["iterations"].astype(int)
        for k, solution in self.others.items():
            counts[k] = solution.run.iterations or 0
        return counts

    def _solution(self, k: int) -> Solution:
        rows = _rows_of(self.labels, k)
        if k in self.others:
            solution = self.others[k]
            return _with_rows(solution, self._kept.part(rows)) if _lacks_rows(solution) else solution
        assert self.batch is not None and self.state is not None
        problem = self.state(k, BareWorkspace(self.model.kernel, self._kept.part(rows)))
        if self.labels is None or len(self) == 1:
            return self.batch.solution(0, problem, bare_presolve(problem), slice(None), slice(None))
        return self.batch.solution(k, problem, bare_presolve(problem), self.labels.places(self.labels.pair(k)), rows)

    @cached_property
    def _kept(self) -> KeptRows:
        numbers, places = np.append(self.model.support, self.extra_numbers), np.full(self.n_rows, -1)
        places[numbers] = np.arange(len(numbers))
        rows: Data = self.model.vectors
        if self.extra is not None:
            rows = stacked([rows, self.extra])
        return KeptRows(rows, places)


@dataclass(frozen=True, eq=False)
class SharedRows(Packs):
    """Solutions of problems on the same rows. They are held `bare`, with one copy of the rows that they need."""

    bare: list[Solution]
    rows: Data
    places: Index

    _packs_matrices = True

    @staticmethod
    def bare_one(X: Data, solution: Solution) -> Solution:
        return without_rows(solution) if len(solution.alpha) == X.shape[0] else solution

    @classmethod
    def of(cls, X: Data, bare: list[Solution]) -> "SharedRows":
        needed = np.zeros(X.shape[0], bool)
        for solution in bare:
            if _lacks_rows(solution):
                needed[solution._tight] = needed[solution.support] = needed[solution.model.support] = True
        return cls(bare, X[np.flatnonzero(needed)], np.where(needed, np.cumsum(needed) - 1, -1))

    @cached_property
    def solutions(self) -> list[Solution]:
        kept = KeptRows(self.rows, self.places)
        return [
            DeferredSolution(partial(_with_rows, one, kept), one.status) if _lacks_rows(one) else one
            for one in self.bare
        ]


class DeferredSolution(Solution):
    """It knows its status, and turns into the `Solution` itself when anything else is read."""

    def __init__(self, assemble: Callable[[], Solution], status: Status) -> None:
        _stored(self).update(status=status, _assemble=assemble)

    def __getattribute__(self, name: str) -> Any:
        stored = _stored(self)
        if name != "status" and (assemble := stored.get("_assemble")):
            stored.update(vars(assemble()))
            stored.pop("_assemble", None)
            object.__setattr__(self, "__class__", Solution)
        return object.__getattribute__(self, name)


def _stored(solution: Solution) -> dict[str, Any]:
    return object.__getattribute__(solution, "__dict__")


def without_rows(solution: Solution) -> Solution:
    """Less the copies of training rows in its model and its proofs. A precomputed kernel has none."""
    if solution._tight is None or solution.model.vectors is None:
        return solution
    return _with_parts(solution, None, None, None)


def _lacks_rows(solution: Solution) -> bool:
    return solution.model.vectors is None and not solution.model.kernel._takes_gram


def _with_rows(solution: Solution, X: KeptRows) -> Solution:
    support, used = solution.model.support, solution.support
    vectors = X[support]
    return _with_parts(solution, vectors, X[solution._tight], vectors if np.array_equal(used, support) else X[used])


def _with_parts(solution: Solution, vectors: Data, tight: Data, used: Data) -> Solution:
    partition, is_unique = solution.partition, solution._is_unique
    if isinstance(proof := vars(partition)["exact"], ClassProof):
        parts = partition.zero, partition.free, partition.bound, partition.ignored
        partition = type(partition)(*parts, replace(proof, tight=tight, vectors=used))
    if isinstance(is_unique, TightRows):
        is_unique = replace(is_unique, X=tight)
    return replace(solution, model=replace(solution.model, vectors=vectors), partition=partition, _is_unique=is_unique)


def _rows_of(labels: Labels | None, k: int) -> Index | slice:
    return slice(None) if labels is None else labels.rows(labels.pair(k))
