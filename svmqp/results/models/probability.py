"""From decision values to probabilities: Platt's sigmoid for each pair of classes, and their pairwise coupling."""

import numpy as np

from svmqp.arrays import Array, Vector
from svmqp.results.models.multiclass import pair_ends

LEAST = 1e-7  # of a pair's probability, so that the coupling is well posed and no logarithm is infinite
# The coupling stops where LIBSVM's does, about 1e-3 from its limit at most, so that the two agree on a shared model.
STOP, MOST_SWEEPS = 0.005, 100
MARKS = 10  # of one class: half of them outside, and half inside


def probabilities(values: Array, sigmoids: Array, n_classes: int) -> Array:
    """Rows × classes. `sigmoids` has the rows A and B: a pair's positive class has 1 / (1 + exp(A·f + B)).

    That class is the second of two, and otherwise the first of the pair.
    """
    exponent = values.reshape(len(values), sigmoids.shape[1]) * sigmoids[0] + sigmoids[1]
    positive = np.clip(np.exp(-np.logaddexp(0, exponent)), LEAST, 1 - LEAST)
    return np.hstack([1 - positive, positive]) if n_classes == 2 else _coupled(positive, n_classes)


def _coupled(first_wins: Array, k: int) -> Array:
    """The p that minimises Σ (r_ji·p_i − r_ij·p_j)² = pᵀQp with Σp = 1, by coordinate descent.

    This is the second method of Wu, Lin and Weng (2004). The last axis runs over the rows.
    """
    r, (first, second) = np.zeros((k, k, len(first_wins))), pair_ends(k)
    r[first, second], r[second, first] = first_wins.T, 1 - first_wins.T
    Q = -r * r.transpose(1, 0, 2)
    Q[np.arange(k), np.arange(k)] = (r * r).sum(axis=0)
    found, rows = np.full((k, len(first_wins)), 1 / k), np.arange(len(first_wins))
    for _ in range(max(MOST_SWEEPS, k)):
        p = found[:, rows]
        Qp = np.einsum("ijr,jr->ir", Q, p)
        level = (p * Qp).sum(axis=0)  # at the optimum every entry of Qp has this value
        is_open = np.abs(Qp - level).max(axis=0) >= STOP / k
        if not is_open.any():
            break
        rows, p, Qp, level, Q = rows[is_open], p[:, is_open], Qp[:, is_open], level[is_open], Q[:, :, is_open]
        for i in range(k):
            step = (level - Qp[i]) / Q[i, i]
            p[i] += step
            level = (level + step * (step * Q[i, i] + 2 * Qp[i])) / (1 + step) ** 2
            p, Qp = p / (1 + step), (Qp + step * Q[i]) / (1 + step)
        found[:, rows] = p
    return found.T


def density_marks(values: Vector) -> Vector | None:
    """LIBSVM's for one class, from f on the training rows. None if either side has fewer than five of them.

    Each side of 0 is cut into fifths by its rows, and a mark lies in the middle of each fifth.
    """
    outside, inside, fifths = np.sort(values[values < 0]), np.sort(values[values >= 0]), np.arange(MARKS // 2)
    if min(len(outside), len(inside)) < len(fifths):
        return None
    lower, upper = fifths * len(outside) // len(fifths), (fifths + 1) * len(inside) // len(fifths) - 1
    ends = np.concatenate([outside[lower], [0.0], inside[upper]])
    return (ends[:-1] + ends[1:]) / 2


def one_class_probabilities(values: Vector, marks: Vector) -> Array:
    """Rows × (outside, inside): a tenth for each mark below f, and never quite 0 or 1."""
    inside = np.clip(np.searchsorted(marks, values, "right") / MARKS, 0.001, 0.999)
    return np.column_stack([1 - inside, inside])
