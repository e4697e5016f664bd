"""Settles whether a hard margin exists before any solver is asked, since none can be trusted on it."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from svmqp.arrays import Data, Vector, dense, scaled_rows, sums_by
from svmqp.dispatch.rational import exact_witness
from svmqp.errors import NotSeparableError, UnsupportedError, Witness
from svmqp.formulations.frame import Frame
from svmqp.kernels.features import FeatureGram
from svmqp.kernels.functions import Linear, Polynomial, Radial
from svmqp.kernels.rows import explicit_features, monomial_count, movable_columns, shifted
from svmqp.kernels.space import cholesky_features
from svmqp.qp.active_set import active_set
from svmqp.qp.box import Box, Point
from svmqp.qp.pivoting import Budget
from svmqp.resources import over_budget

WORK = 60.0  # nominal seconds; undecided after them, the problem goes to the solver and the certificate judges
CLEARLY = 1e-9  # a gap between the classes' scores, relative to the largest, that rounding cannot explain
THROUGH_GRAM = 1e3  # wide features are solved through their Gram matrix, which leaves this many roundings in w
EXACT_CELLS = 600  # rows × features up to which rational arithmetic takes well under a second


def require_separable(frame: Frame, expired: Callable[[], bool]) -> None:
    """Raise `NotSeparableError` if the margin is hard and the classes' convex hulls meet."""
    if not frame.is_hard:
        return
    problem = frame.problem
    if not frame.box.gram.convex:
        raise UnsupportedError("A hard margin needs a positive semidefinite kernel. Use a finite C.")
    weights, distance = _contradiction(frame), 0.0
    if weights is None and not isinstance(problem.kernel, Radial) and (features := _features(frame)) is not None:
        weights = _meeting_point(features, frame.signs, problem.intercept, Budget(WORK, expired))
        if weights is not None and isinstance(problem.kernel, Linear):
            weights = _confirmed(features, frame.signs, problem.intercept, weights)
        if weights is not None:
            moved = _around(features, weights) if problem.intercept else features
            distance = float(np.linalg.norm(FeatureGram(moved).combine(weights * frame.signs)[0]))
    if weights is not None:
        rows = frame.rows[weights > 0]
        shown = ", ".join(map(str, rows[:12])) + ", …" * (len(rows) > 12)
        place = "their convex hulls meet" if problem.intercept else "none through the origin does"
        remedy = "a row has both labels. Use SoftMargin" if isinstance(problem.kernel, Radial) else None
        raise NotSeparableError(
            f"no hyperplane separates the classes: {place} (rows {shown}). "
            + (f"No kernel can, as {remedy}." if remedy else "Use SoftMargin, or a kernel such as RBF."),
            Witness(frame.by_row(weights), distance),
        )


def _contradiction(frame: Frame) -> Vector | None:
    """Equal rows with both labels."""
    rows, positive = frame.box.rows, frame.signs > 0
    shared = np.intersect1d(rows[positive], rows[~positive])
    if not len(shared):
        return None
    weights = np.zeros(len(rows))
    weights[[np.argmax((rows == shared[0]) & side) for side in (positive, ~positive)]] = 1
    return weights if frame.problem.intercept else weights / 2


def _features(frame: Frame) -> Data | None:
    """φ of each row in use, or None if that would not fit."""
    kernel, X, n = frame.problem.kernel, frame.problem.X, frame.box.size
    if isinstance(kernel, Linear):
        return X[frame.rows]
    if isinstance(kernel, Polynomial) and kernel.coef0 >= 0:
        count = monomial_count(kernel, X.shape[1])
        if count <= max(n, 2000) and not over_budget(8 * count * n):
            return explicit_features(kernel, X[frame.rows])
        # K cannot show that fewer rows than monomials are dependent: its rounding would fake it.
        return None
    return None if over_budget(6 * n * n) else cholesky_features(frame.box.gram, frame.box.rows)


def _meeting_point(features: Data, signs: Vector, intercept: bool, budget: Budget) -> Vector | None:
    """The nearest points of the hulls, if they coincide to rounding even when seen from one of their own rows."""
    weights = np.zeros(len(signs))
    for _ in range(1 + intercept):
        Z = _equilibrated(_around(features, weights) if intercept else features)
        gram, n = FeatureGram(scaled_rows(Z, np.arange(len(signs)), signs)), len(signs)
        group, totals = ((signs < 0).astype(np.intp), np.ones(2)) if intercept else (np.zeros(n, np.intp), np.ones(1))
        box = Box(gram, np.arange(n), np.zeros(n), np.zeros(n), np.full(n, np.inf), np.zeros(n), group, totals)

        def separated(scores: Vector, box: Box = box) -> bool:
            return bool(sum(scores[part].min() for part in box.members) > CLEARLY * np.abs(scores).max())

        with np.errstate(all="ignore"):
            end = active_set(box, Point(box.feasible(weights)), budget, separated)
        weights = box.feasible(end.coef)
        w, error = gram.combine(weights)
        if np.linalg.norm(w) > THROUGH_GRAM * np.linalg.norm(error) or (end.w is not None and end.w.any()):
            return None
    return weights


def _around(features: Data, weights: Vector) -> Data:
    centre, columns = np.zeros(features.shape[1]), movable_columns(features)
    centre[columns] = dense(features[[weights.argmax()]])[0, columns]
    return shifted(features, centre)


def _equilibrated(Z: Data) -> Data:
    """Separability does not depend on the scale of a feature."""
    gains = np.ldexp(1.0, -np.frexp(np.ravel(dense(abs(Z).max(axis=0))))[1])
    return Z @ sparse.diags_array(gains) if sparse.issparse(Z) else Z * gains


def _confirmed(X: Data, signs: Vector, intercept: bool, weights: Vector) -> Vector | None:
    """Small problems are decided exactly, so that hulls one rounding error apart are not said to meet."""
    if X.shape[0] * X.shape[1] > EXACT_CELLS:
        return weights
    for rows in (np.flatnonzero(weights), np.arange(len(signs))):
        if (exact := exact_witness(dense(X[rows]), signs[rows], intercept)) is not None:
            return sums_by(rows, exact, len(signs))
    return None
