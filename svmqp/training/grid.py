"""A grid of gamma and C, or ν, scored by cross-validation."""

import math
import warnings
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Integral
from typing import Any

import numpy as np
from scipy.stats import rankdata

from svmqp.arrays import Array, Data, Vector
from svmqp.errors import InvalidProblemError
from svmqp.kernels.registry import kernel_parameters, resolve_gamma
from svmqp.training.folds import Fold
from svmqp.training.spec import TrainingSpec
from svmqp.training.validation import Validation
from svmqp.validation import as_number

C_DECADES = -2, 3  # a count of Cs spans these powers of ten
GAMMA_DECADES = -1, 1  # and a count of gammas these, times "scale"
TIE_DIGITS = 12  # mean scores that agree this far differ by the rounding of their sums


@dataclass(frozen=True, eq=False)
class Grid:
    """`scores` and `gaps` are gammas × values × folds. Its cells are numbered by value, and then by gamma."""

    setting: str
    values: Vector
    gammas: list[Any]
    scores: Array
    gaps: Array

    @cached_property
    def table(self) -> Array:
        """Cells × folds."""
        return self.scores.transpose(1, 0, 2).reshape(-1, self.scores.shape[2])

    @cached_property
    def cells(self) -> list[dict[str, float]]:
        with_gamma = [{} if gamma is None else {"gamma": gamma} for gamma in self.gammas]
        return [{self.setting: value} | more for value in self.values.tolist() for more in with_gamma]

    @cached_property
    def ranks(self) -> Array:
        means = self.table.mean(axis=1)
        if np.isnan(means).all():
            raise InvalidProblemError(
                f"scoring gave NaN on a fold for every {self.setting} and gamma. Use fewer folds."
            )
        return rankdata(-np.nan_to_num(means.round(TIE_DIGITS), nan=-np.inf), method="min").astype(np.int32)

    @property
    def best(self) -> int:
        return int(self.ranks.argmin())

    def best_spec(self, spec: TrainingSpec) -> TrainingSpec:
        cell = self.cells[self.best]
        return replace(spec.at(**{self.setting: cell[self.setting]}), gamma=cell.get("gamma", spec.gamma))


def search(validation: Validation, spec: TrainingSpec, folds: list[Fold], gammas: dict[Any, Any], pools: bool) -> Grid:
    """If it `pools`, the held-out answers of all the folds get one score. `gammas` are from `gammas_of`."""
    solver, values = validation.solver, validation.values
    if pools:
        validation.require_score_by_row(folds)
    quiet, jobs = replace(validation, solver=replace(solver, progress=False, n_jobs=1)), []
    for gamma in reversed(gammas.values()):  # the slowest first, to end evenly
        one = replace(spec, gamma=gamma)
        size = math.ceil(len(folds) / solver.workers(len(folds))) if quiet.can_share(one, folds) else 1
        batches = [folds] if pools else [folds[first : first + size] for first in range(0, len(folds), size)]
        jobs += [partial(quiet.scored_together if pools else quiet.scored, one, some) for some in batches]
    cells = np.concatenate(solver.run(jobs, "cross-validating")).reshape(len(gammas), -1, len(values), 2)
    scores, gaps = cells[::-1].transpose(3, 0, 2, 1)
    if short := np.count_nonzero(gaps > solver.tol):
        warnings.warn(
            f"{short} of {gaps.size} fits on the folds are not certified to {solver.tol:g} (the worst gap is "
            f"{gaps.max():.1e}), so their scores may be off. cv_results_['max_gap'] shows which.",
            solver.warning,
            stacklevel=3,
        )
    return Grid(validation.setting, values, list(gammas), scores, gaps)


def Cs_of(Cs: Any) -> Vector:
    """From a list or a count."""
    if isinstance(Cs, Integral):
        return _spread(Cs, C_DECADES, "Cs")
    return np.unique([as_number(C, "each of Cs", most=np.inf) for C in _listed(Cs, "Cs")])


def gammas_of(gammas: Any, spec: TrainingSpec, X: Data, weights: Vector | None) -> dict[Any, Any]:
    """In rising order, each one's number on all the rows, and what the folds get. They resolve a name anew."""
    if "gamma" not in kernel_parameters(spec.kernel):
        return {None: None}
    number = partial(resolve_gamma, X=X, weights=weights, standardized=spec.standardize)
    if isinstance(gammas, Integral):
        gammas = (_spread(gammas, GAMMA_DECADES, "gammas") * number("scale")).tolist()
    found = {as_number(number(gamma), "each of gammas"): gamma for gamma in _listed(gammas, "gammas")}
    return dict(sorted(found.items()))


def _spread(count: Any, decades: tuple[int, int], name: str) -> Vector:
    """So many values between two powers of ten. A single one is 1."""
    if count < 1:
        raise InvalidProblemError(f"{name} must be a list of values or a positive count, not {count}.")
    return np.logspace(*decades, int(count)) if count > 1 else np.ones(1)


def _listed(values: Any, name: str) -> list[Any]:
    items = np.ravel(np.array(values, dtype=object)).tolist()
    if not items:
        raise InvalidProblemError(f"{name} is empty.")
    return items
