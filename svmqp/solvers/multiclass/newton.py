"""One proximal step of the dual on a working set, by the semismooth Newton method, as in `solvers.linear`.

The step minimises the dual plus Σ‖change of a row's coefficients‖² / (2·rate). Its primal is a smooth function of w,
with the gradient w − Σ c·φ, where c is what `RowBlocks.stepped` gives at that w.
"""

from itertools import combinations

import numpy as np
from scipy.linalg import lapack

from svmqp import _core
from svmqp.arrays import Array, Vector, squared_norms, submatrix
from svmqp.deadline import check_time
from svmqp.gram.features import weighted_cross
from svmqp.gram.multiclass import class_products
from svmqp.solvers.cholesky import regular_cholesky
from svmqp.solvers.linear.directions import CG_ACCURACY, CG_STEPS, STIFF, largest_factor
from svmqp.solvers.linear.newton import MOST_STEPS, REFINEMENT, SEARCH_ACCURACY
from svmqp.solvers.multiclass.blocks import RowBlocks
from svmqp.solvers.multiclass.spaces import Space

PAIR_WORK = 2e5  # multiply-adds that the interpreter's share of one pair of classes is worth


class ProximalStep:
    """`alpha` is where it has got to, and w has `moved` so far."""

    def __init__(self, blocks: RowBlocks, space: Space, alpha: Array, h: Array, mismatch: Array, sigma: float) -> None:
        """`mismatch` is w − Σ c·φ at the start. A row's rate is σ times its share of the caps."""
        rates = sigma * blocks.caps / blocks.caps.mean()
        self.blocks, self.space, self.rates, self.start, self.h = blocks, space, rates, alpha, h
        self.alpha, self.gradient, self.moved = alpha, mismatch, np.zeros(mismatch.shape)
        self.steps, self.work, self.is_finished = 0, 0.0, False
        # A large rate throws free variables onto their bounds. Most will come back, so step as if they had.
        was_free = blocks.free(alpha)
        anticipated = self._direction(was_free, mismatch + space.combine(rates[:, None] * _centred(h, was_free)))
        self._follow()
        self._descend(anticipated)

    def minimise(self, enough: float) -> None:
        """To within about `enough`. A whole step that changes no class ends it, unless it left much of the gradient."""
        for _ in range(MOST_STEPS):
            free, before = self.blocks.free(self.alpha), np.vdot(self.gradient, self.gradient)
            on_bounds = np.where(free, -1, self.alpha > 0)
            decrement = self._descend(self._direction(free, self.gradient))
            changed = (np.where(self.blocks.free(self.alpha), -1, self.alpha > 0) != on_bounds).any()
            left = np.vdot(self.gradient, self.gradient) / before
            if not decrement > enough or not (changed or (left < REFINEMENT and left * decrement > enough)):
                self.is_finished = True
                return

    def _descend(self, step: Array) -> float:
        """Take the best multiple of a step, and return how steeply it began."""
        values = self.space.values(step)
        slope, curvature = (self.space.inner(vector, step, values) for vector in (self.gradient, step))
        self.steps += 1
        self.work += self.space.M.size * self.blocks.count / 4
        if not slope < 0:
            return 0.0
        state = self.start, self.alpha, self.h, values
        length = _core.class_step_length(*self.blocks.for_core(self.rates), *state, slope, curvature, SEARCH_ACCURACY)
        change = length * (values - self._origins(values))
        self.h, self.moved, self.gradient = self.h + change, self.moved + length * step, self.gradient + length * step
        self._follow()
        return -slope

    def _origins(self, values: Array) -> Array:
        """Those of a class at which h is about 0, and should stay so."""
        classes = self.h.argmax(axis=1) if self.blocks.is_shared else self.blocks.own
        return np.take_along_axis(values, classes[:, None], axis=1)

    def _follow(self) -> None:
        before, self.alpha = self.alpha, self.blocks.stepped(self.start, self.h, self.rates)
        change = self.blocks.coefficients(self.alpha - before)
        rows = np.flatnonzero(change.any(axis=1))
        in_w = self.space.combine(change) if self.space.is_kernel else self.space.part(rows).combine(change[rows])
        self.gradient = self.gradient - in_w

    def _direction(self, free: Array, gradient: Array) -> Array:
        """−(I + Σ rate·P ⊗ φφᵀ)⁻¹ gradient, where a row's P centres its free classes and drops the others."""
        rows = np.flatnonzero(free.any(axis=1))
        if not len(rows):
            return -gradient
        part, free, rates = self.space.part(rows), free[rows], self.rates[rows]
        order, count = int(free.sum()) - len(rows), self.blocks.count
        if not part.is_kernel and gradient.size <= largest_factor():
            is_stiff = rates @ squared_norms(part.M) > STIFF * len(rows)
            if is_stiff or order**3 > gradient.size**3 + 3 * PAIR_WORK * count**2:
                self.work += gradient.size**3 / 50
                return -_by_features(part, free, rates, gradient)
        right = self.space.values(gradient)[rows] if part.is_kernel else part.values(gradient)
        is_small = order <= largest_factor()
        self.work += order**3 / 50 if is_small else CG_STEPS / 10 * part.M.size * count
        coef = (_by_rows if is_small else _by_conjugate_gradients)(part, free, rates, right)
        return self.space.placed(part.combine(coef), rows) - gradient


def _centred(values: Array, free: Array) -> Array:
    """P·values"""
    means = (values * free).sum(axis=1) / np.maximum(free.sum(axis=1), 1)
    return (values - means[:, None]) * free


def _by_features(space: Space, free: Array, rates: Vector, gradient: Array) -> Array:
    """P is the sum of (e_a − e_b)(e_a − e_b)ᵀ over the pairs of free classes, over the number of those classes."""
    (count, width), weights = gradient.shape, rates / free.sum(axis=1)
    H = np.eye(count * width).reshape(count, width, count, width)
    for a, b in combinations(range(count), 2):
        if len(rows := np.flatnonzero(free[:, a] & free[:, b])):
            check_time()
            cross = weighted_cross(space.M[rows], weights[rows])
            H[a, :, a] += cross
            H[b, :, b] += cross
            H[b, :, a] -= cross
    # H is I along a shift of every w_k, which the rest of it would drown in rounding. The gradient has no such part.
    H += np.einsum("aiai->i", H)[:, None, None] * np.eye(width)[:, None] / count**2
    factor = regular_cholesky(H.reshape(gradient.size, -1))
    return lapack.dpotrs(factor, gradient.ravel(), lower=True)[0].reshape(gradient.shape)


def _by_rows(space: Space, free: Array, rates: Vector, right: Array) -> Array:
    """The coefficients c = Pc with P(K + 1/rates)c = P·right. They move from a row's first free class to another."""
    firsts = free.argmax(axis=1)
    rows, minus = np.nonzero(free & (np.arange(free.shape[1]) != firsts[:, None]))
    plus, K = firsts[rows], space.gram() + np.diag(1 / rates)
    H = submatrix(K, rows, rows)
    H *= class_products((plus, plus), (minus, minus))
    check_time()
    sizes = lapack.dpotrs(regular_cholesky(H.T), right[rows, plus] - right[rows, minus], lower=True)[0]
    coef = np.zeros(free.shape)
    coef[rows, minus] = -sizes
    coef[np.arange(len(free)), firsts] = -coef.sum(axis=1)
    return coef


def _by_conjugate_gradients(space: Space, free: Array, rates: Vector, right: Array) -> Array:
    """The same, roughly. Its error counts times the rate, so it is measured in that unit."""
    diagonal = (space.M.diagonal() if space.is_kernel else squared_norms(space.M)) + 1 / rates
    coef, residual = np.zeros(free.shape), _centred(right, free)
    search = residual / diagonal[:, None]
    norm = first = np.vdot(residual, search)
    enough = first * (CG_ACCURACY / (rates * diagonal).mean()) ** 2
    for _ in range(CG_STEPS):
        if not norm > enough:
            break
        image = _centred(space.values(space.combine(search)), free) + search / rates[:, None]
        length = norm / np.vdot(search, image)
        coef += length * search
        residual -= length * image
        norm, before = np.vdot(residual, residual / diagonal[:, None]), norm
        search = residual / diagonal[:, None] + norm / before * search
    return coef
