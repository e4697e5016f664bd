"""A label is text, in which `$…$` may hold a formula from a small part of TeX.

Whatever is not such a formula stays text, dollar signs included. So no label can run a command or break a document.
"""

import html
import re
import unicodedata
from contextlib import suppress
from typing import NamedTuple

from svmqp.text import for_matplotlib, printable

# As in Pandoc, no space comes just inside the signs, and no digit just after. So "$5 or $6" has no formula.
FORMULA = re.compile(r"\$(?=\S)([^$]{1,80})(?<=\S)\$(?!\d)")
TOKEN = re.compile(r"\\[A-Za-z]+|\\.|\S")

_GREEK = "αβγδζηθικμνξπρστυχψωΓΔΘΞΠΣΦΨΩ"
SYMBOLS = {
    (str.lower if letter.islower() else str.capitalize)(unicodedata.name(letter).split()[-1]): letter
    for letter in _GREEK
}
SYMBOLS |= {"lambda": "λ", "Lambda": "Λ", "epsilon": "ϵ", "varepsilon": "ε", "phi": "ϕ", "varphi": "φ", "ell": "ℓ"}
SYMBOLS |= {"times": "×", "cdot": "·", "pm": "±", "leq": "≤", "geq": "≥", "neq": "≠", "approx": "≈", "infty": "∞"}
SYMBOLS |= {"Vert": "‖", "to": "→", "nabla": "∇", "star": "⋆", "in": "∈", ",": "\N{THIN SPACE}"}
SYNONYMS = {"le": "leq", "ge": "geq", "ne": "neq", "|": "Vert", "text": "mathrm"}
FUNCTIONS = "log", "exp", "min", "max"
WRAPPERS = {  # the commands with one argument, in HTML
    "mathrm": '<span class="upright">{}</span>',
    "mathbf": '<b class="upright">{}</b>',
    "mathcal": "{}",
    "sqrt": "√({})",
    **{name: "{}" + accent for name, accent in (("hat", "\u0302"), ("tilde", "\u0303"), ("bar", "\u0304"))},
}
SCRIPTS = {"^": "sup", "_": "sub"}
PLAIN = "+-=<>()[],./|!:;*"


class Mathematics(NamedTuple):
    """`tex` is written anew from the parts that were understood."""

    tex: str
    html: str
    length: int  # in characters, at most


def pieces(label: str) -> list[str | Mathematics]:
    found, text, done, start = list[str | Mathematics](), printable(label), 0, 0
    while match := FORMULA.search(text, start):
        start = match.start() + 1
        with suppress(ValueError, IndexError):
            tokens = TOKEN.findall(match[1])[::-1]
            formula = _sequence(tokens)
            if not tokens:
                found += [text[done : match.start()], formula]
                done = start = match.end()
    return [*found, text[done:]]


def as_html(label: str) -> str:
    return "".join(
        html.escape(piece) if isinstance(piece, str) else f'<span class="math">{piece.html}</span>'
        for piece in pieces(label)
    )


def as_mathtext(label: str) -> str:
    """For Matplotlib."""
    return "".join(for_matplotlib(piece) if isinstance(piece, str) else f"${piece.tex}$" for piece in pieces(label))


def _joined(parts: list[Mathematics]) -> Mathematics:
    tex, page, lengths = zip(*parts, strict=True)
    return Mathematics("".join(tex), "".join(page), sum(lengths))


def _sequence(tokens: list[str]) -> Mathematics:
    """Up to a closing brace. The tokens are in reverse order, and those that are read are taken off."""
    parts = []
    while tokens and tokens[-1] != "}":
        parts.append(_atom(tokens))
        unused = dict(SCRIPTS)
        while tokens and tokens[-1] in unused:
            sign = tokens.pop()
            tag, script = unused.pop(sign), _atom(tokens)
            parts.append(Mathematics(f"{sign}{{{script.tex}}}", f"<{tag}>{script.html}</{tag}>", script.length))
    return _joined(parts)


def _atom(tokens: list[str]) -> Mathematics:
    token = tokens.pop()
    name = SYNONYMS.get(token[1:], token[1:])
    if token == "{":
        inner = _sequence(tokens)
        tokens.pop()
        return inner._replace(tex=f"{{{inner.tex}}}")
    if token.isascii() and token.isalpha():
        return Mathematics(token, f"<i>{token}</i>", 1)
    if token.isascii() and (token.isdigit() or token in PLAIN):
        return Mathematics(token, html.escape(token.replace("-", "−")), 1 if token.isdigit() else 2)
    if name in SYMBOLS:
        return Mathematics(f"\\{name} ", SYMBOLS[name], 1 if SYMBOLS[name].isalpha() else 2)
    if name in FUNCTIONS:
        return Mathematics(f"\\{name} ", name + SYMBOLS[","], 3)
    if name in WRAPPERS:
        inner = _atom(tokens)
        return Mathematics(f"\\{name}{{{inner.tex}}}", WRAPPERS[name].format(inner.html), inner.length + 1)
    if name == "frac":
        over, under = _atom(tokens), _atom(tokens)
        page = f"<sup>{over.html}</sup>&frasl;<sub>{under.html}</sub>"
        return Mathematics(f"\\frac{{{over.tex}}}{{{under.tex}}}", page, max(over.length, under.length) + 1)
    raise ValueError(token)
