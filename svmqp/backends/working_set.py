"""Any backend as the inner solver of the decomposition, which takes it to data whose K would never fit."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Integral

import numpy as np

from svmqp.arrays import Vector
from svmqp.backends.dual_backend import DualBackend, from_qp
from svmqp.backends.protocol import Backend
from svmqp.dual.intercepts import residuals_at_best_intercepts
from svmqp.dual.problem import DualProblem
from svmqp.errors import BackendError, InvalidProblemError
from svmqp.qp import QuadraticProgram
from svmqp.solvers.active_set import identify_active_set
from svmqp.solvers.control import Control, Report
from svmqp.solvers.decomposition import Decomposition, SubproblemSolver, WorkingSetProblem
from svmqp.solvers.outcome import Outcome, on_merged

INNER_GAP = 1e-5  # relative to the subproblem's own gain; looser, and the bounds cannot be read from its answer
RETRY_GAP = 1e-10


@dataclass(frozen=True)
class WorkingSet(DualBackend):
    """A decomposition of the dual with any backend as its inner solver, so that K is never held whole.

    Parameters
    ----------
    inner : Backend
        It solves the dense subproblems.
    size : int, default 384
        The variables of a subproblem, at least 8.

    Raises
    ------
    InvalidProblemError
        If an argument is wrong.
    """

    inner: Backend
    _: KW_ONLY
    size: int = 384

    def __post_init__(self) -> None:
        if not isinstance(self.inner, Backend) or isinstance(self.inner, type):
            raise InvalidProblemError(f"inner must be a backend, such as get_backend('cvxopt'), not {self.inner!r}.")
        if not isinstance(self.size, Integral) or self.size < 8:
            raise InvalidProblemError(f"size must be an integer of at least 8, not {self.size!r}.")

    @property
    def name(self) -> str:
        return f"working-set:{self.inner.name}"

    def rejects(self, qp: QuadraticProgram) -> str | None:
        if reason := super().rejects(qp):
            return reason
        q, groups = min(self.size, len(qp.q)), len(qp.b)
        group_starts, ones = np.linspace(q, 0, groups + 1).astype(np.intp)[::-1], np.ones(q)
        reason = self.inner.rejects(
            _program(WorkingSetProblem(np.eye(q), np.linspace(-1, 1, q), -ones, ones, group_starts, 0), 1.0)
        )
        return f"{self.inner.name} cannot take its subproblems: {reason}" if reason else None

    def _minimise(self, dual: DualProblem, start: Vector | None, control: Control, report: Report) -> Outcome:
        inner = SubproblemSolver(partial(self._step, control), int(self.size), int(2 * self.size), takes_float32=False)

        def minimise(merged: DualProblem, coef: Vector, report: Report) -> Outcome:
            return Outcome(*Decomposition(merged, inner, control, report).solve(coef))

        return on_merged(minimise, dual, start, report)

    def _step(self, control: Control, sub: WorkingSetProblem) -> tuple[Vector, int]:
        """The inner backend's point, made feasible and put on the bounds that it approaches; 0 if it is no descent."""
        unit = min(float((sub.up - sub.down).max()), 1 / (float(np.diagonal(sub.H).mean()) or 1.0))
        unit = 2.0 ** np.frexp(unit or 1.0)[1]
        qp = _program(sub, unit)
        dual = from_qp(qp)[0]
        for tol in (INNER_GAP, RETRY_GAP):
            result = self.inner.solve(qp, Control(tol=tol, time_limit=control.time_left()))
            if not np.isfinite(result.x).all():
                raise BackendError(f"{self.inner.name} returned NaN or infinity for a subproblem.")
            raw = dual.make_feasible(np.ravel(result.x))
            sharp = dual.make_feasible(
                identify_active_set(dual, raw, residuals_at_best_intercepts(dual, qp.P @ raw + qp.q))
            )
            if (gain := min(qp.objective(raw), qp.objective(sharp))) < 0:
                return unit * (sharp if qp.objective(sharp) <= 0.9 * gain else raw), 0
        return np.zeros(len(raw)), 0


def _program(sub: WorkingSetProblem, unit: float) -> QuadraticProgram:
    """In the variable d / unit."""
    q = len(sub.gradient)
    A = (sub.group_starts[:-1, None] <= np.arange(q)) & (np.arange(q) < sub.group_starts[1:, None])
    A = A[A.any(axis=1)]
    return QuadraticProgram(
        unit * sub.H[:, :q], sub.gradient, A=A, b=np.zeros(len(A)), lb=sub.down / unit, ub=sub.up / unit
    )
