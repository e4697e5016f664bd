"""Float64 columns of a small dual's kernel matrix, each computed when it is first asked for. Most never are."""

from typing import Any, NamedTuple

import numpy as np

from svmqp.arrays import Array, Index, Vector
from svmqp.compiling import compiled_part
from svmqp.engine import simd
from svmqp.engine.evaluators import PADDING
from svmqp.kernels.base import INNER, SQUARES

LANES = simd.PANEL_BYTES // 8
RUN = 32  # columns summed apart, which keeps the rounding that of a blocked sum


class KernelSource(NamedTuple):
    """The whole matrix `K` if that is not empty, and otherwise the dense rows `X` under a kernel's formula."""

    K: Array
    X: Array
    pairing: int
    gamma: float
    degree: int
    coef0: float


class ColumnSource(NamedTuple):
    """The kernel on some `rows`. `panels` holds them feature by feature, and `filled[0]` counts the columns so far."""

    kernel: KernelSource
    rows: Index
    panels: Vector
    filled: Index


@compiled_part()
def column_width(count: int) -> int:
    return (count + LANES - 1) // LANES * LANES + PADDING


@compiled_part(allocates=True)
def column_source(kernel: KernelSource, rows: Index, panels: Vector) -> ColumnSource:
    X, d = kernel.X, kernel.X.shape[1]
    if not len(kernel.K):
        for first in range(0, len(rows), LANES):
            count = min(LANES, len(rows) - first)
            for k in range(d):
                for lane in range(LANES):
                    row = np.uintp(rows[np.uintp(first + lane)] if lane < count else rows[0])
                    panels[np.uintp(first * d + k * LANES + lane)] = X[row, k]
    return ColumnSource(kernel, rows, panels, np.zeros(1, np.intp))


@compiled_part()
def fetch(source: Any, H: Array, slots: Index, j: int) -> None:
    """Put column j in the next row of H, and note that row in `slots`. With no source, H has every column."""
    if source is None:
        return
    kernel, rows, panels = source.kernel, source.rows, source.panels
    slots[j] = source.filled[0]
    source.filled[0] += 1
    column, d, done = H[slots[j]], kernel.X.shape[1], len(rows)
    if len(kernel.K):
        line = kernel.K[rows[j]]
        for i in range(len(rows)):
            column[i] = line[np.uintp(rows[i])]
    else:
        x, done = kernel.X[rows[j]], len(column) - PADDING
        for first in range(0, done, LANES):
            tile = simd.filled(simd.load_panel(panels, 0), 0.0)
            if kernel.pairing == INNER:
                for k in range(d):
                    tile = simd.fma(simd.load_panel(panels, first * d + k * LANES), x[k], tile)
            elif kernel.pairing == SQUARES:
                for k in range(d):
                    difference = simd.load_panel(panels, first * d + k * LANES) - x[k]
                    tile = simd.fma(difference, difference, tile)
            else:
                for k in range(d):
                    tile = tile + simd.absolute(simd.load_panel(panels, first * d + k * LANES) - x[k])
            if kernel.pairing == INNER:
                tile = base = simd.fma(tile, kernel.gamma, kernel.coef0)
                for _ in range(kernel.degree - 1):
                    tile = tile * base
            else:
                tile = simd.exp(tile * -kernel.gamma)
            simd.store(column, first, tile)
    for i in range(done, len(column)):
        column[i] = 0.0


@compiled_part(allocates=True)
def add_columns(source: ColumnSource, H: Array, slots: Index, cols: Index, coef: Vector, out: Vector) -> float:
    """out += Σ coef·column. It returns the most roundings that a term passes through, if `out` was 0."""
    run, count = np.zeros(len(out)), 0
    for t in range(len(cols)):
        if coef[t] != 0:
            if slots[cols[t]] < 0:
                fetch(source, H, slots, cols[t])
            factor, slot = coef[t], slots[cols[t]]
            for i in range(len(run)):
                run[i] += factor * H[slot, i]
            count += 1
        if (coef[t] != 0 and count % RUN == 0) or t == len(cols) - 1:
            for i in range(len(run)):
                out[i] += run[i]
                run[i] = 0.0
    return min(count, RUN) + count / RUN + 1
