"""Evaluation of a kernel matrix in pieces. `KernelEvaluator` is the seam that an accelerator would replace."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from svmqp import _core
from svmqp.arrays import Array, Data, Index, Vector, submatrix
from svmqp.blocks import Blocks
from svmqp.deadline import check_time
from svmqp.resources import limits, serial_blas, share, thread_count

TILE_ROWS, TILE_COLS = 256, 512  # 1 MiB of float64, a core's L2 cache
SHORTEST_JOB = 4e6  # multiply-adds: a tenth of a millisecond, which is what waking a thread costs
LONGEST_JOB = 2e9  # a twentieth of a second, so that Ctrl-C and the deadline are seen


class KernelEvaluator(ABC):
    """K(A, B), never formed whole. `dtype=float32` permits single precision; float64 is always honoured."""

    shape: tuple[int, int]
    cost: float  # multiply-adds for one entry
    threads: int | None = None
    expands: bool | None = None  # whether distances come from inner products; None leaves it to the kernel
    reaches: Vector | None = None  # γ‖x − centre‖² for the rows of A, if distances are expanded about a centre
    skipped = 0.0  # roundings: a float64 product may leave out the values below so many times u
    is_worth_storing = False  # whether the whole of K(A, A) costs half its entries, and reading one far less

    @abstractmethod
    def block(self, rows: Index, cols: Index, dtype: Any = np.float64) -> Array:
        """K[rows, cols], as a new array."""

    def product(self, rows: Index, cols: Index, coef: Array, dtype: Any = np.float64) -> Array:
        """K[rows, cols] @ coef. Each row is summed in a fixed order, whatever the number of threads."""
        out = np.zeros((len(rows), *coef.shape[1:]))

        def add(down: slice, across: slice) -> None:
            out[down] += self.block(rows[down], cols[across]) @ coef[across]

        self._each_tile(add, len(rows), len(cols))
        return out

    def prediction(self, rows: Index, cols: Index, coef: Array, least_b: float) -> Array:
        """A `product` to which intercepts of at least this size will be added, and whose sign then gives a class."""
        return self.product(rows, cols, coef)

    def block_products(self, rows: Index, blocks: Blocks, coef: Vector) -> Vector:
        """K[rows, rows] @ coef within each block, if A is B. Only tiles and stored matrices serve many duals."""
        raise NotImplementedError

    def symmetric_product(self, rows: Index, coef: Vector, dtype: Any = np.float64) -> Vector:
        """K[rows, rows] @ coef, if A is B. It is for steering, and `sum_roundings` does not hold for it."""
        return self.product(rows, rows, coef, dtype)

    def sum_roundings(self, count: Any) -> Any:
        """The most roundings that a term passes through in a float64 `product` with `count` columns."""
        return min(count, TILE_COLS) + count / TILE_COLS + 1

    def _each_tile(self, visit: Callable[[slice, slice], None], height: int, width: int) -> None:
        def strip(top: int) -> None:
            with limits(threads=1):
                for left in range(0, width, TILE_COLS):
                    check_time()
                    visit(slice(top, top + TILE_ROWS), slice(left, left + TILE_COLS))

        with serial_blas, limits(threads=self.threads):
            share(strip, range(0, height, TILE_ROWS))


class FunctionEvaluator(KernelEvaluator):
    """Any function of two sets of rows, a tile at a time."""

    SLOWNESS = 200  # NumPy's passes over a tile, in the time of one fused multiply-add
    LITTLE_WORK = SLOWNESS * TILE_ROWS * TILE_COLS / 2  # multiply-adds; a second thread gains nothing on half a tile

    def __init__(self, evaluate: Callable[[Data, Data], Array], A: Data, B: Data, threads: int | None = None) -> None:
        self._evaluate, self._A, self._B = evaluate, A, B
        self.shape, self.threads = (A.shape[0], B.shape[0]), threads
        self.cost = self.SLOWNESS + A.size / max(A.shape[0], 1)

    def block(self, rows: Index, cols: Index, dtype: Any = np.float64) -> Array:
        out = np.empty((len(rows), len(cols)), dtype)

        def fill(down: slice, across: slice) -> None:
            out[down, across] = self._evaluate(self._A[rows[down]], self._B[cols[across]])

        if len(rows) * len(cols) <= TILE_ROWS * TILE_COLS and max(len(rows), len(cols)) <= TILE_COLS:
            fill(slice(None), slice(None))
        else:
            self._each_tile(fill, len(rows), len(cols))
        return out

    def _each_tile(self, visit: Callable[[slice, slice], None], height: int, width: int) -> None:
        """A little work stays on this thread, and so does not import scipy.linalg to find and limit the BLAS."""
        if height * width * self.cost > self.LITTLE_WORK or width > TILE_COLS or self.threads or thread_count() == 1:
            super()._each_tile(visit, height, width)
        else:
            for top in range(0, height, TILE_ROWS):
                visit(slice(top, top + TILE_ROWS), slice(None))


class StoredEvaluator(KernelEvaluator):
    """A symmetric matrix that is already in memory."""

    cost = 16  # reading a value takes about as long as this many multiply-adds
    COLUMNS = 16 * _core.STORED_RUN  # that a thread sums at a time, however many threads there are
    STRIP = 16  # rows whose copy is still in the cache when their columns are picked

    def __init__(self, K: Array) -> None:
        self.K, self.shape = np.ascontiguousarray(K.T if np.isfortran(K) else K), (len(K), len(K))

    def block(self, rows: Index, cols: Index, dtype: Any = np.float64) -> Array:
        if len(rows) * len(cols) <= TILE_ROWS * TILE_COLS:
            return submatrix(self.K, rows, cols).astype(dtype, copy=False)
        out = np.empty((len(rows), len(cols)), dtype)

        def fill(first: int) -> None:
            for top in range(first, min(first + TILE_ROWS, len(rows)), self.STRIP):
                out[top : top + self.STRIP] = submatrix(self.K, rows[top : top + self.STRIP], cols)

        share(fill, range(0, len(rows), TILE_ROWS))
        return out

    def product(self, rows: Index, cols: Index, coef: Array, dtype: Any = np.float64) -> Array:
        are_few = 0 < 8 * len(rows) < len(self.K)  # otherwise whole lines are read, which is faster
        firsts, wanted = range(0, len(cols), self.COLUMNS), rows if are_few else rows[:0]
        sums = np.zeros((len(firsts), len(wanted) or len(self.K)))

        def add(first: int) -> None:
            part = slice(first, first + self.COLUMNS)
            _core.stored_product(self.K, wanted, cols[part], coef[part], sums[first // self.COLUMNS])

        share(add, firsts)
        return sums.sum(axis=0) if are_few else sums.sum(axis=0)[rows]

    def block_products(self, rows: Index, blocks: Blocks, coef: Vector) -> Vector:
        out = np.zeros(len(rows))
        _core.stored_products(self.K, rows, blocks.starts, coef, out)
        return out

    @staticmethod
    def sum_roundings(count: Any) -> Any:
        """As _core/stored.hpp counts them, and one for the sums of the threads."""
        return np.minimum(count, _core.STORED_RUN + count / _core.STORED_RUN + 2)


def in_parts(rows: int, work_a_row: float) -> list[slice]:
    """Rows for the threads, each of which needs so many multiply-adds. No tile of the core is cut in two."""
    work = rows * work_a_row
    if work < 2 * SHORTEST_JOB:
        return [slice(None)]
    step = -(-rows // max(min(thread_count(), int(work / SHORTEST_JOB)), int(work / LONGEST_JOB) * 2))
    step += -step % _core.TILE_ROWS
    return [slice(top, top + step) for top in range(0, rows, step)]
