"""The folds that LIBSVM draws on Linux, so that `-v` and `-b 1` give its results and not merely similar ones."""

from collections import deque

import numpy as np

from svmqp.arrays import Array, Index
from svmqp.results.models.multiclass import pairs
from svmqp.training.calibration import FOLDS
from svmqp.training.labels import Labels


class Shuffler:
    """LIBSVM never seeds C's `rand`. In glibc that is r_i = r_(i−3) + r_(i−31) mod 2³², less its lowest bit."""

    def __init__(self) -> None:
        self._last = deque((pow(16807, power, 2**31 - 1) for power in range(31)), maxlen=31)
        self._last.rotate(-3)
        for _ in range(310):
            self.draw()

    def draw(self) -> int:
        self._last.append((self._last[0] + self._last[-3]) % 2**32)
        return self._last[-1] >> 1

    def parts(self, rows: Index, count: int) -> list[Index]:
        """The rows, shuffled and cut into so many runs."""
        order, n = rows.tolist(), len(rows)
        for i in range(n):
            j = i + self.draw() % (n - i)
            order[i], order[j] = order[j], order[i]
        return np.split(np.array(order, np.intp), np.arange(1, count) * n // count)

    def folds(self, count: int, n: int, y: Array | None) -> list[Index]:
        """The rows of each. Classes are cut one by one, unless each row has a fold of its own."""
        if y is None or count >= n:
            return self.parts(np.arange(n), min(count, n))
        by_class = [self.parts(np.flatnonzero(y == label), count) for label in class_order(y)]
        return [np.concatenate(parts) for parts in zip(*by_class, strict=True)]

    def probability_folds(self, labels: Labels) -> Index:
        """At `labels.places`: each pair has its own. Of two classes, LIBSVM's first is our second."""
        k = len(labels.classes)
        found = np.empty((k - 1) * len(labels.order), np.intp)
        for pair in pairs(k):
            codes = labels.codes[labels.rows(pair)]
            places = labels.places(pair)[np.argsort(-codes if k == 2 else codes, kind="stable")]
            for fold, part in enumerate(self.parts(places, FOLDS)):
                found[part] = fold
        return found


def class_order(y: Array) -> Array:
    """As they first occur, except that +1 comes before −1."""
    classes = y[np.sort(np.unique(y, return_index=True)[1])]
    return classes[::-1] if classes.tolist() == [-1, 1] else classes
