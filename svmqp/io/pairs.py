"""Sparse rows from the `index:value` pairs of LIBSVM's data and model files."""

import operator
import re
from array import array

import numpy as np
from scipy import sparse

from svmqp.arrays import Data, Vector
from svmqp.io.parsing import frame_of
from svmqp.validation import EXACT_INTEGERS

PAIRS = re.compile(rb"(?:[^\s:]++:[ \t]*+[^\s:]++\s*+)*+")  # blanks may follow the colon, as C's strtod skips them
ON_ONE_LINE, ONE_A_LINE = bytes.maketrans(b":\n", b"  "), bytes.maketrans(b": ", b"\n\n")


class RowParser:
    """It takes odd rows one at a time, so that its caller knows which one is faulty."""

    def __init__(self) -> None:
        self._starts, self._indices, self._values = array("q", [0]), array("i"), array("d")

    def add(self, pairs: bytes) -> None:
        """A malformed row is a `ValueError`, and an index past 32 bits an `OverflowError`."""
        if not PAIRS.fullmatch(pairs) or b"_" in pairs:  # which Python would read inside a number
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

    def add_regular(self, block: bytes, is_large: bool = False) -> Vector | None:
        """Many lines of a label and pairs at once, which gives their labels. None, and no row, if any line is odd."""
        block = block.replace(b"\t", b" ").removesuffix(b"\n") + b"\n"
        marks = block.translate(None, b"0123456789")
        outline = marks.translate(None, b".+-eE")
        if outline.translate(None, b" :\n") or b"::" in outline or outline.startswith(b":") or b"\n:" in outline:
            return None
        if block[0] in b" \n" or any(odd in block for odd in (b"\n ", b"\n\n", b" :", b": ", b":\n")):
            return None
        if marks.count(b" :") != marks.count(b":"):  # an index with more than digits in it
            return None
        signs = np.frombuffer(outline.translate(None, b" "), np.uint8)
        ends = np.flatnonzero(signs == ord("\n"))
        counts = np.diff(ends, prepend=-1) - 1
        try:
            if is_large:
                numbers = frame_of(block.translate(ONE_A_LINE), dtype=float, na_filter=False)[0].to_numpy()
            else:
                numbers = np.loadtxt([block.translate(ON_ONE_LINE).decode()], ndmin=1)
        except ValueError:
            return None
        if len(numbers) != len(counts) + 2 * counts.sum():
            return None
        firsts = np.cumsum(counts) - counts
        places = 2 * firsts + np.arange(len(counts))
        indices, values = np.delete(numbers, places).reshape(-1, 2).T
        is_rising = np.diff(indices, prepend=-1) > 0
        is_rising[firsts[counts > 0]] = True
        if not is_rising.all() or indices.max(initial=0) >= 2**31 or np.abs(numbers[places]).max() >= EXACT_INTEGERS:
            return None
        self._starts.frombytes((len(self._values) + np.cumsum(counts)).astype(np.int64).tobytes())
        self._indices.frombytes(indices.astype(np.intc).tobytes())
        self._values.frombytes(values.tobytes())
        return numbers[places]

    def matrix(self) -> Data:
        """With index j in column j."""
        values, indices, starts = map(np.asarray, (self._values, self._indices, self._starts))
        return sparse.csr_array((values, indices, starts), shape=(len(starts) - 1, int(indices.max(initial=0)) + 1))
