"""The upper bound under constraints, which a model in floats meets only to rounding.

Such a model bounds nothing by itself. So it is moved, by the least step in w and b, to where every inequality holds by
more than its error. If the functionals of the equalities have the least singular value σ, a model that meets those
exactly lies within ‖residual‖/σ of that one. That distance is added to every error, and the bound is then true of a
feasible model. Coordinates that lie on a kink are held there if they can be, since they are exact as they are.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from svmqp.arrays import EPS, Array, Index, Vector, dense
from svmqp.deadline import Deadline, check_time
from svmqp.dual.exact import dependencies, exact_functional, exact_target
from svmqp.dual.penalty import CoordinateTerms
from svmqp.gram.matrix import KernelGram
from svmqp.gram.rows import used_columns
from svmqp.gram.workspace import cholesky_features
from svmqp.postprocess.eigenvalue import least_eigenvalue
from svmqp.postprocess.objectives import PrimalPoint
from svmqp.postprocess.weights import ROUNDING_LEVEL, Extended, WeightVector, of_coefficients, of_features, of_rows
from svmqp.resources import over_budget
from svmqp.rounding import MARGIN, TINY, UNIT, rounding

ROUNDS = 5
NEAR = 1e3  # times the worst violation: a constraint with more room takes no part in a step
SPARE = 1e-4  # of the worst violation, added to each inequality for the error of the step itself
MOST_TERMS = 4096  # in one step, which takes their cube in time
TIGHT = 1e-6  # of ‖u‖·‖w‖ + |p|: a constraint with more room is not looked at for dependencies
CANCELLED = 1e-12  # of a step
COPIES = 8
GRACE_SECONDS = 0.4  # past the deadline; without a repair there is no upper bound
CUBE_SECONDS = 1e-9  # of non-negative least squares, for rows × columns × the lesser of the two


class Feasible(NamedTuple):
    """A model that meets the inequalities, and is next to one that also meets the equalities with the same `held`."""

    primal: PrimalPoint
    held: Index  # coordinates of w
    pinned: Index  # terms that are met as equalities
    upper: float


def within_constraints(
    primal: PrimalPoint, supplied: bool, extended: Extended | None, deadline: Deadline
) -> tuple[PrimalPoint, Feasible | None]:
    """A model that misses by rounding alone is kept. Any other is replaced, unless it was supplied."""
    is_near = _meets_to_rounding(primal)
    if (supplied and not is_near) or not np.isfinite(primal.residual).all():
        return replace(primal, feasible_upper=math.inf), None
    with suppress(TimeoutError), deadline.later(GRACE_SECONDS).enforced():
        for repair in _repairs(primal):
            if (found := repair.feasible(extended)) is not None:
                return replace(primal if is_near else found.primal, feasible_upper=found.upper), found
    return replace(primal, feasible_upper=math.inf), None


def _repairs(primal: PrimalPoint) -> Iterator["_Repair"]:
    choices, nothing = _choices_of_held(primal), np.zeros(len(primal.presolved.dual.hard), bool)
    yield from (_Repair(primal, held, nothing, nothing) for held in choices)
    pinned, implied = _exact_dependencies(primal)
    if implied.any():
        terms, places = CoordinateTerms.of(primal.presolved.dual)
        chosen = np.isin(terms, primal.presolved.dual.hard[pinned])
        if len(fixed := places[chosen]):
            w = np.array(primal.normal.w)
            w[fixed] = -primal.presolved.dual.linear[terms[chosen]] + 0.0
            primal = replace(primal, normal=of_features(primal.presolved, w, primal.normal.coef, None))
        yield from (_Repair(primal, np.union1d(held, fixed), pinned, implied) for held in choices)


def _exact_dependencies(primal: PrimalPoint) -> tuple[Array, Array]:
    """Of the hard terms, those to meet as equalities; and those of them that the others then imply exactly.

    A repeated equality has no least singular value, and two opposite inequalities leave no room between them.
    """
    presolved, dual = primal.presolved, primal.presolved.dual
    length = math.sqrt(abs(primal.normal.square)) + TIGHT * float(np.abs(primal.normal.coef) @ dual.magnitudes)
    sizes = dual.magnitudes * length + np.abs(dual.linear)
    tight = np.flatnonzero(violations(primal) >= -TIGHT * sizes[dual.hard])
    stated = presolved.numbers[dual.hard]
    equations = {
        int(k): exact_functional(presolved, stated[k]) | {"target": exact_target(presolved, stated[k])}
        for k in tight[:MOST_TERMS]
    }
    pinned, implied = np.zeros((2, len(stated)), bool)
    for last, combination in dependencies(equations):
        implied[last] = pinned[list(combination)] = True
    return pinned, implied


def violations(primal: PrimalPoint) -> Vector:
    """Of each hard term; negative where it has room."""
    dual = primal.presolved.dual
    residual = primal.residual[dual.hard].astype(float)
    below, above = np.isinf(dual.high[dual.hard]), np.isinf(dual.low[dual.hard])
    return np.maximum(np.where(below, -residual, -np.inf), np.where(above, residual, -np.inf))


def _meets_to_rounding(primal: PrimalPoint) -> bool:
    """A bound on w must be met exactly."""
    dual = primal.presolved.dual
    allowed = 2 * primal.error + ROUNDING_LEVEL * (primal.normal.typical_error + EPS * np.abs(dual.linear))
    allowed[CoordinateTerms.of(primal.presolved.dual)[0]] = 0
    return bool((violations(primal) <= allowed[dual.hard]).all())


def _choices_of_held(primal: PrimalPoint) -> list[Index]:
    """Every coordinate on a kink; those on a bound; and those whose bounds are equal."""
    dual, (terms, places) = primal.presolved.dual, CoordinateTerms.of(primal.presolved.dual)
    on_kink, low, high = primal.residual[terms] == 0, np.isinf(dual.low[terms]), np.isinf(dual.high[terms])
    choices = [np.unique(places[chosen]) for chosen in (on_kink, on_kink & (low | high), on_kink & low & high)]
    return list({len(held): held for held in choices}.values())


class _Repair:
    """Arrays are over the hard terms. A step is measured by ‖Δw‖² + (Δb/γ)², so b adds a feature γ to its terms."""

    def __init__(self, primal: PrimalPoint, held: Index, pinned: Array, implied: Array) -> None:
        self._primal, self._held, self._presolved = primal, held, primal.presolved
        whole = primal.presolved.dual
        self._terms, self._dual = whole.hard, whole.part(whole.hard)
        dual, (terms, places) = self._dual, CoordinateTerms.of(primal.presolved.dual)
        self._is_coordinate = np.isin(self._terms, terms)
        self._is_held = np.isin(self._terms, terms[np.isin(places, held)])
        self._is_equality = pinned | (np.isinf(dual.low) & np.isinf(dual.high))
        self._is_implied = implied
        self._gamma = math.sqrt(float(np.mean(np.abs(whole.gram.diagonal[whole.rows])))) or 1.0
        self._all_lengths = MARGIN * np.hypot(whole.magnitudes, self._gamma * (whole.group >= 0))
        self._lengths = self._all_lengths[self._terms]
        self._equalities = np.flatnonzero(self._is_equality & ~self._is_held & ~implied)

    def feasible(self, extended: Extended | None) -> Feasible | None:
        primal, singular_value = self._primal, None
        for attempt in range(ROUNDS):
            missed = np.where(self._is_equality, np.abs(primal.residual[self._terms]), violations(primal))
            error = self._errors(primal)
            is_exact = not (missed + error)[self._equalities].any()
            if not is_exact or attempt or (missed + error > 0).any():
                singular_value = self._singular_value() if singular_value is None else singular_value
                if not singular_value > 0:
                    return None
            distance = self._distance(missed + error, singular_value or 1.0)
            clear = missed + error + distance * self._lengths * ~self._is_held <= 0
            if (clear | (self._is_equality & ~self._is_held)).all() and _meets_to_rounding(primal):
                return Feasible(primal, self._held, self._terms[self._is_equality], self._upper(primal, distance))
            error = primal.error[self._terms]
            margins = 4**attempt * 2 * (error + self._distance(error, singular_value or 1.0) * self._lengths)
            moved = self._moved(primal, missed, margins, extended)
            if moved is None:
                return None
            primal = moved
        return None

    def _errors(self, primal: PrimalPoint) -> Vector:
        """The sign of a coordinate's residual is exact, and at w = 0 so is that of any term without b."""
        is_zero = not primal.normal.square and not primal.normal.square_error
        is_exact = self._is_coordinate | (is_zero & (self._dual.group < 0))
        return np.where(is_exact, 2 * UNIT * np.abs(primal.residual[self._terms]), primal.error[self._terms])

    def _distance(self, residuals: Vector, singular_value: float) -> float:
        shares = residuals[self._equalities] / self._lengths[self._equalities]
        return MARGIN * float(np.linalg.norm(shares)) / singular_value + TINY**0.5 if shares.any() else 0.0

    def _upper(self, primal: PrimalPoint, distance: float) -> float:
        normal = primal.normal
        growth = MARGIN * distance * (2 * math.sqrt(abs(normal.square) + normal.square_error) + distance)
        normal = replace(
            normal, error=normal.error + distance * self._all_lengths, square_error=normal.square_error + growth
        )
        in_b = MARGIN * distance * self._gamma * float(np.abs(self._dual.totals).sum())
        return replace(primal, normal=normal, feasible_upper=-math.inf).upper + in_b

    def _singular_value(self) -> float:
        """At most that of the equalities' functionals, each over its length, without the held coordinates."""
        chosen, gram = self._equalities, self._dual.gram
        if not len(chosen):
            return 1.0
        if len(chosen) > MOST_TERMS or over_budget(COPIES * len(chosen) ** 2):
            return 0.0
        check_time(CUBE_SECONDS * len(chosen) ** 3 / 16)
        H, rows = self._gram(chosen), self._dual.rows[chosen]
        roots = np.sqrt(np.diagonal(H))
        if not (roots > 0).all():
            return 0.0
        if isinstance(gram, KernelGram):
            in_entries, in_rows = UNIT * float(np.sum((gram.errors[rows] / roots) ** 2)), 0.0
        else:
            in_entries = rounding(gram.features.row_length) * len(chosen)
            in_rows = float(np.linalg.norm(gram.features.feature_errors(rows) / roots))
        least = least_eigenvalue(H / roots / roots[:, None], in_entries + rounding(8) * len(chosen))
        return (math.sqrt(least) - MARGIN * in_rows) * float((roots / self._lengths[chosen]).min()) / MARGIN

    def _features(self, chosen: Index) -> Array:
        """Explicit ones, without the held coordinates."""
        Z = self._dual.gram.features.Z[self._dual.rows[chosen]]
        return Z[:, np.delete(np.arange(Z.shape[1]), self._held)] if len(self._held) else Z

    def _gram(self, chosen: Index) -> Array:
        dual, A = self._dual, self._gamma * self._dual.equalities()[:, chosen]
        if dual.gram.features is None:
            return dual.gram.block(dual.rows[chosen], dual.rows[chosen]) + A.T @ A
        Z = self._features(chosen)
        return dense(Z @ Z.T) + A.T @ A

    def _moved(
        self, primal: PrimalPoint, missed: Vector, margins: Vector, extended: Extended | None
    ) -> PrimalPoint | None:
        """The least step that meets inequalities comes from non-negative least squares (Lawson and Hanson, 1974)."""
        from scipy.optimize import nnls

        dual, movable = self._dual, ~self._is_held & ~self._is_implied
        wanted = np.where(self._is_equality, missed, missed + margins) / self._lengths
        if not 0 < (worst := float(wanted[movable].max(initial=0))) < math.inf:
            return None
        chosen = np.flatnonzero(movable & (wanted >= -NEAR * worst))
        if len(chosen) > MOST_TERMS or over_budget(COPIES * len(chosen) ** 2):
            return None
        residual, is_equality = primal.residual[self._terms[chosen]] / self._lengths[chosen], self._is_equality[chosen]
        signs = np.where(np.isinf(dual.high[chosen]), 1.0, -1.0)
        needs = np.where(is_equality, -residual / worst, wanted[chosen] / worst + SPARE)
        E = np.vstack([(self._factor(chosen) * (signs / self._lengths[chosen])[:, None]).T, needs])
        check_time(CUBE_SECONDS * E.size * min(E.shape))
        try:
            weights = nnls(np.hstack([E, -E[:, is_equality]]), np.eye(len(E))[-1], maxiter=10 * len(chosen) + 100)[0]
        except RuntimeError:
            return None
        weights, opposite = weights[: len(chosen)], weights[len(chosen) :]
        weights[is_equality] -= opposite
        if not (left := 1 - float(needs @ weights)) > 0:
            return None
        change = np.zeros(self._presolved.dual.size)
        change[self._terms[chosen]] = weights * signs / self._lengths[chosen] * (worst / left)
        intercepts = primal.intercepts + self._gamma**2 * (dual.equalities() @ change[self._terms])
        return replace(primal, normal=self._stepped(primal.normal, change, extended), intercepts=intercepts)

    def _factor(self, chosen: Index) -> Array:
        """Rows with the inner products of these terms' functionals."""
        if self._dual.gram.features is not None and (Z := used_columns(self._features(chosen))).shape[1] <= 4 * len(
            chosen
        ):
            return np.hstack([dense(Z), self._gamma * self._dual.equalities()[:, chosen].T])
        return cholesky_features(KernelGram.stored(self._gram(chosen)), np.arange(len(chosen)))

    def _stepped(self, normal: WeightVector, change: Vector, extended: Extended | None) -> WeightVector:
        presolved, dual = self._presolved, self._presolved.dual
        if normal.w is not None:
            step = dual.by_row(change) @ dual.gram.features.Z
            step[self._held] = 0
            w = normal.w + step
            w[np.abs(w) <= CANCELLED * np.abs(step).max()] = 0  # or a constraint that forces a 0 is never met
            w[self._held] = normal.w[self._held]
            return of_features(presolved, w, normal.coef, extended)
        if normal.on_rows is not None:
            return of_rows(presolved, normal.on_rows + presolved.by_row(change), normal.coef, extended)
        return of_coefficients(presolved, normal.coef + change, extended)[0]
