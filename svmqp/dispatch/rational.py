"""A witness of overlap in exact arithmetic."""

from fractions import Fraction

import numpy as np

from svmqp.arrays import Array, Vector


def exact_witness(X: Array, signs: Vector, intercept: bool) -> Vector | None:
    """λ ≥ 0 with Σλ·y·x = 0 that sums to 1 in each class (overall, without an intercept), or None if there is none.

    The first phase of the simplex method, with Bland's rule.
    """
    n = len(signs)
    sums = [signs > 0, signs < 0] if intercept else [np.ones(n)]
    equations = np.column_stack([np.vstack([X.T * signs, *sums]), [0] * X.shape[1] + [1] * len(sums)])
    table = [[Fraction(value) for value in row] for row in equations.tolist()]
    basis = [n + i for i in range(len(table))]  # artificial variables
    table.append([sum(column, Fraction()) for column in zip(*table, strict=True)])
    while table[-1][n]:
        entering = next((j for j in range(n) if table[-1][j] > 0), None)
        if entering is None:
            return None
        ratios = ((row[n] / row[entering], basis[i], i) for i, row in enumerate(table[:-1]) if row[entering] > 0)
        leaving = min(ratios)[2]
        pivot = [value / table[leaving][entering] for value in table[leaving]]
        table = [[a - row[entering] * b for a, b in zip(row, pivot, strict=True)] for row in table]
        table[leaving], basis[leaving] = pivot, entering
    values = {j: float(row[n]) for j, row in zip(basis, table[:-1], strict=True)}
    return np.array([values.get(j, 0.0) for j in range(n)])
