"""A model from weight vectors alone, as LIBLINEAR's problems have them."""

import numpy as np

from svmqp.arrays import Array, Vector
from svmqp.kernels import Linear
from svmqp.results.models.model import Model
from svmqp.results.models.multiclass import OneAgainstOne, pair_ends


def linear_model(w: Array, b: Vector, classes: Array | None) -> Model | OneAgainstOne:
    """Each row of w is a support vector. One row is f itself, and is positive for the second of two `classes`.

    With a row for each of three or more classes, the one with the largest value wins each of its pairs. So a vote on
    the differences finds it, and of several the last.
    """
    if classes is None or len(w) == 1:
        return Model(Linear(), w.shape[1], np.zeros(1, np.intp), w, np.ones(1), float(b[0]), classes)
    k = len(classes)
    coef, (first, second) = np.where(np.arange(k - 1)[:, None] < np.arange(k), -1.0, 1.0), pair_ends(k)
    return OneAgainstOne(
        Linear(), w.shape[1], classes, np.ones(k, np.intp), np.arange(k), w, coef, b[first] - b[second], False
    )
