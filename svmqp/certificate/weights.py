"""A vector w of feature space as the certificate sees it: its scores and its length, each with a bound on its error."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import linalg, sparse

from svmqp.arrays import Array, Index, Vector, dot, exact_sum, sums_by
from svmqp.certificate.allowances import expansion_spacing, product_error
from svmqp.dual.presolve import Presolved
from svmqp.engine.extended import ExtendedFeatures
from svmqp.engine.functionals import FunctionalSpace, absolute
from svmqp.engine.gram import KernelGram
from svmqp.rounding import EXTENDED, EXTENDED_UNIT, MARGIN, TINY, UNIT, compensated_sums_by, rounding, summed


@dataclass(frozen=True)
class Extended:
    """Asks for extended precision. A kernel gets it on the support and on these terms, until time has `expired`."""

    terms: Index
    expired: Callable[[], bool]


@dataclass(frozen=True, eq=False)
class WeightVector:
    """`scores` are w·(φ − centre) for each term, and `shift` is w·centre. `square` is ‖w‖².

    An error is a bound, but for `typical_error`. A spacing is how far a value can move if every number that w
    is stored as rounds once.
    """

    scores: Array
    error: Vector
    typical_error: Vector
    spacing: Vector
    square: float
    square_error: float
    square_spacing: float
    shift: Any
    shift_error: float
    coef: Vector  # for each term; they give w if there are no explicit features
    w: Vector | None
    distance: float = 0.0  # from `w` to the vector itself, at most
    on_rows: Vector | None = None  # coefficients for the workspace's rows, which then give w in place of `coef`

    @classmethod
    def zero(cls, presolved: Presolved) -> "WeightVector":
        zeros, gram = np.zeros(presolved.dual.size), presolved.dual.gram
        w = np.zeros(gram.features.width) if gram.features is not None else None
        return cls(zeros, zeros, zeros, zeros, 0.0, 0.0, 0.0, 0.0, 0.0, zeros, w)

    def times(self, factor: float) -> "WeightVector":
        """A square is multiplied twice, since factor² alone may underflow and lose its digits."""
        scores, square, shift = factor * self.scores, factor * (factor * self.square), factor * self.shift
        return WeightVector(
            scores,
            factor * (self.error + self.spacing) + rounding(1, scores) * np.abs(scores),
            factor * self.typical_error,
            factor * self.spacing,
            square,
            factor * (factor * (self.square_error + self.square_spacing)) + rounding(2) * abs(square) + TINY,
            factor * (factor * self.square_spacing),
            shift,
            factor * self.shift_error + UNIT * abs(float(shift)),
            factor * self.coef,
            None if self.w is None else factor * self.w,
            factor * self.distance,
        )


def of_features(presolved: Presolved, w: Vector, coef: Vector, extended: Extended | None) -> WeightVector:
    """This very w, for explicit features.

    A score sums a row's products. Each entry of Z has rounded in the centring and, before that, as a feature, whose
    size is at most |Z| + |centre|.
    """
    gram, rows = presolved.dual.gram.features, presolved.dual.rows
    if not w.any():
        return replace(WeightVector.zero(presolved), coef=coef)
    features = _features(presolved, extended)
    scores, terms = features.scores_and_terms(w)
    sizes = np.abs(w)
    off_centre = float(np.abs(gram.centre) @ sizes)
    error = product_error(features.row_length + features.feature_roundings, rounding(1, scores), terms, sizes.sum())
    error += rounding(features.feature_roundings, scores) * off_centre + gram.score_errors(w)
    square, square_error = summed(w * w)
    shift = gram.centre.astype(scores.dtype, copy=False) @ w
    shift_error = rounding(np.count_nonzero(gram.centre), scores) * off_centre
    square_error += UNIT * square + TINY
    by_term = scores[rows], error[rows], gram.typical_error(w, terms)[rows], (UNIT * terms)[rows]
    return WeightVector(*by_term, square, square_error, rounding(2) * square, shift, shift_error, coef, w)


def of_coefficients(
    presolved: Presolved, coef: Vector, extended: Extended | None, *, literal: bool = False
) -> tuple[WeightVector, WeightVector]:
    """Σ c·φ as a model stores it, and Σ c·φ itself. They differ for explicit features, where w is stored rounded.

    Centring takes Σc·centre from w, which is nothing if c is feasible. With `literal` it is put back.
    """
    gram = presolved.dual.gram.features
    if not coef.any():
        return (zero := WeightVector.zero(presolved)), zero
    if gram is None and isinstance(presolved.workspace, FunctionalSpace):
        counts = np.bincount(presolved.rows, coef != 0, presolved.workspace.size)
        row_error = rounding(np.maximum(counts - 1, 0)) * presolved.by_row(np.abs(coef))
        return (expansion := _at_points(presolved, coef, presolved.by_row(coef), row_error, extended)), expansion
    merged, merge_error = _merged(presolved, coef)
    if gram is None:
        return (expansion := _expansion(presolved, coef, merged, merge_error, extended)), expansion
    features = _features(presolved, extended)
    w, terms, roundings = features.combination(merged)
    mass, centre = float(np.abs(merged).sum()), np.abs(gram.centre)
    w_error = product_error(roundings + features.feature_roundings, rounding(1, w), terms, mass)
    w_error += rounding(features.feature_roundings, w) * mass * centre + gram.combination_errors(merged)
    if merge_error is not None:
        w_error += gram.absolute_combination(merge_error)
    if literal:
        restored = exact_sum(coef) * gram.centre
        w = w + restored
        w_error += rounding(2) * np.abs(restored) + rounding(1, w) * np.abs(w).astype(float)
    rounded = w.astype(float)
    w_error += np.abs(w - rounded).astype(float)
    stored = of_features(presolved, rounded, coef, extended)
    distance = float(linalg.norm(w_error, check_finite=False))  # BLAS scales, so that no square underflows
    true = replace(
        stored,
        error=stored.error + presolved.dual.magnitudes * distance,
        square_error=stored.square_error + float((2 * np.abs(rounded) + w_error) @ w_error) + TINY,
        shift_error=stored.shift_error + float(centre @ w_error),
        distance=distance,
    )
    return stored, true


def of_rows(presolved: Presolved, on_rows: Vector, coef: Vector, extended: Extended | None) -> WeightVector:
    """From a coefficient for each row of an uncentred workspace without explicit features, however terms share it."""
    return replace(_at_points(presolved, coef, on_rows, np.zeros(len(on_rows)), extended), on_rows=on_rows)


def _at_points(
    presolved: Presolved, coef: Vector, on_rows: Vector, row_error: Vector, extended: Extended | None
) -> WeightVector:
    """A model stores combinations as coefficients of their points, where much cancels. So it is bounded there."""
    workspace, dual, count = presolved.workspace, presolved.dual, presolved.workspace.X.shape[0]
    if isinstance(workspace, FunctionalSpace):
        M, base, gram = workspace.on_distinct, workspace.base, workspace.base.gram(False)
        stored_error = MARGIN * workspace.storing_error(on_rows) + workspace.reach_of(row_error)
    else:
        M, base, gram, stored_error = sparse.csr_array((0, dual.gram.size)), workspace, dual.gram, row_error
    assert isinstance(gram, KernelGram)
    merged, merge_error = compensated_sums_by(workspace.index[:count], workspace.at_points(on_rows), gram.size)
    merge_error += sums_by(workspace.index[:count], stored_error, gram.size)
    scores, error, typical_error = gram.matvec_with_bound(merged)
    if extended is not None:
        finer, error = base.extended_scores(gram, np.arange(gram.size), merged, extended.expired)
        scores = finer.astype(float)
        error += UNIT * np.abs(scores)
    square, square_error, error = _square(gram, merged, merge_error, scores, error)
    sizes, lengths = absolute(M), np.diff(M.indptr)
    in_sums = (rounding(2) + EXTENDED_UNIT * lengths) * (sizes @ np.abs(scores))  # the weight, and back to float64
    scores = np.append(scores, (M @ scores.astype(EXTENDED)).astype(float))[dual.rows]
    error = np.append(error, MARGIN * (sizes @ error) + in_sums)[dual.rows] + TINY
    typical_error = np.append(typical_error, sizes @ typical_error)[dual.rows]
    moved = rounding(3) * dot(np.abs(coef), dual.magnitudes)  # if each c rounds, and the model is stored anew
    square_spacing = moved * (2 * math.sqrt(abs(square) + square_error) + moved)
    spacing = moved * dual.magnitudes
    return WeightVector(
        scores, error, typical_error, spacing, square, square_error, square_spacing, 0.0, 0.0, coef, None
    )


def _square(
    gram: KernelGram, merged: Vector, merge_error: Vector | None, scores: Array, error: Vector
) -> tuple[float, float, Vector]:
    """cᵀKc and its error, and the error of the scores with that of the coefficients added."""
    heights = np.abs(scores).astype(float, copy=False)
    square, square_error = summed(merged * scores)
    square_error += dot(np.abs(merged), error + rounding(1, scores) * heights) + TINY
    if merge_error is not None:
        moved = dot(merge_error, gram.magnitudes)
        square_error += 2 * dot(merge_error, heights + error) + moved * moved
        error = error + moved * gram.magnitudes
    return square, square_error, error


def _features(presolved: Presolved, extended: Extended | None) -> Any:
    gram, workspace = presolved.dual.gram.features, presolved.workspace
    return gram if extended is None else ExtendedFeatures(workspace.kernel, workspace.rows, gram.centre)


def _merged(presolved: Presolved, coef: Vector) -> tuple[Vector, Vector | None]:
    """The coefficient of each row of the Gram matrix, and its error where it is a sum."""
    dual = presolved.dual
    if presolved.one_term_a_row and presolved.stated.size == dual.gram.size:
        return dual.by_row(coef), None
    merged, error = compensated_sums_by(dual.rows, coef, dual.gram.size)
    if not presolved.one_term_a_row:  # a model stores the sum over the terms of each training row, rounded
        stored_error = compensated_sums_by(presolved.rows, coef, presolved.workspace.size)[1]
        error += np.bincount(presolved.workspace.index, stored_error, dual.gram.size)
    return merged, error


def _expansion(
    presolved: Presolved, coef: Vector, merged: Vector, merge_error: Vector | None, extended: Extended | None
) -> WeightVector:
    gram, rows = presolved.dual.gram, presolved.dual.rows
    assert isinstance(gram, KernelGram)
    m, sizes, anchor = gram.magnitudes, np.abs(merged), gram.anchor
    scores, error, typical_error = gram.matvec_with_bound(merged)
    # Where Σc = 0 a model may predict with K − 1 in place of K, and what is left of Σc then counts.
    leftover = abs(exact_sum(coef)) if presolved.centred and presolved.workspace.kernel._is_radial else 0.0
    shift, shift_error = 0.0, 0.0
    if anchor is not None:
        shift = float(anchor @ merged)
        shift_error = UNIT * (gram.errors[0] ** 2 + np.count_nonzero(merged) * m[0] ** 2) * float(sizes.sum())
    if extended is not None:
        chosen = np.union1d(np.append(rows[extended.terms], 0), np.flatnonzero(merged))
        finer, finer_error = presolved.workspace.extended_scores(gram, chosen, merged, extended.expired)
        if anchor is not None:  # the first row is the anchor
            shift, shift_error = finer[0], float(finer_error[0])
            finer = finer - shift
            finer_error += shift_error + leftover * m[0] ** 2 + rounding(1, finer) * np.abs(finer).astype(float)
        scores = scores.astype(EXTENDED)
        scores[chosen], error[chosen] = finer, finer_error
    square, square_error, error = _square(gram, merged, merge_error, scores, error)
    heights = np.abs(scores).astype(float, copy=False)
    stored = np.abs(coef)
    moved = UNIT * dot(stored, presolved.dual.magnitudes)
    square_spacing = expansion_spacing(dot(stored, (heights + error)[rows]), moved)
    if anchor is not None:  # w has the part Σc·φ(anchor) too, which a few roundings of c can enlarge
        reach = leftover + rounding(3) * float(stored.sum())
        square_error += reach * (reach + 2 * (abs(float(shift)) + shift_error))
    error = (error + leftover * m**2)[rows] + (shift_error + TINY)
    spacing = moved * presolved.dual.magnitudes
    return WeightVector(
        scores[rows], error, typical_error[rows], spacing, square, square_error, square_spacing, shift, 0.0, coef, None
    )
