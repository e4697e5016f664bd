"""Three ways to solve the Newton system (I_w + A_Fᵀ diag(rates) A_F) step = gradient, for the free variables F."""

import math

import numpy as np
from scipy.linalg import lapack

from svmqp.arrays import Array, Index, Vector
from svmqp.resources import memory_budget
from svmqp.solvers.linear.design import Design
from svmqp.solvers.ridge import regular_cholesky

FEW_FEATURES = 128  # their factor costs less than the bookkeeping for a smaller one
LARGEST_FACTOR = 2500  # rows of a Cholesky factor that takes about a fifth of a second
STIFF = 1e9  # rate·‖z‖² from which the system by rows loses the small features, which that by features keeps
CG_ACCURACY = 0.05  # of the gradient; the free set changes too often for more to pay
CG_STEPS = 500


def largest_factor() -> int:
    """Up to four square matrices are held at once."""
    return min(LARGEST_FACTOR, math.isqrt(int(min(memory_budget(), 2.0**60)) // 32))


class Directions:
    """Consecutive free sets differ little, so the matrix of one step is updated for the next.

    The b of a group with no free variable has no curvature. It is lent that of one.
    """

    def __init__(self, design: Design, rates: Vector) -> None:
        self._design, self._rates, self._width = design, rates, design.gram.width
        self._largest, self._lent = largest_factor(), float(rates.mean())
        self._stiff = rates @ design.gram.diagonal[design.rows] > STIFF * len(rates)
        self._H, self._summed = np.empty((0, 0)), np.zeros(len(rates), bool)
        self._K, self._known = np.empty((0, 0)), np.empty(0, np.intp)

    def solve(self, free: Array, gradient: Vector) -> Vector:
        chosen = np.flatnonzero(free)
        counts = np.bincount(self._design.slots[chosen] - self._width, minlength=self._design.groups)
        lent = self._lent * (counts[: self._design.groups] == 0)
        if self._width <= self._largest and (self._width <= max(len(chosen), FEW_FEATURES) or self._stiff):
            return self._by_features(free, chosen, gradient, lent)
        if 0 < len(chosen) <= self._largest:
            return self._by_rows(free, gradient, lent)
        return self._by_conjugate_gradients(chosen, gradient, lent)

    def _by_features(self, free: Array, chosen: Index, gradient: Vector, lent: Vector) -> Vector:
        d, size = self._width, self._width + len(lent)
        changed = np.flatnonzero(free != self._summed)
        if len(changed) >= len(chosen) or not self._H.size or lent.any():
            self._H, changed = np.eye(len(gradient), order="F"), chosen
            self._H[d:, d:] = 0
        rates = self._rates[changed]
        self._design.part(changed).add_squares(np.where(free[changed], rates, -rates), self._H)
        self._summed = free.copy()
        H = self._H[:size, :size]
        if lent.any():
            H = H + np.diag(np.concatenate([np.zeros(d), lent]))
        step = np.zeros(len(gradient))
        step[:size] = lapack.dpotrs(regular_cholesky(H), gradient[:size], lower=True)[0]
        return step

    def _by_rows(self, free: Array, gradient: Vector, lent: Vector) -> Vector:
        """With δ = rates·(A step): (K + 1/rates) δ − E step_b = Z g_w and Eᵀδ = g_b, and step_w = g_w − Zᵀδ."""
        d, size = self._width, self._width + len(lent)
        self._update_gram(free)
        part, step = self._design.part(self._known), gradient.copy()
        step[d:] = 0
        E = part.slots[:, None] == np.arange(d, size)
        factor = regular_cholesky(self._K.T, 1 / self._rates[self._known])
        solved = lapack.dpotrs(factor, np.column_stack([part.times(step), E]), lower=True)[0]
        sums = E.T @ solved
        step[d:size] = np.linalg.lstsq(sums[:, 1:] + np.diag(lent), gradient[d:size] - sums[:, 0], rcond=0)[0]
        step[:d] -= part.combine(solved[:, 0] + solved[:, 1:] @ step[d:size])[:d]
        return step

    def _update_gram(self, free: Array) -> None:
        """Make `_known` the free variables, the new ones last, and `_K` their Gram matrix."""
        kept, fresh = np.flatnonzero(free[self._known]), free.copy()
        fresh[self._known] = False
        new, old = np.flatnonzero(fresh), len(kept)
        self._known = np.concatenate([self._known[kept], new])
        K = np.empty((len(self._known), len(self._known)))
        K[:old, :old] = self._K[kept].take(kept, axis=1)
        self._design.part(new).cross(self._design.part(self._known), K[old:])
        K[:old, old:] = K[old:, :old].T
        self._K = K

    def _by_conjugate_gradients(self, chosen: Index, gradient: Vector, lent: Vector) -> Vector:
        """Only b is scaled: scaling w would scatter the many eigenvalues that are exactly 1."""
        d, size = self._width, self._width + len(lent)
        part, rates = self._design.part(chosen), self._rates[chosen]
        own, scale = np.zeros((2, len(gradient)))
        own[:d], own[d:size] = 1, lent
        typical = 1 + rates @ part.gram.diagonal[part.rows] / max(len(chosen), 1)
        scale[:d], scale[d:size] = 1, typical / (part.combine(rates)[d:size] + lent)
        step, residual = np.zeros(len(gradient)), gradient.copy()
        search = scale * residual
        norm = first = residual @ search
        for _ in range(CG_STEPS):
            if not norm > CG_ACCURACY**2 * first:
                break
            image = own * search + part.combine(rates * part.times(search))
            length = norm / (search @ image)
            step += length * search
            residual -= length * image
            norm, before = residual @ (scale * residual), norm
            search = scale * residual + norm / before * search
        return step
