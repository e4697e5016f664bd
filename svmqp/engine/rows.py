"""Operations on a dense or sparse set of rows: duplicates, centring and scaling."""

import numpy as np
from scipy import sparse

from svmqp import _core
from svmqp.arrays import Data, Index, Vector, dense

SAMPLE, LEAST_SAMPLE, SAMPLE_VALUES = 127, 15, 2**15  # rows from which a centre is taken: fewer, if they are long
WIDE, MOSTLY_EMPTY = 4096, 0.5  # columns, and the share of them in use, with which a copy without the others pays


def distinct_rows(X: Data) -> tuple[Index, Index]:
    """The first row of each set of equal rows, and for every row the number of its set.

    Rows are matched by an arbitrary projection and then compared. The few that it confuses are sorted in full.
    """
    n = X.shape[0]
    direction = 1 + np.sqrt(np.arange(2, X.shape[1] + 2) * 1e9 * np.pi) % 1  # spread evenly, and with no pattern
    key = X @ direction if sparse.issparse(X) else np.einsum("ij,j->i", X, direction)
    order = np.argsort(key)
    key = key[order]
    new = np.concatenate([[True], key[1:] != key[:-1]])
    first = np.arange(n)
    if new.all():
        return first, first
    first[order] = np.minimum.reduceat(order, np.flatnonzero(new))[np.cumsum(new) - 1]
    copies = np.flatnonzero(first != np.arange(n))
    if sparse.issparse(X):
        mistaken = copies[np.diff((X[copies] != X[first[copies]]).indptr) > 0]
    else:
        unequal = X.take(copies, axis=0) != X.take(first[copies], axis=0)
        mistaken = copies[np.unique(np.flatnonzero(unequal) // X.shape[1])]
    if len(mistaken):
        rest = X[mistaken]
        rest = rest[:, np.union1d(rest.indices, [0])].toarray() if sparse.issparse(X) else rest
        _, leaders, sets = np.unique(rest, axis=0, return_index=True, return_inverse=True)
        first[mistaken] = mistaken[leaders][sets]
    kept = first == np.arange(n)
    return np.flatnonzero(kept), (np.cumsum(kept) - 1)[first]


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
    return np.ravel(dense(abs(X).max(axis=0)))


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
