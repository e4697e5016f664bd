"""The derivatives of f at one optimum.

C, gamma and epsilon each act as a change of the linear terms. The rates of the coefficients then solve a small dual on
the tight terms, in which one on a bound may only leave it. That gives the derivative from one side, kink or not.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from svmqp.arrays import Array, Data, Index, Vector, dense
from svmqp.dispatch.attempts import Clock
from svmqp.dual.intercepts import midpoints
from svmqp.dual.problem import DualPoint, DualProblem
from svmqp.engine.evaluate import kernel_minus_one
from svmqp.engine.rows import shifted
from svmqp.errors import DegenerateWarning
from svmqp.kernels.monomials import explicit_features
from svmqp.problems import Problem
from svmqp.resources import in_batches
from svmqp.sensitivity.optimum import Optimum, require_room, solved
from svmqp.solution import Solution
from svmqp.solvers.active_set import active_set
from svmqp.solvers.pivoting import WorkLimit
from svmqp.solvers.tableau import Elimination, basis_of
from svmqp.text import listed

TIGHT = 1e-9  # relative: a residual this near 0, or a coefficient this near a bound, is there
KINK = 1e-6  # relative: the least difference between the derivatives from the two sides that is reported
WORK = 60.0  # units, for the small dual
BLOCK = 1024  # rows whose influence is found at once
SHOWN = 5
NUDGE = 1e-7  # of the targets' spread: how far to the right the next linear piece in epsilon is looked for


@dataclass(frozen=True, eq=False)
class Slopes:
    problem: Problem
    solution: Solution
    tol: float
    clock: Clock

    @cached_property
    def optimum(self) -> Optimum:
        return Optimum.of(self.problem, self.solution, self.tol, self.clock)

    def by_setting(self, X: Data, wrt: str) -> tuple[Vector, Warning | None]:
        """From the right."""
        self._check_clock()
        unit, direct, linear = self._perturbation(X, wrt)
        right, is_exact = self._response(X, linear)
        has_left = wrt != "epsilon" or self.solution.epsilon != 0
        is_kink = not is_exact
        if is_exact and has_left and not self._is_inside[self._limiting].all():
            left, is_exact_there = self._response(X, -linear)
            is_kink = not is_exact_there or np.abs(right + left).max(initial=0) > self._negligible(
                np.append(direct, right)
            )
        if not is_exact and wrt == "epsilon":
            right, is_exact = self._beyond_jump(X)
        values = (direct + right) / unit
        if not is_exact:
            return values, DegenerateWarning(
                f"α is not unique here and jumps as {wrt} moves, so this is the derivative from neither side: it "
                "keeps the present classes of α."
            )
        if is_kink and has_left:
            return values, DegenerateWarning(
                f"The optimum has a kink at this {wrt}, where {self._changing()}. This is the derivative from the "
                f"right, for a rising {wrt}."
            )
        return values, None

    def _perturbation(self, X: Data, wrt: str) -> tuple[float, Vector, Vector]:
        """For a step of the setting: its length, the change of f if c stayed, and that of the limiting linear terms."""
        terms, dual = self._limiting, self.optimum.dual
        if wrt == "C":  # in units of C the bounds stand still, and the linear terms and the ridge shrink
            values = self.solution.decision_function(X) - self.optimum.presolved.target_offset
            return self.problem._C, values, -(dual.linear + dual.ridge * self.optimum.coef)[terms]
        if wrt == "gamma":
            gamma = self.problem.kernel._formula.gamma
            return gamma, gamma * self._by_gamma(X), gamma * self._by_gamma(self._training_rows(terms))
        return 1.0, np.zeros(X.shape[0]), dual.sides[terms]

    def _beyond_jump(self, X: Data) -> tuple[Vector, bool]:
        """Of many optimal α, a wider tube keeps only some. f is piecewise linear in ε, so its slope is taken there."""
        epsilon = self.problem._scalar_settings()["epsilon"] + NUDGE * np.abs(self.optimum.dual.linear).max()
        wider = self.problem.replace(epsilon=epsilon)
        there = Slopes(wider, solved(wider, self.tol, self.clock), self.tol, self.clock)
        self._check_clock()
        return there._response(X, there._perturbation(X, "epsilon")[2])

    def by_weights(self, X: Data) -> tuple[Array, Warning | None]:
        """A row's weight scales the pull c·φ(x) of its loss. The free rows take up what they can of that."""
        self._check_clock()
        pulls, values = self._pulls(), np.zeros((X.shape[0], self.problem.X.shape[0]))
        pulling = np.flatnonzero(pulls)
        for first in range(0, len(pulling), BLOCK):
            self._check_clock()
            rows = pulling[first : first + BLOCK]
            values[:, rows] = self._unit_responses(X, rows) * pulls[rows]
        if len(self.optimum.dual.totals) and not self._is_inside.any():
            return values, DegenerateWarning(
                "No α is free, so b is an interval and jumps to one of its ends as a weight moves. This is the "
                "derivative from neither side: it keeps the present classes of α, and b at the midpoint."
            )
        if len(self._independent) > np.count_nonzero(self._is_inside[self._independent]):
            return values, DegenerateWarning(
                f"The optimum has a kink at these weights, where {self._changing()}. This is the derivative from the "
                "side on which they keep their class."
            )
        return values, None

    @cached_property
    def _ways(self) -> tuple[Array, Array]:
        """For each term, whether its coefficient can rise, and whether it can fall."""
        dual, coef = self.optimum.dual, self.optimum.coef
        near = TIGHT * np.minimum(dual.high - dual.low, np.abs(coef).max())
        return coef < dual.high - near, coef > dual.low + near

    @cached_property
    def _is_inside(self) -> Array:
        return self._ways[0] & self._ways[1]

    @cached_property
    def _tolerance(self) -> float:
        return TIGHT * self.optimum.level + 4 * self.optimum.rounding

    @cached_property
    def _is_tight(self) -> Array:
        return self._is_inside | (np.abs(self.optimum.residual) <= self._tolerance)

    @cached_property
    def _limiting(self) -> Index:
        """The tight terms. If there are none, b is an interval, and these are the terms at its ends."""
        if self._is_tight.any() or not len(self.optimum.dual.totals):
            return np.flatnonzero(self._is_tight)
        distance = np.abs(self.optimum.residual)
        return np.flatnonzero(distance <= distance.min() * (1 + TIGHT) + self._tolerance)

    @cached_property
    def _independent(self) -> Index:
        """A basis of the free terms, and the tight ones on a bound that do not depend on it."""
        tight = np.flatnonzero(self._is_tight)
        require_room(self.problem, "derivative", len(tight))
        if not len(tight):
            return tight
        is_inside = self._is_inside[tight]
        factor, held = basis_of(self.optimum.dual.part(tight), np.flatnonzero(is_inside)), np.flatnonzero(~is_inside)
        pivots = np.diagonal(factor.schur(held, factor.coordinates(held)))
        return np.sort(tight[np.append(factor.basis, held[pivots > factor.comfortable * factor.diagonal[held]])])

    def _changing(self) -> str:
        held = self._limiting[~self._is_inside[self._limiting]]
        rows = np.unique(self.optimum.presolved.rows[held if len(held) else self._limiting])
        return f"the row(s) {listed(rows.tolist(), SHOWN)} are about to change class"

    def _negligible(self, rates: Vector) -> float:
        return KINK * float(np.abs(rates).max(initial=0)) + self._tolerance

    def _check_clock(self) -> None:
        if self.clock.expired():
            raise TimeoutError

    def _response(self, X: Data, linear: Vector) -> tuple[Vector, bool]:
        """The rate of f, if the linear terms of the limiting terms move at these rates."""
        dual, terms, moving = self.optimum.dual, self._limiting, self._independent
        can_rise, can_fall = (way[terms] for way in self._ways)
        rates, places, point = np.zeros(len(terms)), np.searchsorted(terms, moving), DualPoint(np.zeros(0), None, True)
        if len(moving):
            ends = np.where(can_fall, -np.inf, 0.0)[places], np.where(can_rise, np.inf, 0.0)[places]
            small = replace(dual.part(moving), linear=linear[places], low=ends[0], high=ends[1])
            point = active_set(small, DualPoint(np.zeros(len(moving))), WorkLimit(WORK, self.clock.expired))
            self._check_clock()
            rates[places] = point.coef

        def scores(rows: Data) -> Vector:
            if point.w is not None:
                return self._features(rows) @ point.w
            return in_batches(
                lambda some: self._kernel(some, self.optimum.presolved.rows[moving]) @ point.coef, rows, 4 * len(moving)
            )

        residual = scores(self._training_rows(terms)) + linear + dual.ridge[terms] * rates
        is_off = np.abs(rates) > TIGHT * np.abs(rates).max(initial=0)
        most = residual[can_fall | is_off].max(initial=-np.inf)
        least = residual[can_rise | is_off].min(initial=np.inf)
        b = -midpoints(np.array([[most, least]]))[0] if len(dual.totals) else 0.0
        agrees = max(most + b, -least - b) <= self._negligible(linear) or not self._is_tight.any()
        return scores(X) + b, bool(point.exact and agrees)

    def _pulls(self) -> Vector:
        """Each row's coefficient for a unit of weight. A free row of a linear loss absorbs its own, so it gets 0."""
        problem, dual, presolved = self.problem, self.optimum.dual, self.optimum.presolved
        weights = np.where(problem.weights > 0, problem.weights, 1.0)
        pulls = presolved.by_row(self.optimum.coef) / weights
        pulls[presolved.rows[self._is_inside & (dual.ridge == 0)]] = 0
        if not problem.weights.all():
            unit = problem.replace(weights=weights).dual()
            r = self.solution.decision_values[unit.rows] + unit.linear - unit.targets
            coef = np.clip(np.where(r == 0, 0.0, -r / unit.ridge), unit.low, unit.high)
            pulls = np.where(problem.weights > 0, pulls, np.bincount(unit.rows, coef, len(weights)))
        return pulls

    def _unit_responses(self, X: Data, rows: Index) -> Array:
        """len(X) × rows: the rate of f for a unit coefficient on each of these training rows."""
        dual, presolved = self.optimum.dual, self.optimum.presolved
        basis, rates = np.empty(0, np.intp), np.zeros((0, len(rows)))
        if self._is_inside.any():
            free = self._independent[self._is_inside[self._independent]]
            require_room(self.problem, "derivative", len(free) + min(len(rows), 8))
            ridge = np.append(dual.ridge[free], np.zeros(len(rows)))
            everything = np.append(dual.rows[free], presolved.workspace.index[rows])
            both = DualProblem(everything, 0.0, 0.0, 0.0, ridge, totals=dual.totals, gram=dual.gram)
            factor = basis_of(both, np.arange(len(free)))
            basis, rates = free[factor.basis], Elimination.of(factor, len(free) + np.arange(len(rows))).basis_rates

        def scores(some: Data) -> Array:
            return self._kernel(some, rows) + self._kernel(some, presolved.rows[basis]) @ rates

        values = in_batches(scores, X, 4 * (len(rows) + len(basis)))
        if len(dual.totals) and len(basis):
            return values - (scores(self._training_rows(basis)) + dual.ridge[basis, None] * rates).mean(axis=0)
        if len(dual.totals):
            ends = [self._limiting[way[self._limiting]][:1] for way in self._ways]
            return values - scores(self._training_rows(np.concatenate(ends))).mean(axis=0)
        return values

    def _training_rows(self, terms: Index) -> Data:
        return self.problem.X[self.optimum.presolved.rows[terms]]

    def _features(self, X: Data) -> Data:
        return shifted(explicit_features(self.problem.kernel, X), self.optimum.dual.gram.features.centre)

    def _kernel(self, X: Data, rows: Index) -> Array:
        """Against these training rows. It is centred as the solvers' is, which changes only b where Σc = 0."""
        kernel, gram = self.problem.kernel, self.optimum.dual.gram
        if not (len(rows) and X.shape[0]):
            return np.zeros((X.shape[0], len(rows)))
        if kernel._takes_gram:
            return dense(X[:, rows])
        if gram.features is not None:
            return dense(self._features(X) @ gram.features.Z[self.optimum.presolved.workspace.index[rows]].T)
        evaluate = kernel._matrix if getattr(gram, "anchor", None) is None else partial(kernel_minus_one, kernel)
        return evaluate(X, self.problem.X[rows])

    def _by_gamma(self, X: Data) -> Vector:
        """∂/∂γ of Σ c·K(x, ·), with c held."""
        coef = self.optimum.presolved.by_row(self.optimum.coef)
        support = np.flatnonzero(coef)
        if not (len(support) and X.shape[0]):
            return np.zeros(X.shape[0])
        vectors = self.problem.X[support]

        def values(rows: Data) -> Vector:
            self._check_clock()
            return self.problem.kernel._by_gamma(rows, vectors) @ coef[support]

        return in_batches(values, X, 4 * len(support))
