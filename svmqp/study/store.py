"""A campaign's results on disk: JSON lines, each written as its run finishes."""

import json
import os
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import IO, Any, Self

from svmqp.errors import InvalidProblemError
from svmqp.files import replacing
from svmqp.study.settings import Row
from svmqp.study.trials import Trial, require_posix, run_trials

FORMAT = 1
RESULTS = "results.jsonl"
SUPERSEDED = "superseded.jsonl"
_REQUIRED = ("key", "problem", "form", "backend", "status")
_LINE_START = b'{"format": '


class Store:
    """`results.jsonl` holds the runs that `keys` name, each once. Other runs wait in `superseded.jsonl`."""

    def __init__(self, folder: Path, keys: Collection[str]) -> None:
        self._folder, self._keys = folder, keys
        self.rows: dict[str, Row] = {}

    def __enter__(self) -> Self:
        import fcntl  # Windows has none, and can still read results

        self._folder.mkdir(parents=True, exist_ok=True)
        self._lock = os.open(self._folder, os.O_RDONLY)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._reconcile()
        except BaseException as error:
            os.close(self._lock)
            if isinstance(error, BlockingIOError):
                raise InvalidProblemError(f"Another campaign is writing to {self._folder}.") from None
            raise
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._lock)

    def add(self, key: str, row: Row) -> None:
        self.rows[key] = {"format": FORMAT, "key": key} | row
        with (self._folder / RESULTS).open("ab") as file:
            _write(file, [self.rows[key]])
            file.flush()
            os.fsync(file.fileno())

    def _reconcile(self) -> None:
        current, earlier = (_by_key(self._folder / name) for name in (RESULTS, SUPERSEDED))
        self.rows = {key: row for key, row in (earlier | current).items() if key in self._keys}
        aside = earlier | {key: row for key, row in current.items() if key not in self._keys}
        # In this order every row is in at least one file at every moment.
        if aside:
            _replace(self._folder / SUPERSEDED, aside.values())
        _replace(self._folder / RESULTS, self.rows.values())
        if aside:
            _replace(self._folder / SUPERSEDED, (row for key, row in aside.items() if key not in self._keys))


def run_stored(
    trials: dict[str, Trial], out: Path, announce: Callable[[str], None] | None = None, **options: Any
) -> list[Row]:
    """The row of each trial, by key. Only those that `out` lacks are run, with the `options` of `run_trials`."""
    require_posix()
    unsaved: dict[str, Row] = {}

    def finished(trial: Trial, row: Row) -> None:
        if row.get("failure") == "executor":  # no fault of the solver's, so the next call tries again
            unsaved[missing[trial]] = row
        else:
            store.add(missing[trial], row)

    try:
        with Store(out, trials) as store:
            missing = {trial: key for key, trial in trials.items() if key not in store.rows}
            if announce:
                announce(f"{len(trials)} runs: {len(store.rows)} stored, {len(missing)} to do.")
            run_trials(list(missing), finished, **options)
    except OSError as error:
        raise InvalidProblemError(f"Cannot store results in {out}: {error}") from error
    rows = store.rows | unsaved
    return [trial.known_columns() | rows[key] for key, trial in trials.items()]


def read_rows(path: Path) -> list[Row]:
    """The rows of a results file, without a last line that a kill cut short."""
    *lines, last = path.read_bytes().split(b"\n")
    cut_short = _LINE_START.startswith(last[: len(_LINE_START)]) and _decoded(last) is None
    numbered = enumerate(lines if cut_short else [*lines, last], start=1)
    return [_checked(_decoded(line), f"{path}, line {number}") for number, line in numbered if line.strip()]


def _decoded(line: bytes) -> object:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def _checked(row: object, place: str) -> Row:
    if isinstance(row, dict) and isinstance(row.get("format"), int) and row["format"] > FORMAT:
        raise InvalidProblemError(f"{place} has format {row['format']}, and this svmqp reads {FORMAT}. Upgrade svmqp.")
    if isinstance(row, dict) and row.get("format") == FORMAT and all(isinstance(row.get(k), str) for k in _REQUIRED):
        return row
    raise InvalidProblemError(f"{place} is not a result of svmqp bench. Remove that line, or choose another folder.")


def _by_key(path: Path) -> dict[str, Row]:
    return {row["key"]: row for row in read_rows(path)} if path.exists() else {}


def _write(file: IO[bytes], rows: Iterable[Row]) -> None:
    file.writelines(json.dumps(row).encode() + b"\n" for row in rows)


def _replace(path: Path, rows: Iterable[Row]) -> None:
    with replacing(path) as file:
        _write(file, rows)
