"""What the backends that solve the dual as a `DualProblem` share."""

from collections.abc import Callable

import numpy as np

from svmqp.arrays import Vector
from svmqp.dual.duplicates import MergedDuplicates
from svmqp.dual.problem import DualProblem
from svmqp.engine.gram import KernelGram
from svmqp.qp import QPResult, QuadraticProgram, SignedGram
from svmqp.resources import over_budget
from svmqp.solvers.control import Control, Report

DIVERGED = 1e300

Method = Callable[[DualProblem, Vector, Control, Report], tuple[Vector, str, int]]  # to coefficients, claim, iterations


def refusal(qp: QuadraticProgram) -> str | None:
    return why_no_dual(qp) or (None if isinstance(qp.P, SignedGram) else over_budget(3 * len(qp.q) ** 2))


def solve_boxed(qp: QuadraticProgram, control: Control, method: Method) -> QPResult:
    """Run `method` from a feasible start, on the QP with its repeated rows merged."""
    whole, gains = from_qp(qp)
    merged = MergedDuplicates(whole)
    start = np.zeros(whole.size) if control.start is None else gains * control.start

    def point(coef: Vector) -> Vector:
        return merged.split(coef) / gains + 0.0

    def report(coef: Vector) -> bool:
        return control.report(point(coef))

    first = merged.dual.make_feasible(merged.merge(start))
    coef, claim, iterations = method(merged.dual, first.copy(), control, report)
    with np.errstate(all="ignore"):
        x = point(coef)
    if not (np.abs(x) < DIVERGED).all():  # a matrix that rounding has left indefinite can make the dual unbounded
        x, claim = point(first), "diverged"
    return QPResult(x, claim=claim, iterations=iterations)


def why_no_dual(qp: QuadraticProgram) -> str | None:
    """Why this QP is no `DualProblem`, or None if it is one."""
    if len(qp.h):
        return "it solves the dual only, which has bounds and equalities but no inequality rows"
    A = np.abs(qp.A.to_dense())
    if len(A) and not ((A.sum(axis=0) == 1).all() and (A.max(axis=0) == 1).all() and A.any(axis=1).all()):
        return "it needs every variable in exactly one equality, with the entry 1 or −1"
    return None


def from_qp(qp: QuadraticProgram) -> tuple[DualProblem, Vector]:
    """The `DualProblem` of a QP that has no `why_no_dual`, and the gains with c = gains·x."""
    P, A, n = qp.P, qp.A.to_dense(), len(qp.q)
    group = np.abs(A).argmax(axis=0) if len(A) > 1 else np.zeros(n, np.intp)
    if isinstance(P, SignedGram) and (not len(A) or np.array_equal(A.sum(axis=0), P.signs)):
        gram, rows, signs, scale, ridge = P._gram, P.rows, P.signs, P.scale, P.ridge / P.scale
    else:
        signs = A.sum(axis=0) if len(A) else np.ones(n)
        gram, rows, scale, ridge = (
            KernelGram.stored(signs[:, None] * P.to_dense() * signs),
            np.arange(n),
            1,
            np.zeros(n),
        )
    gains = scale * signs
    ends = gains * qp.lb, gains * qp.ub
    return DualProblem(
        gram, rows, signs * qp.q, np.minimum(*ends), np.maximum(*ends), ridge, group, scale * qp.b
    ), gains
