"""All that is wrong with the cells of a table, gathered into one message."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from svmqp.arrays import Index
from svmqp.errors import InvalidProblemError
from svmqp.io.data.column import Column
from svmqp.io.data.dataset import LISTED, quoted
from svmqp.io.data.header import Header

Fault = tuple[str, str]  # what is wrong, and the way out
TEXT = "is text, not a number", "Correct it, or in training name the column with --categorical or --drop."
THOUSANDS = "has a thousands separator", "Save the numbers without thousands separators."
INFINITE = "is infinite", "Give it a finite value, delete the row, or leave the column out with --drop."
NEGATIVE = "is a negative weight", "A weight is 0 or more."
MISSING = "is a missing value", "Fill gaps with --impute, or leave out rows with --skip-missing or columns with --drop."
NEEDED = "is a missing value", "Fill it in, pass over such rows with --skip-missing, or fit the model with --impute."
UNLABELLED = "is a missing value", "Fill it in, or leave such rows out with --skip-missing."
EMPTY = "has no value to fill its gaps with", "Leave such columns out with --drop."
ROUNDED = "cannot be a feature", "Or name the column with --categorical or --drop."
ALIKE = (
    "differ only in letter case, spacing or the form of a character",
    "Say --look-alikes merge if they are one, or --look-alikes keep if they are not.",
)
ORDER = TEXT, THOUSANDS, INFINITE, NEGATIVE, MISSING, NEEDED, UNLABELLED, EMPTY, ROUNDED, ALIKE


@dataclass
class Faults:
    """The first instance of each fault in each column, and how many rows have it."""

    header: Header
    lines: Index | None
    found: dict[tuple[Fault, int], tuple[str, int]] = field(default_factory=dict)

    def place(self, column: int, row: int) -> str:
        line = "" if self.lines is None else f" (line {self.lines[row]})"
        return f"row {row + 1}{line}, column {self.header.title(column)}"

    def add_cells(self, fault: Fault, column: int, cells: Column, rows: Index, offset: int = 0) -> None:
        """`cells` begin at the table's row `offset`."""
        if len(rows):
            self.add(fault, column, f"{self.place(column, offset + rows[0])}: {quoted(cells.cell(rows[0]))}", len(rows))

    def add(self, fault: Fault, column: int, description: str, rows: int = 1) -> None:
        first, count = self.found.get((fault, column), (description, 0))
        self.found[fault, column] = first, count + rows

    def check(self, notes: Sequence[str] = ()) -> None:
        lines = []
        for fault in ORDER:
            columns = sorted(column for its_fault, column in self.found if its_fault == fault)
            for first, count in (self.found[fault, column] for column in columns[:LISTED]):
                lines.append(f"  {first} {fault[0]}" + (f" ({count} such rows)" if count > 1 else ""))
            if more := columns[LISTED:]:
                lines.append(f"  and so in {len(more)} more columns: {self.header.titles(more)}")
            if columns:
                lines.append(f"    {fault[1]}")
        if lines:
            raise InvalidProblemError(
                "\n".join(["some cells cannot be used.", *lines, *(f"Note: {note}." for note in notes)])
            )
