"""Kernels named as scikit-learn names them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from svmqp.arrays import Data, Vector
from svmqp.errors import InvalidProblemError
from svmqp.kernels.functions import RBF, Kernel, Laplacian, Linear, Polynomial, Precomputed, Sigmoid, as_kernel
from svmqp.kernels.moments import column_moments

WITH_GAMMA: dict[str, Callable[[float, int, float], Kernel]] = {
    "rbf": lambda gamma, degree, coef0: RBF(gamma),
    "laplacian": lambda gamma, degree, coef0: Laplacian(gamma),
    "poly": lambda gamma, degree, coef0: Polynomial(degree, gamma, coef0),
    "sigmoid": lambda gamma, degree, coef0: Sigmoid(gamma, coef0),
}
WITHOUT_GAMMA: dict[str, Callable[[], Kernel]] = {"linear": Linear, "precomputed": Precomputed}


def has_gamma(kernel: Any) -> bool:
    return isinstance(kernel, str) and kernel in WITH_GAMMA


def is_precomputed(kernel: Any) -> bool:
    return isinstance(kernel, Precomputed) or (isinstance(kernel, str) and kernel == "precomputed")


def make_kernel(
    kernel: Any,
    X: Data,
    *,
    gamma: float | str = "scale",
    degree: int = 3,
    coef0: float = 0.0,
    weights: Vector | None = None,
    standardized: bool = False,
) -> Kernel:
    """The kernel for a name, a callable or a kernel."""
    if callable(kernel):
        return as_kernel(kernel)
    if has_gamma(kernel):
        return WITH_GAMMA[kernel](resolve_gamma(gamma, X, weights, standardized), degree, coef0)
    if isinstance(kernel, str) and kernel in WITHOUT_GAMMA:
        return WITHOUT_GAMMA[kernel]()
    names = ", ".join([*WITH_GAMMA, *WITHOUT_GAMMA])
    raise InvalidProblemError(f"kernel must be one of {names}, or a callable; got {kernel!r}.")


def resolve_gamma(gamma: float | str, X: Data, weights: Vector | None, standardized: bool = False) -> float:
    """The number for "auto", 1 / d, and for "scale", 1 / (d · variance of the entries), or 1 if all are equal.

    With `standardized`, the entries are those that X has once it is standardised.
    """
    if not isinstance(gamma, str):
        return gamma
    if gamma == "auto":
        return 1 / X.shape[1]
    if gamma != "scale":
        raise InvalidProblemError(f'gamma must be a positive number, "scale" or "auto"; got {gamma!r}.')
    mean, variance = column_moments(X, weights)
    spread = np.count_nonzero(variance) if standardized else variance.sum() + len(mean) * (mean - mean[0]).var()
    return 1 / float(spread) if spread else 1.0
