"""Matrices on runs of rows that come back again and again, as a class does in each of its pairs."""

import threading
from itertools import combinations, pairwise

import numpy as np

from svmqp.arrays import Array, Index
from svmqp.engine.gram import Gram

STRIP = 64  # rows that stay in the cache while they are transposed


class RunBlocks:
    """It keeps each run's own block, up to so many bytes. Threads may share it: at worst one is computed twice."""

    def __init__(self, gram: Gram, room: float) -> None:
        self._gram, self._room, self._kept = gram, room, dict[bytes, Array]()
        self._own = threading.local()

    def matrix(self, runs: list[Index]) -> Array:
        """K on the rows of all the runs, one after another. This thread's next call overwrites it."""
        ends = np.cumsum([0, *map(len, runs)])
        if len(getattr(self._own, "room", ())) < ends[-1] ** 2:  # fresh pages would cost as much as the values
            self._own.room = np.empty(ends[-1] ** 2)
        K, parts = self._own.room[: ends[-1] ** 2].reshape(ends[-1], -1), [slice(*both) for both in pairwise(ends)]
        for part, rows in zip(parts, runs, strict=True):
            K[part, part] = self._own_block(rows)
        for j, i in combinations(range(len(runs)), 2):
            K[parts[i], parts[j]] = block = self._gram.block(runs[i], runs[j])
            for top in range(0, len(block), STRIP):
                K[parts[j], parts[i]][:, top : top + STRIP] = block[top : top + STRIP].T
        return K

    def _own_block(self, rows: Index) -> Array:
        if (block := self._kept.get(key := rows.tobytes())) is None:
            block = self._gram.block(rows, rows)
            if block.nbytes <= self._room:
                self._kept[key], self._room = block, self._room - block.nbytes
        return block
