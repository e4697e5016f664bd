"""A kernel function of things that are not rows of float64: strings, graphs, bit masks, row numbers, named columns."""

from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Array, Index, dense
from svmqp.kernels import Kernel


def needs_original_input(kernel: Any, X: Any) -> bool:
    """Whether the kernel must get X as it was given, as in scikit-learn.

    Where it works on a float64 copy it gets that, since a product of narrower numbers can overflow or lose digits.
    """
    if not callable(kernel) or isinstance(_function_of(kernel), Kernel):
        return False
    try:
        if not sparse.issparse(X) and np.asarray(X, dtype=float).ndim != 2:
            return True
    except (TypeError, ValueError):
        return True
    if isinstance(kernel, Kernel):
        return False
    if isinstance(X, np.ndarray) and X.dtype in (np.int64, np.uint64):
        return True
    if getattr(X, "dtype", None) == np.float64:
        return False
    sample = sparse.csr_array(X, dtype=float)[:2] if sparse.issparse(X) else np.asarray(X, dtype=float)[:2]
    try:
        kernel(sample, sample)
    except (TypeError, IndexError, AttributeError):  # what bit operations, indexing and column names raise on floats
        return True
    return False


def values_on_original(kernel: Any, A: Any, B: Any) -> Array:
    return dense(_function_of(kernel)(A, B))


def _function_of(kernel: Any) -> Any:
    """That which a `Custom` wraps."""
    return getattr(kernel, "function", kernel) if isinstance(kernel, Kernel) else kernel


def rows_of(X: Any, rows: Index) -> Any:
    """In the same kind of container as X."""
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    if sparse.issparse(X):
        return X.tocsr()[rows]
    if hasattr(X, "shape"):
        return X[rows]
    items = list(X)
    return [items[row] for row in rows]
