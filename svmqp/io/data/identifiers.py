"""Columns that only name the rows. As a feature one gives the label away wherever the file is sorted by it."""

import re

from svmqp.io.data.column import Column, Kind

# "id" must be a word of its own, which a capital also makes it, or follow one of the usual nouns: "acid" is no name.
NOUNS = "sample|subject|patient|user|customer|client|passenger|record|row|case|item|order|obs|serial|account"
IDENTIFIER = re.compile(
    r"(?i:uuid|guid|(?:.*[ _.-])?id(?:[ _.-]?(?:no|nr|num|number))?|id[ _.-].*|identifier)|.*[a-z0-9](?:ID|Id)"
    rf"|(?i:(?:{NOUNS})(?:[ _.-]?code)?[ _.-]?(?:id|no\.?|nr|num|number))"
)
# These may be measurements too, as a UV index is.
COUNTER = re.compile(
    r"|#|index|idx|key|no\.?|nr|s[lr]?[ ._]*no\.?|row|rownames|serial|level_0|unnamed: [\d.]+", re.IGNORECASE
)
FEW = 10  # distinct values; a code with no more of them may be meant as a feature


def has_name_of_identifier(name: str) -> bool:
    return len(name) < 200 and bool(IDENTIFIER.fullmatch(name) or COUNTER.fullmatch(name))


def is_identifier(name: str | None, column: Column) -> bool:
    """One with such a name may repeat, as a patient's does. Any other must be text that differs in every row."""
    filled = column.values[~column.missing]
    if column.kind is Kind.BOOLEAN or (column.kind is Kind.FLOAT and (filled % 1 != 0).any()):
        return False
    count = len(column.distinct()[0])
    if name is None or not has_name_of_identifier(name):
        return column.is_text and count == len(column) > FEW
    return count == len(filled) > 1 if COUNTER.fullmatch(name) else count > FEW or 2 * count > max(len(filled), 2)
