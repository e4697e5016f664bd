"""Sequential minimal optimisation of one dense subproblem, with the second-order choice of Fan, Chen and Lin (2005)."""

from typing import Any

import numpy as np

from svmqp.arrays import Array, Index, Vector
from svmqp.compiling import compiled, compiled_part
from svmqp.engine import simd
from svmqp.engine.columns import fetch
from svmqp.engine.simd import REGISTER_BYTES
from svmqp.solvers.decomposition.subproblem import STEPS_PER_VARIABLE, WorkingSetProblem

FAR = 1e30  # added to the gradient of a variable that cannot move that way; its square is never formed
MOST_ENTRIES = 2e8  # that one call may read: a tenth of a second or two


def smo(sub: WorkingSetProblem) -> tuple[Vector, int]:
    """The step, and the number of entries of H that it took."""
    q = len(sub.gradient)
    most = int(min(STEPS_PER_VARIABLE * q + 1000, MOST_ENTRIES / q))
    hessian = sub.H, np.arange(q), np.diagonal(sub.H).astype(float), np.zeros(q)
    step, count = minimise(hessian, None, sub.gradient.copy(), sub.down, sub.up, sub.group_starts, sub.accuracy, most)
    return step, 2 * count * q


def _minimise(
    hessian: tuple[Array, Index, Vector, Vector],
    source: Any,
    initial: Vector,
    down: Vector,
    up: Vector,
    group_ends: Index,
    accuracy: float,
    most: int,
) -> tuple[Vector, int]:
    """The step and the number of updates. `initial` is the gradient, and is left as that at the end of the step.

    Column k is in row slots[k] of H, or is fetched from `source` if that is negative. The Hessian has `ridge` added,
    which its diagonal includes. Each group is copied to whole registers of its own. The variables before the first may
    move alone. An update raises i in I_up and lowers j in I_low, and an index of −1 says that the other moves alone.
    """
    H, slots, curvatures, ridge = hessian
    no_equality = group_ends[0] > 0
    q, lanes, groups = len(initial), REGISTER_BYTES // H.itemsize, len(group_ends) - 1 + no_equality
    starts, group_starts = np.zeros(groups + 1, np.intp), np.zeros(groups + 1, np.intp)
    for g in range(groups):
        group_starts[g + 1] = group_ends[g + 1 - no_equality]
        starts[g + 1] = starts[g] + (group_starts[g + 1] - group_starts[g] + lanes - 1) // lanes * lanes
    work = np.zeros((5, starts[groups]), H.dtype)
    gradient, not_up, not_low, diagonal, number = work[0], work[1], work[2], work[3], work[4]
    for at in range(starts[groups]):
        not_up[at] = not_low[at] = FAR
    place, step, flat = np.empty(q, np.intp), np.zeros(q), H.reshape(-1)
    width, least = H.shape[1], 0.0
    for g in range(groups):
        for k in range(group_starts[g], group_starts[g + 1]):
            at = place[k] = starts[g] + k - group_starts[g]
            gradient[at], diagonal[at], number[at] = initial[k], curvatures[k], k
            not_up[at], not_low[at] = FAR * (up[k] <= 0), FAR * (down[k] >= 0)
            least = max(least, abs(curvatures[k]))
    least = (least if least > 0 else 1.0) * (1e-7 if H.itemsize == 4 else 1e-15)  # curvature below this is rounding

    if slots[0] < 0:
        fetch(source, H, slots, np.intp(0))
    i = j = 0
    length_i = length_j = 0.0
    for count in range(most + 1):
        # Apply the last step, and find the group with the largest violation and its steepest i in I_up.
        row_i, row_j, worst, chosen, up_index, top = slots[i] * width, slots[j] * width, -FAR, 0, 0, 0.0
        for g in range(groups):
            best = steepest = index = simd.filled(simd.load(gradient, 0), -FAR / 2)
            offset = group_starts[g] - starts[g]
            for at in range(starts[g], starts[g + 1], lanes):
                value = simd.fma(simd.load(flat, row_i + offset + at), length_i, simd.load(gradient, at))
                value = simd.fma(simd.load(flat, row_j + offset + at), -length_j, value)
                simd.store(gradient, at, value)
                gain = 0.0 - (value + simd.load(not_up, at))
                index = simd.if_greater(gain, best, simd.load(number, at), index)
                best = simd.maximum(gain, best)
                steepest = simd.maximum(value - simd.load(not_low, at), steepest)
            highest, lowest = simd.highest(best), simd.highest(steepest)
            violation = max(highest, lowest) if no_equality and g == 0 else highest + lowest
            if violation > worst:
                worst, chosen, top = violation, g, highest
                up_index = int(simd.highest(simd.if_greater(highest, best, -1.0, index)))
                if no_equality and g == 0 and lowest > highest:
                    up_index = -1
        if not worst > accuracy or count == most:
            break

        # Its partner is the j in I_low with which it gains the most.
        i = max(up_index, 0)
        if slots[i] < 0:
            fetch(source, H, slots, i)
        own, weight, top = (curvatures[i], -2.0, top) if up_index >= 0 else (0.0, 0.0, 0.0)
        best = index = simd.filled(simd.load(gradient, 0), 0.0)
        offset = slots[i] * width + group_starts[chosen] - starts[chosen]
        for at in range(starts[chosen], starts[chosen + 1], lanes):
            excess = simd.maximum(simd.load(gradient, at) - simd.load(not_low, at) + top, 0.0)
            curvature = simd.fma(simd.load(flat, offset + at), weight, simd.load(diagonal, at) + own)
            gain = excess * excess / simd.maximum(curvature, least)
            index = simd.if_greater(gain, best, simd.load(number, at), index)
            best = simd.maximum(gain, best)
        gained = simd.highest(best)
        j = low_index = int(simd.highest(simd.if_greater(gained, best, -1.0, index)))
        if no_equality and chosen == 0 and up_index >= 0 and top * top / max(own, least) >= gained:
            j, low_index = i, -1
        elif not gained > 0:
            break
        if slots[j] < 0:
            fetch(source, H, slots, j)

        room_i = up[i] - step[i] if up_index >= 0 else np.inf
        room_j = step[j] - down[j] if low_index >= 0 else np.inf
        descent = top + (gradient[place[j]] if low_index >= 0 else 0.0)
        pair_curvature = own + (curvatures[j] + weight * H[slots[i], j] if low_index >= 0 else 0.0)
        length = min(descent / max(pair_curvature, least), room_i, room_j)
        length_i, length_j = length * (up_index >= 0), length * (low_index >= 0)
        gradient[place[i]] += ridge[i] * length_i
        gradient[place[j]] -= ridge[j] * length_j
        if up_index >= 0:
            step[i] = up[i] if length >= room_i else step[i] + length
            not_up[place[i]], not_low[place[i]] = FAR * (step[i] >= up[i]), FAR * (step[i] <= down[i])
        if low_index >= 0:
            step[j] = down[j] if length >= room_j else step[j] - length
            not_up[place[j]], not_low[place[j]] = FAR * (step[j] >= up[j]), FAR * (step[j] <= down[j])
    for k in range(q):
        initial[k] = gradient[place[k]]
    return step, count


minimise_within = compiled_part(allocates=True)(_minimise)  # for compiled callers
minimise = compiled(error_model="numpy")(_minimise)
