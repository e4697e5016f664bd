"""Two or more classes with their weights, and the rows of each pair."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmqp.arrays import EPS, Array, Data, Index, Vector
from svmqp.errors import InvalidProblemError
from svmqp.io.multiclass import OneAgainstOne, pair_rows, pairs
from svmqp.model import Model
from svmqp.problems.validation import as_number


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
        totals = np.bincount(codes, weights)
        factors = _class_factors(class_weight, classes.tolist(), totals)
        kept = totals * factors > 0
        if kept.sum() < 2:
            which = " with a weight above zero" * (len(classes) > 1)
            found = f"only one class{which} ({classes[kept].tolist()[0]!r})" if kept.any() else f"no class{which}"
            raise InvalidProblemError(f"y has {found}, and a classifier needs at least two classes.")
        return cls(classes[kept], np.where(kept, np.cumsum(kept) - 1, -1)[codes], weights, totals[kept], factors[kept])

    def rows(self, pair: tuple[int, int]) -> Index:
        return pair_rows(self.codes, pair)

    def penalties(self, rows: Index) -> Vector:
        return self.weights[rows] * self.factors[self.codes[rows]]

    def largest_nu(self, pair: tuple[int, int], class_weights: bool = True) -> float:
        totals = (self.totals * self.factors if class_weights else self.totals)[list(pair)]
        return float(2 * totals.min() / totals.sum())

    def check_nu(self, nu: float) -> None:
        """Refuse an infeasible ν before any solve. Where only the class weights make it so, they win over it."""
        allowed = {pair: max(self.largest_nu(pair), self.largest_nu(pair, False)) for pair in pairs(len(self.classes))}
        if nu > (largest := min(allowed.values())) * (1 + 4 * EPS):
            first, second = self.classes[list(min(allowed, key=allowed.__getitem__))].tolist()
            raise InvalidProblemError(
                f"nu={nu:g} is infeasible: the largest feasible nu is {largest!r} (about {largest:.4g}), "
                f"twice the share of the smaller of the classes {first!r} and {second!r}."
            )
        if nu > (largest := min(map(self.largest_nu, allowed))) * (1 + 4 * EPS):
            warnings.warn(
                f"class_weight makes nu={nu:g} infeasible. Each pair of classes that it rules out is fitted with its "
                f"largest feasible nu, down to {largest:.4g}, which binds every row of the lighter class.",
                stacklevel=2,
            )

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
