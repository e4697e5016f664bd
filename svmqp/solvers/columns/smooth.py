"""The proximal Newton step, for losses that all have a ridge (Yuan, Ho and Lin, 2012).

The losses are replaced by their quadratic model, and the penalty is kept. Coordinate descent finds which coordinates
of that problem are not 0, and Newton's method on those finishes it.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.linalg import LinearOperator, cg

from svmqp import _core
from svmqp.arrays import Array, Index, Vector, dense, dot, scaled_rows, squared_norms, submatrix
from svmqp.deadline import check_time
from svmqp.kernels.distances import core_rows
from svmqp.solvers.cholesky import regular_cholesky
from svmqp.solvers.columns.lasso import Lasso
from svmqp.solvers.columns.system import normal_matrix
from svmqp.solvers.linear.design import Design
from svmqp.solvers.linear.directions import CG_STEPS, largest_factor

PASSES, MOST_ROUNDS = 4, 40  # of coordinate descent before each Newton step; and those pairs, for one model
MOST_KINKS = 30  # Newton steps in a row that each stop at a kink, as they do where columns depend on each other
SHORTEST_TRIAL = 0.02  # of a Newton step; after it comes the step to the first kink
QUICK = 0.1  # of the steepest slope: passes that leave less are followed by more, and not by a Newton step
STORED_UP_TO = 3.0  # entries of the Hessian, for each entry of the free rows and each row of a small factor
SMALL_FACTOR = 400
STEP_WORK = 3e4  # multiply-adds that the interpreter's share of a step of conjugate gradients is worth
SEARCH_ACCURACY, WHOLE_STEP = 1e-3, 0.9  # a step this long is taken whole, which keeps its zeros


def newton_step(lasso: Lasso, x: Vector, residual: Vector, damping: float, accuracy: float) -> tuple[Vector, float]:
    """The next x, and the length of the step. The model is solved to this share of its first slope."""
    losses, design, penalty, d = lasso.losses, lasso.design, lasso.penalty, lasso.width
    rates = 1 / losses.ridge
    unclipped = -residual * rates
    free = np.flatnonzero((losses.low < unclipped) & (unclipped < losses.high))
    l1, l2 = (np.append(np.full(d, value), np.zeros(design.groups)) for value in (penalty.l1, penalty.l2))
    slopes = l2 * x[:-1] - design.combine(np.clip(unclipped, losses.low, losses.high))[:-1]
    own = l2 + damping * rates.mean() * np.append(lasso.sizes, np.ones(design.groups)) ** 2
    model = _QuadraticModel(_Hessian(design.part(free), rates[free]), own, slopes, x[:-1], l1, lasso)
    target = model.minimised(accuracy)
    step = np.append(target - x[:-1], 0.0)
    slope = dot(slopes, step[:-1]) + dot(l1, np.abs(target) - np.abs(x[:-1]))
    if not slope < 0:
        return x, 0.0
    ends, curvature = (losses.low, losses.high), dot(l2 * step[:-1], step[:-1])
    length = _core.step_length(unclipped, rates, *ends, design.times(step), slope, curvature, SEARCH_ACCURACY)
    return (np.append(target, 0.0), 1.0) if length >= WHOLE_STEP else (x + length * step, length)


class _Hessian:
    """Aᵀ diag(rates) A, as the rows of M: those of the matrix itself if it is small, and else of a factor."""

    def __init__(self, design: Design, rates: Vector) -> None:
        order, entries = design.length - 1, len(rates) * design.gram.cost
        self.is_stored = order <= largest_factor() and order**2 <= STORED_UP_TO * entries + SMALL_FACTOR**2
        if self.is_stored:
            lower = normal_matrix(design, rates)
            self.M = np.ascontiguousarray(lower.T + lower)
            np.fill_diagonal(self.M, lower.diagonal())
            self.diagonal = self.M.diagonal()
        else:
            roots = np.sqrt(rates)
            in_b = (design.slots == design.gram.width + np.arange(design.groups)[:, None]) * roots
            columns = scaled_rows(design.gram.Z, design.rows, roots).T
            is_sparse = sparse.issparse(columns)
            self.M = (
                sparse.vstack([columns.tocsr(), sparse.csr_array(in_b)]) if is_sparse else np.vstack([columns, in_b])
            )
            self.diagonal = squared_norms(self.M)
        self.rows, self._is_stiff = core_rows(self.M), False

    def image(self, step: Vector) -> Vector:
        """What the step adds to u, from which `product` gives H·step."""
        return step @ self.M

    def product(self, u: Vector) -> Vector:
        return u if self.is_stored else self.M @ u

    def solve(self, chosen: Index, own: Vector, right: Vector) -> Vector:
        """With H + diag(own) on the chosen coordinates."""
        if self.is_stored:
            return lapack.dpotrs(regular_cholesky(submatrix(self.M, chosen, chosen).T, own), right, lower=True)[0]
        M, shape, diagonal = self.M[chosen], (len(chosen),) * 2, self.diagonal[chosen] + own
        transposed = M.T

        def times(v: Vector) -> Vector:
            check_time()
            return M @ (transposed @ v) + own * v

        order = len(chosen)
        can_factor, steps = order <= largest_factor(), (order**3 / 30 + 20 * order**2) / (2 * M.size + STEP_WORK)
        if not (can_factor and self._is_stiff):  # conjugate gradients get as long as a factor would take
            most = min(int(steps) + 1, CG_STEPS) if can_factor else CG_STEPS
            H, inverse = (LinearOperator(shape, apply, dtype=float) for apply in (times, lambda v: v / diagonal))
            step, self._is_stiff = cg(H, right, rtol=QUICK / 3, maxiter=most, M=inverse)
            if not (can_factor and self._is_stiff and most < CG_STEPS):
                self._is_stiff = False
                return step
        return lapack.dpotrs(regular_cholesky(dense(M @ transposed).T, own), right, lower=True)[0]


class _QuadraticModel:
    """slopes·Δ + ½Δᵀ(H + diag(own))Δ + l1·|x + Δ| within the bounds. The gradient is `slopes` + H's product with u."""

    def __init__(self, H: _Hessian, own: Vector, slopes: Vector, x: Vector, l1: Vector, lasso: Lasso) -> None:
        self.H, self.own, self.slopes, self.x, self.l1 = H, own, slopes.copy(), x.copy(), l1
        unbounded = np.full(len(x) - lasso.width, np.inf)
        self.lb, self.ub = np.append(lasso.penalty.lb, -unbounded), np.append(lasso.penalty.ub, unbounded)
        self.u, self.curvatures = np.zeros(H.M.shape[1]), H.diagonal + own
        self.units = np.sqrt(np.where(self.curvatures > 0, self.curvatures, np.inf))

    def minimised(self, accuracy: float) -> Vector:
        before = first = self._steepest(self.slopes)
        for _ in range(MOST_ROUNDS):
            check_time()
            terms = self.own, self.curvatures, self.l1, self.lb, self.ub
            _core.lasso_passes(self.H.rows, self.H.is_stored, *terms, self.slopes, self.x, self.u, PASSES)
            steepest = self._steepest(gradient := self.slopes + self.H.product(self.u))
            if accuracy * first < steepest > QUICK * before:
                for _ in range(MOST_KINKS if self.H.is_stored else 1):
                    is_stopped = self._newton(gradient)
                    gradient = self.slopes + self.H.product(self.u)
                    if not is_stopped:
                        break
                steepest = self._steepest(gradient)
            if not steepest > accuracy * first:
                break
            before = steepest
        return self.x

    def _steepest(self, gradient: Vector) -> float:
        x = self.x
        up = np.where(x < self.ub, -gradient - np.where(x < 0, -self.l1, self.l1), 0.0)
        down = np.where(x > self.lb, gradient + np.where(x > 0, self.l1, -self.l1), 0.0)
        return float((np.maximum(up, down) / self.units).max(initial=0))

    def _newton(self, gradient: Vector) -> bool:
        """With the signs held, and each coordinate stopped at its kink. It returns whether one was."""
        x, is_penalised = self.x, self.l1 > 0
        chosen = np.flatnonzero(((x != 0) | ~is_penalised) & (self.lb < x) & (x < self.ub) & (self.curvatures > 0))
        if not len(chosen):
            return False
        slopes, direction = gradient + self.l1 * np.sign(x), np.zeros(len(x))
        direction[chosen] = -self.H.solve(chosen, self.own[chosen], slopes[chosen])
        low = np.where(is_penalised & (x > 0), np.maximum(self.lb, 0), self.lb)
        high = np.where(is_penalised & (x < 0), np.minimum(self.ub, 0), self.ub)
        reach = ((np.where(direction > 0, high, low) - x) / direction).min(where=direction != 0, initial=1.0)
        best: tuple[float, Array, Array] = 0.0, x, np.zeros(len(self.u))
        length = 1.0
        while True:
            moved = np.clip(x + length * direction, low, high)
            step, image = moved - x, self.H.image(moved - x)
            gain = -dot(step, slopes + (self.H.product(image) + self.own * step) / 2)
            if gain > best[0]:
                best = gain, moved, image
            elif best[0] > 0:
                break
            if not length > reach * (1 + 1e-9):
                break
            length = max(length / 4 if length > SHORTEST_TRIAL else 0.0, reach * (1 + 1e-9))
        self.slopes += self.own * (best[1] - x)
        self.x, self.u = best[1], self.u + best[2]
        return bool(reach < 1 and best[0] > 0)
