"""A vector w of feature space as the certificate sees it: its scores and its length, each with a bound on its error.

The same lines serve one dual and many: see blocks.py.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Array, Index, PerDual, Vector, dot, exact_sum, sums_by
from svmqp.blocks import ONE, Blocks
from svmqp.deadline import Deadline
from svmqp.dual.presolve import Presolved
from svmqp.gram.extended import ExtendedFeatures
from svmqp.gram.functionals import FunctionalSpace, absolute
from svmqp.gram.matrix import KernelGram
from svmqp.rounding import EXTENDED, EXTENDED_UNIT, MARGIN, TINY, UNIT, compensated_sums_by, rounding

ROUNDING_LEVEL = 64  # times the typical rounding of a score: what a solver may leave on a row of the margin


@dataclass(frozen=True)
class Extended:
    """Asks for extended precision. A kernel gets it on the support and on these terms, until the deadline."""

    terms: Index
    deadline: Deadline


@dataclass(frozen=True, eq=False)
class WeightVector:
    """`scores` are w·(φ − centre) for each term, and `shift` is w·centre. `square` is ‖w‖².

    An error is a bound, but for `typical_error`. A spacing is how far a value can move if every number that w
    is stored as rounds once. `all_scores` are in float64, for each of the presolved `entries`.
    """

    all_scores: Vector
    scores: Array
    error: Vector
    typical_error: Vector
    spacing: Vector
    square: PerDual
    square_error: PerDual
    square_spacing: PerDual
    shift: PerDual
    shift_error: PerDual
    coef: Vector  # for each term; they give w if there are no explicit features
    w: Array | None
    distance: PerDual = 0.0  # from `w` to the vector itself, at most
    on_rows: Vector | None = None  # coefficients for the workspace's rows, which then give w in place of `coef`

    @classmethod
    def zero(cls, presolved: Presolved) -> "WeightVector":
        zeros, gram, none = np.zeros(presolved.dual.size), presolved.dual.gram, np.zeros(presolved.blocks.shape)[()]
        w = np.zeros((*presolved.blocks.shape, gram.features.width)) if gram.features is not None else None
        all_scores = np.zeros(gram.size) if presolved.is_single else zeros
        return cls(all_scores, zeros, zeros, zeros, zeros, none, none, none, none, none, zeros, w)

    def times(self, factor: PerDual, blocks: Blocks = ONE) -> "WeightVector":
        """A factor of 1 changes nothing. A square is multiplied twice, since factor² alone may underflow."""
        each, rounds = blocks.each(factor), factor != 1
        scores, square, shift = each * self.scores, factor * (factor * self.square), factor * self.shift
        in_square = factor * (factor * self.square_spacing) + rounding(2) * abs(square) + TINY
        return WeightVector(
            each * self.all_scores,
            scores,
            each * self.error + blocks.each(rounds) * (each * self.spacing + rounding(1, scores) * _sizes(scores)),
            each * self.typical_error,
            each * self.spacing,
            square,
            factor * (factor * self.square_error) + rounds * in_square,
            factor * (factor * self.square_spacing),
            shift,
            factor * self.shift_error + rounds * UNIT * _sizes(shift),
            each * self.coef,
            None if self.w is None else _by_feature(factor) * self.w,
            factor * self.distance,
        )


def product_error(count: PerDual, unit: float, terms: Array, mass: PerDual) -> Array:
    """Of Zw or Zᵀc, whose `count` products have the sizes `terms` in all. Z rounded once, and each may underflow."""
    return (count + 1) * unit * terms + TINY * (1 + mass)


def of_features(presolved: Presolved, w: Array, coef: Vector, extended: Extended | None) -> WeightVector:
    """This very w, for explicit features.

    A score sums a row's products. Each entry of Z has rounded in the centring and, before that, as a feature, whose
    size is at most |Z| + |centre|.
    """
    gram, rows, blocks = presolved.dual.gram.features, presolved.entries.of_terms, presolved.blocks
    if not w.any():
        return replace(WeightVector.zero(presolved), coef=coef)
    features, sizes = _features(presolved, extended), np.abs(w)
    scores, terms = features.scores_and_terms(w)
    unit, off_centre = rounding(1, scores), _inner(sizes, np.abs(gram.centre))
    error = product_error(features.row_length + gram.feature_roundings, unit, terms, blocks.each(sizes.sum(axis=-1)))
    error += blocks.each(gram.feature_roundings * unit * off_centre) + gram.score_errors(w)
    square, square_error = (ONE if w.ndim == 1 else Blocks(np.arange(0, w.size + 1, gram.width))).summed(w * w)
    square_error += UNIT * square + TINY
    shift = _inner(w, gram.centre.astype(scores.dtype, copy=False))
    shift_error = np.count_nonzero(gram.centre) * unit * off_centre
    by_term = scores[rows], error[rows], gram.typical_error(w, terms, blocks)[rows], UNIT * terms[rows]
    all_scores = scores.astype(float, copy=False)
    return WeightVector(all_scores, *by_term, square, square_error, rounding(2) * square, shift, shift_error, coef, w)


def of_coefficients(
    presolved: Presolved, coef: Vector, extended: Extended | None, *, literal: bool = False
) -> tuple[WeightVector, WeightVector]:
    """Σ c·φ as a model stores it, and Σ c·φ itself. They differ for explicit features, where w is stored rounded.

    Centring takes Σc·centre from w, which is nothing if c is feasible. With `literal` it is put back.
    """
    gram, blocks = presolved.dual.gram.features, presolved.blocks
    if not coef.any():
        return (zero := WeightVector.zero(presolved)), zero
    if gram is None and isinstance(presolved.workspace, FunctionalSpace):
        counts = np.bincount(presolved.rows, coef != 0, presolved.workspace.size)
        row_error = rounding(np.maximum(counts - 1, 0)) * presolved.by_row(np.abs(coef))
        return (expansion := _at_points(presolved, coef, presolved.by_row(coef), row_error, extended)), expansion
    merged, merge_error = merged_by_entry(presolved, coef)
    if gram is None:
        return (expansion := _expansion(presolved, coef, merged, merge_error, extended)), expansion
    w, terms, roundings = _features(presolved, extended).combination(merged)
    w_error = combination_error(presolved, merged, merge_error, (w, terms, roundings))
    unit, centre = rounding(1, w), np.abs(gram.centre)
    if literal:
        restored = exact_sum(coef) * gram.centre
        w = w + restored
        w_error += rounding(2) * np.abs(restored) + unit * _sizes(w)
    rounded = w.astype(float, copy=False)
    if extended is not None:
        w_error += _sizes(w - rounded)
    stored, largest = of_features(presolved, rounded, coef, extended), w_error.max(axis=-1)
    distance = largest * np.sqrt(np.square(w_error / _by_feature(largest)).sum(axis=-1))  # so that no square underflows
    true = replace(
        stored,
        error=stored.error + presolved.dual.magnitudes * blocks.each(distance),
        square_error=stored.square_error + _inner(2 * np.abs(rounded) + w_error, w_error) + TINY,
        shift_error=stored.shift_error + _inner(w_error, centre),
        distance=distance,
    )
    return stored, true


def combination_error(
    presolved: Presolved, merged: Vector, merge_error: Vector | None, combination: tuple[Array, Array, PerDual]
) -> Array:
    """Of each entry of Zᵀc, given with the sizes of its terms and the roundings of its sum."""
    gram, (w, terms, roundings) = presolved.dual.gram.features, combination
    unit, mass = rounding(1, w), _by_feature(presolved.blocks.sum(np.abs(merged)))
    error = product_error(_by_feature(roundings) + gram.feature_roundings, unit, terms, mass)
    error += gram.combination_errors(merged)
    if gram.feature_roundings:
        error += gram.feature_roundings * unit * mass * np.abs(gram.centre)
    return error if merge_error is None else error + gram.absolute_combination(merge_error)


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
        finer, error = base.extended_scores(gram, np.arange(gram.size), merged, extended.deadline)
        scores = finer.astype(float)
        error += UNIT * np.abs(scores)
    square, square_error, error = _square(gram, merged, merge_error, scores, error, ONE)
    sizes, lengths = absolute(M), np.diff(M.indptr)
    in_sums = (rounding(2) + EXTENDED_UNIT * lengths) * (sizes @ np.abs(scores))  # the weight, and back to float64
    scores = np.append(scores, (M @ scores.astype(EXTENDED)).astype(float))
    error = np.append(error, MARGIN * (sizes @ error) + in_sums)[dual.rows] + TINY
    typical_error = np.append(typical_error, sizes @ typical_error)[dual.rows]
    moved = rounding(3) * dot(np.abs(coef), dual.magnitudes)  # if each c rounds, and the model is stored anew
    square_spacing = moved * (2 * math.sqrt(abs(square) + square_error) + moved)
    spacing = moved * dual.magnitudes
    return WeightVector(
        scores,
        scores[dual.rows],
        error,
        typical_error,
        spacing,
        square,
        square_error,
        square_spacing,
        0.0,
        0.0,
        coef,
        None,
    )


def _square(
    gram: Any, merged: Vector, merge_error: Vector | None, scores: Array, error: Vector, blocks: Blocks
) -> tuple[PerDual, PerDual, Vector]:
    """cᵀKc and its error, and the error of the scores with that of the coefficients added."""
    heights = _sizes(scores)
    square, square_error = blocks.summed(merged * scores)
    square_error += blocks.dot(np.abs(merged), error + rounding(1, scores) * heights) + TINY
    if merge_error is not None:
        moved = dot(merge_error, gram.magnitudes)
        square_error += 2 * dot(merge_error, heights + error) + moved * moved
        error = error + moved * gram.magnitudes
    return square, square_error, error


def _features(presolved: Presolved, extended: Extended | None) -> Any:
    gram, workspace = presolved.entries.gram, presolved.workspace
    return gram if extended is None else ExtendedFeatures(workspace.kernel, workspace.rows, gram.centre)


def merged_by_entry(presolved: Presolved, coef: Vector) -> tuple[Vector, Vector | None]:
    """The coefficient of each of the entries, and its error where it is a sum."""
    dual = presolved.dual
    if presolved.one_term_a_row and isinstance(presolved.entries.of_terms, slice):
        return coef, None
    merged, error = compensated_sums_by(dual.rows, coef, dual.gram.size)
    if not presolved.one_term_a_row:  # a model stores the sum over the terms of each training row, rounded
        stored_error = compensated_sums_by(presolved.rows, coef, presolved.workspace.size)[1]
        error += np.bincount(presolved.workspace.index, stored_error, dual.gram.size)
    return merged, error if error.any() else None


def _expansion(
    presolved: Presolved, coef: Vector, merged: Vector, merge_error: Vector | None, extended: Extended | None
) -> WeightVector:
    (gram, rows), blocks, lengths = presolved.entries, presolved.blocks, presolved.dual.magnitudes
    scores, error, typical_error = gram.matvec_with_bound(merged)
    all_scores, stored = scores, np.abs(coef)
    leftover = shift = shift_error = np.zeros(blocks.shape)[()]
    if presolved.centred and presolved.workspace.kernel.traits.is_radial:
        # Where Σc = 0 a model may predict with K − 1 in place of K, and what is left of Σc then counts.
        total, total_error = blocks.summed(coef)
        leftover = abs(total) + total_error
    if gram.anchor is not None:  # then all its rows have one magnitude and one error
        shift, in_anchor = blocks.dot(gram.anchor, merged), gram.errors[0] ** 2 + blocks.count(merged) * lengths[0] ** 2
        shift_error = UNIT * in_anchor * blocks.sum(np.abs(merged))
    if extended is not None:
        chosen = np.union1d(np.append(presolved.dual.rows[extended.terms], 0), np.flatnonzero(merged))
        finer, finer_error = presolved.workspace.extended_scores(gram, chosen, merged, extended.deadline)
        if gram.anchor is not None:  # the first row is the anchor
            shift, shift_error = finer[0], finer_error[0]
            finer = finer - shift
            finer_error += shift_error + leftover * lengths[0] ** 2 + rounding(1, finer) * _sizes(finer)
        scores = scores.astype(EXTENDED)
        scores[chosen], error[chosen] = finer, finer_error
        all_scores = scores.astype(float)
    square, square_error, error = _square(gram, merged, merge_error, scores, error, blocks)
    scores, error = scores[rows], error[rows]
    moved = UNIT * blocks.dot(stored, lengths)  # how far w goes if each c rounds once
    square_spacing = 2 * UNIT * blocks.dot(stored, _sizes(scores) + error) + moved * moved
    if gram.anchor is not None:  # w has the part Σc·φ(anchor) too, which a few roundings of c can enlarge
        reach = leftover + rounding(3) * blocks.sum(stored)
        square_error += reach * (reach + 2 * (_sizes(shift) + shift_error))
    error = error + blocks.each(leftover) * lengths**2 + blocks.each(shift_error + TINY)
    by_term = scores, error, typical_error[rows], blocks.each(moved) * lengths
    return WeightVector(all_scores, *by_term, square, square_error, square_spacing, shift, 0.0, coef, None)


def _sizes(values: Any) -> Any:
    """In float64."""
    return np.abs(values).astype(float, copy=False)


def _by_feature(numbers: PerDual) -> Array:
    """Each dual's number, to go with every feature of its w."""
    return np.asarray(numbers)[..., None]


def _inner(a: Array, b: Array) -> PerDual:
    """Over the features."""
    return np.einsum("...j,...j->...", a, b)
