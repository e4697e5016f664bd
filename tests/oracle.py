"""Exact optima of small problems, in rational arithmetic. It shares no code with svmqp.

Every problem is the dual  max tᵀa − ½ aᵀ(Q + D)a  with  Ea = e, 0 ≤ a ≤ u,  where a_j belongs to one side s_j = ±1 of
one row. Lemke's method solves its KKT conditions, and the answer is then proven apart from the method: an optimum by
a duality gap of exactly zero, and "not separable" by a ray along which the dual grows without bound.
"""

import decimal
import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

# exp is the one inexact step. It keeps this many digits beyond those of the least eigenvalue of the Gram matrix.
SPARE_DIGITS = 36


@dataclass(frozen=True)
class Optimum:
    objective: Fraction
    scores: np.ndarray  # w·φ(x) for each row
    squared_norm: Fraction  # ‖w‖²
    w: np.ndarray  # meaningful for the linear kernel
    alpha: np.ndarray  # of one optimum, for each row


@dataclass(frozen=True)
class Dual:
    rows: np.ndarray
    s: np.ndarray
    t: np.ndarray
    u: np.ndarray | None  # None: no upper bounds
    D: np.ndarray
    E: np.ndarray
    e: np.ndarray


def exact(values):
    return np.vectorize(Fraction, otypes=[object])(np.asarray(values).astype(object))


def exp(x, digits):
    with decimal.localcontext(prec=digits + 10):
        return Fraction(int((decimal.Decimal(x.numerator) / x.denominator).exp() * 10**digits), 10**digits)


def gram(X, kernel):
    if kernel["name"] == "linear":
        return X @ X.T
    gamma = Fraction(kernel["gamma"])
    if kernel["name"] == "poly":
        return (gamma * (X @ X.T) + Fraction(kernel["coef0"])) ** kernel["degree"]
    power = {"rbf": 2, "laplacian": 1}[kernel["name"]]
    exponents = gamma * (abs(X[:, None] - X[None]) ** power).sum(axis=2)
    # Each row within a small exponent t of the others costs the least eigenvalue a factor of about t.
    closest = min([1, *exponents[exponents > 0]])
    digits = SPARE_DIGITS + math.ceil(-math.log10(closest) * (len(X) - 1))
    return np.array([[exp(-t, digits) for t in row] for row in exponents])


def dual_of(case):
    """The dual of a case in the format of hard.json, with `kind`, `nu` and `epsilon` for the other problems."""
    kind = case.get("kind", "margin")
    weights = exact(case.get("weights", [1] * len(case["X"])))
    rows = np.flatnonzero(weights > 0)
    s = exact(np.ones(len(rows)) if kind == "one_class" else np.asarray(case["y"])[rows])
    t = s * 0 + (kind in ("margin", "squared_hinge"))
    if kind.endswith("regression"):
        rows, s, t = np.tile(rows, 2), exact(np.repeat([1, -1], len(rows))), np.r_[s, -s]
        t -= Fraction(case.get("epsilon", 0))
    C = case.get("C", 1)
    u, D = None if C is None else Fraction(C) * weights[rows], s * 0
    if kind == "squared_hinge":
        u, D = None, 1 / (2 * u)
    equalities = [(s, 0)] if kind != "one_class" and case.get("intercept", True) else []
    if "nu" in case:
        total = Fraction(C) * Fraction(case["nu"]) * weights.sum()
        if kind == "nu_margin":  # the largest feasible nu may have been rounded up
            total = min(total, 2 * u[s > 0].sum(), 2 * u[s < 0].sum())
        equalities.append((s * s, total))
    E = exact([row for row, _ in equalities]).reshape(-1, len(rows))
    return Dual(rows, s, t, u, D, E, exact([total for _, total in equalities]))


def lemke(M, q):
    """(z, True) with z ≥ 0, Mz + q ≥ 0 and zᵀ(Mz + q) = 0, or (a ray, False). M is positive semidefinite.

    Pivots are fraction-free (Bareiss), and ties go by the lexicographic rule, which cannot cycle.
    """
    n = len(q)
    z = exact(np.zeros(2 * n + 1))
    if min(q) >= 0:
        return z[:n], True
    table = np.column_stack([np.eye(n, dtype=int), -M, q * 0 - 1, q]).astype(object)
    for row in table:
        scale = math.lcm(*(entry.denominator for entry in row[n:]))
        row[n:] = [int(entry * scale) for entry in row[n:]]
    basis, entering, last_pivot = list(range(n)), 2 * n, 1
    while True:
        column = table[:, entering].copy() * (-1 if entering == 2 * n else 1)
        tied = np.flatnonzero(column > 0)
        if not len(tied):
            z[basis], z[entering] = -column, last_pivot
            return exact(z[n:-1]), False
        for key in [-1, *range(n)]:
            ratios = np.array([Fraction(table[i, key], column[i]) for i in tied])
            tied = tied[ratios == ratios.min()]
            if len(tied) == 1:
                break
        i = tied[0]
        pivot_row = table[i] * (-1 if entering == 2 * n else 1)
        table = (table * column[i] - np.outer(table[:, entering], pivot_row)) // last_pivot
        table[i], last_pivot = pivot_row, column[i]
        leaving, basis[i] = basis[i], entering
        if leaving == 2 * n:
            z[basis] = table[:, -1]
            return exact(z[n:-1]) / last_pivot, True
        entering = (leaving + n) % (2 * n)


def kkt_point(dual, Q):
    """a, the multipliers of Ea = e, and whether the dual is bounded; if it is not, a is a ray."""
    m, k = len(dual.t), len(dual.e)
    limits = [(dual.E, dual.e), (-dual.E, -dual.e)]
    if dual.u is not None:
        limits.append((np.eye(m, dtype=int), dual.u))
    G, h = np.vstack([G for G, _ in limits]), np.concatenate([h for _, h in limits])
    M = np.block([[Q + np.diag(dual.D), G.T], [-G, np.zeros((len(h), len(h)), dtype=int)]])
    z, bounded = lemke(exact(M), exact(np.r_[-dual.t, h]))
    return z[:m], z[m : m + k] - z[m + k : m + 2 * k], bounded


def primal_value(dual, Q, a, multipliers):
    shortfall = np.maximum(dual.t - Q @ a - multipliers @ dual.E, 0)
    if dual.u is not None:
        loss = dual.u @ shortfall
    elif dual.D.any():
        loss = (shortfall**2 / (2 * dual.D)).sum()
    else:
        loss = math.inf if shortfall.any() else 0
    return a @ Q @ a / 2 + loss + dual.e @ multipliers


def optimum(case):
    """The proven optimum, or None for a hard margin that does not exist."""
    X, dual = exact(case["X"]), dual_of(case)
    K = gram(X, case["kernel"])[:, dual.rows]
    Q = np.outer(dual.s, dual.s) * K[dual.rows]
    a, multipliers, bounded = kkt_point(dual, Q)
    assert min(a) >= 0
    if not bounded:
        assert dual.u is None and dual.t @ a > 0 and not (Q @ a + dual.D * a).any() and not (dual.E @ a).any()
        return None
    objective = dual.t @ a - a @ Q @ a / 2 - dual.D @ a**2 / 2
    assert (dual.E @ a == dual.e).all() and (dual.u is None or (a <= dual.u).all())
    assert primal_value(dual, Q, a, multipliers) == objective
    alpha = np.array([abs(sum((dual.s * a)[dual.rows == row])) for row in range(len(X))])
    return Optimum(objective, K @ (dual.s * a), a @ Q @ a, (dual.s * a) @ X[dual.rows], alpha)
