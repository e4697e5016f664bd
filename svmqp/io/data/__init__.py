"""Read a data set: a table in one of several formats, LIBSVM text, or a set that scikit-learn bundles."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from svmqp.errors import InvalidProblemError
from svmqp.io.data.arff import ArffTable, is_arff
from svmqp.io.data.arrays import read_mat, read_npz
from svmqp.io.data.assembly import dataset_of
from svmqp.io.data.bundled import BUNDLED, read_bundled
from svmqp.io.data.dataset import ColumnOptions, Dataset, Trained
from svmqp.io.data.delimited import DelimitedText
from svmqp.io.data.libsvm import is_libsvm, read_libsvm
from svmqp.io.data.parquet import ParquetTable
from svmqp.io.data.table import require_room
from svmqp.io.data.workbook import read_workbook

__all__ = ["Dataset", "Trained", "load_data"]

OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
MAX_BYTES = 2**31  # of text, which is held whole while it is parsed
BLOCK_BYTES = 2**24
ZIP_DIRECTORY_BYTES = 2**20


def load_data(
    source: str | PathLike[str],
    *,
    label: str | int | None = None,
    drop: Iterable[str | int] = (),
    encoding: str = "utf-8",
    labelled: bool = True,
    header: bool | None = None,
    decimal: str | None = None,
    skip_missing: bool = False,
    trained: Trained | None = None,
    first_index: int | None = None,
    group: str | int | None = None,
    weights: str | int | None = None,
    categorical: Iterable[str | int] = (),
    impute: bool = False,
    numeric_label: bool = False,
    precomputed: bool = False,
    sheet: str | None = None,
    keep: Iterable[str | int] = (),
    look_alikes: str | None = None,
    arrays: str | Iterable[str] = (),
) -> Dataset:
    """Read CSV, LIBSVM text, ARFF, Parquet, .xlsx, .npz or .mat, told apart by content; or a bundled set.

    Parameters
    ----------
    source : str or path
        A file, which may end in .gz, .bz2 or .xz. If there is no such file, one of "breast_cancer", "iris", "wine",
        "digits" and "diabetes".
    label : str or int, optional
        A table's label column, by name or by number from 1 (−1 is the last). By default it is inferred, with a note.
    drop : iterable of str or int, default ()
        Columns to leave out, given likewise.
    encoding : str, default "utf-8"
        That of the text.
    labelled : bool, default True
        With False a table has no label column unless `label` names one.
    header : bool, optional
        Whether a table's first row holds names. By default it is inferred.
    decimal : {".", ","}, optional
        A table's decimal mark. By default it is inferred.
    skip_missing : bool, default False
        Leave out a table's rows with a missing value, which are otherwise an error.
    trained : svmqp.io.data.Trained, optional
        A model's columns, to which those of the file are matched.
    first_index : {0, 1}, optional
        Where the indices of LIBSVM text start. By default as in `trained`, or else 0 only if that index occurs.
    group : str or int, optional
        A table's column of groups, given as `label` is. It is not a feature.
    weights : str or int, optional
        Likewise, a table's column of row weights.
    categorical : "auto", or iterable of str or int, default ()
        Columns that become a 0/1 feature for each category. "auto" takes those of text, and those declared so.
    impute : bool, default False
        Fill each gap in a feature with its column's median, or commonest category.
    numeric_label : bool, default False
        The label is a regression's, so with `categorical` no column of text is inferred to be it.
    precomputed : bool, default False
        LIBSVM text holds a kernel matrix, with `0:i` for each line's own column.
    sheet : str, optional
        That of a workbook to read. By default the first that has a table.
    keep : iterable of str or int, default ()
        Columns that are features although they look like identifiers.
    look_alikes : {"merge", "keep"}, optional
        What to do with labels or categories that differ only in case, spacing or form. By default they are refused.
    arrays : str or iterable of str, default ()
        The names of X and y in a .npz or .mat file, such as "X_test,y_test".

    Returns
    -------
    Dataset

    Raises
    ------
    InvalidProblemError
        If the file cannot be read or used, or is ambiguous. The message says where, and what to do.
    """
    if decimal not in (None, ".", ","):
        raise InvalidProblemError(f"the decimal mark must be '.' or ',', not {decimal!r}.")
    if first_index not in (None, 0, 1):
        raise InvalidProblemError(f"the first index must be 0 or 1, not {first_index!r}.")
    if look_alikes not in (None, "merge", "keep"):
        raise InvalidProblemError(f"look-alikes must be merge or keep, not {look_alikes!r}.")
    drop, categorical, keep, arrays = (
        tuple(map(str, [some] if isinstance(some, str | int) else some)) for some in (drop, categorical, keep, arrays)
    )
    if len(arrays := tuple(name.strip() for names in arrays for name in names.split(","))) > 2:
        raise InvalidProblemError(f"--arrays takes the name of X and that of y, not {len(arrays)} names.")
    label, group, weights = (None if column is None else str(column) for column in (label, group, weights))
    more = (
        first_index,
        group,
        weights,
        categorical,
        impute,
        numeric_label,
        precomputed,
        sheet,
        keep,
        look_alikes,
        arrays,
    )
    request = ColumnOptions(label, drop, labelled, header, decimal, skip_missing, trained, *more)
    path = Path(source)
    with _about(source):
        if str(source) in BUNDLED and not path.is_file():
            return read_bundled(str(source), request)
        content = _content(path)
        reader = _binary_reader(content, path)
        if arrays and reader not in (read_npz, read_mat):
            raise InvalidProblemError("--arrays is for .npz and .mat files, and this is neither.")
        if reader:
            return reader(bytes(content), request)
        text = _decoded(content, encoding)
        del content
        return read_text(text, request)


def read_text(text: str, request: ColumnOptions) -> Dataset:
    if is_arff(text):
        return dataset_of(ArffTable(text), request)
    return read_libsvm(text, request) if is_libsvm(text) else dataset_of(DelimitedText(text, request), request)


def load_libsvm(source: str, trained: Trained | None = None, precomputed: bool = False) -> Dataset:
    """For LIBSVM's commands, whose files are its text even where they show no sign of it, and count as it does."""
    request = ColumnOptions(None, (), True, None, None, False, trained, precomputed=precomputed)
    with _about(source):
        return read_libsvm(_decoded(_content(Path(source)), "utf-8"), request, as_libsvm=True)


@contextmanager
def _about(source: object) -> Iterator[None]:
    try:
        yield
    except InvalidProblemError as error:
        raise InvalidProblemError(f"{source}: {error}") from error.__cause__


def _binary_reader(whole: memoryview, path: Path) -> Callable[[bytes, ColumnOptions], Dataset] | None:
    """A zip archive lists the names of its members at its end."""
    content, end = bytes(whole[:128]), bytes(whole[-ZIP_DIRECTORY_BYTES:])
    if content.startswith(b"PK\x03\x04") and b"xl/workbook.xml" in end:
        return read_workbook
    if content.startswith(b"PK") and (b".npy" in end or path.suffix.lower() == ".npz"):
        return read_npz
    if content.startswith(b"PAR1") and b"\0" in end:
        return lambda content, request: dataset_of(ParquetTable(content), request)
    if content.startswith(b"MATLAB ") or (path.suffix.lower() == ".mat" and b"\0" in content[:20]):
        return read_mat
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InvalidProblemError(
            "an archive, or a spreadsheet that is old, locked or damaged. Save it as .xlsx or CSV."
        )
    return None


def _content(path: Path) -> memoryview:
    content = bytearray()
    try:
        _check_size(path.stat().st_size)
        if path.is_file() and path.stat().st_size > BLOCK_BYTES and path.suffix.lower() not in OPENERS:
            return np.memmap(path, mode="r").data
        with OPENERS.get(path.suffix.lower(), open)(path, "rb") as stream:
            while block := stream.read(BLOCK_BYTES):
                _check_size(len(content) + len(block))
                content += block
    except FileNotFoundError:
        raise InvalidProblemError(f"no such file. The bundled sets are {', '.join(BUNDLED)}.") from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InvalidProblemError(f"cannot be read: {getattr(error, 'strerror', None) or error}.") from error
    return memoryview(content)


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InvalidProblemError(f"more than the limit of {MAX_BYTES:,} bytes of text. Pass arrays from Python.")
    require_room(size / 8)


def _decoded(content: memoryview, encoding: str) -> str:
    """The text, with no byte-order mark and with "\\n" for every line end."""
    remedy = "Name its encoding with --encoding (such as cp1252 or utf-16)."
    try:
        text = str(content, encoding)
    except LookupError:
        raise InvalidProblemError(f"unknown encoding {encoding!r}. Try utf-8, cp1252 or utf-16.") from None
    except UnicodeError as error:
        raise InvalidProblemError(f"not {encoding} text ({error}). {remedy}") from None
    if "\0" in text:
        raise InvalidProblemError(f"not {encoding} text (it has NUL characters). {remedy}")
    text = text.removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
