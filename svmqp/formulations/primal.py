"""The primal QP."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Data, Index, Vector, scaled_columns, scaled_rows, sums_by
from svmqp.dual.intercepts import midpoints, optimal_intercepts
from svmqp.dual.problem import DualPoint
from svmqp.errors import UnsupportedError
from svmqp.formulations.base import Formulation, checked
from svmqp.gram.workspace import cholesky_features
from svmqp.qp import Diagonal, MarginRows, QPResult, QuadraticProgram
from svmqp.resources import over_budget

KERNEL_PRIMAL_COPIES = 6  # n × n arrays: K, its factor, the signed rows, and the least that a solver adds


class Primal(Formulation):
    """min ½‖w‖² + Σ C_i ξ_i with one row of G for each variable of the dual, in the same order.

    The variables are w, then the intercepts (none, b, or two whose mean is b), then ξ unless the margin is hard.
    With a kernel, w weighs the columns of a pivoted Cholesky factor of K, or the monomials of a small polynomial.
    A linear `MulticlassMargin` has one w_k after another. For Crammer and Singer each training row has one ξ.

    Parameters
    ----------
    problem : Problem
        What to state. `solve` takes the formulation in its place.

    Raises
    ------
    InvalidProblemError
        If `problem` is not a problem.
    """

    name = "primal"

    def _build(self) -> QuadraticProgram:
        (dual, offsets), scales, (terms, signs) = self._program[0].about_zero(), self._scales, self._sides
        ridge, caps = dual.ridge[terms], np.where(signs > 0, dual.high[terms], -dual.low[terms])
        squared, priced = np.flatnonzero(ridge), np.flatnonzero(np.isfinite(caps))  # the rows with each kind of ξ
        slack = np.concatenate([squared, priced])
        is_identity = np.array_equal(slack, np.arange(len(terms)))
        A = np.where(dual.equalities()[:, terms], signs, 0.0)
        margins = MarginRows(self._signed_features(), A.T, slack=is_identity)
        G: Any = margins
        if (sums := self._program[1]) is not None:  # the terms of a sum share one ξ
            G = sparse.hstack([MarginRows(margins.features, A.T, slack=False).to_sparse(), -sums.T])
            priced = sums.indices[sums.indptr[:-1]]
        elif len(slack) and not is_identity:
            G = sparse.hstack([margins.to_sparse(), -sparse.eye_array(len(terms), format="csc")[:, slack]])
        d, groups, zeros = margins.features.shape[1], len(dual.totals), np.zeros
        curvature = [
            np.full(d, scales.l2),
            zeros(groups),
            1 / (scales.kernel_scale * ridge[squared]),
            zeros(len(priced)),
        ]
        price = [zeros(d), dual.totals / scales.coef, zeros(len(squared)), caps[priced] / scales.coef]
        if offsets.any():
            price[0] = -(signs * offsets[terms] / scales.coef)[: dual.size] @ margins.features[: dual.size]
            price[1] = price[1] - dual.equalities() @ offsets / scales.coef
        lb = np.concatenate([np.full(d + groups + len(squared), -np.inf), zeros(len(priced))])
        h = signs * dual.linear[terms] / scales.value
        return QuadraticProgram(Diagonal(np.concatenate(curvature)), np.concatenate(price), G, h, lb=lb)

    def _cvxpy_model(self) -> Any:
        from svmqp.formulations.modelling import primal_model

        return primal_model(self.qp, self._presolved, self._width, self.problem.kind)

    @cached_property
    def _sides(self) -> tuple[Index, Vector]:
        """The term and the sign of each row of G. A term that can take either sign has a second row, at the end."""
        dual = self._program[0].about_zero()[0]
        both = np.flatnonzero((dual.low < 0) & (dual.high > 0))
        signs = np.concatenate([np.where(dual.high > 0, 1.0, -1.0), -np.ones(len(both))])
        return np.concatenate([np.arange(dual.size), both]), signs

    def _signed_features(self) -> Data:
        dual, (terms, signs) = self._program[0], self._sides
        if not dual.has_square:
            return scaled_columns(scaled_rows(dual.gram.features.Z, dual.rows[terms], signs), self._scales.columns)
        gains = self._scales.feature_scale * signs
        if dual.gram.features is not None:
            return scaled_rows(dual.gram.features.Z, dual.rows[terms], gains)
        if not dual.gram.convex:
            raise UnsupportedError("A kernel that is not semidefinite has no primal. Use the dual, with 'native'.")
        rows, places = np.unique(dual.rows[terms], return_inverse=True)
        if reason := over_budget(KERNEL_PRIMAL_COPIES * len(rows) * dual.size):
            raise UnsupportedError(
                f"The kernel primal on {len(rows):,} distinct rows is refused: {reason}. "
                "Use the dual, with 'native' or 'working-set:cvxopt'."
            )
        return scaled_rows(cholesky_features(dual.gram, rows), places, gains)

    @property
    def _width(self) -> int:
        """That of w."""
        dual = self._program[0]
        slack = np.count_nonzero(self.qp.lb == 0) + np.count_nonzero(dual.ridge[self._sides[0]])
        return len(self.qp.q) - len(dual.totals) - int(slack)

    def _point(self, result: QPResult) -> DualPoint:
        x, scales, (terms, signs) = checked(result.x, "x", len(self.qp.q)), self._scales, self._sides
        alpha = checked(result.z, "z (the multipliers of Gx ≤ h, which a primal answer needs)", len(self.qp.h))
        w = x[: self._width] * (scales.value * scales.feature_scale)
        explicit = self._program[0].gram.features is not None
        offsets = self._program[0].about_zero()[1]
        coef = self._presolved.dual.with_slack(offsets + sums_by(terms, alpha * signs * scales.coef))
        return DualPoint(coef, w if explicit else None)

    def _multipliers(self, result: QPResult) -> Vector:
        return np.ravel(result.x)[self._width :][: len(self._program[0].totals)]

    def _start(self, coef: Vector) -> Vector:
        qp, dual, scales, (terms, signs) = self.qp, self._program[0], self._scales, self._sides
        d, groups, x = self._width, len(dual.totals), np.zeros(len(self.qp.q))
        offsets, coef = dual.about_zero()[1], coef[self._presolved.dual.is_multiplier]
        if dual.has_square:
            x[:d] = (-(qp.G.T @ (np.maximum(signs * (coef - offsets)[terms], 0) / scales.coef)) - qp.q)[:d] / scales.l2
        values = (signs * (qp.h - qp.G @ x))[: dual.size] * scales.value - dual.ridge * offsets
        x[d : d + groups] = midpoints(optimal_intercepts(dual, values)) / scales.value
        slack = -(qp.G.T @ np.maximum(qp.G @ x - qp.h, 0))  # each ξ covers the whole of what its row lacks
        return np.concatenate([x[: d + groups], slack[d + groups :]])
