"""A complete solver for a `Box` that ends exactly on the bounds: quick from near the optimum, right from anywhere."""

import math
from collections.abc import Callable
from contextlib import nullcontext

import numpy as np

from svmqp.arrays import EPS, Array, Index, Vector
from svmqp.dual.duplicates import Merged
from svmqp.dual.intercepts import levelled
from svmqp.dual.losses import duality_gap
from svmqp.dual.problem import Box, Point
from svmqp.engine.features import FeatureGram
from svmqp.resources import memory_budget, serial_blas, thread_count
from svmqp.solvers.factors import Face, FeatureFace, GramFace
from svmqp.solvers.pivoting import Budget, Pivoting, residuals, violations
from svmqp.solvers.ridge import ridge_newton

MOST_FEATURES = 2000  # beyond this a QR of the features costs more than its digits are worth
MOST_FREE = 8192  # with a Gram matrix; a block of its factor then takes under a second
THREADS_FROM = 3000  # free variables; a smaller factor gains less from BLAS's threads than their spinning costs
NEIGHBOURS = 256  # variables on a bound that join the working set at least, once any of them violates
FEW_NEIGHBOURS = 32  # while none does, and one Newton step is likely to be all
CONFIRMATIONS = 5  # runs on one working set, each from freshly computed scores
DRIFT = 16  # fresh residuals may exceed their estimated rounding by this factor


def active_set(box: Box, start: Point, budget: Budget, enough: Callable[[Vector], bool] | None = None) -> Point:
    """Improve a feasible point until it is `exact`, the budget ends, or `enough` says so of its scores."""
    merged = Merged(box)
    box, start = merged.box, Point(merged.merge(start.coef), start.w)
    narrow = isinstance(box.gram, FeatureGram) and box.gram.width <= MOST_FEATURES
    if narrow and box.has_ridge:
        end = ridge_newton(box, start, budget.expired)
    else:
        few_free = np.count_nonzero((box.low < start.coef) & (start.coef < box.high)) < THREADS_FROM
        with serial_blas if narrow or few_free or thread_count() == 1 else nullcontext():
            search = (_FeatureSearch if narrow else _Search)(box, start.coef, budget)
            search.cross_over(start.w)
            end = search.finish(search.run(enough))
    return Point(merged.split(end.coef), end.w, end.exact)


def guessed_bounds(box: Box, coef: Vector, residual: Vector) -> Vector:
    """`coef`, with a variable on its bound wherever it is nearer to it than its residual is to 0, both scaled."""
    bound = np.where(residual > 0, box.low, box.high)
    reach = np.minimum(box.high - box.low, np.abs(coef).max())
    level = np.abs(box.p).mean() or np.abs(residual).max() or 1.0
    distance = np.where(np.isfinite(bound), np.abs(coef - bound), 0)
    near = (distance * level < np.abs(residual) * reach) & np.isfinite(bound)
    if 2 * np.count_nonzero(distance[near]) <= np.count_nonzero(near):
        # The solver lands on bounds by itself, so only a variable whose own step would reach one has yet to.
        near &= distance * (box.gram.diagonal[box.rows] + box.ridge) < np.abs(residual)
    return np.where(near, bound, coef)


class _Search:
    """Rounds of pivoting on the free variables and their neighbours, checked against all the others."""

    scores: Vector
    noise: Vector

    def __init__(self, box: Box, coef: Vector, budget: Budget) -> None:
        self.box, self.coef, self.budget = box, coef, budget
        self.w: Vector | None = None
        self._evaluate()

    def cross_over(self, w: Vector | None) -> None:
        box = self.box
        scores = (
            box.gram.project(w)[0][box.rows] if w is not None and isinstance(box.gram, FeatureGram) else self.scores
        )
        residual = levelled(box, scores + box.p - box.ridge * self.coef) + box.ridge * self.coef
        snapped = guessed_bounds(box, self.coef, residual)
        if not np.array_equal(snapped, self.coef):
            self._jump(box.feasible(snapped), residual)
        distance = np.abs(residual)
        distance[~self._free()] += distance.max() + np.abs(scores + box.p).max()
        variables = np.arange(box.size)
        self.anchors = np.array([variables[part][distance[part].argmin()] for part in box.members], np.intp)

    def _jump(self, coef: Vector, residual: Vector) -> None:
        """Stay put if the guess costs more than the whole gap: it was made from residuals that mean little yet."""
        old, scores, noise = self.coef, self.scores, self.noise
        self.coef = coef
        self._evaluate()
        rise = (coef - old) @ (residual + (self.scores - scores) / 2)
        if rise > duality_gap(self.box, old, residual - self.box.ridge * old) + np.abs(coef) @ self.noise:
            self.coef, self.scores, self.noise = old, scores, noise

    def run(self, enough: Callable[[Vector], bool] | None) -> bool:
        chosen: Index = np.empty(0, np.intp)
        local, calm, converged, repeats = None, True, True, 0
        while not (enough is not None and enough(self.scores)):
            residual, tolerance = residuals(self.box, self.scores, self.noise, self.anchors)
            violation = violations(self.box, self.coef, residual)
            outside = violation > tolerance
            outside[chosen] = False
            if outside.any():
                chosen, local, repeats = self._working_set(violation), None, 0
            elif local is None or (
                converged and calm and (local.settled | (violation <= DRIFT * tolerance)[chosen]).all()
            ):
                return True
            if (repeats := repeats + 1) > CONFIRMATIONS or not len(chosen):
                return False
            if local is None:
                part = self.box.part(chosen)
                local = Pivoting(part, self._face(part), self.coef[chosen], self.budget)
                if not local.begin(np.searchsorted(chosen, self.anchors)):
                    return False
            converged, calm = self._pivot(local, chosen)
            if not self.budget.allows(self.box.size * min(len(local.face.basis), 64) * self.box.gram.cost):
                return False
            self._evaluate()
        return False

    def finish(self, exact: bool) -> Point:
        """A variable that is free by rounding alone goes on its bound."""
        box, coef = self.box, self.coef
        bound = np.where(coef - box.low < box.high - coef, box.low, box.high)
        distance = np.abs(coef - bound)
        tolerance = residuals(box, self.scores, self.noise, self.anchors)[1]
        unfelt = (distance * box.gram.diagonal[box.rows] <= 256 * tolerance) & (distance <= 1e-13 * np.abs(coef).max())
        return Point(np.where(unfelt | (distance <= 4 * EPS * np.abs(coef)), bound, coef), self.w, exact)

    def _pivot(self, local: Pivoting, chosen: Index) -> tuple[bool, bool]:
        """Whether it converged, and whether the result needs no second run."""
        assert isinstance(local.face, GramFace)
        local.face.load(self.scores[chosen], self.noise[chosen])
        return self._converges(local, chosen), True

    def _converges(self, local: Pivoting, chosen: Index) -> bool:
        converged = local.run(self.box.shortfall(self.coef))
        self.coef = self.coef.copy()
        self.coef[chosen] = local.coef
        self.anchors = chosen[local.anchors] if len(local.anchors) else self.anchors
        return converged

    def _evaluate(self) -> None:
        box = self.box
        scores, noise = box.gram.scores(box.by_row(self.coef))
        own = box.ridge * self.coef
        self.scores, self.noise = scores[box.rows] + own, noise[box.rows] + 2 * EPS * np.abs(own)

    def _face(self, part: Box) -> Face:
        return GramFace(part)

    def _room(self) -> int:
        return min(MOST_FREE, math.isqrt(int(memory_budget() / 32)))  # H, its factor, and as much again

    def _free(self) -> Array:
        return (self.box.low < self.coef) & (self.coef < self.box.high)

    def _working_set(self, violation: Vector) -> Index:
        """The free variables and the bounded ones that are most nearly violating; none if they do not fit."""
        needed = self._free()
        needed[self.anchors] = True
        count = int(np.count_nonzero(needed))
        if count >= self._room():
            return np.empty(0, np.intp)
        violating = int(np.count_nonzero(violation[~needed] > 0))
        wanted = count + max(NEIGHBOURS if violating else FEW_NEIGHBOURS, min(count, count // 8 + 2 * violating))
        size = min(wanted, self._room(), self.box.size)
        return np.sort(np.argpartition(np.where(needed, -np.inf, -violation), size - 1)[:size])


class _FeatureSearch(_Search):
    """w is an unknown of its own: at a large C·‖x‖² the sum Zᵀβ cancels in every digit."""

    @property
    def _gram(self) -> FeatureGram:
        assert isinstance(self.box.gram, FeatureGram)
        return self.box.gram

    def _jump(self, coef: Vector, residual: Vector) -> None:
        """Always: at a large C·‖x‖² even the right bounds raise the objective, until one Newton step mends w."""
        self.coef, self.w = coef, None
        self._evaluate()

    def _evaluate(self) -> None:
        box, gram = self.box, self._gram
        self._combined, self._error = gram.combine(box.by_row(self.coef))
        self.w = self._combined if self.w is None else self.w
        # Below this floor a residual is either beyond what β can express or lost against p.
        blur, level = np.sqrt(gram.diagonal[box.rows]) * np.linalg.norm(self._error), np.abs(box.p).max()
        self._floor = np.minimum(blur, 4 * EPS * level) + 8 * EPS * blur
        scores, noise = (values[box.rows] for values in gram.project(self.w))
        unresolved = (np.abs(self.w) <= self._error + 8 * EPS * self._error.max()).all()
        vanishes = self.w @ self.w <= self._error @ self._error  # as the certificate judges w = 0
        if (vanishes and not level) or (unresolved and (np.abs(scores) <= 4 * self._floor).all()):
            self.w, scores = np.zeros(gram.width), np.zeros(box.size)
        self.scores, self.noise = scores, 2 * noise + self._floor

    def _pivot(self, local: Pivoting, chosen: Index) -> tuple[bool, bool]:
        """A pivot leaves rounding in w that later steps cannot remove, so only a run without any is final."""
        assert isinstance(local.face, FeatureFace)
        before = self.budget.pivots
        local.face.load(self._combined, self._floor[chosen])
        converged = self._converges(local, chosen)
        self.w = local.face.w
        return converged, self.budget.pivots == before or not self.w.any()

    def _face(self, part: Box) -> Face:
        return FeatureFace(part)

    def _room(self) -> int:
        return int(memory_budget() / 32 / self._gram.width)
