"""Cross-validation on the command line, for `fit --cv` and `tune`."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from svmqp.arrays import Array, Index, Vector
from svmqp.cli import inputs
from svmqp.cli.scores import Scores, scores_of
from svmqp.errors import InvalidProblemError
from svmqp.io import Dataset, Predictor
from svmqp.problems.registry import CLASSIFIERS
from svmqp.training.folds import Fold, folds_of, single_rows, splitter
from svmqp.training.solver import Solver
from svmqp.training.spec import TrainingSpec
from svmqp.training.validation import Validation

FEWEST_SCORED = 10  # rows of a regression's fold; R² of fewer is mostly the noise in their variance


def setting_of(problem: str) -> str:
    """The one that is tuned."""
    if problem == "one-class":
        raise InvalidProblemError("one-class has no labels to score, so it cannot be cross-validated or tuned.")
    return "nu" if problem == "nu-svc" else "C"


@dataclass(frozen=True, eq=False)
class Splits:
    """`numbers` has each row's fold. With `pools`, the folds are too small for a score each."""

    data: Dataset
    problem: str
    numbers: Index
    folds: list[Fold]
    pools: bool

    @classmethod
    def of(
        cls, data: Dataset, spec: TrainingSpec, solver: Solver, class_weight: Any, wanted: str, seed: int, flag: str
    ) -> Self:
        y, problem, has_classes = np.asarray(data.y), spec.problem, spec.problem in CLASSIFIERS
        groups = inputs.groups_of(data)
        most, unit = (len(y), "rows") if groups is None else (len(np.unique(groups)), "groups")
        count = most if wanted == "loo" else int(wanted)
        if count == len(y) and groups is None:
            has_statistics = spec.has_statistics or _encoding_varies(data, np.arange(count))
            folds = single_rows(spec, solver, y, data.weights, class_weight, has_statistics)
            return cls(data, problem, np.arange(count), folds, True)
        if not 2 <= count <= most:
            raise InvalidProblemError(f"{flag} {max(count, 2)} is more than there are {unit} ({most}).")
        numbers = np.empty(len(y), np.intp)
        if groups is not None and count == most:
            numbers = np.unique(groups, return_inverse=True)[1]
        else:
            splits = splitter(count, seed, y if has_classes else None, groups is not None).split(y, y, groups)
            for number, test in enumerate(test for _, test in splits if len(test)):
                numbers[test] = number
        count = int(numbers.max()) + 1
        splits = ((numbers != fold, numbers == fold) for fold in range(count))
        folds = folds_of(splits, count, y, data.weights, class_weight, has_classes)
        largest = np.unique(y, return_counts=True)[1].max() if has_classes else len(y) // FEWEST_SCORED
        return cls(data, problem, numbers, folds, count > largest or problem == "ranking")

    @property
    def count(self) -> int:
        return int(self.numbers.max()) + 1

    def validation(self, values: Vector, solver: Solver, scorer: Any = None) -> Validation:
        data, encoded = self.data, None
        if data.encoding is not None and _encoding_varies(data, self.numbers):
            encoded = partial(data.encoding._without_rows, data.X, data.gaps)
        y, setting = np.asarray(data.y), setting_of(self.problem)
        return Validation(data.X, y, data.weights, setting, values, solver, scorer, False, data.groups, encoded)

    @property
    def ranked_within(self) -> Array:
        """A ranking's pairs are scored within one group and one fold, since each fold has its own model."""
        groups = self.data.groups
        return self.numbers if groups is None else np.unique(groups, return_inverse=True)[1]


def _encoding_varies(data: Dataset, folds: Index) -> bool:
    """Whether some fold has its own medians or categories: there are gaps, or a category lies in one fold alone."""
    if data.encoding is None or data.gaps is not None:
        return data.gaps is not None
    categories = [data.X[:, part].T for part, names in data.encoding._parts() if names]
    return any(np.ptp(folds[rows > 0]) == 0 for column in categories for rows in column)


def cross_validated(splits: Splits, spec: TrainingSpec, solver: Solver, predictor: Predictor) -> Scores:
    """The score of all the held-out predictions together, and the worst `gap` of the folds."""
    data, values = splits.data, np.array([spec.parameters[setting_of(spec.problem)]])
    (answers,) = splits.validation(values, solver).pooled(spec, splits.folds)
    scores = scores_of(predictor, answers.predict(data.X), np.asarray(data.y), splits.ranked_within, data.weights)
    return scores | {"folds": splits.count, "gap": answers.gap, "weighted": data.weights is not None}
