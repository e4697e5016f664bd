"""Turns what users pass into float64 arrays, or says what is wrong with it."""

import math
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Array, Data, Index, Vector, dense, frozen, stored
from svmqp.errors import InvalidProblemError
from svmqp.text import listed

LARGEST = 1e150  # a square must stay finite
MOST_FEATURES = 10**8  # w alone takes 800 MB here
EXACT_INTEGERS = 2**53  # float64 holds every integer up to this one
ROUNDED_SHARE = 1e-6  # of a column's range: the most that rounding to float64 may move a value


def column_names(X: Any) -> tuple[str, ...] | None:
    """Those of a pandas or Polars data frame, or of an Arrow table, whose `columns` are the data."""
    names = tuple(X.schema.names if _is_arrow(X) else getattr(X, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def in_column_order(X: Any, wanted: tuple[str, ...] | None) -> Any:
    """X with the columns of these names, if it has names at all."""
    names = column_names(X)
    if not names or not wanted or names == wanted:
        return X
    counts = Counter(names)
    if missing := [name for name in wanted if not counts[name]]:
        raise InvalidProblemError(f"X lacks the column {missing[0]!r}, which the model was trained on.")
    if repeated := [name for name in wanted if counts[name] > 1]:
        raise InvalidProblemError(f"X has more than one column {repeated[0]!r}, so it cannot be matched by name.")
    return X.select(list(wanted)) if _is_arrow(X) else X[list(wanted)]


def _is_arrow(X: Any) -> bool:
    return hasattr(type(X), "column_names") and hasattr(type(X), "schema")


def as_rows(X: Any, *, copy: bool, name: str = "X") -> Data:
    """A finite 2-D float64 array, or a CSR array without duplicate entries."""
    names = column_names(X)
    rows: Data = X if sparse.issparse(X) else _numbers(X, name, names, copy)
    if rows.ndim != 2:
        hint = (
            " For a single feature use X.reshape(-1, 1), and for one row X.reshape(1, -1)."
            if rows.size
            else " It has no rows."
        )
        raise InvalidProblemError(f"{name} must be 2-D, rows × features, but its shape is {rows.shape}.{hint}")
    if rows.shape[1] > MOST_FEATURES:
        raise InvalidProblemError(f"{name} has {rows.shape[1]:,} features, and the limit is {MOST_FEATURES:,}.")
    if sparse.issparse(rows):
        _refuse_complex(rows, name)
        rows = sparse.csr_array(rows, dtype=np.float64, copy=True)
        rows.sum_duplicates()
    values = stored(rows)
    if values.size and not -LARGEST < values.min() <= values.max() < LARGEST:
        at = int(np.argmin(np.abs(values.ravel()) < LARGEST))
        if sparse.issparse(rows):
            row, column = int(np.searchsorted(rows.indptr, at, "right")) - 1, int(rows.indices[at])
        else:
            row, column = divmod(at, rows.shape[1])
        raise InvalidProblemError(f"{name} has {_describe(values.flat[at])} at {_place(row, column, names)}.")
    return rows if sparse.issparse(rows) else frozen(rows)


def require_unrounded(given: Any, rows: Data, name: str) -> None:
    """Refuse training values that float64 has merged or visibly moved, as it does times in nanoseconds.

    `rows` is their conversion: a vector, a matrix or a sparse matrix.
    """
    dtype, values = getattr(given, "dtype", None), stored(rows)
    if dtype == np.float64 or not values.size:
        return
    is_finer = dtype == np.longdouble
    if not is_finer and max(values.max(), -values.min()) < EXACT_INTEGERS:
        return
    rows, names = rows[:, None] if rows.ndim == 1 else rows, column_names(given)
    for column in np.flatnonzero(
        np.ravel(dense(abs(rows).max(axis=0))) >= (0 if is_finer else EXACT_INTEGERS)
    ).tolist():
        cells = _given_column(given, column)
        if fault := rounding_fault([cell for cell in cells if isinstance(cell, Integral | np.longdouble)]):
            where = f" in column {column}" + (f" ({names[column]!r})" if names else "") if name == "X" else ""
            raise InvalidProblemError(f"{name} has{where} {fault}.")


def rounding_fault(numbers: Iterable[Any]) -> str | None:
    """What float64 would do to these integers or long doubles, and the way out; or None if it would do no harm."""
    exact = sorted({int(number) if isinstance(number, Integral) else number for number in numbers})
    remedy = "Subtract a constant first, or convert to floats if those digits do not matter"
    for first, second in pairwise(exact):
        if float(first) == float(second):
            return f"the values {first} and {second}, which are one number in float64. {remedy}"
    for number in exact if len(exact) > 1 else ():
        if abs(type(number)(float(number)) - number) > ROUNDED_SHARE * (exact[-1] - exact[0]):
            return f"the value {number}, which is {float(number):.17g} in float64. {remedy}"
    return None


def _given_column(X: Any, column: int) -> Any:
    """Its cells in their own type. One array of a data frame's columns would have a type in common."""
    if sparse.issparse(X):
        return sparse.csc_array(X)[:, [column]].toarray()[:, 0]
    if hasattr(X, "iloc") and X.ndim == 2:
        return X.iloc[:, column].tolist()
    if (names := column_names(X)) is not None:
        cells = X[names[column]]
        return cells.to_pylist() if _is_arrow(X) else cells.to_list()
    cells = np.asarray(X, None if hasattr(X, "dtype") else object)
    return cells.reshape(len(cells), -1)[:, column]


def is_clean(X: Any) -> bool:
    """Whether X has rows, and is already what `as_rows` would make of it."""
    is_rows = type(X) is np.ndarray or (type(X) in (sparse.csr_array, sparse.csr_matrix) and X.has_canonical_format)
    if not is_rows or X.ndim != 2 or X.dtype != np.float64 or not (values := stored(X)).size:
        return False
    return bool(-LARGEST < values.min() <= values.max() < LARGEST)


def as_values(values: Any, name: str, n: int, *, per: str = "rows") -> Vector:
    """n finite numbers."""
    vector = _one_each(_numbers(values, name, None, True), name, n, per)
    if not (fine := np.abs(vector) < LARGEST).all():
        row = int(np.argmin(fine))
        raise InvalidProblemError(f"{name} has {_describe(vector[row])} at row {row}.")
    require_unrounded(values, vector, name)
    return frozen(vector)


def as_numbers(values: Any, name: str, *, finite: bool) -> Array:
    """One number or a vector, with no NaN."""
    array = _numbers(values, name, None, True)
    if array.ndim > 1:
        raise InvalidProblemError(f"{name} must be a number or 1-D, but its shape is {array.shape}.")
    if not (fine := (np.abs(array) < LARGEST) | (np.isinf(array) & (not finite))).all():
        at = int(np.argmin(fine))
        raise InvalidProblemError(f"{name} has {_describe(array.flat[at])}{f' at row {at}' * array.ndim}.")
    return frozen(array)


def as_range(low: Any, high: Any, names: tuple[str, str], n: int) -> tuple[Vector, Vector]:
    """The ends of n intervals, each of which holds a finite number."""
    ends = [as_numbers(end, name, finite=False) for end, name in zip((low, high), names, strict=True)]
    for end, name in zip(ends, names, strict=True):
        if end.shape not in ((), (n,)):
            raise InvalidProblemError(f"{name} has length {len(end)}, but it must be a number or have length {n}.")
    low, high = (np.broadcast_to(end, n) for end in ends)
    if (empty := (low > high) | (low == np.inf) | (high == -np.inf)).any():
        at = int(np.argmax(empty))
        raise InvalidProblemError(
            f"{names[0]} must be at most {names[1]}, with a finite number between them, but row {at} has "
            f"{low[at]:g} and {high[at]:g}."
        )
    return low, high


def as_matrix(A: Any, name: str, columns: int | None = None, per: str = "") -> Data:
    """A finite CSR array with no stored zeros. A vector is one row."""
    rows: Data = A if sparse.issparse(A) else _numbers(A, name, None, False)
    rows = as_rows(rows.reshape(1, -1) if rows.ndim == 1 else rows, copy=False, name=name)
    if columns not in (None, rows.shape[1]):
        raise InvalidProblemError(f"{name} has {rows.shape[1]} columns, but there are {columns} {per}.")
    rows = sparse.csr_array(rows)
    rows.eliminate_zeros()
    return rows


def as_groups(groups: Any, n: int) -> tuple[Array, Array]:
    """The labels, and for each row the number of its label."""
    labels = _one_each(np.array(groups), "groups", n, "rows")
    _refuse_missing(labels, "groups")
    try:
        return frozen(labels), np.unique(labels, return_inverse=True)[1]
    except TypeError as error:
        raise InvalidProblemError(f"groups mixes labels that cannot be sorted: {error}.") from None


def as_row_numbers(index: Any, n: int) -> Array:
    """From a number, numbers, a slice or a mask."""
    chosen = index if isinstance(index, slice) else np.ravel(index)
    try:
        return np.arange(n)[chosen if isinstance(chosen, slice) or chosen.size else slice(0)]
    except IndexError as error:
        raise InvalidProblemError(f"index must be numbers of the {n} rows, or a mask of them: {error}.") from None


def as_weights(weights: Any, n: int) -> Vector:
    if weights is None:
        return frozen(np.ones(n))
    if ((vector := as_values(weights, "weights", n)) < 0).any():
        row = int(np.argmax(vector < 0))
        raise InvalidProblemError(f"weights must not be negative, but row {row} has {vector[row]:g}.")
    if not vector.any():
        raise InvalidProblemError("weights are all zero, which leaves no rows.")
    return vector


def as_classes(y: Any, n: int) -> tuple[Array, Array, Index]:
    """The labels, their two or more sorted classes, and each row's place among those."""
    labels = _one_each(np.array(y), "y", n, "rows")
    if labels.dtype.kind in "US" and not isinstance(y, np.ndarray):
        _refuse_missing(np.array(y, dtype=object).ravel())  # NumPy spells a NaN among strings "nan"
    _refuse_missing(labels)
    try:
        classes, codes = np.unique(labels, return_inverse=True)
    except TypeError as error:
        raise InvalidProblemError(f"y mixes labels that cannot be sorted: {error}.") from None
    if len(classes) < 2:
        raise InvalidProblemError(
            f"y has only one class ({listed(classes.tolist(), 5)}), and an SVM needs two classes."
        )
    return frozen(labels), frozen(classes), frozen(codes)


def as_labels(y: Any, n: int) -> tuple[Array, Array, Vector]:
    """The labels, their two sorted classes, and +1 for each row of the second."""
    labels, classes, codes = as_classes(y, n)
    if len(classes) > 2:
        raise InvalidProblemError(
            f"y has {len(classes)} classes ({listed(classes.tolist(), 5)}), and this problem separates exactly two "
            "classes. For more, use svmqp.estimators.SVC or MulticlassMargin."
        )
    return labels, classes, frozen(2.0 * codes - 1)


def as_number(value: Any, name: str, *, zero: bool = False, most: float = LARGEST) -> float:
    """A number above 0, or from 0 with `zero`, up to `most`."""
    if not isinstance(value, Real) or not (0 < float(value) <= most or (zero and value == 0)):
        is_vast = isinstance(value, Real) and most < float(value) < math.inf
        limit = f" and at most {most:g}" if most < LARGEST or is_vast else ", finite" * math.isfinite(most)
        raise InvalidProblemError(
            f"{name} must be a {'non-negative' if zero else 'positive'}{limit} number, not {value!r}."
        )
    return float(value)


def _numbers(values: Any, name: str, names: tuple[str, ...] | None, copy: bool) -> Array:
    try:
        raw = np.asarray(np.ma.filled(values.astype(float), np.nan) if np.ma.isMaskedArray(values) else values)
    except ValueError:
        raise InvalidProblemError(f"{name} has rows of different lengths.") from None
    _refuse_complex(raw, name)
    try:
        return np.array(raw, dtype=np.float64, order="C", copy=copy or None)
    except (TypeError, ValueError):
        for at, value in np.ndenumerate(raw.astype(object)):
            try:
                float(value)
            except (TypeError, ValueError):
                where = _place(at[0], at[1], names) if len(at) == 2 else f"row {at[0] if at else 0}"
                raise InvalidProblemError(f"{name} has {value!r} at {where}, which is not a number.") from None
        raise


def _refuse_complex(values: Any, name: str) -> None:
    if values.dtype.kind in "cmM":
        raise InvalidProblemError(f"{name} must hold real numbers, not {values.dtype}.")


def _refuse_missing(labels: Array, name: str = "y") -> None:
    if labels.dtype.kind == "f":
        missing = ~np.isfinite(labels)
    elif labels.dtype.kind == "O":
        missing = np.array([not isinstance(v, str) and str(v) in ("None", "nan", "<NA>", "NaT") for v in labels])
    else:
        return
    if missing.any():
        row = int(np.argmax(missing))
        raise InvalidProblemError(f"{name} has a missing, NaN or infinite label ({labels[row]}) at row {row}.")


def _one_each(values: Array, name: str, n: int, per: str) -> Array:
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise InvalidProblemError(f"{name} must be 1-D, but its shape is {values.shape}.")
    if len(values) != n:
        raise InvalidProblemError(f"{name} has length {len(values)}, but X has {n} {per}.")
    return values


def _describe(value: float) -> str:
    if math.isnan(value):
        return "NaN (a missing value)"
    return "infinity" if math.isinf(value) else f"{value:g}, too large to square,"


def _place(row: int, column: int, names: tuple[str, ...] | None) -> str:
    return f"row {row}, column {column}" + (f" ({names[column]!r})" if names else "")
