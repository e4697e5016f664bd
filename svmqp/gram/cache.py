"""Columns of a Gram matrix on the rows that a solver still works on, kept where that is cheaper than computing them."""

from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Array, Index, Vector
from svmqp.gram.matrix import Gram
from svmqp.resources import memory_budget

WORTH_KEEPING = 192  # multiply-adds for one entry; fewer take less time than storing it and fetching it again
BUDGET_SHARE = 1 / 8
STRIP = 256  # rows transposed at a time, so that they stay in the processor's cache
LEAST_SHARE = 1 / 4  # of the columns: a smaller cache is overwritten before it is read again


class ColumnCache:
    """K[rows, ·] for products and blocks. Only float32 is kept, so nothing that decides comes from the cache."""

    def __init__(self, gram: Gram, rows: Index, dtype: Any) -> None:
        self._gram, self._dtype = gram, dtype
        used = np.zeros(gram.size, bool)
        used[rows] = True
        self._store = _store_for(gram, used) if dtype is np.float32 and gram.cost >= WORTH_KEEPING else None
        used = used if self._store is None else self._store.used
        self._rows, self._position = np.flatnonzero(used), np.cumsum(used) - 1
        self._places = self._position[rows]

    def block(self, rows: Index, dtype: Any, padding: int) -> Array:
        """K[rows, rows] in C order, with `padding` more columns of any finite values."""
        cols = np.concatenate([rows, np.resize(rows, padding)])
        self._gram.expect_use(np.unique(rows))
        self._drop_if_needless()
        if self._store is None or dtype is not np.float32:
            return self._gram.block(rows, cols, dtype)
        slots, out = self._store.slots[rows], np.empty((len(rows), len(cols)), dtype)
        out[slots >= 0] = self._store.values.take(slots[slots >= 0, None] * len(self._rows) + self._position[cols])
        if (slots < 0).any():
            out[slots < 0] = self._gram.block(rows[slots < 0], cols, dtype)
        return out

    def product(self, cols: Index, coef: Vector) -> Vector:
        """K[rows, cols] @ coef"""
        self._gram.expect_steps(cols)
        self._drop_if_needless()
        store = self._store
        if store is None or not len(cols) or 2 * len(cols) > len(store.values):
            return self._gram.block_matvec(self._rows, cols, coef, self._dtype)[self._places]
        if len(missing := np.unique(cols[store.slots[cols] < 0])):
            store.put(missing, self._gram.block(self._rows, missing, np.float32), spare=cols)
        unit = np.abs(coef).max()
        picks = (coef / unit).astype(np.float32), store.slots[cols], [0, len(cols)]  # a sparse row reads them in place
        sums = sparse.csr_array(picks, shape=(1, len(store.values))) @ store.values
        return unit * sums[0, self._places].astype(float)

    def _drop_if_needless(self) -> None:
        """The matrix has become cheap if it has stored all its values."""
        if self._gram.cost < WORTH_KEEPING:
            self._store = None


class _Store:
    """The oldest column makes way. Pages are touched, and so take memory, only as columns arrive."""

    def __init__(self, used: Array, capacity: int) -> None:
        self.used, self.slots = used, np.full(len(used), -1)
        self.values = np.empty((capacity, np.count_nonzero(used)), np.float32)
        self._next = 0

    def put(self, cols: Index, values: Array, spare: Index) -> None:
        turn = np.roll(np.arange(len(self.values)), -self._next)
        slots = turn[~np.isin(turn, self.slots[spare])][: len(cols)]
        self.slots[np.isin(self.slots, slots)] = -1
        self.slots[cols], self._next = slots, slots[-1] + 1
        for top in range(0, len(values), STRIP):
            self.values[slots, top : top + STRIP] = values[top : top + STRIP].T


def _store_for(gram: Gram, used: Array) -> _Store | None:
    if gram.columns is not None and gram.columns.used[used].all():
        return gram.columns
    gram.columns = None
    for rows in (np.ones(gram.size, bool), used):
        count = int(np.count_nonzero(rows))
        capacity = min(count, int(BUDGET_SHARE * memory_budget() / 4 / count))
        if capacity >= LEAST_SHARE * count:
            gram.columns = _Store(rows, capacity)
            return gram.columns
    return None
