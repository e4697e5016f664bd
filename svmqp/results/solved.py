"""The answers to the many problems of a fit, by their numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from svmqp._stored import Stored, stored_tuple
from svmqp.arrays import Array, Index, Vector, ranges
from svmqp.caching import cached_property
from svmqp.results.answers import NOT_STARTED, Answers, no_numbers
from svmqp.results.models.predictor import Verdict
from svmqp.status import Status


@stored_tuple
class Part(NamedTuple):
    numbers: Index
    answers: Answers


@dataclass(frozen=True, eq=False)
class Solved(Stored):
    """A problem that is in none of the parts was not solved. `rest` then has every problem, unsolved."""

    size: int
    parts: tuple[Part, ...]
    rest: Answers | None = None

    def where(self, chosen: Array) -> "Solved":
        """With only the problems that a mask chooses."""
        parts = ((part, chosen[part.numbers]) for part in self.parts)
        kept = (
            part if some.all() else Part(part.numbers[some], part.answers.some(some))
            for part, some in parts
            if some.any()
        )
        return Solved(self.size, tuple(kept))

    def with_parts(self, parts: Sequence[Part]) -> "Solved":
        """They replace any answers to the same problems."""
        new = Solved(self.size, tuple(parts))
        return Solved(self.size, (*self.where(~new.is_solved).parts, *parts)) if self.parts else new

    def within(self, first: int, count: int) -> "Solved":
        """So many from the first, numbered from 0."""
        if count == self.size:
            return self
        numbers = np.arange(self.size) - first
        parts = self.where((numbers >= 0) & (numbers < count)).parts
        return Solved(count, tuple(Part(own - first, answers) for own, answers in parts))

    def place_of(self, number: int) -> tuple[Answers, int]:
        """The record that has the problem, and its place there."""
        part, place = self._index[:, number].tolist()
        if part >= 0:
            return self.parts[part].answers, place
        assert self.rest is not None
        return self.rest, number

    def answers(self, number: int) -> Answers:
        answers, place = self.place_of(number)
        return answers.one(place)

    def values(self, number: int) -> Vector:
        """f of that problem's training rows."""
        answers = self.answers(number)
        return answers.values / answers.numbers["scale"]

    @cached_property
    def is_solved(self) -> Array:
        return self._index[0] >= 0

    @cached_property
    def status(self) -> Array:
        return self._gathered("status", np.array([Status.TIME_LIMIT], object))

    @cached_property
    def numbers(self) -> Array:
        return self._gathered("numbers", no_numbers())

    @property
    def is_finished(self) -> Array:
        return (self.status == Status.OPTIMAL) | (self.status == Status.STATIONARY)

    @property
    def iterations(self) -> Index:
        return np.maximum(self.numbers["iterations"], 0)

    @cached_property
    def is_usable(self) -> Array:
        """Whether each answer is a sound start: a solver that has run off leaves bounds that say nothing."""
        return self.is_solved & (
            (self.numbers["gap"] <= 1) | self.numbers["polished"] | (self.status == Status.TIME_LIMIT)
        )

    def coefficients(self, numbers: Index, sizes: Index) -> Vector:
        """Of the terms of these problems, which were solved at once. 0 where there is no sound start."""
        (parts, places), coef, starts = self._index[:, numbers], np.zeros(sizes.sum()), np.cumsum(sizes) - sizes
        is_usable = self.is_usable[numbers]
        for part in np.unique(parts[is_usable]).tolist():
            answers, own = self.parts[part].answers, is_usable & (parts == part)
            coef[ranges(starts[own], sizes[own])] = answers.coef[ranges(answers.starts[places[own]], sizes[own])]
        return coef

    def verdicts(self) -> tuple[Verdict, ...]:
        found = np.empty(self.size, object)
        if not self.is_solved.all():
            found[:] = _verdicts([Status.TIME_LIMIT], no_numbers(), NOT_STARTED.backend, NOT_STARTED.form)
        for numbers, answers in self.parts:
            found[numbers] = _verdicts(answers.status, answers.numbers, answers.origin.backend, answers.origin.form)
        return tuple(found)

    @cached_property
    def _index(self) -> Array:
        """For each problem its part, or −1, and its place in that."""
        index = np.full((2, self.size), -1)
        for part, (numbers, _) in enumerate(self.parts):
            index[0, numbers], index[1, numbers] = part, np.arange(len(numbers))
        return index

    def _gathered(self, name: str, if_unsolved: Array) -> Array:
        if len(self.parts) == 1 and len(self.parts[0].numbers) == self.size:
            return getattr(self.parts[0].answers, name)
        found = np.repeat(if_unsolved, self.size)
        for numbers, answers in self.parts:
            found[numbers] = getattr(answers, name)
        return found


def _verdicts(statuses: Sequence[Status] | Array, numbers: Array, backend: str, form: str) -> list[Verdict]:
    columns = (numbers[name].tolist() for name in ("objective", "primal", "dual", "gap", "w_error"))
    return [Verdict(*row, backend, form) for row in zip(statuses, *columns, strict=True)]  # type: ignore[call-arg]
