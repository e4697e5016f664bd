"""The exact finish of a small dual, compiled: the active-set method from where SMO stopped.

It takes the ordinary cases only. Where it cycles or runs out of room it says so, and active_set.py goes on from there.
"""

import math
from typing import NamedTuple

import numpy as np

from svmqp.arrays import EPS, Array, Index, Vector
from svmqp.compiling import compiled_part
from svmqp.dual.batch import MOST_GROUPS
from svmqp.engine.columns import ColumnSource, add_columns, fetch
from svmqp.engine.gram import ROUNDINGS
from svmqp.solvers.small_factor import inner, remove_column, solve_transposed, solve_upper

DEPENDENT = 1e-10  # of a diagonal entry; a smaller pivot may be the rounding of a basis that was not pivoted
RESOLUTION = 16 * EPS  # and one below this is rounding in any basis
MOST_ENTRIES = 5e8  # that one call may read: a tenth of a second or two
ROUND_ENTRIES = 50  # what a round costs for each variable, beside its columns


class SmallDual(NamedTuple):
    """Variables in the order of their groups, as `TERM` records, and a point with its gradient H·c + p."""

    variables: Array
    totals: Vector
    coef: Vector
    gradient: Vector


class Basis(NamedTuple):
    """The first `size[0]` of `members` are in the factor R. `lines` has room for a step and two more vectors."""

    R: Array
    members: Index
    size: Index
    is_member: Array
    lines: Array
    penalty: float


@compiled_part()
def best_intercepts(dual: SmallDual, intervals: Array) -> None:
    """For each group, the b that fit the classes of c: the mean over its free variables, or else an interval."""
    for g in range(len(dual.totals)):
        least, most, total, free = -np.inf, np.inf, 0.0, 0
        for j in range(len(dual.coef)):
            variable, level = dual.variables[j], -dual.gradient[j]
            rises, falls = dual.coef[j] < variable.high, dual.coef[j] > variable.low
            if variable.group != g:
                continue
            if rises and falls:
                total, free = total + level, free + 1
            elif rises:
                least = max(least, level)
            elif falls:
                most = min(most, level)
        if free or least > most:
            least = most = total / free if free else (least + most) / 2
        intervals[g, 0], intervals[g, 1] = least, most


@compiled_part()
def midpoint(least: float, most: float) -> float:
    return most if least == -np.inf else least if most == np.inf else (least + most) / 2


@compiled_part(allocates=True)
def residuals_beyond_rounding(dual: SmallDual, allowed: float) -> tuple[Vector, Array, int]:
    """Each residual, whether it breaks its condition by `allowed` times its rounding, and the number that do."""
    residual, violates = np.zeros(len(dual.coef)), np.empty(len(dual.coef), np.bool_)
    intervals, levels = np.zeros((MOST_GROUPS + 1, 2)), np.zeros(MOST_GROUPS + 1)  # the last is for no group
    best_intercepts(dual, intervals)
    for g in range(len(dual.totals)):
        levels[g] = midpoint(intervals[g, 0], intervals[g, 1])
    mass, weight, count = 0.0, 0.0, 0
    for j in range(len(residual)):
        mass += abs(dual.coef[j]) * dual.variables[j].magnitude
        weight += abs(dual.coef[j])
    typical = mass / weight if weight else 0.0
    for j in range(len(residual)):
        variable, level = dual.variables[j], levels[dual.variables[j].group]
        value = residual[j] = dual.gradient[j] + level
        sizes = mass * (variable.magnitude + typical) + abs(variable.linear) + abs(level)
        can_descend = dual.coef[j] > variable.low if value > 0 else dual.coef[j] < variable.high
        violates[j] = math.isnan(value) or (can_descend and abs(value) > allowed * ROUNDINGS * EPS * sizes)
        count += violates[j]
    return residual, violates, count


@compiled_part(allocates=True)
def finish(dual: SmallDual, source: ColumnSource, H: Array, slots: Index, R: Array, diagonal: Vector) -> bool:
    """Pivot until no variable can descend by more than rounding. False if that was not reached."""
    q, coef, penalty = len(dual.coef), dual.coef, 0.0
    for value in diagonal:
        penalty += value / q
    members, lines = np.empty(len(R) + 1, np.intp), np.zeros((1 + MOST_GROUPS, len(R) + 1))
    basis = Basis(R, members, np.zeros(1, np.intp), np.zeros(q, np.intp), lines, penalty or 1.0)
    change, everything, entries = np.zeros(q), np.arange(q), 0.0
    while True:
        residual, violates, count = residuals_beyond_rounding(dual, 1.0)
        if not count:
            return True
        for j in range(q):
            change[j] = coef[j]
        for free_first in (True, False):
            for j in range(q):
                is_free = dual.variables[j].low < coef[j] < dual.variables[j].high
                if not basis.is_member[j] and (is_free if free_first else violates[j]):
                    if slots[j] < 0:
                        fetch(source, H, slots, j)
                    entries += (basis.size[0] + ROUND_ENTRIES) ** 2 / 2
                    if not _admit(dual, basis, H[slots[j]], j, residual) or entries > MOST_ENTRIES:
                        return False
        entries += _descend(dual, basis, residual) * basis.size[0] ** 2 + q * (basis.size[0] + ROUND_ENTRIES)
        moved = False
        for j in range(q):
            change[j] = coef[j] - change[j]
            dual.gradient[j] += dual.variables[j].ridge * change[j]
            moved |= abs(change[j]) > 4 * EPS * abs(coef[j])
        add_columns(source, H, slots, everything, change, dual.gradient)
        if not moved or entries > MOST_ENTRIES:
            return False


@compiled_part()
def _admit(dual: SmallDual, basis: Basis, column: Vector, j: int, residual: Vector) -> bool:
    """Add j to the basis. If it depends on it, first go downhill where nothing curves. False if R is full."""
    R, members, step, variable = basis.R, basis.members, basis.lines[0], dual.variables[j]
    diagonal = column[j] + variable.ridge + basis.penalty * (variable.group >= 0)
    while basis.size[0] < len(R):
        size = basis.size[0]
        for i in range(size):
            shares_group = variable.group >= 0 and dual.variables[members[i]].group == variable.group
            step[i] = column[members[i]] + basis.penalty * shares_group
        solve_transposed(R, size, step)
        for i in range(size):
            R[i, size] = step[i]
        pivot, members[size] = diagonal - inner(step, step, size), j
        if not pivot > DEPENDENT * diagonal:
            solve_upper(R, size, step)
            step[size], slope = -1.0, 0.0
            for i in range(size + 1):
                slope += step[i] * residual[members[i]]
            for i in range(size + 1):
                step[i] *= -1.0 if slope > 0 else 1.0
            blocker = _advance(dual, members, step, size + 1, abs(slope) / max(pivot, RESOLUTION * diagonal))[1]
            if 0 <= blocker < size:
                _remove(basis, blocker)
                continue
            if blocker == size or not pivot > RESOLUTION * diagonal:
                return True
        R[size, size], basis.is_member[j], basis.size[0] = math.sqrt(pivot), True, size + 1
        return True
    return False


@compiled_part(allocates=True)
def _descend(dual: SmallDual, basis: Basis, residual: Vector) -> int:
    """Newton steps, dropping each variable that meets a bound, until one is taken in full. It counts them."""
    R, members, step, first, second = basis.R, basis.members, basis.lines[0], basis.lines[1], basis.lines[2]
    missing, left, count = np.zeros(MOST_GROUPS + 1), 1.0, 0
    for j in range(len(dual.coef)):
        missing[dual.variables[j].group] -= dual.coef[j]
    for g in range(len(dual.totals)):
        missing[g] += dual.totals[g]
    while basis.size[0]:
        size = basis.size[0]
        for i in range(size):
            group = dual.variables[members[i]].group
            step[i], first[i], second[i] = -left * residual[members[i]], group == 0, group == 1
        for line in range(1 + len(dual.totals)):
            solve_transposed(R, size, basis.lines[line])
        a, b, c = inner(first, first, size) or 1.0, inner(first, second, size), inner(second, second, size) or 1.0
        for _ in range(2):  # the second pass removes the rounding of the first
            u, v = left * missing[0] - inner(first, step, size), left * missing[1] - inner(second, step, size)
            along_first, along_second = (c * u - b * v) / (a * c - b * b), (a * v - b * u) / (a * c - b * b)
            for i in range(size):
                step[i] += along_first * first[i] + along_second * second[i]
        solve_upper(R, size, step)
        length, blocker = _advance(dual, members, step, size, 1.0)
        left, count = left * (1 - length), count + 1
        if blocker < 0:
            break
        _remove(basis, blocker)
    return count


@compiled_part()
def _advance(dual: SmallDual, members: Index, step: Vector, size: int, length: float) -> tuple[float, int]:
    """Move by up to `length` steps. The length taken, and the place of the variable that a bound stopped, or −1."""
    blocker = -1
    for i in range(size):
        variable = dual.variables[members[i]]
        reach = ((variable.high if step[i] > 0 else variable.low) - dual.coef[members[i]]) / step[i]
        if step[i] != 0 and reach <= length:
            length, blocker = reach, i
    for i in range(size):
        j, variable = members[i], dual.variables[members[i]]
        dual.coef[j] = min(max(dual.coef[j] + length * step[i], variable.low), variable.high)
        if i == blocker:
            dual.coef[j] = variable.high if step[i] > 0 else variable.low
    return length, blocker


@compiled_part()
def _remove(basis: Basis, place: int) -> None:
    remove_column(basis.R, basis.size[0], place)
    basis.is_member[basis.members[place]] = False
    basis.size[0] -= 1
    for i in range(place, basis.size[0]):
        basis.members[i] = basis.members[i + 1]
