"""The built-in kernels: frozen values that map two sets of rows to a matrix."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from functools import cache
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from svmqp._stored import Stored
from svmqp.arrays import Array, Data, dense, squared_norms
from svmqp.errors import InvalidProblemError
from svmqp.kernels.base import Combination, Kernel
from svmqp.kernels.counting import evaluations
from svmqp.kernels.distances import distances
from svmqp.kernels.traits import ABSOLUTES, INNER, SQUARES, Formula, Traits

# ‖x − x'‖² = ‖x‖² + ‖x'‖² − 2 x·x' puts an error of about 4εγ‖x‖² in the exponent. Up to this γ‖x‖² that costs
# two digits, and a longer partner lowers K faster than it raises the error. Two rows beyond it take differences.
EXPANSION_LIMIT = 32.0
NEGLIGIBLE = -45.0  # an exponent whose kernel value is far below any rounding
FEW_FEATURES = 24  # up to here differences are as fast as a matrix product


@dataclass(frozen=True)
class Linear(Stored, Kernel):
    """The kernel x·x′, whose solutions have an explicit `w`."""

    traits = Traits.of(Formula(INNER), is_linear=True)

    def matrix(self, A: Data, B: Data) -> Array:
        return _counted_inner(A, B)


@dataclass(frozen=True)
class Radial(Stored, Kernel):
    """exp(−γ·distance)"""

    gamma: float
    _pairing: ClassVar[int]

    def __post_init__(self) -> None:
        _store_number(self, "gamma", positive=True)

    def matrix(self, A: Data, B: Data) -> Array:
        exponent = self._exponent(A, B)
        evaluations.add(exponent.size)
        return np.exp(exponent, out=exponent)

    def _exponent(self, A: Data, B: Data) -> Array:
        return exponent_by_differences(self.traits.formula, A, B)

    def _by_gamma(self, A: Data, B: Data) -> Array:
        exponent = np.maximum(self._exponent(A, B), -np.finfo(float).max)
        return np.exp(exponent) * exponent / self.gamma

    @property
    def traits(self) -> Traits:  # type: ignore[override]
        return Traits.of(Formula(self._pairing, self.gamma))


@dataclass(frozen=True)
class RBF(Radial):
    """The Gaussian kernel exp(−γ‖x − x′‖₂²).

    Parameters
    ----------
    gamma : float
        Positive. 1 / d suits d standardised features.

    Raises
    ------
    InvalidProblemError
        If `gamma` is not a finite, positive number.
    """

    _pairing = SQUARES

    def _exponent(self, A: Data, B: Data) -> Array:
        if A.shape[1] <= FEW_FEATURES:
            return super()._exponent(A, B)
        a, b = self.gamma * squared_norms(A), self.gamma * squared_norms(B)
        exponent = _inner(A, B)
        exponent *= 2 * self.gamma
        exponent -= a[:, None]
        exponent -= b
        rows, cols = np.flatnonzero(a > EXPANSION_LIMIT), np.flatnonzero(b > EXPANSION_LIMIT)
        if len(rows) and len(cols):
            exponent[np.ix_(rows, cols)] = super()._exponent(A[rows], B[cols])
        return np.minimum(exponent, 0, out=exponent)


@dataclass(frozen=True)
class Laplacian(Radial):
    """The kernel exp(−γ‖x − x′‖₁).

    Parameters
    ----------
    gamma : float
        Positive.

    Raises
    ------
    InvalidProblemError
        If `gamma` is not a finite, positive number.
    """

    _pairing = ABSOLUTES


@dataclass(frozen=True)
class Polynomial(Stored, Kernel):
    """The kernel (γ·x·x′ + coef0)^degree.

    Parameters
    ----------
    degree : int
        Positive.
    gamma : float, default 1.0
        Positive.
    coef0 : float, default 0.0
        With a negative one the kernel may be indefinite, so its matrix on the training rows is checked.
    assume_psd : bool, default False
        True skips that check. The certificate then rests on your word.
    indefinite : {"error", "stationary"}, default "error"
        With "stationary", a matrix that fails the check is fitted unchanged, and gets no certificate.

    Raises
    ------
    InvalidProblemError
        If a number is out of its range.
    """

    degree: int
    gamma: float = 1.0
    coef0: float = 0.0
    _: KW_ONLY
    assume_psd: bool = False
    indefinite: str = field(default="error", repr=False)

    def __post_init__(self) -> None:
        _check_indefinite(self)
        _store_number(self, "degree")
        if self.degree < 1 or self.degree % 1:
            raise InvalidProblemError(f"degree must be a positive integer, not {self.degree:g}.")
        object.__setattr__(self, "degree", int(self.degree))
        _store_number(self, "gamma", positive=True)
        _store_number(self, "coef0")

    def matrix(self, A: Data, B: Data) -> Array:
        return (self.gamma * _counted_inner(A, B) + self.coef0) ** self.degree

    def _by_gamma(self, A: Data, B: Data) -> Array:
        inner = _counted_inner(A, B)
        return self.degree * inner * (self.gamma * inner + self.coef0) ** (self.degree - 1)

    @property
    def traits(self) -> Traits:  # type: ignore[override]
        return Traits.of(Formula(INNER, self.gamma, self.degree, self.coef0))


@dataclass(frozen=True)
class Sigmoid(Stored, Kernel):
    """tanh(γ·x·x′ + coef0). It is not semidefinite, so a fit ends at a stationary point and has no certificate.

    Parameters
    ----------
    gamma : float, default 1.0
        Positive.
    coef0 : float, default 0.0
        Any finite number.

    Raises
    ------
    InvalidProblemError
        If a number is out of its range.
    """

    gamma: float = 1.0
    coef0: float = 0.0
    convex = False
    traits = Traits(is_opaque=False)  # the checker has its formula, which the core lacks

    def __post_init__(self) -> None:
        _store_number(self, "gamma", positive=True)
        _store_number(self, "coef0")

    def matrix(self, A: Data, B: Data) -> Array:
        return np.tanh(self.gamma * _counted_inner(A, B) + self.coef0)


@dataclass(frozen=True, kw_only=True)
class Precomputed(Stored, Kernel):
    """Says that X is the Gram matrix: train × train to fit, and test × train to predict.

    Parameters
    ----------
    assume_psd : bool, default False
        True skips the check for symmetry and semidefiniteness. The certificate then rests on your word.
    indefinite : {"error", "stationary"}, default "error"
        With "stationary", a matrix that fails the check is fitted unchanged, and gets no certificate.
    """

    assume_psd: bool = False
    indefinite: str = field(default="error", repr=False)
    traits = Traits(takes_gram=True)

    def __post_init__(self) -> None:
        _check_indefinite(self)

    def matrix(self, A: Data, B: Data) -> Array:
        raise InvalidProblemError("A Precomputed kernel cannot be evaluated, nor give K(x, x): pass its matrix as X.")


@dataclass(frozen=True)
class Custom(Stored, Kernel):
    """A function as a kernel. A problem wraps a bare function in this by itself.

    Parameters
    ----------
    function : callable
        From two sets of rows, A and B, to the matrix K(a_i, b_j).
    assume_psd : bool, default False
        True skips the check for symmetry and semidefiniteness. The certificate then rests on your word.
    indefinite : {"error", "stationary"}, default "error"
        With "stationary", a matrix that fails the check is fitted unchanged, and gets no certificate.
    """

    function: Callable[[Any, Any], Any]
    _: KW_ONLY
    assume_psd: bool = False
    indefinite: str = field(default="error", repr=False)

    def __post_init__(self) -> None:
        _check_indefinite(self)

    def matrix(self, A: Data, B: Data) -> Array:
        return self.function(A, B)


def as_kernel(kernel: Any) -> Kernel:
    """A subclass that changes a built-in kernel's values is a function: nothing that is known of its base holds."""
    if type(kernel) is Combination:
        left = as_kernel(kernel.left) if isinstance(kernel.left, Kernel) else kernel.left
        return Combination(kernel.operation, left, as_kernel(kernel.right))
    if isinstance(kernel, Kernel) and not _overrides_evaluation(type(kernel)):  # type: ignore[arg-type]
        return kernel
    if callable(kernel) and not isinstance(kernel, type):
        return Custom(kernel, **promises_of(kernel))
    raise InvalidProblemError(
        f"kernel must be a kernel such as Linear() or RBF(gamma=0.5), or a function (A, B) -> matrix, not {kernel!r}."
    )


def promises_of(kernel: Any) -> dict[str, Any]:
    """What a kernel or a function says about the check of its matrix, for another kernel that stands in for it."""
    return {
        "assume_psd": bool(getattr(kernel, "assume_psd", False)),
        "indefinite": getattr(kernel, "indefinite", "error"),
    }


def _check_indefinite(kernel: Kernel) -> None:
    if kernel.indefinite not in ("error", "stationary"):
        raise InvalidProblemError(f'indefinite must be "error" or "stationary", not {kernel.indefinite!r}.')


@cache
def _overrides_evaluation(kind: type) -> bool:
    ours = __name__, Kernel.__module__, "builtins"
    own = {name for base in kind.__mro__ if base.__module__ not in ours for name in vars(base)}
    changes_values = "matrix" in own and issubclass(kind, Linear | Radial | Polynomial | Sigmoid | Precomputed)
    return changes_values or not own.isdisjoint({"__call__", "_matrix", "_exponent", "traits"})


def exponent_by_differences(formula: Formula, A: Data, B: Data) -> Array:
    """That of a radial kernel, to a few roundings of its own size."""
    return -formula.gamma * distances(A, B, squared=formula.pairing == SQUARES)


def _store_number(kernel: Kernel, name: str, *, positive: bool = False) -> None:
    value: Any = getattr(kernel, name)
    if not isinstance(value, Real) or not math.isfinite(value) or (positive and value <= 0):
        raise InvalidProblemError(f"{name} must be a finite{', positive' * positive} number, not {value!r}.")
    object.__setattr__(kernel, name, float(value))


def _inner(A: Data, B: Data) -> Array:
    return np.asarray(dense(A @ B.T))


def _counted_inner(A: Data, B: Data) -> Array:
    evaluations.add(A.shape[0] * B.shape[0])
    return _inner(A, B)
