"""The two vectors that the certificate needs where the objective has no ½‖w‖².

w is then no sum of rows, but an unknown of its own. The dual has the constraint ‖Σ c·x‖∞ ≤ l1, which multipliers in
floats miss by rounding at least. Their totals are 0 and their bounds hold 0, so they stay feasible when they are scaled
down until it is met.
"""

from dataclasses import replace

import numpy as np

from svmqp import _core
from svmqp.arrays import Vector, exact_sum
from svmqp.dual.penalty import CoordinateTerms
from svmqp.dual.presolve import Presolved
from svmqp.dual.problem import DualPoint
from svmqp.postprocess.objectives import Inexactness
from svmqp.postprocess.weights import WeightVector, combination_error, merged_by_entry, of_features
from svmqp.rounding import MARGIN, UNIT, rounding
from svmqp.solvers.columns.finish import implied_w
from svmqp.solvers.columns.lasso import Lasso

SLIGHT = 1e-12  # of the objective
CARELESS = 1e-8  # of l1: a larger error in Σ c·x is worth a compensated sum


class ScaledMultipliers:
    """c, with the `pull` Σ c·x of the terms that lie on no coordinate, and a bound on its error."""

    def __init__(self, presolved: Presolved, coef: Vector) -> None:
        self._presolved, self._coef, dual, gram = presolved, coef, presolved.dual, presolved.dual.gram.features
        self._coordinates = CoordinateTerms.of(dual)
        self._penalty, own = self._coordinates.penalty(dual), coef.copy()
        own[self._coordinates.terms] = 0
        merged, merge_error = merged_by_entry(presolved, own)
        pull, terms, roundings = gram.combination(merged)
        if rounding(roundings) * terms.max() > CARELESS * self._penalty.l1 and roundings > 3:
            pull, terms, roundings = gram.compensated_combination(merged, terms)
        # The exactly feasible multipliers differ from these. Each rounds when it is scaled, may shrink by two roundings
        # to lie within its true bounds, and some make up what the total then lacks.
        moves = rounding(3) * np.abs(own)
        lacking = MARGIN * (abs(exact_sum(own[dual.group >= 0])) + 2 * float(moves.sum())) * dual.groups
        moved = gram.absolute_combination(dual.by_row(moves)) + lacking * gram.column_sizes
        self._pull = pull
        self._error = combination_error(presolved, merged, merge_error, (pull, terms, roundings)) + MARGIN * moved

    def normal(self, point: DualPoint, lower: float) -> WeightVector:
        """The point's w, or else the one that its multipliers imply. Its zeros are made exact if that costs little."""
        lasso = Lasso.of(self._presolved.dual)
        w = implied_w(lasso, self._coef) if point.w is None else point.w
        if np.isfinite(w).all() and not point.exact:
            plain = lasso.starting_at(w, lasso.of_losses(self._coef))
            w = plain.w
            if not np.array_equal(plain.on_kinks, w):
                rise = lasso.starting_at(plain.on_kinks, plain.coef).objective - plain.objective
                w = plain.on_kinks if rise <= max(plain.objective - lower, SLIGHT * lower) else w
        return of_features(self._presolved, w + 0.0, self._coef, None)

    def implied(self) -> WeightVector:
        """What is left of Σ c·φ over all the terms, which is 0 at an optimum."""
        terms, places = self._coordinates
        left = self._pull + np.bincount(places, self._coef[terms], len(self._pull))
        return replace(WeightVector.zero(self._presolved), coef=self._coef, square=float(left @ left))

    def lower_bound(self) -> tuple[float, float]:
        """At most the optimum; and the same with no allowance."""
        presolved, dual, penalty = self._presolved, self._presolved.dual, self._penalty
        error = self._error + rounding(4) * (np.abs(self._pull) + self._error)  # of the sum and quotient in the scale
        scale, chosen = penalty.largest_scale(self._pull, error), self._coordinates.others(dual)
        if not scale > 0:
            return 0.0, 0.0
        losses, zeros = dual.part(chosen), np.zeros(len(chosen))
        zero = replace(
            WeightVector.zero(presolved), scores=zeros, error=zeros, spacing=zeros, coef=scale * self._coef[chosen]
        )
        lower, objective = np.empty(()), np.empty(())
        _core.lower_bounds(losses, zero, zeros, Inexactness.of(presolved, None).part(chosen), lower, objective)
        # Each coordinate adds the least of l1·|w| − pull·w, which lies at 0 or on a bound.
        pull, error = scale * self._pull, scale * error
        ends = np.array([np.where(np.isfinite(end), end, 0.0) for end in (penalty.lb, penalty.ub, 0 * pull)])
        ends = np.clip(ends, penalty.lb, penalty.ub)
        values = penalty.l1 * np.abs(ends) - pull * ends
        allowances = (MARGIN * error + rounding(4) * (penalty.l1 + np.abs(pull))) * np.abs(ends)
        least = exact_sum((values - allowances).min(axis=0))
        found = float(lower) + least - 3 * UNIT * (abs(float(lower)) + abs(least))
        return found if found > 0 else 0.0, max(float(objective) + exact_sum(values.min(axis=0)), 0.0)
