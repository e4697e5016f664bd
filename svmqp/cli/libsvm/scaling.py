"""`svm-scale`: each feature from its range to [lower, upper]. An absent entry counts as 0, and nothing is clipped."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

from svmqp.arrays import Array, Data, Index
from svmqp.cli.libsvm.flags import check_output, number, output, parsed
from svmqp.cli.output import note
from svmqp.errors import InvalidProblemError
from svmqp.io.data import load_libsvm
from svmqp.io.data.dataset import listed
from svmqp.io.data.gram import looks_like_gram

USAGE = "svm-scale [FLAGS] DATA_FILE"
BATCH_VALUES = 2**20
LARGEST_FILE = 2**28  # bytes of a file of ranges: about five million features


class Map(NamedTuple):
    """From [least, most] to [lower, upper]. The first two may have a value for each feature."""

    lower: float
    upper: float
    least: Array
    most: Array

    def __call__(self, values: Array) -> Array:
        with np.errstate(all="ignore"):
            inside = self.lower + (self.upper - self.lower) * (values - self.least) / (self.most - self.least)
        return np.where(values == self.least, self.lower, np.where(values == self.most, self.upper, inside))


@dataclass(frozen=True)
class Ranges:
    """`indices` are those of the features that vary, as the file numbers them. The others are left out."""

    indices: Index
    features: Map
    labels: Map | None


def run(words: list[str]) -> None:
    flags, (source,) = parsed(words, {"-l": 1, "-u": 1, "-y": 2, "-s": 1, "-r": 1}, (1,), USAGE)
    given = {"-l": ["-1"], "-u": ["1"]} | dict(flags)
    limits = _limits("-l and -u", number("-l", given["-l"][0]), number("-u", given["-u"][0]))
    y_limits = _limits("-y", *(number("-y", text) for text in given["-y"])) if "-y" in given else None
    if "-s" in given and "-r" in given:
        raise InvalidProblemError("give -s or -r, not both.")
    if "-s" in given:
        check_output(given["-s"][0], source)
    data = load_libsvm(source)
    X, y = data.X, np.asarray(data.y, float)  # with index j in column j
    X = sparse.csr_array((X.data, X.indices + data.first_index, X.indptr), (len(y), X.shape[1] + data.first_index))
    if data.groups is not None or (data.first_index == 0 and looks_like_gram(X)):
        raise InvalidProblemError(f"{source} has a qid or is a precomputed kernel, which scaling would spoil.")
    ranges = _measured(X, limits, None if y_limits is None else Map(*y_limits, y.min(), y.max()))
    if "-r" in given:
        restored = _read(given["-r"][0])
        if (unknown := np.setdiff1d(np.unique(X.indices), restored.indices)).size:
            note(f"warning: {given['-r'][0]} has no range for the feature(s) {listed(unknown)}, which are left out")
        ranges = replace(restored, labels=restored.labels or ranges.labels)
    elif not len(ranges.indices):
        note("warning: every feature is constant, so none is left. Scale new rows by the training ranges, with -r")
    if "-s" in given:
        with output(given["-s"][0]) as stream:
            stream.write(_text(ranges).encode())
    written = _print_scaled(X, y if ranges.labels is None else ranges.labels(y), ranges)
    if written > X.nnz:
        note(f"warning: scaling has made {written} nonzeros of {X.nnz}. With features that are not negative, use -l 0")


def _limits(flags: str, lower: float, upper: float) -> tuple[float, float]:
    if not lower < upper:
        raise InvalidProblemError(f"{flags}: the lower limit {lower:g} must be below the upper, {upper:g}.")
    return lower, upper


def _columns(X: Data, indices: Index) -> Data:
    """Those of these indices, in memory that does not depend on how large an index is."""
    entries = X.tocoo()
    kept = np.isin(entries.col, indices)
    places = entries.row[kept], np.searchsorted(indices, entries.col[kept])
    return sparse.csr_array((entries.data[kept], places), shape=(X.shape[0], len(indices)))


def _measured(X: Data, limits: tuple[float, float], labels: Map | None) -> Ranges:
    indices = np.unique(X.indices)
    used = _columns(X, indices)
    least, most = (np.ravel(end(axis=0).toarray()) if len(indices) else np.empty(0) for end in (used.min, used.max))
    varies = least < most
    return Ranges(indices[varies], Map(*limits, least[varies], most[varies]), labels)


def _print_scaled(X: Data, y: Array, ranges: Ranges) -> int:
    """Returns the number of entries."""
    X, step, written = _columns(X, ranges.indices), BATCH_VALUES // (len(ranges.indices) + 1) + 1, 0
    for top in range(0, len(y), step):
        lines = []
        for label, row in zip(
            y[top : top + step].tolist(), ranges.features(X[top : top + step].toarray()), strict=True
        ):
            entries = zip(ranges.indices[row != 0].tolist(), row[row != 0].tolist(), strict=True)
            lines.append(f"{label:.17g} " + "".join(f"{index}:{value:g} " for index, value in entries))
            written += int(np.count_nonzero(row))
        print("\n".join(lines))
    return written


def _text(ranges: Ranges) -> str:
    def line(*values: float) -> str:
        return " ".join(f"{value:.17g}" for value in values) + "\n"

    x, y = ranges.features, ranges.labels
    labels = "" if y is None else f"y\n{line(y.lower, y.upper)}{line(float(y.least), float(y.most))}"
    return f"{labels}x\n{line(x.lower, x.upper)}" + "".join(map(line, ranges.indices, x.least, x.most))


def _read(name: str) -> Ranges:
    if Path(name).stat().st_size > LARGEST_FILE:
        raise InvalidProblemError(f"{name} is past the limit of {LARGEST_FILE:,} bytes for a file of ranges.")
    try:
        words, labels = Path(name).read_text("utf-8-sig").split(), None
        if words[0] == "y":
            lower, upper, least, most = map(float, words[1:5])
            words, labels = words[5:], Map(lower, upper, np.array(least), np.array(most))
        table = np.array(words[3:], float).reshape(-1, 3)
        table = table[np.argsort(table[:, 0])]
        indices, limits = table[:, 0], [float(words[1]), float(words[2])]
        is_finite = np.isfinite(table).all() and all(map(math.isfinite, [*limits, *(labels or ())]))
        if (
            words[0] != "x"
            or not is_finite
            or (indices % 1).any()
            or (np.diff(indices, prepend=-1) < 1).any()
            or indices.max(initial=0) > 2**31
        ):
            raise ValueError
    except (ValueError, IndexError):
        raise InvalidProblemError(
            f"{name} is not a file of ranges from -s: it needs a line x, the two limits, and then lines of an index, "
            "its least value and its largest."
        ) from None
    table = table[table[:, 1] != table[:, 2]]
    return Ranges(table[:, 0].astype(np.intp), Map(limits[0], limits[1], table[:, 1], table[:, 2]), labels)
