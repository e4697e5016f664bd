"""The compiled loop over the duals of a batch: for each, SMO, the exact finish and the certificate."""

from typing import Any, NamedTuple

import numpy as np

from svmqp.arrays import Array, Index, Vector
from svmqp.certificate.compiled import CompressedRows, SmallPoint, certify_small, expansion_errors, feature_errors
from svmqp.compiling import compiled, compiled_part
from svmqp.dual.batch import TERM
from svmqp.engine.columns import ColumnSource, KernelSource, add_columns, column_source, column_width
from svmqp.solvers.active_set import DRIFT, SNAP
from svmqp.solvers.small_finish import SmallDual, best_intercepts, finish, midpoint, residuals_beyond_rounding
from svmqp.solvers.smo import MOST_ENTRIES
from svmqp.solvers.smo import minimise_within as minimise

ROUNDS = 4  # of SMO and the finish; one is usual
FIRST_ACCURACY, NEXT_ACCURACY = 1e-3, 1e-2  # of the first violation for SMO, and the factor on that in each round
STEPS_PER_VARIABLE = 2  # in the first round, and four times more in each; past that pivoting is the faster
MOST_FREE = 768  # a larger factor is better left to the BLAS
ROUNDING_ACCURACY = 1e-14  # the same, where SMO is to need no finish
FEWEST_STEPS = 8  # for each free variable, in which it has a chance of that
STEP_COST = 40  # of a step of SMO for each variable, in the time of a sixth of a factor's multiply-add
SCALE = 1e12  # violations within this factor of 1 are far from SMO's own infinity, and from underflow
WORST_W_ERROR = 1e-3  # beyond this w may be rounding, which the general route can judge
NEAR = 8192  # errors; no residual further from 0 is ever taken as 0


class BatchSettings(NamedTuple):
    """`places` says where `kernel` has each row. Only a linear one has `features`. A gap above `tol` is refused."""

    kernel: KernelSource
    places: Index
    diagonal: Vector
    features: CompressedRows
    may_drop_one: bool
    target_offset: float
    tol: float


class BatchOutput(NamedTuple):
    """`coef` brings the start. `needed` marks the rows of the Gram matrix that are support rows or near a margin."""

    coef: Vector
    scores: Vector
    results: Array
    w: Array
    needed: Array


class Scratch(NamedTuple):
    """One thread's memory. Only what a dual uses is ever touched."""

    columns: Vector
    panels: Vector
    factor: Vector


@compiled(error_model="numpy")
def solve_duals(
    table: Array, spans: Array, totals: Array, chosen: Index, settings: BatchSettings, out: BatchOutput, room: Scratch
) -> None:
    for k in chosen:
        point, places = _gathered(table, spans[k], totals[k], out.coef)
        dual, index, shares, group_starts = _merged(point)
        source, H, slots, diagonal, ridge = _columns(dual, settings, room)
        q, result = len(slots), out.results[k]
        scale = _restart(dual, source, H, slots)
        accuracy, steps = FIRST_ACCURACY * scale, STEPS_PER_VARIABLE * q + 100
        for _ in range(ROUNDS if 1 / SCALE < scale < SCALE else 0):
            result.iterations += 1  # the finish counts as one, beside the steps of SMO
            free, wanted, most = 0, accuracy, steps
            for _ in range(2):  # with many free variables, SMO may reach the optimum sooner than a factor is made
                down, up = _room_to_move(dual)
                most = min(most, int(MOST_ENTRIES / q))
                hessian = H, slots, diagonal, ridge
                step, count = minimise(hessian, source, dual.gradient, down, up, group_starts, wanted, most)
                result.iterations += count
                free = _take_step(dual, step, down, up)
                wanted, most = ROUNDING_ACCURACY * scale, free * free * free // (STEP_COST * q)
                if most < FEWEST_STEPS * free:
                    break
            order = min(q + 1, MOST_FREE, 2 * free + 64) if free < MOST_FREE else 0
            if finish(dual, source, H, slots, room.factor[: order * order].reshape((order, order)), diagonal):
                _snap(dual)
                _split(point, dual, index, shares)
                if _is_optimal(point, dual, index, source, H, slots, settings, out.w[k], result):
                    break
            elif not order or steps * q >= MOST_ENTRIES:
                break
            else:
                _restart(dual, source, H, slots)
            accuracy, steps = accuracy * NEXT_ACCURACY, 4 * steps
        if not result.certified:
            _split(point, dual, index, shares)
        _scatter(point, places, result, out)


@compiled_part(allocates=True)
def _gathered(table: Array, spans: Array, totals: Vector, start: Vector) -> tuple[SmallPoint, Index]:
    """One dual's terms, and their places in the batch."""
    size = t = 0
    for run in range(len(spans)):
        size += spans[run, 1]
    terms, places, coef = np.empty(size, TERM), np.empty(size, np.intp), np.zeros(size)
    for run in range(len(spans)):
        first, place = spans[run, 0], spans[run, 2]
        for i in range(spans[run, 1]):
            terms[t], places[t], coef[t] = table[first + i], place + i, start[place + i]
            terms[t].leader += t - first - i
            t += 1
    return SmallPoint(terms, totals, coef, np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(size)), places


@compiled_part()
def _scatter(point: SmallPoint, places: Index, result: Any, out: BatchOutput) -> None:
    terms, _, coef, scores, error, _, _ = point
    near = 0.0
    for t in range(len(terms)):
        near = max(near, NEAR * (error[t] + result.error * terms[t].magnitude))
    for t in range(len(terms)):
        term = terms[t]
        out.coef[places[t]], out.scores[places[t]] = coef[t], scores[t]
        level = result.intercepts[term.group] if term.group >= 0 else 0.0
        if coef[t] != 0 or abs(scores[t] + level + term.linear) <= near:
            out.needed[term.row] = True


@compiled_part(allocates=True)
def _columns(dual: SmallDual, settings: BatchSettings, room: Scratch) -> tuple[Any, ...]:
    """An empty store of columns with its source and slots, and the Hessian's diagonal and ridge."""
    q = len(dual.coef)
    rows, slots, diagonal, ridge = np.empty(q, np.intp), np.empty(q, np.intp), np.zeros(q), np.zeros(q)
    for j in range(q):
        variable = dual.variables[j]
        rows[j], slots[j] = settings.places[variable.row], -1
        diagonal[j], ridge[j] = settings.diagonal[variable.row] + variable.ridge, variable.ridge
    width = column_width(q)
    H = room.columns[: q * width].reshape((q, width))
    return column_source(settings.kernel, rows, room.panels), H, slots, diagonal, ridge


@compiled_part(allocates=True)
def _restart(dual: SmallDual, source: ColumnSource, H: Array, slots: Index) -> float:
    """Compute the gradient afresh. It returns the largest residual."""
    variables, _, coef, gradient = dual
    for j in range(len(coef)):
        gradient[j] = variables[j].linear + variables[j].ridge * coef[j]
    add_columns(source, H, slots, np.arange(len(coef)), coef, gradient)
    largest = 0.0
    for value in residuals_beyond_rounding(dual, 1.0)[0]:
        largest = max(largest, abs(value))
    return largest


@compiled_part(allocates=True)
def _room_to_move(dual: SmallDual) -> tuple[Vector, Vector]:
    variables, _, coef, _ = dual
    down, up = np.zeros(len(coef)), np.zeros(len(coef))
    for j in range(len(coef)):
        down[j], up[j] = variables[j].low - coef[j], variables[j].high - coef[j]
    return down, up


@compiled_part(allocates=True)
def _merged(point: SmallPoint) -> tuple[SmallDual, Index, Vector, Index]:
    """One variable for each set of duplicates, by group, at a point that meets the totals. Also each term's variable,
    its share of that, and where each group starts."""
    terms, size, q = point.terms, len(point.terms), 0
    variables, index, group_starts = (
        np.empty(size, TERM),
        np.empty(size, np.intp),
        np.empty(len(point.totals) + 1, np.intp),
    )
    coef, shares, stakes = np.zeros(size), np.zeros(size), np.zeros(size)
    for g in range(-1, len(point.totals)):
        short = point.totals[g] if g >= 0 else 0.0
        for t in range(size):
            term = terms[t]
            if term.group != g:
                continue
            if term.leader == t:
                variables[q], index[t], q = term, q, q + 1
            else:
                index[t] = index[term.leader]
                variables[index[t]].low += term.low
                variables[index[t]].high += term.high
            shares[t] = term.high - term.low if 0 < term.high - term.low < np.inf else 1.0
            stakes[index[t]] += shares[t]
            coef[index[t]] += point.coef[t]
            short -= point.coef[t]
        group_starts[g + 1] = q
        if g >= 0 and abs(short) > abs(point.totals[g]) / 2 > 0:  # there was no start, so fill from the first on
            for j in range(group_starts[g], q):
                coef[j] = min(max(coef[j] + short, variables[j].low), variables[j].high)
                short -= coef[j]
    for t in range(size):
        shares[t] /= stakes[index[t]]
    return SmallDual(variables[:q], point.totals, coef[:q], np.zeros(q)), index, shares, group_starts


@compiled_part()
def _take_step(dual: SmallDual, step: Vector, down: Vector, up: Vector) -> int:
    """It counts the variables that are then free."""
    free = 0
    for j in range(len(step)):
        low, high = dual.variables[j].low, dual.variables[j].high
        moved = min(max(dual.coef[j] + step[j], low), high)
        dual.coef[j] = high if step[j] >= up[j] else low if step[j] <= down[j] else moved
        free += low < dual.coef[j] < high
    return free


@compiled_part()
def _snap(dual: SmallDual) -> None:
    """A variable that is free by rounding alone goes on its bound."""
    largest = 0.0
    for value in dual.coef:
        largest = max(largest, abs(value))
    for j in range(len(dual.coef)):
        low, high = dual.variables[j].low, dual.variables[j].high
        bound = low if dual.coef[j] - low < high - dual.coef[j] else high
        if abs(dual.coef[j] - bound) <= SNAP * largest:
            dual.coef[j] = bound


@compiled_part()
def _split(point: SmallPoint, dual: SmallDual, index: Index, shares: Vector) -> None:
    """Share each coefficient out in proportion, so that duplicates are in the same class."""
    for t in range(len(index)):
        term, variable, value = point.terms[t], dual.variables[index[t]], dual.coef[index[t]]
        inside = min(max(value * shares[t], term.low), term.high)
        point.coef[t] = term.low if value <= variable.low else term.high if value >= variable.high else inside


@compiled_part(allocates=True)
def _is_optimal(
    point: SmallPoint,
    dual: SmallDual,
    index: Index,
    source: ColumnSource,
    H: Array,
    slots: Index,
    settings: BatchSettings,
    w: Vector,
    result: Any,
) -> bool:
    """Whether the conditions hold on scores that are computed afresh, for the terms as stated. If so it certifies."""
    terms, q = point.terms, len(dual.coef)
    for enlarged in (False, True):
        if len(w):
            squares = feature_errors(point, settings.features, w, result)
        else:
            scores = np.zeros(q)
            roundings = add_columns(source, H, slots, index, point.coef, scores)
            for t in range(len(terms)):
                point.scores[t] = scores[index[t]]
            squares = expansion_errors(point, roundings, settings.may_drop_one, result)
        if not enlarged:
            for t in range(len(terms)):
                dual.gradient[index[t]] = point.scores[t] + terms[t].linear + terms[t].ridge * point.coef[t]
            if residuals_beyond_rounding(dual, float(DRIFT))[2]:
                return False
            best_intercepts(dual, result.intervals)
            for g in range(len(point.totals)):
                result.intercepts[g] = midpoint(result.intervals[g, 0], result.intervals[g, 1])
        certify_small(point, squares, settings.target_offset, result)
        result.certified = result.gap <= settings.tol and result.w_error <= WORST_W_ERROR
        if result.certified or enlarged or not _enlarge(point, result):
            break
    return True


@compiled_part()
def _enlarge(point: SmallPoint, result: Any) -> bool:
    """Scale a margin that no row is inside, so that rounding cannot put one there. c stays feasible as it grows."""
    terms, growth = point.terms, 0.0
    for t in range(len(terms)):
        term = terms[t]
        if point.coef[t] != 0:
            if term.ridge or not point.coef[t] * term.linear < 0 or not term.low < point.coef[t] < term.high:
                return False
            level = result.intercepts[term.group] if term.group >= 0 else 0.0
            off = abs(point.scores[t] + level + term.linear) + 2 * point.error[t]
            growth = max(growth, off / abs(term.linear))
    for t in range(len(terms)):
        point.coef[t] = min(max(point.coef[t] * (1 + growth), terms[t].low), terms[t].high)
    for g in range(len(point.totals)):
        result.intercepts[g] *= 1 + growth
        result.intervals[g, 0] = result.intervals[g, 1] = result.intercepts[g]
    return True
