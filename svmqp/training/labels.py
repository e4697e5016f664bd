"""Two or more classes with their weights, and the rows of each pair."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from svmqp.arrays import Array, Index, Vector
from svmqp.caching import cached_property
from svmqp.errors import InvalidProblemError
from svmqp.results.models.multiclass import Pair, pair_ends
from svmqp.validation import as_number


@dataclass(frozen=True, eq=False)
class Labels:
    """The sorted classes that have any weight, and each row's place among them (−1 for the others).

    `totals` sum the weights of each class, and `factors` are the class weights that multiply them.
    """

    classes: Array
    codes: Index
    weights: Vector
    totals: Vector
    factors: Vector

    @classmethod
    def of(cls, y: Array, weights: Vector | None = None, class_weight: Any = None) -> "Labels":
        classes, codes = np.unique(y, return_inverse=True)
        weights = np.ones(len(y)) if weights is None else weights
        totals = np.bincount(codes, weights).astype(float)
        factors = _class_factors(class_weight, classes.tolist(), totals)
        kept = totals * factors > 0
        if len(kept) > 1 and kept.all():
            return cls(classes, codes, weights, totals, factors)
        if kept.sum() < 2:
            which = " with a weight above zero" if len(classes) > 1 else ""
            found = f"only one class{which} ({classes[kept].tolist()[0]!r})" if kept.any() else f"no class{which}"
            raise InvalidProblemError(f"y has {found}, and a classifier needs at least two classes.")
        return cls(classes[kept], np.where(kept, np.cumsum(kept) - 1, -1)[codes], weights, totals[kept], factors[kept])

    def without(self, rows: Index) -> "Labels":
        """With no weight on these rows. The classes and their weights stay."""
        weights = self.weights.copy()
        weights[rows] = 0
        totals = np.bincount(self.codes + 1, weights, len(self.classes) + 1)[1:].astype(float)
        return Labels(self.classes, self.codes, weights, totals, self.factors)

    def of_pair(self, pair: Pair) -> "Labels":
        """On the pair's own `rows`."""
        rows, both = self.rows(pair), list(pair)
        codes = (self.codes[rows] == pair[1]).astype(np.intp)
        return Labels(self.classes[both], codes, self.weights[rows], self.totals[both], self.factors[both])

    def pair(self, place: int) -> Pair:
        first, second = pair_ends(len(self.classes))
        return int(first[place]), int(second[place])

    def rows(self, pair: Pair) -> Index:
        if len(self.classes) == 2:
            return np.flatnonzero(self.codes >= 0)
        return np.sort(self.order[np.concatenate([self._run(code) for code in pair])])

    def places(self, pair: Pair) -> Index:
        """Where the pair's `rows` lie in LIBSVM's layout: k − 1 lines, each with a value for all rows in `order`."""
        (i, j), n = pair, len(self.order)
        first, second = self._run(i), self._run(j)
        places = np.concatenate([(j - 1) * n + first, i * n + second])
        return places[np.argsort(self.order[np.concatenate([first, second])])]

    def penalties(self, rows: Index | slice) -> Vector:
        return self.weights[rows] * self.factors[self.codes[rows]]

    @cached_property
    def order(self) -> Index:
        """The rows that have a class, by class."""
        return self.codes.argsort(kind="stable")[len(self.codes) - self.counts.sum() :]

    @cached_property
    def counts(self) -> Index:
        return np.bincount(self.codes + 1)[1:]

    @cached_property
    def pair_sizes(self) -> Index:
        first, second = pair_ends(len(self.classes))
        return self.counts[first] + self.counts[second]

    @cached_property
    def starts(self) -> Index:
        """Of each class in `order`."""
        return self.counts.cumsum() - self.counts

    def _run(self, code: int) -> Index:
        return np.arange(self.starts[code], self.starts[code] + self.counts[code])


def _class_factors(class_weight: Any, classes: list[Any], totals: Vector) -> Vector:
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        return np.divide(totals.sum() / np.count_nonzero(totals), totals, out=np.zeros(len(totals)), where=totals > 0)
    if not isinstance(class_weight, Mapping):
        raise InvalidProblemError(f'class_weight must be None, "balanced" or a dict, not {class_weight!r}.')
    # A fold may lack a class. A stranger beside an unweighted class is a misspelling.
    if (strangers := [key for key in class_weight if key not in classes]) and not set(classes) <= set(class_weight):
        raise InvalidProblemError(f"class_weight names {strangers[0]!r}, which is not a class of y.")
    return np.array([as_number(class_weight.get(key, 1), f"class_weight[{key!r}]", zero=True) for key in classes])
