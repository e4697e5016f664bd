"""The adapter by which our own solvers, which take a `DualProblem`, are backends for a QP."""

from abc import abstractmethod

import numpy as np

from svmqp.arrays import Vector
from svmqp.backends.protocol import Backend
from svmqp.dual.problem import DualProblem
from svmqp.gram.matrix import KernelGram
from svmqp.qp import QPResult, QuadraticProgram, SignedGram
from svmqp.resources import over_budget
from svmqp.solvers.control import Control, Report
from svmqp.solvers.outcome import Outcome


class DualBackend(Backend):
    takes_max_iter = takes_start = True

    def rejects(self, qp: QuadraticProgram) -> str | None:
        return why_no_dual(qp)

    def solve(self, qp: QuadraticProgram, control: Control) -> QPResult:
        dual, gains = from_qp(qp)
        start = None if control.start is None else gains * control.start
        found = self._minimise(dual, start, control, lambda coef: control.report(coef / gains + 0.0))
        return QPResult(found.coef / gains + 0.0, claim=found.claim, iterations=int(found.iterations))

    @abstractmethod
    def _minimise(self, dual: DualProblem, start: Vector | None, control: Control, report: Report) -> Outcome: ...


def why_no_dual(qp: QuadraticProgram) -> str | None:
    """Why `from_qp` cannot take this QP, or None if it can."""
    if len(qp.h):
        return "it solves the dual only, which has bounds and equalities but no inequality rows"
    A = np.abs(qp.A.to_dense())
    if not (((A == 0) | (A == 1)).all() and (A.sum(axis=0) <= 1).all() and A.any(axis=1).all()):
        return "it needs every variable in at most one equality, with the entry 1 or −1"
    return None if isinstance(qp.P, SignedGram) else over_budget(3 * len(qp.q) ** 2)


def from_qp(qp: QuadraticProgram) -> tuple[DualProblem, Vector]:
    """The QP as a dual, and the gains with c = gains·x."""
    P, A = qp.P, qp.A.to_dense()
    entries, group = A.sum(axis=0), np.arange(1, len(A) + 1) @ (A != 0) - 1
    if isinstance(P, SignedGram) and ((entries == 0) | (entries == P.signs)).all():
        gram, rows, signs, scale, ridge = P._gram, P.rows, P.signs, P.scale, P.ridge / P.scale
    else:
        signs, rows, scale, ridge = np.where(entries, entries, 1.0), np.arange(len(qp.q)), 1, np.zeros(len(qp.q))
        gram = KernelGram.stored(signs[:, None] * P.to_dense() * signs)
    gains = scale * signs
    low, high = np.minimum(gains * qp.lb, gains * qp.ub), np.maximum(gains * qp.lb, gains * qp.ub)
    return DualProblem(rows, signs * qp.q, low, high, ridge, group, scale * qp.b, gram=gram), gains
