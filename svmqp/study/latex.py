"""A table for pdflatex that needs only the booktabs package, and fits the text of a plain article.

Widths are estimates from above, in points, for Computer Modern at 8 pt. That is \\footnotesize in a 10 pt article. At
11 and 12 pt the text widens about as much as the letters do.
"""

import math
import re
import unicodedata
from typing import NamedTuple

import pandas as pd

from svmqp.study.tables import numeric, readable

WIDTH, GAP = 325.0, 6.0  # of the 345 pt that there are; between columns
NARROWEST, WIDEST = 55.0, 90.0  # of a column of text that has to be wrapped
PAGE_LINES = 40  # of the 57 that fit, which leaves room for a caption and for the error of the estimate
MOST_CHARACTERS = 200  # of a cell, which must fit on a page at the narrowest

_ESCAPES = (
    {character: "\\" + character for character in "&%$#_{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}"}  # at the start of a row these would be arguments of the \\ before it
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": "{`}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}"}
    | {"…": r"\dots{}", "–": "--", "—": "---", "‘": "{`}", "’": "'", "“": "``", "”": "''", "²": "$^2$", "³": "$^3$"}
    | {"ß": r"\ss{}", "ø": r"\o{}", "Ø": r"\O{}", "æ": r"\ae{}", "Æ": r"\AE{}", "ł": r"\l{}", "Ł": r"\L{}", "−": "$-$"}
)
_SYMBOLS = {"×": "times", "·": "cdot", "±": "pm", "≤": "le", "≥": "ge", "≠": "ne", "≈": "approx", "∞": "infty"}
_SYMBOLS |= {"‖": "Vert", "→": "to", "µ": "mu", "λ": "lambda", "Λ": "Lambda", "ε": "varepsilon"}
_GREEK = "αβγδζηθικμνξπρστυφχψωΓΔΘΞΠΣΦΨΩ"
_ACCENTS = {"\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0308": '"', "\u030a": "r", "\u030c": "v"}
_ACCENTS |= {"\u0304": "=", "\u0306": "u", "\u0307": ".", "\u030b": "H", "\u0327": "c"}
_WIDTHS = dict.fromkeys("ijlf.,:;!'`|[] -", 2.9) | dict.fromkeys("rst()I_", 3.4) | dict.fromkeys("mwMW%—…Æ∞→", 8.8)
_WIDTHS |= dict.fromkeys("0123456789acegoz/$*?{}\\", 4.3) | dict.fromkeys("bdhknpquvxy", 4.8)
_WIDTHS["…"] = 11.5
_OTHER_WIDTH = 6.7  # capitals and signs


class PrintedColumn(NamedTuple):
    heading: str
    cells: list[str]
    is_right: bool

    def width(self, most: float) -> float:
        """With text wrapped at `most`. A heading wraps between its words."""
        widest = max(map(_width, self.cells), default=0.0)
        return max(widest if self.is_right else min(widest, most), *map(_width, self.heading.split()))


def to_latex(table: pd.DataFrame) -> str:
    """One tabular if that fits. A wide table goes in parts whose rows are numbered, and a long one in pages."""
    text = readable(table)
    columns = [
        PrintedColumn(str(heading), [_shortened(cell) for cell in cells], is_right)
        for (heading, cells), is_right in zip(text.items(), numeric(table), strict=True)
        if any(cells) or not len(text)
    ]
    tabulars = [tabular for part, most in _parts(columns) for tabular in _tabulars(part, most)]
    opening = rf"\begingroup\footnotesize\setlength{{\tabcolsep}}{{{GAP / 2:g}pt}}"
    return "\n".join([opening, "\n\\par\\bigskip\n".join(tabulars), r"\par\endgroup", ""])


def _parts(columns: list[PrintedColumn]) -> list[tuple[list[PrintedColumn], float]]:
    """The columns of each part, and the width at which its text wraps."""
    if _total(columns, NARROWEST) <= WIDTH:
        parts = [columns]
    else:
        numbers = PrintedColumn("no.", [str(number + 1) for number in range(len(columns[0].cells))], True)
        parts = [[numbers]]
        for column in columns:
            if _total([*parts[-1], column], WIDEST) > WIDTH:
                parts.append([numbers])
            parts[-1].append(column)
    limits = range(int(WIDTH), 0, -5)
    return [(part, next(most for most in limits if _total(part, most) <= WIDTH)) for part in parts]


def _total(columns: list[PrintedColumn], most: float) -> float:
    return sum(column.width(most) for column in columns) + GAP * (len(columns) - 1)


def _tabulars(columns: list[PrintedColumn], most: float) -> list[str]:
    widths = [math.ceil(column.width(most)) for column in columns]
    alignment = "".join("r" if column.is_right else "l" for column in columns)

    def line(cells: tuple[str, ...], anchor: str) -> str:
        boxes = (_cell(*parts, anchor) for parts in zip(cells, widths, alignment, strict=True))
        return " & ".join(boxes) + r" \\"

    heading = line(tuple(column.heading for column in columns), "b")
    pages, used = [list[str]()], 0
    for cells in zip(*(column.cells for column in columns), strict=True):
        # A line that breaks between words can be as little as half full.
        height = max(1 if _width(cell) <= w else 2 * _width(cell) / w for cell, w in zip(cells, widths, strict=True))
        if used and used + height > PAGE_LINES:
            pages.append([])
            used = 0
        pages[-1].append(line(cells, "t"))
        used += math.ceil(height)
    opening = [rf"\noindent\begin{{tabular}}{{@{{}}{alignment}@{{}}}}", r"\toprule", heading, r"\midrule"]
    return ["\n".join([*opening, *page, r"\bottomrule", r"\end{tabular}"]) for page in pages]


def _cell(text: str, width: int, alignment: str, anchor: str) -> str:
    if _width(text) <= width:
        return escaped(text)
    words = (
        escaped(word) if _width(word) <= width else r"\allowbreak{}".join(map(escaped, word)) for word in text.split()
    )
    ragged = r"\raggedleft" if alignment == "r" else r"\raggedright"
    return rf"\parbox[{anchor}]{{{width / 8.5:.2f}em}}{{{ragged}\strut {' '.join(words)}\strut}}"


def _shortened(cell: str) -> str:
    """pdflatex stops at a character that it has no glyph for, so such a one is spelled by its code."""
    cell = unicodedata.normalize("NFC", cell)
    cell = "".join(character if _spelled(character) else f"<U+{ord(character):04X}>" for character in cell)
    return cell if len(cell) <= MOST_CHARACTERS else cell[:MOST_CHARACTERS] + "…"


def escaped(text: str) -> str:
    return "".join(_spelled(character) or "" for character in re.sub("-(?=-)", "-\0", text)).replace("\0", "{}")


def _spelled(character: str) -> str | None:
    if character in _ESCAPES or character.isascii():
        return _ESCAPES.get(character, character)
    if character in _SYMBOLS:
        return f"$\\{_SYMBOLS[character]}$"
    if character in _GREEK:
        name = unicodedata.name(character).split()[-1]
        return f"$\\{name.lower() if character.islower() else name.capitalize()}$"
    parts = unicodedata.normalize("NFD", character)
    if parts[0].isascii() and parts[0].isalpha() and parts[1:] in _ACCENTS:
        return f"\\{_ACCENTS[parts[1:]]}{{{parts[0]}}}"
    return None


def _width(text: str) -> float:
    return sum(_WIDTHS.get(character, _OTHER_WIDTH) for character in text)
