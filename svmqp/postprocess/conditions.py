"""How a point meets the optimality conditions: their residuals, and the terms that lie on a kink."""

from typing import NamedTuple

import numpy as np

from svmqp import _core
from svmqp.arrays import EPS, Array, PerDual, Vector, dot
from svmqp.dual.problem import DualProblem
from svmqp.postprocess.bounds import Bounds
from svmqp.postprocess.weights import ROUNDING_LEVEL
from svmqp.solvers.active_set import identify_active_set


class Classes(NamedTuple):
    snapped: Vector  # c, with each term on the bound that it is taken to be on
    is_tight: Array  # whether each term is free, or has a residual that counts as 0
    tolerance: PerDual  # the largest for that


def kkt_residuals(bounds: Bounds, coef: Vector) -> Array:
    """Those that `results.answers.KKT` names, each scaled."""
    primal, size = bounds.primal, np.maximum(abs(bounds.primal.objective), bounds.floor)
    found = residuals_of(primal.presolved.dual, coef, primal.residual.astype(float, copy=False), size)
    return np.concatenate([np.asarray(_stationarity(bounds))[..., None], found], axis=-1)


def residuals_of(dual: DualProblem, coef: Vector, residual: Vector, objective: PerDual) -> Array:
    """All but the first, which needs w."""
    found = np.empty((*dual.blocks.shape, 6))
    _core.kkt_residuals(dual, coef, residual, objective, found)
    return found


def infeasibility(dual: DualProblem, coef: Vector) -> float:
    """How far `coef` is from its equalities or from its bounds, relative to its size."""
    return max(_core.infeasibility(dual, coef))


def classes_of(bounds: Bounds) -> Classes:
    """Of many duals, only an exact point has its classes."""
    primal, presolved, coef = bounds.primal, bounds.primal.presolved, bounds.point.coef
    dual, residual = presolved.dual, primal.residual.astype(float, copy=False)
    is_exact = not presolved.is_single or bool(bounds.point.exact)
    snapped = coef if is_exact else identify_active_set(dual, coef, residual + dual.ridge * coef)
    sizes = np.abs(dual.linear) + presolved.blocks.each(np.abs(primal.intercepts).max(axis=-1, initial=0).astype(float))
    noise = 4 * np.maximum(ROUNDING_LEVEL * (primal.normal.typical_error + EPS * sizes), primal.error)
    is_tight, tolerance = np.empty(dual.size, bool), np.empty(presolved.blocks.shape)
    _core.tight_terms(dual, snapped, residual, noise, is_exact, is_tight, tolerance)
    return Classes(snapped, is_tight, tolerance[()])


@np.errstate(all="ignore")
def _stationarity(bounds: Bounds) -> PerDual:
    """‖w − Σcφ‖ against the size of its terms."""
    presolved, model, implied = bounds.primal.presolved, bounds.primal.normal, bounds.implied
    if model is implied or (model.w is not None and model.w is implied.w):
        return np.zeros(presolved.blocks.shape)
    if not presolved.dual.has_square:
        square = implied.square
    elif model.w is not None and implied.w is not None:
        square = np.square(model.w - implied.w).sum(axis=-1)
    elif model.on_rows is not None:
        square = model.square - 2 * dot(implied.coef, model.scores) + implied.square
    else:
        square = presolved.blocks.dot(model.coef - implied.coef, (model.scores - implied.scores).astype(float))
    size = np.maximum(presolved.blocks.dot(np.abs(implied.coef), presolved.dual.magnitudes), np.sqrt(abs(model.square)))
    return np.where(square != 0, np.sqrt(abs(square)) / size, 0.0)
