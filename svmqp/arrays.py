"""Names for the kinds of array that pass between modules, and the few helpers that all of them need."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Vector: TypeAlias = NDArray[np.float64]
Index: TypeAlias = NDArray[np.intp]
Array: TypeAlias = NDArray[Any]
PerDual: TypeAlias = Any  # a number for one dual, and for many an array with one for each: see blocks.py
Data: TypeAlias = Any  # a 2-D float64 ndarray or a scipy.sparse.csr_array; SciPy ships no type for the latter

EPS = float(np.finfo(np.float64).eps)
FEW_TERMS = 512  # `math.fsum` adds them as fast as NumPy would


def dense(X: Data) -> Array:
    return X.toarray() if sparse.issparse(X) else X


def stored(X: Data) -> Array:
    """The entries of X that take memory."""
    return X.data if sparse.issparse(X) else X


def longest_row(X: Data) -> int:
    """The most terms that an inner product with a row can have."""
    return int(np.diff(X.indptr).max(initial=0)) if sparse.issparse(X) else X.shape[1]


def dot(a: Array, b: Array) -> float:
    """Without BLAS, which would wake its threads for a long vector and leave them spinning."""
    return float(np.einsum("i,i", a, b))


def mean_row_length(X: Data) -> float:
    """The stored entries of a row, on average."""
    return stored(X).size / max(X.shape[0], 1)


def squared_norms(X: Data) -> Vector:
    if sparse.issparse(X):
        return sparse.csr_array((X.data * X.data, X.indices, X.indptr), shape=X.shape) @ np.ones(X.shape[1])
    return np.einsum("ij,ij->i", X, X)


def frozen(array: Data) -> Data:
    """A read-only view; of a CSR array, one whose values are read-only."""
    if not isinstance(array, np.ndarray):
        return sparse.csr_array((frozen(array.data), array.indices, array.indptr), shape=array.shape)
    view = array.view()
    view.flags.writeable = False
    return view


def scaled_rows(X: Data, rows: Index, gains: Vector) -> Data:
    """diag(gains) · X[rows], as a new array."""
    out = X[rows]
    if sparse.issparse(out):
        out.data *= np.repeat(gains, np.diff(out.indptr))
    else:
        out *= gains[:, None]
    return out


def scaled_columns(X: Data, gains: Vector | float) -> Data:
    """X · diag(gains), as a new array."""
    if not sparse.issparse(X):
        return X * gains
    return sparse.csr_array((X.data * np.broadcast_to(gains, X.shape[1])[X.indices], X.indices, X.indptr), X.shape)


def stacked(blocks: list[Data]) -> Data:
    """One above the other, and sparse if the first is."""
    if sparse.issparse(blocks[0]):
        return sparse.vstack([sparse.csr_array(block) for block in blocks], format="csr")
    return np.vstack([dense(block) for block in blocks])


def submatrix(M: Array, rows: Index, cols: Index) -> Array:
    """M[rows, cols], as a new array. Copying whole rows first is faster, unless few of their entries are wanted."""
    return M[np.ix_(rows, cols)] if 8 * len(cols) < M.shape[1] else M.take(rows, 0).take(cols, 1)


def exact_sum(terms: Vector) -> float:
    """Σ terms, correctly rounded. Rounded to a coarse grid they add exactly (Rump, Ogita and Oishi, 2008)."""
    sums, terms = [], terms[terms != 0]
    while len(terms) > FEW_TERMS and 0 < (bound := 4.0 * len(terms) * float(np.abs(terms).max())) < 1e300:
        grid = power_of_two(bound)
        coarse = (terms + grid) - grid
        sums.append(float(coarse.sum()))
        terms = terms - coarse
        terms = terms[terms != 0]
    try:
        return math.fsum(sums + terms.tolist())
    except (ValueError, OverflowError):  # a solver that diverges is stopped by NaN
        return math.nan


def power_of_two(value: float) -> float:
    """The nearest one, or 1 for 0. Multiplying by it does not round."""
    return 2.0 ** round(math.log2(value)) if 0 < value < math.inf else 1.0


def sums_by(index: Index, values: Vector, size: int = 0) -> Vector:
    """The sum of the values with each index, for at least `size` indices."""
    return np.bincount(index, values, size).astype(np.float64, copy=False)


def with_small_indices(X: Data) -> Data:
    """scikit-learn's LIBSVM and LIBLINEAR take sparse rows with 32-bit indices only."""
    if not sparse.issparse(X):
        return X
    return sparse.csr_array((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), shape=X.shape)


def ranges(firsts: Index, lengths: Index) -> Index:
    """The numbers from each first one on, so many of each."""
    ends = lengths.cumsum()
    return np.arange(ends[-1]) + (firsts - (ends - lengths)).repeat(lengths)
