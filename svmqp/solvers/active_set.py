"""A complete solver that ends exactly on the bounds: quick from near the optimum, right from anywhere."""

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from scipy import sparse

from svmqp.arrays import EPS, Array, Index, Vector
from svmqp.caching import cached_property
from svmqp.dual.clipping import WILD, typical_size
from svmqp.dual.duplicates import MergedDuplicates
from svmqp.dual.intercepts import residuals_at_best_intercepts
from svmqp.dual.problem import DualPoint, DualProblem
from svmqp.gram.features import FeatureGram
from svmqp.resources import memory_budget, over_budget, serial_blas
from svmqp.solvers.conjugate import MOST_HELD, ConjugateGradients
from svmqp.solvers.factors import CholeskyFactor, KKTFactor, QRFactor
from svmqp.solvers.linear.ridge import ridge_newton
from svmqp.solvers.pivoting import Pivoting, WorkLimit, residuals, violations

MOST_FEATURES = 2000  # beyond this a QR of the features costs more than its digits are worth
MOST_FREE = 8192  # with a Gram matrix; a block of its factor then takes under a second
# Free variables; fewer are factored in less time than conjugate gradients take. Sparse features multiply far faster,
# and the matrix of wide rows, which is stored, needs few steps.
ITERATIVE_FROM, STORED_ITERATIVE_FROM, SPARSE_ITERATIVE_FROM = 3000, 1500, 1000
ITERATIVE_DOUBLES = 1024  # of memory for each variable: its row of the preconditioner, and as much again
MOST_REFINEMENTS = 8  # by conjugate gradients: three gain all the digits, and the others are for new working sets
REFINED = 0.1  # of the worst violation; a refinement that leaves more has met the rounding of its products
AIM = 1 / 8  # of a residual's rounding, which leaves room for that of the next evaluation
NEIGHBOURS = 256  # variables on a bound that join the working set at least, once any of them violates
FEW_NEIGHBOURS = 32  # while none does, and one Newton step is likely to be all
CONFIRMATIONS = 5  # runs on one working set, each from freshly computed scores
SNAP = 1e-13  # of the largest coefficient: what some hundreds of roundings can leave between one and its bound
DRIFT = 16  # fresh residuals may exceed their estimated rounding by this factor


def active_set(
    dual: DualProblem, start: DualPoint, limit: WorkLimit, enough: Callable[[Vector], bool] | None = None
) -> DualPoint:
    """Improve a feasible point until it is `exact`, the work limit is reached, or `enough` says so of its scores."""
    merged = MergedDuplicates(dual)
    dual, start = merged.dual, DualPoint(merged.merge(start.coef), start.w)
    narrow = dual.gram.features is not None and dual.gram.features.width <= MOST_FEATURES
    narrow &= bool(dual.ridge.all()) or not dual.has_ridge  # a mix of both takes the Hessian
    end = start
    with serial_blas, suppress(TimeoutError), limit.deadline.enforced():
        if narrow and dual.has_ridge:
            end = ridge_newton(dual, start)[0]
        else:
            search = (FeatureSolver if narrow else ActiveSetSolver)(dual, start.coef, limit)
            search.cross_over(start.w)
            if not narrow:
                search.refine(enough)
            end = search.finish(search.run(enough))
    return DualPoint(merged.split(end.coef), end.w, end.exact)


def identify_active_set(dual: DualProblem, coef: Vector, residual: Vector) -> Vector:
    """`coef`, with a variable on its bound wherever it is nearer to it than its residual is to 0, both scaled."""
    bound = np.where(residual > 0, dual.low, dual.high)
    reach = np.minimum(dual.high - dual.low, np.abs(coef).max())
    level = np.abs(dual.linear).mean() or np.abs(residual).max() or 1.0
    distance = np.where(np.isfinite(bound), np.abs(coef - bound), 0)
    near = (distance * level < np.abs(residual) * reach) & np.isfinite(bound)
    if 2 * np.count_nonzero(distance[near]) <= np.count_nonzero(near):
        # The solver lands on bounds by itself, so only a variable whose own step would reach one has yet to.
        near &= distance * (dual.gram.diagonal[dual.rows] + dual.ridge) < np.abs(residual)
    return np.where(near, bound, coef)


def nearest_bounds(dual: DualProblem, coef: Vector) -> Vector:
    return np.where(coef - dual.low < dual.high - coef, dual.low, dual.high)


def refined(dual: DualProblem, coef: Vector, limit: WorkLimit) -> Vector:
    """What second-order steps make of a point near the optimum: conjugate gradients alone, if many are free."""
    search = ActiveSetSolver(dual, coef, limit)
    with np.errstate(all="ignore"), serial_blas, suppress(TimeoutError), limit.deadline.enforced():
        search.cross_over(None, snaps=False)
        search.refine(None)
        if np.count_nonzero(search.free()) < ITERATIVE_FROM:
            return search.finish(search.run(None)).coef
    return search.evaluated


class ActiveSetSolver:
    """Rounds of pivoting on the free variables and their neighbours, checked against all the others."""

    evaluated: Vector  # the last coefficients whose product with K is whole, if the time ran out in another
    scores: Vector
    rounding_error: Vector

    def __init__(self, dual: DualProblem, coef: Vector, limit: WorkLimit) -> None:
        self.dual, self.coef, self.limit = dual, coef, limit
        self.w: Vector | None = None
        self._evaluate()

    def cross_over(self, w: Vector | None, *, snaps: bool = True) -> None:
        """Snapping to the bounds moves every free variable, which costs a product."""
        dual, features, own = self.dual, self.dual.gram.features, self.dual.ridge * self.coef
        scores = self.scores if w is None or features is None else features.scores(w)[0][dual.rows]
        residual = residuals_at_best_intercepts(dual, scores + dual.linear - own) + own
        snapped = identify_active_set(dual, self.coef, residual) if snaps else self.coef
        if not np.array_equal(snapped, self.coef):
            self._jump(dual.make_feasible(snapped), residual)
        distance = np.abs(residual)
        distance[~self.free()] += distance.max() + np.abs(scores + dual.linear).max()
        self._choose_references(distance)

    def _choose_references(self, distance: Array) -> None:
        variables = np.arange(self.dual.size)
        self.references = np.array([variables[part][distance[part].argmin()] for part in self.dual.members], np.intp)

    def _jump(self, coef: Vector, residual: Vector) -> None:
        """Stay put if the guess costs more than the whole gap: it was made from residuals that mean little yet."""
        old, scores, rounding_error = self.coef, self.scores, self.rounding_error
        self.coef = coef
        self._evaluate()
        rise = (coef - old) @ (residual + (self.scores - scores) / 2)
        if rise > self.dual.duality_gap(old, residual - self.dual.ridge * old) + np.abs(coef) @ self.rounding_error:
            self.coef, self.scores, self.rounding_error = old, scores, rounding_error

    def refine(self, enough: Callable[[Vector], bool] | None) -> None:
        """Iterative refinement by conjugate gradients, if many variables are free. `run` judges the point it leaves."""
        chosen: Index = np.empty(0, np.intp)
        local, before, features = None, np.inf, self.dual.gram.features
        least = ITERATIVE_FROM if self.dual.gram.matrix is None else STORED_ITERATIVE_FROM
        if features is not None:
            least = SPARSE_ITERATIVE_FROM if sparse.issparse(features.Z) else ITERATIVE_FROM
        for _ in range(MOST_REFINEMENTS):
            count = int(np.count_nonzero(self.free()))
            if count < least or over_budget(ITERATIVE_DOUBLES * count) or (enough and enough(self.scores)):
                return
            residual, tolerance = residuals(self.dual, self.scores, self.rounding_error, self.references)
            violation = violations(self.dual, self.coef, residual)
            outside = violation > tolerance
            if not outside.any():
                return
            outside[chosen] = False
            if local is None or outside.any():
                chosen = self._working_set(violation, count + min(MOST_HELD // 2, NEIGHBOURS + count // 32))
                local = ConjugateGradients(self.dual.part(chosen), self.limit)
            elif violation.max() > REFINED * before:
                if local.H.dtype is np.float64:
                    return
                local.H.dtype = np.float64
            before, missing = violation.max(), self.dual.equality_residual(self.coef)
            found = local.solve(self.coef[chosen], residual[chosen], missing, AIM * tolerance[chosen])
            if found is None:
                return
            self.coef = self.coef.copy()
            self.coef[chosen] = found
            self._evaluate()
            self._choose_references(np.minimum(self.coef - self.dual.low, self.dual.high - self.coef) <= 0)

    def run(self, enough: Callable[[Vector], bool] | None) -> bool:
        chosen: Index = np.empty(0, np.intp)
        local, calm, converged, repeats = None, True, True, 0
        while not (enough is not None and enough(self.scores)):
            residual, tolerance = residuals(self.dual, self.scores, self.rounding_error, self.references)
            violation = violations(self.dual, self.coef, residual)
            outside = violation > tolerance
            outside[chosen] = False
            if outside.any():
                chosen, local, repeats = self._working_set(violation, self._room()), None, 0
            elif local is None or (
                converged and calm and (local.settled | (violation <= DRIFT * tolerance)[chosen]).all()
            ):
                return True
            if (repeats := repeats + 1) > CONFIRMATIONS or not len(chosen):
                return False
            if local is None:
                part = self.dual.part(chosen)
                local = Pivoting(part, self._factor(part), self.coef[chosen], self.limit)
                if not local.begin(np.searchsorted(chosen, self.references)):
                    return False
            converged, calm = self._pivot(local, chosen)
            if not self.limit.allows(self.dual.size * min(len(local.factor.basis), 64) * self.dual.gram.cost):
                return False
            self._evaluate()
        return False

    def finish(self, exact: bool) -> DualPoint:
        """A variable that is free by rounding alone goes on its bound."""
        dual, coef = self.dual, self.coef
        bound = nearest_bounds(dual, coef)
        distance = np.abs(coef - bound)
        tolerance = residuals(dual, self.scores, self.rounding_error, self.references)[1]
        unfelt = (distance * dual.gram.diagonal[dual.rows] <= 256 * tolerance) & (distance <= SNAP * np.abs(coef).max())
        return DualPoint(np.where(unfelt | (distance <= 4 * EPS * np.abs(coef)), bound, coef), self.w, exact)

    def _pivot(self, local: Pivoting, chosen: Index) -> tuple[bool, bool]:
        """Whether it converged, and whether the result needs no second run."""
        assert isinstance(local.factor, CholeskyFactor)
        local.factor.load(self.scores[chosen], self.rounding_error[chosen])
        return self._converges(local, chosen), True

    def _converges(self, local: Pivoting, chosen: Index) -> bool:
        converged = local.run(self.dual.equality_residual(self.coef))
        self.coef = self.coef.copy()
        self.coef[chosen] = local.coef
        self.references = chosen[local.references] if len(local.references) else self.references
        return converged

    def _evaluate(self) -> None:
        dual = self.dual
        scores, rounding_error = dual.gram.matvec_with_error(dual.by_row(self.coef))
        own = dual.ridge * self.coef
        # A free coefficient moves in steps of its own last bit, even if the other terms of its row cancel it.
        grain = EPS * (np.abs(self.coef) * dual.magnitudes).max(where=self.free(), initial=0) * dual.magnitudes
        self.evaluated, self.scores = self.coef, scores[dual.rows] + own
        self.rounding_error = np.maximum(rounding_error[dual.rows], grain) + 2 * EPS * np.abs(own)

    def _factor(self, part: DualProblem) -> KKTFactor:
        return CholeskyFactor(part)

    def _room(self) -> int:
        return min(MOST_FREE, math.isqrt(int(memory_budget() / 32)))  # H, its factor, and as much again

    def free(self) -> Array:
        return (self.dual.low < self.coef) & (self.coef < self.dual.high)

    def _working_set(self, violation: Vector, room: int) -> Index:
        """The free variables and the bounded ones that are most nearly violating; none if they do not fit."""
        needed = self.free()
        needed[self.references] = True
        count = int(np.count_nonzero(needed))
        if count >= room:
            return np.empty(0, np.intp)
        violating = int(np.count_nonzero(violation[~needed] > 0))
        wanted = count + max(NEIGHBOURS if violating else FEW_NEIGHBOURS, min(count, count // 8 + 2 * violating))
        size = min(wanted, room, self.dual.size)
        return np.sort(np.argpartition(np.where(needed, -np.inf, -violation), size - 1)[:size])


class FeatureSolver(ActiveSetSolver):
    """w is an unknown of its own: at a large C·‖x‖² the sum Zᵀc cancels in every digit."""

    @property
    def _gram(self) -> FeatureGram:
        return self.dual.gram.features

    @cached_property
    def _level(self) -> float:
        """The size of p, wild targets apart."""
        return min(float(np.abs(self.dual.linear).max()), WILD * typical_size(self.dual.linear))

    def _jump(self, coef: Vector, residual: Vector) -> None:
        """Always: at a large C·‖x‖² even the right bounds raise the objective, until one Newton step mends w."""
        self.coef, self.w = coef, None
        self._evaluate()

    def _evaluate(self) -> None:
        dual, gram = self.dual, self._gram
        self._combined, self._error = gram.weight_vector(dual.by_row(self.coef))
        self.w = self._combined if self.w is None else self.w
        # Below this floor a residual is either beyond what c can express or lost against p.
        from_w, level = np.sqrt(gram.diagonal[dual.rows]) * np.linalg.norm(self._error), self._level
        self._floor = np.minimum(from_w, 4 * EPS * level) + 8 * EPS * from_w
        scores, rounding_error = (values[dual.rows] for values in gram.scores(self.w))
        unresolved = (np.abs(self.w) <= self._error + 8 * EPS * self._error.max()).all()
        vanishes = self.w @ self.w <= self._error @ self._error  # as the certificate judges w = 0
        if (vanishes and not level) or (unresolved and (np.abs(scores) <= 4 * self._floor).all()):
            self.w, scores = np.zeros(gram.width), np.zeros(dual.size)
        self.scores, self.rounding_error = scores, 2 * rounding_error + self._floor

    def _pivot(self, local: Pivoting, chosen: Index) -> tuple[bool, bool]:
        """A pivot leaves rounding in w that later steps cannot remove, so only a run without any is final."""
        assert isinstance(local.factor, QRFactor)
        before = self.limit.pivots
        local.factor.load(self._combined, self._floor[chosen])
        converged = self._converges(local, chosen)
        self.w = local.factor.w
        return converged, self.limit.pivots == before or not self.w.any()

    def _factor(self, part: DualProblem) -> KKTFactor:
        return QRFactor(part)

    def _room(self) -> int:
        return int(memory_budget() / 32 / self._gram.width)
