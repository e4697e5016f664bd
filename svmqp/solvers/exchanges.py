"""The compiled loop that follows an optimum through changes of class.

A change of class exchanges a variable's input and output. The tableau is not rewritten: each exchange keeps its column,
and is applied to a later column when that is needed. This is the simplex method's product form.

The last variable of a group's basis cannot leave alone, since b would be undetermined. Then b jumps until another
residual is 0, and the two variables change places in a pair of exchanges.
"""

from typing import Any

import numpy as np

from svmqp.arrays import Array, Index, Vector
from svmqp.compiling import compiled, compiled_part

CANCELLED = 1e-11  # of the sum that formed a pivot: a smaller one is rounding, and its variable depends on the basis
TRIES = 16  # steps for each exchange, which leaves room for dependent variables that are passed over

part = compiled_part(fastmath={"contract", "nsz"})


@part
def _exchange(outputs: Vector, column: Vector, place: int, partner: int, wanted: float) -> None:
    """Add the multiple of a column that brings an output to `wanted`. That multiple is the new output."""
    gain = (wanted - outputs[place]) / column[place]
    for i in range(len(outputs)):
        outputs[i] += gain * column[i]
    outputs[place] = outputs[partner]
    outputs[partner] = gain


@part
def _column(responses: Array, history: Any, count: int, variable: int, out: Vector) -> float:
    """The present outputs for a unit input of this variable. Returns the largest that its own was on the way."""
    columns, places = history
    last = count - 1
    while last >= 0 and places[last, 0] != variable:
        last -= 1
    for i in range(len(out)):
        out[i] = responses[variable, i] if last < 0 else 0.0
    largest = abs(out[variable])
    for step in range(max(last, 0), count):
        _exchange(out, columns[step], places[step, 0], places[step, 1], 1.0 if step == last else 0.0)
        largest = max(largest, abs(out[variable]))
    return largest


@part
def _record(history: Any, count: int, place: int, partner: int, rates: Vector, wanted: float) -> int:
    columns, places = history
    places[count, 0], places[count, 1] = place, partner
    _exchange(rates, columns[count], place, partner, wanted)
    return count + 1


@part
def _leave(
    responses: Array, terms: Any, state: Any, history: Any, count: int, j: int, wanted: float, out: Array
) -> int:
    """Hold a variable of the basis, moving at the rate `wanted`. Returns the count of exchanges, or −1 if it cannot."""
    low, high, group, _ = terms
    coef, residual, rates, is_basic = state
    columns, is_alone = history[0], group[j] >= 0
    for i in range(len(coef)):
        is_alone &= i == j or not is_basic[i] or group[i] != group[j]
    is_basic[j] = False
    if not is_alone:
        _column(responses, history, count, j, columns[count])
        return _record(history, count, j, j, rates, wanted) if columns[count, j] > 0 else -1
    side, heir = 1.0 if wanted < rates[j] else -1.0, -1
    for i in range(len(coef)):
        can_move = coef[i] < high[i] if side > 0 else coef[i] > low[i]
        if can_move and i != j and group[i] == group[j] and not out[i]:
            heir = i if heir < 0 or side * residual[i] < side * residual[heir] else heir
    if heir < 0:
        return -1
    _column(responses, history, count, heir, columns[count])
    jump = residual[heir]
    for i in range(len(coef)):
        columns[count + 1, i] = group[i] == group[j] and i != j
        residual[i] -= jump * (group[i] == group[j])
    is_basic[heir] = True
    return _record(history, _record(history, count, j, j, rates, wanted), heir, j, rates, 0.0)


@part
def _next_event(terms: Any, state: Any, out: Array, left: float, noises: Any) -> tuple[int, float]:
    """The variable that first changes class, and when. In a tie it is the lowest, which prevents cycles."""
    low, high, _, _ = terms
    coef, residual, rates, is_basic = state
    first, soonest = -1, left
    for j in range(len(coef)):
        rate = rates[j]
        if is_basic[j]:
            room, noise = high[j] - coef[j] if rate > 0 else coef[j] - low[j], noises[1][j]
        elif rate > 0:
            room, noise = -residual[j] if coef[j] > low[j] else np.inf, noises[0][j]
        else:
            room, noise = residual[j] if coef[j] < high[j] else np.inf, noises[0][j]
        if abs(rate) * left > max(room, 0.0) + noise and not out[j]:
            when = room / abs(rate) if room > noise else 0.0
            if when < soonest:
                first, soonest = j, when
    return first, soonest


@compiled(error_model="numpy")
def follow(
    responses: Array,
    terms: Any,
    state: Any,
    history: Any,
    leaving: Index,
    end: float,
    residual_noise: Vector,
    coef_noise: Vector,
    times: Vector,
    coefs: Array,
) -> int:
    """Fills `times` and `coefs`, as `Tableau.follow` describes, and returns their number."""
    low, high, _, least_pivots = terms
    coef, residual, rates, is_basic = state
    columns, out = history[0], np.zeros(len(coef), np.bool_)
    count, knots = np.intp(0), 1
    for i in range(len(coef)):
        coefs[0, i] = coef[i]
    for j in leaving:
        out[j] = True
    for j in leaving:
        if is_basic[j]:
            count = _leave(responses, terms, state, history, count, j, 0.0 - coef[j], out)
            if count < 0:
                return knots
        elif coef[j] != 0:
            _column(responses, history, count, j, columns[count])
            for i in range(len(coef)):
                rates[i] -= coef[j] * columns[count, i]
    for _ in range(TRIES * len(columns)):
        j, length = _next_event(terms, state, out, end - times[knots - 1], (residual_noise, coef_noise))
        if length > 0:
            times[knots] = end if j < 0 else times[knots - 1] + length
            for i in range(len(coef)):
                coef[i] += length * rates[i] if is_basic[i] else 0.0
                residual[i] += 0.0 if is_basic[i] else length * rates[i]
                coefs[knots, i] = coefs[0, i] * (1 - times[knots]) if out[i] else coef[i]
            knots += 1
        if j < 0 or count + 2 > len(columns) or knots == len(times):
            break
        if is_basic[j]:
            coef[j] = high[j] if rates[j] > 0 else low[j]
            count = _leave(responses, terms, state, history, count, j, 0.0, out)
            if count < 0:
                break
        elif CANCELLED * _column(responses, history, count, j, columns[count]) + least_pivots[j] < columns[count, j]:
            count, is_basic[j], residual[j] = _record(history, count, j, j, rates, 0.0), True, 0.0
        else:
            rates[j] = 0.0
    return knots
