"""Test rows, and the error of a model on them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from svmqp.arrays import Array, Data
from svmqp.errors import InvalidProblemError
from svmqp.problems import Problem, Ranking
from svmqp.problems.pairs import pairs_in_order
from svmqp.results.models.model import Model
from svmqp.results.models.predictor import Predictor
from svmqp.text import listed
from svmqp.validation import as_groups, as_rows, as_values, in_column_order


@dataclass(frozen=True, eq=False)
class HeldOutRows:
    """`groups` are numbers, for a ranking alone."""

    X: Data
    y: Array
    groups: Array | None

    @classmethod
    def of(cls, given: Any, problem: Problem) -> Self:
        """Sparse rows may have another width, as in LIBSVM text."""
        is_ranking = isinstance(problem, Ranking)
        if not isinstance(given, tuple | list) or not 2 <= len(given) <= 2 + is_ranking:
            raise InvalidProblemError("test must be (X, y); for a ranking it may be (X, y, groups).")
        X = as_rows(in_column_order(given[0], problem.feature_names), copy=True)
        (n, d), labels = X.shape, np.asarray(given[1]).ravel()
        if not n or len(labels) != n:
            raise InvalidProblemError(f"test has {n} rows and {len(labels)} labels.")
        if d != problem.X.shape[1] and (problem.kernel.traits.takes_gram or not sparse.issparse(X)):
            raise InvalidProblemError(f"test has {d} columns, and the problem {problem.X.shape[1]}.")
        if problem.classes is None:
            labels = as_values(labels, "The y of test", n)
        elif strangers := set(labels.tolist()) - set(classes := problem.classes.tolist()):
            raise InvalidProblemError(
                f"test has the label {strangers.pop()!r}, and the classes are {listed(classes, 2)}."
            )
        if not is_ranking:
            return cls(X, labels, None)
        groups = np.zeros(n, np.intp) if len(given) < 3 or given[2] is None else as_groups(given[2], n)[1]
        if not pairs_in_order(labels, labels, groups)[1]:
            raise InvalidProblemError("test has no pair to rank.")
        return cls(X, labels, groups)

    def error(self, model: Model) -> float:
        """The share of wrong labels, or of pairs out of order; for a regression, the mean squared error."""
        predictions = Predictor(model, "", any_width=True).predict(self.X)
        if self.groups is not None:
            correct, pairs = pairs_in_order(predictions, self.y, self.groups)
            return 1 - correct / pairs
        return float(np.mean((predictions - self.y) ** 2 if model.classes is None else predictions != self.y))
