"""What LIBSVM's three commands share: their way with flags and output files, and two of their result lines."""

import math
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from svmqp.arrays import Array
from svmqp.errors import InvalidProblemError
from svmqp.files import replacing

DESCRIPTOR = re.compile(r"/dev/std(?:out|err)|/(?:dev|proc/\w+)/fd/\d+")
SCALE_LINES = "target value = predicted value + z,\nz: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma="

Flags = list[tuple[str, list[str]]]


def parsed(words: list[str], counts: Mapping[str, int], files: tuple[int, ...], usage: str) -> tuple[Flags, list[str]]:
    """Each flag with its values, and the files that follow them. `counts` says how many values a flag takes."""
    flags, usage = [], f"Usage: svmqp {usage}. --help lists the flags."
    while words and words[0].startswith("-"):
        flag, *words = words
        count = counts.get("-w" if flag.startswith("-w") else flag)
        if count is None:
            raise InvalidProblemError(f"unknown flag {flag}. {usage}")
        if len(words) < count:
            raise InvalidProblemError(f"{flag} needs a value. {usage}")
        flags.append((flag, words[:count]))
        words = words[count:]
    if len(words) not in files:
        raise InvalidProblemError(f"the flags come first, and then {' or '.join(map(str, files))} file names. {usage}")
    return flags, words


def number(flag: str, text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if math.isnan(value) or (math.isinf(value) and flag != "-c"):
        raise InvalidProblemError(f"{flag} takes a number, not {text!r}.")
    return value


def whole(flag: str, text: str, least: int, most: float = math.inf) -> int:
    value = number(flag, text)
    if value % 1 or not least <= value <= most:
        span = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
        raise InvalidProblemError(f"{flag} takes a whole number {span}, not {text!r}.")
    return int(value)


def check_output(name: str, *inputs: str) -> None:
    path = Path(name)
    if path.is_file() and any(Path(other).exists() and path.samefile(other) for other in inputs):
        raise InvalidProblemError(f"writing {name} would overwrite an input.")
    if path.is_dir() or not path.parent.is_dir():
        raise InvalidProblemError(f"cannot write {name}: {'it is a' if path.is_dir() else 'there is no such'} folder.")


@contextmanager
def output(name: str) -> Iterator[IO[bytes]]:
    """Scripts also name /dev/null, /dev/stdout or a pipe, which cannot be replaced. A regular file always is, unless
    it is named as an open descriptor, to which the shell may be appending."""
    path = Path(name)
    is_special = path.exists() and (not path.is_file() or DESCRIPTOR.fullmatch(os.path.abspath(path)))
    with path.open("ab") if is_special else replacing(path.resolve()) as stream:
        yield stream


def regression_scores(predictions: Array, y: Array) -> tuple[float, float]:
    """The mean squared error, and the squared correlation."""
    ours, theirs = predictions - predictions.mean(), y - y.mean()
    with np.errstate(all="ignore"):
        return float(np.mean((predictions - y) ** 2)), float((ours @ theirs) ** 2 / ((ours @ ours) * (theirs @ theirs)))
