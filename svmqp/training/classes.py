"""The three ways to fit three or more classes: in pairs, each against the rest, or all in one problem."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmqp.arrays import Array, Data, Index, Vector, exact_sum, ranges
from svmqp.caching import cached_property
from svmqp.dual.statement import Statements
from svmqp.errors import NotSeparableError
from svmqp.gram.classes import ClassBlocks
from svmqp.gram.workspace import Workspace
from svmqp.kernels import Kernel
from svmqp.problems import Problem
from svmqp.problems.margins import descriptions
from svmqp.problems.registry import ALL_IN_ONE
from svmqp.results.answers import Answers
from svmqp.results.building import model_of, normals_of, one_against_one
from svmqp.results.models.linear import linear_model
from svmqp.results.models.model import Model
from svmqp.results.models.multiclass import OneAgainstOne, pair_ends
from svmqp.results.solved import Solved
from svmqp.text import listed
from svmqp.training.family import Family
from svmqp.training.labels import Labels
from svmqp.training.nu import are_feasible
from svmqp.training.spec import TrainingSpec

SHOWN = 8  # rows of a witness in a message


@dataclass(frozen=True, eq=False)
class Pairs(Family):
    """One against one. The folds have the same classes."""

    folds: Sequence[Labels]

    @property
    def labels(self) -> Labels:
        return self.folds[0]

    @property
    def count(self) -> int:
        return len(self.labels.pair_sizes)

    @property
    def most_rows(self) -> int:
        return int(self.labels.pair_sizes.max())

    def rows(self, p: int) -> Index | None:
        return None if self.labels.pair_sizes[p] == self.X.shape[0] else self.labels.rows(self.labels.pair(p))

    def workspace_for(self, p: int) -> Workspace:
        shared = self.count > 1 and self._blocks and self._blocks.workspace_of(self.labels.pair(p))
        return shared or super().workspace_for(p)

    def prepare_for_threads(self) -> None:
        _ = self._blocks

    @cached_property
    def _blocks(self) -> ClassBlocks | None:
        return ClassBlocks.if_worth_it(self.workspace.compact, np.split(self.labels.order, self.labels.starts[1:]))

    def problem(self, spec: TrainingSpec, number: int, workspace: Workspace) -> Problem:
        fold, p = divmod(number, self.count)
        return spec.build_pair(workspace, self.folds[fold], self.labels.pair(p))

    def statements(self, spec: TrainingSpec, numbers: Index) -> Statements:
        """For each fold the table has every row twice, first as a negative one and then as a positive one."""
        labels, margin, n = self.labels, spec.margin, len(self.labels.order)
        penalties = np.array([fold.penalties(labels.order) for fold in self.folds])
        signs, rows = np.array([-1.0, 1.0] * len(self.folds)).repeat(n), [labels.order] * (2 * len(self.folds))
        terms = margin.terms(signs, penalties.repeat(2, axis=0).ravel(), rows=np.concatenate(rows))
        fold, p = np.divmod(numbers, self.count)
        ends, fold = np.array(pair_ends(len(labels.classes))).T[p], fold[:, None]
        masses = np.zeros((len(self.folds), len(labels.classes)))
        if spec.problem == "nu-svc":  # no other totals depend on them
            masses[:] = [[exact_sum(part) for part in np.split(own, labels.starts[1:])] for own in penalties]
        return Statements(
            terms=terms,
            descriptions=descriptions(margin, self.kernel, self.X.shape[1]),
            starts=labels.starts[ends] + 2 * n * fold + [0, n],
            lengths=labels.counts[ends],
            totals=margin.totals(*masses[fold, ends].T),
            classes=labels.classes[ends],
            is_weighted=np.logical_or.reduceat(penalties != 1, labels.starts, axis=1)[fold, ends].max(axis=1),
        )

    def are_as_stated(self, spec: TrainingSpec) -> Array:
        if spec.problem != "nu-svc":
            return super().are_as_stated(spec)
        return np.concatenate([are_feasible(spec.parameters["nu"], fold) for fold in self.folds])

    def about_all_rows(self, error: NotSeparableError, p: int) -> NotSeparableError:
        labels, pair = self.labels, self.labels.pair(p)
        weights, (first, second) = np.zeros(len(labels.codes)), labels.classes[list(pair)].tolist()
        weights[labels.rows(pair)] = error.witness.weights
        return NotSeparableError(
            f"no hyperplane separates the classes {first!r} and {second!r}: their convex hulls meet "
            f"(rows {listed(np.flatnonzero(weights).tolist(), SHOWN)}). Use a soft margin (a finite C).",
            replace(error.witness, weights=weights),
        )

    def models(self, solved: Solved) -> list[Any]:
        if self.count == 1:
            return [_on_all_rows(self, solved.answers(number)) for number in range(len(self))]
        labels, coefs, folds = self.labels, self.laid_out(solved, "in_model"), range(len(self.folds))
        by_fold = (solved.within(fold * self.count, self.count) for fold in folds)
        parts = self.X, self.kernel, labels.classes, labels.order, labels.codes
        return [one_against_one(own, coef, *parts) for own, coef in zip(by_fold, coefs, strict=True)]

    def laid_out(self, solved: Solved, name: str) -> Array:
        """The `values` or `in_model` of each pair's rows, for each fold at `Labels.places`. 0 if unsolved."""
        labels, (first, second) = self.labels, pair_ends(len(self.labels.classes))
        n, lines = len(labels.order), len(labels.classes) - 1
        out = np.zeros(len(self.folds) * lines * n)
        for numbers, answers in solved.parts:
            fold, p = np.divmod(numbers, self.count)
            i, j, scales = first[p], second[p], answers.numbers["scale"]
            if isinstance(answers.stated, Statements):
                starts = np.column_stack([(j - 1) * n + labels.starts[i], i * n + labels.starts[j]])
                places = ranges((starts + lines * n * fold[:, None]).ravel(), answers.stated.lengths.ravel())
                scales = np.repeat(scales, answers.stated.sizes)
            else:
                places = lines * n * fold + labels.places((int(i[0]), int(j[0])))
            out[places] = getattr(answers, name)[: len(places)] / scales
        return out.reshape(len(self.folds), -1)


@dataclass(frozen=True, eq=False)
class AgainstRest(Family):
    """Problem p has class p as +1 and all the others as −1. A class weight counts only in its own problem."""

    folds: Sequence[Labels]

    @property
    def count(self) -> int:
        return len(self.folds[0].classes)

    def problem(self, spec: TrainingSpec, number: int, workspace: Workspace) -> Problem:
        fold, p = divmod(number, self.count)
        is_own, (negative, positive) = self.folds[fold].codes == p, self._penalties[fold]
        return spec.build(workspace, np.where(is_own, 1, -1), self.kernel, np.where(is_own, positive, negative))

    def statements(self, spec: TrainingSpec, numbers: Index) -> Statements:
        """A problem has three runs: the rows before its class, those after it, and its own."""
        labels, margin, n = self.folds[0], spec.margin, self.X.shape[0]
        order = np.argsort(labels.codes, kind="stable")
        signs, weights = np.tile(np.repeat([-1.0, 1.0], n), len(self.folds)), self._penalties[:, :, order].ravel()
        fold, p = np.divmod(numbers, self.count)
        first, count = labels.starts[p] + n - len(labels.order), labels.counts[p]
        return Statements(
            terms=margin.terms(signs, weights, rows=np.tile(order, 2 * len(self.folds))),
            descriptions=descriptions(margin, self.kernel, self.X.shape[1]),
            starts=np.column_stack([0 * first, first + count, n + first]) + 2 * n * fold[:, None],
            lengths=np.column_stack([first, n - first - count, count]),
            totals=margin.totals(0.0 * first, 0.0 * first),
            classes=np.tile([-1, 1], (len(p), 1)),
            is_weighted=(self._penalties[:, 0] != 1).any(axis=1)[fold] | (labels.factors[p] != 1),
        )

    def models(self, solved: Solved) -> list[Model | OneAgainstOne]:
        normals = normals_of(solved, self.X.shape[1]).reshape(len(self.folds), self.count, -1)
        return [linear_model(w, np.zeros(len(w)), self.folds[0].classes) for w in normals]

    @cached_property
    def _penalties(self) -> Array:
        """Folds × 2 × rows: as one of the rest, and in the problem of its own class."""

        def both(labels: Labels) -> tuple[Vector, Vector]:
            weights = np.where(labels.codes < 0, 0.0, labels.weights)
            return weights, weights * labels.factors[labels.codes]

        return np.array([both(labels) for labels in self.folds])


@dataclass(frozen=True, eq=False)
class Together(Family):
    """One problem, on the rows of the classes that have any weight. The folds have the same classes."""

    folds: Sequence[Labels]

    @property
    def count(self) -> int:
        return 1

    def rows(self, p: int) -> Index | None:
        is_used = self.folds[0].codes >= 0
        return None if is_used.all() else np.flatnonzero(is_used)

    def problem(self, spec: TrainingSpec, number: int, workspace: Workspace) -> Problem:
        labels = self.folds[number]
        rows = np.flatnonzero(labels.codes >= 0)
        return spec.build(workspace, labels.classes[labels.codes[rows]], self.kernel, labels.penalties(rows))

    def models(self, solved: Solved) -> list[Any]:
        return [_on_all_rows(self, solved.answers(number)) for number in range(len(self))]


def _on_all_rows(family: Family, answers: Answers) -> Any:
    """The model of a family's only problem, with its support vectors numbered among all the rows."""
    if (rows := family.rows(0)) is None:
        return model_of(answers, family.X.__getitem__)
    model = model_of(answers, lambda support: family.X[rows[support]])
    return replace(model, support=np.append(rows, family.X.shape[0])[model.support], n_features=family.X.shape[1])


def family_of_classes(spec: TrainingSpec, X: Data, kernel: Kernel, folds: Sequence[Labels]) -> Family:
    if spec.problem in ALL_IN_ONE:
        return Together(X, kernel, folds)
    return (AgainstRest if spec.is_against_rest and len(folds[0].classes) > 2 else Pairs)(X, kernel, folds)
