"""When to stop. SciPy's own tests are absolute, and say little of the duality gap."""

import math

import numpy as np

from svmqp.arrays import Vector
from svmqp.qp import QuadraticProgram

SHARE = 0.5  # of tol, since the estimate is of first order where a bound is infinite


def estimated_gap(qp: QuadraticProgram, x: Vector, Px: Vector, z: Vector, y: Vector) -> float:
    """The relative duality gap of x with the multipliers z ≥ 0 and y, where breaking a constraint counts as gap."""
    residual = Px + qp.q + qp.A.T @ y + qp.G.T @ z
    room = np.where(residual > 0, x - qp.lb, qp.ub - x)
    endless, reach = np.isinf(room), np.abs(x).sum()
    gap = np.abs(residual) @ np.where(endless, 0.0, np.abs(room))
    gap += np.abs(residual[endless]).max(initial=0) * reach
    slack, missed = qp.h - qp.G @ x, np.abs(qp.A @ x - qp.b)
    gap += z @ np.maximum(slack, 0) - z.sum() * slack.min(initial=0)
    gap += missed.sum() * max(np.abs(y).max(initial=0), np.abs(Px + qp.q).max())
    if (not reach and residual[endless].any()) or (not z.any() and (slack < 0).any()):
        return math.inf
    size = abs(x @ Px / 2 + qp.q @ x)
    return float(gap / size) if size else math.inf if gap else 0.0
