"""LIBSVM text: a line a row, as `label index:value index:value ...`."""

import io
import re

import numpy as np
from scipy import sparse

from svmqp.arrays import Data
from svmqp.errors import InvalidProblemError
from svmqp.io.data.cells import whole_if_possible
from svmqp.io.data.dataset import ColumnOptions, Dataset, quoted
from svmqp.io.data.gram import as_gram, looks_like_gram, without_serials
from svmqp.io.pairs import RowParser

MAX_INDEX = 10**8  # one dense vector of this length, such as w, takes 800 MB
SNIFFED = 2**20  # characters; rows with no stored feature are short, so a pair shows well before this
# Commas are allowed only between digits, which tells `1,3 2:0,5` from a table's `0.5,2024-01-01 12:30`.
LABEL, VALUE = r"(?:[^\s#;,]+|[+-]?\d+(?:,\d+)+)", r"(?:[+-]?\d*,\d+(?:[eE][+-]?\d+)?|[^\s:;,]+)"
ROW = re.compile(rf"^[ \t]*{LABEL}(?:[ \t]+qid:[ \t]*\d+)?(?:[ \t]+-?\d+:[ \t]*{VALUE})+[ \t]*(?:#.*)?$", re.MULTILINE)
CONTENT = re.compile(r"^[ \t]*[^\s#]+[ \t]+[^\s#]", re.MULTILINE)
LINE = re.compile(rb"\s*(?P<label>[^\s#]+)\s*(?:qid[^\s:#]*:[ \t]*(?P<group>[^\s#]*)\s*)?(?P<pairs>[^#]*)")


def is_libsvm(text: str) -> bool:
    """Whether most of the first lines with more than a label are a label and pairs."""
    start = text[: text.find("\n", SNIFFED) + 1 or None]
    return 2 * len(ROW.findall(start)) >= max(len(CONTENT.findall(start)), 1)


def read_libsvm(text: str, request: ColumnOptions) -> Dataset:
    """X is as wide as the highest index, and no narrower than a trained model."""
    if request.label is not None or request.drop:
        raise InvalidProblemError("this is LIBSVM text, which has no columns to name; leave out --label and --drop.")
    if request.group is not None:
        raise InvalidProblemError("this is LIBSVM text, whose groups are its qid: values; leave out --group.")
    if request.weights is not None or request.categorical:
        raise InvalidProblemError("this is LIBSVM text, which has no columns to name for --weights or --categorical.")
    is_new_gram = request.trained is not None and request.trained.takes_gram and not request.precomputed
    X, y, qids = _parsed(without_serials(text) if is_new_gram else text)
    _check_finite(X, y)
    groups = np.array(qids) if any(qids) else None
    if request.precomputed:
        return as_gram(Dataset(X, whole_if_possible(y), groups=groups), X)
    first, notes = (1, ()) if is_new_gram else _first_index(X, request)
    if first == 0 and request.trained is None and looks_like_gram(X):
        notes = (
            "this looks like a kernel matrix, with each row's number after 0:; if it is, say --kernel precomputed",
        )
    width = max(X.shape[1] - first, request.trained.n_features if request.trained else 1)
    X = sparse.csr_array((X.data, X.indices - first, X.indptr), shape=(X.shape[0], width))
    if X.nnz <= np.iinfo(np.int32).max:
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    if request.impute or (request.trained and request.trained.encoding and any(request.trained.encoding.categories)):
        raise InvalidProblemError("this is LIBSVM text, which has neither gaps for --impute nor categories.")
    return Dataset(X, whole_if_possible(y), first_index=first, notes=notes, groups=groups)


def _parsed(text: str) -> tuple[Data, np.ndarray, list[str]]:
    """X with column j for index j, the labels, and each qid or "". Comments are left out."""
    rows, labels, qids = RowParser(), [], []
    limit = f"is past the limit of {MAX_INDEX:,}. Renumber the features, or hash them into a smaller range."
    for number, line in enumerate(io.BytesIO(text.encode()), start=1):
        if not (parts := LINE.match(line)):
            continue
        try:
            labels.append(float(parts["label"]))
            rows.add(parts["pairs"])
            qids.append(parts["group"].decode() if parts["group"] else "")
        except OverflowError:
            index = max(re.findall(r"([^\s:]+):", parts["pairs"].decode()), key=len)
            raise InvalidProblemError(f"line {number}: the feature index {quoted(index)} {limit}") from None
        except ValueError as error:
            shown = quoted(line.decode().removesuffix("\n"))
            raise InvalidProblemError(
                f"line {number} ({shown}) {_fault(parts['label'], parts['pairs'], error)}"
            ) from None
    X, y = rows.matrix(), np.array(labels)
    if X.shape[1] - 1 > MAX_INDEX:
        raise InvalidProblemError(f"row {_row_of(X, X.indices.argmax())}: the feature index {X.shape[1] - 1} {limit}")
    return X, y, qids


def _fault(label: bytes, pairs: bytes, error: ValueError) -> str:
    if re.search(rb":\s*[+-]?\d*,\d", pairs):
        return "has a decimal comma, and LIBSVM text needs points. Write it in the C locale, or replace each comma."
    if re.fullmatch(rb"[+-]?\d+(,\d+)*,\d*", label):
        return (
            "has several labels, or a decimal comma in its label. svmqp takes no multi-label data: make a file for "
            "each label, with 1 where a row has it and -1 where not."
        )
    return f"is not a numeric label and index:value pairs with rising indices: {error}"


def _check_finite(X: Data, y: np.ndarray) -> None:
    remedy = "Give it a finite value or delete the row."
    if (rows := np.flatnonzero(~np.isfinite(y))).size:
        raise InvalidProblemError(f"row {rows[0] + 1}: the label is missing or infinite ({y[rows[0]]}). {remedy}")
    if (entries := np.flatnonzero(~np.isfinite(X.data))).size:
        at = entries[0]
        value = "missing (NaN)" if np.isnan(X.data[at]) else "infinite"
        raise InvalidProblemError(f"row {_row_of(X, at)}, feature {X.indices[at]}: the value is {value}. {remedy}")


def _first_index(X: Data, request: ColumnOptions) -> tuple[int, tuple[str, ...]]:
    """The index of the first feature, with a note wherever another reading is possible.

    A test file counts as its training file did: one that happens to lack index 0 must not shift.
    """
    trained, uses_zero = request.trained, bool((X.indices == 0).any())
    first = trained.first_index if request.first_index is None and trained else request.first_index
    if uses_zero and first == 1:
        row, whose = _row_of(X, X.indices.argmin()), "the model's features" if request.first_index is None else "they"
        raise InvalidProblemError(f"row {row} has the index 0, but {whose} count from 1. See --first-index.")
    if request.first_index is not None:
        if trained is None or trained.first_index in (None, first):
            return request.first_index, ()
        return request.first_index, (f"the index {first} here is read as the model's index {trained.first_index}",)
    if uses_zero:
        return 0, ("feature indices count from 0",)
    if first == 0:
        return 0, ("feature indices count from 0, as in training, though none is 0 here; if not, say --first-index 1",)
    if trained is not None and X.shape[1] - 1 < trained.n_features:
        return 1, (
            f"no feature has the index 0 or {trained.n_features}, so the indices may count from either 0 or 1. "
            "They are read as from 1; if not, say --first-index 0",
        )
    return 1, ()


def _row_of(X: Data, entry: int) -> int:
    return int(np.searchsorted(X.indptr, entry, side="right"))
