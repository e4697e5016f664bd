"""Distances between rows from their differences, which keep digits that an expansion loses."""

import numpy as np
from scipy import sparse

from svmqp import _core
from svmqp.arrays import Array, Data, dense

VERY_SPARSE = 0.03  # share of nonzeros under which walking two rows' entries beats differences of dense rows


def distances(A: Data, B: Data, squared: bool) -> Array:
    """‖a_i − b_j‖₂² or ‖a_i − b_j‖₁"""
    if sparse.issparse(A) or sparse.issparse(B):
        A, B = sparse.csr_array(A), sparse.csr_array(B)
        used = np.union1d(A.indices, B.indices)
        if A.nnz + B.nnz < VERY_SPARSE * len(used) * (A.shape[0] + B.shape[0]):
            out = np.empty((A.shape[0], B.shape[0]))
            _core.distances(core_rows(A), core_rows(B), squared, out)
            return out
        A, B = A[:, used], B[:, used]
    from scipy.spatial.distance import cdist

    return cdist(dense(A), dense(B), "sqeuclidean" if squared else "cityblock")


def core_rows(X: Data) -> _core.Rows:
    """A view of X for the core, or of a copy where X is laid out otherwise."""
    if isinstance(X, np.ndarray):
        return _core.Rows(np.ascontiguousarray(X, float) if X.flags.aligned else X.astype(float, "C"))
    parts = (X.data, float), (X.indices, np.int32), (X.indptr, np.intp)
    values, features, starts = (np.require(part, kind, ["C", "A"]) for part, kind in parts)
    return _core.Rows(values, features, starts, X.shape[1])
