"""The problems of a fit. Those of several folds form one family, if they differ only in their weights."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from svmqp.arrays import Array, Data, Index, Vector
from svmqp.caching import cached_property
from svmqp.dual.statement import Statements
from svmqp.errors import NotSeparableError
from svmqp.gram.workspace import Workspace
from svmqp.kernels import Kernel
from svmqp.problems import Problem
from svmqp.problems.base import workspace_of
from svmqp.results.building import model_of
from svmqp.results.models.model import Model
from svmqp.results.models.predictor import AnyModel
from svmqp.results.solved import Solved
from svmqp.training.spec import TrainingSpec


@dataclass(frozen=True, eq=False)
class Family(ABC):
    """Each fold has `count` problems, and its problem p has the number fold·count + p. A plain fit is one fold."""

    X: Data
    kernel: Kernel
    folds: Sequence[Any]

    def __len__(self) -> int:
        return len(self.folds) * self.count

    @property
    @abstractmethod
    def count(self) -> int: ...

    @cached_property
    def workspace(self) -> Workspace:
        """Of all the rows."""
        return workspace_of(self.X, self.kernel)

    def prepare_for_threads(self) -> None:  # noqa: B027
        """Build what its problems share, which each thread would otherwise build for itself."""

    def rows(self, p: int) -> Index | None:
        """Those that problem p has, if not all."""
        return None

    def workspace_for(self, p: int) -> Workspace:
        rows = self.rows(p)
        return (
            self.workspace if rows is None else workspace_of(self.kernel.traits.take(self.X, rows, rows), self.kernel)
        )

    @property
    def most_rows(self) -> int:
        """Of any one problem."""
        return int(self.X.shape[0])

    @abstractmethod
    def problem(self, spec: TrainingSpec, number: int, workspace: Workspace) -> Problem: ...

    def statements(self, spec: TrainingSpec, numbers: Index) -> Statements | None:
        """These problems as plain data, if they have that form. It costs far less than a `Problem` for each."""
        return None

    def are_as_stated(self, spec: TrainingSpec) -> Array:
        """For each problem, whether `statements` gives the very same."""
        return np.ones(len(self), bool)

    def about_all_rows(self, error: NotSeparableError, p: int) -> NotSeparableError:
        return error

    @abstractmethod
    def models(self, solved: Solved) -> Sequence[AnyModel]:
        """That of each fold."""


@dataclass(frozen=True, eq=False)
class Whole(Family):
    """One problem without classes. A fold is its weights, or None."""

    folds: Sequence[Vector | None]
    y: Any
    groups: Array | None = None

    @property
    def count(self) -> int:
        return 1

    def problem(self, spec: TrainingSpec, number: int, workspace: Workspace) -> Problem:
        grouping = {} if self.groups is None else {"groups": self.groups}
        return spec.build(workspace, self.y, self.kernel, self.folds[number], **grouping)

    def models(self, solved: Solved) -> list[Model]:
        return [model_of(solved.answers(number), self.X.__getitem__) for number in range(len(self))]
