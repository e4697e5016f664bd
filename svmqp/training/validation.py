"""Cross-validation: the answers on held-out rows, for one gamma, some folds and the path over C or ν."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from svmqp.arrays import Array, Data, Index, Vector
from svmqp.deadline import Deadline
from svmqp.errors import InvalidProblemError
from svmqp.kernels import Kernel
from svmqp.resources import batch_size
from svmqp.results.models.multiclass import Tally, pair_differences
from svmqp.results.solved import Solved
from svmqp.sensitivity.leaving import LeftOut
from svmqp.training.classes import Pairs, Together, family_of_classes
from svmqp.training.family import Family, Whole
from svmqp.training.fitting import train
from svmqp.training.folds import Fold
from svmqp.training.held_out import fits_on_folds
from svmqp.training.solver import Solver
from svmqp.training.spec import TrainingSpec


class HeldOutClasses(ClassifierMixin, BaseEstimator):
    """The answers on held-out rows, as the classifier that scikit-learn's scorers expect."""

    def __init__(self, classes: Array, n_rows: int, break_ties: bool) -> None:
        self.classes_, self.break_ties = classes, break_ties
        self.tally, self.gap = Tally(len(classes), n_rows), 0.0
        self.probabilities: Callable[[], Array] | None = None  # they need fits of their own, so only a scorer asks

    def predict(self, X: Data) -> Array:
        if len(self.classes_) == 2:
            return self.classes_[(self.decision_function(X) > 0).astype(np.intp)]
        return self.classes_[self.tally.winners(self.break_ties)]

    def decision_function(self, X: Data) -> Array:
        return self.tally.sums[1] if len(self.classes_) == 2 else self.tally.scores()

    def predict_proba(self, X: Data) -> Array:
        if self.probabilities is None:
            raise InvalidProblemError(
                "This scoring needs probabilities. Folds give them only to SVCCV with probability=True, and not under "
                "leave-one-out."
            )
        return self.probabilities()

    def add(self, classes: Any, places: Index, values: Array) -> None:
        """Rows × the pairs of these classes: f, which is positive for the first of each."""
        own, cells = Tally.of(values, len(classes), True), np.ix_(np.searchsorted(self.classes_, classes), places)
        self.tally.votes[cells] += own.votes
        self.tally.sums[cells] += own.sums


class HeldOutValues(RegressorMixin, BaseEstimator):
    """The same for a problem that predicts f."""

    def __init__(self, n_rows: int) -> None:
        self.values, self.gap = np.zeros(n_rows), 0.0

    def predict(self, X: Data) -> Array:
        return self.values

    def add(self, classes: Any, places: Index, values: Array) -> None:
        self.values[places] = values[:, 0]


HeldOut = HeldOutClasses | HeldOutValues


@dataclass(frozen=True, eq=False)
class Validation:
    """`values` are those of the `setting`, in rising order. `groups` are a ranking's, or stay whole in calibration.

    `encoded` gives X anew from the rows that a fold holds out, if its medians or categories depend on them.
    """

    X: Data
    y: Array
    weights: Vector | None
    setting: str
    values: Vector
    solver: Solver
    scorer: Any = None
    break_ties: bool = False
    groups: Array | None = None
    encoded: Callable[[Index], Data] | None = None
    class_weight: Any = None
    probability: int | None = None  # the seed of the folds for probabilities, if a scorer may ask for those

    def scored(self, spec: TrainingSpec, folds: Sequence[Fold]) -> Array:
        """Folds × values × (score, worst gap)."""
        cells = [[self._empty([fold], len(fold.test)) for _ in self.values] for fold in folds]
        X = self._answer(spec, folds, cells, [np.arange(len(fold.test)) for fold in folds])
        for fold, answers in zip(folds, cells, strict=True):
            for value, held_out in zip(self.values, answers, strict=True):
                if self.probability is not None and isinstance(held_out, HeldOutClasses):
                    held_out.probabilities = partial(self._probabilities, spec.at(**{self.setting: value}), fold)
        return np.array([self._scores(X, fold.test, answers) for fold, answers in zip(folds, cells, strict=True)])

    def _probabilities(self, spec: TrainingSpec, fold: Fold) -> Array:
        more = {"class_weight": self.class_weight, "probability": self.probability, "groups": self.groups}
        fit = train(spec, self.X, self.y, self.solver, weights=fold.weights, **more)
        return fit.predictor.predict_proba(self.X[fold.test])

    def scored_together(self, spec: TrainingSpec, folds: Sequence[Fold]) -> Array:
        """The same with one score for all the rows, for folds that are too small to score alone."""
        return np.array([self._scores(self.X, np.arange(len(self.y)), self.pooled(spec, folds))])

    def pooled(self, spec: TrainingSpec, folds: Sequence[Fold]) -> list[HeldOut]:
        """For each value, the answers on all the rows. Each row must be held out once."""
        answers = [self._empty(folds, len(self.y)) for _ in self.values]
        for batch in [folds] if self.can_share(spec, folds) else [[fold] for fold in folds]:
            self._answer(spec, batch, [answers] * len(batch), [fold.test for fold in batch])
        return answers

    def can_share(self, spec: TrainingSpec, folds: Sequence[Fold]) -> bool:
        """Whether they differ in their weights alone. A ranking has no weights, so its folds have other rows."""
        classes = [fold.labels.classes for fold in folds if fold.labels is not None]
        are_alike = all(np.array_equal(some, classes[0]) for some in classes)
        return are_alike and not spec.has_statistics and self.encoded is None and spec.problem != "ranking"

    def require_score_by_row(self, folds: Sequence[Fold]) -> None:
        """Refuse a score that ranks the f of different rows, if their folds are scored together.

        Each fold has its own b, which moves against the class that it holds out. Such a score is known by two probes:
        it sees the sign of f turned round, and not a constant that is added.
        """
        probe = self._empty(folds, len(self.y))
        if not isinstance(probe, HeldOutClasses) or len(probe.classes_) > 2:
            return
        scores, is_second = [], self.y == probe.classes_[1]
        for values in (1.0 + is_second, 3.0 + is_second, 2.0 - is_second):
            probe.tally.sums[1] = values
            scores.append(self._scores(self.X, np.arange(len(self.y)), [probe])[0][0])
        if scores[0] == scores[1] != scores[2]:
            raise InvalidProblemError(
                "A score that ranks the rows, such as roc_auc, needs folds that each hold both classes. Under "
                "leave-one-out each row has its own b, which moves against its class. Use 5 or 10 folds."
            )

    def _empty(self, folds: Sequence[Fold], n_rows: int) -> HeldOut:
        classes = [fold.labels.classes for fold in folds if fold.labels is not None]
        if not classes:
            return HeldOutValues(n_rows)
        return HeldOutClasses(np.unique(np.concatenate(classes)), n_rows, self.break_ties)

    def _answer(self, spec: TrainingSpec, folds: Sequence[Fold], cells: list[list[HeldOut]], places: list[Any]) -> Data:
        """Fills the cells, and returns the scaled rows. The folds must be such as `can_share` a problem."""
        X, kernel, _ = spec.prepare(self.X if self.encoded is None else self.encoded(folds[0].test), folds[0].weights)
        specs, (family, rows) = (
            [spec.at(**{self.setting: value}) for value in self.values],
            self._family(spec, X, kernel, folds),
        )
        if folds[0].in_turn:
            self._answer_in_turn(family, specs, cells[0])
            return X
        limit, classes = self.solver.time_limit, folds[0].labels and folds[0].labels.classes
        deadline = Deadline(None if limit is None else limit * len(folds) * len(specs))
        for first, place, some, solved in fits_on_folds(family, specs, self.solver, deadline):
            tests = [fold.test for fold in folds[first : first + len(some.folds)]]
            for fold, part, values in _held_out_values(some, solved, X, rows, tests):
                cells[first + fold][place].add(classes, places[first + fold][part], values)
            for fold, gap in enumerate(solved.numbers["gap"].reshape(len(tests), -1).max(axis=1).tolist(), first):
                cells[fold][place].gap = max(cells[fold][place].gap, gap)
        return X

    def _family(
        self, spec: TrainingSpec, X: Data, kernel: Kernel, folds: Sequence[Fold]
    ) -> tuple[Family, Index | None]:
        """With the rows that it is on, if not all."""
        if folds[0].labels is not None:
            return family_of_classes(spec, X, kernel, [fold.labels for fold in folds if fold.labels]), None
        if spec.problem != "ranking":
            return Whole(X, kernel, [fold.weights for fold in folds], self.y), None
        rows = np.flatnonzero(folds[0].weights)
        groups = None if self.groups is None else self.groups[rows]
        return Whole(kernel.traits.take(X, rows, rows), kernel, [None], self.y[rows], groups), rows

    def _answer_in_turn(self, family: Family, specs: Sequence[TrainingSpec], answers: list[HeldOut]) -> None:
        """A row of another class is not in the pair's problem, so leaving it out changes nothing."""
        everything, X = np.arange(family.X.shape[0]), family.X
        for p in range(family.count):
            solution, workspace, rows = None, family.workspace_for(p), family.rows(p)
            rows = everything if rows is None else rows
            for spec, held_out in zip(specs, answers, strict=True):
                deadline = Deadline(self.solver.time_limit)
                found = LeftOut.of(family.problem(spec, p, workspace), self.solver.tol, deadline, start=solution)
                solution, values = found.solution, np.zeros(X.shape[0])
                values[rows] = np.nan_to_num(found.values)
                if len(others := np.delete(everything, rows)):
                    values[others] = solution.decision_function(family.kernel.traits.take(X, others, rows))
                held_out.add(solution.classes, everything, (values if solution.classes is None else -values)[:, None])
                held_out.gap = max(held_out.gap, found.gap)

    def _scores(self, X: Data, test: Index, answers: list[HeldOut]) -> list[tuple[float, float]]:
        rows, weighted = X[test], {} if self.weights is None else {"sample_weight": self.weights[test]}
        return [(self.scorer(held_out, rows, self.y[test], **weighted), held_out.gap) for held_out in answers]


def _held_out_values(
    family: Family, solved: Solved, X: Data, rows: Index | None, tests: Sequence[Index]
) -> Iterator[tuple[int, slice, Array]]:
    """For each fold and some of its test rows, those × problems. A problem on all the rows has its f there already."""
    sign = -1 if isinstance(family, Pairs) else 1
    if family.count == 1 and rows is None and family.rows(0) is None and not isinstance(family, Together):
        yield from ((fold, slice(None), sign * solved.values(fold)[test, None]) for fold, test in enumerate(tests))
        return
    step = batch_size(8 * (len(family.folds[0].pair_sizes) if isinstance(family, Together) else family.count))
    for fold, (model, test) in enumerate(zip(family.models(solved), tests, strict=True)):
        for part in (slice(top, top + step) for top in range(0, len(test), step)):
            values = model.decision_function(
                X[test[part]] if rows is None else family.kernel.traits.take(X, test[part], rows)
            )
            values = pair_differences(values) if isinstance(family, Together) else values
            yield fold, part, values if values.ndim == 2 else sign * values[:, None]
