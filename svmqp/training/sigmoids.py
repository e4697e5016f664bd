"""Platt's sigmoids, for all pairs of classes at once."""

import numpy as np

from svmqp.arrays import Array, Index, Vector

MOST_STEPS = 100
RIDGE = 1e-12  # for each unit of weight: the Hessian is singular where all of a pair's values are equal
CONVERGED = 1e-12  # of the Newton decrement, for each unit of weight
MOST_HALVINGS = 30


class PlattLoss:
    """The log loss of 1 / (1 + exp(A·f + B)) for each pair of classes, which has a run of `counts` values.

    The targets are Platt's: (N₊ + 1) / (N₊ + 2) for a positive row and 1 / (N₋ + 2) for a negative one, which keeps A
    finite on separable values.
    """

    def __init__(self, is_positive: Array, weights: Vector, counts: Index) -> None:
        self._weights, self._counts, self._starts = weights, counts, np.cumsum(counts) - counts
        positives, negatives = (self._sums((side & (weights > 0)) * 1.0) for side in (is_positive, ~is_positive))
        high, low = self._spread((positives + 1) / (positives + 2)), self._spread(1 / (negatives + 2))
        self._targets, self._total = np.where(is_positive, high, low), self._sums(weights)
        self.mean_weights = self._total / (positives + negatives)

    def of(self, sigmoids: Array, values: Vector) -> Vector:
        return self._evaluated(sigmoids, values)[0]

    def minimiser(self, values: Vector) -> Array:
        """The rows A and B, with A ≤ 0 so that the probability never falls as f rises.

        The loss is convex. If its slope in A is negative at the best flat sigmoid, that is the minimum. Otherwise
        Newton's method with halving finds it.
        """
        weights, targets, total = self._weights, self._targets, self._total
        lows, highs = np.minimum.reduceat(values, self._starts), np.maximum.reduceat(values, self._starts)
        centres, units = (lows + highs) / 2, np.where(lows < highs, highs - lows, 1.0)
        f, share = (values - self._spread(centres)) / self._spread(units), self._sums(weights * targets) / total
        sigmoids = np.array([np.zeros(len(share)), np.log((1 - share) / share)])
        loss, p = self._evaluated(sigmoids, f)
        rises = self._sums(weights * (targets - p) * f) > 0
        for _ in range(MOST_STEPS):
            slope, bend = weights * (targets - p), weights * p * (1 - p)
            in_A, in_B = gradient = self._sums(np.array([slope * f, slope]))
            aa, ab, bb = self._sums(np.array([bend * f * f, bend * f, bend]))
            aa, bb = aa + RIDGE * total, bb + RIDGE * total
            step = np.array([ab * in_B - bb * in_A, ab * in_A - aa * in_B]) / (aa * bb - ab**2)
            decrement = -(gradient * step).sum(axis=0)
            length = (rises & (decrement > CONVERGED * total)).astype(float)
            if not length.any():
                break
            for _ in range(MOST_HALVINGS):
                lower, p = self._evaluated(sigmoids + length * step, f)
                if not (is_short := lower > loss - 1e-4 * length * decrement).any():
                    break
                length[is_short] /= 2
            sigmoids, loss = sigmoids + length * step, lower
        A = np.minimum(sigmoids[0], 0) / units
        return np.array([A, sigmoids[1] - A * centres])

    def _evaluated(self, sigmoids: Array, values: Vector) -> tuple[Vector, Vector]:
        """Each pair's loss, and each row's probability."""
        A, B = self._spread(sigmoids)
        exponent = A * values + B
        softplus = np.logaddexp(0, exponent)
        return self._sums(self._weights * (softplus + (self._targets - 1) * exponent)), np.exp(-softplus)

    def _sums(self, terms: Array) -> Array:
        return np.add.reduceat(terms, self._starts, axis=-1)

    def _spread(self, by_pair: Array) -> Array:
        return by_pair if len(self._counts) == 1 else np.repeat(by_pair, self._counts, axis=-1)
