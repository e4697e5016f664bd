"""Two or more classes with their weights, and the rows of each pair."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmqp.arrays import Array, Data, Index, Vector
from svmqp.errors import InvalidProblemError
from svmqp.models.model import Model
from svmqp.models.multiclass import OneAgainstOne, Pair, pair_rows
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
        if kept.sum() < 2:
            which = " with a weight above zero" if len(classes) > 1 else ""
            found = f"only one class{which} ({classes[kept].tolist()[0]!r})" if kept.any() else f"no class{which}"
            raise InvalidProblemError(f"y has {found}, and a classifier needs at least two classes.")
        return cls(classes[kept], np.where(kept, np.cumsum(kept) - 1, -1)[codes], weights, totals[kept], factors[kept])

    def rows(self, pair: Pair) -> Index:
        return pair_rows(self.codes, pair)

    def penalties(self, rows: Index) -> Vector:
        return self.weights[rows] * self.factors[self.codes[rows]]

    def join(self, models: Sequence[Model], X: Data) -> Model | OneAgainstOne:
        """One model on all the rows, from those of the pairs."""
        if len(models) > 1:
            return OneAgainstOne.join(models, X, self.classes, self.codes)
        return replace(models[0], support=self.rows((0, 1))[models[0].support], n_features=X.shape[1])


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
