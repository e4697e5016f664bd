"""Matrices that keep their structure behind one small interface."""

import math
from abc import ABC, abstractmethod
from dataclasses import FrozenInstanceError
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from svmqp._stored import Stored
from svmqp.arrays import Array, Data, Index, Vector, dense, frozen, scaled_rows, sums_by
from svmqp.errors import UnsupportedError
from svmqp.gram.matrix import Gram
from svmqp.gram.recipes import gram_from
from svmqp.resources import over_budget


class Matrix(Stored, ABC):
    """A read-only matrix with `M @ x`, `M.T @ y`, a block, the diagonal, and a dense or sparse copy on request.

    Attributes
    ----------
    shape : tuple of int
        Rows and columns.
    T : Matrix
        The transpose, which copies nothing.
    """

    shape: tuple[int, int]

    @abstractmethod
    def _times(self, x: Vector) -> Vector: ...

    @abstractmethod
    def _transpose_times(self, y: Vector) -> Vector: ...

    @abstractmethod
    def _block(self, rows: Index, cols: Index) -> Array: ...

    def __matmul__(self, x: Any) -> Array:
        x = np.asarray(x, dtype=float)
        if x.shape[:1] != self.shape[1:]:
            raise ValueError(f"Cannot multiply a matrix of shape {self.shape} by an array of shape {x.shape}.")
        return self._times(x) if x.ndim == 1 else np.column_stack([self._times(column) for column in x.T])

    @property
    def T(self) -> "Matrix":
        return _Transposed(self)

    def block(self, rows: Any, cols: Any) -> Array:
        """M[rows][:, cols].

        Parameters
        ----------
        rows, cols : array of int, mask or slice
            Those to take.

        Returns
        -------
        array
            A new one, and dense.
        """
        return self._block(np.arange(self.shape[0])[rows], np.arange(self.shape[1])[cols])

    def diagonal(self) -> Vector:
        """The entries M[i, i].

        Returns
        -------
        array
            A new one.
        """
        return self.to_sparse().diagonal()

    def to_dense(self) -> Array:
        """A dense copy.

        Returns
        -------
        array

        Raises
        ------
        UnsupportedError
            If it would pass the memory budget.
        """
        if reason := over_budget(math.prod(self.shape)):
            raise UnsupportedError(f"A dense {self.shape[0]:,} × {self.shape[1]:,} matrix is refused: {reason}.")
        return np.ascontiguousarray(self.block(slice(None), slice(None)))

    def to_sparse(self) -> Any:
        """A sparse copy.

        Returns
        -------
        scipy.sparse.csr_array

        Raises
        ------
        UnsupportedError
            If it has to be made from a dense one, which would pass the memory budget.
        """
        return sparse.csr_array(self.to_dense())

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self) and not name.startswith("_"):
            raise FrozenInstanceError(f"A QP's matrix is frozen: cannot assign to {name!r}. Build another QP.")
        super().__setattr__(name, value)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.to_dense(), dtype)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.shape[0]} × {self.shape[1]}>"


class _Transposed(Matrix):
    def __init__(self, matrix: Matrix) -> None:
        self._matrix, self.shape = matrix, (matrix.shape[1], matrix.shape[0])

    def _times(self, x: Vector) -> Vector:
        return self._matrix._transpose_times(x)

    def _transpose_times(self, y: Vector) -> Vector:
        return self._matrix._times(y)

    def _block(self, rows: Index, cols: Index) -> Array:
        return self._matrix._block(cols, rows).T

    def to_sparse(self) -> Any:
        return self._matrix.to_sparse().T.tocsr()


class _Stored(Matrix):
    def __init__(self, array: Data) -> None:
        self.array, self.shape = array, array.shape

    def _times(self, x: Vector) -> Vector:
        return self.array @ x

    def _transpose_times(self, y: Vector) -> Vector:
        return y @ self.array

    def _block(self, rows: Index, cols: Index) -> Array:
        return dense(self.array[np.ix_(rows, cols)])

    def diagonal(self) -> Vector:
        return self.array.diagonal().copy()

    def to_sparse(self) -> Any:
        return sparse.csr_array(self.array, copy=True)


class Dense(_Stored):
    """A matrix that is stored in full.

    Parameters
    ----------
    array : array-like
        Kept as the attribute `array`, a read-only NumPy array of float64.
    """

    def __init__(self, array: Any) -> None:
        super().__init__(frozen(np.atleast_2d(np.asarray(array, dtype=float))))


class Sparse(_Stored):
    """A matrix whose nonzeros are stored.

    Parameters
    ----------
    array : sparse matrix or array-like
        Kept as the attribute `array`, a `scipy.sparse.csr_array` of float64.
    """

    def __init__(self, array: Any) -> None:
        super().__init__(sparse.csr_array(array, dtype=float))


class Diagonal(Sparse):
    """The P of a primal, or of a dual with l2=0.

    Parameters
    ----------
    values : array of shape (n,)
        The diagonal.
    """

    def __init__(self, values: Vector) -> None:
        super().__init__(frozen(sparse.diags_array(values, format="csr", dtype=float)))


class SignedGram(Matrix):
    """The P of a dual: scale·s_i·s_j·K[rows_i, rows_j], plus `ridge` on the diagonal. K is evaluated on demand.

    Parameters
    ----------
    gram : Gram
        svmqp's own source of the entries of K.
    rows : array of int, of shape (n,)
        The row of K for each variable.
    signs : array of shape (n,)
        s, each ±1.
    scale : float
        The factor of K.
    ridge : array of shape (n,)
        Added to the diagonal.

    Attributes
    ----------
    rows, signs, scale, ridge
        As above.
    factor : array, sparse array or None
        Z with P = ZZᵀ + diag(ridge), where the kernel has explicit features.
    width : int or None
        Its number of columns, known without building it.
    """

    def __init__(self, gram: Gram, rows: Index, signs: Vector, scale: float, ridge: Vector) -> None:
        self._gram, self.rows, self.signs, self.ridge = gram, frozen(rows), frozen(signs), frozen(ridge)
        self.scale, self.shape = scale, (len(rows), len(rows))

    def _state(self) -> dict[str, Any]:
        return vars(self) | {"_gram": self._gram.recipe()}

    def _restore(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _gram=gram_from(state["_gram"]))

    @property
    def width(self) -> int | None:
        """The number of columns of `factor`, known without building it."""
        return self._gram.features.width if self._gram.features is not None else None

    @cached_property
    def factor(self) -> Data | None:
        """Dense or sparse Z with P = ZZᵀ + diag(ridge), where the kernel has explicit features."""
        if self._gram.features is None:
            return None
        return frozen(scaled_rows(self._gram.features.Z, self.rows, math.sqrt(self.scale) * self.signs))

    def _times(self, x: Vector) -> Vector:
        coef = sums_by(self.rows, self.scale * self.signs * x, self._gram.size)
        return self.signs * self._gram.matvec(coef)[self.rows] + self.ridge * x

    def _transpose_times(self, y: Vector) -> Vector:
        return self._times(y)

    def _block(self, rows: Index, cols: Index) -> Array:
        out = self._gram.block(self.rows[rows], self.rows[cols])
        out *= self.scale * self.signs[rows, None]
        out *= self.signs[cols]
        if self.ridge.any():
            i, j = np.nonzero(rows[:, None] == cols)
            out[i, j] += self.ridge[rows[i]]
        return out

    def diagonal(self) -> Vector:
        return self.scale * self._gram.diagonal[self.rows] + self.ridge


class MarginRows(Matrix):
    """The G of a primal: −[features, intercepts, I]. The parameters are also attributes.

    Parameters
    ----------
    features : array or sparse array of shape (m, d)
        The columns of w, with each row's sign already in them.
    intercepts : array of shape (m, groups)
        Those of the intercepts, likewise.
    slack : bool
        Whether there is the identity, with a ξ for each row.
    """

    def __init__(self, features: Data, intercepts: Array, slack: bool) -> None:
        self.features, self.intercepts, self.slack = frozen(features), frozen(intercepts), slack
        self._cuts = np.cumsum([features.shape[1], intercepts.shape[1]])
        self.shape = features.shape[0], int(self._cuts[1]) + (features.shape[0] if slack else 0)

    def _times(self, x: Vector) -> Vector:
        w, b, slack = np.split(x, self._cuts)
        return -(self.features @ w + self.intercepts @ b + (slack if self.slack else 0.0))

    def _transpose_times(self, y: Vector) -> Vector:
        return -np.concatenate([y @ self.features, y @ self.intercepts, y if self.slack else []])

    def _block(self, rows: Index, cols: Index) -> Array:
        return self._sparse_rows(rows)[:, cols].toarray()

    def to_sparse(self) -> Any:
        return self._sparse_rows(np.arange(self.shape[0]))

    def _sparse_rows(self, rows: Index) -> Any:
        parts = [self.features[rows], self.intercepts[rows]]
        if self.slack:
            parts.append(sparse.eye_array(self.shape[0], format="csr")[rows])
        return -sparse.hstack([sparse.csr_array(part) for part in parts], format="csr")


def as_matrix(values: Any) -> Matrix:
    if isinstance(values, Matrix):
        return values
    return Sparse(values) if sparse.issparse(values) else Dense(values)
