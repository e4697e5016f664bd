"""The table of kernels, which estimators, flags, suites and model files all read. The names are scikit-learn's."""

from typing import Any

import numpy as np

from svmqp.arrays import Data, Vector
from svmqp.errors import InvalidProblemError
from svmqp.kernels.base import Kernel
from svmqp.kernels.functions import RBF, Laplacian, Linear, Polynomial, Precomputed, Sigmoid, as_kernel
from svmqp.kernels.moments import column_moments

KERNELS: dict[str, type[Kernel]] = {
    "rbf": RBF,
    "linear": Linear,
    "poly": Polynomial,
    "laplacian": Laplacian,
    "sigmoid": Sigmoid,
    "precomputed": Precomputed,
}
DEFAULTS = {"gamma": "scale", "degree": 3, "coef0": 0.0}  # the parameters that a named kernel can be given


def kernel_parameters(kernel: Any) -> dict[str, Any]:
    """Those that the kernel of this name takes, with their defaults. Anything but a name takes none."""
    kind: Any = KERNELS.get(kernel) if isinstance(kernel, str) else None
    return {name: value for name, value in DEFAULTS.items() if kind and name in kind.__dataclass_fields__}


def name_of(kernel: Kernel) -> str | None:
    """Its name in the table. A subclass has none."""
    return next((name for name, kind in KERNELS.items() if type(kernel) is kind), None)


def is_precomputed(kernel: Any) -> bool:
    """For a name, a callable or a kernel."""
    return kernel == "precomputed" if isinstance(kernel, str) else isinstance(kernel, Precomputed)


def make_kernel(
    kernel: Any, X: Data, weights: Vector | None = None, standardized: bool = False, **settings: Any
) -> Kernel:
    """The kernel for a name, a callable or a kernel. Settings that it does not take are ignored."""
    if callable(kernel):
        return as_kernel(kernel)
    if not isinstance(kernel, str) or kernel not in KERNELS:
        raise InvalidProblemError(f"kernel must be one of {', '.join(KERNELS)}, or a callable; got {kernel!r}.")
    parameters = {name: settings.get(name, default) for name, default in kernel_parameters(kernel).items()}
    if "gamma" in parameters:
        parameters["gamma"] = resolve_gamma(parameters["gamma"], X, weights, standardized)
    return KERNELS[kernel](**parameters)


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
    spread = np.count_nonzero(variance) if standardized else variance.sum() + _spread(mean - mean[0])
    return 1 / float(spread) if spread else 1.0


def _spread(values: Vector) -> float:
    return float(np.square(values - values.sum() / len(values)).sum())
