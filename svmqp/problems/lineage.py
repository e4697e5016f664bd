"""Which rows are the same, among problems that `add_rows` and `drop_rows` made of one another."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from svmqp._stored import Stored
from svmqp.arrays import Index
from svmqp.errors import InvalidProblemError


@dataclass(frozen=True, eq=False)
class Lineage(Stored):
    """The first problem's rows are numbered from 0 to `original`, and added ones on from there to `issued`.

    The `numbers` rise. They only place a start, so a wrong match can cost time and nothing else.
    """

    numbers: Index
    original: int
    issued: int

    @classmethod
    def first(cls, n: int) -> Self:
        return cls(np.arange(n), n, n)

    def edited(self, places: Index) -> Self:
        """With the rows at these places, and a new one for each −1, which come last."""
        new = self.issued + np.arange(np.count_nonzero(places < 0))
        return type(self)(np.append(self.numbers[places[places >= 0]], new), self.original, self.issued + len(new))


def places_in_start(own: Lineage | None, n: int, start: Lineage | None, start_n: int) -> Index | None:
    """For each of a problem's n rows, its place in a start or −1. None if each has its own place."""
    mine, theirs = own or Lineage.first(n), start or Lineage.first(start_n)
    if mine.original != theirs.original or own is start:
        if n != start_n:
            raise InvalidProblemError(
                f"start is a solution on {start_n} rows, but the problem has {n}. A problem from add_rows or "
                "drop_rows can start from a solution on other rows."
            )
        return None
    places = np.minimum(np.searchsorted(theirs.numbers, mine.numbers), start_n - 1)
    return np.where(theirs.numbers[places] == mine.numbers, places, -1)
