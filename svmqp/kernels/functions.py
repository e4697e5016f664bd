"""The kernels: frozen values that map two sets of rows to a matrix."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cache
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from svmqp.arrays import Array, Data, dense, squared_norms
from svmqp.errors import InvalidProblemError

# ‖x − x'‖² = ‖x‖² + ‖x'‖² − 2 x·x' puts an error of about 4εγ‖x‖² in the exponent. Up to this γ‖x‖² that costs
# two digits, and a longer partner lowers K faster than it raises the error. Two rows beyond it take differences.
EXPANSION_LIMIT = 32.0
FEW_FEATURES = 24  # up to here differences are as fast as a matrix product
VERY_SPARSE = 0.03  # share of nonzeros under which walking two rows' entries beats differences of dense rows


class Kernel(ABC):
    convex: ClassVar[bool] = True  # whether a duality gap bounds anything

    def __call__(self, A: Any, B: Any) -> Array:
        """The matrix K(a_i, b_j)."""
        return self._matrix(_rows(A), _rows(B))

    @abstractmethod
    def _matrix(self, A: Data, B: Data) -> Array: ...


@dataclass(frozen=True)
class Linear(Kernel):
    """x·x'"""

    def _matrix(self, A: Data, B: Data) -> Array:
        return _inner(A, B)


@dataclass(frozen=True)
class Radial(Kernel):
    """exp(−γ·distance), whose matrix on distinct rows is positive definite."""

    gamma: float

    def __post_init__(self) -> None:
        _store_number(self, "gamma", positive=True)

    def _matrix(self, A: Data, B: Data) -> Array:
        exponent = self._exponent(A, B)
        return np.exp(exponent, out=exponent)

    def _exponent(self, A: Data, B: Data) -> Array:
        return self._from_differences(A, B)

    def _from_differences(self, A: Data, B: Data) -> Array:
        """The exponent, to a few roundings of its own size."""
        return -self.gamma * _distances(A, B, squared=isinstance(self, RBF))

    @abstractmethod
    def _across(self, widths: Array) -> float:
        """γ·distance between opposite corners of a box with these sides."""


@dataclass(frozen=True)
class RBF(Radial):
    """exp(−γ‖x − x'‖₂²)"""

    def _exponent(self, A: Data, B: Data) -> Array:
        if A.shape[1] <= FEW_FEATURES:
            return self._from_differences(A, B)
        a, b = self.gamma * squared_norms(A), self.gamma * squared_norms(B)
        exponent = _inner(A, B)
        exponent *= 2 * self.gamma
        exponent -= a[:, None]
        exponent -= b
        rows, cols = np.flatnonzero(a > EXPANSION_LIMIT), np.flatnonzero(b > EXPANSION_LIMIT)
        if len(rows) and len(cols):
            exponent[np.ix_(rows, cols)] = self._from_differences(A[rows], B[cols])
        return np.minimum(exponent, 0, out=exponent)

    def _across(self, widths: Array) -> float:
        return self.gamma * float(widths @ widths)


@dataclass(frozen=True)
class Laplacian(Radial):
    """exp(−γ‖x − x'‖₁)"""

    def _across(self, widths: Array) -> float:
        return self.gamma * float(widths.sum())


@dataclass(frozen=True)
class Polynomial(Kernel):
    """(γ x·x' + coef0)^degree. A negative coef0 is checked for semidefiniteness on the data, unless `assume_psd`."""

    degree: int
    gamma: float = 1.0
    coef0: float = 0.0
    _: KW_ONLY
    assume_psd: bool = False

    def __post_init__(self) -> None:
        _store_number(self, "degree")
        if self.degree < 1 or self.degree % 1:
            raise InvalidProblemError(f"degree must be a positive integer, not {self.degree:g}.")
        object.__setattr__(self, "degree", int(self.degree))
        _store_number(self, "gamma", positive=True)
        _store_number(self, "coef0")

    def _matrix(self, A: Data, B: Data) -> Array:
        return (self.gamma * _inner(A, B) + self.coef0) ** self.degree


@dataclass(frozen=True)
class Sigmoid(Kernel):
    """tanh(γ x·x' + coef0). It is not semidefinite, so a fit ends at a stationary point and has no certificate."""

    convex: ClassVar[bool] = False
    gamma: float = 1.0
    coef0: float = 0.0

    def __post_init__(self) -> None:
        _store_number(self, "gamma", positive=True)
        _store_number(self, "coef0")

    def _matrix(self, A: Data, B: Data) -> Array:
        return np.tanh(self.gamma * _inner(A, B) + self.coef0)


@dataclass(frozen=True, kw_only=True)
class Precomputed(Kernel):
    """X is the Gram matrix: train × train to fit, test × train to predict."""

    assume_psd: bool = False

    def _matrix(self, A: Data, B: Data) -> Array:
        raise InvalidProblemError("A Precomputed kernel cannot be evaluated: pass its matrix as X.")


@dataclass(frozen=True)
class Custom(Kernel):
    """A function (A, B) -> matrix, checked for symmetry and semidefiniteness on the data unless `assume_psd`."""

    function: Callable[[Any, Any], Any]
    _: KW_ONLY
    assume_psd: bool = False

    def _matrix(self, A: Data, B: Data) -> Array:
        K = np.array(dense(self.function(A, B)), dtype=float)
        if K.shape != (A.shape[0], B.shape[0]):
            raise InvalidProblemError(
                f"kernel returned the shape {K.shape} for {A.shape[0]} rows against {B.shape[0]}; "
                "it must return one value for each pair."
            )
        if not np.isfinite(K).all():
            raise InvalidProblemError("kernel returned NaN or infinity.")
        return K


def as_kernel(kernel: Any) -> Kernel:
    """A subclass that evaluates itself is a user's function: nothing that is known of its base class holds for it."""
    if isinstance(kernel, Kernel) and not _overrides_evaluation(type(kernel)):
        return kernel
    if callable(kernel) and not isinstance(kernel, type):
        return Custom(kernel, assume_psd=bool(getattr(kernel, "assume_psd", False)))
    raise InvalidProblemError(
        f"kernel must be a kernel such as Linear() or RBF(gamma=0.5), or a function (A, B) -> matrix, not {kernel!r}."
    )


@cache
def _overrides_evaluation(kind: type[Kernel]) -> bool:
    methods = ("__call__", "_matrix", "_exponent", "_from_differences")
    return any(getattr(getattr(kind, name), "__module__", None) != __name__ for name in methods if hasattr(kind, name))


def _store_number(kernel: Kernel, name: str, *, positive: bool = False) -> None:
    value: Any = getattr(kernel, name)
    if not isinstance(value, Real) or not math.isfinite(value) or (positive and value <= 0):
        raise InvalidProblemError(f"{name} must be a finite{', positive' * positive} number, not {value!r}.")
    object.__setattr__(kernel, name, float(value))


def _rows(X: Any) -> Data:
    if not sparse.issparse(X):
        return np.asarray(X, dtype=float)
    X = sparse.csr_array(X, dtype=float, copy=True)
    X.sum_duplicates()
    return X


def _inner(A: Data, B: Data) -> Array:
    return np.asarray(dense(A @ B.T))


def _distances(A: Data, B: Data, squared: bool) -> Array:
    if sparse.issparse(A) or sparse.issparse(B):
        A, B = sparse.csr_array(A), sparse.csr_array(B)
        used = np.union1d(A.indices, B.indices)
        if A.nnz + B.nnz < VERY_SPARSE * len(used) * (A.shape[0] + B.shape[0]):
            from svmqp.kernels.differences import sparse_distances

            return sparse_distances(A, B, squared)
        A, B = A[:, used], B[:, used]
    return cdist(dense(A), dense(B), "sqeuclidean" if squared else "cityblock")
