"""What a kernel is, and what the rest of svmqp may ask of one."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from svmqp._stored import Stored
from svmqp.arrays import Array, Data, Vector, dense
from svmqp.errors import InvalidProblemError
from svmqp.kernels.counting import evaluations
from svmqp.kernels.traits import Traits

DIAGONAL_ROWS = 256  # at a time: the rest of their block is computed in vain


class Kernel:
    """K(x, x′) = φ(x)·φ(x′). A kernel of your own is a subclass that defines `matrix`.

    Its matrix on the training rows is checked for symmetry and semidefiniteness. `k1 + k2`, `k1 * k2` and `2.0 * k`
    are kernels too, which need no check if their parts need none.

    Attributes
    ----------
    assume_psd : bool, default False
        True skips that check, and the memory for the whole matrix. The certificate then rests on your word.
    convex : bool, default True
        False says that the kernel is not semidefinite. A fit then ends at a stationary point, with no certificate.
    indefinite : {"error", "stationary"}, default "error"
        What becomes of a matrix that fails the check: it is refused, or fitted as if `convex` were False.
    """

    convex: ClassVar[bool] = True
    assume_psd: bool = False
    indefinite: str = "error"
    traits = Traits()  # only built-in kernels have others: see `as_kernel`
    __array_ufunc__ = None  # so that a NumPy number times a kernel comes to `__rmul__`

    def matrix(self, A: Data, B: Data) -> Array:
        """K(a_i, b_j) for every pair of rows.

        Parameters
        ----------
        A, B : float64 array or scipy.sparse.csr_array, of shapes (m, d) and (n, d)
            Sparse only if the data is.

        Returns
        -------
        array of shape (m, n)
        """
        raise NotImplementedError(f"{type(self).__name__} must define matrix(A, B).")

    def diagonal(self, X: Data) -> Vector:
        """K(x, x) for each row.

        Parameters
        ----------
        X : float64 array or scipy.sparse.csr_array of shape (n, d)
            The rows.

        Returns
        -------
        array of shape (n,)
        """
        parts = (X[top : top + DIAGONAL_ROWS] for top in range(0, X.shape[0], DIAGONAL_ROWS))
        return np.concatenate([np.empty(0), *(np.diagonal(self._matrix(part, part)) for part in parts)])

    def __call__(self, A: Any, B: Any) -> Array:
        """`matrix`, for rows in any form that NumPy or SciPy can convert."""
        return self._matrix(_rows(A), _rows(B))

    def __add__(self, other: "Kernel") -> "Kernel":
        return Combination("+", self, other) if isinstance(other, Kernel) else NotImplemented

    def __radd__(self, other: int) -> "Kernel":
        """`sum` starts from 0."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        return Combination("*", self, other) if isinstance(other, Kernel) else self.__rmul__(other)

    def __rmul__(self, factor: float) -> "Kernel":
        return Combination("*", factor, self) if isinstance(factor, Real) else NotImplemented

    def _matrix(self, A: Data, B: Data) -> Array:
        """`matrix`, as a new array whose shape and values have been checked."""
        if not self.traits.is_opaque:
            return self.matrix(A, B)
        with evaluations.ignored():  # it may call a kernel of ours, whose values would count twice
            K = np.array(dense(self.matrix(A, B)), dtype=float)
        evaluations.add(K.size)
        if K.shape != (A.shape[0], B.shape[0]):
            raise InvalidProblemError(
                f"kernel returned the shape {K.shape} for {A.shape[0]} rows against {B.shape[0]}; "
                "it must return one value for each pair."
            )
        if not np.isfinite(K).all():
            raise InvalidProblemError("kernel returned NaN or infinity.")
        return K

    def _by_gamma(self, A: Data, B: Data) -> Array:
        """∂/∂γ of `matrix`, for a kernel with a formula that has one."""
        raise NotImplementedError


@dataclass(frozen=True, repr=False)
class Combination(Stored, Kernel):
    """The sum or the product of two kernels, or a positive number times one.

    Where a theorem covers every part it covers the whole (Schur, for a product). Any other is known by its values.
    """

    operation: str
    left: Any
    right: Kernel

    def __post_init__(self) -> None:
        if self.operation not in ("+", "*") or not isinstance(self.right, Kernel):
            raise InvalidProblemError("Kernels combine by + and * only.")
        if not isinstance(self.left, Kernel):
            if self.operation != "*" or not 0 < self.left < math.inf:
                raise InvalidProblemError(f"A kernel's factor must be a finite, positive number, not {self.left!r}.")
            object.__setattr__(self, "left", float(self.left))
        if any(part.traits.takes_gram for part in self.parts):
            raise InvalidProblemError("A Precomputed kernel cannot be combined: combine the matrices, and pass that.")

    @property
    def parts(self) -> tuple[Kernel, ...]:
        return (self.left, self.right) if isinstance(self.left, Kernel) else (self.right,)

    @property
    def convex(self) -> bool:  # type: ignore[override]
        return all(part.convex for part in self.parts)

    @property
    def assume_psd(self) -> bool:  # type: ignore[override]
        return all(part.traits.is_semidefinite or part.assume_psd for part in self.parts)

    @property
    def indefinite(self) -> str:  # type: ignore[override]
        return "stationary" if any(part.indefinite == "stationary" for part in self.parts) else "error"

    def matrix(self, A: Data, B: Data) -> Array:
        return self.combined(self.left(A, B) if isinstance(self.left, Kernel) else self.left, self.right(A, B))

    def combined(self, left: Any, right: Array) -> Array:
        """From the values of its two sides."""
        return left + right if self.operation == "+" else left * right

    @property
    def traits(self) -> Traits:  # type: ignore[override]
        is_semidefinite = all(part.traits.is_semidefinite for part in self.parts)
        return Traits(is_opaque=not is_semidefinite, is_semidefinite=is_semidefinite)

    def __repr__(self) -> str:
        left, right = (
            f"({side!r})" if isinstance(side, Combination) else repr(side) for side in (self.left, self.right)
        )
        return f"{left} {self.operation} {right}"


def _rows(X: Any) -> Data:
    if not sparse.issparse(X):
        return np.asarray(X, dtype=float)
    X = sparse.csr_array(X, dtype=float, copy=True)
    X.sum_duplicates()
    return X
