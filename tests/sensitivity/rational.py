"""Optima of small problems in rational arithmetic, by the primal active-set method. It shares no code with svmqp.

A ridge of 2⁻⁴⁰⁰ on every term makes the dual strictly convex. That is far below any step or any feature that the
tests use, and far above the rounding of exp, which is the one inexact step.
"""

import decimal
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from flint import fmpq, fmpq_mat

RIDGE = fmpq(1, 2**400)
DIGITS = 160


def exact(values):
    def one(value):
        return value if isinstance(value, fmpq) else fmpq(*float(value).as_integer_ratio())

    return np.vectorize(one, otypes=[object])(np.asarray(values, object))


def floats(values):
    return np.array([int(value.p) / int(value.q) for value in np.ravel(values)]).reshape(np.shape(values))


def product(M, c):
    return np.array((fmpq_mat(M.tolist()) * fmpq_mat(len(c), 1, list(c))).entries(), object)


def exp(x):
    if x < -3 * DIGITS:
        return fmpq(0)
    with decimal.localcontext(prec=DIGITS + 10):
        return fmpq(int((decimal.Decimal(int(x.p)) / int(x.q)).exp() * 10**DIGITS), 10**DIGITS)


@dataclass(frozen=True)
class Case:
    """The rows of X past those of y are new points. Any setting may be a fraction."""

    loss: str
    kernel: str
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    intercept: bool
    C: object
    gamma: object
    epsilon: object
    _matrices: dict = field(default_factory=dict, repr=False)
    _parent: "Case | None" = field(default=None, repr=False)

    def moved(self, **settings):
        return replace(self, **settings, _parent=self)

    @property
    def K(self):
        X, gamma = exact(self.X), exact(self.gamma).item()
        if gamma not in self._matrices:
            if self.kernel == "rbf":
                distances = ((X[:, None] - X[None, : len(self.y)]) ** 2).sum(axis=2)
                self._matrices[gamma] = np.vectorize(exp, otypes=[object])(distances * -gamma)
            else:
                inner = X @ X[: len(self.y)].T
                self._matrices[gamma] = inner if self.kernel == "linear" else (inner * gamma + 1) ** 2
        return self._matrices[gamma]

    @cached_property
    def terms(self):
        """Each is (row, p, low, high, ridge), with None for no bound."""
        found, epsilon, zero = [], exact(self.epsilon).item(), fmpq(0)
        for row, (y, C) in enumerate(zip(exact(self.y), exact(self.weights) * exact(self.C).item(), strict=True)):
            if C == 0:
                continue
            found += {
                "hinge": [(row, -y, min(y * C, zero), max(y * C, zero), zero)],
                "squared_hinge": [(row, -y, *((zero, None) if y > 0 else (None, zero)), 1 / (2 * C))],
                "tube": [(row, epsilon - y, zero, C, zero), (row, -epsilon - y, -C, zero, zero)],
                "median": [(row, -y, -C / 2, C / 2, zero)],
                "huber": [(row, -y, -C, C, 1 / C)],
                "squares": [(row, -y, None, None, 1 / C)],
            }[self.loss]
        return found

    @cached_property
    def optimum(self):
        """The coefficient and the residual of each term, and f at every row of X."""
        rows, p, low, high, ridge = (np.array(part) for part in zip(*self.terms, strict=True))
        K = self.K
        H = K[np.ix_(rows, rows)] + np.diag(ridge + RIDGE)
        c, free = self._start(H, p, low, high)
        while True:
            step, b = self._newton(H, product(H, c) + p, free)
            ends = [(high[j] if move > 0 else low[j], j, move) for j, move in zip(free, step, strict=True) if move != 0]
            length, blocking = min([((end - c[j]) / move, j) for end, j, move in ends if end is not None] + [(1, -1)])
            c[free] += step * length
            if blocking >= 0:
                free.remove(blocking)
                continue
            residual = product(H, c) + p + b
            rises = [j for j in range(len(c)) if high[j] is None or c[j] < high[j]]
            falls = [j for j in range(len(c)) if low[j] is None or c[j] > low[j]]
            wrong = [j for j in rises if residual[j] < 0] + [j for j in falls if residual[j] > 0]
            if not wrong:
                break
            free.append(min(wrong))
        shift = -(min(residual[rises]) + max(residual[falls])) / 2 if self.intercept else 0
        return c, residual + shift, product(K[:, rows], c) + (b + shift)

    @property
    def f(self):
        return self.optimum[2]

    def _start(self, H, p, low, high):
        """The point with the parent's classes if that is feasible, which saves most of the time; or else 0."""
        c, free, parent = exact(np.zeros(len(p))), [], self._parent
        if parent is None:
            return c, [0]
        rows = [term[0] for term in self.terms]
        olds = [pair for pair in zip(parent.optimum[0], parent.terms, strict=True) if pair[1][0] in rows]
        if len(olds) != len(p):
            return c, [0]
        for j, (old, term) in enumerate(olds):
            if old in term[2:4]:
                c[j] = low[j] if old == term[2] else high[j]
            else:
                free.append(j)
        if free:
            c[free[0]] -= sum(c) * int(self.intercept)
            c[free] += self._newton(H, product(H, c) + p, free)[0]
        fits = all((low[j] is None or low[j] <= c[j]) and (high[j] is None or c[j] <= high[j]) for j in free)
        return (c, free or [0]) if fits and not (self.intercept and sum(c) != 0) else (c * 0, free or [0])

    def _newton(self, H, gradient, free):
        k, ones = len(free), [1] * self.intercept
        if not k:
            return exact([0])[:0], fmpq(0)
        M = [[*H[j, free], *ones] for j in free] + [[1] * k + [0]] * self.intercept
        x = fmpq_mat(M).solve(fmpq_mat([[-g] for g in gradient[free]] + [[0]] * self.intercept)).entries()
        return np.array(x[:k], object), x[k] if self.intercept else fmpq(0)
