"""One cross-validation job: a gamma, some folds, and the path over C on each."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from svmqp.arrays import Array, Data, Index, Vector
from svmqp.dispatch.driver import SolveJob, solve_many
from svmqp.estimators.labels import Labels
from svmqp.estimators.solver import Solver
from svmqp.estimators.training import TrainingSpec
from svmqp.models.multiclass import Tally, pairs
from svmqp.problems import Problem
from svmqp.solution import Solution

# Free rows. Polishing is what pins w at a small C, where few are free. With more it costs the cube of their number,
# for exact classes of α that a score does not use.
MOST_POLISHED = 300


@dataclass(frozen=True, eq=False)
class Fold:
    """All the rows, with no weight on those that are held out. So folds can share a problem and its kernel work."""

    labels: Labels
    test: Index


class HeldOut(ClassifierMixin, BaseEstimator):
    """The answers of one model on the held-out rows, as the classifier that scikit-learn's scorers expect."""

    def __init__(self, fold: Fold, break_ties: bool) -> None:
        self.classes_, self.break_ties = fold.labels.classes, break_ties
        self.tally, self.gap = Tally(len(self.classes_), len(fold.test)), 0.0

    def predict(self, X: Data) -> Array:
        if len(self.classes_) == 2:
            return self.classes_[(self.decision_function(X) > 0).astype(np.intp)]
        return self.classes_[self.tally.winners(self.break_ties)]

    def decision_function(self, X: Data) -> Array:
        return self.tally.sums[1] if len(self.classes_) == 2 else self.tally.scores()


@dataclass(frozen=True, eq=False)
class Validation:
    X: Data
    y: Array
    weights: Vector | None
    Cs: Vector
    solver: Solver
    scorer: Any
    break_ties: bool

    def run(self, spec: TrainingSpec, folds: Sequence[Fold]) -> Array:
        """Folds × Cs × (score, worst gap). The folds have the same classes, and the scaling is that of the first."""
        X, kernel, _ = spec.prepare(self.X, folds[0].labels.weights)
        cells = [[HeldOut(fold, self.break_ties) for _ in self.Cs] for fold in folds]
        for pair in pairs(len(folds[0].labels.classes)):
            problem, rows = spec.build_pair(X, folds[0].labels, kernel, pair), folds[0].labels.rows(pair)
            weighted = (problem.replace(weights=fold.labels.penalties(rows)) for fold in folds)
            solutions = solve_many(self._paths(weighted), self.solver.backend)
            for fold, answers in zip(folds, cells, strict=True):
                for held_out in answers:
                    solution = next(solutions)
                    held_out.tally.add(pair, -_values(solution, X, rows, fold.test))
                    held_out.gap = max(held_out.gap, solution.certificate.gap)
        return np.array([self._scores(X, fold.test, answers) for fold, answers in zip(folds, cells, strict=True)])

    def _paths(self, problems: Iterable[Problem]) -> Iterator[SolveJob]:
        for problem in problems:
            for place, C in enumerate(self.Cs):
                yield self.solver.job(problem.replace(C=C), follows=place > 0, most_polished=MOST_POLISHED)

    def _scores(self, X: Data, test: Index, answers: list[HeldOut]) -> list[tuple[float, float]]:
        rows, weighted = X[test], {} if self.weights is None else {"sample_weight": self.weights[test]}
        return [(self.scorer(held_out, rows, self.y[test], **weighted), held_out.gap) for held_out in answers]


def _values(solution: Solution, X: Data, rows: Index, test: Index) -> Vector:
    """f on the held-out rows. A solution has it already on its own `rows`."""
    if len(rows) == X.shape[0]:
        return solution.decision_values[test]
    return solution.decision_function(solution.model.kernel._take(X, test, rows))
