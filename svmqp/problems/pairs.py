"""The pairs of a ranking, which can be counted and summed over without being listed."""

from typing import NamedTuple

import numpy as np

from svmqp._stored import Stored
from svmqp.arrays import Array, Index, Vector, sums_by
from svmqp.rounding import EXTENDED, EXTENDED_UNIT, UNIT


class Runs(NamedTuple):
    """Upper entry e is paired with the rows lower[first[e]:end[e]]."""

    upper: Index
    lower: Index
    first: Index
    end: Index

    @property
    def size(self) -> int:
        return int((self.end - self.first).sum())

    def listed(self) -> Array:
        """The pairs (i, j), in order."""
        lengths = self.end - self.first
        places = np.arange(self.size) + np.repeat(self.first - (np.cumsum(lengths) - lengths), lengths)
        above, below = np.repeat(self.upper, lengths), self.lower[places]
        n = int(self.lower.max(initial=0)) + 1
        return np.column_stack(np.divmod(np.sort(above * n + below), n))

    def differences(self, n: int) -> Vector:
        """Σ (e_i − e_j) over the pairs, which is exact."""
        size = len(self.lower) + 1
        covered = np.cumsum(np.bincount(self.first, minlength=size) - np.bincount(self.end, minlength=size))[:-1]
        return sums_by(self.upper, (self.end - self.first).astype(float), n) - sums_by(self.lower, covered * 1.0, n)


class RankedPairs(Stored):
    """Those of one group with y_i > y_j.

    Number the grades. Two of them first differ in one bit, so each pair lies in one cell: a group, a bit, and the bits
    above it. A cell pairs all its upper rows with all its lower ones, and a row is in as many cells as there are bits.
    """

    def __init__(self, y: Vector, groups: Index) -> None:
        self._size, grades = len(y), np.unique(y, return_inverse=True)[1]
        rows, cells, is_upper, count = [], [], [], 0
        for bit in range(max(int(grades.max()).bit_length(), 1)):
            names, cell = np.unique(groups * len(y) + (grades >> (bit + 1)), return_inverse=True)
            rows.append(np.arange(len(y)))
            cells.append(count + cell)
            is_upper.append((grades >> bit) & 1 == 1)
            count += len(names)
        row, cell, upper = (np.concatenate(parts) for parts in (rows, cells, is_upper))
        self._upper, self._upper_cells = row[upper], cell[upper]
        self._lower, self._lower_cells = row[~upper], cell[~upper]

    def everything(self) -> Runs:
        return self.sorted_by(np.zeros(self._size)).between(-np.inf, np.inf)

    def sorted_by(self, scores: Vector, upper_scores: Vector | None = None) -> "SortedPairs":
        above = _Sorted.of(self._upper, self._upper_cells, scores if upper_scores is None else upper_scores)
        return SortedPairs(above, _Sorted.of(self._lower, self._lower_cells, scores))

    def most_loss(self, scores: Vector, error: Vector) -> float:
        """At least Σ max(0, 1 − f_i + f_j) for any f within `error` of the scores.

        Each 1 − f_i rounds. The widening keeps that from losing a pair, and a pair too many is negative by one rounding
        at most. Partial sums of n values err by at most n roundings of their absolute sum.
        """
        error = error + 4 * UNIT * (np.abs(scores) + error + 1)
        ordered = self.sorted_by(scores + error, scores - error)
        runs = ordered.between(-np.inf, 1.0)
        above, below = (side.scores[side.ranks] for side in ordered)
        sums, counts = np.append(0, np.cumsum(below, dtype=EXTENDED)), runs.end - runs.first
        parts = sums[runs.end] - sums[runs.first], counts * (1 - above.astype(EXTENDED))
        sizes = 2 * np.count_nonzero(counts) * float(np.abs(below).sum()) + float(np.abs(parts[1]).sum())
        loss = float((parts[0] + parts[1]).sum())
        at_the_edge = 2 * UNIT * (abs(loss) + float(counts @ (np.abs(above) + 1)))
        return loss + at_the_edge + (len(below) + len(counts) + 4) * EXTENDED_UNIT * sizes


class _Sorted(NamedTuple):
    """The entries of one side, by cell and then by score. An entry's key is n·cell + the rank of its row."""

    scores: Vector  # of all n rows, rising
    keys: Index
    ranks: Index
    rows: Index

    @classmethod
    def of(cls, rows: Index, cells: Index, scores: Vector) -> "_Sorted":
        order, rank = np.argsort(scores, kind="stable"), np.empty(len(scores), np.intp)
        rank[order] = np.arange(len(scores))
        keys = np.sort(len(scores) * cells + rank[rows])
        return cls(scores[order], keys, ranks := keys % len(scores), order[ranks])


class SortedPairs(NamedTuple):
    upper: _Sorted
    lower: _Sorted

    def between(self, least: float, most: float) -> Runs:
        """The pairs with least ≤ f_i − f_j < most."""
        return Runs(self.upper.rows, self.lower.rows, self._past(most), self._past(least))

    def _past(self, difference: float) -> Index:
        """For each upper entry, the first lower one of its cell with f_j > f_i − difference."""
        upper, lower = self
        first_rank = np.searchsorted(lower.scores, upper.scores - difference, side="right")
        return np.searchsorted(lower.keys, upper.keys - upper.ranks + first_rank[upper.ranks])


def pairs_in_order(scores: Vector, y: Vector, groups: Index) -> tuple[int, int]:
    """How many pairs these scores put in order, and how many there are. A tie is not in order."""
    ordered = RankedPairs(y, groups).sorted_by(-scores)
    return ordered.between(-np.inf, 0.0).size, ordered.between(-np.inf, np.inf).size
