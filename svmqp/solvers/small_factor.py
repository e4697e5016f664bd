"""The compiled counterpart of factors.py, for small duals: RᵀR = H + σAᵀA on a basis, with R upper triangular."""

import math

import numpy as np

from svmqp.arrays import Array, Vector
from svmqp.compiling import compiled_part

reordering = compiled_part(fastmath={"reassoc", "contract", "nsz"})


@reordering
def solve_transposed(R: Array, size: int, x: Vector) -> None:
    """x ← R⁻ᵀx. Two rows at a time halve the traffic on x; unsigned indices spare a test for negative ones."""
    end = np.uintp(size)
    for i in range(0, size - 1, 2):
        first = x[i] = x[i] / R[i, i]
        second = x[i + 1] = (x[i + 1] - first * R[i, i + 1]) / R[i + 1, i + 1]
        for j in range(np.uintp(i + 2), end):
            x[j] -= first * R[i, j] + second * R[i + 1, j]
    if size % 2:
        x[size - 1] /= R[size - 1, size - 1]


@reordering
def solve_upper(R: Array, size: int, x: Vector) -> None:
    """x ← R⁻¹x"""
    for i in range(size - 1, -1, -1):
        value = x[i]
        for j in range(np.uintp(i + 1), np.uintp(size)):
            value -= R[i, j] * x[j]
        x[i] = value / R[i, i]


@reordering
def inner(a: Vector, b: Vector, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += a[i] * b[i]
    return total


@reordering
def remove_column(R: Array, size: int, place: int) -> None:
    """Close the columns up, and rotate away what that leaves below the diagonal."""
    last = np.uintp(size - 1)
    for i in range(size):
        for j in range(np.uintp(max(place, i - 1)), last):
            R[i, j] = R[i, j + np.uintp(1)]
    for i in range(place, size - 1):
        length = math.sqrt(R[i, i] * R[i, i] + R[i + 1, i] * R[i + 1, i])
        cosine, sine = R[i, i] / length, R[i + 1, i] / length
        for j in range(np.uintp(i), last):
            above, below = R[i, j], R[i + 1, j]
            R[i, j], R[i + 1, j] = cosine * above + sine * below, cosine * below - sine * above
