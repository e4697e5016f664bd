"""LIBSVM text: a line a row, as `label index:value index:value ...`."""

import io
import re
from array import array

import numpy as np
from scipy import sparse

from svmqp.arrays import Array, Data, Vector
from svmqp.errors import InvalidProblemError
from svmqp.io.data.column import numbers_column
from svmqp.io.data.conversion import whole_if_possible
from svmqp.io.data.dataset import ColumnOptions, Dataset, Trained, quoted
from svmqp.io.data.gram import as_gram, looks_like_gram, without_serials
from svmqp.io.data.labels import text_array
from svmqp.io.data.table import require_room, require_rows
from svmqp.io.pairs import RowParser
from svmqp.io.parsing import LARGE
from svmqp.results.models.categories import number_in, spelled
from svmqp.validation import EXACT_INTEGERS

MAX_INDEX = 10**8  # one dense vector of this length, such as w, takes 800 MB
TOO_HIGH = f"is past the limit of {MAX_INDEX:,}. Renumber the features, or hash them into a smaller range."
BLOCK = 2**20  # bytes at a time
SNIFFED = 2**20  # characters; rows with no stored feature are short, so a pair shows well before this
# Commas are allowed only between digits, which tells `1,3 2:0,5` from a table's `0.5,2024-01-01 12:30`.
LABEL, VALUE = r"(?:[^\s#;,]+|[+-]?\d+(?:,\d+)+)", r"(?:[+-]?\d*,\d+(?:[eE][+-]?\d+)?|[^\s:;,]+)"
ROW = re.compile(rf"^[ \t]*{LABEL}(?:[ \t]+qid:[ \t]*\d+)?(?:[ \t]+-?\d+:[ \t]*{VALUE})+[ \t]*(?:#.*)?$", re.MULTILINE)
CONTENT = re.compile(r"^[ \t]*[^\s#]+[ \t]+[^\s#]", re.MULTILINE)
LINE = re.compile(rb"\s*(?P<label>[^\s#]+)\s*(?:qid[^\s:#]*:[ \t]*(?P<group>[^\s#]*)\s*)?(?P<pairs>[^#]*)")


def is_libsvm(text: str) -> bool:
    """Whether most of the first lines with more than a label are a label and pairs."""
    start = text[: text.find("\n", SNIFFED) + 1 or None]
    return ":" in start and 2 * len(ROW.findall(start)) >= max(len(CONTENT.findall(start)), 1)


def read_libsvm(text: str, request: ColumnOptions, as_libsvm: bool = False) -> Dataset:
    """X is as wide as the highest index, and no narrower than a trained model.

    `as_libsvm` reads new data as svm-predict does: a label may be NaN, and an index is what it says.
    """
    if request.label is not None or request.drop:
        raise InvalidProblemError("this is LIBSVM text, which has no columns to name; leave out --label and --drop.")
    if request.group is not None:
        raise InvalidProblemError("this is LIBSVM text, whose groups are its qid: values; leave out --group.")
    if request.weights is not None or request.categorical:
        raise InvalidProblemError("this is LIBSVM text, which has no columns to name for --weights or --categorical.")
    is_new_gram = request.trained is not None and request.trained.takes_gram and not request.precomputed
    X, y, groups = _parsed(without_serials(text) if is_new_gram else text)
    _check_finite(X, y[:0] if as_libsvm and request.trained else y)
    require_rows(X.shape[0])
    if request.precomputed:
        return as_gram(Dataset(X, y, groups=groups, _is_libsvm=True), X)
    notes: tuple[str, ...] = ()
    if as_libsvm and request.trained and not is_new_gram:
        X, first = _as_in_libsvm(X, request.trained)
    else:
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
    return Dataset(X, y, first_index=first, notes=notes, groups=groups, _is_libsvm=True)


def _parsed(text: str) -> tuple[Data, Array, Array | None]:
    """X with column j for index j, the labels, and each qid or "" if there are any. Comments are left out."""
    require_room(1.5 * text.count(":") + 2 * text.count("\n"))
    lines, content, start, number = Lines(), text.encode(), 0, 1
    while start < len(content):
        end = content.find(b"\n", start + BLOCK) + 1 or len(content)
        lines.add(block := content[start:end], number, len(content) > 2 * LARGE)
        start, number = end, number + block.count(b"\n")
    X = lines.rows.matrix()
    if X.shape[1] - 1 > MAX_INDEX:
        raise InvalidProblemError(
            f"row {_row_of(X, X.indices.argmax())}: the feature index {X.shape[1] - 1} {TOO_HIGH}"
        )
    return X, lines.labels(), lines.groups()


class Lines:
    """The rows so far. A qid, or a label that float64 may round, is kept by its row."""

    def __init__(self) -> None:
        self.rows, self._labels = RowParser(), array("d")
        self._large: dict[int, str] = {}
        self._qids: dict[int, str] = {}

    def add(self, block: bytes, first_line: int, is_large: bool) -> None:
        if (labels := self.rows.add_regular(block, is_large)) is not None:
            self._labels.frombytes(labels.tobytes())
            return
        for number, line in enumerate(io.BytesIO(block), start=first_line):
            if parts := LINE.match(line):
                self._add_line(parts, number)

    def _add_line(self, parts: re.Match[bytes], number: int) -> None:
        try:
            label = float(parts["label"].replace(b"_", b"?"))
            self.rows.add(parts["pairs"])
        except OverflowError:
            index = max(re.findall(r"([^\s:]+):", parts["pairs"].decode()), key=len, default="")
            raise InvalidProblemError(f"line {number}: the feature index {quoted(index)} {TOO_HIGH}") from None
        except ValueError as error:
            shown, fault = (
                quoted(parts.string.decode().removesuffix("\n")),
                _fault(parts["label"], parts["pairs"], error),
            )
            raise InvalidProblemError(f"line {number} ({shown}) {fault}") from None
        if abs(label) >= EXACT_INTEGERS:
            self._large[len(self._labels)] = parts["label"].decode()
        if parts["group"]:
            self._qids[len(self._labels)] = parts["group"].decode()
        self._labels.append(label)

    def labels(self) -> Array:
        y: Vector = np.array(self._labels)
        if not self._large or not np.isfinite(y).all():
            return whole_if_possible(y)
        exact = numbers_column(
            [number_in(self._large.get(row) or spelled(label)) for row, label in enumerate(y)]
        ).values
        return y if exact.dtype == object else exact

    def groups(self) -> Array | None:
        if not self._qids:
            return None
        places = {name: place for place, name in enumerate(dict.fromkeys(["", *self._qids.values()]))}
        codes = np.array([places[self._qids.get(row, "")] for row in range(len(self._labels))])
        return text_array(list(places), codes, "qid")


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
    """The index of the first feature, with a note or a refusal wherever another reading is possible.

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
    if trained is not None and first is None and X.nnz and X.shape[1] - 1 != trained.n_features:
        raise InvalidProblemError(
            f"its indices may count from either 0 or 1: none is 0, the highest is not the model's "
            f"{trained.n_features}, and the model does not record how its own counted. Say --first-index 0 or 1."
        )
    if trained is not None and first == 1 and X.shape[1] - 1 < trained.n_features:
        return 1, ("feature indices count from 1, as the model's do; if they count from 0, say --first-index 0",)
    return 1, ()


def _as_in_libsvm(X: Data, trained: Trained) -> tuple[Data, int]:
    """To a model that counts from 1, the index 0 is one more feature that was 0 throughout training."""
    uses_zero = bool((X.indices == 0).any())
    if not uses_zero or trained.first_index != 1:
        return X, 0 if uses_zero or trained.first_index == 0 else 1
    spare = max(X.shape[1], trained.n_features + 1)
    moved = sparse.csr_array((X.data, np.where(X.indices == 0, spare, X.indices), X.indptr), (X.shape[0], spare + 1))
    moved.sort_indices()
    return moved, 1


def _row_of(X: Data, entry: int) -> int:
    return int(np.searchsorted(X.indptr, entry, side="right"))
