"""X and y from NumPy's .npz and MATLAB's .mat, and sparse columns from any file. Nothing is unpickled."""

import io
import math
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Array, Data
from svmqp.errors import InvalidProblemError
from svmqp.io.data.cells import Cells, texts
from svmqp.io.data.columns import Columns, choose
from svmqp.io.data.dataset import ColumnOptions, Dataset, listed, quoted
from svmqp.io.data.layout import SAMPLE
from svmqp.io.data.table import read_columns
from svmqp.resources import over_budget

COPIES = 3  # of a table's values, on the way from the library's form to X


def require_room(values: float) -> None:
    if reason := over_budget(COPIES * values):
        raise InvalidProblemError(f"too large to load: {reason}.")


def read_npz(content: bytes, request: ColumnOptions) -> Dataset:
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as archive:
            wanted = _wanted(archive.files)
            require_room(sum(archive.zip.getinfo(f"{name}.npy").file_size for name in wanted) / 8)
            arrays = [archive[name] for name in wanted]
    except InvalidProblemError:
        raise
    except (ValueError, KeyError, OSError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        if "allow_pickle" in str(error):
            raise InvalidProblemError(
                "it holds an array of Python objects, and loading that could run code. Save numbers or text, as "
                "with y.astype(str)."
            ) from None
        raise InvalidProblemError(f"cannot be read as .npz: {error}.") from None
    return _read_arrays(request, *arrays)


def read_mat(content: bytes, request: ColumnOptions) -> Dataset:
    from scipy.io import loadmat, matlab, whosmat

    try:
        listing = {name: (shape, kind) for name, shape, kind in whosmat(io.BytesIO(content))}
        wanted = _wanted(list(listing))
        require_room(sum(math.prod(listing[name][0]) for name in wanted if listing[name][1] != "sparse"))
        found = loadmat(io.BytesIO(content), variable_names=wanted)
    except InvalidProblemError:
        raise
    except (matlab.MatReadError, NotImplementedError, ValueError, TypeError, OSError, IndexError, zlib.error) as error:
        raise InvalidProblemError(f"cannot be read as .mat: {error}. Save it with the option -v7.") from None
    return _read_arrays(request, *(found[name] for name in wanted))


def _wanted(names: list[str]) -> list[str]:
    """X, and y if there is one, in either case."""
    X, y = ([name for name in (usual, usual.swapcase()) if name in names][:1] for usual in "Xy")
    if not X:
        raise InvalidProblemError(f"it needs arrays named X and y, and has {listed(map(quoted, names)) or 'none'}.")
    return X + y


def _read_arrays(request: ColumnOptions, X: Data, y: Any = None) -> Dataset:
    if request.label is not None:
        raise InvalidProblemError("its labels are the array y; leave out --label.")
    if y is None and request.labelled and request.trained is None:
        raise InvalidProblemError("it needs arrays named X and y, and has no y.")
    if X.ndim not in (1, 2) or X.dtype.kind not in "biuf":
        raise InvalidProblemError(f"X must be a matrix of real numbers, not of {X.dtype} with the shape {X.shape}.")
    X = X[:, None] if X.ndim == 1 else X
    labels = [] if y is None else [_labels(y, X.shape)]
    d, request = X.shape[1], replace(request, label=None if y is None else "-1", labelled=y is not None)
    columns = Columns(None, d + len(labels))
    if sparse.issparse(X):
        X = sparse.csr_array(X, dtype=float)
        X.check_format()
        X.resize(X.shape[0], columns.width)
        data = read_sparse(columns, X, dict(enumerate(labels, start=d)), request)
    else:
        data = read_columns(columns, [*X.astype(float).T, *labels], request)
    return replace(data, label=None)


def _labels(y: Any, shape: tuple[int, int]) -> Cells:
    y = y.toarray() if sparse.issparse(y) and min(y.shape) == 1 else y
    if sparse.issparse(y) or y.size != max(y.shape, default=0) or y.size != shape[0]:
        turned = " X needs a row for each label: transpose it." * (y.size == shape[1])
        raise InvalidProblemError(f"X has the shape {shape}, and y {y.shape}, which is not a label a row.{turned}")
    if y.dtype.kind in "biuf":
        return y.ravel().astype(float)
    cells: Array = y.ravel()
    if y.dtype.kind == "O" and all(np.size(cell) <= 1 for cell in cells):  # MATLAB's cell array
        return ["".join(map(str, np.ravel(cell))).strip() for cell in cells]
    if y.dtype.kind not in "US":
        raise InvalidProblemError(f"y must hold numbers or text, not {y.dtype}.")
    return [(cell.decode(errors="replace") if isinstance(cell, bytes) else cell).strip() for cell in cells.tolist()]


def read_sparse(columns: Columns, X: Data, others: Mapping[int, Cells], request: ColumnOptions) -> Dataset:
    """A table whose columns are those of X, but for the `others`. Features that are plain numbers stay sparse."""
    n = X.shape[0]
    if not n:
        raise InvalidProblemError("the file is empty: there are no rows.")
    # Two values stand for a sparse column: enough to show that it holds numbers, and is no identifier.
    sample = [texts(others[column][:SAMPLE]) if column in others else ["0", "0"] for column in range(columns.width)]
    choice = choose(columns, sample, request)
    fills = request.impute or (request.trained is not None and request.trained.encoding is not None)
    if choice.categorical or fills or not others.keys().isdisjoint(choice.features) or not np.isfinite(X.data).all():
        require_room(n * columns.width)
        return read_columns(columns, [others.get(c, values) for c, values in enumerate(X.toarray().T)], request)
    # The other columns go through the usual checks, with zeros in place of the features.
    by_column, stand_in, features = X.tocsc(), np.zeros(n), set(choice.features)
    cells = [
        stand_in
        if column in features
        else others[column]
        if column in others
        else by_column[:, [column]].toarray()[:, 0]
        for column in range(columns.width)
    ]
    data = read_columns(columns, cells, request, replace(choice, features=choice.features[:1]))
    names = tuple(map(columns.key, choice.features)) if columns.names else None
    return replace(data, X=X[np.delete(np.arange(n), data.skipped)][:, choice.features], feature_names=names)
