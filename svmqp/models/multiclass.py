"""Three or more classes, as a vote among one model for each pair of classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from svmqp.arrays import Array, Data, Index, Vector
from svmqp.engine.evaluate import evaluator, expansion, is_nearly_constant
from svmqp.kernels import Kernel
from svmqp.kernels.monomials import explicit_features
from svmqp.models.model import Model, Plane, working_doubles
from svmqp.resources import in_batches

Pair = tuple[int, int]


def pairs(n_classes: int) -> list[Pair]:
    return list(combinations(range(n_classes), 2))


def pair_rows(codes: Index, pair: Pair) -> Index:
    return np.flatnonzero((codes == pair[0]) | (codes == pair[1]))


@dataclass(frozen=True, eq=False)
class OneAgainstOne:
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

    @classmethod
    def join(cls, models: Sequence[Model], X: Data, classes: Array, codes: Index) -> "OneAgainstOne":
        """From the models of `pairs`, each fitted to the rows whose code is i or j, with j as its positive class."""
        ends = pairs(len(classes))
        solved = [(model, pair) for model, pair in zip(models, ends, strict=True) if len(model.support)]
        supports = [pair_rows(codes, pair)[model.support] for model, pair in solved]
        support = np.unique(np.concatenate([np.empty(0, np.intp), *supports]))
        support = support[np.argsort(codes[support], kind="stable")]
        column = np.empty(len(codes), dtype=np.intp)
        column[support] = np.arange(len(support))
        coef = np.zeros((len(classes) - 1, len(support)))
        for (model, (i, j)), rows in zip(solved, supports, strict=True):
            coef[np.where(codes[rows] == i, j - 1, i), column[rows]] = -model.coef
        kernel = models[0].kernel
        planes = tuple(-model.plane for model in models if model.plane)
        return cls(
            kernel=kernel,
            n_features=X.shape[1],
            classes=classes,
            counts=np.bincount(codes[support], minlength=len(classes)),
            support=support,
            vectors=None if kernel._takes_gram else X[support],
            coef=coef,
            b=-np.array([model.b for model in models]),
            balanced=all(model.balanced for model in models),
            planes=planes if len(planes) == len(models) else (),
        )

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
        return in_batches(lambda rows: self._tally(rows).scores(), X, self._working_doubles(X))

    def predict(self, X: Data, break_ties: bool = False) -> Array:
        """The class with most votes: of several the first, or with `break_ties` the one with the best values."""
        return self.classes[in_batches(lambda rows: self._tally(rows).winners(break_ties), X, self._working_doubles(X))]

    def _working_doubles(self, X: Data) -> float:
        """The sums of each class in each of its pairs are held about four times over."""
        return 4 * len(self.classes) ** 2 + working_doubles(self.kernel, X, self.planes[0] if self.planes else None)

    def _tally(self, X: Data) -> "Tally":
        return Tally.of(self._values(X), len(self.classes))

    def _values(self, X: Data) -> Array:
        if self.planes:
            features = explicit_features(self.kernel, X)
            return np.column_stack([plane.values(features) for plane in self.planes])
        sums = np.stack(self._class_sums(X), axis=1)
        first, second = np.triu_indices(len(self.classes), 1)
        return sums[:, first, second - 1] + sums[:, second, first] + self.b

    def _class_sums(self, X: Data) -> list[Array]:
        """For each class, its vectors' share of f in each of its pairs. Every kernel value is computed once."""
        groups = np.split(np.arange(len(self.support)), np.cumsum(self.counts)[:-1])
        if self.vectors is None:
            return [X[:, self.support[group]] @ self.coef[:, group].T for group in groups]
        if not (X.shape[0] and len(self.support)):
            return [np.zeros((X.shape[0], len(self.coef))) for _ in groups]
        if self.balanced and is_nearly_constant(self.kernel, self.vectors):  # every class is flat, and the ones cancel
            return [expansion(self.kernel, X, self.vectors[group], self.coef[:, group].T, True) for group in groups]
        source, rows = evaluator(self.kernel, X, self.vectors), np.arange(X.shape[0])
        return [source.product(rows, group, self.coef[:, group].T) for group in groups]


class Tally:
    """Classes × rows: the pairs that each class has won, and the sum of its values in its pairs."""

    def __init__(self, n_classes: int, n_rows: int) -> None:
        self.votes, self.sums = np.zeros((2, n_classes, n_rows))

    @classmethod
    def of(cls, values: Array, n_classes: int) -> "Tally":
        """From rows × pairs."""
        tally = cls(n_classes, len(values))
        for pair, column in zip(pairs(n_classes), np.ascontiguousarray(values.T), strict=True):
            tally.add(pair, column)
        return tally

    def add(self, pair: Pair, values: Vector) -> None:
        first, second = pair
        self.votes[first] += values > 0
        self.votes[second] += values <= 0
        self.sums[first] += values
        self.sums[second] -= values

    def winners(self, break_ties: bool = False) -> Index:
        """For each row the class with most votes: of several the first, or the one with the largest sum."""
        return self.scores().argmax(axis=1) if break_ties else self.votes.argmax(axis=0)

    def scores(self) -> Array:
        """Rows × classes, as in scikit-learn. The second term is below 1/3 in size, so it orders only tied classes."""
        return (self.votes + self.sums / (3 * (np.abs(self.sums) + 1))).T
