"""L-BFGS-B, which knows bounds only, inside an augmented Lagrangian for the other constraints."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Vector, squared_norms
from svmqp.backends.adapter import ITERATION_LIMIT, OPTIMAL, TIME_LIMIT, dense_form, has_cheap_factor, is_margin_primal
from svmqp.backends.protocol import Control
from svmqp.backends.scipy.gap import SHARE, estimated_gap
from svmqp.qp import MarginRows, QPResult, QuadraticProgram, SignedGram, Sparse
from svmqp.resources import over_budget

MOST_ITERATIONS = 20_000
MOST_ROUNDS = 200
ROUND = 1000  # iterations, after which the multipliers move even if the gradient is still large
REDUCTION = 0.1  # of the gradient in one round
GROWTH = 3.0  # of the penalty, after a round that was solved and yet did not halve the infeasibility
PATIENCE = 25  # rounds without a better gap


def product(qp: QuadraticProgram) -> Any:
    """Something to multiply by in place of P: its dense form, unless that is slower or does not fit."""
    P = qp.P
    if isinstance(P, Sparse):
        return P.array
    lazy = isinstance(P, SignedGram) and (has_cheap_factor(P) or over_budget(2 * len(qp.q) ** 2))
    return P if lazy else dense_form(P)


class Reduced:
    """The QP as rows M x − c whose multipliers lie in [low, high], over the leading `size` variables.

    The slack of a margin row is minimised out: its price caps the multiplier, and its curvature softens the row.
    """

    def __init__(self, qp: QuadraticProgram) -> None:
        self.qp, self.P, m = qp, product(qp), len(qp.h)
        self.c, self.softness = np.concatenate([qp.h, qp.b]), np.zeros(m + len(qp.b))
        self.low, self.high = np.where(np.arange(len(self.c)) < m, 0, -np.inf), np.full(len(self.c), np.inf)
        self.size, self.whole_P, diagonal = len(qp.q), self.P, qp.P.diagonal()
        if isinstance(qp.G, MarginRows) and is_margin_primal(qp):
            parts = [qp.G.features, qp.G.intercepts]
            self.M = -(sparse.hstack(parts, format="csr") if sparse.issparse(parts[0]) else np.hstack(parts))
            self.size = self.M.shape[1]
            self.P, curved = self.P[: self.size, : self.size], diagonal[self.size :] > 0
            if qp.G.slack:
                self.high = np.where(curved, np.inf, qp.q[self.size :])
                self.softness[curved] = 1 / diagonal[self.size :][curved]
        else:
            self.M = sparse.vstack([qp.G.to_sparse(), qp.A.to_sparse()], format="csr") if m else qp.A.to_dense()
        self.Mt = self.M.T
        self.q, self.lb, self.ub, self.diagonal = (v[: self.size] for v in (qp.q, qp.lb, qp.ub, diagonal))

    def whole(self, x: Vector) -> Vector:
        """x with the least slack that it needs."""
        if self.size == len(self.qp.q):
            return x
        return np.concatenate([x, np.maximum(self.M @ x - self.c, 0)])


class Round:
    """The augmented Lagrangian as a function of the step from x, less its value at x.

    Near the optimum the whole objective changes only in its last digits, and the line search would fail.
    """

    def __init__(self, rows: Reduced, x: Vector, multipliers: Vector, penalty: Vector) -> None:
        self._rows, self._x = rows, x
        self._stiffness = 1 / (1 / penalty + rows.softness)
        pull = self._stiffness * (multipliers / penalty + rows.M @ x - rows.c)
        self._first = np.clip(pull, rows.low, rows.high)
        self._beyond, self._limits = pull - self._first, (rows.low - self._first, rows.high - self._first)
        self._gradient = rows.P @ x + rows.q + rows.Mt @ self._first
        blocked = np.where(self._gradient > 0, x <= rows.lb, x >= rows.ub)
        curvature = rows.diagonal + (rows.M * rows.M).T @ (self._stiffness * self._share(pull))
        scale = 1 / np.sqrt(np.where(curvature > 0, curvature, curvature.max() or 1.0))
        room = np.where(self._gradient > 0, x - rows.lb, rows.ub - x)
        self.size = float(np.minimum(np.abs(self._gradient * scale), room / scale)[~blocked].max(initial=0))
        self._scale = scale * self.size  # so that the projected gradient starts at 1
        self.bounds = ((rows.lb - x) / self._scale, (rows.ub - x) / self._scale) if self.size else None

    def _share(self, pull: Vector) -> Vector:
        return np.maximum(pull == self._first, 0.01)

    def __call__(self, scaled: Vector) -> tuple[float, Vector]:
        rows, step = self._rows, scaled * self._scale
        pull = self._beyond + self._stiffness * (rows.M @ step)
        change = np.minimum(np.maximum(pull, self._limits[0]), self._limits[1])
        bent = rows.P @ step
        value = step @ (self._gradient + bent / 2) + (change / self._stiffness) @ (pull - change / 2)
        return value / self.size**2, (self._gradient + bent + rows.Mt @ change) * (self._scale / self.size**2)

    def point(self, scaled: Vector) -> tuple[Vector, Vector]:
        """x and the multipliers after this step."""
        rows, step = self._rows, scaled * self._scale
        pull = self._first + self._beyond + self._stiffness * (rows.M @ step)
        x = np.clip(self._x + step, rows.lb, rows.ub)
        if self.bounds:
            x = np.where(scaled <= self.bounds[0], rows.lb, np.where(scaled >= self.bounds[1], rows.ub, x))
        return x, np.clip(pull, rows.low, rows.high)


class Lagrangian:
    def __init__(self, qp: QuadraticProgram, control: Control, options: dict[str, Any]) -> None:
        self._qp, self._control, self._options, self._rows = qp, control, options, Reduced(qp)
        self._iterations = 0
        self._cap = options.get("maxiter", MOST_ITERATIONS) if control.max_iter is None else control.max_iter

    def result(self) -> QPResult:
        rows, control = self._rows, self._control
        x = np.clip(0.0 if control.start is None else control.start[: rows.size], rows.lb, rows.ub)
        multipliers, penalty = np.zeros(len(rows.c)), self._first_penalty()
        best, least, idle, moved, claim = (x, multipliers), math.inf, 0, math.inf, "stalled"
        for _ in range(MOST_ROUNDS):
            before = multipliers
            x, multipliers, solved = self._minimise(Round(rows, x, multipliers, penalty))
            gap = self._gap(x, multipliers)
            if math.isnan(gap):
                break
            idle += 1
            if gap <= least or least >= 1:
                best, least, idle = (x, multipliers), gap, 0
            if stop := self._claim(gap, idle):
                claim = stop
                break
            moved, last = float(np.linalg.norm((multipliers - before) / penalty)), moved
            if solved and moved > last / 2:
                penalty = penalty * GROWTH
        z, y = np.split(best[1], [len(self._qp.h)])
        return QPResult(rows.whole(best[0]), z=z, y=y, claim=claim, iterations=self._iterations)

    def _claim(self, gap: float, idle: int) -> str | None:
        if gap <= SHARE * self._control.tol:
            return OPTIMAL
        if not self._control.time_left():
            return TIME_LIMIT
        if self._iterations >= self._cap:
            return ITERATION_LIMIT
        return "stalled" if idle >= PATIENCE else None

    def _first_penalty(self) -> Vector:
        """Each row starts with about the curvature that P has along it."""
        lengths = squared_norms(self._rows.M)
        return (self._rows.diagonal.mean() or 1.0) / np.full(len(lengths), lengths.mean() if lengths.any() else 1.0)

    def _gap(self, x: Vector, multipliers: Vector) -> float:
        x = self._rows.whole(x)
        return estimated_gap(self._qp, x, self._rows.whole_P @ x, *np.split(multipliers, [len(self._qp.h)]))

    def _minimise(self, current: Round) -> tuple[Vector, Vector, bool]:
        from scipy.optimize import Bounds, minimize

        control, origin = self._control, np.zeros(self._rows.size)
        if current.bounds is None:
            return *current.point(origin), True

        def watch(intermediate_result: Any) -> None:
            self._iterations += 1
            if control.tracing:
                x, multipliers = current.point(intermediate_result.x)
                control.report(self._rows.whole(x), multipliers[: len(self._qp.h)] if len(self._qp.h) else None)
            if not control.time_left():
                raise StopIteration

        allowed = min(ROUND, self._cap - self._iterations)
        options = {"ftol": 0.0, "gtol": REDUCTION, **self._options, "maxiter": allowed}
        bounds = Bounds(*current.bounds)
        found = minimize(current, origin, jac=True, method="L-BFGS-B", bounds=bounds, callback=watch, options=options)
        return *current.point(found.x), bool(found.success)
