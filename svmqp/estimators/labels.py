"""Two or more classes with their weights, and the rows of each pair."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmqp.arrays import EPS, Array, Data, Index, Vector
from svmqp.errors import InvalidProblemError
from svmqp.io.multiclass import OneAgainstOne, pair_rows
from svmqp.model import Model
from svmqp.problems.validation import as_number


@dataclass(frozen=True, eq=False)
class Labels:
    """The sorted classes that have any weight, and each row's place among them (−1 for the others).

    `factors` multiply the weights of each class.
    """

    classes: Array
    codes: Index
    weights: Vector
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
        return cls(classes[kept], np.where(kept, np.cumsum(kept) - 1, -1)[codes], weights, factors[kept])

    def rows(self, pair: tuple[int, int]) -> Index:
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


def check_nu(nu: float, labels: Labels) -> None:
    """Refuse an infeasible ν before any solve, naming the pair that allows least."""
    totals = np.bincount(labels.codes + 1, labels.weights)[1:]
    first, second = np.triu_indices(len(totals), 1)
    room = np.minimum(*(totals[end] * labels.factors[end] for end in (first, second)))
    largest = 2 * room / np.minimum(labels.factors[first], labels.factors[second]) / (totals[first] + totals[second])
    if nu > largest[worst := largest.argmin()] * (1 + 2 * EPS):
        i, j = labels.classes[[first[worst], second[worst]]].tolist()
        raise InvalidProblemError(
            f"nu={nu:g} is infeasible: the largest feasible nu is {float(largest[worst])!r} (about "
            f"{largest[worst]:.4g}), twice the share of the smaller of the classes {i!r} and {j!r}."
        )
