"""The answer for a pair of classes that the time limit left no turn for: f = 0, with no bounds."""

import math
from dataclasses import replace

import numpy as np

from svmqp.arrays import Data, frozen
from svmqp.estimators.labels import Labels
from svmqp.kernels import Kernel
from svmqp.models.model import Model, Plane
from svmqp.models.multiclass import Pair
from svmqp.solution import Certificate, Interval, Partition, Position, Run, Solution
from svmqp.status import Status

NO_BOUNDS = Certificate(math.inf, -math.inf, math.inf, math.inf, {"primal_feasibility": math.inf})
NOT_STARTED = Run("no solver", "problem", "time_limit", 0, {"build": 0.0, "solve": 0.0, "postprocess": 0.0}, NO_BOUNDS)


class Unsolved:
    """There may be tens of thousands of such pairs, so those with equally many rows share their arrays."""

    def __init__(self, kind: str, X: Data, labels: Labels, kernel: Kernel) -> None:
        self._kind, self._X, self._classes, self._kernel = kind, X, labels.classes, kernel
        self._sizes = np.bincount(labels.codes[labels.codes >= 0]).tolist()
        self._by_size: dict[int, Solution] = {}

    def solution(self, pair: Pair) -> Solution:
        n = self._sizes[pair[0]] + self._sizes[pair[1]]
        if n not in self._by_size:
            self._by_size[n] = self._zero(n)
        shared = self._by_size[n]
        return replace(shared, model=replace(shared.model, classes=self._classes[list(pair)]))

    def _zero(self, n: int) -> Solution:
        zeros, rows, none, d = frozen(np.zeros(n)), frozen(np.arange(n)), frozen(np.arange(0)), self._X.shape[1]
        plane = Plane(np.zeros(d), np.zeros(d), 0.0) if self._kernel._is_linear else None
        width, vectors = (n, None) if self._kernel._takes_gram else (d, self._X[none])
        return Solution(
            status=Status.TIME_LIMIT,
            objective=math.inf,
            certificate=NO_BOUNDS,
            run=NOT_STARTED,
            model=Model(self._kernel, width, none, vectors, zeros[:0], 0.0, None, True, plane, kind=self._kind),
            alpha=zeros,
            beta=zeros,
            slack=frozen(np.ones(n)),
            dual_coef=zeros,
            decision_values=zeros,
            b_interval=Interval(0.0, 0.0),
            partition=Partition(rows, none, none, none, exact=False),
            margin=0.0,
            position=Position(none, none, rows, none),
            rho=None,
            epsilon=None,
            _title="A pair of classes that the time limit left unsolved",
            _is_unique=bool,
            _coefficients=zeros,
            _degenerate=False,
            _largest=math.inf,
        )
