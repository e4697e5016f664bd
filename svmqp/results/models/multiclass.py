"""Three or more classes, as a vote among one model for each pair of classes."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations, pairwise
from typing import Any

import numpy as np

from svmqp._stored import Stored
from svmqp.arrays import Array, Data, Index, Vector, frozen
from svmqp.gram.evaluate import expansion_evaluator
from svmqp.kernels import Kernel
from svmqp.kernels.monomials import explicit_features
from svmqp.resources import in_batches
from svmqp.results.models.few_rows import FewRows
from svmqp.results.models.model import Model, Plane, working_doubles

Pair = tuple[int, int]

MOST_STACKED = 2**22  # values of w


def pairs(n_classes: int) -> list[Pair]:
    return list(combinations(range(n_classes), 2))


@lru_cache(maxsize=8)
def pair_ends(n_classes: int) -> tuple[Index, Index]:
    """The first and the second class of each of the `pairs`."""
    first, second = np.triu_indices(n_classes, 1)
    return frozen(first), frozen(second)


def pair_differences(values: Array) -> Array:
    """Rows × pairs from rows × classes. The class with the largest value wins all its pairs."""
    first, second = pair_ends(values.shape[1])
    return values[:, first] - values[:, second]


@dataclass(frozen=True, eq=False)
class OneAgainstOne(Stored):
    """The models of all pairs over one set of support vectors, in LIBSVM's layout.

    The vectors are grouped by class, `counts[i]` for class i. For the pair i < j, the coefficients of class i's vectors
    are in row j − 1 of `coef` and those of class j's in row i. A positive value is a vote for i.
    """

    kernel: Kernel
    n_features: int
    classes: Array
    counts: Index
    support: Index
    vectors: Data | None
    coef: Array
    b: Vector
    balanced: bool
    planes: tuple[Plane, ...] = ()  # one for each pair, or none

    _packs_matrices = True

    def binary(self, pair: Pair) -> Model:
        """The model of one pair of classes, with the second as its positive class. `support` counts all the rows."""
        (i, j), place = pair, pairs(len(self.classes)).index(pair)
        owner = np.repeat(np.arange(len(self.classes)), self.counts)
        coef = -np.where(owner == i, self.coef[j - 1], np.where(owner == j, self.coef[i], 0.0))
        used = np.flatnonzero(coef)
        return Model(
            kernel=self.kernel,
            n_features=self.n_features,
            support=self.support[used],
            vectors=None if self.vectors is None else self.vectors[used],
            coef=coef[used],
            b=-float(self.b[place]),
            classes=self.classes[[i, j]],
            balanced=self.balanced,
            plane=-self.planes[place] if self.planes else None,
        )

    def decision_function(self, X: Data) -> Array:
        """f of each pair, rows × pairs."""
        return in_batches(self._values, X, self._working_doubles(X))

    def scores(self, X: Data) -> Array:
        """Rows × classes: the votes, with the values to order tied classes."""
        return in_batches(lambda rows: self._tally(rows, True).scores(), X, self._working_doubles(X))

    def predict(self, X: Data, break_ties: bool = False) -> Array:
        """The class with most votes: of several the first, or with `break_ties` the one with the best values."""
        winners = in_batches(
            lambda rows: self._tally(rows, break_ties).winners(break_ties), X, self._working_doubles(X)
        )
        return self.classes[winners]

    _decide, _predict = decision_function, predict  # as in `Model`, for rows that have been checked

    def _working_doubles(self, X: Data) -> float:
        """The sums of each class in each of its pairs are held about four times over."""
        return 4 * len(self.classes) ** 2 + working_doubles(self.kernel, X, self.planes[0] if self.planes else None)

    def _tally(self, X: Data, with_sums: bool) -> "Tally":
        return Tally.of(self._values(X), len(self.classes), with_sums)

    def _values(self, X: Data) -> Array:
        if self.planes:
            features = explicit_features(self.kernel, X)
            if self._one_plane is not None:
                return self._one_plane.values(features)
            return np.column_stack([plane.values(features) for plane in self.planes])
        sums, (of_first, of_second) = np.hstack(self._class_sums(X)), places_of_sums(len(self.classes))
        return sums.take(of_first, axis=1) + sums.take(of_second, axis=1) + self.b

    def _class_sums(self, X: Data) -> list[Array]:
        """For each class, its vectors' share of f in each of its pairs. Every kernel value is computed once."""
        if (K := self._few_rows.matrix(X)) is not None:
            return [K[:, part] @ coef for part, coef in self._by_class]
        everything = np.arange(len(self.support))
        if self.vectors is None:
            return [X[:, self.support[part]] @ coef for part, coef in self._by_class]
        if not (X.shape[0] and len(self.support)):
            return [np.zeros((X.shape[0], len(self.coef))) for _ in self.classes]
        source, rows = expansion_evaluator(self.kernel, X, self.vectors, self.balanced), np.arange(X.shape[0])
        return [source.prediction(rows, everything[part], coef, np.abs(self.b).min()) for part, coef in self._by_class]

    @cached_property
    def _by_class(self) -> list[tuple[slice, Array]]:
        """Where the vectors of each class lie, and their coefficients."""
        parts = (slice(first, last) for first, last in pairwise([0, *np.cumsum(self.counts).tolist()]))
        return [(part, self.coef[:, part].T) for part in parts]

    @cached_property
    def _few_rows(self) -> FewRows:
        return FewRows(self.kernel, self.vectors, self.balanced)

    @cached_property
    def _one_plane(self) -> Plane | None:
        """The planes as the columns of one, if they share a centre and a copy of them is small."""
        centre = self.planes[0].centre
        if len(self.planes) * len(centre) > MOST_STACKED:
            return None
        if not all(plane.centre is centre or np.array_equal(plane.centre, centre) for plane in self.planes):
            return None
        offsets: Any = np.array([plane.offset for plane in self.planes])
        return Plane(np.array([plane.w for plane in self.planes]).T, centre, offsets)


@lru_cache(maxsize=8)
def places_of_sums(n_classes: int) -> tuple[Index, Index]:
    """For each pair, where the shares of its two classes lie among the sums of all classes."""
    first, second = pair_ends(n_classes)
    return first * (n_classes - 1) + second - 1, second * (n_classes - 1) + first


class Tally:
    """Classes × rows: the pairs that each class has won, and the sum of its values in its pairs."""

    def __init__(self, n_classes: int, n_rows: int) -> None:
        self.votes, self.sums = np.zeros((2, n_classes, n_rows))

    @classmethod
    def of(cls, values: Array, n_classes: int, with_sums: bool) -> "Tally":
        """From rows × pairs."""
        tally, size = cls(n_classes, len(values)), n_classes * len(values)
        first, second = (ends * len(values) + np.arange(len(values))[:, None] for ends in pair_ends(n_classes))
        tally.votes += np.bincount(np.where(values > 0, first, second).ravel(), minlength=size).reshape(n_classes, -1)
        if with_sums:
            sums = np.bincount(first.ravel(), values.ravel(), size) - np.bincount(second.ravel(), values.ravel(), size)
            tally.sums += sums.reshape(n_classes, -1)
        return tally

    def winners(self, break_ties: bool = False) -> Index:
        """For each row the class with most votes: of several the first, or the one with the largest sum."""
        return self.scores().argmax(axis=1) if break_ties else self.votes.argmax(axis=0)

    def scores(self) -> Array:
        """Rows × classes, as in scikit-learn. The second term is below 1/3 in size, so it orders only tied classes."""
        return (self.votes + self.sums / (3 * (np.abs(self.sums) + 1))).T
