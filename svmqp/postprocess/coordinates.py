"""Terms on one coordinate of w, as of bounds and of the L1 penalty, which floats can meet exactly."""

import numpy as np

from svmqp.arrays import EPS, Vector
from svmqp.dual.penalty import CoordinateTerms
from svmqp.dual.presolve import Presolved
from svmqp.postprocess.weights import WeightVector, of_features

DUST = 64 * EPS


def on_kinks(presolved: Presolved, normal: WeightVector, coef: Vector) -> WeightVector:
    """A coordinate goes to its kink if its multiplier has room to take it there, and then inside its bounds."""
    terms, places = CoordinateTerms.of(presolved.dual)
    if not len(terms) or normal.w is None or not np.isfinite(normal.w).all():
        return normal
    dual, w = presolved.dual, normal.w.copy()
    kinks, low, high, own = -dual.linear[terms], dual.low[terms], dual.high[terms], coef[terms]
    residual = w[places] - kinks
    sizes = np.minimum(dual.gram.features.combination(dual.by_row(coef))[1][places], np.abs(w).max())
    reaches = ((own - high <= residual) & (residual <= own - low)) | (np.abs(residual) <= DUST * sizes)
    for chosen in (reaches & np.isfinite(high - low), reaches & np.isinf(high - low)):
        w[places[chosen]] = kinks[chosen]
    np.maximum.at(w, places[np.isinf(high)], kinks[np.isinf(high)])
    np.minimum.at(w, places[np.isinf(low)], kinks[np.isinf(low)])
    return normal if np.array_equal(w, normal.w) else of_features(presolved, w + 0.0, normal.coef, None)
