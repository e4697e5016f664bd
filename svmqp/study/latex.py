"""A table for pdflatex that needs only the booktabs package, and fits the text of a plain article.

Widths are estimates from above, in points, for Computer Modern at 8 pt. That is \\footnotesize in a 10 pt article. At
11 and 12 pt the text widens about as much as the letters do.
"""

import math
import re
import unicodedata
from typing import NamedTuple

from svmqp.study.labels import SYMBOLS, Mathematics, pieces
from svmqp.study.printed import SUPERSCRIPTS, Cell, PrintedTable
from svmqp.text import printable

WIDTH, GAP = 325.0, 6.0  # of the 345 pt that there are; between columns
NARROWEST, WIDEST = 70.0, 100.0  # of a column of text that has to be wrapped
WIDEST_HEADING, HEADING_LINES = 50.0, 4  # a longer word in a heading is broken; and about the most lines of one
SCALED_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{"
BOLD, SMALL = 1.17, 0.9  # widths, over that of plain type
PAGE_LINES = 40  # of the 57 that fit, which leaves room for a caption and for the error of the estimate
MOST_CHARACTERS = 200  # of a cell, which must fit on a page at the narrowest

_ESCAPES = (
    {character: "\\" + character for character in "&%$#_{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}"}  # at the start of a row these would be arguments of the \\ before it
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": "{`}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}"}
    | {"…": r"\dots{}", "–": "--", "—": "---", "‘": "{`}", "’": "'", "“": "``", "”": "''"}
    | {"ß": r"\ss{}", "ø": r"\o{}", "Ø": r"\O{}", "æ": r"\ae{}", "Æ": r"\AE{}", "ł": r"\l{}", "Ł": r"\L{}", "−": "$-$"}
)
_SYMBOLS = {symbol: name for name, symbol in SYMBOLS.items()} | {"µ": "mu"}
_LOWERED = {raised: plain for plain, raised in SUPERSCRIPTS.items()}
_TOKEN = re.compile(f"[{''.join(map(chr, _LOWERED))}]{{1,4}}|.")
_ACCENTS = {"\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0308": '"', "\u030a": "r", "\u030c": "v"}
_ACCENTS |= {"\u0304": "=", "\u0306": "u", "\u0307": ".", "\u030b": "H", "\u0327": "c"}
_WIDTHS = dict.fromkeys("ijlf.,:;!'`|[] -", 2.9) | dict.fromkeys("rst()I_", 3.4) | dict.fromkeys("mwMW%—…Æ∞→", 8.8)
_WIDTHS |= dict.fromkeys("0123456789acegoz/$*?{}\\", 4.3) | dict.fromkeys("bdhknpquvxy", 4.8)
_WIDTHS |= {"…": 11.5, "·": 2.9} | dict.fromkeys("⁰¹²³⁴⁵⁶⁷⁸⁹", 4.8)
_OTHER_WIDTH = 6.7  # capitals and signs


class Glyph(NamedTuple):
    """A character, or something else that is not broken across lines."""

    tex: str
    width: float


class PrintedColumn(NamedTuple):
    heading: list[Glyph]
    cells: list[list[Glyph]]
    is_right: bool

    def width(self, most: float) -> float:
        """With text wrapped at `most`. A heading wraps between its words."""
        widest = max(map(_width, self.cells), default=0.0)
        whole = [glyph.width for cell in (self.heading, *self.cells) for glyph in cell]
        words = [min(_width(word), WIDEST_HEADING) for word in _words(self.heading)]
        words.append(_width(self.heading) / HEADING_LINES)
        return max([widest if self.is_right else min(widest, most), *words, *whole])


def to_latex(table: PrintedTable) -> str:
    """One tabular if that fits. A wide table goes in parts that repeat its first column, and a long one in pages."""
    return "\n\\par\\bigskip\n".join(tabulars(table, WIDTH))


def tabulars(table: PrintedTable, width: float, shrink: float = 1.0) -> list[str]:
    """Each fits a page of this width, and has the table's note below it.

    In place of parts, a table may be scaled down by up to `shrink`, which needs the package graphicx.
    """
    columns = [
        PrintedColumn(_glyphs(heading, MOST_CHARACTERS // 4), [_glyphs(row[place]) for row in table.rows], is_right)
        for place, (heading, is_right) in enumerate(zip(table.headings, table.is_right, strict=True))
    ]
    opening = rf"\begingroup\footnotesize\setlength{{\tabcolsep}}{{{GAP / 2:g}pt}}"
    note = [rf"\par\smallskip\noindent\parbox{{\linewidth}}{{\raggedright {escaped(table.note)}}}"] * bool(table.note)
    is_scaled = shrink > 1 and _total(columns, NARROWEST) > width
    before, after = (SCALED_TO_FIT, "}") if is_scaled else ("", "")
    return [
        "\n".join([opening, before + tabular + after, *note, r"\par\endgroup", ""])
        for part, most in _parts(columns, width * shrink if is_scaled else width)
        for tabular in _pages(part, most)
    ]


def escaped(text: str, is_label: bool = False) -> str:
    """For running text, in which a long word may be broken anywhere."""
    return _flowing(_glyphs(Cell(text, is_label), None), WIDEST)


def _parts(columns: list[PrintedColumn], width: float) -> list[tuple[list[PrintedColumn], float]]:
    """The columns of each part, and the width at which its text wraps."""
    parts = [columns]
    if _total(columns, NARROWEST) > width:
        parts = [columns[:1]]
        for column in columns[1:]:
            if len(parts[-1]) > 1 and _total([*parts[-1], column], WIDEST) > width:
                parts.append(columns[:1])
            parts[-1].append(column)
    limits = range(int(width), 0, -5)
    return [(part, next((most for most in limits if _total(part, most) <= width), NARROWEST)) for part in parts]


def _total(columns: list[PrintedColumn], most: float) -> float:
    return sum(column.width(most) for column in columns) + GAP * (len(columns) - 1)


def _pages(columns: list[PrintedColumn], most: float) -> list[str]:
    widths = [math.ceil(column.width(most)) for column in columns]
    alignment = "".join("r" if column.is_right else "l" for column in columns)

    def line(cells: tuple[list[Glyph], ...], anchor: str) -> str:
        return " & ".join(_cell(*parts, anchor) for parts in zip(cells, widths, alignment, strict=True)) + r" \\"

    def height(cells: tuple[list[Glyph], ...]) -> int:
        """A line that breaks between words can be as little as half full."""
        shares = (_width(cell) / (width or 1) for cell, width in zip(cells, widths, strict=True))
        return max(1 if share <= 1 else math.ceil(2 * share) for share in shares)

    headings = tuple(column.heading for column in columns)
    pages, used = [list[str]()], height(headings)
    for cells in zip(*(column.cells for column in columns), strict=True):
        if pages[-1] and used + height(cells) > PAGE_LINES:
            pages, used = [*pages, []], height(headings)
        pages[-1].append(line(cells, "t"))
        used += height(cells)
    opening = [rf"\noindent\begin{{tabular}}{{@{{}}{alignment}@{{}}}}", r"\toprule", line(headings, "b"), r"\midrule"]
    return ["\n".join([*opening, *page, r"\bottomrule", r"\end{tabular}"]) for page in pages]


def _cell(glyphs: list[Glyph], width: int, alignment: str, anchor: str) -> str:
    if _width(glyphs) <= width:
        return "".join(glyph.tex for glyph in glyphs)
    ragged = r"\raggedleft" if alignment == "r" else r"\raggedright"
    return rf"\parbox[{anchor}]{{{width / 8.5:.2f}em}}{{{ragged}\strut {_flowing(glyphs, width)}\strut}}"


def _flowing(glyphs: list[Glyph], width: float) -> str:
    words = (
        ("" if _width(word) <= width else r"\allowbreak{}").join(one.tex for one in word) for word in _words(glyphs)
    )
    return "".join(word + r"\allowbreak{}" * word.endswith(":") for word in words).replace(r"\allowbreak{} ", " ")


def _words(glyphs: list[Glyph]) -> list[list[Glyph]]:
    """A line may break at a space, and after the colon in a backend's name."""
    words = [list[Glyph]()]
    for glyph in glyphs:
        words += [[glyph], []] if glyph.tex == " " else []
        if glyph.tex != " ":
            words[-1].append(glyph)
        words += [[]] if glyph.tex == ":" else []
    return words


def _glyphs(cell: Cell, most: int | None = MOST_CHARACTERS) -> list[Glyph]:
    glyphs = []
    for piece in pieces(cell.text) if cell.is_label else [printable(cell.text)]:
        glyphs += (
            [Glyph(f"${piece.tex}$", _OTHER_WIDTH * piece.length)]
            if isinstance(piece, Mathematics)
            else _spelled(piece)
        )
    if most is not None and len(glyphs) > most:
        glyphs = glyphs[:most] + _spelled("…")

    def within(command: str, inner: list[Glyph], factor: float) -> list[Glyph]:
        return [Glyph(command % "".join(glyph.tex for glyph in inner), factor * _width(inner))] if inner else []

    glyphs = within(r"\textbf{%s}", glyphs, BOLD) if cell.is_bold else glyphs
    raised = within(r"\textsuperscript{%s}", _spelled(cell.mark), SMALL)
    return glyphs + raised + within(r"{\tiny\,%s}", _spelled(cell.spread), SMALL)


def _spelled(text: str) -> list[Glyph]:
    """pdflatex stops at a character that it has no glyph for, so such a one is spelled by its code."""
    glyphs, tokens = [], _TOKEN.findall(unicodedata.normalize("NFC", text))
    for token, following in zip(tokens, [*tokens[1:], ""], strict=False):
        width = sum(_WIDTHS.get(character, _OTHER_WIDTH) for character in token)
        if ord(token[0]) in _LOWERED:
            glyphs.append(Glyph(f"$^{{{token.translate(_LOWERED)}}}$", SMALL * width))
        elif tex := _character(token):
            glyphs.append(Glyph(tex + "{}" * (token == following == "-"), width))
        else:
            glyphs += _spelled(f"<U+{ord(token):04X}>")
    return glyphs


def _character(character: str) -> str | None:
    if character in _ESCAPES or character.isascii():
        return _ESCAPES.get(character, character)
    if character in _SYMBOLS:
        return f"$\\{_SYMBOLS[character]}$"
    parts = unicodedata.normalize("NFD", character)
    if parts[0].isascii() and parts[0].isalpha() and parts[1:] in _ACCENTS:
        return f"\\{_ACCENTS[parts[1:]]}{{{parts[0]}}}"
    return None


def _width(glyphs: list[Glyph]) -> float:
    return sum(glyph.width for glyph in glyphs)
