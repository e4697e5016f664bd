"""The certificate of a small dual, compiled. It sums what objectives.py and weights.py sum, for the same allowances.

It knows the ordinary case only: a kernel that is semidefinite by a theorem, and the model w = Σc·φ. No option here lets
the compiler reorder a sum.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from svmqp.arrays import EPS, Array, Index, Vector
from svmqp.certificate import allowances
from svmqp.compiling import compiled_part
from svmqp.engine.gram import ROUNDINGS
from svmqp.rounding import TINY, UNIT

for _formula in vars(allowances).values():
    if getattr(_formula, "__module__", None) == allowances.__name__:
        register_jitable(_formula)


class SmallPoint(NamedTuple):
    """The `TERM` records of one dual with c and the scores, and room for what is derived for each term."""

    terms: Array
    totals: Vector
    coef: Vector
    scores: Vector
    error: Vector  # of the scores, and then of the residuals
    spacing: Vector
    summands: Vector


class CompressedRows(NamedTuple):
    """The rows Z of a linear kernel, as CSR has them. Dense rows need no `columns`."""

    starts: Index
    columns: Array
    values: Vector


class SquareErrors(NamedTuple):
    """Of ‖w‖², for the stored model and for Σc·φ; and how far it can move if what w is stored as rounds once."""

    stored: float
    implied: float
    spacing: float


@compiled_part()
def summed(terms: Vector) -> tuple[float, float]:
    """Σ terms with the error of each addition added back, and a bound on what is left (Ogita, Rump and Oishi, 2005)."""
    total = lost = size = 0.0
    for term in terms:
        new = total + term
        part = new - total
        total, lost, size = new, lost + ((total - (new - part)) + (term - part)), size + abs(term)
    total += lost
    return total, UNIT * abs(total) + (len(terms) * UNIT) ** 2 * size


@compiled_part()
def expansion_errors(point: SmallPoint, roundings: float, may_drop_one: bool, result: Any) -> SquareErrors:
    """For scores that are K·c, summed with so many roundings. With `may_drop_one` a model may predict with K − 1."""
    terms, coef, scores = point.terms, point.coef, point.scores
    mass = in_entries = 0.0
    for t in range(len(coef)):
        mass, in_entries = mass + abs(coef[t]) * terms[t].magnitude, in_entries + abs(coef[t]) * terms[t].error
    total, total_error = summed(coef)
    leftover, square_error, weighted = (abs(total) + total_error) * may_drop_one, TINY, 0.0
    for t in range(len(coef)):
        m = terms[t].magnitude
        error = UNIT * (in_entries * terms[t].error + roundings * mass * m)
        square_error += abs(coef[t]) * (error + UNIT * abs(scores[t]))
        weighted += abs(coef[t]) * (abs(scores[t]) + error)
        point.error[t], point.spacing[t] = error + leftover * m * m + TINY, UNIT * mass * m
        point.summands[t] = coef[t] * scores[t]
    result.square, sum_error = summed(point.summands)
    result.distance, result.typical_error = 0.0, ROUNDINGS * EPS * mass
    square_error += sum_error
    return SquareErrors(square_error, square_error, allowances.expansion_spacing(weighted, UNIT * mass))


@compiled_part(allocates=True)
def feature_errors(point: SmallPoint, Z: CompressedRows, w: Vector, result: Any) -> SquareErrors:
    """Compute w = Zᵀc and its scores."""
    terms, coef, (starts, columns, values), d = point.terms, point.coef, Z, len(w)
    sizes, count, mass = np.zeros(d), 0, 0.0
    for k in range(d):
        w[k] = 0.0
    for t in range(len(coef)):
        if coef[t] != 0:
            count, mass, first = count + 1, mass + abs(coef[t]), starts[terms[t].row]
            for at in range(first, starts[terms[t].row + 1]):
                k = columns[at] if len(columns) else at - first
                w[k] += coef[t] * values[at]
                sizes[k] += abs(coef[t] * values[at])
    underflow, length = allowances.product_error(count, UNIT, 0.0, mass), 0.0
    apart = in_square = d * underflow * underflow  # for the features that have no term
    for k in range(d):
        if sizes[k] != 0:
            error = allowances.product_error(count, UNIT, sizes[k], mass)
            apart += error * error
            in_square += (2 * abs(w[k]) + error) * error
            length += abs(w[k])
            sizes[k] = w[k] * w[k]
    result.square, sum_error = summed(sizes)
    result.distance, result.typical_error = math.sqrt(apart + TINY), 0.0
    for t in range(len(coef)):
        score, size, first, end = 0.0, 0.0, starts[terms[t].row], starts[terms[t].row + 1]
        for at in range(first, end):
            product = values[at] * w[columns[at] if len(columns) else at - first]
            score, size = score + product, size + abs(product)
        point.scores[t], point.spacing[t] = score, UNIT * size
        point.error[t] = allowances.product_error(end - first, UNIT, size, length)
        result.typical_error = max(result.typical_error, ROUNDINGS * EPS * size / terms[t].magnitude)
    stored = sum_error + UNIT * result.square + TINY
    return SquareErrors(stored, stored + in_square + TINY, 2 * UNIT * result.square)


@compiled_part()
def certify_small(point: SmallPoint, squares: SquareErrors, target_offset: float, result: Any) -> None:
    """Fill in the bounds of `result`, whose intercepts are set. One class has them raised, as in `_primal_point`."""
    terms, groups = point.terms, len(point.totals)
    is_homogeneous, one_sided, hard = True, True, False
    error = typical = height = result.error = 0.0
    for t in range(len(terms)):
        term = terms[t]
        is_homogeneous &= term.linear == 0 and term.ridge == 0
        one_sided &= term.low == 0
        hard |= term.ridge == 0 and term.high - term.low == np.inf
        error, height = max(error, point.error[t]), max(height, abs(point.scores[t]))
        result.error = max(result.error, point.error[t] / term.magnitude + result.distance)
        typical = max(typical, result.typical_error * term.magnitude)
    if groups == 1 and one_sided:
        result.intercepts[0] += allowances.inside_shift(error if hard else min(error, 8 * typical), height)
    result.lower = _lower_bound(point, squares.implied, result)
    _upper_bound(point, squares, target_offset, groups > 1 and is_homogeneous, result)
    result.gap = allowances.relative_gap(result.lower, result.upper, 0.0)
    result.w_error = allowances.relative_w_error(result.lower, result.upper, result.square)


@compiled_part()
def _loss(residual: float, term: Any) -> float:
    if term.ridge > 0:
        best = min(max(-residual / term.ridge, term.low), term.high)
        return -best * (residual + term.ridge * best / 2)
    return 0.0 if residual == 0 else -residual * (term.low if residual > 0 else term.high)


@compiled_part()
def _upper_bound(point: SmallPoint, squares: SquareErrors, target_offset: float, is_divided: bool, result: Any) -> None:
    terms, intercepts, levels, level_sizes, largest, plain = point.terms, result.intercepts, 0.0, 0.0, 0.0, 0.0
    for g in range(len(point.totals)):
        level = point.totals[g] * intercepts[g]
        levels, level_sizes, largest = levels + level, level_sizes + abs(level), max(largest, abs(intercepts[g]))
    offset_error = UNIT * (largest + abs(target_offset)) if target_offset else 0.0  # the model stores their sum
    if len(point.totals) > 1:
        offset_error += allowances.intercepts_error(largest)
    for t in range(len(terms)):
        term, score = terms[t], point.scores[t]
        level = intercepts[term.group] if term.group >= 0 else 0.0
        residual, sizes = score + level + term.linear, abs(score) + abs(level) + abs(term.linear)
        shift_error = term.linear_error + offset_error
        error = allowances.residual_error(point.error[t], sizes, UNIT, shift_error, point.spacing[t], is_divided)
        # A loss is convex, so it is largest at an end of the range that its residual lies in.
        point.error[t], point.summands[t] = error, max(_loss(residual - error, term), _loss(residual + error, term))
        if not math.isfinite(residual + error):
            point.summands[t] = np.inf
        plain += _loss(residual, term)
    loss, loss_error = summed(point.summands)
    square = allowances.largest_square(result.square, squares.stored, squares.spacing, is_divided)
    upper = square / 2 + loss + levels
    upper += allowances.upper_allowance(square, loss, loss_error, level_sizes) + TINY * len(terms)
    result.objective, result.upper = result.square / 2 + plain + levels, np.inf if math.isnan(upper) else upper


@compiled_part()
def _lower_bound(point: SmallPoint, square_error: float, result: Any) -> float:
    terms, coef, magnitude, in_linear = point.terms, point.coef, abs(result.square), 0.0
    for t in range(len(coef)):
        if not terms[t].low <= coef[t] <= terms[t].high:
            return -np.inf
        point.summands[t] = coef[t] * terms[t].linear
        magnitude, in_linear = magnitude + abs(point.summands[t]), in_linear + abs(coef[t]) * terms[t].linear_error
    linear, linear_error = summed(point.summands)
    for t in range(len(coef)):
        point.summands[t] = terms[t].ridge * coef[t] * coef[t] / 2
    penalty, penalty_error = summed(point.summands)
    repair, errors = _repair_cost(point, result.distance), linear_error + penalty_error
    allowance = allowances.lower_allowance(square_error, errors, magnitude + penalty, repair, len(coef))
    return -result.square / 2 - (linear + penalty) - (allowance + in_linear)


@compiled_part()
def _repair_cost(point: SmallPoint, distance: float) -> float:
    """As in objectives.py. The sum of c is not rounded correctly here, so its error counts as missing."""
    terms, coef, steps, gradient, curvature = point.terms, point.coef, 0.0, 0.0, 0.0
    for g in range(len(point.totals)):
        widest, most = 0, -1.0
        for t in range(len(coef)):
            inside = min(coef[t] - terms[t].low, terms[t].high - coef[t])
            point.summands[t] = coef[t] if terms[t].group == g else 0.0
            if terms[t].group == g and inside > most:
                widest, most = t, inside
        total, error = summed(point.summands)
        step = allowances.repair_step(abs(total - point.totals[g]) + error, point.totals[g])
        alone, steps = allowances.has_room(most, step, coef[widest]), steps + step
        for t in range(widest if alone else 0, widest + 1 if alone else len(coef)):
            term = terms[t]
            if term.group == g:
                slope = abs(point.scores[t] + term.linear) + point.error[t] + term.magnitude * distance
                gradient = max(gradient, slope + term.ridge * abs(coef[t]))
                curvature = max(curvature, term.magnitude * term.magnitude + term.ridge)
    return allowances.repair_cost(steps, gradient, math.sqrt(curvature))
