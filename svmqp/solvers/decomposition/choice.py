"""The two ways to choose a working set, among variables that are sorted by group and then by row."""

from itertools import pairwise

import numpy as np

from svmqp.arrays import Index, Vector
from svmqp.dual.problem import DualProblem

LIKELY = 0.05  # a bound that holds a variable by less than this share of the worst violation may well let it go
FEWEST_IN_A_RUN, MOST_RUNS = 4, 4096  # the runs of rows in compact order, of which only the first is looked at


def steepest(dual: DualProblem, coef: Vector, residual: Vector, size: int, taken: Index) -> Index:
    """Besides those taken, about so many: from each group the steepest in each direction."""
    starts = np.searchsorted(dual.group, np.arange(-1, len(dual.totals) + 1)).tolist()
    groups = [slice(*ends) for ends in pairwise(starts if starts[1] else starts[1:])]
    count, picks = size // (2 * len(groups)), [taken]
    for key in (np.where(coef < dual.high, residual, np.inf), np.where(coef > dual.low, -residual, np.inf)):
        key[taken] = np.inf
        for group in (group for group in groups if group.stop > group.start):
            best = group.start + np.argpartition(key[group], min(count, len(key[group]) - 1))[:count]
            picks.append(best[key[best] < np.inf])
    return np.unique(np.concatenate(picks))


def neighbours(dual: DualProblem, violation: Vector, size: int) -> Index:
    """The worst violator, and about so many near it that are likely to move.

    Under a local kernel a step disturbs only its neighbours, so one subproblem with them all settles a whole region.
    """
    worst = int(violation.argmax())
    likely = np.flatnonzero(violation >= -LIKELY * abs(violation[worst]))
    if len(likely) <= size:
        return likely
    run = max(FEWEST_IN_A_RUN, min(len(likely) // MOST_RUNS, size // 64))
    nearness = dual.gram.block(dual.rows[likely[::run]], dual.rows[[worst]])[:, 0]
    count = min(size // run, len(nearness) - 1)
    places = run * np.argpartition(-nearness, count)[:count, None] + np.arange(run)
    return np.append(likely[places[places < len(likely)]], worst)
