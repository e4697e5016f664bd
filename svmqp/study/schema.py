"""The keys of a suite file. Every check takes the key's path, which its error then names."""

import difflib
import inspect
import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeAlias

from svmqp.errors import InvalidProblemError
from svmqp.io.data.bundled import BUNDLED
from svmqp.kernels.registry import KERNELS, kernel_parameters
from svmqp.problems.margins import LOSSES
from svmqp.problems.registry import PROBLEMS, penalties, problem_parameters
from svmqp.study.compare import compare
from svmqp.study.settings import DEFAULT_BACKENDS, FORMS, SHARED_CHECKS, SMALLEST_MEMORY, choice, flag, positive, whole

Check: TypeAlias = Callable[[str, Any], Any]
Table: TypeAlias = dict[str, Any]

VERSION = 1
CODE = ("function", "command", "backend")  # the keys by which a suite runs code
SOURCES = ("file", "bundled", "planted")


def _text(key: str, value: Any) -> str:
    if not isinstance(value, str) or not value:
        raise InvalidProblemError(f"{key} must be text in quotes, not {value!r}.")
    return value


def _number(key: str, value: Any, least: float = -math.inf, most: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
        raise InvalidProblemError(f"{key} must be a finite number, not {value!r}.")
    if not least <= value <= most:
        raise InvalidProblemError(f"{key} must be from {least:g} to {most:g}, not {value!r}.")
    return float(value)


def _name_or_number(key: str, value: Any) -> Any:
    return value if isinstance(value, int | float) else _text(key, value)


def _penalty(key: str, value: Any) -> float:
    return math.inf if value == math.inf else positive(key, value)


def _gamma(key: str, value: Any) -> float | str:
    return choice(key, value, ("scale", "auto")) if isinstance(value, str) else positive(key, value)


def _version(key: str, value: Any) -> int:
    if whole(key, value) > VERSION:
        raise InvalidProblemError(f"{key} is {value}, and this svmqp reads suites of version {VERSION}. Upgrade svmqp.")
    return VERSION


def _several(check: Check) -> Check:
    """One value or a list of them, as a list. Places in a list count from 1."""

    def checked(key: str, value: Any) -> list[Any]:
        if not isinstance(value, list):
            return [check(key, value)]
        if not value:
            raise InvalidProblemError(f"{key} is an empty list.")
        items: dict[str, Any] = {}
        for place, given in enumerate(value, start=1):
            item = check(f"{key}[{place}]", given)
            if repr(item) in items:
                raise InvalidProblemError(f"{key}[{place}] repeats an earlier entry.")
            items[repr(item)] = item
        return list(items.values())

    return checked


def _mapping(key: str, value: Any) -> Table:
    if not isinstance(value, dict):
        raise InvalidProblemError(f"{key} must be a table of keys and values, not {value!r}.")
    return value


def _table(key: str, value: Any, checks: Mapping[str, Check], required: tuple[str, ...] = ()) -> Table:
    prefix = f"{key}." if key else ""
    for name in _mapping(key, value):
        if name not in checks:
            close = difflib.get_close_matches(name, checks, n=1)
            hint = f"Did you mean {close[0]}?" if close else f"The keys here are {', '.join(checks)}."
            raise InvalidProblemError(f"{prefix}{name} is not a known key. {hint}")
    checked = {name: checks[name](prefix + name, item) for name, item in value.items()}
    for name in required:
        if name not in checked:
            raise InvalidProblemError(f"{prefix}{name} is missing.")
    return checked


_PLANTED: dict[str, Check] = {
    "n": partial(whole, least=2),
    "d": whole,
    "free": partial(whole, least=0),
    "bound_share": partial(_number, least=0, most=1),
    "condition": partial(_number, least=1),
}
READING: dict[str, Check] = {  # the arguments of load_data
    "label": _name_or_number,
    "group": _name_or_number,
    "drop": _several(_name_or_number),
    "keep": _several(_name_or_number),
    "look_alikes": _text,
    "arrays": _text,
    "encoding": _text,
    "header": flag,
    "decimal": _text,
    "skip_missing": flag,
    "first_index": partial(whole, least=0, most=1),
}
_DATA: dict[str, Check] = {
    "file": _text,
    "test": _text,
    "bundled": partial(choice, choices=BUNDLED),
    "planted": partial(_table, checks=_PLANTED, required=("n", "d", "free")),
    **READING,
    "positive": _several(_name_or_number),
    "standardize": flag,
}
_PROBLEM: dict[str, Check] = {
    "problem": partial(choice, choices=PROBLEMS),
    "data": _several(_text),
    "backends": _several(_text),
    "kernel": _several(partial(choice, choices=KERNELS)),
    "C": _several(_penalty),
    "nu": _several(positive),
    "epsilon": _several(partial(_number, least=0)),
    "quantile": _several(positive),
    "delta": _several(positive),
    "loss": _several(partial(choice, choices=LOSSES)),
    "intercept": _several(flag),
    **dict.fromkeys(("l1", "l2"), _several(partial(_number, least=0))),
    "gamma": _several(_gamma),
    "degree": _several(whole),
    "coef0": _several(_number),
    "size": _several(partial(whole, least=2)),
    "scale": _several(positive),
    "shift": _several(_number),
    "condition": _several(_PLANTED["condition"]),
}


def _data_sets(key: str, value: Any) -> dict[str, Table]:
    sets = {name: _table(f"{key}.{name}", entry, _DATA) for name, entry in _mapping(key, value).items()}
    if not sets:
        raise InvalidProblemError(f"{key} names no data set.")
    for name, entry in sets.items():
        if sum(source in entry for source in SOURCES) != 1:
            raise InvalidProblemError(f"{key}.{name} needs exactly one of the keys {', '.join(SOURCES)}.")
        if "planted" in entry and (extra := sorted(entry.keys() - {"planted"})):
            raise InvalidProblemError(f"{key}.{name}.{extra[0]} does not apply to planted data.")
    return sets


def _problem(key: str, value: Any) -> Table:
    entry: Table = {"problem": "c-svc", "kernel": ["rbf"]}
    entry |= _table(key, value, _PROBLEM)
    taken = {"problem", "data", "backends", "kernel", "size", "scale", "shift", "condition"}.union(
        problem_parameters(entry["problem"]), penalties(entry["problem"]), *map(kernel_parameters, entry["kernel"])
    )
    if unused := sorted(entry.keys() - taken):
        kernels = " or ".join(entry["kernel"])
        raise InvalidProblemError(f"{key}.{unused[0]} does not apply to {entry['problem']} with the {kernels} kernel.")
    return entry


def _arguments(key: str, value: Any) -> list[str]:
    if not isinstance(value, list) or not value or not all(isinstance(word, str) for word in value):
        raise InvalidProblemError(f'{key} must be a list of texts, such as ["svm-train", "{{data}}", "{{model}}"].')
    return value


def _backend(key: str, value: Any) -> Table:
    """`label`, and `name` or one of `CODE`. A backend gets every other key as `arguments`, and checks them."""
    arguments = dict(value) if isinstance(value, dict) else {"name": _text(key, value)}
    if "name" not in arguments and "function" in arguments:
        entry = _table(key, value, {"function": _text, "label": _text})
        return {"label": entry["function"].rpartition(":")[2]} | entry
    if "name" not in arguments and "command" in arguments:
        entry = _table(key, value, {"command": _arguments, "label": _text})
        return {"label": entry["command"][0].rpartition("/")[2]} | entry
    if "name" not in arguments and "backend" in arguments:
        place = _text(f"{key}.backend", arguments.pop("backend"))
        label = _text(f"{key}.label", arguments.pop("label", place.rpartition(":")[2]))
        return {"backend": place, "label": label, "arguments": arguments}
    if "name" not in arguments:
        raise InvalidProblemError(
            f"{key}.name is missing. Your own code has backend, function or command in its place."
        )
    name = _text(f"{key}.name", arguments.pop("name"))
    return {"name": name, "label": _text(f"{key}.label", arguments.pop("label", name)), "arguments": arguments}


_SUITE: dict[str, Check] = {
    "version": _version,
    "title": _text,
    "data": _data_sets,
    "problems": _several(_problem),
    "backends": _several(_backend),
    "forms": _several(partial(choice, choices=FORMS)),
    "tol": _several(positive),
    "time_limit": positive,
    "memory_mib": partial(whole, least=SMALLEST_MEMORY // 2**20),
    "seeds": _several(SHARED_CHECKS["seed"]),
    **SHARED_CHECKS,
}
_AS_FOR_COMPARE = ("tol", "time_limit", *SHARED_CHECKS)
_DEFAULTS = {name: inspect.signature(compare).parameters[name].default for name in _AS_FOR_COMPARE}
_DEFAULTS |= {"backends": list(DEFAULT_BACKENDS), "forms": list(FORMS), "memory_mib": 4096}


def checked_suite(document: Table) -> Table:
    """The parsed TOML with its defaults, and a list wherever one is allowed."""
    _version("version", document.get("version", VERSION))  # first: a newer suite may have keys unknown here
    return _table("", _DEFAULTS | document, _SUITE, required=("data", "problems"))
