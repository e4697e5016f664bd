"""Results go to standard output and everything else to standard error. Text from users stays text."""

import json
import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from svmqp.text import on_one_line

if TYPE_CHECKING:
    from rich.text import Text

NOT_CERTIFIED, BAD_INPUT = 1, 2  # exit statuses
UNLIMITED_WIDTH = 10_000


def say(text: str) -> None:
    print(*map(on_one_line, text.split("\n")), sep="\n", flush=True)


def note(text: str) -> None:
    print(*map(on_one_line, text.split("\n")), sep="\n", file=sys.stderr)


def on_terminal() -> bool:
    return sys.stderr.isatty()


@contextmanager
def working(activity: str) -> Iterator[None]:
    """A spinner on a terminal, for a step that cannot measure its own progress."""
    if not on_terminal():
        yield
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(on_one_line(activity))):
        yield


def print_json(value: Any) -> None:
    print(json.dumps(_jsonable(value), allow_nan=False))


def _jsonable(value: Any) -> Any:
    """JSON has no infinity and no NaN; both become null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], *, text_columns: int, stderr: bool = False
) -> None:
    """The first `text_columns` are set left and the rest right. No cell is cut to fit the terminal."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for position, title in enumerate(header):
        table.add_column(Text(on_one_line(title)), justify="left" if position < text_columns else "right")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else Text(on_one_line(str(cell))) for cell in row))
    Console(width=UNLIMITED_WIDTH, stderr=stderr).print(table)


def verdict(status: str) -> "Text":
    from rich.text import Text

    return Text(status, style={"optimal": "green", "unsupported": "dim"}.get(status, "yellow"))
