"""Operations on a dense or sparse set of rows: duplicates, centring and scaling."""

import numpy as np
from scipy import sparse

from svmqp import _core
from svmqp.arrays import Data, Index, Vector, dense
from svmqp.kernels.distances import core_rows
from svmqp.resources import memory_budget

SAMPLE, LEAST_SAMPLE, SAMPLE_VALUES = 127, 15, 2**15  # rows from which a centre is taken: fewer, if they are long
DENSE_SHARE = 0.2  # of nonzeros
WIDE, MOSTLY_EMPTY = 4096, 0.5  # columns, and the share of them in use, with which a copy without the others pays


def distinct_rows(X: Data) -> tuple[Index, Index]:
    """The first row of each set of equal rows, and for every row the number of its set."""
    firsts, sets = np.empty((2, X.shape[0]), np.intp)
    return firsts[: _core.number_rows(core_rows(X), firsts, sets)], sets


def column_widths(X: Data) -> Vector:
    return np.ravel(dense(X.max(axis=0)) - dense(X.min(axis=0)))


def typical_centre(X: Data) -> Vector:
    """A data value for each column that lies further from 0 than it is wide, and 0 for the others.

    Subtracting a nearby data value is exact. Of sparse columns only the full ones are moved, so nothing fills in.
    """
    centre = np.zeros(X.shape[1])
    columns = movable_columns(X)
    if len(columns):
        count = min(SAMPLE, max(LEAST_SAMPLE, SAMPLE_VALUES // len(columns)))
        sample = np.sort(dense(X[:: -(-X.shape[0] // count)][:, columns]), axis=0)
        median = sample[len(sample) // 2]
        centre[columns] = np.where(np.abs(median) > np.abs(sample - median).mean(axis=0), median, 0)
    return centre


def row_as_centre(X: Data, row: int) -> Vector:
    """The row's values, in the columns that can be moved."""
    centre, columns = np.zeros(X.shape[1]), movable_columns(X)
    centre[columns] = dense(X[[row]])[0, columns]
    return centre


def movable_columns(X: Data) -> Index:
    if sparse.issparse(X):
        return np.flatnonzero(np.bincount(X.indices, minlength=X.shape[1]) == X.shape[0])
    return np.arange(X.shape[1])


def shifted(X: Data, centre: Vector) -> Data:
    if not centre.any():
        return X
    if sparse.issparse(X):
        return X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(centre[None])
    return X - centre


def sparse_below(X: Data, share: float) -> Data:
    """X as CSR, if in a sample of its rows less than this share of the values is not 0."""
    if sparse.issparse(X) or np.count_nonzero(sample := X[:: -(-len(X) // SAMPLE)]) >= share * sample.size:
        return X
    return compressed(X)


def dense_above(X: Data) -> Data:
    """For a solver's own use: dense if BLAS is faster on it so, and a few copies fit the budget."""
    cells = X.shape[0] * X.shape[1]
    is_worth_it = sparse.issparse(X) and DENSE_SHARE * cells <= X.nnz and 64 * cells <= memory_budget()
    return X.toarray(order="C") if is_worth_it else X


def compressed(X: Data) -> Data:
    """As CSR."""
    if sparse.issparse(X):
        return X
    count = np.count_nonzero(X)
    values, features, starts = np.empty(count + 1), np.empty(count + 1, np.int32), np.empty(len(X) + 1, np.intp)
    _core.compress(X, values, features, starts)
    return sparse.csr_array(
        (values[:count], features[:count], starts.astype(np.int32 if count < 2**31 else int)), X.shape
    )


def column_sizes(X: Data) -> Vector:
    if not sparse.issparse(X):
        return np.abs(X).max(axis=0)
    sizes = np.zeros(X.shape[1], X.dtype)
    np.maximum.at(sizes, (rows := X.tocsr()).indices, np.abs(rows.data))
    return sizes


def equilibrated(X: Data) -> Data:
    """Each column times the power of two that brings its largest entry to between ½ and 1."""
    exponents = -np.frexp(column_sizes(X))[1]
    if sparse.issparse(X):
        return sparse.csr_array((np.ldexp(X.data, exponents[X.indices]), X.indices, X.indptr), shape=X.shape)
    return np.ldexp(X, exponents)


def used_columns(X: Data) -> Data:
    """Without the columns that are all 0."""
    return X[:, np.unique(X.indices[X.data != 0]) if sparse.issparse(X) else X.any(axis=0)]


def without_empty_columns(X: Data) -> tuple[Data, Index | None]:
    """Sparse rows with only the columns that they use, and those; or X and None, unless that is a large saving."""
    if X.shape[1] < WIDE:
        return X, None
    if X.shape[1] > 16 * X.nnz:
        kept, places = np.unique(X.indices, return_inverse=True)
    else:
        used = np.zeros(X.shape[1], bool)
        used[X.indices] = True
        kept, places = np.flatnonzero(used), None
    if not 0 < len(kept) <= MOSTLY_EMPTY * X.shape[1]:
        return X, None
    if places is None:
        numbers = np.empty(X.shape[1], X.indices.dtype)
        numbers[kept] = np.arange(len(kept))
        places = numbers.take(X.indices)
    return sparse.csr_array(
        (X.data, places.astype(X.indices.dtype, copy=False), X.indptr), (X.shape[0], len(kept))
    ), kept
