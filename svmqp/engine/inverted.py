"""Inner products of very sparse rows through an inverted index, which visits only the features that two rows share."""

import numpy as np

from svmqp.arrays import Array, Data, Index
from svmqp.compiling import compiled
from svmqp.kernels.differences import packed
from svmqp.resources import share

LONGEST_JOB = 5e7  # multiply-adds: a twentieth of a second, so that Ctrl-C is seen


class InvertedProducts:
    """The index of the last columns is kept, since one class meets each of the others in turn."""

    _last: tuple[Index, tuple[Array, Array, Array]] | None = None

    def __init__(self, Z: Data) -> None:
        self._Z, self._parts = Z, packed(Z)

    def block(self, rows: Index, cols: Index) -> Array:
        """Z[rows] Z[cols]ᵀ"""
        last, out = self._last, np.empty((len(rows), len(cols)))
        if last is None or not np.array_equal(last[0], cols):
            right = self._Z[cols].tocsc()
            last = self._last = (
                cols.copy(),
                (right.indptr.astype(np.uint64), right.indices.astype(np.uint32), right.data),
            )
        index = last[1]
        rows = np.array(rows, np.intp)  # one type, so one compilation
        step = int(LONGEST_JOB / (len(index[2]) + 1)) + 1  # a row meets each entry once at most

        def job(top: int) -> None:
            _accumulate(*self._parts, rows[top : top + step], *index, out[top : top + step])

        share(job, range(0, len(rows), step))
        return out


@compiled()
def _accumulate(
    starts: Array, features: Array, values: Array, rows: Index, firsts: Array, places: Array, entries: Array, out: Array
) -> None:
    """Unsigned indices spare Numba its test for negative ones."""
    for i in range(len(rows)):
        line = out[i]
        line[:] = 0
        for k in range(starts[rows[i]], starts[rows[i] + 1]):
            feature, value = features[k], values[k]
            for other in range(firsts[feature], firsts[feature + 1]):
                line[places[other]] += value * entries[other]
