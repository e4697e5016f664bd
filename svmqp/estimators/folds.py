"""Cross-validation: the folds, and one job, which is a gamma, some folds, and the path over C or ν on each."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from svmqp.arrays import Array, Data, Index, Vector
from svmqp.dispatch.attempts import Clock
from svmqp.dispatch.driver import SolveJob, problem_of, solve_many
from svmqp.errors import InvalidProblemError
from svmqp.estimators.labels import Labels
from svmqp.estimators.nu import feasible
from svmqp.estimators.solver import Solver
from svmqp.estimators.spec import TrainingSpec
from svmqp.models.multiclass import Pair, Tally, pairs
from svmqp.problems import Problem
from svmqp.problems.registry import CLASSIFIERS
from svmqp.resources import over_budget
from svmqp.sensitivity.leaving import LeftOut
from svmqp.solution import Solution

# Free rows. Polishing is what pins w at a small C, where few are free. With more it costs the cube of their number,
# for exact classes of α that a score does not use.
MOST_POLISHED = 300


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
    is_served = spec.problem not in ("nu-svc", "nu-svr", "ranking") and spec.kernel != "sigmoid" and solver.is_native
    has_company = np.unique(y[kept > 0], return_counts=True)[1].min() > 1 if has_classes else np.count_nonzero(kept) > 1
    is_convex = getattr(spec.kernel, "convex", True)
    if is_served and is_convex and has_company and not (has_statistics or isinstance(class_weight, str)):
        return [Fold(kept, Labels.of(y, kept, class_weight) if has_classes else None, rows, in_turn=True)]
    return folds_of(((rows != row, rows == row) for row in rows), len(y), y, weights, class_weight, has_classes)


class HeldOutClasses(ClassifierMixin, BaseEstimator):
    """The answers on held-out rows, as the classifier that scikit-learn's scorers expect."""

    def __init__(self, classes: Array, n_rows: int, break_ties: bool) -> None:
        self.classes_, self.break_ties = classes, break_ties
        self.tally, self.gap = Tally(len(classes), n_rows), 0.0

    def predict(self, X: Data) -> Array:
        if len(self.classes_) == 2:
            return self.classes_[(self.decision_function(X) > 0).astype(np.intp)]
        return self.classes_[self.tally.winners(self.break_ties)]

    def decision_function(self, X: Data) -> Array:
        return self.tally.sums[1] if len(self.classes_) == 2 else self.tally.scores()

    def predict_proba(self, X: Data) -> Array:
        raise InvalidProblemError("This scoring needs probabilities, and the folds give labels and decision values.")

    def add(self, classes: Any, places: Index | slice, values: Vector) -> None:
        """f of the model for these two classes, which is positive for the second."""
        first, second = np.searchsorted(self.classes_, classes).tolist()
        self.tally.add((first, second), -values, places)


class HeldOutValues(RegressorMixin, BaseEstimator):
    """The same for a problem that predicts f."""

    def __init__(self, n_rows: int) -> None:
        self.values, self.gap = np.zeros(n_rows), 0.0

    def predict(self, X: Data) -> Array:
        return self.values

    def add(self, classes: Any, places: Index | slice, values: Vector) -> None:
        self.values[places] = values


HeldOut = HeldOutClasses | HeldOutValues


@dataclass(frozen=True, eq=False)
class Validation:
    """`values` are those of the `setting`, in rising order. `groups` are a ranking's.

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

    def scored(self, spec: TrainingSpec, folds: Sequence[Fold]) -> Array:
        """Folds × values × (score, worst gap)."""
        cells = [[self._empty([fold], len(fold.test)) for _ in self.values] for fold in folds]
        X = self._answer(spec, folds, cells, [slice(None)] * len(folds))
        return np.array([self._scores(X, fold.test, answers) for fold, answers in zip(folds, cells, strict=True)])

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
        labels = folds[0].labels
        for pair in [(0, 1)] if labels is None else pairs(len(labels.classes)):
            if labels is not None:
                problem, rows = spec.build_pair(X, labels, kernel, pair), labels.rows(pair)
            elif spec.problem == "ranking":
                rows = np.flatnonzero(folds[0].weights)
                groups = None if self.groups is None else self.groups[rows]
                problem = spec.build(kernel._take(X, rows, rows), self.y[rows], kernel, groups=groups)
            else:
                problem, rows = spec.build(X, self.y, kernel), np.arange(len(self.y))
            if folds[0].in_turn:
                self._answer_in_turn(self._paths(problem, folds, pair, rows), X, rows, cells[0])
                continue
            solutions = solve_many(self._paths(problem, folds, pair, rows), self.solver.backend)
            for fold, answers, place in zip(folds, cells, places, strict=True):
                for held_out in answers:
                    solution = next(solutions)
                    held_out.add(solution.classes, place, _values(solution, X, rows, fold.test))
                    held_out.gap = max(held_out.gap, solution.certificate.gap)
        return X

    def _answer_in_turn(self, jobs: Iterable[SolveJob], X: Data, rows: Index, answers: list[HeldOut]) -> None:
        """A row of another class is not in the pair's problem, so leaving it out changes nothing."""
        solution, everything = None, np.arange(X.shape[0])
        for job, held_out in zip(jobs, answers, strict=True):
            found = LeftOut.of(problem_of(job.target), self.solver.tol, Clock(self.solver.time_limit), start=solution)
            solution, values = found.solution, np.zeros(X.shape[0])
            values[rows] = np.nan_to_num(found.values)
            if len(others := np.delete(everything, rows)):
                values[others] = _values(solution, X, rows, others)
            held_out.add(solution.classes, everything, values)
            held_out.gap = max(held_out.gap, found.gap)

    def _paths(self, problem: Problem, folds: Iterable[Fold], pair: Pair, rows: Index) -> Iterator[SolveJob]:
        for fold in folds:
            for place, value in enumerate(self.values):
                changes: dict[str, Any] = {self.setting: value}
                if fold.labels is not None and problem.kind == "nu-svc":
                    changes["nu"], changes["weights"] = feasible(value, fold.labels, pair)
                elif problem.kind != "ranking":
                    changes["weights"] = fold.weights if fold.labels is None else fold.labels.penalties(rows)
                yield self.solver.job(problem.replace(**changes), follows=place > 0, most_polished=MOST_POLISHED)

    def _scores(self, X: Data, test: Index, answers: list[HeldOut]) -> list[tuple[float, float]]:
        rows, weighted = X[test], {} if self.weights is None else {"sample_weight": self.weights[test]}
        return [(self.scorer(held_out, rows, self.y[test], **weighted), held_out.gap) for held_out in answers]


def _values(solution: Solution, X: Data, rows: Index, test: Index) -> Vector:
    """f on the held-out rows. A solution has it already on its own `rows`."""
    if len(rows) == X.shape[0]:
        return solution.decision_values[test]
    return solution.decision_function(solution.model.kernel._take(X, test, rows))
