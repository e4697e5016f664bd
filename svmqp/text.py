"""Names and labels come from users. These functions keep them plain text on a terminal and in a picture."""

import re
import signal
from typing import Any

# Control characters, separators of lines, overrides of the direction of writing, and what is no character.
UNSAFE = re.compile("[\\x00-\\x1f\\x7f-\\x9f\\u2028\\u2029\\u202d\\u202e\\ud800-\\udfff\\ufffe\\uffff]")
LAST_WORDS = 300  # bytes; enough for a C library's complaint


def printable(text: object) -> str:
    """Control characters spelled out, so that none reaches a terminal or breaks a line or an XML file."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in str(text))


def for_matplotlib(text: object) -> str:
    return printable(text).replace("$", r"\$")


def on_one_line(text: str) -> str:
    """As it is, in any script and with any kind of space, but for what would break a line or steer a terminal."""
    return text if text.isprintable() else UNSAFE.sub(lambda found: printable(found[0]), text)


def label_text(label: object) -> str:
    """A label as a data file has it: 1, not 1.0."""
    return on_one_line(str(int(label) if isinstance(label, float) and label.is_integer() else label))


def listed(items: list[Any], most: int) -> str:
    """The first few, for a message."""
    return ", ".join([*map(repr, items[:most]), "…"] if len(items) > most else map(repr, items))


def ending(status: int, output: bytes) -> str:
    """How a process ended, with the last of what it printed."""
    end = f"exited with status {status}"
    if status < 0:
        end = f"was ended by signal {-status} ({signal.strsignal(-status)})"
    words = " ".join(output[-LAST_WORDS:].decode(errors="replace").split())
    return f"{end}; its last output: {printable(words)}" if words else end
