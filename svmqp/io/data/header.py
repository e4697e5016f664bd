"""The columns of a table, as users name them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from svmqp.errors import InvalidProblemError
from svmqp.io.data.dataset import listed, quoted

MOST_NAMED = 100  # columns at fault in one message


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...] | None
    width: int
    usual_label: int | None = None  # by the format's own convention

    def key(self, column: int) -> str:
        """What the user calls the column: its name, or else its number."""
        return (self.names[column] or f"column {column + 1}") if self.names else str(column + 1)

    def title(self, column: int) -> str:
        return quoted(self.names[column]) if self.names and self.names[column] else str(column + 1)

    def titles(self, columns: Iterable[int]) -> str:
        return listed(map(self.title, columns), MOST_NAMED)

    def named(self, name: str) -> list[int]:
        """The columns of this name; failing that, those that differ only in case, spaces and underscores."""
        alike = self._by_spelling.get(_spelling(name), [])
        return [column for column in alike if self.key(column) == name] or alike

    @cached_property
    def _by_spelling(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for column in range(self.width if self.names else 0):
            found[_spelling(self.key(column))].append(column)
        return found


def _spelling(name: str) -> str:
    return re.sub(r"[\s_]+", " ", name.strip().casefold()).removeprefix("#").strip() or name.strip()


def position(header: Header, name: str) -> int:
    """The column with this name, or with this number (from 1, or from -1 at the end)."""
    found = header.named(name)
    if len(found) > 1:
        raise InvalidProblemError(f"columns {listed(c + 1 for c in found)} are all named {quoted(name)}; use a number.")
    if found:
        return found[0]
    if re.fullmatch(r"-?[1-9]\d{0,8}", name) and abs(number := int(name)) <= header.width:
        return number - 1 if number > 0 else header.width + number
    known = f"are {listed(map(header.title, range(header.width)))}," if header.names else "have no header, and are"
    raise InvalidProblemError(f"no column {quoted(name)}. The columns {known} numbered 1 to {header.width}.")


def without(header: Header, names: Iterable[str]) -> list[int]:
    """The other columns. Each of `names` is one column, or several with commas between them."""
    parts = (part for name in names for part in ([name] if header.named(name) else name.split(",")))
    return sorted(set(range(header.width)) - {position(header, part.strip()) for part in parts})


def by_name(header: Header, available: Sequence[int], names: Sequence[str]) -> list[int]:
    allowed = set(available)
    found = {name: [column for column in header.named(name) if column in allowed] for name in names}
    if absent := [name for name in names if not found[name]]:
        raise InvalidProblemError(
            f"the model needs the missing column(s) {listed(map(quoted, absent), MOST_NAMED)}. "
            f"The file has {listed(map(header.title, available))}."
        )
    if repeated := [name for name in names if len(found[name]) > 1]:
        raise InvalidProblemError(
            f"several columns are named {listed(map(quoted, repeated))}. --drop all but one, by number."
        )
    return [found[name][0] for name in names]
