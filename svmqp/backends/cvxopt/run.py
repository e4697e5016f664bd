"""One call of `coneqp`, watched from inside.

cvxopt has no callback, and an error loses its iterate. But it begins each iteration by passing x, y and z to P, Aᵀ and
Gᵀ, so operators given as functions see every iterate and its residuals.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from svmqp.arrays import EPS, Vector
from svmqp.backends.adapter import ITERATION_LIMIT, OPTIMAL, TIME_LIMIT
from svmqp.backends.cvxopt.newton import Newton
from svmqp.errors import BackendError
from svmqp.qp import QPResult
from svmqp.solvers.control import Control

# Near the optimum each iteration gains a digit or two. So many without a gain mean that rounding has taken over.
PATIENCE = 5
NEAR = 1e-4  # as a relative error, or as the share of the error that is not residuals


class _Stop(Exception):
    """Leaves `coneqp`; its argument is the claim."""


def _view(column: Any) -> Vector:
    return np.asarray(column).reshape(-1)


def _update(target: Any, values: Vector, alpha: float, beta: float) -> None:
    """target ← alpha·values + beta·target"""
    out = _view(target)
    if beta != 1:
        out *= beta
    out += values if alpha == 1 else alpha * values


class ConeqpCall:
    def __init__(self, newton: Newton, control: Control) -> None:
        self._newton, self._qp, self._rows, self._control = newton, newton.qp, newton.rows, control
        self._A = newton.qp.A.to_dense()
        self._iteration, self._idle = -1, 0
        self._best: tuple[Vector, Vector, Vector] | None = None
        self._least, self._first_gap, self._spent = math.inf, math.nan, False

    def result(self, options: dict[str, Any]) -> QPResult:
        from cvxopt import matrix, solvers

        q, h, b = (matrix(np.array(vector)) for vector in (self._qp.q, self._rows.h, self._qp.b))
        start = self._newton.start()
        initvals = None if start is None else {"s": matrix(start[0]), "z": matrix(start[1])}
        try:
            with np.errstate(all="ignore"):
                answer = solvers.coneqp(self._P, q, self._G, h, None, self._Ay, b, initvals, self._kkt, options=options)
        except _Stop as stop:
            claim = str(stop)
        except (ArithmeticError, ValueError) as error:
            if self._best is None:
                raise BackendError(f"cvxopt failed before its first iterate: {error}.") from error
            claim = f"failed: {error}"
        else:
            claim = ITERATION_LIMIT if answer["iterations"] == options["maxiters"] else answer["status"]
            if claim == OPTIMAL:
                self._best = _view(answer["x"]), _view(answer["y"]), _view(answer["z"])
        if self._best is None:
            raise BackendError("cvxopt's first iterate is not finite.")
        x, y, z = self._best
        general, z_box = self._rows.split(z)[0], self._rows.on_bounds(z)
        return QPResult(x, z=general, y=y, z_box=z_box, claim=claim, iterations=max(self._iteration, 0))

    # cvxopt's own refinement calls the operators too, but with alpha = −1.

    def _P(self, u: Any, v: Any, alpha: float = 1.0, beta: float = 0.0) -> None:
        x = _view(u)
        product = self._newton.curvature(x)
        if alpha == 1:
            self._x, self._cost = x, float(x @ product / 2 + x @ self._qp.q)
        _update(v, product, alpha, beta)

    def _Ay(self, u: Any, v: Any, alpha: float = 1.0, beta: float = 0.0, trans: str = "N") -> None:
        if trans == "T" and alpha == 1:
            self._y = _view(u)
        _update(v, np.dot(_view(u), self._A) if trans == "T" else self._A @ _view(u), alpha, beta)

    def _G(self, u: Any, v: Any, alpha: float = 1.0, beta: float = 0.0, trans: str = "N") -> None:
        if trans == "T":
            _update(v, self._rows.transpose_times(_view(u)), alpha, beta)
            if alpha == 1:
                self._z, self._stationarity = _view(u), _view(v)
        elif alpha == 1:
            gap = float((_view(v) + self._rows.h) @ self._z)  # v arrives as s − h
            _update(v, self._rows.times(_view(u)), alpha, beta)
            self._observe(gap, _view(v))
        else:
            _update(v, self._rows.times(_view(u)), alpha, beta)

    def _observe(self, gap: float, infeasibility: Vector) -> None:
        """Keep the iterate with the least relative error, and the latest among those with no correct digit."""
        x, y, z = self._x, self._y, self._z
        self._iteration += 1
        error = abs(gap) + np.abs(self._stationarity) @ np.abs(x) + np.abs(infeasibility) @ z
        error += np.abs(self._A @ x - self._qp.b) @ np.abs(y)
        if not math.isfinite(error + self._cost):
            raise _Stop("unknown")
        relative = error / max(abs(self._cost), error, math.ulp(0))
        self._idle += 1
        if relative <= self._least:
            self._best, self._least, self._idle = (x.copy(), y.copy(), z.copy()), relative, 0
        if self._control.report(x, self._rows.split(z)[0] if len(self._qp.h) else None):
            raise _Stop(TIME_LIMIT)
        self._first_gap = self._first_gap if self._iteration else gap
        near = self._least < NEAR or gap < NEAR * error
        self._spent = (near and self._idle >= PATIENCE) or error <= EPS**2 * self._first_gap  # or the optimum is 0

    def _kkt(self, W: dict[str, Any]) -> Callable[[Any, Any, Any], None]:
        if self._spent:
            raise _Stop("unknown")
        d = _view(W["d"])
        self._newton.factor(_view(W["di"]) ** 2)

        def solve(x: Any, y: Any, z: Any) -> None:
            bx, by, bz = _view(x), _view(y), _view(z)
            bx[:], by[:], multipliers = self._newton.solve(bx, by, bz)
            np.multiply(multipliers, d, out=bz)

        return solve
