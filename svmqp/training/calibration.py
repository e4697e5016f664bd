"""Probabilities for a fitted classifier: each pair's decision values on held-out rows, and a sigmoid through them.

The sigmoid is fitted to the f of the folds, and applied to the f of the whole fit. Where the kernel is nearly flat or a
class is rare, f varies little, and one row more or less moves b by far more than that. So each fold's f is also
aligned with the whole fit's, by its centre and its spread on the rows that it was trained on.
"""

import warnings
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from svmqp.arrays import Array, Index, Vector, sums_by
from svmqp.deadline import Deadline
from svmqp.results.models.multiclass import pair_ends
from svmqp.results.solved import Solved
from svmqp.training.classes import Pairs
from svmqp.training.held_out import fits_on_folds
from svmqp.training.labels import Labels
from svmqp.training.sigmoids import PlattLoss
from svmqp.training.solver import Solver
from svmqp.training.spec import TrainingSpec

FOLDS = 5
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
    """At `labels.places`: f of each row from the fold that held it out, which is positive for the second class.

    `standard` is the same less that fold's centre and over its spread. Of so many `fits`, `short` are not certified.
    """

    plain: Vector
    standard: Vector
    short: int
    fits: int


class RowsInPairs(NamedTuple):
    """For each of `labels.places`: its pair, whether its row is in the second class of that, and its weight."""

    pairs: Index
    is_second: Array
    weights: Vector

    @classmethod
    def of(cls, labels: Labels) -> "RowsInPairs":
        k, codes = len(labels.classes), labels.codes[labels.order]
        (first, second), numbers = pair_ends(k), np.empty((k - 1, k), np.intp)
        numbers[second - 1, first] = numbers[first, second] = np.arange(len(first))
        is_second = np.arange(k - 1)[:, None] < codes
        return cls(numbers[:, codes].ravel(), is_second.ravel(), np.tile(labels.weights[labels.order], k - 1))


@dataclass(frozen=True, eq=False)
class Calibration:
    """`folds` has a value for each row of `labels.order`, or for each row in each of its pairs (`labels.places`)."""

    spec: TrainingSpec
    family: Pairs
    solved: Solved
    solver: Solver
    folds: Index
    deadline: Deadline

    def sigmoids(self) -> Array:
        """As a `Predictor` holds them."""
        labels, layout, found = self.family.labels, RowsInPairs.of(self.family.labels), self._held_out()
        centres, spreads = _moments(self.family.laid_out(self.solved, "values")[0], *layout)
        (pairs, is_second, weights), is_binary = layout, len(labels.classes) == 2
        order, sign = np.argsort(pairs, kind="stable"), 1 if is_binary else -1
        plain, aligned = sign * found.plain[order], sign * (centres[pairs] + spreads[pairs] * found.standard)[order]
        loss = PlattLoss(is_second[order] == is_binary, weights[order], labels.pair_sizes)
        usual, best = loss.minimiser(plain), loss.minimiser(aligned)
        allowed = (1 + EXCESS_SHARE) * loss.of(best, aligned) + EXCESS_LOSS * loss.mean_weights
        if found.short:
            warnings.warn(
                f"{found.short} of {found.fits} fits on the folds for probabilities are not certified, so the "
                "probabilities may be off.",
                self.solver.warning,
                stacklevel=4,
            )
        return np.where((usual[0] < 0) & (loss.of(usual, aligned) <= allowed), usual, best)

    def _held_out(self) -> FoldValues:
        """Where each pair has folds of its own, it is a family of its own."""
        family, labels = self.family, self.family.labels
        if len(self.folds) == len(labels.order):
            return self._on_folds(family, self.folds, self.deadline)
        (plain, standard), short, fits = np.empty((2, len(self.folds))), 0, 0
        for p in range(family.count):
            rows, places, own = (
                labels.rows(labels.pair(p)),
                labels.places(labels.pair(p)),
                labels.of_pair(labels.pair(p)),
            )
            alone, places = (
                Pairs(family.kernel.traits.take(family.X, rows, rows), family.kernel, [own]),
                places[own.order],
            )
            found = self._on_folds(alone, self.folds[places], self.deadline.share(family.count - p))
            plain[places], standard[places], short, fits = (
                found.plain,
                found.standard,
                short + found.short,
                fits + found.fits,
            )
        return FoldValues(plain, standard, short, fits)

    def _on_folds(self, family: Pairs, folds: Index, deadline: Deadline) -> FoldValues:
        labels, (pairs, is_second, weights) = family.labels, RowsInPairs.of(family.labels)
        fold_of_places = np.tile(folds, len(labels.classes) - 1)
        held = np.bincount(
            (fold_of_places * family.count + pairs) * 2 + is_second, weights > 0, FOLDS * family.count * 2
        )
        kept = (held := held.reshape(FOLDS, -1, 2)).sum(axis=0) - held > 0
        wanted, short = kept.all(axis=2) & held.any(axis=2), 0
        # A fold that holds out all of a class gives every row to the other class.
        plain, standard = (kept[:, :, 1] * 1.0 - kept[:, :, 0])[fold_of_places, pairs], np.zeros(len(pairs))
        family = replace(family, folds=[labels.without(labels.order[folds == fold]) for fold in range(FOLDS)])
        for first, _, some, solved in fits_on_folds(family, [self.spec], self.solver, deadline, wanted):
            assert isinstance(some, Pairs)
            for fold, values in enumerate(some.laid_out(solved, "values"), first):
                places = (is_held := fold_of_places == fold) & wanted[fold, pairs]
                plain[places] = values[places]
                standard[places] = _standardised(values, pairs, is_second, weights * ~is_held)[places]
            short += int((wanted[first : first + len(some.folds)].ravel() & ~solved.is_finished).sum())
        return FoldValues(plain, standard, short, int(wanted.sum()))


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
