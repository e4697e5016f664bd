"""Arrays as a pickle holds them. Most of a solution's are one value with exceptions, or a set of row numbers."""

import zlib
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

Array = np.ndarray

SHORTEST = 64  # values; a shorter array is smaller as it is
LONGEST = 2**24  # values, which take a few seconds to compress
MOST_IN_ROWS = 2**20  # nonzeros of a matrix; more are left for joblib to map into memory


def packed(value: Any, matrices: bool = False) -> Any:
    if type(value) is dict:
        return {name: packed(entry) for name, entry in value.items()}
    if type(value) is sparse.csr_array and value.nnz <= MOST_IN_ROWS:
        return PackedRows(value.shape, *map(packed, (value.data, value.indices, value.indptr)))
    if type(value) is not np.ndarray:
        return value
    if value.size > 1 and not any(value.strides):
        return Repeated(value.shape, value.flat[:1])
    is_worth_it = value.ndim == 1 or (matrices and np.count_nonzero(value) <= max(MOST_IN_ROWS, value.size / 3))
    return _packed_array(value) if is_worth_it else value


def unpacked(value: Any) -> Any:
    if type(value) is dict:
        return {name: unpacked(entry) for name, entry in value.items()}
    return value.unpacked() if isinstance(value, PackedArray | PackedRows | Repeated) else value


class Repeated(NamedTuple):
    shape: tuple[int, ...]
    value: Array

    def unpacked(self) -> Array:
        return np.broadcast_to(self.value, self.shape)


class PackedRows(NamedTuple):
    shape: tuple[int, int]
    data: Any
    indices: Any
    indptr: Any

    def unpacked(self) -> Any:
        return sparse.csr_array(tuple(map(unpacked, self[1:])), self.shape)


class PackedArray(NamedTuple):
    """`values` stand at the places whose bit in `marks` is set, and `usual` elsewhere.

    With no `values` the array is the numbers of those places.
    """

    shape: tuple[int, ...]
    marks: bytes
    usual: Array | None  # of one value, in the array's type
    values: bytes | None

    def unpacked(self) -> Array:
        places = np.flatnonzero(np.unpackbits(_expanded(self.marks, np.dtype(np.uint8))))
        if self.usual is None or self.values is None:
            return places
        out = np.full(self.shape, self.usual)
        out.ravel()[places] = _expanded(self.values, self.usual.dtype)
        return out


def _packed_array(array: Array) -> Array | PackedArray:
    if (
        array.dtype not in (np.float64, np.int64, np.int32, np.int16, np.int8, np.bool_)
        or not SHORTEST <= array.size <= LONGEST
    ):
        return array
    flat = array.ravel()
    if array.ndim == 1 and array.dtype == np.int64 and _are_places(flat):
        return PackedArray(array.shape, _compressed(np.packbits(np.bincount(flat))), None, None)
    found, counts = np.unique(flat[:: len(flat) // SHORTEST], return_counts=True)
    usual = found[[counts.argmax()]]
    marked = flat != usual
    return PackedArray(array.shape, _compressed(np.packbits(marked)), usual, _compressed(flat[marked]))


def _are_places(numbers: Array) -> bool:
    return bool(numbers[0] >= 0 and numbers[-1] < 16 * len(numbers) and (numbers[1:] > numbers[:-1]).all())


def _compressed(values: Array) -> bytes:
    """The first bytes of all values, then the second bytes, and so on, since those are what they have in common."""
    return zlib.compress(values.view(np.uint8).reshape(-1, values.itemsize).T.tobytes(), level=1)


def _expanded(data: bytes, kind: np.dtype[Any]) -> Array:
    return np.frombuffer(zlib.decompress(data), np.uint8).reshape(kind.itemsize, -1).T.flatten().view(kind)
