"""Read a data set: a table, LIBSVM text, or a set that scikit-learn bundles."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from svmqp.errors import InvalidProblemError
from svmqp.io.data.bundled import BUNDLED, read_bundled
from svmqp.io.data.dataset import ColumnOptions, Dataset, Trained
from svmqp.io.data.libsvm import is_libsvm, read_libsvm
from svmqp.io.data.table import read_table

__all__ = ["Dataset", "Trained", "load_data"]

OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
MAX_BYTES = 2**31  # of text, which is held whole while it is parsed
BLOCK_BYTES = 2**24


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
) -> Dataset:
    """Read a table or LIBSVM text, told apart by content, or a set that scikit-learn bundles.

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
        A table's column of groups for ranking, given as `label` is. It is not a feature.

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
    columns = tuple(map(str, [drop] if isinstance(drop, str | int) else drop))
    label, group = (None if column is None else str(column) for column in (label, group))
    request = ColumnOptions(label, columns, labelled, header, decimal, skip_missing, trained, first_index, group)
    path = Path(source)
    try:
        if str(source) in BUNDLED and not path.is_file():
            return read_bundled(str(source), request)
        text = _decoded(_content(path), encoding)
        return read_libsvm(text, request) if is_libsvm(text) else read_table(text, request)
    except InvalidProblemError as error:
        raise InvalidProblemError(f"{source}: {error}") from error.__cause__


def _content(path: Path) -> bytearray:
    content = bytearray()
    try:
        _check_size(path.stat().st_size)
        with OPENERS.get(path.suffix.lower(), open)(path, "rb") as stream:
            while block := stream.read(BLOCK_BYTES):
                _check_size(len(content) + len(block))
                content += block
    except FileNotFoundError:
        raise InvalidProblemError(f"no such file. The bundled sets are {', '.join(BUNDLED)}.") from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InvalidProblemError(f"cannot be read: {getattr(error, 'strerror', None) or error}.") from error
    return content


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InvalidProblemError(f"more than the limit of {MAX_BYTES:,} bytes of text. Pass arrays from Python.")


def _decoded(content: bytearray, encoding: str) -> str:
    """The text, with no byte-order mark and with "\\n" for every line end."""
    remedy = "Name its encoding with --encoding (such as cp1252 or utf-16); a spreadsheet must be saved as CSV."
    try:
        text = content.decode(encoding)
    except LookupError:
        raise InvalidProblemError(f"unknown encoding {encoding!r}. Try utf-8, cp1252 or utf-16.") from None
    except UnicodeError as error:
        raise InvalidProblemError(f"not {encoding} text ({error}). {remedy}") from None
    if "\0" in text:
        raise InvalidProblemError(f"not {encoding} text (it has NUL characters). {remedy}")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
