"""From the columns of any table to a `Dataset`, or to one message that says everything that is in the way."""

import warnings
from dataclasses import replace

import numpy as np

from svmqp.arrays import Array, Data, Index, Vector
from svmqp.errors import InvalidProblemError
from svmqp.io.data.cells import is_missing, is_word
from svmqp.io.data.choice import Choice, choose
from svmqp.io.data.column import GAP, Column, Kind, numbers_column
from svmqp.io.data.conversion import Numbers, whole_if_possible
from svmqp.io.data.dataset import ColumnOptions, Dataset, listed, quoted
from svmqp.io.data.faults import EMPTY, MISSING, NEEDED, NEGATIVE, UNLABELLED, Faults
from svmqp.io.data.header import position
from svmqp.io.data.identifiers import is_identifier
from svmqp.io.data.labels import NO_VALUE, composed, matched, places_among, settled, text_array
from svmqp.io.data.table import Runs, Table, require_room, require_rows
from svmqp.results.models.categories import UNSEEN, are_codes, needs_verbatim, number_in, spelled
from svmqp.results.models.encoding import Encoding, about_unseen

CANNOT_SAY = "Delimited text cannot say"
MANY_LABELS = 20  # past this, numbers that seldom repeat are measurements, however they are spelled


def dataset_of(table: Table, request: ColumnOptions) -> Dataset:
    return Assembly(table, request, choose(table, request)).dataset()


class Assembly:
    """A category is held as its place among those of its column, and a gap as NaN, until the rows are settled."""

    def __init__(self, table: Table, request: ColumnOptions, choice: Choice) -> None:
        self._table, self._header, self._request, self._choice = table, table.header, request, choice
        self._known = request.trained.encoding if request.trained else None
        self._fills = self._known.fill is not None if self._known else request.impute and not request.trained
        named = (None if name is None else position(table.header, name) for name in (request.group, request.weights))
        self._group, self._weight = named
        self._stays_sparse = self._can_stay_sparse()
        whole = {choice.label, self._group, self._weight, *choice.categorical, *choice.suspects}
        numeric = [] if self._stays_sparse else [column for column in choice.features if column not in whole]
        if table.matrix is not None:
            require_room(table.matrix.shape[0] * (len(numeric) + len(whole)))
        self._n, self._runs, self._cells, lines, self._parsed = table.read(
            numeric, sorted(c for c in whole if c is not None)
        )
        require_rows(self._n)
        self._faults, self._notes = Faults(table.header, lines), list(choice.notes)
        self._numbers, self._is_skipped = (
            Numbers(self._faults, request.decimal),
            np.zeros(self._n, bool),
        )

    def dataset(self) -> Dataset:
        header, choice, features = self._header, self._choice, self._without_identifiers()
        y, groups, weights = self._labels(), self._groups(), self._weights()
        codes, names = self._codes([] if self._stays_sparse else features)
        self._faults.check([note for note in self._notes if CANNOT_SAY in note])
        notes = [*self._table.notes, *self._numbers.mark.verdict(), *self._notes]
        kept: Index | slice = slice(None)
        if len(skipped := np.flatnonzero(self._is_skipped)):
            if not len(kept := np.flatnonzero(~self._is_skipped)):
                raise InvalidProblemError("every row has a missing value. Leave the empty columns out with --drop.")
            lines = self._faults.lines
            places = f"row {listed(skipped + 1)}" if lines is None else f"line {listed(lines[skipped])}"
            notes.append(f"left out for a missing value: {places}")
        y, groups, weights = (None if part is None else part[kept] for part in (y, groups, weights))
        data = Dataset(
            self._table.matrix[kept][:, features] if self._stays_sparse else codes[kept],
            whole_if_possible(y) if y is not None and y.dtype.kind == "f" else y,
            tuple(map(header.key, features)) if header.names else None,
            None if choice.label is None else header.key(choice.label),
            notes=tuple(notes),
            groups=groups,
            weights=weights,
            skipped=tuple(skipped.tolist()),
        )
        return self._encoded(data, features, names) if self._fills or any(name is not None for name in names) else data

    def _can_stay_sparse(self) -> bool:
        table, choice = self._table, self._choice
        if table.matrix is None or choice.categorical or self._fills or self._known:
            return False
        return table.worded.isdisjoint(choice.features) and bool(np.isfinite(table.matrix.data).all())

    def _without_identifiers(self) -> list[int]:
        header, features = self._header, self._choice.features
        found = sorted(
            column
            for column in self._choice.suspects
            if is_identifier(header.names[column] if header.names else None, self._cells[column])
        )
        if found and len(found) == len(features):
            raise InvalidProblemError(
                f"column {header.titles(found)} is an identifier, and there is no other feature. --keep uses it."
            )
        for column in found:
            name = quoted(header.key(column))
            self._notes.append(f"{name} looks like an identifier, and is left out; --keep {name} makes it a feature")
        return [column for column in features if column not in found]

    def _note_gaps(self, column: int, is_gap: Array, can_fill: bool = False) -> None:
        """They are filled later, or their rows are skipped, or they are a fault."""
        if not is_gap.any() or (can_fill and self._fills):
            return
        if self._request.skip_missing:
            self._is_skipped |= is_gap
            return
        fault = UNLABELLED if not can_fill else NEEDED if self._request.trained else MISSING
        for offset, run in self._runs_of(column).items():
            self._faults.add_cells(fault, column, run, np.flatnonzero(is_gap[offset : offset + len(run)]), offset)

    def _runs_of(self, column: int) -> Runs:
        return {0: self._cells[column]} if column in self._cells else self._runs[column]

    def _as_numbers(self, column: int) -> Vector:
        values = np.empty(self._n)
        self._numbers.fill(values, self._runs_of(column), column, self._request.trained is None)
        self._note_gaps(column, np.isnan(values))
        return values

    def _as_text(self, column: int, cells: Column) -> Array:
        self._note_gaps(column, cells.missing)
        return text_array(*cells.distinct(), self._header.title(column))

    def _labels(self) -> Array | None:
        """Numbers if they are, and text otherwise. New data may leave its label column empty."""
        column, trained = self._choice.label, self._request.trained
        if column is None or (trained and self._cells[column].missing.all()):
            return None
        cells, classes = self._cells[column], trained.classes if trained else None
        if classes is not None and (labels := self._as_classes(column, cells, classes)) is not None:
            return labels
        if cells.is_text and not self._spells_numbers(cells):
            rule = "keep" if trained or self._request.numeric_label else self._request.look_alikes
            self._note_gap_words(column)
            return self._as_text(column, settled(cells, column, rule, self._faults, self._notes))
        if cells.is_text and None not in (numbers := list(map(number_in, cells.levels))):
            cells = numbers_column([*numbers, None]).rows(cells.values)
        if self._request.numeric_label or cells.kind is Kind.FLOAT or cells.is_text:
            return self._as_numbers(column)
        if cells.kind is Kind.BOOLEAN or cells.values.dtype == object:
            return self._as_text(column, cells)
        self._note_gaps(column, cells.missing)
        fits = cells.values.max() <= np.iinfo(np.int64).max
        return cells.values.astype(np.int64) if fits else cells.values

    def _spells_numbers(self, cells: Column) -> bool:
        """Classes such as 007, or 250.0 beside 250.00, are text. So is one that a typed file calls NA."""
        names = cells.distinct()[0]
        if any(map(is_word, names)):
            return False
        if self._request.numeric_label or len(cells) < 2 * len(names) > 2 * MANY_LABELS:
            return True
        has_fractions = cells.kind is Kind.NOMINAL and not all(isinstance(number_in(name), int) for name in names)
        return not (has_fractions or are_codes(names) or any(map(is_missing, names)))

    def _as_classes(self, column: int, cells: Column, classes: Array) -> Array | None:
        """As the model spells them. None if it has numbers, and these are not all among them."""
        places = places_among(cells, classes, f"column {self._header.title(column)}")
        if not (is_unseen := places == UNSEEN).any():
            self._note_gaps(column, places == NO_VALUE)
            return classes[np.maximum(places, 0)]
        if classes.dtype.kind not in "UO":
            return None
        self._note_gaps(column, places == NO_VALUE)
        names, codes = cells.distinct()
        codes = np.where(is_unseen, codes, len(names) + np.maximum(places, 0))
        return text_array([*names, *map(spelled, classes.tolist())], codes, self._header.title(column))

    def _groups(self) -> Array | None:
        return None if self._group is None else self._as_text(self._group, self._cells[self._group])

    def _weights(self) -> Vector | None:
        if self._weight is None:
            return self._table.weights
        values = self._as_numbers(self._weight)
        self._faults.add_cells(NEGATIVE, self._weight, self._cells[self._weight], np.flatnonzero(values < 0))
        return values

    def _codes(self, features: list[int]) -> tuple[Array, list[list[str] | None]]:
        """Rows × features, and the categories that each column's codes number."""
        numeric = [place for place, column in enumerate(features) if column in self._runs]
        is_parsed = self._parsed is not None and len(numeric) == len(features)
        codes: Array = self._parsed if self._parsed is not None and is_parsed else np.empty((self._n, len(features)))
        if self._parsed is not None and not is_parsed:
            codes[:, numeric] = self._parsed
        names = [self._feature(column, place, codes[:, place]) for place, column in enumerate(features)]
        if self._parsed is not None and numeric:
            is_from_parser = np.ones(self._n, bool)
            for offset, run in self._runs[features[numeric[0]]].items():
                is_from_parser[offset : offset + len(run)] = False
            self._numbers.observe_parsed(self._parsed, is_from_parser, list(self._runs))
        if (gaps := np.isnan(codes)).any():
            for place in np.flatnonzero(gaps.any(axis=0)).tolist():
                self._note_gaps(column := features[place], gaps[:, place], can_fill=True)
                if self._fills and self._known is None and gaps[:, place].all():
                    self._faults.add(EMPTY, column, f"column {self._header.title(column)}")
        return codes, names

    def _feature(self, column: int, place: int, out: Vector) -> list[str] | None:
        """Fills in its numbers or its codes. It returns the categories that those number."""
        if column not in self._choice.categorical:
            self._numbers.fill(out, self._runs_of(column), column, self._request.trained is None)
            return None
        if self._known is not None:
            out[:] = self._known_codes(column, place)
            return list(self._known.categories[place] or ())
        cells = settled(composed(self._cells[column]), column, self._request.look_alikes, self._faults, self._notes)
        names, codes = cells.distinct()
        out[:] = np.where(codes == GAP, np.nan, codes)
        self._note_gap_words(column)
        return names

    def _known_codes(self, column: int, place: int) -> Vector:
        """A word such as NA is a gap unless the model has it, since a model fitted on delimited text took it so."""
        assert self._known is not None
        cells, title = self._cells[column], self._header.title(column)
        places = matched(cells, self._known._vocabulary(place, f"column {title}"))
        names, codes = (cells if cells.as_written is None else cells.as_written).distinct()
        is_gap = (places == NO_VALUE) | ((places == UNSEEN) & np.array([*map(is_missing, names), True])[codes])
        if len(unseen := np.unique(codes[(places == UNSEEN) & ~is_gap])):
            warnings.warn(about_unseen(sorted(names[code] for code in unseen), title), stacklevel=2)
        if len(rows := np.flatnonzero(cells.missing & ~is_gap)):
            self._notes.append(
                f"column {title}: {quoted(cells.cell(rows[0]))} is read as the model's category. "
                f"{CANNOT_SAY} whether it is a missing value"
            )
        return np.where(is_gap, np.nan, places)

    def _note_gap_words(self, column: int) -> None:
        cells = self._cells[column]
        if cells.holds_words and cells.as_written is not None:
            words = [word for word in cells.as_written.distinct()[0] if word and is_missing(word)]
            self._notes += [
                f"column {self._header.title(column)}: {listed(map(quoted, words))} is read as a missing value. "
                f"{CANNOT_SAY} that it is a category, as Parquet, ARFF and .xlsx can"
            ] * bool(words)

    def _encoded(self, data: Dataset, features: list[int], names: list[list[str] | None]) -> Dataset:
        """With the features that the categories make, and with the gaps filled."""
        codes, gaps, notes = data.X, np.isnan(data.X), list(data.notes)
        encoding = self._known or self._encoding(codes, features, names, notes)
        if gaps.any():
            where = listed(self._header.title(features[place]) for place in np.flatnonzero(gaps.any(axis=0)))
            notes.append(f"{gaps.sum()} missing value(s) filled with the training median or commonest value: {where}")
        X: Data = encoding._features(codes)
        return replace(data, X=X, notes=tuple(notes), encoding=encoding, gaps=gaps if gaps.any() else None)

    def _encoding(self, codes: Array, features: list[int], names: list[list[str] | None], notes: list[str]) -> Encoding:
        """It numbers the codes anew, by the sorted categories of the rows that are kept."""
        categories, fill, verbatim = list[tuple[str, ...] | None](), [], []
        for place, (column, every, values) in enumerate(zip(features, names, codes.T, strict=True)):
            if not (is_filled := ~np.isnan(values)).any():
                self._faults.add(EMPTY, column, f"column {self._header.title(column)}")
            elif every is None:
                categories.append(None)
                fill.append(np.median(values[is_filled]))
            else:
                used = sorted(np.unique(given := values[is_filled].astype(np.intp)).tolist(), key=every.__getitem__)
                numbers = np.empty(len(every), np.intp)
                numbers[used] = np.arange(len(used))
                values[is_filled] = numbers[given]
                categories.append(known := tuple(every[code] for code in used))
                fill.append(np.bincount(numbers[given]).argmax())  # of several, the one that sorts first
                verbatim += [place] * needs_verbatim(known, self._cells[column].is_text)
                notes.append(f"column {self._header.title(column)} has {len(known)} categories")
        self._faults.check()
        return Encoding(tuple(categories), np.array(fill, float) if self._fills else None, tuple(verbatim))
