"""A suite file, read and multiplied out into trials."""

import contextlib
import hashlib
import itertools
import json
import math
import tomllib
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.backends import get_backend
from svmqp.errors import InvalidProblemError, SvmqpError
from svmqp.kernels.registry import kernel_parameters
from svmqp.problems import Problem
from svmqp.problems.registry import problem_parameters
from svmqp.study.schema import Table, checked_suite
from svmqp.study.settings import SHARED_CHECKS, RunConditions, choice
from svmqp.study.sources import Source
from svmqp.study.trials import Trial

SHIPPED = Path(__file__).parent / "suites"
MOST_RUNS = 100_000  # a day's work at a second each; their rows still fit in memory and on one page
MOST_BYTES = 2**20  # a suite is a page of text; anything longer is a data file given by mistake

# Left out of a label at these values. Every other parameter is always in it, so that extending a list renames nothing.
_OMITTED = {"loss": "hinge", "intercept": True, "scale": 1.0, "shift": 0.0, "coef0": 0.0, "gamma": "scale"}


@dataclass(frozen=True)
class Suite:
    """`trials` are by key: a hash of everything that decides a run's result."""

    title: str
    trials: dict[str, Trial]


def read_suite(suite: str | PathLike[str], data: str | PathLike[str] | None = None) -> Suite:
    """Check the whole suite, load its data and build its problems. `suite` is a path or a shipped suite's name."""
    shipped = sorted(path.stem for path in SHIPPED.glob("*.toml"))
    is_shipped = str(suite) in shipped and not Path(suite).is_file()
    path = SHIPPED / f"{suite}.toml" if is_shipped else Path(suite)
    if not path.is_file():
        raise InvalidProblemError(f"{suite}: no such file. The shipped suites are {', '.join(shipped)}.")
    folders = [*([] if data is None else [Path(data)]), Path.cwd() if is_shipped else path.parent]
    with _at(str(suite)):
        document = checked_suite(_parsed(path))
        return Suite(document.get("title", path.stem), dict(_trials(document, folders)))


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
    backends = _backends(document["backends"])
    entries = {f"problems[{place}]": entry for place, entry in enumerate(document["problems"], start=1)}
    for key, entry in entries.items():  # a problem takes every data set and backend, unless it names some
        for field, names in (("data", document["data"]), ("backends", backends)):
            entry[field] = [choice(f"{key}.{field}", name, names) for name in entry.get(field, names)]
    _check_count(document)
    shared = {name: document[name] for name in ("time_limit", *SHARED_CHECKS)}
    conditions = [RunConditions(tol, memory=document["memory_mib"] * 2**20, **shared) for tol in document["tol"]]
    sources = {}
    for name in dict.fromkeys(name for entry in entries.values() for name in entry["data"]):
        with _at(f"data.{name}"):
            sources[name] = Source(document["data"][name], folders, document["seed"])
    for key, entry in entries.items():
        for name, point in itertools.product(entry["data"], _points(entry)):
            label = _label(name, entry["problem"], point)
            with _at(f"{key}, at {label}"):
                problem = sources[name].problem(entry["problem"], point)
            family = _label(name, entry["problem"], point | {"size": None}) if "size" in point else None
            digest = _digest(problem)
            for backend_label, form, settings in itertools.product(entry["backends"], document["forms"], conditions):
                backend, backend_entry = backends[backend_label]
                trial = Trial(label, problem, family, form, backend_label, backend, settings)
                yield _key(digest, label, form, backend_entry, asdict(settings)), trial


def _backends(entries: list[Table]) -> dict[str, tuple[Any, Table]]:
    """What to hand to `solve`, and its entry, by label."""
    backends: dict[str, tuple[Any, Table]] = {}
    for place, entry in enumerate(entries, start=1):
        with _at(f"backends[{place}]"):
            if entry["label"] in backends:
                raise InvalidProblemError(f"an earlier backend is also called {entry['label']!r}. Give one a label.")
            automatic = entry["name"] == "auto" and not entry["arguments"]
            backends[entry["label"]] = "auto" if automatic else get_backend(entry["name"], **entry["arguments"]), entry
    return backends


def _check_count(document: Table) -> None:
    runs = sum(
        len(entry["data"]) * len(entry["backends"]) * math.prod(map(len, _axes(entry, kernel).values()))
        for entry in document["problems"]
        for kernel in entry["kernel"]
    ) * (len(document["forms"]) * len(document["tol"]))
    if runs > MOST_RUNS:
        raise InvalidProblemError(f"problems multiplies out to {runs:,} runs, and a suite may have {MOST_RUNS:,}.")


def _axes(entry: Table, kernel: str) -> Table:
    defaults = problem_parameters(entry["problem"]) | kernel_parameters(kernel)
    axes = {"kernel": [kernel]} | {name: entry.get(name, [default]) for name, default in defaults.items()}
    return axes | {name: entry[name] for name in ("scale", "shift", "size") if name in entry}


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


def _digest(problem: Problem) -> str:
    """A hash of the numbers, so that moving or recompressing a file reruns nothing and editing it does."""
    X = problem.X
    digest = hashlib.sha256(repr(X.shape).encode())
    labels = getattr(problem, "signs", problem.y)
    for part in (*((X.data, X.indices, X.indptr) if sparse.issparse(X) else (X,)), labels, problem.weights):
        if part is not None:
            digest.update(np.ascontiguousarray(part, dtype=np.float64).data)
    return digest.hexdigest()


def _key(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]
