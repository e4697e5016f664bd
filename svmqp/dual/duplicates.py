"""Variables that differ only in their bounds, as repeated rows give, solved for as one. See _core/duplicates.hpp."""

from dataclasses import replace

import numpy as np

from svmqp import _core
from svmqp.arrays import Index, Vector
from svmqp.dual.problem import DualProblem
from svmqp.rounding import compensated_sums_by


class MergedDuplicates:
    """`dual` has one variable for each set of duplicates in `whole`.

    `places` has each term's variable, and `firsts` each variable's first term.
    """

    def __init__(self, whole: DualProblem) -> None:
        self.whole = self.dual = whole
        self.places = np.arange(whole.size)
        self.firsts: Index | slice = slice(None)
        if np.bincount(whole.rows).max(initial=0) <= 1:
            return
        if (count := _core.number_duplicates(whole, whole.rows, self.places)) < whole.size:
            self.firsts = np.flatnonzero(np.diff(np.maximum.accumulate(self.places), prepend=-1))
            (low, high, ridge), self._shares = np.empty((3, count)), np.empty(whole.size)
            _core.merge_duplicates(whole, self.places, low, high, ridge, self._shares)
            self.dual = replace(whole.part(self.firsts), low=low, high=high, ridge=ridge)

    def merge(self, coef: Vector) -> Vector:
        """To the last bit, so that an exact point is still exact once it has been split and merged again."""
        return coef if self.dual is self.whole else compensated_sums_by(self.places, coef, self.dual.size)[0]

    def split(self, coef: Vector) -> Vector:
        """Share each coefficient out in proportion, so that duplicates are in the same class."""
        if self.dual is self.whole:
            return coef
        out = np.empty(self.whole.size)
        _core.split_duplicates(self.whole, self.dual, self.places, self._shares, coef, out)
        return out
