"""What the compiled batch found, and the `Solution` of one of its duals, assembled when it is asked for."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from svmqp.arrays import Array, Index, Vector
from svmqp.certificate.bounds import Bounds
from svmqp.certificate.objectives import PrimalPoint
from svmqp.certificate.weights import WeightVector
from svmqp.dispatch.assembly import assemble, certificate_of, model_of
from svmqp.dual.presolve import Presolved, require_valid
from svmqp.dual.problem import DualPoint
from svmqp.engine.recorded import BareWorkspace, RecordedGram
from svmqp.models.model import Model, Plane
from svmqp.packing import Packs
from svmqp.problems.base import Problem
from svmqp.problems.registry import PROBLEMS
from svmqp.solution import Run, Solution
from svmqp.status import Status

BACKEND, FORM = "native", "dual"


def bare_presolve(problem: Problem) -> Presolved:
    """The terms on the training rows, with no Gram matrix. Only a user's own can be malformed."""
    stated = problem.dual()
    if problem.kind not in PROBLEMS or type(problem) is not PROBLEMS[problem.kind]:
        require_valid(stated, problem.X.shape[0])
    return Presolved(stated, BareWorkspace(problem.kernel, problem.X), True)


@dataclass(frozen=True, eq=False)
class Batch(Packs):
    """`coef` and `scores` are at the places of the `DualBatch`, and `results` has a `RESULT` record for each dual."""

    coef: Vector
    scores: Vector
    results: Array
    w: Array  # of each dual, about the `centre`, for a linear kernel
    centre: Vector | None
    exponents: Array | None  # of a power of two above the magnitude of each training row; None if all have 1
    needed: Array  # for each training row, whether it is a support row or near a margin
    seconds: Mapping[str, float]  # for each dual, on average

    _packs_matrices = True

    def solution(
        self, k: int, problem: Problem, presolved: Presolved, places: Index | slice, rows: Index | slice
    ) -> Solution:
        """Of a dual that is certified, whose stated terms are at `places`, and which is on these training `rows`."""
        result, groups, used = self.results[k], len(presolved.dual.totals), presolved.used
        by_row = np.empty(problem.X.shape[0])
        by_row[presolved.stated.rows] = self.scores[places]
        magnitudes = np.ones(len(by_row)) if self.exponents is None else np.ldexp(1.0, self.exponents[rows])
        presolved = presolved.on(RecordedGram(by_row, magnitudes, self.centre))  # type: ignore[arg-type]
        coef, lengths = self.coef[places][used], presolved.dual.magnitudes
        w, shift = (None, 0.0) if self.centre is None else (self.w[k], float(self.centre @ self.w[k]))
        errors = result["error"] * lengths, result["typical_error"] * lengths, result["error"] * lengths
        square, distance = float(result["square"]), float(result["distance"])
        normal = WeightVector(by_row[presolved.rows], *errors, square, 0.0, 0.0, shift, 0.0, coef, w, distance)
        primal = PrimalPoint(presolved, normal, result["intercepts"][:groups], result["intervals"][:groups])
        vars(primal).update(objective=float(result["objective"]), upper=float(result["upper"]))
        bounds = Bounds(DualPoint(coef, w, True), primal, normal, float(result["lower"]), float(result["lower"]), 0.0)
        certificate = certificate_of(bounds)
        run = Run(BACKEND, FORM, "optimal", int(result["iterations"]), dict(self.seconds), certificate)
        return assemble(problem, bounds, certificate, Status.OPTIMAL, run)

    def model(self, problem: Problem, presolved: Presolved) -> Model:
        """That of `solution`, for a batch of one dual, at a fraction of its cost."""
        intercepts = self.results["intercepts"][0, : len(presolved.dual.totals)]
        meaning = problem.interpret(intercepts, float(self.results["square"][0]))
        b = offset = float(intercepts.sum() / max(len(intercepts), 1) + presolved.target_offset)
        plane, dual_coef = None, presolved.by_row(self.coef[presolved.used])
        if self.centre is not None:
            plane, b = Plane(self.w[0], self.centre, offset), offset - float(self.centre @ self.w[0])
        return model_of(problem, meaning, dual_coef, b, plane, presolved)
