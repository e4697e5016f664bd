"""A scaled residual for each KKT condition."""

import math

import numpy as np

from svmqp.arrays import Vector, dot
from svmqp.certificate.bounds import Bounds
from svmqp.dual.problem import DualProblem


def infeasibility(dual: DualProblem, coef: Vector) -> tuple[float, float]:
    """How far `coef` is from its equalities and from its bounds, relative to its size."""
    off = max((abs(coef[part].sum() - total) for part, total in zip(dual.members, dual.totals, strict=True)), default=0)
    beyond = np.maximum(dual.low - coef, coef - dual.high).max(initial=0)
    return _ratio(off, max(np.abs(coef).sum(), np.abs(dual.totals).sum())), _ratio(beyond, np.abs(coef).max())


@np.errstate(all="ignore")
def kkt_residuals(bounds: Bounds, coef: Vector) -> dict[str, float]:
    """A term that can take either sign is read on the side where its c is, or where its residual draws it."""
    dual, residual = bounds.primal.presolved.dual, bounds.primal.residual.astype(float, copy=False)
    equalities, beyond = infeasibility(dual, coef)
    if dual.has_offsets:
        dual, offsets = dual.about_zero()
        coef, residual = coef - offsets, residual + dual.ridge * offsets
    signs, caps = dual.sides, dual.caps
    if not signs.all():
        signs = np.where(signs, signs, np.where(np.where(coef, coef, -residual) < 0, -1, 1))
        caps = np.where(signs > 0, dual.high, -dual.low)
    alpha, margin = signs * coef, signs * residual  # the second is y·f − 1 for a classifier
    slack = np.maximum(-margin, 0)
    slack[dual.hard[np.isinf(caps[dual.hard])]] = 0
    excess, objective = margin + slack, max(abs(bounds.primal.objective), bounds.floor)
    spare = np.where(np.isfinite(caps) & (dual.ridge == 0), caps - alpha, 0)
    off_ridge = np.abs(dual.ridge * alpha - np.fmin(slack, dual.ridge * caps)).max() if dual.has_ridge else 0.0
    return {
        "stationarity_w": _stationarity(bounds),
        "stationarity_b": equalities,
        "stationarity_slack": _ratio(off_ridge, max(slack.max(), 1)),
        "primal_feasibility": float(-excess.min(initial=0) + 0.0),
        "dual_feasibility": beyond,
        "complementarity_margin": _ratio(dot(np.abs(alpha), np.abs(excess)), objective),
        "complementarity_slack": _ratio(dot(np.abs(spare), slack), objective),
    }


def _stationarity(bounds: Bounds) -> float:
    """‖w − Σcφ‖ against the size of its terms."""
    dual, model, implied = bounds.primal.presolved.dual, bounds.primal.normal, bounds.implied
    terms = dot(np.abs(implied.coef), bounds.primal.presolved.dual.magnitudes)
    if dual.gram.features is not None and model.w is not None and implied.w is not None:
        square = float(np.sum((model.w - implied.w) ** 2))
    elif model.on_rows is not None:
        square = model.square - 2 * dot(implied.coef, model.scores) + implied.square
    else:
        square = 0.0 if model is implied else dot(model.coef - implied.coef, model.scores - implied.scores)
    return _ratio(math.sqrt(abs(square)), max(float(terms), math.sqrt(abs(model.square))))


def _ratio(value: float, scale: float) -> float:
    return float(value / scale) if scale else math.inf if value else 0.0
