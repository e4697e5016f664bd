"""The solutions in the second release's pickle of an estimator. Each is put together when it is first read.

Some were held whole but for their rows. The others were numbers in a batch, with the settings that state them again.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import EPS, Data, Index, Vector
from svmqp.dual.presolve import Presolved
from svmqp.gram.workspace import Workspace
from svmqp.postprocess.conditions import residuals_of
from svmqp.postprocess.proofs.exactness import ClassProof
from svmqp.postprocess.proofs.uniqueness import TightRows
from svmqp.postprocess.reading import Reader
from svmqp.problems.base import Problem, describe, presolve
from svmqp.results.answers import AT_HIGH, AT_LOW, NUMBERS, TIGHT, Answers, Origin, Stated
from svmqp.results.kept import KeptRows
from svmqp.results.solution import Solution, read_when_asked
from svmqp.rounding import rounding
from svmqp.status import Status
from svmqp.training.labels import Labels
from svmqp.training.spec import TrainingSpec

NOISE = 16  # times its typical error: a smaller residual counts as 0


@dataclass(frozen=True)
class Later:
    status: Status
    make: Callable[[], Solution]

    def fields(self, name: str) -> dict[str, Any]:
        if name == "status":
            return {name: self.status}
        solution = self.make()
        return {name: getattr(solution, name) for name in Solution.__dataclass_fields__}


def solutions_of(solved: Any) -> list[Solution]:
    if hasattr(solved, "bare"):  # of a linear estimator
        kept = KeptRows(None, solved.rows, np.flatnonzero(solved.places >= 0))
        return [read_when_asked(Later(bare.status, partial(_with_rows, bare, kept))) for bare in solved.bare]
    kept, labels = KeptRows(solved.model, solved.extra, solved.extra_numbers), _labels(solved.labels)

    def make(k: int) -> Solution:
        rows = None if labels is None else labels.rows(labels.pair(k))
        if k in solved.others:
            return _with_rows(solved.others[k], kept.among(rows))
        return read_when_asked(Reader(_from_batch(solved, labels, k, rows), 0, kept))

    count = len(solved.others) if solved.batch is None else len(solved.batch.results)
    statuses = (solved.others[k].status if k in solved.others else Status.OPTIMAL for k in range(count))
    return [read_when_asked(Later(status, partial(make, k))) for k, status in enumerate(statuses)]


def _labels(old: Any) -> Labels | None:
    return old and Labels(old.classes, old.codes, old.weights, old.totals, old.factors)


def _with_rows(solution: Solution, kept: KeptRows) -> Solution:
    model, partition, is_unique = solution.model, solution.partition, vars(solution)["_is_unique"]
    if model.vectors is not None or kept.is_matrix:
        return solution
    tight = kept.take(vars(solution)["_tight"])
    if isinstance(proof := vars(partition)["exact"], ClassProof):
        proof = replace(proof, tight=tight, vectors=kept.take(solution.support))
        partition = type(partition)(partition.zero, partition.free, partition.bound, partition.ignored, proof)
    is_unique = replace(is_unique, X=tight) if isinstance(is_unique, TightRows) else is_unique
    model = replace(model, vectors=kept.take(model.support))
    return replace(solution, model=model, partition=partition, _is_unique=is_unique)


def _restated(solved: Any, labels: Labels | None, k: int, n: int) -> Problem:
    """On rows of zeros, since only its terms are read."""
    old, kernel = solved.state, solved.model.kernel
    spec, workspace = (
        TrainingSpec(old.spec.problem, old.spec.parameters),
        Workspace(kernel, sparse.csr_array((n, 1)), False),
    )
    return (
        spec.build(workspace, old.y, kernel, old.weights)
        if labels is None
        else spec.build_pair(workspace, labels, labels.pair(k))
    )


def _from_batch(solved: Any, labels: Labels | None, k: int, rows: Index | None) -> Answers:
    batch, n = solved.batch, solved.n_rows if rows is None else len(rows)
    problem, result = _restated(solved, labels, k, n), batch.results[k]
    presolved, places = (
        presolve(problem),
        labels.places(labels.pair(k)) if labels and len(batch.results) > 1 else slice(None),
    )
    stated, coef, scores = presolved.stated, batch.coef[places], np.empty(n)
    scores[stated.rows], intercepts = batch.scores[places], result["intercepts"][: stated.groups]
    lengths = (
        np.ones(n) if batch.exponents is None else np.ldexp(1.0, batch.exponents[slice(None) if rows is None else rows])
    )
    meaning, numbers = problem.interpret(intercepts, float(result["square"])), np.zeros(1, NUMBERS)
    flags = _conditions(
        presolved, result, coef[presolved.used], scores[presolved.rows], lengths[presolved.rows], numbers
    )
    for new, old in {"primal": "upper", "dual": "lower"}.items():
        numbers[new] = result[old]
    for name in ("objective", "gap", "w_error", "square", "iterations"):
        numbers[name] = result[name]
    offset = intercepts.sum() / max(stated.groups, 1) + presolved.target_offset
    shift = 0.0 if batch.centre is None else batch.centre @ batch.w[k]
    numbers["offset"], numbers["b"], numbers["polished"] = offset, offset - shift, True
    interval = result["intervals"][: stated.groups].sum(axis=0) / max(stated.groups, 1)
    numbers["b_interval"] = interval + presolved.target_offset - shift
    numbers["scale"], numbers["rho"] = meaning.margin_scale, math.nan if meaning.rho is None else meaning.rho
    description = replace(describe(problem, meaning), shape=(n, solved.model.n_features))
    return Answers(
        stated=Stated(stated, description, meaning, rows),
        origin=Origin("native", "dual", "optimal", dict(batch.seconds)),
        status=np.array([Status.OPTIMAL], object),
        numbers=numbers,
        intercepts=intercepts[None],
        coef=coef,
        flags=presolved.by_term(flags),
        values=scores + offset,
        dual_coef=presolved.by_row(coef[presolved.used]),
        w=None if batch.centre is None else batch.w[k : k + 1],
        centre=batch.centre,
        centred=presolved.centred,
        target_offset=presolved.target_offset,
    )


@np.errstate(all="ignore")
def _conditions(presolved: Presolved, result: Any, coef: Vector, scores: Vector, lengths: Vector, numbers: Any) -> Data:
    """The flags of the terms. It fills in the numbers that the batch did not keep."""
    dual = presolved.dual
    levels = dual.by_variable(result["intercepts"][: dual.groups])
    residual, sizes = scores + levels + dual.linear, np.abs(levels) + np.abs(dual.linear)
    gradient, is_free = residual + dual.ridge * coef, (dual.low < coef) & (coef < dual.high)
    error = result["error"] * lengths + rounding(4) * (sizes + np.abs(gradient)) + presolved.linear_error
    noise = np.maximum(NOISE * (result["typical_error"] * lengths + EPS * sizes), 4 * error)
    tolerance = np.maximum(noise + noise[np.abs(residual).argmin()], np.abs(gradient[is_free]).max(initial=0))
    is_tight = is_free | (np.abs(residual) <= tolerance)
    clearance = (
        np.where(coef <= dual.low, gradient, -gradient) - error - (np.abs(gradient) + error)[is_tight].max(initial=0)
    )
    reach = lengths + np.sqrt(lengths**2 + dual.ridge)[is_tight].max(initial=0)
    numbers["tolerance"], numbers["room"] = (
        tolerance.max(),
        (clearance / reach)[~is_tight].min(initial=np.inf) - result["distance"],
    )
    numbers["kkt"][0, 1:] = residuals_of(dual, coef, residual, abs(result["objective"]))
    return (AT_LOW * (coef <= dual.low) + AT_HIGH * (coef >= dual.high) + TIGHT * is_tight).astype(np.int8)
