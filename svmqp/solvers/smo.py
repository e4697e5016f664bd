"""Sequential minimal optimisation of one dense subproblem, which _core/smo.hpp carries out."""

import numpy as np

from svmqp import _core
from svmqp.arrays import Vector
from svmqp.solvers.decomposition.subproblem import STEPS_PER_VARIABLE, WorkingSetProblem

MOST_ENTRIES = 2e8  # that one call may read: a tenth of a second or two


def smo(sub: WorkingSetProblem) -> tuple[Vector, int]:
    """The step, and the number of entries of H that it took."""
    q = len(sub.gradient)
    step, most = np.empty(q), int(min(STEPS_PER_VARIABLE * q + 1000, MOST_ENTRIES / q))
    count = _core.smo(sub.H, sub.gradient.copy(), sub.down, sub.up, sub.group_starts, sub.accuracy, most, step)
    return step, 2 * count * q
