"""Arrays as a pickle holds them. Most of a solution's are one value with exceptions, or a set of row numbers."""

from typing import Any, NamedTuple

import numpy as np

from svmqp.arrays import Array

SHORTEST = 64  # values; a shorter array is smaller as it is


class PackedArray(NamedTuple):
    """`marks` has a bit for each place. With `values` it marks where they replace `usual`; else the numbers it holds."""

    length: int
    marks: Array
    usual: Any
    values: Array | None

    def unpacked(self) -> Array:
        marked = np.unpackbits(self.marks, count=self.length).view(bool)
        if self.values is None:
            return np.flatnonzero(marked)
        out = np.full(self.length, self.usual)
        out[marked] = self.values
        return out


def packed(value: Any) -> Any:
    """The value itself, unless it is a vector that packs. Nothing is rounded."""
    if not isinstance(value, np.ndarray) or value.ndim != 1 or len(value) < SHORTEST:
        return value
    if value.dtype == np.intp and 0 <= value[0] and value[-1] < 32 * len(value) and (np.diff(value) > 0).all():
        marked = np.zeros(value[-1] + 1, bool)
        marked[value] = True
        return PackedArray(len(marked), np.packbits(marked), None, None)
    if value.dtype != np.float64:
        return value
    found, counts = np.unique(value[:: len(value) // SHORTEST], return_counts=True)
    marked = value != (usual := found[counts.argmax()])
    return PackedArray(len(value), np.packbits(marked), usual, value[marked]) if counts.max() > 1 else value


def unpacked(value: Any) -> Any:
    return value.unpacked() if isinstance(value, PackedArray) else value
