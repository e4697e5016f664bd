"""The explicit features of a polynomial kernel."""

import math
from collections import Counter
from itertools import combinations_with_replacement

import numpy as np

from svmqp.arrays import Array, Data, dense
from svmqp.kernels.functions import Kernel, Polynomial


def monomial_count(kernel: Polynomial, d: int) -> int:
    return math.comb(d + (kernel.coef0 > 0) + kernel.degree - 1, kernel.degree)


def explicit_features(kernel: Kernel, X: Data) -> Data:
    """φ(X): the weighted monomials of a polynomial kernel with coef0 ≥ 0, and X itself for the linear kernel."""
    if not isinstance(kernel, Polynomial):
        return X
    base: Array = dense(X) * np.sqrt(X.dtype.type(kernel.gamma))
    if kernel.coef0 > 0:
        base = np.column_stack([base, np.full(len(base), np.sqrt(X.dtype.type(kernel.coef0)))])
    out = np.empty((len(base), monomial_count(kernel, X.shape[1])), X.dtype)
    for column, factors in enumerate(combinations_with_replacement(range(base.shape[1]), kernel.degree)):
        ways = math.factorial(kernel.degree) // math.prod(map(math.factorial, Counter(factors).values()))
        out[:, column] = base[:, factors].prod(axis=1) * np.sqrt(X.dtype.type(ways))
    return out


def feature_roundings(kernel: Kernel) -> int:
    """In an explicit feature: a root and two products for each factor, and the root of its multiplicity."""
    return 3 * kernel.degree + 2 if isinstance(kernel, Polynomial) else 0


def plain_monomials(X: Array, degree: int) -> Array:
    """Every product of `degree` columns, in X's own kind of number."""
    choices = combinations_with_replacement(range(X.shape[1]), degree)
    return np.column_stack([X[:, factors].prod(axis=1) for factors in choices])
