"""The objective of a model, and the dual objective of multipliers that are first made exactly feasible.

Row i has a multiplier c in [low_i, high_i], a target t_i and a margin m. Its loss is the largest c·(t_i − f_i) + m·|c|
over that interval, less c²/(2·stiffness·C_i) if it has a stiffness. m is 1 for a margin, ρ for a ν-margin, 0 for one
class and −ε for a tube. A quantile, Huber's loss and least squares are tubes of no width.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

from flint import arb, ctx, fmpq

from svmqp.verification.checker.balls import Points

PRECISIONS = (128, 512, 4400)  # bits; the last holds any sum of products of two float64 exactly
FLOOR_SHARE = 1e-6  # of an objective's natural size, where the optimum is 0
CANCELLED = 2.0**-41  # of a sum's terms: 4,096 roundings
UNDECIDED = arb("nan")


def exact(value: float) -> fmpq:
    return fmpq(*float(value).as_integer_ratio())


@dataclass(frozen=True, eq=False)
class Statement:
    """`kind` is margin, nu-margin, one-class, tube or nu-tube. `y` holds ±1, 1 for one class, or the targets.

    `hint` is a factor and sizes for `Points.defect`. It is needed where the kernel is not semidefinite by a theorem.
    """

    kind: str
    points: Points
    y: list[float]
    weights: list[float]
    intercept: bool
    C: float = 1.0
    nu: float = 0.0
    epsilon: float = 0.0
    stiffness: int = 0  # 2 for the squared hinge, and 1 for Huber's loss and least squares
    reach: float = 1.0  # the largest |c| over C_i
    quantile: float | None = None  # which gives each side a reach of its own
    hint: tuple[Any, Any] | None = None

    @property
    def is_tube(self) -> bool:
        return self.kind.endswith("tube")

    @cached_property
    def penalties(self) -> list[Any]:
        """C·weight for each row; None for a hard margin."""
        return [(None if math.inf == self.C else exact(self.C) * exact(v)) if v else fmpq() for v in self.weights]

    def cap(self, C: Any, side: float) -> Any:
        """The largest |c| of that sign for a row with this penalty, or None if there is none."""
        if C is None or math.inf == self.reach:
            return None if C is None or C else fmpq()
        if self.quantile is None:
            return C * exact(self.reach)
        return C * (exact(self.quantile) if side > 0 else 1 - exact(self.quantile))

    @cached_property
    def total(self) -> fmpq:
        """Σ|c| in a ν-problem, else 0. A ν that was rounded up past the largest feasible one is taken as that."""
        total = exact(self.nu) * sum(self.penalties, fmpq()) if self.nu else fmpq()
        classes = ([C for C, y in zip(self.penalties, self.y, strict=True) if y == sign] for sign in (-1, 1))
        return min(total, *(2 * sum(part, fmpq()) for part in classes)) if self.kind == "nu-margin" else total

    @cached_property
    def defect(self) -> list[arb] | None:
        """None if it is not known."""
        if self.points.is_semidefinite:
            return [arb()] * len(self.y)
        with ctx.workprec(PRECISIONS[0]):
            return None if self.hint is None else self.points.defect(*self.hint)


@dataclass(frozen=True, eq=False)
class Function:
    """f = (φ − centre)·w + b if there is a `plane` (w, centre); else Σ coef·K + b, or with K − 1 if `minus_one`."""

    coef: list[tuple[int, float]]  # a point and its coefficient
    b: float
    plane: tuple[list[float], list[float]] | None = None
    minus_one: bool = False
    level: float | None = None  # ρ of a ν-margin or ε of a ν-tube, if it is known

    @property
    def is_constant(self) -> bool:
        return not any(self.plane[0] if self.plane else (c for _, c in self.coef))


@dataclass(frozen=True, eq=False)
class Multipliers:
    """A hint: a value for each row, and its room. What the totals lack goes first to the rows with the most room."""

    values: list[float]
    room: list[float]


def upper_bound(problem: Statement, model: Function) -> float:
    """At least the model's objective, and at least the dual objective of any feasible multipliers."""
    return rounded_up(lambda: _objective(problem, model))


def lower_bound(problem: Statement, multipliers: Multipliers) -> float:
    """At most the optimum: of K + diag(δ), and so of K, where K is not semidefinite."""
    if problem.defect is None:
        return -math.inf
    coef = _feasible(problem, multipliers)
    value = -rounded_up(lambda: -_dual_objective(problem, coef))
    return value if problem.kind in ("nu-margin", "one-class") else max(value, 0.0) + 0.0  # c = 0 is feasible too


def gap_floor(problem: Statement, model: Function, multipliers: Multipliers) -> float:
    """For the model w = 0, where the optimum is 0 exactly or for rows within rounding of these. Otherwise 0."""
    if problem.kind == "margin" or not model.is_constant:
        return 0.0
    if problem.is_tube:
        targets = [y for y, v in zip(problem.y, problem.weights, strict=True) if v]
        low, high = exact(min(targets)), exact(max(targets))
        spread = high - low if problem.intercept else max(high, -low)
        fits = spread / (2 if problem.intercept else 1) <= exact(problem.epsilon)
        return FLOOR_SHARE * float(sum(problem.penalties, fmpq()) * spread) if fits else 0.0
    coef = {i: c for i, c in enumerate(multipliers.values) if c}
    moved = sum(abs(c - exact(coef.get(i, 0))) for i, c in enumerate(_feasible(problem, multipliers)))
    with ctx.workprec(PRECISIONS[1]):
        if model.b or moved > exact(1e-10) * problem.total or not _vanishes(problem, coef):
            return 0.0
        size = sum(abs(c) * _length(problem.points, i) for i, c in coef.items())
        if not size:  # the support rows are the origin, which has no size
            longest = max(_length(problem.points, i) for i, weight in enumerate(problem.weights) if weight)
            size = sum(map(abs, coef.values())) * longest
        return max(FLOOR_SHARE * (size * size), 1.5e-154)


def _length(points: Points, i: int) -> float:
    return float(abs(points.scores([i], {i: arb(1)})[0]).upper().sqrt())


def rounded_up(compute: Callable[[], arb]) -> float:
    """The float above a ball, at the first precision that makes the ball narrower than a float's rounding."""
    for bits in PRECISIONS:
        with ctx.workprec(bits):
            ball = compute()
            if ball.rel_accuracy_bits() >= 64 or bits == PRECISIONS[-1]:
                value = float(ball.upper()) if ball.is_finite() else math.inf
                return value if value == math.inf or arb(value) >= ball else math.nextafter(value, math.inf)
    raise AssertionError


def _values(points: Points, model: Function, n: int) -> tuple[list[arb], arb, arb, dict[int, arb]]:
    """f at each point, ‖w‖², b, and the coefficient of each point."""
    coef: dict[int, arb] = {}
    if model.plane is not None:
        w, centre = [arb(value) for value in model.plane[0]], model.plane[1]
        b = model.b - sum((w_k * c_k for w_k, c_k in zip(w, centre, strict=True)), arb())
        f = [sum((w[k] * z for k, z in points.features(i).items()), b) for i in range(n)]
        return f, sum((w_k * w_k for w_k in w), arb()), b, coef
    for i, c in model.coef:
        coef[i] = coef.get(i, arb()) + c
    scores = points.scores(range(n), coef)
    b = model.b - sum(coef.values(), arb()) if model.minus_one else arb(model.b)
    return [score + b for score in scores], sum((c * scores[i] for i, c in coef.items()), arb()), b, coef


def _objective(problem: Statement, model: Function) -> arb:
    """Where a ν-problem's model leaves ρ or ε open, any value ≥ 0 gives a bound, and the best is taken."""
    f, square, b, coef = _values(problem.points, model, len(problem.y))
    if not problem.intercept and not b.is_zero():
        return arb.pos_inf()
    rows = [(C, y, value) for C, y, value in zip(problem.penalties, problem.y, f, strict=True) if C]
    scale, margin, level = arb(1), arb(1), arb()
    if (
        problem.kind == "nu-margin"
    ):  # the model was divided by ρ if that is positive, and its objective is quadratic in ρ
        gain = problem.total - sum((C * (1 - y * value).max(arb()) for C, y, value in rows), arb())
        best = (gain / square).mid() if gain > 0 and square > 0 else arb()
        margin = best if model.level is None else arb(model.level)
        scale = margin if model.level is None or model.level > 0 else arb(1)
        level = -problem.total * margin
    elif problem.kind == "one-class":
        margin, level = arb(), problem.total * b
    elif problem.is_tube:
        epsilon = model.level if problem.kind == "nu-tube" else problem.epsilon
        margin = -_best_epsilon(problem, rows) if epsilon is None else -arb(epsilon).max(arb())
        level = -problem.total * margin
    # For each side of each row, the gain for a unit of |c|.
    slopes = [
        {side: side * (y * problem.is_tube - scale * value) + margin for side in ((1, -1) if problem.is_tube else (y,))}
        for y, value in zip(problem.y, f, strict=True)
    ]
    losses = [_loss(problem, C, slope) for C, slope in zip(problem.penalties, slopes, strict=True)]
    if any(loss > 0 and not loss.is_finite() for loss in losses):
        return arb.pos_inf()
    objective = scale * scale * square / 2 + level + sum(losses, arb())
    if not problem.defect or all(delta.is_zero() for delta in problem.defect):
        return objective
    multipliers = [scale * coef.get(i, 0) for i in range(len(f))]
    return objective + _defect_charge(problem, multipliers, slopes, losses, objective)


def _loss(problem: Statement, C: Any, slopes: dict[float, arb]) -> arb:
    loss = arb()
    for side, slope in slopes.items():
        if C is None:
            return arb() if slope <= 0 else arb.pos_inf() if slope > 0 else UNDECIDED
        shortfall, cap, k = slope.max(arb()), problem.cap(C, side), problem.stiffness * C
        if not k:
            loss = loss.max(cap * shortfall)
        elif cap is None:
            loss = loss.max(k * shortfall * shortfall / 2)
        else:
            c = (k * shortfall).min(arb(cap))
            loss = loss.max(c * (shortfall - c / (2 * k)))
    return loss


def _best_epsilon(problem: Statement, rows: list[tuple[Any, float, arb]]) -> arb:
    """The miss that the share ν of the weight lies beyond."""
    left = problem.total
    for miss, C in sorted(((abs(y - value).mid(), C) for C, y, value in rows), key=lambda pair: pair[0], reverse=True):
        if (left := left - C) < 0:
            return miss
    return arb()


def _defect_charge(problem: Statement, coef: list[arb], slopes: list[Any], losses: list[arb], objective: arb) -> arb:
    """As K + diag(δ) is semidefinite, the dual at any feasible c′ is at most the objective with ½δ(c′ − c)² added to
    each row's gain. That gain is convex in c′, or with a stiffness concave still, using (c′ − c)² ≤ 2c′² + 2c².

    A margin's c′ can be held to Σ|c′| ≤ S if the result is below S/2: were a larger c′ the best, it would have
    c′ᵀKc′ ≤ Σ|c′|, and scaled down to the sum S it would have a value above S/2.
    """
    rows = list(zip(problem.penalties, problem.defect or [], coef, slopes, losses, strict=True))
    if k := 2 * problem.stiffness:
        if not all(k * C * delta < 1 for C, delta, *_ in rows):
            return arb.pos_inf()
        return sum((loss * (1 / (1 - k * C * delta) - 1) + delta * c * c for C, delta, c, _, loss in rows), arb())

    def excesses(size_of: Callable[[Any], Any]) -> list[arb]:
        found = []
        for C, delta, c, slope, loss in rows:
            most = loss.max(delta * c * c / 2)
            for side, gain in slope.items():
                size = size_of(problem.cap(C, side)) if C is None or C else 0
                most = most.max(size * gain + delta * (side * arb(size) - c) * (side * arb(size) - c) / 2)
            found.append((most - loss).upper())
        return found

    if problem.kind == "margin":
        S = (2.1 * objective).upper()
        each = sum(excesses(lambda C: S if C is None else S.min(arb(C))), arb())
        charge = each.min(sum(excesses(lambda C: 0), arb()) + max(excesses(lambda C: S)))
        if objective + charge < S / 2:
            return charge
    return arb.pos_inf() if math.inf == problem.C else sum(excesses(lambda C: C), arb())


def _feasible(problem: Statement, multipliers: Multipliers) -> list[fmpq]:
    """Clipped to their bounds, with each total made up exactly.

    C·weight may have been rounded up. Shrinking them all by one rounding disturbs w less than clipping those few.
    """
    values, coef, ends = list(map(exact, multipliers.values)), [], []
    caps = [problem.cap(C, 1 if c > 0 else -1) for c, C in zip(values, problem.penalties, strict=True)]
    if any(cap and abs(c) > cap for c, cap in zip(values, caps, strict=True)):
        values = [c * (1 - exact(2.0**-53)) for c in values]
    for c, C, y in zip(values, problem.penalties, problem.y, strict=True):
        down, up = (3 * abs(c) + 1 if (cap := problem.cap(C, side)) is None else cap for side in (-1, 1))
        ends.append((-down, up) if problem.is_tube else (fmpq(), up) if y > 0 else (-down, fmpq()))
        coef.append(min(max(c, ends[-1][0]), ends[-1][1]))
    rows = sorted(range(len(coef)), key=multipliers.room.__getitem__, reverse=True)
    groups = [(rows, problem.total if problem.kind == "one-class" else fmpq())] if problem.intercept else []
    if problem.kind == "nu-margin":
        groups = [([i for i in rows if problem.y[i] == sign], sign * problem.total / 2) for sign in (-1, 1)]
    for members, total in groups:
        missing = total - sum((coef[i] for i in members), fmpq())
        for i in members:
            step = min(max(missing, ends[i][0] - coef[i]), ends[i][1] - coef[i])
            coef[i], missing = coef[i] + step, missing - step
        if missing:
            raise AssertionError("The dual has no feasible point.")
    size = sum(map(abs, coef), fmpq())
    return [c * problem.total / size for c in coef] if problem.kind == "nu-tube" and size > problem.total else coef


def _dual_objective(problem: Statement, multipliers: list[fmpq]) -> arb:
    coef = {i: arb(c) for i, c in enumerate(multipliers) if c}
    margin = 1.0 if problem.kind == "margin" else -problem.epsilon
    value, defect = -problem.points.square(coef) / 2, problem.defect or []
    for i, c in coef.items():
        value += c * problem.y[i] * problem.is_tube + margin * abs(c) - defect[i] * c * c / 2
        if problem.stiffness:
            value -= c * c / (2 * problem.stiffness * problem.penalties[i])
    return value


def _vanishes(problem: Statement, coef: dict[int, float]) -> bool:
    """Whether Σ c·φ cancels to rounding between equal rows, or in every feature."""
    points, rows = problem.points, list(coef)

    def cancels(features: Callable[[int], dict[Any, Any]]) -> bool:
        sums: dict[Any, tuple[arb, arb]] = {}
        for i, c in coef.items():
            for key, value in features(i).items():
                total, size = sums.get(key, (arb(), arb()))
                sums[key] = total + arb(c) * value, size + abs(arb(c) * value)
        return all(abs(total) <= CANCELLED * size for total, size in sums.values())

    def monomials(i: int) -> dict[Any, Any]:
        """Where a constant is among the features, their origin does not matter, and a support row is taken."""
        moves = problem.kind == "nu-margin" and (points.kernel == "linear" or points.coef0 > 0)
        row, origin = points.row(i), points.row(max(coef, key=lambda j: abs(coef[j]))) if moves else {}
        base = {k: arb(row.get(k, 0)) - origin.get(k, 0) for k in sorted({*row, *origin})}
        base |= {-1: arb(1)} if points.coef0 else {}
        return {keys: math.prod(base[k] for k in keys) for keys in combinations_with_replacement(base, points.degree)}

    if points.kernel == "matrix":
        is_definite = all(delta.is_zero() for delta in problem.defect or []) and all(points.matrix.any(axis=0))
        by_columns = not is_definite and cancels(lambda i: dict(enumerate(points.block([i], rows).entries())))
        return by_columns or cancels(lambda i: {int(points.places[i]): 1})
    if cancels(lambda i: {tuple(points.row(i).items()): 1}):
        return True
    return points.kernel in ("linear", "polynomial") and points.is_semidefinite and cancels(monomials)
