"""Probabilities for a fitted classifier: each pair's decision values on held-out rows, and a sigmoid through them."""

import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from svmqp.arrays import Array, Data, Index, Vector
from svmqp.dispatch.batch import MOST_TERMS
from svmqp.dispatch.driver import SolveJob, solve_many
from svmqp.dispatch.startup import startup
from svmqp.estimators.batched_pairs import pair_sizes, solve_pairs
from svmqp.estimators.labels import Labels
from svmqp.estimators.nu import check_nu, widening
from svmqp.estimators.pairs import GRACE_SECONDS
from svmqp.estimators.sigmoids import fit_sigmoids
from svmqp.estimators.solved import Solved
from svmqp.estimators.solver import Solver
from svmqp.estimators.spec import TrainingSpec
from svmqp.kernels import Kernel
from svmqp.models.multiclass import pair_ends
from svmqp.resources import over_budget
from svmqp.status import Status

FOLDS = 5
LARGE_TOL = 1e-3  # for a large fold, which is not polished: the sigmoid's own sampling error is far above its effect
DOUBLES_A_TERM = 40  # in stating the batch's table


def stratified_folds(labels: Labels, seed: int) -> Index:
    """The fold of each row of `labels.order`. Each class is shuffled and dealt, going on where the last one ended."""
    order = labels.order
    shuffled = np.lexsort(
        (np.random.default_rng(seed).random(len(order)), labels.weights[order] == 0, labels.codes[order])
    )
    return np.argsort(shuffled) % FOLDS


@dataclass(frozen=True, eq=False)
class Calibration:
    """`folds` has a value for each row of `labels.order`, or for each row in each of its pairs (`labels.places`)."""

    spec: TrainingSpec
    X: Data
    kernel: Kernel
    labels: Labels
    solved: Solved
    solver: Solver
    folds: Index
    deadline: float | None

    def sigmoids(self) -> Array:
        """As a `Predictor` holds them."""
        labels, k = self.labels, len(self.labels.classes)
        pairs, is_second = self._layout()
        # A fold that holds out all of a class gives every row to the other class.
        folds, weights = np.resize(self.folds, len(pairs)), np.tile(labels.weights[labels.order], k - 1)
        held = np.bincount((pairs * FOLDS + folds) * 2 + is_second, weights > 0, len(self.solved) * FOLDS * 2)
        kept = (held := held.reshape(-1, FOLDS, 2)).sum(axis=1, keepdims=True) - held > 0
        values = (kept[:, :, 1].astype(float) - kept[:, :, 0])[pairs, folds]
        wanted = kept.all(axis=2) & held.any(axis=2)
        values[wanted[pairs, folds]] = 0
        left = self._by_batch(values, wanted, pairs)
        if short := self._one_by_one(values, left, folds):
            warnings.warn(
                f"{short} of {np.count_nonzero(wanted)} fits on the folds for probabilities are not certified, so the "
                "probabilities may be off.",
                self.solver.warning,
                stacklevel=4,
            )
        order, sign = np.argsort(pairs, kind="stable"), 1 if k == 2 else -1
        return fit_sigmoids(sign * values[order], is_second[order] == (k == 2), weights[order], pair_sizes(labels))

    def _layout(self) -> tuple[Index, Array]:
        """For each of `labels.places`, the number of its pair, and whether its row is in the second class of that."""
        k = len(self.labels.classes)
        (first, second), numbers = pair_ends(k), np.empty((k - 1, k), np.intp)
        numbers[second - 1, first] = numbers[first, second] = np.arange(len(first))
        codes = self.labels.codes[self.labels.order]
        return numbers[:, codes].ravel(), (np.arange(k - 1)[:, None] < codes).ravel()

    def _by_batch(self, values: Vector, wanted: Array, pairs: Index) -> Array:
        """Fills in `values`, which are positive for the second class. Returns pairs × folds: what is still wanted."""
        labels, solver, n = self.labels, self.solver, len(self.labels.order)
        is_shared = len(self.folds) == n and not over_budget(DOUBLES_A_TERM * FOLDS * (2 * n + len(pairs) / 8))
        if not (is_shared and solver.suits_batch(self.kernel) and self._is_as_stated() and wanted.any()):
            return wanted
        if not startup.is_due(np.repeat(pair_sizes(labels), FOLDS), solver.time_limit):
            return wanted
        kept = self.folds != np.arange(FOLDS)[:, None]
        batch = solve_pairs(self.spec.build, self.X, labels, self.kernel, solver, self._is_late, kept, wanted.T.ravel())
        if batch is None:
            return wanted
        done, intercepts = np.zeros(wanted.T.shape, bool), np.zeros((*wanted.T.shape, 2))
        done[wanted.T], intercepts[wanted.T] = batch.results["certified"], batch.results["intercepts"]
        folds = np.resize(self.folds, len(pairs))
        places = np.flatnonzero(done[folds, pairs])
        scores, (one, other) = batch.scores[folds[places] * len(pairs) + places], intercepts[folds, pairs][places].T
        if self.spec.problem == "nu-svc":
            values[places] = (scores + (one + other) / 2) / ((other - one) / 2)
        else:
            values[places] = scores + one
        return wanted & ~done.T

    def _is_as_stated(self) -> bool:
        with warnings.catch_warnings(action="ignore"):  # the fit has given it
            return self.spec.problem != "nu-svc" or check_nu(self.spec.parameters["nu"], self.labels)

    def _one_by_one(self, values: Vector, wanted: Array, folds: Index) -> int:
        """Fills in the rest, and counts the fits that are not certified."""
        numbers = np.flatnonzero(wanted.any(axis=1)).tolist()
        places = [self.labels.places(self.labels.pair(number)) for number in numbers]
        jobs = [
            partial(self._of_pair, number, folds[own], np.flatnonzero(wanted[number]))
            for number, own in zip(numbers, places, strict=True)
        ]
        if len(jobs) > 1 and self.solver.n_jobs not in (None, 1):
            results = self.solver.run(jobs, "Probabilities")
        else:
            results = [job() for job in (self.solver.shown(jobs, len(jobs), "Probabilities") if jobs else ())]
        for own, (found, _) in zip(places, results, strict=True):
            values[own] = np.where(np.isnan(found), values[own], found)
        return sum(short for _, short in results)

    def _of_pair(self, number: int, folds: Index, wanted: Index) -> tuple[Vector, int]:
        """The pair's held-out values, or NaN. Its folds share a workspace, and each starts from the whole fit."""
        pair, values, short = self.labels.pair(number), np.full(len(folds), np.nan), 0
        if self._is_late(GRACE_SECONDS):
            return values, len(wanted)
        rows = self.labels.rows(pair)
        parts = [self.labels.without(rows[folds == fold]) for fold in wanted]
        solutions = solve_many(self._jobs(number, rows, parts), self.solver.backend)
        for fold, labels, solution in zip(wanted, parts, solutions, strict=True):
            gain, shift = widening(self.spec.parameters.get("nu"), labels, pair)
            values[folds == fold] = gain * solution.decision_values[folds == fold] + shift
            short += solution.status not in (Status.OPTIMAL, Status.STATIONARY)
        return values, short

    def _jobs(self, number: int, rows: Index, parts: list[Labels]) -> Iterator[SolveJob]:
        pair, is_large = self.labels.pair(number), len(rows) > MOST_TERMS and self.solver.is_native
        solver = replace(self.solver, tol=max(self.solver.tol, LARGE_TOL)) if is_large else self.solver
        workspace = self.spec.build_pair(self.X, self.labels, self.kernel, pair)._workspace
        start = self.solved.solutions[number] if self.kernel.convex else None
        for labels in parts:
            seconds = None if self.deadline is None else max(self.deadline - time.time(), 0) / 2
            problem = self.spec.build_on(workspace, labels, self.kernel, pair, rows)
            yield solver.job(problem, start, time_limit=seconds, polish=not is_large, progress=False)

    def _is_late(self, grace: float = 0.0) -> bool:
        return self.deadline is not None and time.time() > self.deadline + grace
