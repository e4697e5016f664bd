"""Names and labels come from users. These functions keep them plain text on a terminal and in a picture."""

import signal
import unicodedata
from collections.abc import Iterable
from typing import Any

LAST_WORDS = 300  # bytes; enough for a C library's complaint


def printable(text: object) -> str:
    """Control characters spelled out, so that none reaches a terminal or breaks a line or an XML file."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in str(text))


def for_matplotlib(text: object) -> str:
    return printable(text).replace("$", r"\$")


def label_text(label: object) -> str:
    """A label as a data file has it: 1, not 1.0."""
    return printable(int(label) if isinstance(label, float) and label.is_integer() else label)


def listed(items: list[Any], most: int) -> str:
    """The first few, for a message."""
    return ", ".join([*map(repr, items[:most]), "…"] if len(items) > most else map(repr, items))


def lookalikes(names: Iterable[str]) -> str | None:
    """Says so if two of these distinct names are probably one, spelled in two ways."""
    seen: dict[str, str] = {}
    for name in names:
        plain = " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".,;:!")
        if seen.setdefault(plain, name) != name:
            return f"differ only in letter case, spacing or the form of a character, as {seen[plain]!r} and {name!r} do"
    return None


def ending(status: int, output: bytes) -> str:
    """How a process ended, with the last of what it printed."""
    end = f"exited with status {status}"
    if status < 0:
        end = f"was ended by signal {-status} ({signal.strsignal(-status)})"
    words = " ".join(output[-LAST_WORDS:].decode(errors="replace").split())
    return f"{end}; its last output: {printable(words)}" if words else end
