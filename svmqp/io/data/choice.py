"""Decide which column of a table is the label and which are the features."""

from collections import Counter
from dataclasses import dataclass, replace

from svmqp.errors import InvalidProblemError
from svmqp.io.data.column import Column, Kind
from svmqp.io.data.dataset import ColumnOptions, Trained, listed, quoted
from svmqp.io.data.header import Header, by_name, position, without
from svmqp.io.data.identifiers import has_name_of_identifier, is_identifier
from svmqp.io.data.labels import places_among
from svmqp.io.data.table import Table

LABEL_NAMES = ({"label", "labels", "class", "target"}, {"y"})  # "y" comes second: it may be a coordinate


@dataclass(frozen=True)
class Choice:
    """The `suspects` are features that will be left out if all their rows show them to be identifiers."""

    features: list[int]
    label: int | None
    notes: list[str]
    categorical: frozenset[int] = frozenset()
    suspects: frozenset[int] = frozenset()


def choose(table: Table, request: ColumnOptions) -> Choice:
    header = table.header
    kept = without(header, (*request.drop, *filter(None, (request.group, request.weights))))
    label = None if request.label is None else position(header, request.label)
    if label is not None and label not in kept:
        raise InvalidProblemError(
            f"column {quoted(str(request.label))} is both the label and dropped, or the group or the weights."
        )
    if request.trained is None:
        return _for_training(table, kept, label, request)
    if header.names and request.trained.feature_names:
        choice = _matched_by_name(header, kept, label, request.trained)
    else:
        choice = _matched_by_order(table, kept, label, request.trained)
    known = request.trained.encoding.categories if request.trained.encoding else ()
    return replace(choice, categorical=frozenset(c for c, names in zip(choice.features, known, strict=False) if names))


def _named(header: Header, names: tuple[str, ...]) -> set[int]:
    return set(range(header.width)) - set(without(header, names)) if names else set()


def _named_categorical(header: Header, request: ColumnOptions) -> set[int]:
    names = [",".join(part for part in name.split(",") if part.strip() != "auto") for name in request.categorical]
    return _named(header, tuple(filter(None, names)))


def _is_automatic(request: ColumnOptions) -> bool:
    return any(part.strip() == "auto" for name in request.categorical for part in name.split(","))


def _for_training(table: Table, kept: list[int], label: int | None, request: ColumnOptions) -> Choice:
    header, notes, labelled = table.header, [], request.labelled
    named, wanted = _named_categorical(header, request), _named(header, request.keep)
    suspects = {c for c in set(kept) - named - wanted if header.names and has_name_of_identifier(header.names[c])}
    if label is None and labelled and len(kept) > 1:
        others = named | {column for column in suspects if _is_mostly_distinct(table.preview(column))}
        label, reason = _likely_label(table, [c for c in kept if c not in others] or kept, request)
        notes.append(f"the label is column {header.title(label)} ({reason}); --label chooses another")
    elif label is None and not labelled:
        notes.append("every column is a feature; --label or --drop sets one aside")
    features = [column for column in kept if column != label]
    if not features or (labelled and label is None):
        raise InvalidProblemError(
            f"only {len(kept)} column(s) to use, where a label and a feature are needed. "
            "Fields are separated by commas, semicolons, tabs, bars or spaces."
        )
    if repeated := [name for name, count in Counter(map(header.key, features)).items() if count > 1]:
        names = listed(map(quoted, repeated))
        raise InvalidProblemError(f"several columns are named {names}. Rename or --drop one, by number.")
    for flag, columns in (("--categorical", named), ("--keep", wanted)):
        if strays := sorted(columns - set(features)):
            raise InvalidProblemError(f"{flag} names column {header.titles(strays)}, which is not a feature.")
    found = {c for c in features if _is_automatic(request) and _has_categories(table.preview(c))}
    return Choice(
        features, label, notes, frozenset(named | found), frozenset((suspects | found) - named - wanted - {label})
    )


def _is_mostly_distinct(column: Column) -> bool:
    return is_identifier("id", column) and 2 * len(column.distinct()[0]) > len(column)


def _has_categories(column: Column) -> bool:
    """Where the type is inferred, a few words among numbers are more likely to be slips."""
    is_declared = column.is_text and column.as_written is None
    return is_declared or column.holds_words or column.kind is Kind.BOOLEAN


def _likely_label(table: Table, kept: list[int], request: ColumnOptions) -> tuple[int, str]:
    header = table.header
    named = [[column for column in kept if header.key(column).lower() in names] for names in LABEL_NAMES]
    if len(named[0]) == 1:
        return named[0][0], "by its name"
    if header.usual_label in kept:
        return header.usual_label, "the last"
    text = [column for column in kept if table.preview(column).holds_words]
    flags = [column for column in kept if table.preview(column).kind is Kind.BOOLEAN and not request.numeric_label]
    has_y = len(named[1]) == 1 and not header.named("x")
    if _is_automatic(request):  # then text is no sign of the label, unless it is at an end
        ends = [column for column in (kept[-1], kept[0]) if column in text + flags and not request.numeric_label]
        ends = [column for column in ends if len(table.preview(column).distinct()[0]) < len(table.preview(column))]
        if ends and not has_y:
            return ends[0], f"the {'last' if ends[0] == kept[-1] else 'first'}, which holds text"
        kept, text, flags = [column for column in kept if column not in text] or kept, [], []
    if len(text) > 1:
        raise InvalidProblemError(
            f"columns {header.titles(text)} all hold text, and features must be numbers. Name the label with --label; "
            "encode the others with --categorical auto, or leave them out with --drop."
        )
    if text:
        return text[0], "the only text column"
    if has_y:
        return named[1][0], "by its name"
    if flags and kept[-1] not in flags:
        if len(flags) > 1 or table.preview(kept[-1]).kind is Kind.INTEGER:
            raise InvalidProblemError(
                f"any of the columns {header.titles([*flags, kept[-1]])} could be the label. Name it with --label."
            )
        return flags[0], "the only one of true and false"
    return kept[-1], "the last" if not request.categorical else "the last that is not categorical"


def _matched_by_name(header: Header, kept: list[int], label: int | None, trained: Trained) -> Choice:
    features = by_name(header, [column for column in kept if column != label], trained.feature_names or ())
    unused = sorted(set(kept) - set(features))
    if label is None and trained.label is not None:
        label = next((column for column in header.named(trained.label) if column in unused), None)
    unused = [column for column in unused if column != label]
    notes = [f"not used by the model: column {listed(map(header.title, unused))}"] if unused else []
    return Choice(features, label, notes)


def _matched_by_order(table: Table, kept: list[int], label: int | None, trained: Trained) -> Choice:
    header = table.header
    notes = ["the file has no header, so columns are matched by their order"] if trained.feature_names else []
    named = [column for column in kept if header.key(column).lower() in LABEL_NAMES[0]]
    if label is None and trained.is_constant:
        label = named[0] if len(named) == 1 else None
    elif label is None and len(kept) == trained.n_features + 1:
        label = _surplus_label(table, kept, named, trained)
        notes.append(f"the label is column {header.title(label)}; --label chooses another")
    features = [column for column in kept if column != label]
    require_width(len(features), trained)
    return Choice(features, label, notes)


def require_width(width: int, trained: Trained) -> None:
    if width != trained.n_features and not (trained.is_constant and width > trained.n_features):
        raise InvalidProblemError(
            f"{width} columns of features, but the model takes {trained.n_features}. Columns without names "
            "are matched by their order: give the same --drop as in training, and drop any identifier."
        )


def _surplus_label(table: Table, kept: list[int], named: list[int], trained: Trained) -> int:
    """The label of a file that has one column more than the model."""
    if named:
        candidates = named
    elif trained.label is not None and not trained.feature_names:
        candidates = [column for column in kept if str(column + 1) == trained.label]
    elif trained.classes is not None:
        candidates = [column for column in kept if places_among(table.preview(column), trained.classes, "").min() >= 0]
    else:
        candidates = []
    if len(candidates) != 1:
        raise InvalidProblemError(
            f"{len(kept)} columns for a model of {trained.n_features} features, and no names to match them by. "
            "Name the extra column with --label or --drop."
        )
    return candidates[0]
