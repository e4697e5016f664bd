"""Dual coordinate descent (Hsieh et al., 2008), with the equalities in an augmented Lagrangian."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from svmqp import _core
from svmqp.arrays import EPS, Index
from svmqp.solvers.linear.directions import CG_STEPS, FEW_FEATURES, largest_factor
from svmqp.solvers.linear.iterate import Iterate

PENALTY = 0.05  # of the mean ‖z‖²; from 0.01 to 0.1 does equally well on text, and 1 takes twice as long
RELAXATION = 1.5  # saves about a third of the passes on text
REACH = 3.0  # typical violations; a variable that presses on its bound by more sits a round out

# Work is counted in entries of Z, not in seconds, so that results are repeatable.
ROW_ENTRIES = 10  # the cost of visiting a row, beside its entries
PASSES_A_ROUND = 8  # the work of this many passes over all the rows, beside which a round's check costs little
LONGEST_ROUND = 3e7  # a fifth of a second, when w does not fit the cache
FLOPS_AN_ENTRY = 50  # in a Cholesky factorisation
NEWTON_STEPS = 15  # that a start from coordinate descent saves, where it works
SMOOTH_NEWTON_STEPS = 1  # the same where every term has a ridge, and Newton's method needs few from anywhere


def descent_iterates(point: Iterate) -> Iterator[Iterate]:
    """Ends once it has cost as much as it is likely to save Newton's method: at once, for tall data."""
    dual, design, d = point.dual, point.design, point.design.gram.width
    cost = dual.gram.cost + ROW_ENTRIES
    if d <= FEW_FEATURES or _newton_cost(point, np.arange(dual.size)) < PASSES_A_ROUND * dual.size * cost:
        return
    length = float(dual.gram.diagonal.mean()) or 1.0
    penalty = np.append(np.full(design.groups, PENALTY * length), 0.0)  # for each b
    steps = RELAXATION / (dual.gram.diagonal[dual.rows] + dual.ridge + np.maximum(penalty[dual.group], EPS * length))
    terms = np.column_stack([point.coef, dual.linear, dual.low, dual.high, dual.ridge, steps])
    point = Iterate.at(dual, design, point.coef, point.x, own_w=False)
    x, excess, spent = point.x.copy(), np.zeros(design.length - d), 0.0
    for turn in count():
        chosen = _active(point)
        if spent > _newton_cost(point, chosen):
            return
        work = len(chosen) * cost
        most = min(PASSES_A_ROUND * dual.size * cost, LONGEST_ROUND) // work
        passes = int(np.clip(most, 1, 2 + 4 * turn))  # few at first, while the active ones still change
        some = terms[chosen]
        _core.coordinate_descent(*design.part(chosen).for_core, some, x, excess, penalty, passes)
        terms[chosen] = some
        point = Iterate.at(dual, design, terms[:, 0].copy(), x.copy())
        spent += passes * work + dual.size * cost
        yield point


def _active(point: Iterate) -> Index:
    dual, gradient = point.dual, point.gradient
    violating = ((gradient > 0) & (point.coef > dual.low)) | ((gradient < 0) & (point.coef < dual.high))
    typical = np.sqrt(np.mean(gradient[violating] ** 2)) if violating.any() else np.inf
    return np.flatnonzero(violating | ~(np.abs(gradient) > REACH * typical))


def _newton_cost(point: Iterate, chosen: Index) -> float:
    free = len(chosen) - int(np.count_nonzero(point.design.is_single[chosen]))
    order = min(free, point.design.gram.width)
    step = order**3 / 3 / FLOPS_AN_ENTRY if order <= largest_factor() else CG_STEPS * free * point.dual.gram.cost
    return (SMOOTH_NEWTON_STEPS if point.dual.ridge.all() else NEWTON_STEPS) * step
