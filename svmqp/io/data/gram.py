"""A precomputed kernel in LIBSVM text: `label 0:i 1:K(x, x₁) 2:K(x, x₂) …`, where i is the line's own column."""

import re
from dataclasses import replace

import numpy as np

from svmqp.arrays import Data
from svmqp.errors import InvalidProblemError
from svmqp.io.data.dataset import Dataset
from svmqp.resources import over_budget

SERIAL = re.compile(r"(?<=[ \t])0:[ \t]*[^\s:]+(?!\S)")


def without_serials(text: str) -> str:
    """In new data the value after `0:` means nothing, and need not be a number."""
    return SERIAL.sub("", text)


def looks_like_gram(X: Data) -> bool:
    """X has index j in column j. The first holds distinct numbers of columns, and those columns are symmetric."""
    serials = X[:, [0]].toarray()[:, 0]
    if X.shape[0] < 3 or _first_bad(serials, X.shape[1]) is not None:
        return False
    corner = X[:50][:, serials[:50].astype(np.intp)].toarray()
    return bool(np.allclose(corner, corner.T, rtol=1e-3, atol=1e-3 * np.abs(corner).max()))


def as_gram(data: Dataset, X: Data) -> Dataset:
    """The square matrix of the lines, in the order of their numbers. X has index j in column j."""
    serials = X[:, [0]].toarray()[:, 0]
    if (row := _first_bad(serials, max(X.shape[1], X.shape[0] + 1))) is not None:
        raise InvalidProblemError(
            f"row {row + 1} must open with 0:i, where i is the column that holds its own kernel value, and no other "
            f"row's; it has {serials[row]:g}."
        )
    if reason := over_budget(3 * X.shape[0] ** 2):
        raise InvalidProblemError(f"the kernel matrix is too large to load: {reason}.")
    order = np.argsort(serials)
    columns = serials[order].astype(np.intp)
    X.resize(X.shape[0], max(X.shape[1], columns[-1] + 1))
    y, groups = (None if part is None else part[order] for part in (data.y, data.groups))
    return replace(data, X=X[order][:, columns].toarray(), y=y, groups=groups, serials=serials.astype(np.intp))


def _first_bad(serials: np.ndarray, width: int) -> int | None:
    is_bad = (serials % 1 != 0) | (serials < 1) | (serials >= width)
    is_bad[np.setdiff1d(np.arange(len(serials)), np.unique(serials, return_index=True)[1])] = True
    return int(is_bad.argmax()) if is_bad.any() else None
