"""Distances between sparse rows from their differences, at a cost that does not depend on the number of features.

Rows are packed as (starts, features, values), with the features of each in rising order.
"""

from typing import Any

import numpy as np

from svmqp.arrays import Array, Data
from svmqp.compiling import compiled


def packed(X: Data) -> tuple[Array, Array, Array]:
    return X.indptr.astype(np.intp), X.indices.astype(np.uint32), X.data.copy()


def sparse_distances(A: Data, B: Data, squared: bool) -> Array:
    return _all_pairs(packed(A), packed(B), squared)


@compiled()
def distance(left: Any, i: int, right: Any, j: int, squared: bool) -> float:
    """‖left_i − right_j‖₂² or ‖left_i − right_j‖₁"""
    u, u_end, v, v_end, total = left[0][i], left[0][i + 1], right[0][j], right[0][j + 1], 0.0
    while u < u_end or v < v_end:
        from_left = v == v_end or (u < u_end and left[1][u] <= right[1][v])
        from_right = u == u_end or (v < v_end and right[1][v] <= left[1][u])
        difference = (left[2][u] if from_left else 0.0) - (right[2][v] if from_right else 0.0)
        total += difference * difference if squared else abs(difference)
        u, v = u + from_left, v + from_right
    return total


@compiled()
def _all_pairs(left: Any, right: Any, squared: bool) -> Array:
    out = np.empty((len(left[0]) - 1, len(right[0]) - 1))
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = distance(left, i, right, j, squared)
    return out
