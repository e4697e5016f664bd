"""The curve of a run: iterates are copied while it is timed, and graded afterwards."""

import copy
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from svmqp.errors import SvmqpError
from svmqp.kernels.counting import evaluations
from svmqp.results.solution import Solution
from svmqp.study.settings import Row

COSTS = ("seconds", "iterations", "kernel_evaluations")
QUALITIES = ("gap", "suboptimality", "test_error")
MOST_POINTS = 1000  # up to so many iterates, a curve has each of them
SPACING = 1 / 256  # past that, the next one that is kept comes at least this share of the count so far later


class KeptIterate(NamedTuple):
    number: int  # of the report, from 1
    seconds: float
    kernel_evaluations: int
    point: Any  # a QPResult or an Answer
    grade: Callable[[Any], Solution]


class IterateLog:
    """Keeps every iterate while there is room, and then some that lie about evenly on a logarithmic axis."""

    def __init__(self, most_bytes: float) -> None:
        self._most_bytes, self._first_count = most_bytes, evaluations.total
        self._kept: list[KeptIterate] = []
        self._is_repeated = False  # whether the last report was of the same point as the one before
        self._reports, self._next, self._spacing = 0, 1.0, 0.0

    def __call__(self, seconds: float, point: Any, grade: Callable[[Any], Solution]) -> None:
        self._reports += 1
        if self._reports < self._next:
            return
        values = vars(point).values()
        self._is_repeated = bool(self._kept) and all(map(np.array_equal, values, vars(self._kept[-1].point).values()))
        count = evaluations.total - self._first_count
        self._kept.append(KeptIterate(self._reports, seconds, count, copy.deepcopy(point), grade))
        size = sum(8 * np.size(value) for value in values)
        while len(self._kept) > min(MOST_POINTS, max(self._most_bytes / size, 2)):
            self._spacing, thinned = max(2 * self._spacing, SPACING), self._kept[:1]
            for iterate in self._kept[1:]:
                if iterate.number >= thinned[-1].number * (1 + self._spacing):
                    thinned.append(iterate)
            self._kept = thinned
        self._next = self._kept[-1].number * (1 + self._spacing)

    def points(self, qualities: Callable[[Solution], Row], iterations: int | None, seconds: float) -> list[Row]:
        """Those that can be graded in this time, a coarse sample first. `iterations` is the run's total."""
        # A solver that does not number its iterates may report its start too, and is called a few times at most.
        reports_each = iterations is not None and abs(self._reports - iterations) <= min(4, iterations // 2)
        first = 0 if self._reports - 1 == iterations and not self._is_repeated else 1
        deadline, points = time.perf_counter() + seconds, {}
        for place in sorted(range(len(self._kept)), key=lambda place: (place % 64 > 0, place % 16 > 0, place % 4 > 0)):
            if time.perf_counter() > deadline:
                break
            iterate = self._kept[place]
            try:
                graded = qualities(iterate.grade(iterate.point))
            except SvmqpError:  # it holds NaN
                continue
            count = iterate.point.iterations
            if count is None and reports_each:
                count = min(iterate.number - 1 + first, iterations or 0)
            points[place] = dict(zip(COSTS, (iterate.seconds, count, iterate.kernel_evaluations), strict=True)) | graded
        return [points[place] for place in sorted(points)]


def curve_columns(points: list[Row], row: Mapping[str, Any], own_seconds: float) -> Row:
    """`curve` and `trace`, which end at the row's own figures.

    The points are of a repeat that took `own_seconds`, and are stretched to the row's median time.
    """
    stretch = row["seconds"] / own_seconds
    points = [point | {"seconds": min(stretch * point["seconds"], row["seconds"])} for point in points]
    curve = {
        name: [None if row.get(name) is None else point.get(name) for point in (*points, row)]
        for name in (*COSTS, *QUALITIES)
    }
    return {"curve": curve, "trace": [list(pair) for pair in zip(curve["seconds"], curve["gap"], strict=True)]}


def curve_of(run: Mapping[str, Any]) -> Mapping[str, list[Any]]:
    """Results that have only a `trace` have it from another run, of which the part before this one's end is kept."""
    if run.get("curve") or not run.get("trace") or run.get("gap") is None or not run.get("seconds"):
        return run.get("curve") or {}
    points = [{"seconds": seconds, "gap": gap} for seconds, gap in run["trace"] if seconds < run["seconds"]]
    return curve_columns(points, run, run["seconds"])["curve"]
