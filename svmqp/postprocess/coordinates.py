"""Terms on one coordinate of w, as of bounds and of the L1 penalty, which floats can meet exactly."""

import numpy as np

from svmqp.arrays import EPS, Index, Vector
from svmqp.dual.presolve import Presolved
from svmqp.postprocess.weights import WeightVector, of_features

DUST = 64 * EPS


def coordinate_terms(presolved: Presolved) -> tuple[Index, Index]:
    """Those terms, and the coordinate of each."""
    if not presolved.has_functionals:
        return np.empty(0, np.intp), np.empty(0, np.intp)
    coordinates = presolved.workspace.coordinates[presolved.rows]  # type: ignore[attr-defined]
    terms = np.flatnonzero(coordinates >= 0)
    return terms, coordinates[terms]


def on_kinks(presolved: Presolved, normal: WeightVector, coef: Vector) -> WeightVector:
    """A coordinate goes to its kink if its multiplier has room to take it there, and then inside its bounds."""
    terms, places = coordinate_terms(presolved)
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
