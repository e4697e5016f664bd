"""The key under which a run is stored: a hash of everything that decides its result."""

import hashlib
import json
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.competitors.command import Command
from svmqp.problems import Problem
from svmqp.problems.constraints import Constrained
from svmqp.study.settings import RunConditions
from svmqp.study.shipping import is_user_code
from svmqp.study.trials import Trial

PLAIN = (type(None), bool, int, float, complex, str, bytes, range, PurePath, np.generic)


def run_key(problem: str, solver: Any, trial: Trial, test: str | None) -> str:
    """`problem` and `test` are digests. A setting at the default that stored results lack is left out."""
    settings = asdict(trial.settings)
    for name in ("max_iter", "retries"):
        if settings[name] == getattr(RunConditions, name):
            del settings[name]
    parts = [problem, trial.problem_label, trial.form, solver, settings, *([] if test is None else [test])]
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


def data_digest(problem: Problem) -> str:
    """A hash of the numbers, so that moving or recompressing a file reruns nothing and editing it does."""
    X = problem.X
    digest = hashlib.sha256(repr(X.shape).encode())
    labels = getattr(problem, "signs", getattr(problem, "_codes", problem.y))
    for part in (*((X.data, X.indices, X.indptr) if sparse.issparse(X) else (X,)), labels, problem.weights):
        if part is not None:
            digest.update(np.ascontiguousarray(part, dtype=np.float64).data)
    return digest.hexdigest()


def fingerprint(value: Any) -> str:
    """A hash of a value and of the user's code behind it. Unlike that of a pickle, it is the same in every process."""
    digest = hashlib.sha256()
    for piece in _pieces(value, ()):
        digest.update(piece + b"\0")
    return digest.hexdigest()


def _pieces(value: Any, within: tuple[int, ...]) -> Iterator[bytes]:
    """`within` are the objects that hold this one, which it may refer back to."""
    if isinstance(value, PLAIN):
        yield repr(value).encode()
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield repr((value.dtype, value.shape)).encode() + hashlib.sha256(value.tobytes()).digest()
    elif id(value) not in within:
        yield type(value).__qualname__.encode()
        for part in _parts(value):
            yield from _pieces(part, (*within, id(value)))


def _parts(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, set | frozenset):
        return sorted(map(fingerprint, value))
    if isinstance(value, np.ndarray):
        return [value.tolist()]
    if sparse.issparse(value):
        rows = sparse.csr_array(value)
        return [rows.shape, rows.data, rows.indices, rows.indptr]
    if isinstance(value, Command):
        return [value.arguments, _program_digest(value)]
    if isinstance(value, Problem):
        public = {name: item for name, item in vars(value).items() if not name.startswith("_")}
        if isinstance(value, Constrained) and value.l2 == 1:  # stored keys lack it
            public.pop("l2", None)
        return [type(value), sorted(public.items())]
    if hasattr(value, "to_numpy"):  # a data frame
        return [value.to_numpy()]
    if callable(value) or isinstance(value, CodeType | ModuleType):
        return _parts_of_code(value)
    return [type(value), getattr(value, "__dict__", None)]


def _parts_of_code(value: Any) -> list[Any]:
    """Installed code counts by its name alone. Comments and line numbers do not count."""
    value = getattr(value, "py_func", value)  # Numba's
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, type) and is_user_code(value.__module__):
        members = {name: one for name, one in vars(value).items() if isinstance(one, (FunctionType, *PLAIN))}
        return [value.__bases__, {name: one for name, one in members.items() if name != "__firstlineno__"}]
    if isinstance(value, FunctionType) and is_user_code(value.__module__):
        used = {name: value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__}
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return [value.__code__, value.__defaults__, value.__kwdefaults__, cells, used]
    return [value.__name__] if hasattr(value, "__name__") else [type(value), getattr(value, "__dict__", None)]


def _names(code: CodeType) -> list[str]:
    inner = (name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names(constant))
    return [*code.co_names, *inner]


def _program_digest(command: Command) -> str | None:
    """So that a solver which has been compiled again is run again."""
    name = command.arguments[0]
    path = shutil.which(Path(command.cwd or ".", name).absolute() if "/" in name else name)
    if path is None:
        return None
    with open(path, "rb") as program:
        return hashlib.file_digest(program, "sha256").hexdigest()
