"""The compiled loops over rows. Dense and sparse rows share one signature, so each loop is compiled once."""

from typing import Any

import numpy as np
from numba import njit, uint64

from svmqp.arrays import Array, Index, Vector
from svmqp.compiling import compiled
from svmqp.dual.losses import gap_terms
from svmqp.solvers.ridge import HALVINGS

reordering = compiled(error_model="numpy", fastmath={"reassoc", "contract", "nsz"})
inlined = njit(inline="always")
_gap_term = inlined(gap_terms)

SEARCH_ACCURACY = 1e-3  # of the first slope; the decrease that is missed is its square
MULTIPLIER, INCREMENT = 6364136223846793005, 1442695040888963407  # Knuth's linear congruential generator


@inlined
def dot(data: Vector, columns: Array, starts: Array, row: int, x: Vector) -> float:
    """z_row·x. Dense rows have no `columns`. Unsigned indices spare Numba its test for negative ones."""
    begin, end, total = starts[row], starts[row + 1], 0.0
    if len(columns):
        for k in range(begin, end):
            total += data[k] * x[columns[k]]
    else:
        for k in range(end - begin):
            total += data[begin + k] * x[k]
    return total


@inlined
def add(data: Vector, columns: Array, starts: Array, row: int, gain: float, x: Vector) -> None:
    """x += gain·z_row"""
    begin, end = starts[row], starts[row + 1]
    if len(columns):
        for k in range(begin, end):
            x[columns[k]] += gain * data[k]
    else:
        for k in range(end - begin):
            x[k] += gain * data[begin + k]


@reordering
def products(Z: Any, rows: Index, slots: Index, x: Vector, out: Vector) -> None:
    data, columns, starts = Z
    for j in range(len(rows)):
        out[j] = dot(data, columns, starts, rows[j], x) + x[uint64(slots[j])]


@reordering
def combine(Z: Any, rows: Index, slots: Index, coef: Vector, out: Vector) -> None:
    data, columns, starts = Z
    for j in range(len(rows)):
        if coef[j] != 0:
            add(data, columns, starts, rows[j], coef[j], out)
            out[uint64(slots[j])] += coef[j]


@reordering
def gather(Z: Any, rows: Index, slots: Index, gains: Vector, out: Array) -> None:
    """out += diag(gains)·A"""
    data, columns, starts = Z
    for j in range(len(rows)):
        add(data, columns, starts, rows[j], gains[j], out[j])
        out[j, slots[j]] += gains[j]


@reordering
def add_squares(Z: Any, rows: Index, slots: Index, weights: Vector, H: Array) -> None:
    """The upper triangle of H += Σ weight·a aᵀ, for sparse rows with sorted columns."""
    data, columns, starts = Z
    for j in range(len(rows)):
        slot, end = uint64(slots[j]), starts[rows[j] + 1]
        for k in range(starts[rows[j]], end):
            column, value = columns[k], weights[j] * data[k]
            for other in range(k, end):
                H[column, columns[other]] += value * data[other]
            H[column, slot] += value
        H[slot, slot] += weights[j]


@reordering
def step_length(
    q: Vector, rates: Vector, low: Vector, high: Vector, u: Vector, slope: float, curvature: float
) -> float:
    """The root t of slope + t·bend + Σ u·(clip(q) − clip(q − t·rates·u)), by Newton's method inside a bracket."""
    least, most, t = 0.0, np.inf, 1.0
    for _ in range(HALVINGS):
        value, rise = slope + t * curvature, curvature
        for j in range(len(q)):
            speed = rates[j] * u[j]
            moved = q[j] - t * speed
            clipped = min(max(moved, low[j]), high[j])
            value += u[j] * (min(max(q[j], low[j]), high[j]) - clipped)
            rise += u[j] * speed * (moved == clipped)
        if abs(value) <= -SEARCH_ACCURACY * slope:
            return t
        if value < 0:
            least = t
        else:
            most = t
        guess = t - value / rise
        t = guess if least < guess < most else min((least + most) / 2, 2 * t)
    return least if most < np.inf else 1.0


@reordering
def mark_moving(q: Vector, rates: Vector, low: Vector, high: Vector, u: Vector, out: Array) -> None:
    """Whether a whole step changes clip(q)."""
    for j in range(len(q)):
        out[j] = min(max(q[j] - rates[j] * u[j], low[j]), high[j]) != min(max(q[j], low[j]), high[j])


@reordering
def advance(q: Vector, rates: Vector, low: Vector, high: Vector, u: Vector, t: float, free: Array, sums: Vector) -> int:
    """Move q, add t·u to `sums`, leave in u what clip(q) lost, mark who is free, and count the changes of class."""
    changes = 0
    for j in range(len(q)):
        old, new = q[j], q[j] - t * rates[j] * u[j]
        sums[j] += t * u[j]
        q[j], u[j] = new, min(max(old, low[j]), high[j]) - min(max(new, low[j]), high[j])
        free[j] = (low[j] < new) & (new < high[j])
        changes += ((old <= low[j]) != (new <= low[j])) | ((old >= high[j]) != (new >= high[j]))
    return changes


@reordering
def slackness(coef: Vector, r: Vector, low: Vector, high: Vector, ridge: Vector, reach: float) -> float:
    """The sum of the gap's terms. The infinite bound of a hard term stands at ±reach."""
    total = 0.0
    for j in range(len(r)):
        least = -reach if (low[j] == -np.inf) & (ridge[j] == 0) else low[j]
        most = reach if (high[j] == np.inf) & (ridge[j] == 0) else high[j]
        total += _gap_term(coef[j], r[j], least, most, ridge[j])
    return total


@reordering
def sweep(
    Z: Any, rows: Index, slots: Index, terms: Array, x: Vector, excess: Vector, penalty: Vector, count: int
) -> None:
    """`count` passes of coordinate descent in random orders. After each, b takes a step of penalty·(Σc − total).

    A row of `terms` is c, p, low, high, ridge and the step for a residual of 1. x holds b + penalty·excess.
    """
    data, columns, starts = Z
    state, d, order = uint64(len(rows)), len(x) - len(excess), np.arange(len(rows))
    for _ in range(count):
        for i in range(len(order)):
            state = state * uint64(MULTIPLIER) + uint64(INCREMENT)
            k = i + np.intp(((state >> uint64(32)) * uint64(len(order) - i)) >> uint64(32))
            j = order[k]
            order[k], order[i] = order[i], j
            old = terms[j, 0]
            r = dot(data, columns, starts, rows[j], x) + x[slots[j]] + terms[j, 1] + terms[j, 4] * old
            terms[j, 0] = min(max(old - terms[j, 5] * r, terms[j, 2]), terms[j, 3])
            change = terms[j, 0] - old
            if change != 0:
                add(data, columns, starts, rows[j], change, x)
                x[slots[j]] += penalty[slots[j] - d] * change
                excess[slots[j] - d] += change
        for g in range(len(excess)):
            x[d + g] += penalty[g] * excess[g]
