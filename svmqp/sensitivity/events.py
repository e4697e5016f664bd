"""From the legs of a path to the values of C at which rows change class."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from svmqp._stored import stored_tuple
from svmqp.arrays import Array
from svmqp.dual.duplicates import MergedDuplicates
from svmqp.dual.presolve import Presolved
from svmqp.sensitivity.legs import Leg

CLASSES = ("zero", "free", "bound")
ZERO, FREE, BOUND = range(3)
SHORTEST = 1e-10  # relative; the events at both ends of a shorter stretch are at one C, but for rounding


@stored_tuple
class Event(NamedTuple):
    """A row changes class as C rises.

    Attributes
    ----------
    C : float
        The breakpoint.
    row : int
        The training row.
    before, after : {"zero", "free", "bound"}
        Its class just below that C, and just above.
    """

    C: float
    row: int
    before: str
    after: str


class RowClasses:
    """The class of each row's α, from the shares of the merged terms."""

    def __init__(self, presolved: Presolved) -> None:
        merged, dual = MergedDuplicates(presolved.dual), presolved.dual
        shape = merged.dual.size, presolved.workspace.size
        self._spread = sparse.csr_array((dual.caps, (merged.places, presolved.rows)), shape=shape)
        self._low, self._high = (end / merged.dual.caps @ self._spread for end in (merged.dual.low, merged.dual.high))
        self.is_used = self._high > self._low

    def events(self, legs: Iterable[Leg]) -> tuple[list[Event], list[int]]:
        """Also how many rows are in each class before the first."""
        events, now, counts = list[Event](), None, [0, 0, 0]
        for leg in legs:
            long = np.flatnonzero(leg.Cs[1:] > leg.Cs[:-1] * (1 + SHORTEST))
            if not len(long) and now is not None:
                continue
            long = long if len(long) else np.zeros(1, np.intp)
            still, spread = leg.start.copy(), self._spread[leg.moved]
            still[leg.moved] = 0
            sums, rows = still @ self._spread, np.unique(spread.indices)
            ends = leg.shares @ spread[:, rows] + sums[rows]
            table, first = self._of(ends[long], ends[long + 1], rows), self._of(sums, sums, slice(None))
            first[rows] = table[0]
            if now is None:
                now, counts = first, np.bincount(first[self.is_used], minlength=3).tolist()
            C = float(leg.Cs[long[0]])
            events += [
                Event(C, int(row), CLASSES[now[row]], CLASSES[first[row]]) for row in np.flatnonzero(now != first)
            ]
            for step, place in np.argwhere(table[1:] != table[:-1]).tolist():
                before, after = table[step : step + 2, place]
                events.append(Event(float(leg.Cs[long[step + 1]]), int(rows[place]), CLASSES[before], CLASSES[after]))
            now = first
            now[rows] = table[-1]
        return events, counts

    def _of(self, first: Array, last: Array, rows: Array | slice) -> Array:
        """From the coefficients at both ends of a stretch. One that passes through 0 on the way is free."""
        near = 1 - 1e-14  # a share of a bound may have rounded
        low, high = near * self._low[rows], near * self._high[rows]
        is_bound = (np.minimum(first, last) >= high) | (np.maximum(first, last) <= low)
        return np.where((first == 0) & (last == 0), ZERO, np.where(is_bound, BOUND, FREE))
