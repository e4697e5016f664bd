"""What L-BFGS-B minimises between two updates of the multipliers."""

import numpy as np
from scipy.linalg import blas, lapack

from svmqp.arrays import Array, Vector
from svmqp.backends.scipy.rows import FeatureRows, SaddleForm
from svmqp.gram.features import weighted_cross

WHITEN_UP_TO = 2000  # variables; a Cholesky factor then costs about as much as a hundred iterations
IDLE_SHARE = 0.01  # of the stiffness of one row, shared by those whose multiplier is on a limit and may leave it


class AugmentedLagrangian:
    """The augmented Lagrangian of a scaled step from x, less its value at x.

    Near the optimum the whole objective changes only in its last digits, and the line search would fail.
    The scaling makes the curvature near 1 and the largest projected gradient 1; `size` is 0 if there is none.
    """

    def __init__(self, rows: SaddleForm, x: Vector, u: Vector, penalty: float) -> None:
        self._rows, self._x, self._Mt = rows, x, rows.M.T
        self._stiffness = penalty / (1 + penalty * rows.softness)
        pull = self._stiffness * (u / penalty + rows.M @ x - rows.c)
        self._u = np.clip(pull, rows.low, rows.high)
        self._beyond, self._limits = pull - self._u, (rows.low - self._u, rows.high - self._u)
        self._gradient = rows.P @ x + rows.q + self._Mt @ self._u
        self._precondition(self._beyond == 0)
        room = np.where(self._gradient > 0, x - rows.lb, rows.ub - x)
        self.size = float(np.minimum(np.abs(self._slope(self._gradient)), room / self._scale).max())
        self._scale *= self.size or 1.0
        self.bounds = (rows.lb - x) / self._scale, (rows.ub - x) / self._scale

    def _precondition(self, active: Array) -> None:
        """By the diagonal of the Hessian at x, or by its Cholesky factor where no bound needs the axes kept."""
        rows, self._factor = self._rows, None
        squares = (rows.M * rows.M).T
        idle = squares @ self._stiffness * (IDLE_SHARE / max(len(active), 1))
        curvature = rows.diagonal + idle + squares @ (self._stiffness * active)
        self._scale = 1 / np.sqrt(np.where(curvature > 0, curvature, curvature.max() or 1.0))
        if isinstance(rows, FeatureRows) and len(curvature) <= WHITEN_UP_TO:
            hessian = weighted_cross(rows.M[active], self._stiffness[active])
            hessian += np.diag(np.where(rows.diagonal > 0, rows.diagonal, idle))
            factor, failed = lapack.dpotrf(hessian.T, lower=True)
            if not failed:
                self._factor, self._scale = factor, np.ones(len(curvature))

    @property
    def is_whitened(self) -> bool:
        return self._factor is not None

    def _step(self, scaled: Vector) -> Vector:
        step = scaled * self._scale
        return step if self._factor is None else blas.dtrsv(self._factor, step, lower=True, trans=1)

    def _slope(self, gradient: Vector) -> Vector:
        return self._scale * (gradient if self._factor is None else blas.dtrsv(self._factor, gradient, lower=True))

    def __call__(self, scaled: Vector) -> tuple[float, Vector]:
        """The value and the gradient."""
        step = self._step(scaled)
        pull, bent = self._beyond + self._stiffness * (self._rows.M @ step), self._rows.P @ step
        change = np.minimum(np.maximum(pull, self._limits[0]), self._limits[1])
        value = step @ (self._gradient + bent / 2) + (change / self._stiffness) @ (pull - change / 2)
        return value / self.size**2, self._slope(self._gradient + bent + self._Mt @ change) / self.size**2

    def left(self, scaled: Vector, gradient: Vector) -> float:
        """The length of the projected gradient, in units whose square is a change in the objective."""
        return self.size * float(np.linalg.norm(np.clip(scaled - gradient, *self.bounds) - scaled))

    def point(self, scaled: Vector) -> tuple[Vector, Vector]:
        """x and the multipliers after this step."""
        rows, step = self._rows, self._step(scaled)
        x = np.clip(self._x + step, rows.lb, rows.ub)
        x = np.where(scaled <= self.bounds[0], rows.lb, np.where(scaled >= self.bounds[1], rows.ub, x))
        return x, np.clip(self._u + (self._beyond + self._stiffness * (rows.M @ step)), rows.low, rows.high)
