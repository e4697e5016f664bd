"""What a reader is asked for, and what it returns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from svmqp._stored import Stored
from svmqp.arrays import Array, Data
from svmqp.results.models.encoding import Encoding
from svmqp.results.models.predictor import Predictor

LISTED = 8  # a message stays within a few terminal lines
QUOTED = 40


@dataclass(frozen=True, eq=False)
class Dataset(Stored):
    """What `load_data` read.

    Attributes
    ----------
    X : array or scipy.sparse.csr_array of shape (n, d)
        Sparse for LIBSVM text.
    y : array of shape (n,) or None
        None if the file has no labels.
    feature_names : tuple of str or None
        The names of the file's columns that make X. None if there is no header.
    label : str or None
        The label column's name, or its number in a table with no header.
    first_index : int
        The index that LIBSVM text gives to the first column of X.
    notes : tuple of str
        What the reader inferred or left out.
    groups : array of str of shape (n,), or None
        Each row's `qid` in LIBSVM text, or its cell in a table's group column.
    weights : array of shape (n,) or None
        Those of a table's column of weights, or those that an ARFF file gives its rows.
    encoding : Encoding or None
        With `categorical` or `impute`, how those columns became X.
    skipped : tuple of int
        The places, from 0, of the rows that `skip_missing` left out.
    serials : array of int of shape (n,), or None
        For a precomputed kernel in LIBSVM text, each line's `0:i`. X and y are in the order of these numbers.
    gaps : array of bool of shape (n, columns), or None
        The cells that were filled, if any were.
    """

    X: Data
    y: Array | None
    feature_names: tuple[str, ...] | None = None
    label: str | None = None
    first_index: int = 1
    notes: tuple[str, ...] = ()
    groups: Array | None = None
    weights: Array | None = None
    encoding: Encoding | None = None
    skipped: tuple[int, ...] = ()
    serials: Array | None = None
    gaps: Array | None = None
    _is_libsvm: bool = False

    @property
    def _counted_from(self) -> int | None:
        """Other formats say nothing of indices."""
        return self.first_index if self._is_libsvm else None


@dataclass(frozen=True, eq=False)
class Trained:
    """What a model knows of its training data, which new data has to match."""

    n_features: int
    feature_names: Sequence[str] | None = None
    label: str | None = None
    classes: Array | None = None
    first_index: int | None = None
    encoding: Encoding | None = None
    takes_gram: bool = False
    is_constant: bool = False  # a LIBSVM model with no vectors, which shows nothing of its width

    @classmethod
    def like(cls, data: Dataset) -> "Trained":
        width = data.X.shape[1] if data.encoding is None else len(data.encoding.categories)
        classes = np.unique(data.y) if data.y is not None and data.y.dtype.kind == "U" else None
        known = data._counted_from, data.encoding, data.serials is not None
        return cls(width, data.feature_names, data.label, classes, *known)

    @classmethod
    def of(cls, predictor: Predictor) -> "Trained":
        known = predictor.feature_names, predictor.label, predictor.classes, predictor.first_index, predictor.encoding
        takes_gram, is_constant = (
            predictor.kernel.traits.takes_gram,
            predictor.any_width and not len(predictor.model.support),
        )
        return cls(predictor.n_features, *known, takes_gram, is_constant)


@dataclass(frozen=True)
class ColumnOptions:
    """The arguments of `load_data` that concern the columns."""

    label: str | None
    drop: tuple[str, ...]
    labelled: bool
    header: bool | None
    decimal: str | None
    skip_missing: bool
    trained: Trained | None
    first_index: int | None = None
    group: str | None = None
    weights: str | None = None
    categorical: tuple[str, ...] = ()
    impute: bool = False
    numeric_label: bool = False
    precomputed: bool = False
    sheet: str | None = None
    keep: tuple[str, ...] = ()
    look_alikes: str | None = None
    arrays: tuple[str, ...] = ()

    @property
    def allows_gaps(self) -> bool:
        """In features."""
        if self.trained is None:
            return self.skip_missing or self.impute
        return self.skip_missing or (self.trained.encoding is not None and self.trained.encoding.fill is not None)

    @property
    def expects_gaps(self) -> bool:
        """Whether a row of new data with nothing in it still gets its line of output."""
        return self.trained is not None and bool(self.skip_missing or self.trained.encoding)


def quoted(text: str) -> str:
    """Text from a file, short and with its control characters escaped."""
    return repr(text if len(text) <= QUOTED else text[:QUOTED] + "...")


def listed(items: Iterable[object], most: int = LISTED) -> str:
    words = [str(item) for item in items]
    more = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + more
