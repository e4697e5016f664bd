"""The two bounds for a problem with all classes in one.

It minimises ½Σ‖w_k‖² + Σ C_i ξ_i, where ξ_i is the largest or the sum of max(0, 1 − f_y(x_i) + f_k(x_i)) over k ≠ y.
Its dual maximises Σα − ½Σ‖w_k‖², where row i has the coefficient −α_ik in w_k and Σ_k α_ik in w_y.
"""

import math
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

from flint import arb, ctx, fmpq

from svmqp.verification.checker.balls import Points
from svmqp.verification.checker.bounds import PRECISIONS, Function, exact, rounded_up


@dataclass(frozen=True, eq=False)
class ClassStatement:
    """The first points are the training rows, with these `codes` and `caps`. `hint` is as in `Statement`."""

    points: Points
    codes: list[int]
    caps: list[fmpq]
    is_largest: bool
    hint: tuple[Any, Any] | None

    @cached_property
    def defect(self) -> list[arb] | None:
        """Empty for a kernel that is semidefinite by a theorem, and None if it is not known."""
        if self.points.is_semidefinite:
            return []
        with ctx.workprec(PRECISIONS[0]):
            return None if self.hint is None else self.points.defect(*self.hint)

    def loss(self, parts: list[arb]) -> arb:
        """From that of each other class."""
        return reduce(arb.max, parts) if self.is_largest else sum(parts, arb())


def upper_bound(problem: ClassStatement, models: list[Function]) -> float:
    """At least the objective of the model with these f_k, and the optimum."""
    return rounded_up(lambda: _objective(problem, models))


def lower_bound(problem: ClassStatement, alpha: list[list[float]]) -> float:
    """At most the optimum. α is clipped, and scaled where a row's sum is too large."""
    if problem.defect is None:
        return -math.inf
    total, coefs = fmpq(), [dict[int, fmpq]() for _ in alpha[0]]
    for i, (own, cap, row) in enumerate(zip(problem.codes, problem.caps, alpha, strict=True)):
        values = {k: min(exact(a), cap) for k, a in enumerate(row) if a > 0 and k != own and cap}
        if problem.is_largest and (size := sum(values.values(), fmpq())) > cap:
            values = {k: a * cap / size for k, a in values.items()}
        for k, a in values.items():
            coefs[k][i], coefs[own][i], total = -a, coefs[own].get(i, 0) + a, total + a

    def square(coef: dict[int, fmpq]) -> arb:
        widening = (problem.defect[i] * c * c for i, c in coef.items()) if problem.defect else ()
        return sum(widening, problem.points.square({i: arb(c) for i, c in coef.items()}))

    return max(-rounded_up(lambda: sum(map(square, coefs), arb()) / 2 - total), 0.0)


def _objective(problem: ClassStatement, models: list[Function]) -> arb:
    scores, squares = zip(*(_evaluated(problem, model) for model in models), strict=True)
    shortfalls = [[1 - scores[own][i] + f[i] for f in scores] for i, own in enumerate(problem.codes)]
    square = sum(squares, arb()) / 2
    value = square + sum(
        (
            cap * problem.loss([part.max(arb()) for k, part in enumerate(row) if k != own])
            for own, cap, row in zip(problem.codes, problem.caps, shortfalls, strict=True)
        ),
        arb(),
    )
    if not problem.defect or all(delta.is_zero() for delta in problem.defect):
        return value
    # No best α has a sum above twice the optimum. So a limit holds if the bound that it gives is below half of it.
    limit = (2.1 * value).upper()
    if (limited := square + _widened_losses(problem, models, shortfalls, limit)) < limit / 2:
        return limited.max(value)
    return (square + _widened_losses(problem, models, shortfalls, arb.pos_inf())).max(value)


def _widened_losses(problem: ClassStatement, models: list[Function], shortfalls: list[list[arb]], limit: arb) -> arb:
    """If only K + diag(δ) is semidefinite, the dual at α is at most ½Σ‖w_k‖² + Σ α·shortfall + ½Σ δ·(c(α) − c)².

    c is the model's. With Δ_k = α_k + c_k, a row's own class has the error ΣΔ − Σc, so its squares are at most
    (K + 1)·ΣΔ² + K·(Σc)². That is convex in α, and so largest at a corner.
    """
    count, coefs, total = len(models), [dict(model.coef) for model in models], arb()
    for i, delta in enumerate(problem.defect or ()):
        c = [arb(coef.get(i, 0.0)) for coef in coefs]
        if i >= len(problem.codes):
            total += delta * sum((value * value for value in c), arb()) / 2
            continue
        others, cap = [k for k in range(count) if k != problem.codes[i]], arb(problem.caps[i]).min(limit)
        curvature, net = (count + 1) * delta / 2, sum(c, arb())
        total += count * delta * net * net / 2 + sum((curvature * c[k] * c[k] for k in others), arb())
        total += problem.loss([(cap * (shortfalls[i][k] + curvature * (cap + 2 * c[k]))).max(arb()) for k in others])
    return total


def _evaluated(problem: ClassStatement, model: Function) -> tuple[list[arb], arb]:
    """f of the training rows, and ‖w‖²."""
    rows, points = range(len(problem.codes)), problem.points
    if model.plane is not None:
        w = list(map(arb, model.plane[0]))
        scores = [sum((w[j] * z for j, z in points.features(i).items()), arb()) for i in rows]
        return scores, sum((value * value for value in w), arb())
    coef = {i: arb(c) for i, c in model.coef}
    return points.scores(rows, coef), points.square(coef)
