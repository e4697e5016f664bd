"""Four ways to solve the Newton system (I_w + A_Fᵀ diag(rates) A_F) step = gradient, for the free variables F."""

import math

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from svmqp.arrays import Array, Index, Vector, dense, sums_by
from svmqp.resources import memory_budget
from svmqp.solvers.cholesky import regular_cholesky
from svmqp.solvers.linear.design import Design

FEW_FEATURES = 128  # their factor costs less than the bookkeeping for a smaller one
LARGEST_FACTOR = 2500  # rows of a Cholesky factor that takes about a fifth of a second
STIFF = 1e9  # rate·‖z‖² from which the system by rows loses the small features, which that by features keeps
DENSE_SHARE = 0.05  # of nonzeros, from which BLAS multiplies a dense copy faster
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
        coupled = chosen[~self._design.is_single[chosen]] if self._width > FEW_FEATURES else chosen
        if len(chosen) - len(coupled) > FEW_FEATURES and len(coupled) < min(self._width / 2, self._largest):
            return self._with_diagonal(chosen, coupled, gradient, lent)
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
        self._update_gram(free)
        return self._through_gram(self._known, self._K.T, 1.0, gradient, lent)

    def _with_diagonal(self, chosen: Index, coupled: Index, gradient: Vector, lent: Vector) -> Vector:
        """Terms on one coordinate, as of L1 and of bounds, only add to the diagonal, however many they are."""
        gram, rows, singles = self._design.gram, self._design.rows, np.setdiff1d(chosen, coupled, assume_unique=True)
        own = gram.Z[rows[singles]]
        diagonal = 1 + sums_by(own.indices, self._rates[singles] * own.data**2, self._width)
        Z = gram.Z[rows[coupled]] @ sparse.diags_array(diagonal**-0.5)
        Z = Z.toarray() if Z.nnz > DENSE_SHARE * Z.shape[0] * Z.shape[1] else Z
        return self._through_gram(coupled, dense(Z @ Z.T), diagonal, gradient, lent)

    def _through_gram(
        self, chosen: Index, K: Array, diagonal: Vector | float, gradient: Vector, lent: Vector
    ) -> Vector:
        """For the diagonal D and K = Z D⁻¹ Zᵀ, with δ = rates·(A step):

        (K + 1/rates) δ − E step_b = Z D⁻¹ g_w and Eᵀδ = g_b, and then D step_w = g_w − Zᵀδ.
        """
        d, size = self._width, self._width + len(lent)
        part, step = self._design.part(chosen), np.zeros(len(gradient))
        step[:d] = gradient[:d] / diagonal
        E = part.slots[:, None] == np.arange(d, size)
        solved = np.column_stack([part.times(step), E])
        if len(chosen):
            solved = lapack.dpotrs(regular_cholesky(K, 1 / self._rates[chosen]), solved, lower=True)[0]
        sums = E.T @ solved
        step[d:size] = np.linalg.lstsq(sums[:, 1:] + np.diag(lent), gradient[d:size] - sums[:, 0], rcond=0)[0]
        step[:d] -= part.combine(solved[:, 0] + solved[:, 1:] @ step[d:size])[:d] / diagonal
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
