"""Arrays as a pickle holds them. Most of a solution's are one value with exceptions, or a set of row numbers."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from svmqp.arrays import Array

SHORTEST = 64  # values; a shorter array is smaller as it is


class Packs:
    """Pickles its vectors packed, with nothing rounded, and leaves out what it has cached."""

    def __getstate__(self) -> dict[str, Any]:
        cached = (name for name in vars(self) if isinstance(getattr(type(self), name, None), cached_property))
        left_out = set(cached)
        return {name: _packed(value) for name, value in vars(self).items() if name not in left_out}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            vars(self)[name] = value.unpacked() if isinstance(value, PackedArray) else value


class PackedArray(NamedTuple):
    """`values` stand at the places whose bit in `marks` is set, and `usual` elsewhere.

    With no `values` the array is the numbers of those places, and with no `marks` it is the `values` as int64.
    """

    length: int
    marks: Array | None
    usual: Any
    values: Array | None

    def unpacked(self) -> Array:
        if self.marks is None:
            return np.asarray(self.values, np.int64)
        marked = np.unpackbits(self.marks, count=self.length).view(bool)
        if self.values is None:
            return np.flatnonzero(marked)
        out = np.full(self.length, self.usual)
        out[marked] = self.values
        return out


def _packed(value: Any) -> Any:
    if not isinstance(value, np.ndarray) or value.ndim != 1 or len(value) < SHORTEST:
        return value
    if value.dtype == np.int64:
        if value[0] >= 0 and value[-1] < 16 * len(value) and (np.diff(value) > 0).all():
            marked = np.zeros(value[-1] + 1, bool)
            marked[value] = True
            return PackedArray(len(marked), np.packbits(marked), None, None)
        narrowest = np.min_scalar_type(-max(-int(value.min()), int(value.max())) - 1)
        return PackedArray(len(value), None, None, value.astype(narrowest))
    if value.dtype not in (np.float64, np.bool_):
        return value
    found, counts = np.unique(value[:: len(value) // SHORTEST], return_counts=True)
    usual = found[counts.argmax()]
    marked = value != usual
    return PackedArray(len(value), np.packbits(marked), usual, value[marked]) if counts.max() > 1 else value
