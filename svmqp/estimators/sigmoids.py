"""Platt's sigmoids, for all pairs of classes at once."""

import numpy as np

from svmqp.arrays import Array, Index, Vector

MOST_STEPS = 100
RIDGE = 1e-12  # for each unit of weight: the Hessian is singular where all of a pair's values are equal
CONVERGED = 1e-12  # of the Newton decrement, for each unit of weight
MOST_HALVINGS = 30


def fit_sigmoids(values: Vector, is_positive: Array, weights: Vector, counts: Index) -> Array:
    """The rows A and B that make 1 / (1 + exp(A·f + B)) most likely. Each pair has a run of `counts` values.

    The targets are Platt's: (N₊ + 1) / (N₊ + 2) for a positive row and 1 / (N₋ + 2) for a negative one, which keeps A
    finite on separable values. The loss is convex, and Newton's method with halving finds its minimum.
    """
    starts = np.cumsum(counts) - counts

    def sums(terms: Array) -> Array:
        return np.add.reduceat(terms, starts, axis=-1)

    def spread(by_pair: Array) -> Array:
        return by_pair if len(counts) == 1 else np.repeat(by_pair, counts, axis=-1)

    positives, negatives = (sums((side & (weights > 0)).astype(float)) for side in (is_positive, ~is_positive))
    targets = np.where(is_positive, spread((positives + 1) / (positives + 2)), spread(1 / (negatives + 2)))
    units = np.maximum.reduceat(np.abs(values), starts)
    units[units == 0] = 1
    f, total = values / spread(units), sums(weights)

    def evaluated(sigmoids: Array) -> tuple[Vector, Vector]:
        """Each pair's loss, and each row's probability."""
        A, B = spread(sigmoids)
        exponent = A * f + B
        softplus = np.logaddexp(0, exponent)
        return sums(weights * (softplus + (targets - 1) * exponent)), np.exp(-softplus)

    sigmoids = np.array([np.zeros(len(counts)), np.log((negatives + 1) / (positives + 1))])
    loss, p = evaluated(sigmoids)
    for _ in range(MOST_STEPS):
        slope, bend = weights * (targets - p), weights * p * (1 - p)
        gradient, (aa, ab, bb) = sums(np.array([slope * f, slope])), sums(np.array([bend * f * f, bend * f, bend]))
        aa, bb = aa + RIDGE * total, bb + RIDGE * total
        step = np.array([ab * gradient[1] - bb * gradient[0], ab * gradient[0] - aa * gradient[1]]) / (aa * bb - ab**2)
        decrement = -(gradient * step).sum(axis=0)
        length = (decrement > CONVERGED * total).astype(float)
        if not length.any():
            break
        for _ in range(MOST_HALVINGS):
            lower, p = evaluated(sigmoids + length * step)
            if not (is_short := lower > loss - 1e-4 * length * decrement).any():
                break
            length[is_short] /= 2
        sigmoids, loss = sigmoids + length * step, lower
    return np.array([sigmoids[0] / units, sigmoids[1]])
