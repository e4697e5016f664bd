"""Variables that differ only in their bounds, as repeated rows give, solved for as one."""

from dataclasses import replace

import numpy as np

from svmqp.arrays import Array, Index, Vector, sums_by
from svmqp.dual.problem import DualProblem


class MergedDuplicates:
    """`dual` has one variable for each set of duplicates in `whole`. `firsts` has the first of each set."""

    def __init__(self, whole: DualProblem) -> None:
        self.whole = self.dual = whole
        self._index: Index | None = None
        self.firsts: Index | slice = slice(None)
        if (first := first_duplicates(whole)) is None:
            return
        kept = first == np.arange(whole.size)
        if kept.all():
            return
        self._index = (np.cumsum(kept) - 1)[first]
        stake = 1 / whole.ridge if whole.has_ridge else np.where(np.isfinite(whole.caps), whole.caps, 1.0)
        stakes = self.merge(stake)
        self._share = stake / np.where(stakes > 0, stakes, 1)[self._index]
        ridge = 1 / stakes if whole.has_ridge else np.zeros(len(stakes))
        self.firsts = np.flatnonzero(kept)
        part = whole.part(self.firsts)
        self.dual = replace(part, low=self.merge(whole.low), high=self.merge(whole.high), ridge=ridge)

    @property
    def places(self) -> Index:
        """For each variable of `whole`, that of `dual`."""
        return np.arange(self.whole.size) if self._index is None else self._index

    def merge(self, coef: Vector) -> Vector:
        return coef if self._index is None else sums_by(self._index, coef)

    def split(self, coef: Vector) -> Vector:
        """Share each coefficient out in proportion, so that duplicates are in the same class."""
        if self._index is None:
            return coef
        at_low, at_high = (coef <= self.dual.low)[self._index], (coef >= self.dual.high)[self._index]
        return np.where(at_low, self.whole.low, np.where(at_high, self.whole.high, coef[self._index] * self._share))


def first_duplicates(dual: DualProblem) -> Index | None:
    """For each variable, the first with the same row, side, group and linear term. None if none can be merged."""
    if np.bincount(dual.rows).max() == 1 or not (alike := _alike(dual)).any():
        return None
    everything = np.arange(dual.size)
    key = np.where(alike, 2 * dual.rows + (dual.high > 0), 2 * (dual.rows.max() + 1) + everything)
    first = np.full(key.max() + 1, dual.size)
    np.minimum.at(first, key, everything)
    first = first[key]
    others = np.flatnonzero((dual.linear[first] != dual.linear) | (dual.group[first] != dual.group))
    if len(others):  # a repeated row with several targets
        traits = np.column_stack([key[others], dual.linear[others], dual.group[others]])
        _, leaders, sets = np.unique(traits, axis=0, return_index=True, return_inverse=True)
        first[others] = others[leaders][sets]
    return first


def _alike(dual: DualProblem) -> Array:
    """Terms whose losses differ by a factor alone: all squared hinges, all constraints, or else the hinges."""
    one_sided, unbounded = dual.sides != 0, np.isinf(dual.caps)
    if dual.has_ridge:
        return np.full(dual.size, one_sided.all() and dual.ridge.all() and unbounded.all())
    return one_sided & (unbounded.all() | ~unbounded)
