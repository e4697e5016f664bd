"""When two values are the same category or class. Each is known by its text, which is the same in every format."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np

from svmqp.errors import InvalidProblemError

UNSEEN = -1  # the code of a value that training did not have
TRUTHS = {"false": 0, "true": 1}
WHOLE = re.compile(r"([+-]?\d{1,400})(?:\.0*)?", re.ASCII)
PLAIN = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
PADDED = re.compile(r"[+-]?0\d", re.ASCII)


def spelled(value: Any) -> str:
    """7 for 7.0, every digit of an integer, and text without the spaces around it."""
    if isinstance(value, float | np.floating | Decimal) and np.isfinite(float(value)) and value == int(value):
        return str(int(value))
    return (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()


def number_in(text: str) -> int | float | None:
    """Exact if it is whole. None unless it is a finite number with no comma in it."""
    if whole := WHOLE.fullmatch(text):
        return int(whole[1])
    return float(text) if PLAIN.fullmatch(text) and np.isfinite(float(text)) else None


def bare(text: str) -> str:
    """Without what programs add to a whole number: 1 for +1 and for 1.0."""
    return whole[1].removeprefix("+") if (whole := WHOLE.fullmatch(text)) else text


def are_codes(texts: Iterable[str]) -> bool:
    """Whether reading these distinct texts as numbers would lose something: 007, or both 1.1 and 1.10."""
    numeric = [text for text in texts if number_in(text) is not None]
    return any(map(PADDED.match, numeric)) or len(set(map(number_in, numeric))) < len(numeric)


def likeness(text: str) -> str:
    """The same for texts that differ only in letter case, spacing, the form of a character, or a stop at the end."""
    plain = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return plain.rstrip(".,;:! ") or plain


def look_alikes(texts: Sequence[str]) -> list[list[int]]:
    """The places of each set of them that has one `likeness`."""
    return [places for places in _places_by(likeness, texts).values() if len(places) > 1]


class Vocabulary:
    """The values that training had. With `verbatim` they were text, in which 1.10 is not 1.1."""

    def __init__(self, known: Sequence[str], verbatim: bool, title: str) -> None:
        self._known, self._verbatim, self._title = known, verbatim, title
        self._places = {text: place for place, text in enumerate(known)}

    def place(self, text: str, is_number: bool) -> int:
        """Of the known value that this one is, or `UNSEEN`. One that `is_number` in its file has no spelling."""
        for form in (text, unicodedata.normalize("NFC", text)):
            if form in self._places:
                return self._places[form]
        found = self._by_likeness.get(likeness(text)) or self._by_bare.get(bare(text), [])
        if not found and (value := _value_of(text)) is not None and (is_number or not self._verbatim):
            # Models up to version 3 may hold a large integer as the float that it was rounded to.
            value = float(value) if is_number and not self._verbatim and abs(value) < 2**64 else value
            found = self._by_value.get(value, [])
        if len(found) > 1:
            first, second = (self._known[place] for place in found[:2])
            raise InvalidProblemError(
                f"{self._title} has {text!r}, which could be the model's {first!r} or its {second!r}. Spell it as one "
                "of them, and save it as text."
            )
        return found[0] if found else UNSEEN

    @cached_property
    def _by_likeness(self) -> dict[Any, list[int]]:
        return _places_by(likeness, self._known)

    @cached_property
    def _by_bare(self) -> dict[Any, list[int]]:
        return _places_by(bare, self._known)

    @cached_property
    def _by_value(self) -> dict[Any, list[int]]:
        return _places_by(_value_of, self._known)


def needs_verbatim(texts: Iterable[str], is_text: bool) -> bool:
    """Whether another spelling of a number must not pass for one of these: they are codes, or beyond float64."""
    numbers = [number for number in map(number_in, texts) if number is not None]
    return bool(numbers) and (is_text or max(map(abs, numbers)) >= 2**53)


def _value_of(text: str) -> int | float | None:
    return TRUTHS.get(text.lower(), number_in(text))


def _places_by(key: Callable[[str], Any], texts: Sequence[str]) -> dict[Any, list[int]]:
    places = defaultdict(list)
    for place, text in enumerate(texts):
        places[key(text)].append(place)
    return dict(places)
