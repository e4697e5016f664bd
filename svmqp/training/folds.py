"""The folds of a cross-validation."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from svmqp.arrays import Array, Index, Vector
from svmqp.errors import InvalidProblemError
from svmqp.problems.registry import CLASSIFIERS
from svmqp.resources import over_budget
from svmqp.training.labels import Labels
from svmqp.training.solver import Solver
from svmqp.training.spec import TrainingSpec


@dataclass(frozen=True, eq=False)
class Fold:
    """All the rows, with no weight on those that are held out. So folds can share a problem and its kernel work.

    One that is `in_turn` stands for n folds: each row is left out alone, from the one optimum of them all.
    """

    weights: Vector
    labels: Labels | None
    test: Index
    in_turn: bool = False


def splitter(count: int, seed: Any, classes: Array | None, has_groups: bool) -> Any:
    """scikit-learn's, shuffled if there is a seed. It spreads the classes evenly, and keeps a group in one fold."""
    is_stratified = classes is not None and count <= np.unique(classes, return_counts=True)[1].max()
    kinds = (GroupKFold, StratifiedGroupKFold) if has_groups else (KFold, StratifiedKFold)
    return kinds[bool(is_stratified)](count, shuffle=seed is not None, random_state=seed)


def folds_of(
    splits: Iterable[Any], count: int, y: Array, weights: Vector | None, class_weight: Any, has_classes: bool
) -> list[Fold]:
    """From so many pairs of training rows and held-out rows."""
    rows, folds = np.arange(len(y)), []
    if reason := over_budget(3 * count * len(y)):
        raise InvalidProblemError(f"{count:,} folds of {len(y):,} rows are refused: {reason}.")
    for number, (train, test) in enumerate(splits, 1):
        kept = np.bincount(rows[train], None if weights is None else weights[train], len(y)).astype(float)
        try:
            folds.append(Fold(kept, Labels.of(y, kept, class_weight) if has_classes else None, rows[test]))
        except InvalidProblemError as error:
            raise InvalidProblemError(f"In the training rows of fold {number}: {error}") from None
    return folds


def single_rows(
    spec: TrainingSpec, solver: Solver, y: Array, weights: Vector | None, class_weight: Any, has_statistics: bool
) -> list[Fold]:
    """Leave-one-out: in turn if the n problems differ only in the weight of one row, and otherwise as n folds.

    They differ in more if the fit `has_statistics` of its rows, such as medians or the gamma "scale".
    """
    rows, has_classes = np.arange(len(y)), spec.problem in CLASSIFIERS
    kept = np.ones(len(y)) if weights is None else weights
    is_served = (
        spec.is_by_rows and spec.problem not in ("nu-svc", "nu-svr") and not spec.may_be_indefinite and solver.is_native
    )
    has_company = np.unique(y[kept > 0], return_counts=True)[1].min() > 1 if has_classes else np.count_nonzero(kept) > 1
    if is_served and has_company and not (has_statistics or isinstance(class_weight, str)):
        return [Fold(kept, Labels.of(y, kept, class_weight) if has_classes else None, rows, in_turn=True)]
    return folds_of(((rows != row, rows == row) for row in rows), len(y), y, weights, class_weight, has_classes)
