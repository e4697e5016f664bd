"""Sequential minimal optimisation of one dense subproblem, with the second-order choice of Fan, Chen and Lin (2005)."""

import numpy as np

from svmqp.arrays import Array, Index, Vector
from svmqp.compiling import compiled
from svmqp.engine import simd
from svmqp.engine.simd import REGISTER_BYTES
from svmqp.solvers.decomposition import WorkingSetProblem

FAR = 1e30  # added to the gradient of a variable that cannot move that way; its square is never formed
MOST_ENTRIES = 2e8  # that one call may read: a tenth of a second or two
STEPS_PER_VARIABLE = 50


def smo(sub: WorkingSetProblem) -> tuple[Vector, int]:
    """The step, and the number of entries of H that it took."""
    q = len(sub.gradient)
    group_starts = sub.group_starts if len(sub.group_starts) > 1 else np.array([0, q])
    most = int(min(STEPS_PER_VARIABLE * q + 1000, MOST_ENTRIES / q))
    step, count = _minimise(
        sub.H, sub.gradient, sub.down, sub.up, group_starts, len(sub.group_starts) == 1, sub.accuracy, most
    )
    return step, 2 * count * q


@compiled()
def _minimise(
    H: Array,
    gradient: Vector,
    down: Vector,
    up: Vector,
    group_starts: Index,
    unlinked: bool,
    accuracy: float,
    most: int,
) -> tuple[Vector, int]:
    """Each group is copied to whole registers of its own. `unlinked` variables may also move alone."""
    q, lanes, groups = len(gradient), REGISTER_BYTES // H.itemsize, len(group_starts) - 1
    starts = np.zeros(groups + 1, np.intp)
    for g in range(groups):
        starts[g + 1] = starts[g] + (group_starts[g + 1] - group_starts[g] + lanes - 1) // lanes * lanes
    work = np.zeros((5, starts[groups]), H.dtype)
    slope, rise, fall, diagonal, number = work[0], work[1], work[2], work[3], work[4]
    rise[:], fall[:] = FAR, FAR
    place, step, flat = np.empty(q, np.intp), np.zeros(q), H.reshape(-1)
    width, least = H.shape[1], 0.0
    for g in range(groups):
        for k in range(group_starts[g], group_starts[g + 1]):
            at = place[k] = starts[g] + k - group_starts[g]
            slope[at], diagonal[at], number[at] = gradient[k], H[k, k], k
            rise[at], fall[at] = FAR * (up[k] <= 0), FAR * (down[k] >= 0)
            least = max(least, abs(H[k, k]))
    least = (least if least > 0 else 1.0) * (1e-7 if H.itemsize == 4 else 1e-15)  # curvature below this is rounding

    i = j = 0
    length_i = length_j = 0.0
    for count in range(most + 1):
        # Apply the last step, and find the group with the largest violation and its steepest riser.
        row_i, row_j, worst, chosen, riser, top = i * width, j * width, -FAR, 0, 0, 0.0
        for g in range(groups):
            best = steepest = index = simd.filled(simd.load(slope, 0), -FAR / 2)
            offset = group_starts[g] - starts[g]
            for at in range(starts[g], starts[g + 1], lanes):
                value = simd.fma(simd.load(flat, row_i + offset + at), length_i, simd.load(slope, at))
                value = simd.fma(simd.load(flat, row_j + offset + at), -length_j, value)
                simd.store(slope, at, value)
                gain = 0.0 - (value + simd.load(rise, at))
                index = simd.if_greater(gain, best, simd.load(number, at), index)
                best = simd.maximum(gain, best)
                steepest = simd.maximum(value - simd.load(fall, at), steepest)
            highest, lowest = simd.highest(best), simd.highest(steepest)
            violation = max(highest, lowest) if unlinked else highest + lowest
            if violation > worst:
                worst, chosen, top = violation, g, highest
                riser = int(simd.highest(simd.if_greater(highest, best, -1.0, index)))
                if unlinked and lowest > highest:
                    riser = -1
        if not worst > accuracy or count == most:
            break

        # Its partner is the faller with which it gains the most.
        i = max(riser, 0)
        own, weight, top = (H[i, i], -2.0, top) if riser >= 0 else (0.0, 0.0, 0.0)
        best = index = simd.filled(simd.load(slope, 0), 0.0)
        offset = i * width + group_starts[chosen] - starts[chosen]
        for at in range(starts[chosen], starts[chosen + 1], lanes):
            gap = simd.maximum(simd.load(slope, at) - simd.load(fall, at) + top, 0.0)
            curvature = simd.fma(simd.load(flat, offset + at), weight, simd.load(diagonal, at) + own)
            gain = gap * gap / simd.maximum(curvature, least)
            index = simd.if_greater(gain, best, simd.load(number, at), index)
            best = simd.maximum(gain, best)
        gained = simd.highest(best)
        j = faller = int(simd.highest(simd.if_greater(gained, best, -1.0, index)))
        if unlinked and riser >= 0 and top * top / max(own, least) >= gained:
            faller = -1
        elif not gained > 0:
            break

        room_i = up[i] - step[i] if riser >= 0 else np.inf
        room_j = step[j] - down[j] if faller >= 0 else np.inf
        descent = top + (slope[place[j]] if faller >= 0 else 0.0)
        bend = own + (H[j, j] + weight * H[i, j] if faller >= 0 else 0.0)
        length = min(descent / max(bend, least), room_i, room_j)
        length_i, length_j = length * (riser >= 0), length * (faller >= 0)
        if riser >= 0:
            step[i] = up[i] if length >= room_i else step[i] + length
            rise[place[i]], fall[place[i]] = FAR * (step[i] >= up[i]), FAR * (step[i] <= down[i])
        if faller >= 0:
            step[j] = down[j] if length >= room_j else step[j] - length
            rise[place[j]], fall[place[j]] = FAR * (step[j] >= up[j]), FAR * (step[j] <= down[j])
    return step, count
