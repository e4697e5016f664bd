"""The two bounds for a problem that is stated term by term, with constraints.

A term has the value t = Σ weight·w·φ(point) + form·w + level·b. Its loss is the largest a·(target − t) − ½·ridge·a²
for a between its bounds. With an infinite bound and no ridge it is a constraint.

A model in floats may miss a constraint by rounding, and its objective then bounds nothing. So a second model is given
as a hint. It is corrected to meet the equalities exactly, shown to meet the inequalities, and graded too.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

from flint import arb, arb_mat, ctx, fmpq, fmpq_mat

from svmqp.verification.checker.balls import Points
from svmqp.verification.checker.bounds import PRECISIONS, Function, exact, rounded_up

ZERO_SUM = 2.0**-50  # for each entry of a row, and of their absolute sum: with a smaller sum it does not touch b
ROUNDING = 2.0**-36  # of the sizes that make up a constraint's residual: a model may miss it by so much
DUST = 2.0**-46  # of the largest target: the same for a constraint on f, where the model is nearly 0
UNDERFLOW = 2.0**-990
Sparse = dict[int, Any]


@dataclass(frozen=True, eq=False)
class Term:
    """A bound of None is infinite."""

    weights: Sparse
    form: Sparse
    level: fmpq
    target: fmpq
    low: fmpq | None
    high: fmpq | None
    ridge: fmpq

    @property
    def is_hard(self) -> bool:
        return not self.ridge and (self.low is None or self.high is None)

    def clipped(self, a: fmpq) -> fmpq:
        a = a if self.low is None else max(a, self.low)
        return a if self.high is None else min(a, self.high)

    def loss(self, shortfall: arb) -> arb:
        """Of target − t. A constraint counts as met."""
        if not self.ridge:
            ends = [end * shortfall for end in (self.low, self.high) if end is not None] or [arb()]
            return ends[0].max(ends[-1])
        a = shortfall / self.ridge
        a = a if self.low is None else a.max(arb(self.low))
        a = a if self.high is None else a.min(arb(self.high))
        return a * (shortfall - self.ridge * a / 2)


def term(row: dict[int, float], on_w: bool, intercept: bool, target: Any, low: Any, high: Any, ridge: Any = 0) -> Term:
    """From a row of A, on w or on the values of f. The numbers are floats or rationals."""
    entries = {key: exact(value) for key, value in row.items()}
    total = sum(entries.values(), fmpq())
    touches_b = intercept and not on_w and abs(total) > exact(ZERO_SUM) * len(row) * sum(map(abs, entries.values()))
    numbers: list[Any] = [
        x if isinstance(x, fmpq) else None if math.isinf(x) else exact(x) for x in (target, low, high, ridge)
    ]
    return Term({} if on_w else entries, entries if on_w else {}, total if touches_b else fmpq(), *numbers)


@dataclass(frozen=True, eq=False)
class Terms:
    """On `count` points. `hint` is as in `Statement`."""

    points: Points
    count: int
    stated: list[Term]
    hint: tuple[Any, Any] | None
    l2: float = 1.0  # the factor of ½‖w‖²

    @cached_property
    def terms(self) -> list[Term]:
        """With equal points as one, so that their weights cancel exactly."""
        if self.points.X is None:
            return self.stated
        seen: dict[Any, int] = {}
        first = [seen.setdefault(frozenset(self.points.row(i).items()), i) for i in range(self.count)]
        merged = (_total((1, {first[i]: weight}) for i, weight in one.weights.items()) for one in self.stated)
        return [
            replace(one, weights={i: v for i, v in own.items() if v})
            for one, own in zip(self.stated, merged, strict=True)
        ]

    @cached_property
    def defect(self) -> list[arb] | None:
        """None if it is not known."""
        if self.points.is_semidefinite:
            return [arb()] * self.count
        with ctx.workprec(PRECISIONS[0]):
            return None if self.hint is None else self.points.defect(*self.hint)


class Nearby(NamedTuple):
    """A hint: a model that is nearly feasible, the coordinates of w to leave alone, and terms to meet as equalities."""

    model: Function
    held: set[int]
    pinned: set[int]


def upper_bound(problem: Terms, model: Function, nearby: Iterator[Nearby]) -> float:
    """At least the model's objective, and the optimum."""
    if not _is_shown(lambda: _Model.of(problem, model).meets_to_rounding()):
        return math.inf
    own = rounded_up(lambda: _Model.of(problem, model).objective())
    if _is_shown(lambda: _Model.of(problem, model).is_feasible(set()), PRECISIONS[:2]):
        return own
    for hint in nearby:
        for bits in PRECISIONS:
            with ctx.workprec(bits):
                feasible = _Model.of(problem, hint.model).corrected(hint)
                if feasible is not None and (
                    (bound := feasible.objective()).rel_accuracy_bits() > 60 or bits == PRECISIONS[-1]
                ):
                    return max(own, rounded_up(partial(arb, bound)))
    return math.inf


def lower_bound(problem: Terms, multipliers: list[float], room: list[float]) -> float:
    """At most the optimum. What the equality in b lacks goes first to the terms with the most room."""
    terms, values = problem.terms, list(map(exact, multipliers))
    allows_zero = all(not one.clipped(fmpq()) for one in terms)
    if allows_zero and any(one.clipped(a) != a for one, a in zip(terms, values, strict=True)):
        values = [a * (1 - exact(2.0**-52)) for a in values]  # which disturbs w less than clipping a few
    values = [one.clipped(a) for one, a in zip(terms, values, strict=True)]
    missing = -sum((a * one.level for one, a in zip(terms, values, strict=True)), fmpq())
    for j in sorted((j for j, one in enumerate(terms) if one.level), key=room.__getitem__, reverse=True):
        before, values[j] = values[j], terms[j].clipped(values[j] + missing / terms[j].level)
        missing -= (values[j] - before) * terms[j].level
    if missing or problem.defect is None:
        return -math.inf
    if problem.l2:
        value = -rounded_up(lambda: -_dual_objective(problem, values))
    else:
        value = -rounded_up(partial(arb, -_scaled_objective(problem, values)))
    return max(value, 0.0) + 0.0 if allows_zero else value


def has_zero_optimum(problem: Terms) -> bool:
    """Whether a constant f costs nothing, and no model less."""
    least, most = [], []
    for one in problem.terms:
        wants_more, wants_less = one.high is None or one.high > 0, one.low is None or one.low < 0
        if one.clipped(fmpq()) or (
            not one.level and ((wants_more and one.target > 0) or (wants_less and one.target < 0))
        ):
            return False
        if one.level:
            least += [one.target / one.level] * (wants_more if one.level > 0 else wants_less)
            most += [one.target / one.level] * (wants_less if one.level > 0 else wants_more)
    return not (least and most) or max(least) <= min(most)


def _is_shown(claim: Callable[[], bool], precisions: tuple[int, ...] = PRECISIONS) -> bool:
    for bits in precisions:
        with ctx.workprec(bits):
            if claim():
                return True
    return False


def _total(parts: Iterable[tuple[Any, Sparse]]) -> Sparse:
    """Σ factor·vector."""
    total: Sparse = {}
    for factor, vector in parts:
        for key, value in vector.items() if factor != 0 else ():
            total[key] = total.get(key, 0) + factor * value
    return total


def _features(points: Points, weights: Sparse) -> Sparse:
    return _total((arb(weight), points.features(i)) for i, weight in weights.items())


def _dual_objective(problem: Terms, multipliers: list[fmpq]) -> arb:
    pairs = [(a, one) for a, one in zip(multipliers, problem.terms, strict=True) if a]
    coef = {i: arb(c) for i, c in _total((a, one.weights) for a, one in pairs).items()}
    if problem.points.kernel == "linear":
        w = _total([(1, _features(problem.points, coef)), *((a, one.form) for a, one in pairs)])
        square = sum((value * value for value in w.values()), arb())
    else:
        square = problem.points.square(coef) + sum((problem.defect[i] * c * c for i, c in coef.items()), arb())  # type: ignore[index]
    return arb(sum((a * (one.target - one.ridge * a / 2) for a, one in pairs), fmpq())) - square / 2 / problem.l2


def _scaled_objective(problem: Terms, multipliers: list[fmpq]) -> fmpq:
    """Without ½‖w‖², a coordinate's terms must cancel the others' Σ a·x there, which is scaled until they can."""
    on_coordinate: dict[int, list[Term]] = {}
    pairs = []
    for a, one in zip(multipliers, problem.terms, strict=True):
        if list(one.form.values()) == [1]:
            on_coordinate.setdefault(next(iter(one.form)), []).append(one)
        elif a:
            pairs.append((a, one))
    at_points = _total((a, one.weights) for a, one in pairs).items()
    pull = _total([*((a, problem.points.monomials(i)) for i, a in at_points), *((a, one.form) for a, one in pairs)])
    scale = fmpq(1)
    for k, total in pull.items():
        ends: list[Any] = [one.low if total > 0 else one.high for one in on_coordinate[k]]
        if total and all(end is not None for end in ends):
            scale = min(scale, -sum(ends, fmpq()) / total)
    value = sum((scale * a * (one.target - one.ridge * scale * a / 2) for a, one in pairs), fmpq())
    return sum((_least(terms, scale * pull.get(k, 0)) for k, terms in on_coordinate.items()), value)


def _least(terms: list[Term], pull: fmpq) -> fmpq:
    """Of their losses less pull·t, over the t that they allow. It has a least value, and so takes it at a kink."""

    def allows(one: Term, t: fmpq) -> bool:
        return (one.high is not None or t >= one.target) and (one.low is not None or t <= one.target)

    def loss(one: Term, t: fmpq) -> fmpq:
        return max((end * (one.target - t) for end in (one.low, one.high) if end is not None), default=fmpq())

    kinks = (one.target for one in terms if all(allows(other, one.target) for other in terms))
    return min((sum((loss(one, t) for one in terms), -pull * t) for t in kinks), default=fmpq())


@dataclass(frozen=True, eq=False)
class _Model:
    """`vector` is w if the features are explicit, and otherwise the coefficient of each point."""

    problem: Terms
    is_explicit: bool
    vector: Sparse
    b: arb

    @classmethod
    def of(cls, problem: Terms, model: Function) -> "_Model":
        if model.plane is not None:
            w, centre = [arb(value) for value in model.plane[0]], model.plane[1]
            shift = sum((w_k * c_k for w_k, c_k in zip(w, centre, strict=True)), arb())
            return cls(problem, True, dict(enumerate(w)), model.b - shift)
        coef = _total((arb(c), {i: 1}) for i, c in model.coef)
        b = model.b - sum(coef.values(), arb()) if model.minus_one else arb(model.b)
        is_linear = problem.points.kernel == "linear"
        return cls(problem, is_linear, _features(problem.points, coef) if is_linear else coef, b)

    @cached_property
    def scores(self) -> list[arb]:
        points, count = self.problem.points, self.problem.count
        if self.is_explicit:
            return [self._inner(points.features(i)) for i in range(count)]
        return points.scores(range(count), self.vector)

    @cached_property
    def square(self) -> arb:
        return self._inner(self.vector if self.is_explicit else dict(enumerate(self.scores)))

    def shortfall(self, one: Term) -> arb:
        at_points = sum((weight * self.scores[i] for i, weight in one.weights.items()), arb())
        return one.target - (at_points + self._inner(one.form) + one.level * self.b)

    def objective(self) -> arb:
        """If only K + diag(δ) is semidefinite, the dual at any c′ is at most the objective plus ½δ(c′ − c)²."""
        terms, defect, l2 = self.problem.terms, self.problem.defect or [], self.problem.l2
        if not self.b.is_zero() and not any(one.level for one in terms):
            return arb.pos_inf()
        value = l2 * self.square / 2 + sum((one.loss(self.shortfall(one)) for one in terms), arb())
        if all(delta.is_zero() for delta in defect):
            return value
        if any(one.low is None or one.high is None for one in terms if one.weights):
            return arb.pos_inf()
        sizes = ({i: abs(weight) for i, weight in one.weights.items()} for one in terms)
        reach = _total(zip((max(abs(one.low or fmpq()), abs(one.high or fmpq())) for one in terms), sizes, strict=True))
        steps = [abs(arb(self.vector.get(i, 0))) + arb(reach.get(i, 0)) / l2 for i in range(len(defect))]
        return value + l2 * sum((delta * step * step for delta, step in zip(defect, steps, strict=True)), arb()) / 2

    def meets_to_rounding(self) -> bool:
        """Beside the terms of each residual: those of w·φ feature by feature, or those of Σ c·K."""
        points, hard = self.problem.points, [one for one in self.problem.terms if one.is_hard]
        used = {i for one in hard for i in one.weights}
        level = arb(max(abs(one.target) for one in self.problem.terms))
        if self.is_explicit:
            absolute = replace(self, vector={k: abs(value) for k, value in self.vector.items()})
            sizes = {i: absolute._inner({k: abs(z) for k, z in points.features(i).items()}) for i in used}
        else:
            lengths = {
                i: abs(points.scores([i], {i: arb(1)})[0]).upper().sqrt() for i in used and used | set(self.vector)
            }
            mass = sum((abs(c) * lengths.get(i, 0) for i, c in self.vector.items()), arb())
            sizes = {i: lengths[i] * mass for i in used}
        for one in hard:
            size = sum((abs(v * self.vector.get(k, 0)) for k, v in one.form.items()), abs(one.level * self.b))
            size += sum((abs(v) * sizes[i] for i, v in one.weights.items()), arb(abs(one.target)))
            in_f = DUST * level * sum(map(abs, one.weights.values()), fmpq())
            if not self._holds(one, ROUNDING * size + in_f + UNDERFLOW):
                return False
        return True

    def is_feasible(self, but: set[Term]) -> bool:
        return all(self._holds(one, arb()) for one in self.problem.terms if one.is_hard and one not in but)

    def corrected(self, hint: Nearby) -> "_Model | None":
        """An enclosure of a model that meets every constraint, by the least step that meets the equalities."""
        terms, model = self.problem.terms, self
        equalities = [
            one for j, one in enumerate(terms) if one.is_hard and (j in hint.pinned or one.low is one.high is None)
        ]
        if distinct := self._spanning(equalities, hint):
            units = [self._step(one, hint) for one in distinct]
            H = arb_mat([[unit._value(one) for unit in units] for one in distinct])
            try:
                sizes = H.solve(arb_mat([[self.shortfall(one)] for one in distinct])).entries()
            except ZeroDivisionError:
                return None
            vector = _total([(1, self.vector), *((size, unit.vector) for size, unit in zip(sizes, units, strict=True))])
            model = replace(
                self, vector=vector, b=sum((size * unit.b for size, unit in zip(sizes, units, strict=True)), self.b)
            )
        return model if model.is_feasible(set(equalities)) else None

    def _step(self, one: Term, hint: Nearby) -> "_Model":
        """The change of the model that raises this term fastest, about the hint's centre."""
        centre = dict(enumerate(map(arb, hint.model.plane[1]))) if hint.model.plane else {}
        vector = _total([(1, self._functional(one)), (-one.level, centre)])
        vector = {k: value for k, value in vector.items() if k not in hint.held}
        step = replace(self, vector=vector)
        return replace(step, b=one.level - step._inner(centre))

    def _spanning(self, equalities: list[Term], hint: Nearby) -> list[Term]:
        """Some that imply them all, with the held coordinates as they are. This is decided in rationals."""
        columns = []
        for one in equalities:
            column = dict(one.weights)
            if self.is_explicit:
                monomials = ((weight, self.problem.points.monomials(i)) for i, weight in one.weights.items())
                column = _total([(1, one.form), *monomials])
            known = (column.pop(k) * exact(hint.model.plane[0][k]) for k in hint.held & column.keys())  # type: ignore[index]
            rest = one.target - sum(known, fmpq())
            columns.append({**column, -1: one.level, -2: rest})
        keys = sorted({key for column in columns for key in column})
        reduced, rank = fmpq_mat(len(keys), len(columns), [c.get(key, 0) for key in keys for c in columns]).rref()
        return [equalities[next(j for j in range(len(columns)) if reduced[i, j])] for i in range(rank)]

    def _value(self, one: Term) -> arb:
        """t, without the scores of all the points."""
        if self.is_explicit:
            return self._inner(self._functional(one)) + one.level * self.b
        scores = self.problem.points.scores(list(one.weights), self.vector)
        return sum((v * score for v, score in zip(one.weights.values(), scores, strict=True)), one.level * self.b)

    def _functional(self, one: Term) -> Sparse:
        if not self.is_explicit:
            return {i: arb(weight) for i, weight in one.weights.items()}
        return _total([(1, _features(self.problem.points, one.weights)), (arb(1), one.form)])

    def _holds(self, one: Term, spare: arb) -> bool:
        shortfall = self.shortfall(one)
        return (one.high is not None or shortfall <= spare) and (one.low is not None or shortfall >= -spare)

    def _inner(self, other: Sparse) -> arb:
        return sum((self.vector[key] * value for key, value in other.items() if key in self.vector), arb())
