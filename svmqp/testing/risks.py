"""Problems with other losses, `l1` and constraints, built backwards from a chosen optimum with no solver."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import Bounds

from svmqp.arrays import Vector, frozen
from svmqp.errors import InvalidProblemError
from svmqp.kernels.functions import as_kernel
from svmqp.problems import (
    HuberRegression,
    LeastSquares,
    Loss,
    Problem,
    QuantileRegression,
    Ranking,
    RegularizedRisk,
    ValueConstraint,
)
from svmqp.problems.classification import LINEAR
from svmqp.resources import over_budget
from svmqp.testing.planting import check_counts, planted
from svmqp.validation import as_number

KINDS = "quantile", "huber", "least-squares", "ranking", "regularized-risk"
PAIR = np.array([1.0, -1.0])  # multipliers come in opposite pairs, so that they add up to 0 exactly


@dataclass(frozen=True, eq=False)
class PlantedRisk:
    """A problem and its optimum, which holds to the rounding of the targets.

    Attributes
    ----------
    problem : Problem
        Of the kind that was asked for.
    objective : float
        The optimal value.
    decision_values : array of shape (n,)
        f at each row, which is unique unless `l2` is 0.
    w : array of shape (d,) or None
        For the linear kernel. Its zeros are exact.
    """

    problem: Problem
    objective: float
    decision_values: Vector
    w: Vector | None


def planted_risk(
    kind: str,
    n: int,
    d: int,
    *,
    kernel: Any = LINEAR,
    C: float = 1.0,
    l1: float = 0.0,
    l2: float = 1.0,
    constrained: bool = False,
    seed: int = 0,
) -> PlantedRisk:
    """Choose the multipliers, which give w, and then the targets that make them optimal. No solver is used.

    Parameters
    ----------
    kind : {"quantile", "huber", "least-squares", "ranking", "regularized-risk"}
        The last has a ridge on some rows, and none on the others. A ranking has n/2 groups of two rows, and takes only
        the linear kernel, without `l1`, `l2` or constraints.
    n, d : int
        The numbers of rows, which is even and at least 6, and of features.
    kernel : Kernel or callable, default Linear()
        Semidefinite, and not `Precomputed`.
    C : float, default 1.0
        The price of a unit of loss.
    l1 : float, default 0.0
        For the linear kernel.
    l2 : float, default 1.0
        0 needs `l1`.
    constrained : bool, default False
        Add bounds on f at two new points, which bind; and with the linear kernel w ≥ 0.
    seed : int, default 0
        For the rows and the multipliers.

    Returns
    -------
    PlantedRisk

    Raises
    ------
    InvalidProblemError
        If an argument is out of its range or does not go with the others, or the rows would pass the memory budget.
    """
    kernel, C, l1 = as_kernel(kernel), as_number(C, "C"), as_number(l1, "l1", zero=True)
    if not (l2 := as_number(l2, "l2", zero=True)) and not (l1 and kernel.traits.is_linear):
        raise InvalidProblemError("l2=0 needs l1 > 0 and the linear kernel.")
    check_counts(n=n, d=d, seed=seed)
    if kind not in KINDS or n % 2 or n < 6 or kernel.traits.takes_gram or not kernel.convex:
        raise InvalidProblemError(
            f"kind must be one of {', '.join(KINDS)}, n even and at least 6, and the kernel a semidefinite function."
        )
    if reason := over_budget(4.0 * n * (d if kernel.traits.is_linear else d + n)):
        raise InvalidProblemError(f"The planted problem does not fit: {reason}.")
    if kind == "ranking":
        if l1 or l2 != 1 or constrained or not kernel.traits.is_linear:
            raise InvalidProblemError("A planted ranking takes only the linear kernel, without l1, l2 or constraints.")
        return _ranking(n // 2, d, C, seed)
    random = np.random.default_rng(seed)
    points, cap = random.normal(size=(n + 2, d)), C / 2
    shares = np.where(np.arange(n // 2) % 2, 1.0, random.uniform(0.1, 0.9, n // 2))
    coef = np.append(np.kron(shares * cap, PAIR), C * constrained * PAIR)
    w, b = None, random.normal()
    if kernel.traits.is_linear:
        pull = coef @ points
        if l2:
            w = np.sign(pull) * np.maximum(np.abs(pull) - l1, 0) / l2 + 0.0
        else:  # every other column is scaled until |Σ c·x| = l1, and the rest to half of that
            is_used = np.arange(d) % 2 == 0
            points *= l1 * np.where(is_used, 1, 0.5) / np.abs(pull)
            w = np.sign(pull) * is_used * random.uniform(0.5, 2, d) / np.abs(points).max(axis=0) + 0.0
        w = frozen(np.maximum(w, 0) if constrained else w)
    f = b + (kernel(points, points) @ coef / l2 if w is None else points @ w)
    penalty = coef @ (f - b) / 2 if w is None else l2 * w @ w / 2 + l1 * np.abs(w).sum()
    more: dict[str, Any] = {"kernel": kernel, "l1": l1, "l2": l2}
    if constrained:
        values = ValueConstraint(points[n:], [f[n], -np.inf], [np.inf, f[n + 1]])
        more["constraints"] = [values] + [Bounds(0, np.inf)] * kernel.traits.is_linear
    smooth = {"quantile": 0.0, "regularized-risk": np.arange(n) % 3 == 0}.get(kind, 1.0)
    a, ridge = coef[:n], np.broadcast_to(smooth, n) / C
    beyond = a * random.uniform(0.2, 2, n) / cap * (np.abs(a) == cap) * (kind != "least-squares")
    y = f[:n] + ridge * a + beyond
    makers = {
        "quantile": lambda: QuantileRegression(points[:n], y, C=C, **more),
        "huber": lambda: HuberRegression(points[:n], y, C=C, delta=0.5, **more),
        "least-squares": lambda: LeastSquares(points[:n], y, C=C, **more),
        "regularized-risk": lambda: RegularizedRisk(points[:n], Loss(y, low=-cap, high=cap, ridge=ridge), **more),
    }
    return PlantedRisk(makers[kind](), float(penalty + a @ (ridge * a / 2 + beyond)), frozen(f[:n]), w)


def _ranking(pairs: int, d: int, C: float, seed: int) -> PlantedRisk:
    """Each difference is a row of a planted soft margin times its label, once b is folded into the rows along w."""
    known = planted(pairs, d, free=2, bound=2 * (pairs // 6), C=C, seed=seed)
    X, signs = known.problem.X, known.problem.signs
    w = (known.alpha * signs) @ X
    below = np.random.default_rng(seed).normal(size=X.shape)
    rows = np.vstack([below + signs[:, None] * (X + known.b * w / (w @ w)), below])
    problem = Ranking(rows, np.repeat([1, 0], pairs), C=C, groups=np.tile(np.arange(pairs), 2))
    return PlantedRisk(problem, known.objective, frozen(rows @ w), frozen(w))
