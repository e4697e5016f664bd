"""Decide which column of a table is the label and which are the features."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from svmqp.arrays import Array
from svmqp.errors import InvalidProblemError
from svmqp.io.data.cells import is_number, is_word, numbers
from svmqp.io.data.dataset import ColumnOptions, Trained, listed, quoted

LABEL_NAMES = ({"label", "labels", "class", "target"}, {"y"})  # "y" comes second: it may be a coordinate
# "id" must be a word of its own, which a capital also makes it, or follow one of the usual nouns: "acid" is no name.
IDENTIFIER = re.compile(
    r"(?i:|#|index|unnamed: 0|uuid|guid|(?:.*[ _.-])?id(?:[ _.-]?(?:no|num|number))?|id[ _.-].*)|.*[a-z0-9](?:ID|Id)"
    r"|(?i:(?:sample|subject|patient|user|customer|client|passenger|record|row|case|item|order|obs)[ _.-]?(?:id|no))"
)
Sample = Sequence[Sequence[str]]  # the first cells of each column


@dataclass(frozen=True)
class Columns:
    names: tuple[str, ...] | None
    width: int
    nominal: frozenset[int] = frozenset()  # those that the file declares to hold categories
    usual_label: int | None = None  # by the format's own convention

    def key(self, column: int) -> str:
        """What the user calls the column: its name, or else its number."""
        return (self.names[column] or f"column {column + 1}") if self.names else str(column + 1)

    def title(self, column: int) -> str:
        return quoted(self.names[column]) if self.names and self.names[column] else str(column + 1)

    def titles(self, columns: Iterable[int]) -> str:
        return listed(map(self.title, columns))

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


@dataclass(frozen=True)
class Choice:
    features: list[int]
    label: int | None
    notes: list[str]
    categorical: frozenset[int] = frozenset()


def _spelling(name: str) -> str:
    return re.sub(r"[\s_]+", " ", name.strip().casefold()).removeprefix("#").strip() or name.strip()


def position(columns: Columns, name: str) -> int:
    """The column with this name, or with this number (from 1, or from -1 at the end)."""
    found = columns.named(name)
    if len(found) > 1:
        raise InvalidProblemError(f"columns {listed(c + 1 for c in found)} are all named {quoted(name)}; use a number.")
    if found:
        return found[0]
    if re.fullmatch(r"-?[1-9]\d{0,8}", name) and abs(number := int(name)) <= columns.width:
        return number - 1 if number > 0 else columns.width + number
    known = f"are {columns.titles(range(columns.width))}," if columns.names else "have no header, and are"
    raise InvalidProblemError(f"no column {quoted(name)}. The columns {known} numbered 1 to {columns.width}.")


def without(columns: Columns, names: Iterable[str]) -> list[int]:
    """The other columns. Each of `names` is one column, or several with commas between them."""
    parts = (part for name in names for part in ([name] if columns.named(name) else name.split(",")))
    return sorted(set(range(columns.width)) - {position(columns, part.strip()) for part in parts})


def by_name(columns: Columns, available: Sequence[int], names: Sequence[str]) -> list[int]:
    allowed = set(available)
    found = {name: [column for column in columns.named(name) if column in allowed] for name in names}
    if absent := [name for name in names if not found[name]]:
        raise InvalidProblemError(
            f"the model needs the missing column(s) {listed(map(quoted, absent))}. "
            f"The file has {columns.titles(available)}."
        )
    if repeated := [name for name in names if len(found[name]) > 1]:
        raise InvalidProblemError(f"several columns are named {quoted(repeated[0])}. --drop all but one, by number.")
    return [found[name][0] for name in names]


def is_text(cells: Sequence[str]) -> bool:
    return sum(map(is_word, cells)) > sum(map(is_number, cells))


def choose(columns: Columns, sample: Sample, request: ColumnOptions) -> Choice:
    kept = without(columns, (*request.drop, *filter(None, (request.group, request.weights))))
    label = None if request.label is None else position(columns, request.label)
    if label is not None and label not in kept:
        raise InvalidProblemError(
            f"column {quoted(str(request.label))} is both the label and dropped, or the group or the weights."
        )
    if request.trained is None:
        choice = _for_training(columns, sample, kept, label, request)
        return replace(choice, categorical=_categorical(columns, sample, choice, request))
    if columns.names and request.trained.feature_names:
        choice = _matched_by_name(columns, kept, label, request.trained)
    else:
        choice = _matched_by_order(columns, sample, kept, label, request.trained)
    known = request.trained.encoding.categories if request.trained.encoding else ()
    return replace(choice, categorical=frozenset(c for c, names in zip(choice.features, known, strict=False) if names))


def _named_categorical(columns: Columns, request: ColumnOptions) -> set[int]:
    names = [",".join(part for part in name.split(",") if part.strip() != "auto") for name in request.categorical]
    return set(range(columns.width)) - set(without(columns, filter(None, names)))


def _is_automatic(request: ColumnOptions) -> bool:
    return any(part.strip() == "auto" for name in request.categorical for part in name.split(","))


def _categorical(columns: Columns, sample: Sample, choice: Choice, request: ColumnOptions) -> frozenset[int]:
    named = _named_categorical(columns, request)
    if strays := sorted(named - set(choice.features)):
        raise InvalidProblemError(f"--categorical names column {columns.title(strays[0])}, which is not a feature.")
    if _is_automatic(request):
        named |= {column for column in choice.features if column in columns.nominal or is_text(sample[column])}
    return frozenset(named)


def _for_training(
    columns: Columns, sample: Sample, kept: list[int], label: int | None, request: ColumnOptions
) -> Choice:
    notes, labelled = [], request.labelled
    if label is None and labelled and len(kept) > 1:
        named = _named_categorical(columns, request)
        label, reason = _likely_label(columns, sample, [c for c in kept if c not in named] or kept, request)
        notes.append(f"the label is column {columns.title(label)} ({reason}); --label chooses another")
    elif label is None and not labelled:
        notes.append("every column is a feature; --label or --drop sets one aside")
    features = [column for column in kept if column != label]
    if not features or (labelled and label is None):
        raise InvalidProblemError(
            f"only {len(kept)} column(s) to use, where a label and a feature are needed. "
            "Fields are separated by commas, semicolons, tabs, bars or spaces."
        )
    if repeated := [name for name, count in Counter(map(columns.key, features)).items() if count > 1]:
        raise InvalidProblemError(f"several columns are named {quoted(repeated[0])}. Rename or --drop one, by number.")
    for column in features:
        cells = sample[column]
        if columns.names and IDENTIFIER.fullmatch(columns.names[column]) and len(set(cells)) == len(cells):
            name = quoted(columns.key(column))
            notes.append(f"{name} looks like an identifier but is used as a feature; --drop {name} leaves it out")
    return Choice(features, label, notes)


def _likely_label(columns: Columns, sample: Sample, kept: list[int], request: ColumnOptions) -> tuple[int, str]:
    text = [column for column in kept if is_text(sample[column])]
    named = [[column for column in kept if columns.key(column).lower() in names] for names in LABEL_NAMES]
    if len(named[0]) == 1:
        return named[0][0], "by its name"
    if columns.usual_label in kept:
        return columns.usual_label, "the last"
    if _is_automatic(request):  # then text is no sign of the label, unless it is at an end
        ends = [column for column in (kept[-1], kept[0]) if column in text and not request.numeric_label]
        ends = [column for column in ends if len(set(sample[column])) < len(sample[column])]  # else it names the rows
        if ends and not (len(named[1]) == 1 and not columns.named("x")):
            return ends[0], f"the {'last' if ends[0] == kept[-1] else 'first'}, which holds text"
        kept, text = [column for column in kept if column not in text] or kept, []
    if len(text) > 1:
        raise InvalidProblemError(
            f"columns {columns.titles(text)} all hold text, and features must be numbers. Name the label with --label; "
            "encode the others with --categorical auto, or leave them out with --drop."
        )
    if text:
        return text[0], "the only text column"
    if len(named[1]) == 1 and not columns.named("x"):
        return named[1][0], "by its name"
    return kept[-1], "the last" if not request.categorical else "the last that is not categorical"


def _matched_by_name(columns: Columns, kept: list[int], label: int | None, trained: Trained) -> Choice:
    features = by_name(columns, [column for column in kept if column != label], trained.feature_names or ())
    unused = sorted(set(kept) - set(features))
    if label is None and trained.label is not None:
        label = next((column for column in columns.named(trained.label) if column in unused), None)
    unused = [column for column in unused if column != label]
    return Choice(features, label, [f"not used by the model: column {columns.titles(unused)}"] if unused else [])


def _matched_by_order(columns: Columns, sample: Sample, kept: list[int], label: int | None, trained: Trained) -> Choice:
    notes = ["the file has no header, so columns are matched by their order"] if trained.feature_names else []
    named = [column for column in kept if columns.key(column).lower() in LABEL_NAMES[0]]
    if label is None and trained.is_constant:
        label = named[0] if len(named) == 1 else None
    elif label is None and len(kept) == trained.n_features + 1:
        label = _surplus_label(columns, sample, kept, trained)
        notes.append(f"the label is column {columns.title(label)}; --label chooses another")
    features = [column for column in kept if column != label]
    if len(features) != trained.n_features and not (trained.is_constant and len(features) > trained.n_features):
        raise InvalidProblemError(
            f"{len(features)} columns of features, but the model takes {trained.n_features}. Columns without names "
            "are matched by their order: give the same --drop as in training."
        )
    return Choice(features, label, notes)


def _surplus_label(columns: Columns, sample: Sample, kept: list[int], trained: Trained) -> int:
    """The label of a file that has one column more than the model."""
    if named := [column for column in kept if columns.key(column).lower() in LABEL_NAMES[0]]:
        candidates = named
    elif trained.label is not None and not trained.feature_names:
        candidates = [column for column in kept if str(column + 1) == trained.label]
    elif trained.classes is not None:
        candidates = [column for column in kept if _holds_only(sample[column], trained.classes)]
    else:
        candidates = []
    if len(candidates) != 1:
        raise InvalidProblemError(
            f"{len(kept)} columns for a model of {trained.n_features} features, and no names to match them by. "
            "Name the extra column with --label or --drop."
        )
    return candidates[0]


def _holds_only(cells: Sequence[str], classes: Array) -> bool:
    return bool(np.isin(numbers(cells) if classes.dtype.kind in "iuf" else cells, classes).all())
