"""The explicit features of a polynomial kernel."""

import math
from collections import Counter
from itertools import combinations_with_replacement

import numpy as np

from svmqp.arrays import Array, Data, dense
from svmqp.kernels.base import Kernel


def monomial_count(kernel: Kernel, d: int) -> int:
    """The number of explicit features on d columns, which is d for the linear kernel."""
    _, _, degree, coef0 = kernel.traits.formula
    return math.comb(d + (coef0 > 0) + degree - 1, degree)


def explicit_features(kernel: Kernel, X: Data) -> Data:
    """φ(X): the weighted monomials of a polynomial kernel with coef0 ≥ 0, and X itself for the linear kernel."""
    if kernel.traits.is_linear:
        return X
    _, gamma, degree, coef0 = kernel.traits.formula
    base: Array = dense(X) * np.sqrt(X.dtype.type(gamma))
    if coef0 > 0:
        base = np.column_stack([base, np.full(len(base), np.sqrt(X.dtype.type(coef0)))])
    out = np.empty((len(base), monomial_count(kernel, X.shape[1])), X.dtype)
    for column, factors in enumerate(combinations_with_replacement(range(base.shape[1]), degree)):
        ways = math.factorial(degree) // math.prod(map(math.factorial, Counter(factors).values()))
        out[:, column] = base[:, factors].prod(axis=1) * np.sqrt(X.dtype.type(ways))
    return out


def monomial_degrees(kernel: Kernel, d: int) -> Array:
    """In x, for each of the `explicit_features` on d columns."""
    _, _, degree, coef0 = kernel.traits.formula
    choices = combinations_with_replacement(range(d + (coef0 > 0)), degree)
    return np.array([degree - factors.count(d) for factors in choices], float)


def feature_roundings(kernel: Kernel) -> int:
    """In an explicit feature: a root and two products for each factor, and the root of its multiplicity."""
    return 0 if kernel.traits.is_linear else 3 * kernel.traits.formula.degree + 2


def plain_monomials(X: Array, degree: int) -> Array:
    """Every product of `degree` columns, in X's own kind of number."""
    choices = combinations_with_replacement(range(X.shape[1]), degree)
    return np.column_stack([X[:, factors].prod(axis=1) for factors in choices])
