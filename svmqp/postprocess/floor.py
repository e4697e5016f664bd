"""The floor of the relative gap. No bounds on an optimum of 0 are close beside it, so there a natural size stands in.

It serves only the model w = 0, and only where the optimum is shown to be 0, or to be 0 for rows within rounding of the
given ones. That is judged feature by feature, so that a large feature cannot hide what a small one shows.
"""

import math

import numpy as np

from svmqp.arrays import EPS, Array, Data, Vector, dense
from svmqp.dual.presolve import Presolved
from svmqp.dual.problem import FLOOR_SHARE
from svmqp.gram.rows import equilibrated, used_columns
from svmqp.gram.workspace import MOST_MONOMIALS
from svmqp.kernels.monomials import monomial_count, plain_monomials
from svmqp.postprocess.objectives import PrimalPoint
from svmqp.postprocess.weights import WeightVector
from svmqp.resources import batch_size
from svmqp.rounding import EXTENDED, TINY, compensated_sums_by

CANCELLED = 1024 * EPS  # of a sum's terms: what a backward stable solve on a few hundred free rows leaves of it
DUST = 64 * EPS  # of the largest coefficient


def gap_floor(primal: PrimalPoint, coef: Vector) -> float:
    presolved, normal = primal.presolved, primal.normal
    if normal.square or normal.square_error or not presolved.dual.gram.convex:
        return 0.0
    if presolved.dual.gap_floor is not None:
        return presolved.dual.gap_floor
    if not presolved.dual.is_homogeneous or primal.intercepts.any():
        return 0.0
    if not _vanishes(presolved, without_dust(coef)) and not _vanishes(presolved, coef):
        return 0.0
    lengths = np.sqrt(np.abs(presolved.workspace.gram(False).diagonal))[presolved.dual.rows]
    size = np.abs(coef) @ lengths
    if not size:  # the support rows are the origin, which has no size
        size = np.abs(coef).sum() * lengths.max()
    return max(FLOOR_SHARE * float(size**2), math.sqrt(TINY))


def is_negligible(primal: PrimalPoint, normal: WeightVector) -> bool:
    """Whether w = 0 is the better model: this one is no better, and the multipliers' own w is rounding."""
    dual = primal.presolved.dual
    if not dual.has_square:
        return dual.gap_floor is not None
    if not dual.gram.convex or not normal.coef.any():
        return False
    if dual.is_homogeneous:
        unresolved = normal.square_error + (CANCELLED * (np.abs(normal.coef) @ dual.magnitudes)) ** 2
        return bool(not primal.upper < 0 and min(normal.square, primal.normal.square) <= unresolved)
    if dual.gap_floor is None:
        return False
    most_loss = math.sqrt(abs(normal.square)) * dual.magnitudes.max() * dual.caps.sum() / 2  # that w can account for
    return bool(most_loss <= dual.gap_floor or normal.square <= normal.square_error)


def without_dust(coef: Vector) -> Vector:
    """A value that is 0 but for rounding would leave its row's features uncancelled."""
    return np.where(np.abs(coef) > DUST * np.abs(coef).max(), coef, 0.0)


def _vanishes(presolved: Presolved, coef: Vector) -> bool:
    """Whether Σ c·φ cancels to rounding in every feature."""
    workspace, dual = presolved.workspace, presolved.dual
    kernel, coef = workspace.kernel, np.ldexp(coef, -np.frexp(np.abs(coef).max())[1])
    merged, masses = compensated_sums_by(dual.rows, coef, dual.gram.size)[0], dual.by_row(np.abs(coef))
    if (np.abs(merged) <= CANCELLED * masses).all():
        return True
    support = np.flatnonzero(masses)
    merged, masses = merged[support], masses[support]
    if kernel.traits.has_monomials:
        return _features_cancel(presolved, workspace.rows[support], merged, masses)
    is_definite = workspace.is_checked and workspace.defect_bound(sharp=False) is None and dual.gram.diagonal.all()
    if not kernel.traits.is_opaque or is_definite:
        return False  # distinct rows are independent, or K cannot show that they are not
    step = batch_size(4 * len(support))
    for top in range(0, len(support), step):
        if not _cancel(dual.gram.block(support, support[top : top + step]), merged, masses):
            return False
    return True


def _features_cancel(presolved: Presolved, X: Data, coef: Vector, masses: Vector) -> bool:
    """Neither the scale of a feature matters nor, if there is a constant among the features, its origin."""
    kernel, X = presolved.workspace.kernel, used_columns(X)
    has_constant, is_balanced = kernel.traits.formula.coef0 > 0, presolved.dual.is_balanced
    if not X.shape[1]:
        return is_balanced or not has_constant
    if not kernel.traits.is_linear and monomial_count(kernel, X.shape[1]) > MOST_MONOMIALS:
        return False
    step = batch_size(6 * len(coef)) if kernel.traits.is_linear else X.shape[1]
    for left in range(0, X.shape[1], step):
        columns = dense(X[:, left : left + step])
        if is_balanced and (kernel.traits.is_linear or has_constant):
            columns = columns - columns[masses.argmax()]
        columns = equilibrated(columns)
        if not kernel.traits.is_linear:
            columns = np.column_stack([columns, np.ones(len(coef))]) if has_constant else columns
            columns = plain_monomials(columns, kernel.traits.formula.degree)
        if not _cancel(columns, coef, masses):
            return False
    return True


def _cancel(columns: Array, coef: Vector, masses: Vector) -> bool:
    columns = equilibrated(columns)
    return bool((np.abs(coef.astype(EXTENDED) @ columns) <= CANCELLED * (masses @ np.abs(columns))).all())
