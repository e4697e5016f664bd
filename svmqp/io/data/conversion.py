"""The numbers in a column, whatever its type."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from svmqp.arrays import Array, Vector
from svmqp.io.data.cells import GROUPED, DecimalMark, is_missing, is_word, numbers
from svmqp.io.data.column import Column, Kind
from svmqp.io.data.faults import INFINITE, ROUNDED, TEXT, THOUSANDS, Fault, Faults
from svmqp.io.data.table import Runs
from svmqp.results.models.categories import TRUTHS, number_in
from svmqp.validation import EXACT_INTEGERS, rounding_fault


class Numbers:
    """Converts columns, and reports the cells that are neither numbers nor gaps."""

    def __init__(self, faults: Faults, decimal: str | None) -> None:
        self.faults, self.mark = faults, DecimalMark(decimal)

    def fill(self, out: Vector, runs: Runs, column: int, is_training: bool) -> None:
        """With NaN for a gap. Among numbers, a word such as NA is one in any format."""
        largest = 0.0
        for offset, run in runs.items():
            out[offset : offset + len(run)] = values = self._of_run(run, column, offset)
            largest = np.fmax.reduce(np.abs(values), initial=largest)
        if is_training and largest >= EXACT_INTEGERS:
            self._require_unrounded(runs, column, out)

    def observe_parsed(self, parsed: Array, rows: Array, columns: Sequence[int]) -> None:
        """A parser took the numbers in these rows, so their fractions were written with a point."""
        if "," in self.mark.first or self.mark.stated == ",":
            is_fraction = (np.floor(parsed) < parsed) & rows[:, None]
            row, place = divmod(int(is_fraction.argmax()), len(columns))
            if is_fraction.any():
                self.mark.observe([f"{parsed[row, place]:f}"], lambda _: self.faults.place(columns[place], row))

    def _require_unrounded(self, runs: Runs, column: int, values: Vector) -> None:
        given = [number_in(name) for run in runs.values() if run.kind is not Kind.FLOAT for name in run.distinct()[0]]
        whole = [number for number in given if isinstance(number, int) and abs(number) < 10**300]
        if fault := rounding_fault(whole + [int(value) for value in values[np.abs(values) < EXACT_INTEGERS][:1]]):
            self.faults.add(ROUNDED, column, f"column {self.faults.header.title(column)} has {fault}: it")

    def _of_run(self, run: Column, column: int, offset: int) -> Vector:
        if run.is_text:
            return self._of_text(run, column, offset)
        if run.as_written is not None:
            self._observe(run.as_written, column, offset)
        values = run.values.astype(float, copy=False)
        values = np.where(run.missing, np.nan, values) if run.missing.any() else values
        self.faults.add_cells(INFINITE, column, run, np.flatnonzero(np.isinf(values)), offset)
        return values

    def _of_text(self, run: Column, column: int, offset: int) -> Vector:
        levels, by_fault = run.levels, defaultdict[Fault, list[int]](list)
        values = numbers(levels)
        if np.isnan(values).all() and all(level.lower() in TRUTHS or is_missing(level) for level in levels):
            values = np.array([TRUTHS.get(level.lower(), np.nan) for level in levels], float)
        self._observe(run, column, offset)
        for place in np.flatnonzero(~np.isfinite(values)).tolist():
            if not is_missing(cell := levels[place]):
                by_fault[TEXT if is_word(cell) else THOUSANDS if GROUPED.fullmatch(cell) else INFINITE].append(place)
                values[place] = 0
        for fault, places in by_fault.items():
            self.faults.add_cells(fault, column, run, np.flatnonzero(np.isin(run.values, places)), offset)
        return np.append(values, np.nan)[run.values]

    def _observe(self, text: Column, column: int, offset: int) -> None:
        self.mark.observe(
            text.levels, lambda level: self.faults.place(column, offset + (text.values == level).argmax())
        )


def whole_if_possible(values: Vector) -> Array:
    whole = np.all((values == np.rint(values)) & (np.abs(values) < EXACT_INTEGERS))
    return values.astype(np.int64) if whole else values
