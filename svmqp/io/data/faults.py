"""The cells of a table that cannot be used, gathered into one message."""

from dataclasses import dataclass, field

from svmqp.errors import InvalidProblemError
from svmqp.io.data.dataset import LISTED

Kind = tuple[str, str]  # what is wrong, and the way out

TEXT = "is text, not a number", "Correct it, or in training name the column with --categorical or --drop."
THOUSANDS = "has a thousands separator", "Save the numbers without thousands separators."
INFINITE = "is infinite", "Give it a finite value, delete the row, or leave the column out with --drop."
NEGATIVE = "is a negative weight", "A weight is 0 or more."
MISSING = "is a missing value", "Fill gaps with --impute, or leave out rows with --skip-missing or columns with --drop."
NEEDED = "is a missing value", "Fill it in, pass over such rows with --skip-missing, or fit the model with --impute."
UNLABELLED = "is a missing value", "Fill it in, or leave such rows out with --skip-missing."


@dataclass
class Faults:
    """The first faulty cell of each kind in each column, and how many there are."""

    found: dict[tuple[Kind, int], tuple[str, int]] = field(default_factory=dict)

    def add(self, kind: Kind, column: int, description: str) -> None:
        first, count = self.found.get((kind, column), (description, 0))
        self.found[kind, column] = first, count + 1

    def check(self) -> None:
        lines = []
        for kind in (TEXT, THOUSANDS, INFINITE, NEGATIVE, MISSING, NEEDED, UNLABELLED):
            cells = [cell for (its_kind, _), cell in self.found.items() if its_kind == kind]
            for first, count in cells[:LISTED]:
                lines.append(f"  {first} {kind[0]}" + (f" ({count} such rows)" if count > 1 else ""))
            if len(cells) > LISTED:
                lines.append(f"  and so in {len(cells) - LISTED} more columns")
            if cells:
                lines.append(f"    {kind[1]}")
        if lines:
            raise InvalidProblemError("\n".join(["some cells cannot be used.", *lines]))
