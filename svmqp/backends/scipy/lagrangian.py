"""L-BFGS-B, which knows bounds only, inside an augmented Lagrangian for the other constraints."""

import math
from typing import Any

import numpy as np

from svmqp.arrays import Vector, squared_norms
from svmqp.backends.adapter import ITERATION_LIMIT, OPTIMAL, TIME_LIMIT
from svmqp.backends.scipy.augmented import AugmentedLagrangian
from svmqp.backends.scipy.gap import SHARE, GapEstimator
from svmqp.backends.scipy.rows import as_rows
from svmqp.qp import QPResult, QuadraticProgram
from svmqp.solvers.control import Control

MOST_ITERATIONS = 20_000
# Iterations after which the scaling is renewed though the gradient is still large. A Cholesky factor ages as rows
# reach and leave the margin; a diagonal hardly does, and renewing it only costs L-BFGS-B its memory.
WHITENED_ROUND, ROUND = 30, 1000
REDUCTION = 0.1  # of the gradient in one round
LINE_STEPS = 100  # the default of 20 does not find the narrow bend of a stiff row
GROWTH = 3.0  # of the penalty, after a round that did not halve the infeasibility
STIFFEST = 1e6  # penalty × residual terms / multipliers: the update of the multipliers then keeps ten digits
PATIENCE = 40  # rounds without a better gap; the penalty can grow by 1/ε in as many


class Lagrangian:
    def __init__(self, qp: QuadraticProgram, control: Control, options: dict[str, Any]) -> None:
        self._qp, self._control, self._options, self._estimator = qp, control, options, GapEstimator(qp)
        self._rows, self._iterations = as_rows(qp, self._estimator.P), 0
        self._cap = options.get("maxiter", MOST_ITERATIONS) if control.max_iter is None else control.max_iter

    def result(self) -> QPResult:
        qp, rows, start = self._qp, self._rows, self._control.start
        x, u = rows.begin(np.clip(0.0 if start is None else start, qp.lb, qp.ub))
        best, least, idle, moved, penalty = rows.lift(x, u), math.inf, 0, math.inf, self._first_penalty()
        while not (claim := self._claim(least, idle)):
            x, updated, left = self._minimise(AugmentedLagrangian(rows, x, u, penalty))
            point = rows.lift(x, updated)
            gap = self._estimator.gap(*point)
            if math.isnan(gap):
                idle = PATIENCE
            elif gap < least:
                idle = 0
            elif left < math.inf:  # a round that was cut short does not count
                idle += 1
            if gap <= least or (least >= 1 and not math.isnan(gap)):  # the latest of those with no correct digit
                best, least = point, min(gap, least)
            missed = float(np.linalg.norm(updated - u)) / penalty
            if left <= missed * math.sqrt(penalty):  # Rockafellar's test: the error is below the multipliers' step
                grow = missed > moved / 2 and not self._is_stiff(penalty, x, updated)
                u, moved, penalty = updated, missed, penalty * (GROWTH if grow else 1.0)
        return QPResult(best[0], z=best[1], y=best[2], claim=claim, iterations=self._iterations)

    def _claim(self, gap: float, idle: int) -> str | None:
        if gap <= SHARE * self._control.tol:
            return OPTIMAL
        if not self._control.time_left():
            return TIME_LIMIT
        if self._iterations >= self._cap:
            return ITERATION_LIMIT
        return "stalled" if idle >= PATIENCE else None

    def _first_penalty(self) -> float:
        """Each row starts with about the curvature that P has along it."""
        lengths = squared_norms(self._rows.M)
        return float((self._rows.diagonal.mean() or 1.0) / (lengths.mean() if lengths.any() else 1.0))

    def _is_stiff(self, penalty: float, x: Vector, u: Vector) -> bool:
        terms = abs(self._rows.M) @ np.abs(x) + np.abs(self._rows.c)
        return bool(penalty * terms.mean() > STIFFEST * np.abs(u).max())

    def _minimise(self, current: AugmentedLagrangian) -> tuple[Vector, Vector, float]:
        """The next x and multipliers, and the gradient left: 0 if L-BFGS-B can do no more, ∞ if it was cut short."""
        from scipy.optimize import Bounds, minimize

        control, origin = self._control, np.zeros(len(self._rows.q))

        def watch(intermediate_result: Any) -> None:
            if control.tracing:
                x, z, _ = self._rows.lift(*current.point(intermediate_result.x))
                control.report(x, z if len(z) else None)
            if not control.time_left():
                raise StopIteration

        if not current.size > 0:
            self._iterations += 1
            return *current.point(origin), 0.0
        allowed = min(WHITENED_ROUND if current.is_whitened else ROUND, self._cap - self._iterations)
        options = {"ftol": 0.0, "gtol": REDUCTION, "maxls": LINE_STEPS, **self._options, "maxiter": allowed}
        bounds = Bounds(*current.bounds)
        found = minimize(current, origin, jac=True, method="L-BFGS-B", bounds=bounds, callback=watch, options=options)
        self._iterations += max(found.nit, 1)
        left = math.inf if found.nit >= allowed else current.left(found.x, found.jac) if found.success else 0.0
        return *current.point(found.x), left
