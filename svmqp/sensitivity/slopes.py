"""The derivatives of f at one optimum, from the right.

As a setting or a weight rises, the rates of the coefficients solve a small dual on the tight terms, in which one on a
bound may only leave it. Away from a kink that is the linear system of the free terms. At a kink the small dual says
which terms start to move, and the system of those is then solved and checked like any other.
"""

from dataclasses import dataclass, replace

import numpy as np

from svmqp.arrays import Array, Data, Index, Vector
from svmqp.caching import cached_property
from svmqp.deadline import Deadline
from svmqp.dual.intercepts import midpoints
from svmqp.dual.presolve import Presolved
from svmqp.dual.problem import DualPoint
from svmqp.errors import DegenerateWarning
from svmqp.problems import Problem
from svmqp.problems.base import presolve
from svmqp.resources import batch_size
from svmqp.results.solution import Solution, details
from svmqp.sensitivity.changes import Disturbance, Disturbances, in_parts
from svmqp.sensitivity.equations import Change, Equations, count_unknowns, equations_of
from svmqp.sensitivity.inexact import Inexact
from svmqp.sensitivity.refinement import Refinement
from svmqp.sensitivity.serving import RESCALE, refusal, require_room, solved
from svmqp.solvers.active_set import active_set
from svmqp.solvers.pivoting import WorkLimit
from svmqp.text import listed

ACCURACY = 1e-4  # of a derivative, or of the median one over X if that is larger
NEGLIGIBLE = 1e-8  # of the scores: a smaller change in f, as a setting or a weight doubles, may be given as 0
TIGHT = 1e-9  # relative: a residual this near 0, or a coefficient this near a bound, is there
BLURRED = 1e-6  # the same for the error of such a term, beyond which float64 cannot tell on which side of a kink it is
KINK = 1e-6  # relative: the least difference between the derivatives from the two sides that is reported
WORK = 60.0  # units, for the small dual
BLOCK = 1024  # rows whose influence is found at once
SHOWN = 5
NUDGE = 1e-7  # of the scores: how far to the right the next linear piece in epsilon is looked for


@dataclass(frozen=True, eq=False)
class Slopes:
    problem: Problem
    solution: Solution
    X: Data
    tol: float
    deadline: Deadline

    def by_setting(self, wrt: str) -> tuple[Vector, Warning | None]:
        self._require_known_classes()
        if wrt == "epsilon":
            disturbance, unit, size = self._disturbances.of_epsilon(), 1.0, 1.0
        elif wrt == "gamma":
            disturbance, unit, size = (
                self._disturbances.of_gamma(),
                self.problem.kernel.traits.formula.gamma,
                self._level,
            )
        else:
            disturbance, unit, size = self._disturbances.of_C(), self.problem._C, self._level
        sizes = np.array([size])
        right = self._rates(disturbance, sizes)
        has_jumped = wrt == "epsilon" and not np.isfinite(right.error).all()
        values = self._accurate(self._beyond_jump() if has_jumped else right, sizes)[:, 0]
        is_kink = has_jumped
        if not has_jumped and not self._is_inside[self._limiting].all():
            left = self._rates(Disturbance(-disturbance.change, -disturbance.directly), sizes)
            apart = np.abs(right.value + left.value).max(initial=0)
            is_kink = not apart <= KINK * np.abs(values).max(initial=0) + NEGLIGIBLE * size
        has_left = wrt != "epsilon" or self.solution.epsilon != 0
        return values / unit, self._kink(f"this {wrt}", f"a rising {wrt}") if is_kink and has_left else None

    def by_weights(self) -> tuple[Array, Warning | None]:
        """A row's weight scales the pull c·φ(x) of its loss. The free rows take up what they can of that."""
        self._require_known_classes()
        weights = np.where(self.problem.weights > 0, self.problem.weights, self.problem.weights.max())
        pulls, values = self._pulls(weights), np.zeros((self.X.shape[0], len(weights)))
        pulling = np.flatnonzero(pulls.value)
        if self._half_width:
            values[:, pulling] = np.nan
            return values, DegenerateWarning(
                "No α is free, so b is an interval, and it jumps to one of its ends as the weight of a bound row "
                "rises. The influence of those rows is NaN."
            )
        step = min(BLOCK, batch_size(12 * (self.X.shape[0] + len(self._limiting))))
        for rows in np.split(pulling, range(step, len(pulling), step)):
            pull = pulls[rows]
            unit = self._disturbances.of_rows(rows, np.sign(pull.value))
            rates = self._rates(unit, self._level / np.abs(pull.value))
            rates = (rates * np.abs(pull.value)).widened(np.abs(rates.value) * pull.error)
            values[:, rows] = self._accurate(rates, np.full(len(rows), self._level)) / weights[rows]
        return values, self._kink("these weights", "a rise in each weight") if self._can_start_moving else None

    def _beyond_jump(self) -> Inexact:
        """Of many optimal α, a wider tube keeps only some. f is piecewise linear in ε, so its slope is taken there."""
        wider = self.problem.replace(epsilon=self.problem._scalar_settings()["epsilon"] + NUDGE * self._level)
        there = replace(self, problem=wider, solution=solved(wider, self.tol, self.deadline))
        there._require_known_classes()
        return there._rates(there._disturbances.of_epsilon(), np.ones(1))

    def _accurate(self, rates: Inexact, sizes: Vector) -> Array:
        """The values, or a refusal. `sizes` are those of f, in the unit of each case."""
        if not rates.value.size:
            return rates.value
        own = np.abs(rates.value)
        floor = NEGLIGIBLE * sizes * self._lengths[:, None]
        if not (rates.error <= ACCURACY * (own + np.median(own, axis=0)) + floor).all():
            raise refusal(self.problem, "derivative", f"float64 cannot give it to {ACCURACY:g}. {RESCALE}")
        return rates.value

    @cached_property
    def _lengths(self) -> Vector:
        """For each row of X, the size of its f over that of a typical row's, and at least 1."""
        return np.maximum(np.abs(self._disturbances.values().value) / self._level, 1)

    def _kink(self, where: str, side: str) -> Warning:
        held = self._limiting[~self._is_inside[self._limiting]]
        rows = listed(np.unique(self._presolved.rows[held if len(held) else self._limiting]).tolist(), SHOWN)
        return DegenerateWarning(
            f"The optimum has a kink at {where}, where the row(s) {rows} are about to change class. This is the "
            f"derivative from the right, for {side}."
        )

    def _check_time(self) -> None:
        if self.deadline.expired():
            raise TimeoutError

    @cached_property
    def _presolved(self) -> Presolved:
        return presolve(self.problem)

    @cached_property
    def _refined(self) -> Refinement:
        dual, coef = self._presolved.dual, details(self.solution).coef[self._presolved.used]
        free = int(np.count_nonzero((dual.low < coef) & (coef < dual.high)))
        require_room(self.problem, "derivative", count_unknowns(dual, free))
        return Refinement.of(self._presolved, self.solution, self.deadline)

    @property
    def _level(self) -> float:
        return self._refined.level

    @cached_property
    def _disturbances(self) -> Disturbances:
        return Disturbances(self._presolved, self._refined, self._limiting, self.X)

    def _require_known_classes(self) -> None:
        self._check_time()
        refined = self._refined
        dual, coef, residual = refined.dual, refined.coef, refined.residual
        reach = np.minimum(dual.high - dual.low, np.abs(coef.value).max())
        is_blurred = (coef.error > BLURRED * reach) | (residual.error > BLURRED * self._level)
        if not refined.holds or (is_blurred & self._is_tight & ~self._is_inside).any():
            reason = f"float64 cannot tell which rows are on the margin, and the derivative depends on that. {RESCALE}"
            raise refusal(self.problem, "derivative", reason)

    @cached_property
    def _ways(self) -> tuple[Array, Array]:
        """For each term, whether its coefficient can rise, and whether it can fall."""
        dual, coef, equations = self._refined.dual, self._refined.coef, self._refined.equations
        near = TIGHT * np.minimum(dual.high - dual.low, np.abs(coef.value).max())
        distances = np.abs(np.minimum(coef.value - dual.low, dual.high - coef.value))[equations.basis]
        places = np.flatnonzero(distances <= near[equations.basis])
        # Where a feature is large, even so short a way can move the scores.
        near[equations.basis[places]] *= equations.forces(places, distances[places]) <= TIGHT * self._level
        return coef.value < dual.high - near - coef.error, coef.value > dual.low + near + coef.error

    @cached_property
    def _is_inside(self) -> Array:
        return self._ways[0] & self._ways[1]

    @cached_property
    def _is_tight(self) -> Array:
        residual = self._refined.residual
        return self._is_inside | (np.abs(residual.value) <= TIGHT * self._level + residual.error)

    @cached_property
    def _half_width(self) -> float:
        """That of the interval of b."""
        is_interval = len(self._refined.dual.totals) and not self._is_tight.any()
        return float(np.abs(self._refined.residual.value).min()) if is_interval else 0.0

    @cached_property
    def _limiting(self) -> Index:
        """The tight terms. If there are none, b is an interval, and these are the terms at its ends."""
        if not self._half_width:
            return np.flatnonzero(self._is_tight)
        residual = self._refined.residual
        return np.flatnonzero(np.abs(residual.value) - self._half_width <= TIGHT * self._level + 2 * residual.error)

    @cached_property
    def _free_equations(self) -> Equations:
        refined = self._refined
        if np.array_equal(self._is_inside, refined.optimum.is_free) and self._is_inside[refined.equations.basis].all():
            return refined.equations
        return self._equations(np.flatnonzero(self._is_inside))

    def _equations(self, terms: Index) -> Equations:
        require_room(self.problem, "derivative", count_unknowns(self._refined.dual, len(terms)))
        return equations_of(self._refined.dual, terms, self._refined.stiffness)

    @property
    def _can_start_moving(self) -> bool:
        """Whether a tight term on a bound is independent of the free ones."""
        if self._is_inside[self._limiting].all():
            return False
        return len(self._equations(self._limiting).basis) > len(self._free_equations.basis)

    def _rates(self, disturbance: Disturbance, sizes: Vector) -> Inexact:
        """Rows of X × cases. The error is infinite for a case whose moving terms are not found."""
        change, directly = disturbance
        found = Inexact(np.zeros(directly.value.shape), np.full(directly.value.shape, np.inf))
        equations, cases, tried = self._free_equations, np.arange(len(sizes)), -1
        while True:
            self._check_time()
            rates, doubts = self._rates_by(equations, change.of_cases(cases))
            holds = doubts <= NEGLIGIBLE * sizes[cases]
            rates = (rates + directly[:, cases]).widened(doubts)
            found.value[:, cases[holds]], found.error[:, cases[holds]] = rates.value[:, holds], rates.error[:, holds]
            cases = cases[~holds]
            if not len(cases) or cases[0] == tried:
                return found
            tried = cases[0]
            equations = self._equations(self._moving(change.of_cases(cases[:1])))

    def _rates_by(self, equations: Equations, change: Change) -> tuple[Inexact, Vector]:
        """If the basis moves and the other terms are held. Also, for each case, how far that may be from optimal."""
        terms, (can_rise, can_fall) = self._limiting, self._ways
        places = np.searchsorted(terms, equations.basis)
        response, others = equations.solve(change.of_terms(places)), np.delete(np.arange(len(terms)), places)
        residual = response.at_terms(terms[others]) + change.linear[others]
        lows = np.where(can_rise[terms[others], None], residual.value - residual.error, np.inf)
        highs = np.where(can_fall[terms[others], None], residual.value + residual.error, -np.inf)
        least, most = lows.min(axis=0, initial=np.inf), highs.max(axis=0, initial=-np.inf)
        b, doubts = Inexact.zeros(len(least)), np.maximum(np.maximum(most, -least), 0)
        if not equations.pinned.all():
            b = Inexact(-midpoints(np.column_stack([most, least])), 2 * residual.error.max(axis=0))
            overlap = np.maximum(most - least, 0) * (not self._half_width)
            doubts = np.where(change.missing.value.any(axis=0), np.inf, overlap)
        starting = np.flatnonzero(~self._is_inside[equations.basis])
        coef = equations.coefficients(response, starting)
        backwards = coef.error - np.where(can_rise[equations.basis[starting], None], coef.value, -coef.value)
        moves = np.zeros((len(places), len(least)))
        for case in np.flatnonzero((backwards > 0).any(axis=0)):
            is_wrong = backwards[:, case] > 0
            moves[starting[is_wrong], case] = equations.forces(starting[is_wrong], backwards[is_wrong, case])
        if len(equations.pinned) and not self._is_inside.any():  # b is pinned only if these terms really move
            doubts[(backwards >= 0).any(axis=0)] = np.inf
        response, parts = response.allowing(moves), []
        for X in in_parts(self.X, 6 * (len(response.x) + len(least))):
            parts.append(response.of(equations.functions(self._disturbances.coordinates(equations, X), 0)))
        return Inexact.joined(parts) + b, np.maximum(doubts, moves.max(axis=0, initial=0))

    def _moving(self, change: Change) -> Index:
        """The terms that move in the small dual of one case."""
        dual, terms = self._refined.dual, self._limiting
        require_room(self.problem, "derivative", len(terms))
        linear, (can_rise, can_fall) = change.linear.value[:, 0], (way[terms] for way in self._ways)
        if len(change.w.value):
            linear = linear + dual.gram.features.Z[dual.rows[terms]] @ change.w.value[:, 0]
        low, high = np.where(can_fall, -np.inf, 0.0), np.where(can_rise, np.inf, 0.0)
        small = replace(dual.part(terms), linear=linear, low=low, high=high, totals=change.missing.value[:, 0])
        start = DualPoint(small.make_feasible(np.zeros(len(terms)), spread=False))
        rates = np.abs(active_set(small, start, WorkLimit(WORK, self.deadline)).coef)
        return terms[self._is_inside[terms] | (rates > TIGHT * rates.max())]

    def _pulls(self, weights: Vector) -> Inexact:
        """The coefficient that each row adds as its weight grows by `weights`, before anything answers to it.

        A tight row of a linear loss adds none, since it can stay where it is.
        """
        presolved, refined = self._presolved, self._refined
        coef = refined.coef * ~(self._is_tight & (refined.dual.ridge == 0))
        pulls = Inexact(presolved.by_row(coef.value), presolved.by_row(coef.error))
        if self.problem.weights.all():
            return pulls
        whole = self.problem.replace(weights=weights).dual()
        terms = np.flatnonzero(self.problem.weights[whole.rows] == 0)
        linear = (whole.linear - (whole.targets - presolved.target_offset))[terms]
        rows, ridge, low, high = whole.rows[terms], whole.ridge[terms], whole.low[terms], whole.high[terms]
        residual = refined.values(presolved.workspace.index[rows]) + Inexact.exact(linear)

        def pull(residual: Vector, error: Vector) -> Vector:
            is_tight = np.abs(residual) <= TIGHT * self._level + error
            return np.where(is_tight, 0.0, np.clip(-residual / ridge, low, high))

        ends = [pull(residual.value + side * self._half_width, residual.error) for side in (-1, 1)]
        coef = Inexact(np.where(ends[0] != 0, ends[0], ends[1]), np.where(ridge > 0, residual.error / ridge, 0.0))
        return pulls + Inexact(*(np.bincount(rows, part, len(weights)) for part in (coef.value, coef.error)))
