"""Kernel tiles that never leave the registers: inner products or distances, `exp` and the sum in one loop.

A panel of columns is unpacked feature by feature, and each row streams past it as (feature, value) pairs. So the cost
of a pair of rows is the number of stored values in one of them, for dense and sparse data alike.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Array, Data, Index, Vector, squared_norms
from svmqp.compiling import compiled
from svmqp.engine import simd
from svmqp.engine.evaluators import KernelEvaluator
from svmqp.engine.simd import PANEL_BYTES
from svmqp.kernels.base import INNER, SQUARES, Kernel
from svmqp.kernels.counting import evaluations
from svmqp.kernels.differences import distance, packed
from svmqp.kernels.functions import EXPANSION_LIMIT, NEGLIGIBLE
from svmqp.resources import share, thread_count

EXPONENTIAL = 0  # in place of a degree
EXP_COST = 16  # in multiply-adds
SHORTEST_JOB = 8e6  # multiply-adds: a tenth of a millisecond, which is what waking a thread costs
LONGEST_JOB = 2e9  # a twentieth of a second, so that Ctrl-C is seen
STRIP = 512  # rows, which make the unpacking of a panel cheap
SINGLE_RANGE = 1e6  # γ‖x‖² beyond which float32 rows are too coarse to steer by


class FusedEvaluator(KernelEvaluator):
    def __init__(self, kernel: Kernel, A: Data, B: Data, *, expand: bool) -> None:
        """With `expand`, zeros are skipped and distances come from inner products; else A and B must be dense."""
        self.shape = A.shape[0], B.shape[0]
        self._features, self.expands = A.shape[1], expand
        pairing, gamma, degree, coef0 = kernel._formula
        norms = [gamma * squared_norms(M) for M in ([A] if A is B else [A, B])]
        largest = max(float(part.max(initial=0)) for part in norms)
        terms = [np.zeros(n) for n in self.shape]
        self._recipe: tuple[Any, float, int] = pairing, -gamma, EXPONENTIAL
        if pairing == SQUARES and expand:
            self._recipe, terms = (INNER, 2 * gamma, EXPONENTIAL), [-norms[0], -norms[-1]]
        elif pairing == INNER:
            self._recipe, largest = (INNER, gamma, degree), np.inf
            terms[1] += coef0
        self._single = largest <= SINGLE_RANGE and 1e-18 < gamma < 1e18  # squares stay within float32's range
        left = _packed(A, expand)
        right = left if A is B else _packed(B, expand)
        self._sides: dict[Any, Any] = {np.float64: ((*left, terms[0]), (*right, terms[1]))}
        self.cost = EXP_COST + len(left[2]) / max(self.shape[0], 1)

    def block(self, rows: Index, cols: Index, dtype: Any = np.float64) -> Array:
        kind = dtype if self._single else np.float64
        out = np.empty((len(rows), len(cols)), kind)
        self._run(rows, cols, np.empty(0, kind), np.empty(0), out)
        return out.astype(dtype, copy=False)

    def product(self, rows: Index, cols: Index, coef: Array, dtype: Any = np.float64) -> Array:
        if coef.ndim == 2:
            return super().product(rows, cols, coef, dtype)
        kind = dtype if self._single else np.float64
        out = np.zeros(len(rows))
        if len(cols):
            unit = 2.0 ** np.frexp(np.abs(coef).max())[1]
            self._run(rows, cols, (coef / unit).astype(kind), out, np.empty((0, 0), kind))
            out *= unit
        return out

    def symmetric_product(self, rows: Index, coef: Vector, dtype: Any = np.float64) -> Vector:
        """Each strip of rows meets the columns before it once, for its own sums and for theirs."""
        kind, unit = dtype if self._single else np.float64, 2.0 ** np.frexp(np.abs(coef).max())[1]
        sweep, coef, rows = self._sweeper(kind), (coef / unit).astype(kind), np.array(rows, np.intp)
        tops, nothing = range(0, len(rows), STRIP), np.empty((0, 0), kind)
        out, mirrored = np.zeros(len(rows)), np.zeros((len(tops), len(rows)), kind)

        def job(top: int) -> None:
            own, theirs = slice(top, top + STRIP), mirrored[top // STRIP, :top]
            computed = len(rows[own]) * (len(rows[own]) + top)
            evaluations.total += computed
            sweep(rows[own], rows[own], coef[own], out[own], nothing, coef[:0], coef[:0])
            sweep(rows[own], rows[:top], coef[:top], out[own], nothing, coef[own], theirs)

        share(job, tops[::-1])
        return unit * (out + mirrored.sum(axis=0, dtype=float))

    def sum_roundings(self, count: int) -> float:
        """One product, a tree over a panel of 32 or 64 lanes, and one addition for each panel."""
        return min(count, 8 + count / 32)

    def _sweeper(self, kind: Any) -> Callable[..., None]:
        if kind not in self._sides:
            self._sides[kind] = tuple(
                (starts, features, values.astype(kind), terms.astype(kind))
                for starts, features, values, terms in self._sides[np.float64]
            )
        return partial(_sweep, *self._sides[kind], self._features, self._recipe)

    def _run(self, rows: Index, cols: Index, coef: Array, sums: Vector, block: Array) -> None:
        evaluations.total += len(rows) * len(cols)
        sweep = self._sweeper(coef.dtype.type)
        rows, cols = np.array(rows, np.intp), np.array(cols, np.intp)  # one type, so one compilation

        def job(part: slice) -> None:
            sweep(rows[part], cols, coef, sums[part], block[part], coef[:0], coef[:0])

        work = len(rows) * len(cols) * self.cost
        count = max(1, min(thread_count(), int(work / SHORTEST_JOB)), int(work / LONGEST_JOB) * 2)
        step = max(1, -(-len(rows) // count))
        share(job, [slice(start, start + step) for start in range(0, len(rows), step)])


def _packed(X: Data, skip_zeros: bool) -> tuple[Array, Array, Array]:
    if sparse.issparse(X):
        return packed(X)
    view = np.ascontiguousarray(X).view()
    view.flags.writeable = False
    return _pack(view, skip_zeros)


@compiled()
def _pack(X: Array, skip_zeros: bool) -> tuple[Array, Array, Array]:
    count = 0
    for value in X.flat:
        count += value != 0 or not skip_zeros
    starts, features, values = np.zeros(len(X) + 1, np.intp), np.empty(count + 1, np.uint32), np.empty(count + 1)
    at = 0
    for i in range(X.shape[0]):
        for k in range(X.shape[1]):
            features[at], values[at] = k, X[i, k]
            at += X[i, k] != 0 or not skip_zeros
        starts[i + 1] = at
    return starts, features[:count], values[:count]


@compiled()
def _sweep(
    left: Any,
    right: Any,
    d: int,
    recipe: Any,
    rows: Index,
    cols: Index,
    coef: Array,
    sums: Vector,
    block: Array,
    row_coef: Array,
    col_sums: Array,
) -> None:
    """Add K[rows, cols] @ coef to `sums`, or with no coef write K[rows, cols] to `block`.

    With `row_coef`, also write row_coef @ K[rows, cols] to `col_sums`.
    """
    starts, features, values, terms = left
    col_starts, col_features, col_values, col_terms = right
    pairing, gain, degree = recipe
    width = PANEL_BYTES // values.itemsize
    room = np.zeros((d + 5) * width, values.dtype)
    skip = (PANEL_BYTES - np.intp(room.ctypes.data) % PANEL_BYTES) // values.itemsize
    panel = room[skip:]  # aligned; d lines of features, the columns' terms, their coefficients, a spare, and their sums
    terms_at, coef_at, spare_at, sums_at = d * width, (d + 1) * width, (d + 2) * width, (d + 3) * width
    for first in range(0, len(cols), width):
        count = min(width, len(cols) - first)
        for lane in range(count):
            j = cols[first + lane]
            for k in range(col_starts[j], col_starts[j + 1]):
                panel[col_features[k] * width + lane] = col_values[k] * (gain if pairing == INNER else 1.0)
            panel[terms_at + lane] = col_terms[j]
            panel[coef_at + lane] = coef[first + lane] if len(coef) else 0.0
        for place in range(len(rows)):
            i = np.uintp(rows[place])
            low, high = np.uintp(starts[i]), np.uintp(starts[i + np.uintp(1)])  # unsigned: no test for wrap-around
            tile = simd.load_panel(panel, terms_at) + terms[i]
            if pairing == INNER:
                for u in range(low, high):
                    tile = simd.fma(simd.load_panel(panel, features[u] * width), values[u], tile)
                if terms[i] < -EXPANSION_LIMIT:  # where two long rows are close, their distance has cancelled
                    simd.store(panel, spare_at, tile)
                    for lane in range(count):
                        term = panel[terms_at + lane]
                        if term < -EXPANSION_LIMIT and panel[spare_at + lane] > NEGLIGIBLE + 1e-5 * (term + terms[i]):
                            between = distance(left[:3], rows[place], right[:3], cols[first + lane], True)
                            panel[spare_at + lane] = -gain / 2 * between
                    tile = simd.load_panel(panel, spare_at)
            elif pairing == SQUARES:
                for u in range(low, high):
                    difference = simd.load_panel(panel, features[u] * width) - values[u]
                    tile = simd.fma(difference, difference, tile)
                tile = tile * gain
            else:
                for u in range(low, high):
                    tile = tile + simd.absolute(simd.load_panel(panel, features[u] * width) - values[u])
                tile = tile * gain
            if degree == EXPONENTIAL:
                tile = simd.exp(tile)
            else:
                base = tile
                for _ in range(degree - 1):
                    tile = tile * base
            if len(coef):
                sums[place] += simd.total(tile * simd.load_panel(panel, coef_at))
                if len(row_coef):
                    simd.store(panel, sums_at, simd.fma(tile, row_coef[place], simd.load_panel(panel, sums_at)))
            elif count == width:
                simd.store(block, place * block.shape[1] + first, tile)
            else:
                simd.store(panel, spare_at, tile)
                for lane in range(count):
                    block[place, first + lane] = panel[spare_at + lane]
        for lane in range(count):
            j = cols[first + lane]
            for k in range(col_starts[j], col_starts[j + 1]):
                panel[col_features[k] * width + lane] = 0.0
            if len(row_coef):
                col_sums[first + lane] = panel[sums_at + lane]
            panel[terms_at + lane] = panel[coef_at + lane] = panel[sums_at + lane] = 0.0
