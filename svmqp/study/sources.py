"""The problems of a suite, built from files, bundled sets and planted optima."""

import math
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from svmqp.arrays import Array, Data, dense
from svmqp.errors import InvalidProblemError
from svmqp.io.data import Dataset, Trained, load_data
from svmqp.kernels import Kernel
from svmqp.kernels.registry import is_precomputed, make_kernel
from svmqp.problems import HardMargin, Problem
from svmqp.problems.constraints import PENALTIES
from svmqp.problems.registry import OF_TWO_CLASSES, make_problem, problem_parameters
from svmqp.resources import over_budget
from svmqp.study.held_out import HeldOutRows
from svmqp.study.schema import READING, Table
from svmqp.testing import planted

_SUFFIXES = ("", ".gz", ".bz2", ".xz")


def find_file(name: str, folders: list[Path]) -> Path:
    """The first file of that name, compressed or not, in the folders or in the one that SVMQP_DATA names."""
    if os.environ.get("SVMQP_DATA"):
        folders = [*folders, Path(os.environ["SVMQP_DATA"])]
    for folder in folders:
        for suffix in _SUFFIXES:
            if (path := folder / os.path.expanduser(name + suffix)).is_file():
                return path.resolve()
    places = " or ".join(str(folder.absolute()) for folder in folders)
    raise InvalidProblemError(f"no file {name!r} in {places}. Name its folder with --data or SVMQP_DATA.")


class Source:
    """One entry of a suite's `data`. Problems that differ only in settings such as C share their rows."""

    def __init__(self, entry: Table, folders: list[Path], seed: int) -> None:
        self._planted, self._seed = entry.get("planted"), seed
        self.preparation = _preparation(entry)
        self._built: dict[tuple[Any, ...], Problem] = {}
        self._test: Dataset | None = None
        if self._planted is None:
            data, self._test = _load(entry, folders)
            self._X, self._y, self._groups = data.X, np.asarray(data.y), data.groups

    def problem(self, kind: str, point: Table) -> Problem:
        """The problem at one point of a grid: a value for each parameter of the problem, the kernel and the data."""
        change = point.get("scale", 1.0), point.get("shift", 0.0)
        if self._planted is None and "condition" in point:
            raise InvalidProblemError("condition applies to planted data alone.")
        if self._planted is not None:
            base = self._plant(self._planted, point)
            return _problem(
                kind,
                _transformed(base.X, *change),
                base.y,
                base.kernel,
                None if kind == "ranking" else base.weights,
                point,
            )
        hard = point.get("C") == math.inf
        settings = {name: point[name] for name in problem_parameters(kind) if name != "intercept" and not hard}
        variant = (kind, *(item for item in point.items() if item[0] not in settings))
        if variant not in self._built:
            if kind in OF_TWO_CLASSES and (count := len(np.unique(self._y))) > 2:
                raise InvalidProblemError(f"the data has {count} classes. Give it positive, the labels that become +1.")
            X, rows = self._sample(point.get("size"), gram=is_precomputed(point["kernel"]))
            more = {"groups": self._groups[rows]} if kind == "ranking" and self._groups is not None else {}
            X = _transformed(X, *change)
            self._built[variant] = _problem(kind, X, self._y[rows], make_kernel(X=X, **point), None, point, **more)
        return self._built[variant].replace(**settings)

    def condition(self, point: Table) -> float | None:
        return None if self._planted is None else point.get("condition", self._planted.get("condition", 1.0))

    def test(self, problem: Problem, point: Table) -> HeldOutRows | None:
        """The test rows, changed as that problem's own were."""
        if self._test is None:
            return None
        X = self._test.X
        if problem.kernel.traits.takes_gram and X.shape[1] == len(self._y):
            X = X[:, self._sample(point.get("size"), gram=True)[1]]
        groups = [self._test.groups] if problem.kind == "ranking" else []
        X = _transformed(X, point.get("scale", 1.0), point.get("shift", 0.0))
        return HeldOutRows.of((X, self._test.y, *groups), problem)

    def _sample(self, size: int | None, *, gram: bool) -> tuple[Data, Array | slice]:
        """Random rows, so that a file sorted by class is sampled fairly. A smaller sample is part of a larger."""
        if size is None:
            return self._X, slice(None)
        if size > len(self._y):
            raise InvalidProblemError(f"size is {size}, and the data has {len(self._y)} rows.")
        rows = np.sort(np.random.default_rng(self._seed).permutation(len(self._y))[:size])
        square = gram and self._X.shape[1] == len(self._y)  # any other shape is refused with the problem
        return (self._X[rows][:, rows] if square else self._X[rows]), rows

    def _plant(self, entry: Table, point: Table) -> Problem:
        n, d, C = point.get("size") or entry["n"], entry["d"], point.get("C", 1.0)
        _check_fits((n, d), "The planted data")
        if point.get("gamma") == "scale":  # the rows do not exist yet, so they have no variance
            point = point | {"gamma": "auto"}
        return planted(
            n,
            d,
            free=entry["free"],
            bound=2 * round(entry.get("bound_share", 0.0) * n / 2),  # even, so that the classes can balance
            kernel=make_kernel(X=np.empty((0, d)), **point),
            C=C if math.isfinite(C) else 1.0,
            seed=self._seed,
            condition=self.condition(point) or 1.0,
        ).problem


def _preparation(entry: Table) -> str:
    """What a reader must know of the data, in words that follow "is"."""
    if "planted" in entry:
        return "synthetic, with a planted optimum"
    steps = ["standardised"] * bool(entry.get("standardize"))
    if "positive" in entry:
        steps.append(f"split into the classes {{{', '.join(map(str, entry['positive']))}}} and the rest")
    return " and ".join(steps)


def _load(entry: Table, folders: list[Path]) -> tuple[Dataset, Dataset | None]:
    """The training rows, and any test rows, which are standardised as those are."""
    options = {key: entry[key] for key in READING if key in entry}
    sources = [entry["bundled"] if "bundled" in entry else find_file(entry["file"], folders)]
    sets = [load_data(sources[0], **options)]
    if "test" in entry:
        sources.append(find_file(entry["test"], folders))
        sets.append(load_data(sources[1], **options, trained=Trained.like(sets[0])))
    for source, data in zip(sources, sets, strict=True):
        if data.y is None:
            raise InvalidProblemError(f"{source} has no labels.")
    if "positive" in entry:
        labels = set(np.asarray(sets[0].y).tolist())
        if absent := [label for label in entry["positive"] if label not in labels]:
            raise InvalidProblemError(f"positive names {absent[0]!r}, which no row has as its label.")
        sets = [replace(data, y=np.where(np.isin(np.asarray(data.y), entry["positive"]), 1, -1)) for data in sets]
    if entry.get("standardize"):
        from sklearn.preprocessing import StandardScaler

        _check_fits((sum(data.X.shape[0] for data in sets), d := sets[0].X.shape[1]), "Standardised data is dense, and")
        scaler = StandardScaler().fit(dense(sets[0].X))
        sets = [replace(data, X=scaler.transform(dense(data.X[:, :d]))) for data in sets]
    return sets[0], sets[1] if "test" in entry else None


def _transformed(X: Data, scale: float, shift: float) -> Data:
    if shift:
        _check_fits(X.shape, "Shifted data is dense, and")
        return dense(X) * scale + shift
    return X if scale == 1 else X * scale


def _check_fits(shape: tuple[int, int], subject: str) -> None:
    if reason := over_budget(2.0 * shape[0] * shape[1]):  # the problem keeps a copy of its own
        raise InvalidProblemError(f"{subject} does not fit: {reason}.")


def _problem(kind: str, X: Data, y: Array, kernel: Kernel, weights: Array | None, point: Table, **more: Any) -> Problem:
    parameters = {name: point[name] for name in problem_parameters(kind)}
    more |= {name: point[name] for name, default in PENALTIES.items() if point.get(name, default) != default}
    if kind == "c-svc" and point["C"] == math.inf and not more:
        return HardMargin(X, y, kernel=kernel, intercept=point["intercept"])
    return make_problem(kind, X, y, kernel=kernel, weights=weights, **parameters, **more)
