"""Sparse rows from the `index:value` pairs of LIBSVM's data and model files."""

import operator
import re
from array import array

import numpy as np
from scipy import sparse

from svmqp.arrays import Data

PAIRS = re.compile(rb"(?:[^\s:]++:[ \t]*+[^\s:]++\s*+)*+")  # blanks may follow the colon, as C's strtod skips them


class RowParser:
    """Takes a row at a time, so that its caller knows which one is faulty."""

    def __init__(self) -> None:
        self._starts, self._indices, self._values = array("q", [0]), array("i"), array("d")

    def add(self, pairs: bytes) -> None:
        """A malformed row is a `ValueError`, and an index past 32 bits an `OverflowError`."""
        if not PAIRS.fullmatch(pairs):
            raise ValueError("an entry is not index:value")
        words = pairs.replace(b":", b" ").split()
        indices = list(map(int, words[::2]))
        try:
            self._indices.fromlist(indices)
        except OverflowError:
            raise OverflowError("an index is too large") from None
        if indices and indices[0] < 0:
            raise ValueError(f"the index {indices[0]} is negative")
        if not all(map(operator.lt, indices, indices[1:])):
            raise ValueError("the indices must be sorted and unique")
        self._values.fromlist(list(map(float, words[1::2])))
        self._starts.append(len(self._values))

    def matrix(self) -> Data:
        """With index j in column j."""
        values, indices, starts = map(np.asarray, (self._values, self._indices, self._starts))
        return sparse.csr_array((values, indices, starts), shape=(len(starts) - 1, int(indices.max(initial=0)) + 1))
