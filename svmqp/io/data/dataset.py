"""What a reader is asked for, and what it returns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from svmqp.arrays import Array, Data

LISTED = 8  # a message stays within a few terminal lines
QUOTED = 40


@dataclass(frozen=True, eq=False)
class Dataset:
    """What `load_data` read.

    Attributes
    ----------
    X : array or scipy.sparse.csr_array of shape (n, d)
        Sparse for LIBSVM text.
    y : array of shape (n,) or None
        None if the file has no labels.
    feature_names : tuple of str or None
        None if there is no header.
    label : str or None
        The label column's name, or its number in a table with no header.
    first_index : int
        The index that LIBSVM text gives to the first column of X.
    notes : tuple of str
        What the reader inferred or left out.
    groups : array of str of shape (n,), or None
        For ranking: each row's `qid` in LIBSVM text, or its cell in a table's group column.
    """

    X: Data
    y: Array | None
    feature_names: tuple[str, ...] | None = None
    label: str | None = None
    first_index: int = 1
    notes: tuple[str, ...] = ()
    groups: Array | None = None


@dataclass(frozen=True, eq=False)
class Trained:
    """What a model knows of its training data, which new data has to match."""

    n_features: int
    feature_names: Sequence[str] | None = None
    label: str | None = None
    classes: Array | None = None
    first_index: int | None = None

    @classmethod
    def like(cls, data: Dataset) -> "Trained":
        return cls(data.X.shape[1], data.feature_names, data.label, first_index=data.first_index)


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


def quoted(text: str) -> str:
    """Text from a file, short and with its control characters escaped."""
    return repr(text if len(text) <= QUOTED else text[:QUOTED] + "...")


def listed(items: Iterable[object]) -> str:
    words = [str(item) for item in items]
    more = f" and {len(words) - LISTED} more" if len(words) > LISTED else ""
    return ", ".join(words[:LISTED]) + more
