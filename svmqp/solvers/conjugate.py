"""The primal-dual active-set method on a working set, with projected conjugate gradients for the free variables.

Each round holds every variable that has left its bounds, and frees every one that its bound no longer holds
(Hintermüller, Ito and Kunisch, 2002). That takes a few rounds from near the optimum, and may cycle from further off.
The held variables and the totals are constraints on the preconditioner (Gould, Hribar and Nocedal, 2001), so one
preconditioner serves all the rounds.
"""

import numpy as np
from scipy.linalg import lapack

from svmqp.arrays import Array, Vector, dot
from svmqp.dual.problem import DualProblem
from svmqp.solvers.cholesky import regular_cholesky
from svmqp.solvers.hessian import Hessian
from svmqp.solvers.pivoting import CALL_WORK, ENTRY_WORK, WorkLimit, violations
from svmqp.solvers.preconditioner import BUILD_WORK, PRODUCT_WORK, ApproximateInverse, DiagonalInverse

ROUND_ACCURACY = 0.1  # of the residual, after which the classes are looked at again
SINGLE_ACCURACY = 1e-5  # of the first residual: what products in float32 can gain before it must be computed afresh
DOUBLE_WORK = 2.5  # of a product in float64, relative to float32
USUAL_ROUNDS = 8  # over which the approximate inverse must pay for itself
DIAGONAL_STEPS = 5  # for one round, at least; the approximate inverse would take half as many
FACTOR_UP_TO = 1500  # variables that are factored whole in about the time that the approximate inverse takes
MOST_STEPS = 40  # for one round; with more, a factor is faster
MOST_ROUNDS = 40  # twelve gain all the digits, and about as many settle the classes
MOST_HELD = 2048  # their constraints then take a tenth of a second to factor


class ConjugateGradients:
    """`residual` is the gradient less a constant for each group, which makes it about 0 on the free variables."""

    coef: Vector
    residual: Vector

    def __init__(self, dual: DualProblem, limit: WorkLimit) -> None:
        self.dual, self.limit, self.H, self._A = dual, limit, Hessian(dual), dual.equalities()
        self._inverse: ApproximateInverse | DiagonalInverse = DiagonalInverse(self.H.diagonal)

    def solve(self, coef: Vector, residual: Vector, equality_residual: Vector, tolerance: Vector) -> Vector | None:
        """Feasible coefficients whose violations are within `tolerance`, or as near as float32 allows; or None.

        Float32 gets a second turn from residuals in float64, which cost far less here than on all the rows.
        """
        coarse = np.maximum(tolerance, self._reach(coef, residual))
        first = self._solve(coef, residual, equality_residual, coarse)
        if first is None or np.array_equal(coarse, tolerance) or not self.limit.allows(DOUBLE_WORK * self.H.work):
            return first
        residual = self._centred(residual + self.H.times(first - coef, np.float64))
        missing = equality_residual - self._A @ (first - coef)
        second = self._solve(first, residual, missing, np.maximum(tolerance, self._reach(first, residual)))
        return first if second is None else second

    def _reach(self, coef: Vector, residual: Vector) -> float:
        return SINGLE_ACCURACY * violations(self.dual, coef, residual).max() if self.H.dtype is np.float32 else 0.0

    def _solve(self, coef: Vector, residual: Vector, equality_residual: Vector, tolerance: Vector) -> Vector | None:
        dual, self.coef, self.residual = self.dual, coef.copy(), residual.copy()
        held = (coef <= dual.low) | (coef >= dual.high)
        entering, changed = held & (violations(dual, coef, residual) > tolerance), True
        for _ in range(MOST_ROUNDS):
            if changed:
                held = held & ~entering
                if not self._hold(held, equality_residual - self._A @ (self.coef - coef), tolerance):
                    return None
            if not self._descend(tolerance):
                return None
            unsettled = np.abs(self.residual) * ~held
            leaving = ~held & ((self.coef < dual.low) | (self.coef > dual.high))
            entering = held & (violations(dual, self.coef, self.residual) > np.maximum(tolerance, unsettled.max()))
            changed = bool(leaving.any() or entering.any())
            if not changed and (unsettled <= tolerance).all():
                return self.coef
            held = held | leaving
            self.limit.pivots += changed
        return None

    def _hold(self, held: Array, equality_residual: Vector, tolerance: Vector) -> bool:
        """Put these variables within their bounds and mend the totals, by the step of least curvature."""
        count = int(np.count_nonzero(held))
        if count > MOST_HELD or not self._A[:, ~held].any(axis=1).all() or not self.limit.allows(count**3 / 96):
            return False
        self._held, self._free_A = held, self._A * ~held
        self._factor_constraints()
        ends = np.clip(self.coef, self.dual.low, self.dual.high)[held]
        shifts = ends - self.coef[held]
        missing = equality_residual - self._A[:, held] @ shifts
        step = np.zeros(len(held))
        if shifts.any():
            step = self._inverse.times(self._forces(shifts, missing))
            step[held] = shifts
        step += self._spread(missing - self._free_A @ step)
        self.coef += step
        self.coef[held] = ends
        if shifts.any() or np.abs(step).sum() * self.H.diagonal.max() > tolerance.min():
            if not self.limit.allows(self.H.work):
                return False
            self.residual += self.H.times(step)
        self._restart()
        return True

    def _factor_constraints(self) -> None:
        """C M Cᵀ for the preconditioner M, where C picks the held variables and sums the free ones of each group."""
        held, A = self._held, self._free_A
        images = np.reshape([self._inverse.times(row) for row in A], A.shape)
        S = np.block([[self._inverse.submatrix(held), images[:, held].T], [images[:, held], A @ images.T]])
        self._factor = regular_cholesky(S) if len(S) else S

    def _forces(self, on_held: Vector, on_totals: Vector) -> Vector:
        """Cᵀ(C M Cᵀ)⁻¹ times these values of the constraints."""
        if not len(self._factor):
            return np.zeros(len(self._held))
        multipliers = lapack.dpotrs(self._factor, np.concatenate([on_held, on_totals]), lower=True)[0]
        forces = multipliers[len(on_held) :] @ self._free_A
        forces[self._held] = multipliers[: len(on_held)]
        return forces

    def _centred(self, residual: Vector) -> Vector:
        """Less its mean over the free variables of each group."""
        return residual - (self._free_A @ residual / self._free_A.sum(axis=1)) @ self._A

    def _spread(self, totals: Vector) -> Vector:
        """Each total shared equally among the free variables of its group."""
        return (totals / self._free_A.sum(axis=1)) @ self._free_A

    def _preconditioned(self) -> Vector:
        """The step that would level the residuals if M were H⁻¹. What rounding leaves of its constraints is removed."""
        self.residual = self._centred(self.residual)
        on_free = self.residual * ~self._held
        step = self._inverse.times(on_free)
        step = self._inverse.times(self._forces(step[self._held], self._free_A @ step) - on_free)
        step[self._held] = 0
        return step - self._spread(self._free_A @ step)

    def _restart(self) -> None:
        self._direction = self._preconditioned()
        self._decrement = -dot(self._direction, self.residual)

    def _descend(self, tolerance: Vector) -> bool:
        """The steps of one round. False if they gain too little, or the work runs out."""
        if isinstance(self._inverse, DiagonalInverse):
            build = BUILD_WORK * self.dual.size
            as_costly = int(build / USUAL_ROUNDS / (self.H.work + CALL_WORK / ENTRY_WORK))
            if self._converges(tolerance, min(max(as_costly, DIAGONAL_STEPS), MOST_STEPS)):
                return True
            if self.dual.size <= FACTOR_UP_TO or not self.limit.allows(build):
                return False
            if (inverse := ApproximateInverse.of(self.H, self.limit.deadline)) is None:
                return False
            self._inverse = inverse
            self._factor_constraints()
            self._restart()
        return self._converges(tolerance, MOST_STEPS)

    def _converges(self, tolerance: Vector, steps: int) -> bool:
        enough = ROUND_ACCURACY**2 * self._decrement
        for taken in range(steps + 1):
            if self._decrement <= enough or (self._held | (np.abs(self.residual) <= tolerance)).all():
                return True
            if taken == steps or not self.limit.allows(self.H.work + PRODUCT_WORK * self.dual.size):
                break
            image = self.H.times(self._direction)
            if not (curvature := dot(self._direction, image)) > 0:
                break
            self.coef += self._decrement / curvature * self._direction
            self.residual += self._decrement / curvature * image
            step, before = self._preconditioned(), self._decrement
            self._decrement = -dot(step, self.residual)
            self._direction = step + self._decrement / before * self._direction
        return False
