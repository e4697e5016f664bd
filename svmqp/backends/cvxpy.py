"""Any QP solver that cvxpy has."""

import math
import signal
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Vector
from svmqp.backends.adapter import (
    ITERATION_LIMIT,
    TIME_LIMIT,
    adopt_options,
    dense_form,
    entries,
    factor_entries,
    has_cheap_factor,
)
from svmqp.backends.dialects import DIALECTS, Dialect
from svmqp.backends.protocol import Backend
from svmqp.errors import BackendError, InvalidProblemError
from svmqp.qp import MarginRows, QPResult, QuadraticProgram, SignedGram, Sparse
from svmqp.resources import over_budget
from svmqp.solvers.control import Control

COPIES = 20  # float64 values at the peak for each entry of P and G: cvxpy's sparse copies and the solver's factor
VECTORS = 150  # the same for each variable and row
FILL = 2  # and for each entry of the dense block that sparse features leave in the factor


@cache
def cvxpy_solvers() -> tuple[str, ...]:
    """The installed solvers that take a quadratic objective as it is, in lower case."""
    from cvxpy.reductions.solvers import defines

    conic = {name for name, solver in defines.SOLVER_MAP_CONIC.items() if solver.supports_quad_obj()}
    return tuple(sorted(name.lower() for name in defines.INSTALLED_SOLVERS if name in conic | set(defines.QP_SOLVERS)))


@dataclass(frozen=True)
class Cvxpy(Backend):
    """Any QP solver that cvxpy has, for the primal or the dual.

    Parameters
    ----------
    solver : str, default "clarabel"
        cvxpy's name for it, in either case. `backend_names` lists those that are installed.
    options : dict, optional
        They go to the solver, by its own names.

    Raises
    ------
    InvalidProblemError
        If the solver is not installed, or does not take an option.
    """

    solver: str = "clarabel"
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "solver", str(self.solver).lower())
        if self.solver not in cvxpy_solvers():
            known = ", ".join(f"cvxpy:{solver}" for solver in cvxpy_solvers())
            raise InvalidProblemError(f"Unknown backend {self.name!r}. The QP solvers that cvxpy has here are {known}.")
        adopt_options(self)

    @property
    def name(self) -> str:
        return f"cvxpy:{self.solver}"

    @property
    def takes_max_iter(self) -> bool:
        return bool(self._dialect.iterations) and self._dialect.caps_all

    def rejects(self, qp: QuadraticProgram) -> str | None:
        P, G = qp.P, qp.G
        held, filled = entries(G) + entries(P), min(G.features.shape) if isinstance(G, MarginRows) else 0
        if isinstance(P, SignedGram) and has_cheap_factor(P):
            held, filled = entries(G) + factor_entries(P), min(len(qp.q), P.width or 0)
        return over_budget(COPIES * held + FILL * filled**2 + VECTORS * (len(qp.q) + len(qp.h)))

    def solve(self, qp: QuadraticProgram, control: Control) -> QPResult:
        from cvxpy import SolverError

        model = _CvxpyProblem(qp)
        data, chain, inverse = model.problem.get_problem_data(self.solver.upper(), solver_opts=self._settings(control))
        settings = self._settings(control)  # compiling took some of the time
        try:
            raw = chain.solve_via_data(model.problem, data, warm_start=False, solver_opts=dict(settings))
        except SolverError as error:
            raise BackendError(f"{self.name} failed: {error}") from error
        if self._dialect.took_interrupt(raw):
            signal.raise_signal(signal.SIGINT)
        answer = chain.invert(raw, inverse)
        iterations, claim = answer.attr.get("num_iters"), answer.status
        cap = settings.get(self._dialect.iterations or "", math.inf)
        if claim != "optimal" and (iterations or 0) >= cap:
            claim = ITERATION_LIMIT
        elif claim != "optimal" and not control.time_left():
            claim = TIME_LIMIT
        result = model.result(answer, claim, iterations)
        if result is None:
            raise BackendError(f"{self.name} ended with the status {answer.status!r} and no point.")
        control.report(result.x, result.z if len(qp.h) else None)
        return result

    @property
    def _dialect(self) -> Dialect:
        return DIALECTS.get(self.solver, Dialect())

    def _settings(self, control: Control) -> dict[str, Any]:
        return self._dialect.settings(control, self.options)


class _CvxpyProblem:
    """The QP in cvxpy's terms. Bounds are constraints, so that they have multipliers."""

    def __init__(self, qp: QuadraticProgram) -> None:
        import cvxpy

        self._qp, x = qp, cvxpy.Variable(len(qp.q))
        self._x, self._lower, self._upper = x, np.flatnonzero(np.isfinite(qp.lb)), np.flatnonzero(np.isfinite(qp.ub))
        self._rows = {}
        if len(qp.h):
            self._rows["z"] = qp.G.to_sparse() @ x <= qp.h
        if len(qp.b):
            self._rows["y"] = qp.A.to_sparse() @ x == qp.b
        if len(self._lower):
            self._rows["lower"] = x[self._lower] >= qp.lb[self._lower]
        if len(self._upper):
            self._rows["upper"] = x[self._upper] <= qp.ub[self._upper]
        self.problem = cvxpy.Problem(cvxpy.Minimize(self._quadratic() / 2 + qp.q @ x), list(self._rows.values()))

    def _quadratic(self) -> Any:
        from cvxpy import quad_form, sum_squares

        P, x = self._qp.P, self._x
        if isinstance(P, SignedGram) and has_cheap_factor(P):
            square = sum_squares(x @ P.factor)
            return square + quad_form(x, sparse.diags_array(P.ridge).tocsc(), True) if P.ridge.any() else square
        return quad_form(x, P.array if isinstance(P, Sparse) else dense_form(P), assume_PSD=True)

    def result(self, answer: Any, claim: str, iterations: int | None) -> QPResult | None:
        """None if the solver left no finite point. A limit that leaves none gives the origin."""
        x = self._values(answer.primal_vars, self._x)
        duals = {key: self._values(answer.dual_vars, row) for key, row in self._rows.items()}
        if not all(np.isfinite(part).all() for part in (x, *duals.values())):
            if claim not in (TIME_LIMIT, ITERATION_LIMIT):
                return None
            return QPResult(np.zeros(len(x)), z=np.zeros(len(self._qp.h)), claim=claim, iterations=iterations)
        z_box = np.zeros(len(x))
        z_box[self._lower] -= duals.get("lower", 0.0)
        z_box[self._upper] += duals.get("upper", 0.0)
        z, y = duals.get("z", np.zeros(0)), duals.get("y", np.zeros(0))
        return QPResult(x, z=z, y=y, z_box=z_box, claim=claim, iterations=iterations)

    @staticmethod
    def _values(found: Mapping[int, Any] | None, part: Any) -> Vector:
        values = (found or {}).get(part.id)
        return np.full(part.size, np.nan) if values is None else np.ravel(values).astype(float)
