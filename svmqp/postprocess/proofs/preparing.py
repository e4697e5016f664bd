"""The two questions that can cost more than the solve: whether the classes of α are exact, and whether α is unique."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from svmqp.arrays import Index, Vector, sums_by
from svmqp.dual.presolve import Presolved
from svmqp.dual.problem import DualProblem
from svmqp.kernels import Linear, Precomputed
from svmqp.postprocess.bounds import Bounds
from svmqp.postprocess.conditions import Classes
from svmqp.postprocess.proofs.exactness import ClassProof
from svmqp.postprocess.proofs.uniqueness import COPIES, TightRows
from svmqp.resources import over_budget, serial_blas
from svmqp.results.answers import Answers, Proofs, Stated
from svmqp.results.kept import KeptRows

MOST_AT_ONCE = 4096  # tight terms, for a proof that cannot wait until it is asked for
MOST_KEPT = 400  # the same with all classes in one, for the question of uniqueness


def proofs_when_asked(answers: Answers, kept: KeptRows, snapped: Vector, tight: Index) -> Proofs:
    """Of one dual, from the rows that were kept. A ridge leaves its term no choice."""
    assert isinstance(answers.stated, Stated)
    stated, kernel, room = answers.stated.dual, answers.stated.description.kernel, float(answers.numbers["room"][0])
    dual = replace(stated, linear=stated.linear_about(answers.target_offset), targets=0.0)
    movable, by_row = tight[dual.ridge[tight] == 0], sums_by(dual.rows, answers.coef)
    rows, used = kept.take(dual.rows[movable]), np.flatnonzero(by_row)
    is_unique = bool(dual.ridge[dual.caps > 0].all()) or TightRows.of(
        kernel, rows, dual.part(movable), snapped[movable]
    )
    if math.isnan(room):
        return Proofs(False, is_unique)
    if kernel.traits.takes_gram:
        tight_rows, vectors = kept.take(np.append(dual.rows[tight], used)), None
    else:
        vectors = kept.take(used)
        tight_rows = rows if len(movable) == len(tight) else kept.take(dual.rows[tight])
    parts = {
        "kernel": kernel,
        "tight": tight_rows,
        "vectors": vectors,
        "coef": by_row[used],
        "centred": answers.centred,
    }
    return Proofs(ClassProof.of(dual, answers.coef, tight, room, **parts), is_unique)


def proofs_at_once(bounds: Bounds, classes: Classes, room: float) -> Proofs | None:
    """For a precomputed matrix, and for terms that are not a training row's own. None for any other dual."""
    presolved, coef = bounds.primal.presolved, bounds.point.coef
    workspace, dual, has_functionals = presolved.workspace, presolved.dual, presolved.has_functionals
    if dual._classes is not None:
        return Proofs(False, _tight_classes(presolved, classes))
    if not (workspace.kernel.traits.takes_gram or has_functionals or presolved.rounded is not None):
        return None
    tight = np.flatnonzero(classes.is_tight)
    movable = tight[dual.ridge[tight] == 0]
    is_unique = bool(dual.ridge.all()) or _tight_rows(dual.part(movable), classes.snapped[movable])
    if math.isnan(room) or (presolved.sources is not None and len(tight) > MOST_AT_ONCE):
        return Proofs(False, is_unique)
    parts = {"kernel": workspace.kernel, "tight": None, "vectors": None, "coef": None, "centred": presolved.centred}
    proof = ClassProof.of(replace(dual, rows=presolved.rows), coef, tight, room, **parts)
    if presolved.rounded is not None:
        levels = np.abs(bounds.primal.intercepts).max(initial=0)
        missing = proof.equality_residual + 2 * presolved.rounded @ np.abs(coef)
        rounded = (presolved.linear_error + presolved.rounded * levels)[tight].max(initial=0)
        proof = replace(proof, equality_residual=missing, rounded=rounded)
    with serial_blas:
        return Proofs(proof.holds_on(workspace, presolved.rows[tight], presolved.by_row(coef)), is_unique)


def _tight_rows(dual: DualProblem, coef: Vector) -> TightRows:
    if dual.gram.features is not None:
        return TightRows.of(Linear(), dual.gram.features.Z[dual.rows], dual, coef)
    K = None if over_budget(COPIES * dual.size**2) else dual.gram.block(dual.rows, dual.rows)
    return TightRows.of(Precomputed(), K, dual, coef)


def _tight_classes(presolved: Presolved, classes: Classes) -> TightRows:
    """Their matrix is kept, so only a small one is."""
    dual: Any = presolved.dual.among(np.flatnonzero(classes.is_tight))  # type: ignore[attr-defined]
    coef = presolved.by_row(classes.snapped)[dual.rows]
    if dual.size > MOST_KEPT:
        return TightRows(Precomputed(), None, np.empty((0, 0)), np.broadcast_to(0.0, dual.size))
    if dual.gram.base.features is not None:
        return TightRows.of(Linear(), dual.gram.features_of(dual.rows), dual, coef)
    return _tight_rows(dual, coef)
