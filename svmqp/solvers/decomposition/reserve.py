"""The time that a search under a limit must keep back, for the certificate's product in float64."""

import time

import numpy as np

from svmqp.gram.matrix import Gram
from svmqp.kernels.counting import evaluations

TRIAL_WORK, TRIAL_SHARE = 4e8, 1 / 64  # multiply-adds, and the share of the matrix, that a trial takes at most
RUNS = 16  # of rows and of columns, so that local tiles skip as much as they will in earnest
TRIALS = 3  # of which the fastest counts: a pause of the machine must not end the search
MARGIN = 1.1


class Reserve:
    def __init__(self, gram: Gram) -> None:
        self._gram, self._cost, self._pair_seconds = gram, 0.0, 0.0

    def seconds(self, columns: int) -> float:
        """For all the rows against so many columns. It is timed again once the matrix is stored."""
        if columns and self._cost != self._gram.cost:
            self._cost = self._gram.cost
            self._pair_seconds = MARGIN * min(self._trial() for _ in range(TRIALS))
        return columns * self._gram.size * self._pair_seconds

    def _trial(self) -> float:
        gram = self._gram
        run = int(min(TRIAL_WORK / gram.cost, TRIAL_SHARE * gram.size**2) ** 0.5 / RUNS) + 1
        firsts = np.linspace(0, gram.size, 2 * RUNS, endpoint=False).astype(np.intp)
        rows, cols = ((firsts[side::2, None] + np.arange(run)).ravel() % gram.size for side in (0, 1))
        if gram.matrix is not None:  # which is read in whole lines
            rows = gram.everything
        began = time.perf_counter()
        with evaluations.ignored():
            gram.block_matvec(rows, cols, np.ones(len(cols)))
        return max(time.perf_counter() - began, 1e-9) / (len(rows) * len(cols))
