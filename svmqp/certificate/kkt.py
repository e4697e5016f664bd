"""The certificate of a graded point, with a residual for each KKT condition."""

import math

import numpy as np

from svmqp.arrays import Vector, dot
from svmqp.certificate.bounds import Bounds


def infeasibility(bounds: Bounds, coef: Vector) -> tuple[float, float]:
    """How far `coef` is from its equalities and from its bounds, relative to its size."""
    dual = bounds.primal.presolved.dual
    off = max((abs(coef[part].sum() - total) for part, total in zip(dual.members, dual.totals, strict=True)), default=0)
    beyond = np.maximum(dual.low - coef, coef - dual.high).max(initial=0)
    return _ratio(off, max(np.abs(coef).sum(), np.abs(dual.totals).sum())), _ratio(beyond, np.abs(coef).max())


def kkt_residuals(bounds: Bounds, coef: Vector) -> dict[str, float]:
    primal, presolved = bounds.primal, bounds.primal.presolved
    dual, alpha = presolved.dual, presolved.signs * coef
    margin = presolved.signs * primal.residual.astype(float, copy=False)  # y·f − 1 for a classifier
    slack = np.zeros(dual.size) if presolved.is_hard else np.maximum(-margin, 0)
    objective = max(abs(primal.objective), bounds.floor)
    equalities, beyond = infeasibility(bounds, coef)
    spare = np.where(np.isfinite(presolved.upper), presolved.upper - alpha, 0)
    return {
        "stationarity_w": _stationarity(bounds),
        "stationarity_b": equalities,
        "stationarity_slack": _ratio(np.abs(dual.ridge * alpha - slack).max(), max(slack.max(), 1))
        if dual.has_ridge
        else 0.0,
        "primal_feasibility": float((-margin - slack).max(initial=0)),
        "dual_feasibility": beyond,
        "complementarity_margin": _ratio(np.abs(alpha * (margin + slack)).sum(), objective),
        "complementarity_slack": _ratio(np.abs(spare * slack).sum(), objective),
    }


def _stationarity(bounds: Bounds) -> float:
    """‖w − Σcφ‖ against the size of its terms."""
    dual, model, implied = bounds.primal.presolved.dual, bounds.primal.normal, bounds.implied
    terms = dot(np.abs(implied.coef), bounds.primal.presolved.magnitudes)
    if dual.gram.features is not None and model.w is not None and implied.w is not None:
        square = float(np.sum((model.w - implied.w) ** 2))
    else:
        square = 0.0 if model is implied else dot(model.coef - implied.coef, model.scores - implied.scores)
    return _ratio(math.sqrt(abs(square)), max(float(terms), math.sqrt(abs(model.square))))


def _ratio(value: float, scale: float) -> float:
    return float(value / scale) if scale else math.inf if value else 0.0
