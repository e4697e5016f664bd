"""Probabilities for a fitted classifier: each pair's decision values on held-out rows, and a sigmoid through them.

The sigmoid is fitted to the f of the folds, and applied to the f of the whole fit. Where the kernel is nearly flat or a
class is rare, f varies little, and one row more or less moves b by far more than that. So each fold's f is also
aligned with the whole fit's, by its centre and its spread on the rows that it was trained on.
"""

import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from svmqp.arrays import Array, Data, Index, Vector, sums_by
from svmqp.dispatch.driver import SolveJob, solve_many
from svmqp.dispatch.startup import startup
from svmqp.estimators.batched_pairs import pair_sizes, solve_pairs
from svmqp.estimators.labels import Labels
from svmqp.estimators.nu import fits_every_pair
from svmqp.estimators.pairs import GRACE_SECONDS
from svmqp.estimators.sigmoids import PlattLoss
from svmqp.estimators.solved import Solved
from svmqp.estimators.solver import Solver
from svmqp.estimators.spec import TrainingSpec
from svmqp.kernels import Kernel
from svmqp.models.multiclass import pair_ends
from svmqp.resources import over_budget
from svmqp.status import Status

FOLDS = 5
DOUBLES_A_TERM = 40  # in stating the batch's table
CONSTANT = 1e-10  # of |f|: a smaller spread is what rounding leaves of w = 0
# Platt's own sigmoid is LIBSVM's. It stays unless it loses this many rows' worth of log loss, and this share, on the
# aligned values: a difference that chance does not explain.
EXCESS_LOSS, EXCESS_SHARE = 1.0, 0.01


def stratified_folds(labels: Labels, seed: int, groups: Array | None = None) -> Index:
    """The fold of each row of `labels.order`. Each class is shuffled and dealt, going on where the last one ended.

    A group is dealt as one, with the class of its first row.
    """
    order = firsts = labels.order
    owners: Index | slice = slice(None)
    if groups is not None:
        _, places, owners = np.unique(groups[order], return_index=True, return_inverse=True)
        firsts = order[places]
    chance = np.random.default_rng(seed).random(len(firsts))
    return (np.argsort(np.lexsort((chance, labels.weights[firsts] == 0, labels.codes[firsts]))) % FOLDS)[owners]


class FoldValues(NamedTuple):
    """f of each row from the fold that held it out, and the same less that fold's centre and over its spread."""

    plain: Vector
    standard: Vector


@dataclass(frozen=True, eq=False)
class Calibration:
    """`folds` has a value for each row of `labels.order`, or for each row in each of its pairs (`labels.places`).

    Every fold starts from nothing, since the whole fit and the other folds have seen its held-out rows.
    """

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
        (pairs, is_second), k, found = self._layout, len(self.labels.classes), self._held_out()
        centres, spreads = _moments(self._fitted_values(), pairs, is_second, self._weights)
        order, sign = np.argsort(pairs, kind="stable"), 1 if k == 2 else -1
        plain, aligned = sign * found.plain[order], sign * (centres[pairs] + spreads[pairs] * found.standard)[order]
        loss = PlattLoss(is_second[order] == (k == 2), self._weights[order], pair_sizes(self.labels))
        usual, best = loss.minimiser(plain), loss.minimiser(aligned)
        allowed = (1 + EXCESS_SHARE) * loss.of(best, aligned) + EXCESS_LOSS * loss.mean_weights
        return np.where((usual[0] < 0) & (loss.of(usual, aligned) <= allowed), usual, best)

    def _held_out(self) -> FoldValues:
        """At `labels.places`, and positive for the second class of each pair."""
        (pairs, is_second), folds = self._layout, self._fold_of_places
        held = np.bincount((pairs * FOLDS + folds) * 2 + is_second, self._weights > 0, len(self.solved) * FOLDS * 2)
        kept = (held := held.reshape(-1, FOLDS, 2)).sum(axis=1, keepdims=True) - held > 0
        wanted = kept.all(axis=2) & held.any(axis=2)
        # A fold that holds out all of a class gives every row to the other class.
        found = FoldValues((kept[:, :, 1] * 1.0 - kept[:, :, 0])[pairs, folds], np.zeros(len(pairs)))
        if short := self._one_by_one(found, self._by_batch(found, wanted)):
            warnings.warn(
                f"{short} of {np.count_nonzero(wanted)} fits on the folds for probabilities are not certified, so the "
                "probabilities may be off.",
                self.solver.warning,
                stacklevel=5,
            )
        return found

    def _fitted_values(self) -> Vector:
        """The same of the whole fit, which has seen every row."""
        batch, labels, values = self.solved.batch, self.labels, np.zeros(len(self._weights))
        if batch is not None:  # that of two classes has the rows in their own order
            scores = batch.scores[np.argsort(labels.places((0, 1)))] if len(self.solved) == 1 else batch.scores
            values = self._batch_values(batch.results, scores)
        for number, solution in self.solved.others.items():
            values[labels.places(labels.pair(number))] = solution.decision_values
        return values

    def _batch_values(self, results: Array, scores: Vector) -> Vector:
        """0 in a pair that is not certified. A ν-margin has two intercepts, and is divided by its ρ."""
        (one, other), pairs = results["intercepts"].T, self._layout[0]
        b, rho = ((one + other) / 2, (other - one) / 2) if self.spec.problem == "nu-svc" else (one, np.ones(len(one)))
        return np.divide(scores + b[pairs], rho[pairs], out=np.zeros(len(pairs)), where=results["certified"][pairs])

    @cached_property
    def _layout(self) -> tuple[Index, Array]:
        """For each of `labels.places`, the number of its pair, and whether its row is in the second class of that."""
        k = len(self.labels.classes)
        (first, second), numbers = pair_ends(k), np.empty((k - 1, k), np.intp)
        numbers[second - 1, first] = numbers[first, second] = np.arange(len(first))
        codes = self.labels.codes[self.labels.order]
        return numbers[:, codes].ravel(), (np.arange(k - 1)[:, None] < codes).ravel()

    @cached_property
    def _weights(self) -> Vector:
        return np.tile(self.labels.weights[self.labels.order], len(self.labels.classes) - 1)

    @cached_property
    def _fold_of_places(self) -> Index:
        return np.resize(self.folds, len(self._weights))

    def _by_batch(self, found: FoldValues, wanted: Array) -> Array:
        """Fills in what it can. `wanted` is pairs × folds, and so is what is still wanted."""
        labels, solver, n, (pairs, is_second) = self.labels, self.solver, len(self.labels.order), self._layout
        is_shared = len(self.folds) == n and not over_budget(DOUBLES_A_TERM * FOLDS * (2 * n + len(pairs) / 8))
        is_as_stated = self.spec.problem != "nu-svc" or fits_every_pair(self.spec.parameters["nu"], labels)
        if not (is_shared and solver.suits_batch(self.kernel) and is_as_stated and wanted.any()):
            return wanted
        if not startup.is_due(np.repeat(pair_sizes(labels), FOLDS), solver.time_limit):
            return wanted
        kept = self.folds != np.arange(FOLDS)[:, None]
        batch = solve_pairs(self.spec.build, self.X, labels, self.kernel, solver, self._is_late, kept, wanted.T.ravel())
        if batch is None:
            return wanted
        results = np.zeros(wanted.T.shape, batch.results.dtype)
        results[wanted.T] = batch.results
        for fold, scores in enumerate(batch.scores.reshape(FOLDS, -1)):
            values, is_held = self._batch_values(results[fold], scores), self._fold_of_places == fold
            places = is_held & results[fold]["certified"][pairs]
            found.plain[places] = values[places]
            found.standard[places] = _standardised(values, pairs, is_second, self._weights * ~is_held)[places]
        return wanted & ~results["certified"].T

    def _one_by_one(self, found: FoldValues, wanted: Array) -> int:
        """Fills in the rest, and counts the fits that are not certified."""
        numbers = np.flatnonzero(wanted.any(axis=1)).tolist()
        places = [self.labels.places(self.labels.pair(number)) for number in numbers]
        jobs = [
            partial(self._of_pair, number, self._fold_of_places[own], np.flatnonzero(wanted[number]))
            for number, own in zip(numbers, places, strict=True)
        ]
        if len(jobs) > 1 and self.solver.n_jobs not in (None, 1):
            results = self.solver.run(jobs, "Probabilities")
        else:
            results = [job() for job in (self.solver.shown(jobs, len(jobs), "Probabilities") if jobs else ())]
        for own, (values, _) in zip(places, results, strict=True):
            is_found = ~np.isnan(values.plain)
            found.plain[own[is_found]], found.standard[own[is_found]] = (part[is_found] for part in values)
        return sum(short for _, short in results)

    def _of_pair(self, number: int, folds: Index, wanted: Index) -> tuple[FoldValues, int]:
        """The pair's held-out values, or NaN. Its folds share a workspace."""
        pair, found, short = self.labels.pair(number), FoldValues(*np.full((2, len(folds)), np.nan)), 0
        if self._is_late(GRACE_SECONDS):
            return found, len(wanted)
        rows = self.labels.rows(pair)
        parts = [self.labels.without(rows[folds == fold]) for fold in wanted]
        solutions = solve_many(self._jobs(number, rows, parts), self.solver.backend)
        for fold, labels, solution in zip(wanted, parts, solutions, strict=True):
            values, is_held, is_second = solution.decision_values, folds == fold, labels.codes[rows] == pair[1]
            found.plain[is_held] = values[is_held]
            found.standard[is_held] = _standardised(values, 0 * rows, is_second, labels.weights[rows])[is_held]
            short += solution.status not in (Status.OPTIMAL, Status.STATIONARY)
        return found, short

    def _jobs(self, number: int, rows: Index, parts: list[Labels]) -> Iterator[SolveJob]:
        pair = self.labels.pair(number)
        workspace = self.spec.build_pair(self.X, self.labels, self.kernel, pair)._workspace
        for labels in parts:
            seconds = None if self.deadline is None else max(self.deadline - time.time(), 0) / 2
            problem = self.spec.build_on(workspace, labels, self.kernel, pair, rows)
            yield self.solver.job(problem, time_limit=seconds, polishes_certified=False, progress=False)

    def _is_late(self, grace: float = 0.0) -> bool:
        return self.deadline is not None and time.time() > self.deadline + grace


def _moments(values: Vector, pairs: Index, is_second: Array, weights: Vector) -> tuple[Vector, Vector]:
    """The centre and the spread of each pair's f. Its two classes count equally, however many rows each has."""
    sides = 2 * pairs + is_second
    shares = weights / np.maximum(2 * np.bincount(sides, weights), np.finfo(float).tiny)[sides]
    centres = sums_by(pairs, shares * values)
    spreads = np.sqrt(np.bincount(pairs, shares * (values - centres[pairs]) ** 2))
    return centres, np.where(spreads > CONSTANT * np.abs(centres), spreads, 0.0)


def _standardised(values: Vector, pairs: Index, is_second: Array, weights: Vector) -> Vector:
    centres, spreads = _moments(values, pairs, is_second, weights)
    return (values - centres[pairs]) / np.where(spreads > 0, spreads, np.inf)[pairs]
