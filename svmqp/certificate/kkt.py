"""The certificate of a graded point, with a residual for each KKT condition."""

import math

import numpy as np

from svmqp.arrays import Vector, dot
from svmqp.certificate.bounds import Grade
from svmqp.engine.features import FeatureGram


def infeasibility(graded: Grade, coef: Vector) -> tuple[float, float]:
    """How far `coef` is from its equalities and from its bounds, relative to its size."""
    box = graded.fit.frame.box
    off = max((abs(coef[part].sum() - total) for part, total in zip(box.members, box.totals, strict=True)), default=0)
    beyond = np.maximum(box.low - coef, coef - box.high).max(initial=0)
    return _ratio(off, max(np.abs(coef).sum(), np.abs(box.totals).sum())), _ratio(beyond, np.abs(coef).max())


def kkt_residuals(graded: Grade, coef: Vector) -> dict[str, float]:
    fit, frame = graded.fit, graded.fit.frame
    box, alpha = frame.box, frame.signs * coef
    margin = frame.signs * fit.residual.astype(float, copy=False)  # y·f − 1 for a classifier
    slack = np.zeros(box.size) if frame.is_hard else np.maximum(-margin, 0)
    objective = max(abs(fit.objective), graded.floor)
    equalities, bounds = infeasibility(graded, coef)
    spare = np.where(np.isfinite(frame.upper), frame.upper - alpha, 0)
    return {
        "stationarity_w": _stationarity(graded),
        "stationarity_b": equalities,
        "stationarity_slack": _ratio(np.abs(box.ridge * alpha - slack).max(), max(slack.max(), 1))
        if box.has_ridge
        else 0.0,
        "primal_feasibility": float((-margin - slack).max(initial=0)),
        "dual_feasibility": bounds,
        "complementarity_margin": _ratio(np.abs(alpha * (margin + slack)).sum(), objective),
        "complementarity_slack": _ratio(np.abs(spare * slack).sum(), objective),
    }


def _stationarity(graded: Grade) -> float:
    """‖w − Σβφ‖ against the size of its terms."""
    box, model, implied = graded.fit.frame.box, graded.fit.normal, graded.implied
    terms = dot(np.abs(implied.coef), graded.fit.frame.magnitudes)
    if isinstance(box.gram, FeatureGram) and model.w is not None and implied.w is not None:
        square = float(np.sum((model.w - implied.w) ** 2))
    else:
        square = 0.0 if model is implied else dot(model.coef - implied.coef, model.scores - implied.scores)
    return _ratio(math.sqrt(abs(square)), max(float(terms), math.sqrt(abs(model.square))))


def _ratio(value: float, scale: float) -> float:
    return float(value / scale) if scale else math.inf if value else 0.0
