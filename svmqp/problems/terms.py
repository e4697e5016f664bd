"""Builds a dual from losses and constraints that lie on combinations of values of f, or on w."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import EPS, Array, Data, Index, Vector, exact_sum
from svmqp.dual.problem import FLOOR_SHARE, DualProblem
from svmqp.dual.sources import ConstraintTerms, OpenDual, Sources
from svmqp.errors import UnsupportedError
from svmqp.gram.functionals import Functionals, held_beside_forms
from svmqp.gram.rows import distinct_rows
from svmqp.gram.workspace import Workspace
from svmqp.resources import over_budget

ZERO_SUM = 4 * EPS  # for each entry of a row, and of their absolute sum: a smaller sum is rounding
HELD_SHARE = 3 / 4  # of the memory budget, for forms on w; a solver gets the rest
POINT, COMBINATION, FORM = range(3)


@dataclass(frozen=True, eq=False)
class Places:
    """Where some terms lie. Stated as t = A·f or A·w, each is its `gain` times the functional that `numbers` gives."""

    kinds: Index
    numbers: Index  # among the functionals of that kind
    gains: Vector
    touch_b: Array
    is_null: Array  # t = 0 for every model

    def __getitem__(self, chosen: Index) -> "Places":
        return Places(*(values[chosen] for values in vars(self).values()))


class TermBuilder:
    def __init__(self, workspace: Workspace, intercept: bool) -> None:
        self._workspace, self._intercept = workspace, intercept
        self._points: list[Data] = []
        self._combinations: list[tuple[Data, int, Vector, Vector]] = []  # with its first point, divisors and leftovers
        self._forms: list[Data] = []
        self._coordinates: Places | None = None
        self._terms: list[dict[str, Array]] = []
        self._constraints: list[ConstraintTerms] = []
        self.size = 0  # terms so far
        self._counts = {POINT: workspace.X.shape[0], COMBINATION: 0, FORM: 0}

    def _numbered(self, kind: int, count: int) -> int:
        """The first number of so many new functionals."""
        self._counts[kind] += count
        return self._counts[kind] - count

    def values(self, of: Data | None, points: Data | None = None) -> Places:
        """A·f at the training rows, or at these points. A is CSR with no stored zeros, or None for the identity."""
        X, first = self._workspace.X, 0
        if points is not None:
            first = self._numbered(POINT, points.shape[0])
            self._points.append(X := points)
        of = sparse.eye_array(X.shape[0], format="csr") if of is None else _without_repeats(of, X)
        lengths, sums = np.diff(of.indptr), _row_sums(of)
        touch_b = self._intercept & (np.abs(sums) > ZERO_SUM * lengths * (abs(of) @ np.ones(of.shape[1])))
        single, gains = lengths == 1, np.where(touch_b | (lengths == 1), sums, 1.0)
        numbers, others = np.empty(len(sums), np.intp), np.flatnonzero(~single)
        numbers[single] = first + of.indices[of.indptr[:-1][single]]
        numbers[others] = self._numbered(COMBINATION, len(others)) + np.arange(len(others))
        if len(others):
            self._combinations.append((of[others], first, gains[others], np.where(touch_b, 0.0, sums)[others]))
        return Places(np.where(single, POINT, COMBINATION), numbers, gains, touch_b, lengths == 0)

    def forms(self, A: Data) -> Places:
        """A·w."""
        self._require_room(A.shape[0])
        count, first = A.shape[0], self._numbered(FORM, A.shape[0])
        self._forms.append(A)
        numbers, is_null = first + np.arange(count), np.diff(A.indptr) == 0
        return Places(np.full(count, FORM), numbers, np.ones(count), np.zeros(count, bool), is_null)

    def coordinates(self) -> Places:
        if self._coordinates is None:
            self._require_room(self._workspace.X.shape[1])
            self._coordinates = self.forms(sparse.eye_array(self._workspace.X.shape[1], format="csr"))
        return self._coordinates

    def _require_room(self, more_forms: int) -> None:
        X = self._workspace.X
        if reason := over_budget(held_beside_forms(X, self._counts[FORM] + more_forms) / 8 / HELD_SHARE):
            raise UnsupportedError(f"l1 or constraints on w are refused for {X.shape[0]:,} × {X.shape[1]:,}: {reason}.")

    def add(self, places: Places, target: Any, low: Any, high: Any, ridge: Any = 0.0) -> None:
        """Terms as `Loss` states them. A hard one that holds whatever the model keeps only its finite bound."""
        gains = places.gains
        target, low, high, ridge = (np.broadcast_to(values, gains.shape) for values in (target, low, high, ridge))
        constant = places.is_null & (ridge == 0)
        finite = np.where(np.isfinite(low), low, np.where(np.isfinite(high), high, 0.0))
        low = np.where(constant & np.isinf(low) & (target >= 0), finite, low)
        high = np.where(constant & np.isinf(high) & (target <= 0), finite, high)
        ends = gains * low + 0.0, gains * high + 0.0
        scaled = {"low": np.minimum(*ends), "high": np.maximum(*ends), "ridge": ridge / gains / gains}
        self._terms.append(vars(places) | scaled | {"stated": target, "targets": target / gains, "linear": 0 * gains})
        self.size += len(gains)

    def add_dual(self, dual: DualProblem) -> None:
        """Terms on the training rows, in one group or none."""
        count, targets = dual.size, np.broadcast_to(dual.targets, dual.size)
        places = Places(np.full(count, POINT), dual.rows, np.ones(count), dual.group == 0, np.zeros(count, bool))
        own = {name: getattr(dual, name) for name in ("linear", "low", "high", "ridge")}
        self._terms.append(vars(places) | own | {"stated": targets - dual.linear, "targets": targets})
        self.size += count

    def constrain(self, places: Places, lb: Vector, ub: Vector) -> None:
        """A term for each equality and lower bound, and then one for each upper bound."""
        first, is_equality = self.size, lb == ub
        lower, upper = np.flatnonzero(lb > -np.inf), np.flatnonzero((ub < np.inf) & ~is_equality)
        self.add(places[lower], lb[lower], np.where(is_equality[lower], -np.inf, 0.0), np.inf)
        self.add(places[upper], ub[upper], -np.inf, 0.0)
        self._constraints.append(ConstraintTerms(len(lb), np.arange(first, self.size), np.append(lower, upper)))

    def dual(self, losses: int, by_term: bool, l2: float = 1.0) -> DualProblem:
        """The first so many terms are those of the losses."""
        terms = {name: np.concatenate([part[name] for part in self._terms]) for name in self._terms[0]}
        functionals, grouped = self._functionals(), terms["touch_b"]
        combinations, points = functionals.combinations.shape
        rows = np.array([0, points, points + combinations])[terms["kinds"]] + terms["numbers"]
        has_b = bool((grouped & ((terms["low"] != 0) | (terms["high"] != 0))).any())
        linear, targets = terms["linear"], terms["targets"]
        if not (has_b and _lie_far_from_zero(targets[:losses][grouped[:losses]])):
            linear, targets = np.where(linear == 0, -targets, linear), np.where(linear == 0, 0.0, targets)
        is_rounded = (np.abs(np.frexp(terms["gains"])[0]) != 0.5) | (grouped & (terms["kinds"] == COMBINATION))
        parts = terms["gains"], terms["stated"], np.flatnonzero(is_rounded), losses, by_term, tuple(self._constraints)
        bounds, group = (terms["low"], terms["high"], terms["ridge"]), np.where(grouped & has_b, 0, -1)
        known: dict[str, Any] = {
            "_functionals": functionals if functionals.any else None,
            "_sources": Sources(*parts, l2),
        }
        return OpenDual(rows, linear + 0.0, *bounds, group, [0.0] * has_b, targets=targets, **known)

    def _functionals(self) -> Functionals:
        count, d = self._counts[POINT], self._workspace.X.shape[1]
        placed = [
            sparse.csr_array((of.data, of.indices + first, of.indptr), shape=(of.shape[0], count))
            for of, first, _, _ in self._combinations
        ]
        divisors, leftovers = (np.concatenate([[], *(part[k] for part in self._combinations)]) for k in (2, 3))
        combinations = sparse.vstack([sparse.csr_array((0, count)), *placed], format="csr")
        forms = sparse.vstack([sparse.csr_array((0, d)), *self._forms], format="csr")
        return Functionals(tuple(self._points), combinations, divisors, leftovers, forms)


def _exact_kinks(dual: DualProblem, terms: Index, kinks: Vector, side: int) -> list[Fraction]:
    """Those that may be the furthest to this side. A combination's sum has rounded, which is taken against it."""
    sources, furthest = dual._sources, (side * kinks[terms]).max()
    terms = terms[side * kinks[terms] >= furthest - 4 * EPS * abs(furthest)]
    if sources is None:
        return [Fraction(side * furthest)]
    points = np.inf if dual._functionals is None else dual._functionals.combinations.shape[1]
    stated = np.unique(
        np.column_stack([sources.targets[terms], sources.gains[terms], dual.rows[terms] >= points]), axis=0
    )
    quotients = [(Fraction(target) / Fraction(gain), Fraction(EPS * is_sum)) for target, gain, is_sum in stated]
    return [kink + side * abs(kink) * error for kink, error in quotients]


def _lie_far_from_zero(targets: Vector) -> bool:
    """Whether presolve is to centre them. Margins are not, since the certificate reads them as they are."""
    return bool(len(targets) and targets.min() * targets.max() > 0)


def _row_sums(of: Data) -> Vector:
    """Each correctly rounded."""
    sums = of @ np.ones(of.shape[1])
    for row in np.flatnonzero(np.diff(of.indptr) > 2):
        sums[row] = exact_sum(of.data[of.indptr[row] : of.indptr[row + 1]])
    return sums


def _without_repeats(of: Data, X: Data) -> Data:
    """A difference between two equal rows is left empty, so that it is 0 exactly and not only to rounding."""
    pairs = np.flatnonzero(np.diff(of.indptr) == 2)
    firsts = of.indptr[pairs]
    firsts = firsts[of.data[firsts] == -of.data[firsts + 1]]
    if not len(firsts):
        return of
    sets = distinct_rows(X)[1]
    firsts = firsts[sets[of.indices[firsts]] == sets[of.indices[firsts + 1]]]
    of = of.copy()
    of.data[firsts] = of.data[firsts + 1] = 0
    of.eliminate_zeros()
    return of


def can_gain(dual: DualProblem) -> bool:
    """Whether the loss of some term can be negative. That of `l1` cannot, within the bounds on w."""
    losses = slice(None if dual._sources is None else dual._sources.losses)
    return bool((dual.low[losses] > 0).any() or (dual.high[losses] < 0).any())


def zero_floor(dual: DualProblem) -> float | None:
    """The gap's floor if a constant f costs nothing, so that the optimum is 0."""
    kinks: Vector = dual.targets - dual.linear
    grouped = dual.group >= 0
    wants_more, wants_less = dual.high > 0, dual.low < 0
    if can_gain(dual) or (~grouped & ((wants_more & (kinks > 0)) | (wants_less & (kinks < 0)))).any():
        return None
    least, most = np.flatnonzero(grouped & wants_more), np.flatnonzero(grouped & wants_less)
    if len(least) and len(most):
        if kinks[least].max() > kinks[most].min() + 4 * EPS * np.abs(kinks[grouped]).max():
            return None
        if max(_exact_kinks(dual, least, kinks, 1)) > min(_exact_kinks(dual, most, kinks, -1)):
            return None
    level = float(np.abs(kinks).max(initial=0))
    with np.errstate(divide="ignore", invalid="ignore"):
        prices = np.fmin(dual.caps, level / dual.ridge)
    return FLOOR_SHARE * level * float(prices[np.isfinite(prices)].sum())
