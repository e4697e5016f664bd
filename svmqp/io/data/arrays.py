"""X and y from NumPy's .npz and MATLAB's .mat. Sizes come from the files' own lists, and nothing is unpickled."""

import io
import math
import struct
import zipfile
import zlib
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Array, Data, dense, stored
from svmqp.errors import InvalidProblemError
from svmqp.io.data.assembly import Assembly, dataset_of
from svmqp.io.data.choice import Choice, require_width
from svmqp.io.data.column import Column, TextCells, numbers_column
from svmqp.io.data.dataset import ColumnOptions, Dataset, listed, quoted
from svmqp.io.data.header import Header
from svmqp.io.data.table import TypedTable, require_room, require_rows
from svmqp.validation import EXACT_INTEGERS

Shapes = dict[str, tuple[int, ...]]
DOUBLES_A_COLUMN = 100  # of Python objects, where a matrix is taken apart
COMPRESSED = 15  # the type of such an element in a .mat file


def read_npz(content: bytes, request: ColumnOptions) -> Dataset:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            found = {name[:-4]: _npy_header(archive, name) for name in archive.namelist() if name.endswith(".npy")}
            wanted = _wanted({name: shape for name, (shape, _) in found.items()}, request)
            if any(found[name][1].hasobject for name in wanted):
                raise InvalidProblemError(
                    "it holds an array of Python objects, and loading that could run code. Save numbers or text, as "
                    "with y.astype(str)."
                )
            require_room(sum(math.prod(found[name][0]) * max(found[name][1].itemsize / 8, 1) for name in wanted))
            arrays = [np.lib.format.read_array(archive.open(f"{name}.npy"), allow_pickle=False) for name in wanted]
    except InvalidProblemError:
        raise
    except (ValueError, OSError, EOFError, RuntimeError, SyntaxError, zipfile.BadZipFile, zlib.error) as error:
        raise InvalidProblemError(f"cannot be read as .npz: {error}.") from None
    return _read_arrays(request, *arrays)


def _npy_header(archive: zipfile.ZipFile, name: str) -> tuple[tuple[int, ...], np.dtype]:
    with archive.open(name) as stream:
        is_first = np.lib.format.read_magic(stream) == (1, 0)
        shape, _, dtype = (np.lib.format.read_array_header_1_0 if is_first else np.lib.format.read_array_header_2_0)(
            stream
        )
    return shape, dtype


def read_mat(content: bytes, request: ColumnOptions) -> Dataset:
    from scipy.io import loadmat, matlab, whosmat

    try:
        listing = whosmat(io.BytesIO(content))
        wanted = _wanted({name: shape for name, shape, _ in listing}, request)
        sizes = dict(zip((name for name, _, _ in listing), _unpacked_sizes(content), strict=False))
        counts = {name: sum(shape) if kind == "sparse" else math.prod(shape) for name, shape, kind in listing}
        require_room(sum(max(counts[name], sizes.get(name, 0) / 8) for name in wanted))
        found = loadmat(io.BytesIO(content), variable_names=wanted)
    except InvalidProblemError:
        raise
    except (matlab.MatReadError, NotImplementedError, ValueError, TypeError, OSError, IndexError, zlib.error) as error:
        raise InvalidProblemError(f"cannot be read as .mat: {error}. Save it with the option -v7.") from None
    return _read_arrays(request, *(found[name] for name in wanted))


def _unpacked_sizes(content: bytes) -> list[int]:
    """The bytes of each variable, which SciPy does not list. Each begins with its type and its length."""
    order, sizes, start = {b"IM": "<", b"MI": ">"}.get(content[126:128]), [], 128
    while order and start + 8 <= len(content):
        kind, length = struct.unpack_from(f"{order}II", content, start)
        inner = zlib.decompressobj().decompress(content[start + 8 : start + 1032], 8) if kind == COMPRESSED else b""
        sizes.append(struct.unpack(f"{order}II", inner)[1] if len(inner) == 8 else length)
        start += 8 + length
    return sizes


def _wanted(shapes: Shapes, request: ColumnOptions) -> list[str]:
    """The name of X, and that of y if there is one: as asked, or so named, or the only arrays of their shape."""
    names = listed(map(quoted, shapes)) or "none"
    if request.arrays:
        if absent := [name for name in request.arrays if name not in shapes]:
            raise InvalidProblemError(f"it has no array {quoted(absent[0])}. Its arrays are {names}.")
        return list(request.arrays)
    X, y = ([name for name in (usual, usual.swapcase()) if name in shapes][:1] for usual in "Xy")
    ranks = {name: sum(length > 1 for length in shape) for name, shape in shapes.items() if name not in X + y}
    X = X or [name for name, rank in ranks.items() if rank == 2]
    y = y or [name for name, rank in ranks.items() if rank == 1 and request.labelled]
    needs_y = request.labelled and request.trained is None
    if len(X) != 1 or (len(y) != 1 and needs_y):
        found = "no y" if len(X) == 1 and not y else names
        raise InvalidProblemError(
            f"it needs arrays named X and y, or just one matrix and one vector, and has {found}. Name them with "
            "--arrays X,Y."
        )
    return X + y * (len(y) == 1)


def _read_arrays(request: ColumnOptions, X: Data, y: Any = None) -> Dataset:
    if request.label is not None:
        raise InvalidProblemError("its labels are the array y; leave out --label, or see --arrays.")
    if y is None and request.labelled and request.trained is None:
        raise InvalidProblemError("it needs an array of labels too. Name both with --arrays X,Y.")
    if X.ndim not in (1, 2) or X.dtype.kind not in "biuf":
        raise InvalidProblemError(f"X must be a matrix of real numbers, not of {X.dtype} with the shape {X.shape}.")
    X = X[:, None] if X.ndim == 1 else X
    require_rows(min(X.shape))
    if sparse.issparse(X):
        (X := sparse.csc_array(X)).check_format()
    labels, d = None if y is None else _labels(y, X.shape), X.shape[1]
    request = replace(request, label=None if y is None else "-1", labelled=y is not None)

    def column(column: int) -> Column:
        return labels if labels is not None and column == d else Column.of_numbers(dense(X[:, [column]])[:, 0])

    table = TypedTable(Header(None, d + (labels is not None)), column)
    if not _is_plain(X, request):
        require_room(DOUBLES_A_COLUMN * d)
        table.matrix = sparse.csr_array(X, dtype=float) if sparse.issparse(X) else None
        return replace(dataset_of(table, request), label=None)
    if request.trained is not None:
        require_width(d, request.trained)
    X = sparse.csr_array(X, dtype=float) if sparse.issparse(X) else np.ascontiguousarray(X, float)
    if labels is None:
        return Dataset(X, None)
    data = Assembly(table, request, Choice([], d, [])).dataset()
    return replace(data, X=X[np.delete(np.arange(X.shape[0]), data.skipped)] if data.skipped else X, label=None)


def _is_plain(X: Data, request: ColumnOptions) -> bool:
    """Whether the matrix is X as it stands."""
    has_encoding = request.trained is not None and request.trained.encoding is not None
    if (
        request.drop
        or request.keep
        or request.categorical
        or request.impute
        or request.group
        or request.weights
        or has_encoding
    ):
        return False
    values, limit = stored(X), np.inf if X.dtype.kind == "f" else EXACT_INTEGERS
    return not values.size or -limit < float(values.min()) <= float(values.max()) < limit


def _labels(y: Any, shape: tuple[int, int]) -> Column:
    y = y.toarray() if sparse.issparse(y) and min(y.shape) == 1 else y
    if sparse.issparse(y) or y.size != max(y.shape, default=0) or y.size != shape[0]:
        turned = " X needs a row for each label: transpose it." * (y.size == shape[1])
        raise InvalidProblemError(f"X has the shape {shape}, and y {y.shape}, which is not a label a row.{turned}")
    cells: Array = y.ravel()
    if y.dtype.kind in "biuf":
        return Column.of_numbers(cells)
    if y.dtype.kind == "O" and all(np.size(cell) <= 1 for cell in cells):  # MATLAB's cell array
        values = [np.ravel(cell).tolist()[0] if np.size(cell) else None for cell in cells]
        if all(isinstance(value, int | float | None) for value in values):
            return numbers_column(values)
        return TextCells().add([None if value is None else str(value) for value in values]).column()
    if y.dtype.kind not in "US":
        raise InvalidProblemError(f"y must hold numbers or text, not {y.dtype}.")
    return TextCells().add([cell or None for cell in cells.tolist()]).column()
