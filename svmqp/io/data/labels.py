"""Labels, groups and categories: values that are told apart, and never pass through float64."""

import unicodedata

import numpy as np

from svmqp.arrays import Array, Index
from svmqp.errors import InvalidProblemError
from svmqp.io.data.column import GAP, Column, Kind
from svmqp.io.data.dataset import quoted
from svmqp.io.data.faults import ALIKE, Faults
from svmqp.resources import over_budget
from svmqp.results.models.categories import UNSEEN, Vocabulary, look_alikes, spelled

NO_VALUE = -2  # beside `UNSEEN`, the place of a gap


def composed(cells: Column) -> Column:
    """With one form for each accented letter of a category, however a system stores it."""
    if not cells.is_text:
        return cells
    return Column.of_levels(cells.values, [unicodedata.normalize("NFC", level) for level in cells.levels], cells.kind)


def settled(cells: Column, column: int, rule: str | None, faults: Faults, notes: list[str]) -> Column:
    """With its look-alikes merged into their commonest spelling, kept apart, or reported as a fault."""
    if not cells.is_text or rule == "keep":
        return cells
    (names, codes), title = cells.distinct(), faults.header.title(column)
    if not (sets := look_alikes(names)):
        return cells
    example = " and ".join(quoted(names[place]) for place in sets[0][:2])
    if rule is None:
        faults.add(ALIKE, column, f"column {title}: {example}")
        return cells
    counts, merged = np.bincount(codes[codes != GAP]), list(names)
    for places in sets:
        commonest = min(places, key=lambda place: (-counts[place], names[place]))
        for place in places:
            merged[place] = names[commonest]
    notes.append(f"column {title}: merged {len(sets)} set(s) of look-alikes, such as {example}")
    return Column.of_levels(codes, merged, cells.kind)


def matched(cells: Column, vocabulary: Vocabulary) -> Index:
    """Each cell's place in the vocabulary, `UNSEEN` or `NO_VALUE`. A word that it knows is no gap."""
    written = cells if cells.as_written is None or cells.kind is Kind.BOOLEAN else cells.as_written
    names, codes = written.distinct()
    places = np.array([*(vocabulary.place(name, not written.is_text) for name in names), NO_VALUE])[codes]
    return np.where(cells.missing & (places == UNSEEN), NO_VALUE, places)


def places_among(cells: Column, classes: Array, title: str) -> Index:
    return matched(cells, Vocabulary(list(map(spelled, classes.tolist())), classes.dtype.kind in "UO", title))


def text_array(names: list[str], codes: Index, title: str) -> Array:
    """NumPy gives every cell the width of the longest."""
    longest = max(names, key=len, default="")
    if reason := over_budget(len(longest) * (len(codes) + len(names)) / 2):
        raise InvalidProblemError(
            f"column {title} has a value of {len(longest):,} characters ({quoted(longest)}), and for "
            f"{len(codes):,} of that length {reason}. Is a quote left open?"
        )
    return np.array([*names, ""], str)[codes]
