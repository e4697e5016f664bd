"""A suite file, read and multiplied out into trials."""

import contextlib
import itertools
import math
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from svmqp.competitors.command import Command
from svmqp.competitors.registry import as_competitor
from svmqp.errors import InvalidProblemError, SvmqpError
from svmqp.kernels.registry import kernel_parameters
from svmqp.problems.constraints import PENALTIES
from svmqp.problems.registry import problem_parameters
from svmqp.study.compare import named_backend
from svmqp.study.functions import imported_backend, imported_competitor
from svmqp.study.keys import data_digest, fingerprint, run_key
from svmqp.study.schema import CODE, Table, checked_suite
from svmqp.study.settings import SHARED_CHECKS, RunConditions, choice
from svmqp.study.sources import Source
from svmqp.study.trials import Trial, data_columns, variants

SHIPPED = Path(__file__).parent / "suites"
MOST_RUNS = 100_000  # a day's work at a second each; their rows still fit in memory and on one page
MOST_BYTES = 2**20  # a suite is a page of text; anything longer is a data file given by mistake

# Left out of a label at these values. Every other parameter is always in it, so that extending a list renames nothing.
_OMITTED = {"loss": "hinge", "intercept": True, "scale": 1.0, "shift": 0.0, "coef0": 0.0, "gamma": "scale"}
_OMITTED |= PENALTIES


@dataclass(frozen=True)
class Suite:
    """`trials` are by key: a hash of everything that decides a run's result."""

    title: str
    trials: dict[str, Trial]


def read_suite(suite: str | PathLike[str], data: str | PathLike[str] | None = None, allow_code: bool = False) -> Suite:
    """Check the whole suite, load its data and build its problems. `suite` is a path or a shipped suite's name."""
    shipped = sorted(path.stem for path in SHIPPED.glob("*.toml"))
    is_shipped = str(suite) in shipped and not Path(suite).is_file()
    path = SHIPPED / f"{suite}.toml" if is_shipped else Path(suite)
    if not path.is_file():
        raise InvalidProblemError(f"{suite}: no such file. The shipped suites are {', '.join(shipped)}.")
    folders = [*([] if data is None else [Path(data)]), Path.cwd() if is_shipped else path.parent]
    with _at(str(suite)):
        document = checked_suite(_parsed(path))
        if not allow_code:
            _refuse_code(document["backends"])
        return Suite(document.get("title", path.stem), dict(_trials(document, folders)))


def _refuse_code(entries: list[Table]) -> None:
    for place, entry in enumerate(entries, start=1):
        for key in entry.keys() & CODE:
            raise InvalidProblemError(
                f"backends[{place}] runs the {key} {entry[key]!r}. Read the suite, and if you trust it pass "
                "--allow-code (in Python, allow_code=True)."
            )


def _parsed(path: Path) -> Table:
    if path.stat().st_size > MOST_BYTES:
        raise InvalidProblemError(f"a suite is a TOML file of at most {MOST_BYTES // 2**20} MiB.")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise InvalidProblemError(f"cannot be read as TOML: {error}") from error


@contextlib.contextmanager
def _at(place: str) -> Iterator[None]:
    """Say where in the suite an error arose."""
    try:
        yield
    except SvmqpError as error:
        raise InvalidProblemError(f"{place}: {error}") from error


def _trials(document: Table, folders: list[Path]) -> Iterator[tuple[str, Trial]]:
    backends = _backends(document["backends"], folders[-1])
    entries = {f"problems[{place}]": entry for place, entry in enumerate(document["problems"], start=1)}
    for key, entry in entries.items():  # a problem takes every data set and backend, unless it names some
        for field, names in (("data", document["data"]), ("backends", backends)):
            entry[field] = [choice(f"{key}.{field}", name, names) for name in entry.get(field, names)]
    _check_count(document)
    shared = {name: document[name] for name in ("time_limit", *SHARED_CHECKS)}
    usual = RunConditions(0.0, memory=document["memory_mib"] * 2**20, **shared)
    conditions = [replace(usual, tol=tol, seed=seed) for tol in document["tol"] for seed in _seeds(document)]
    sources = {}
    for name in dict.fromkeys(name for entry in entries.values() for name in entry["data"]):
        with _at(f"data.{name}"):
            sources[name] = Source(document["data"][name], folders, document["seed"])
    for key, entry in entries.items():
        for name, point in itertools.product(entry["data"], _points(entry)):
            label = _label(name, entry["problem"], point)
            with _at(f"{key}, at {label}"):
                problem = sources[name].problem(entry["problem"], point)
                test = sources[name].test(problem, point)
            family = _label(name, entry["problem"], point | {"size": None}) if "size" in point else None
            digest, test_digest = data_digest(problem), None if test is None else fingerprint(test)
            facts = data_columns(problem, name) | {setting: point.get(setting) for setting in ("scale", "shift")}
            facts |= {"condition": sources[name].condition(point), "preparation": sources[name].preparation}
            for backend_label in entry["backends"]:
                backend, identity = backends[backend_label]
                for form, settings in variants(backend, document["forms"], conditions):
                    trial = Trial(label, problem, family, form, backend_label, backend, settings, test, facts)
                    yield run_key(digest, identity, trial, test_digest), trial


def _seeds(document: Table) -> list[int]:
    return document.get("seeds", [document["seed"]])


def _backends(entries: list[Table], folder: Path) -> dict[str, tuple[Any, Table]]:
    """Each solver, and what stands for it in a key, by label. Code is looked for in the suite's `folder`."""
    backends: dict[str, tuple[Any, Table]] = {}
    for place, entry in enumerate(entries, start=1):
        with _at(f"backends[{place}]"):
            if entry["label"] in backends:
                raise InvalidProblemError(f"an earlier backend is also called {entry['label']!r}. Give one a label.")
            solver = _solver(entry, folder)
            backends[entry["label"]] = solver, entry if "name" in entry else entry | {"code": fingerprint(solver)}
    return backends


def _solver(entry: Table, folder: Path) -> Any:
    if "function" in entry:
        return imported_competitor(entry["function"], folder)
    if "backend" in entry:
        return imported_backend(entry["backend"], folder, **entry["arguments"])
    if "command" in entry:
        return Command(entry["command"], cwd=folder)
    if competitor := as_competitor(entry["name"]):
        if entry["arguments"]:
            raise InvalidProblemError(f"{entry['name']} takes no {next(iter(entry['arguments']))}.")
        return competitor
    is_automatic = entry["name"] == "auto" and not entry["arguments"]
    return "auto" if is_automatic else named_backend(entry["name"], **entry["arguments"])


def _check_count(document: Table) -> None:
    runs = sum(
        len(entry["data"]) * len(entry["backends"]) * math.prod(map(len, _axes(entry, kernel).values()))
        for entry in document["problems"]
        for kernel in entry["kernel"]
    ) * (len(document["forms"]) * len(document["tol"]) * len(_seeds(document)))
    if runs > MOST_RUNS:
        raise InvalidProblemError(f"problems multiplies out to {runs:,} runs, and a suite may have {MOST_RUNS:,}.")


def _axes(entry: Table, kernel: str) -> Table:
    defaults = problem_parameters(entry["problem"]) | kernel_parameters(kernel)
    axes = {"kernel": [kernel]} | {name: entry.get(name, [default]) for name, default in defaults.items()}
    return axes | {name: entry[name] for name in (*PENALTIES, "scale", "shift", "condition", "size") if name in entry}


def _points(entry: Table) -> Iterator[Table]:
    for kernel in entry["kernel"]:
        axes = _axes(entry, kernel)
        yield from (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))


def _label(data: str, kind: str, point: Table) -> str:
    words = [data, *([] if kind == "c-svc" else [kind]), point["kernel"]]
    for name, value in point.items():
        if name != "kernel" and value not in (None, _OMITTED.get(name)):
            short = f"{value:g}" if isinstance(value, float) and float(f"{value:g}") == value else value
            words.append(f"{name}={short}")
    return " ".join(words)
