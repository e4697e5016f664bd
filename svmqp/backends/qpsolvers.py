"""Any QP solver that the package qpsolvers has. Its multipliers have the signs that svmqp's have."""

import re
import signal
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.backends.adapter import ITERATION_LIMIT, OPTIMAL, TIME_LIMIT, adopt_options, dense_form, entries
from svmqp.backends.dialects import DIALECTS, NEVER, Dialect
from svmqp.backends.protocol import Backend
from svmqp.errors import BackendError, InvalidProblemError
from svmqp.extras import library
from svmqp.qp import MarginRows, QPResult, QuadraticProgram, Sparse
from svmqp.resources import over_budget
from svmqp.solvers.control import Control

DENSE_COPIES = 6  # float64 values at the peak for each entry of the KKT matrix, in a dense solver
SPARSE_COPIES, VECTORS = 12, 150  # the same for each stored entry in a sparse one; and for each variable and row

_CLARABEL = DIALECTS["clarabel"]
QPSOLVERS_DIALECTS = DIALECTS | {
    "clarabel": replace(_CLARABEL, fixed={"tol_infeas_rel": NEVER, "reduced_tol_infeas_rel": NEVER}),
    "cvxopt": Dialect({"abstol": 1e-6, "reltol": 0.1, "feastol": 0.01}, "maxiters", 300),
    "daqp": replace(DIALECTS["daqp"], seconds="time_limit"),
    "gurobi": Dialect({"BarConvTol": 0.01}, "BarIterLimit", 1000, "TimeLimit"),
    "proxqp": Dialect(
        {"eps_abs": 0.01, "eps_rel": 0.001, "eps_duality_gap_abs": 1e-4, "eps_duality_gap_rel": 0.1},
        "max_iter",
        1000,
        fixed={"check_duality_gap": True},
    ),
}
# The name of the count that the cap on iterations limits. qpsolvers does not hand on that of other solvers.
COUNTED = {"piqp": "iter", "proxqp": "iter_ext", "osqp": "iter", "scs": "iter", "cvxopt": "iterations"}
SETTINGS_CLASSES = {"piqp": "piqp:Settings", "highs": "highspy:HighsOptions"}  # qpsolvers drops what these lack
GUROBI_STATUSES = {7: ITERATION_LIMIT, 9: TIME_LIMIT, 11: "interrupted", 13: "suboptimal"}


def qpsolvers_solvers() -> list[str]:
    """None without the extra."""
    return sorted(_package().available_solvers) if find_spec("qpsolvers") else []


def _package() -> Any:
    with warnings.catch_warnings(action="ignore"):
        return library("qpsolvers", "qpsolvers", "The backend qpsolvers")


@dataclass(frozen=True)
class Qpsolvers(Backend):
    """Any QP solver that qpsolvers has, for the primal or the dual. It needs the extra `qpsolvers`.

    Parameters
    ----------
    solver : str, default "piqp"
        qpsolvers' name for it, such as "piqp", "proxqp", "daqp" or "gurobi".
    options : dict, optional
        They go to the solver, by its own names.

    Raises
    ------
    InvalidProblemError
        If the solver is not installed, or does not take an option.
    """

    solver: str = "piqp"
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "solver", str(self.solver).lower())
        if self.solver not in _package().available_solvers:
            known = ", ".join(f"qpsolvers:{solver}" for solver in qpsolvers_solvers())
            raise InvalidProblemError(f"Unknown backend {self.name!r}. The solvers that qpsolvers finds are {known}.")
        settings = SETTINGS_CLASSES.get(self.solver)
        names = settings and ["backend", *(name for name in dir(resolve_name(settings)) if name[0] != "_")]
        adopt_options(self, names or None)

    @property
    def name(self) -> str:
        return f"qpsolvers:{self.solver}"

    @property
    def takes_max_iter(self) -> bool:
        return self.solver in COUNTED

    def rejects(self, qp: QuadraticProgram) -> str | None:
        order = len(qp.q) + len(qp.h) + len(qp.b)
        if self._is_dense(qp):  # ProxQP makes a row of each bound
            return over_budget(DENSE_COPIES * (order + len(qp.q) * (self.solver == "proxqp")) ** 2)
        filled = min(qp.G.features.shape) if isinstance(qp.G, MarginRows) else 0
        return over_budget(SPARSE_COPIES * (entries(qp.P) + entries(qp.G)) + 2 * filled**2 + VECTORS * order)

    def solve(self, qp: QuadraticProgram, control: Control) -> QPResult:
        problem, dialect = self._problem(qp), QPSOLVERS_DIALECTS.get(self.solver, Dialect())
        settings = dialect.settings(control, self.options)
        with warnings.catch_warnings(action="ignore"):  # of its status, which the claim has
            found = _package().solve_problem(problem, self.solver, **settings)
        status, iterations = self._account(found)
        if "interrupted" in status:
            signal.raise_signal(signal.SIGINT)
        if found.found and status != "suboptimal":
            claim = OPTIMAL
        elif re.search("max.*iter|iteration", status) or (iterations or 0) >= settings.get(
            dialect.iterations or "", np.inf
        ):
            claim = ITERATION_LIMIT
        else:
            claim = status or "no solution" if control.time_left() else TIME_LIMIT
        n, sizes = len(qp.q), {"x": len(qp.q), "z": len(qp.h), "y": len(qp.b), "z_box": len(qp.q)}
        parts = {name: _vector(getattr(found, name), size) for name, size in sizes.items()}
        if (x := parts.pop("x")) is None or parts["z"] is None:
            if claim not in (TIME_LIMIT, ITERATION_LIMIT):
                raise BackendError(f"{self.name} ended with the status {claim!r} and no point.")
            return QPResult(np.zeros(n), z=np.zeros(len(qp.h)), claim=claim, iterations=iterations)
        control.report(x, parts["z"] if len(qp.h) else None)
        return QPResult(x, **parts, claim=claim, iterations=iterations)

    def _is_dense(self, qp: QuadraticProgram) -> bool:
        """A solver of both kinds gets a dense P as it is."""
        package = _package()
        is_sparse_only, is_dense_only = (
            self.solver not in names for names in (package.dense_solvers, package.sparse_solvers)
        )
        return is_dense_only or not (is_sparse_only or isinstance(qp.P, Sparse))

    def _problem(self, qp: QuadraticProgram) -> Any:
        """With arrays of its own, since some solvers write to them. A bound that is absent is infinite."""
        is_dense, parts = self._is_dense(qp), dict[str, Any]()
        for name, side in (("P", "q"), ("G", "h"), ("A", "b")):
            if len(getattr(qp, side)):
                matrix = getattr(qp, name)
                parts[name] = (
                    np.array(dense_form(matrix)) if is_dense else sparse.csc_matrix(matrix.to_sparse(), copy=True)
                )
                parts[side] = getattr(qp, side).copy()
        parts |= {name: getattr(qp, name).copy() for name in ("lb", "ub") if np.isfinite(getattr(qp, name)).any()}
        return _package().Problem(**parts)

    def _account(self, found: Any) -> tuple[str, int | None]:
        """The solver's own status in lower case, and its count of iterations, as far as qpsolvers hands them on."""
        info = found.extras.get("info")

        def read(name: str) -> Any:
            return found.extras.get(name, getattr(info, name, None))

        status = read("status")
        words = GUROBI_STATUSES.get(status, f"status {status}") if self.solver == "gurobi" else str(status or "")
        return words.rpartition(".")[2].lower(), read(COUNTED[self.solver]) if self.solver in COUNTED else None


def _vector(values: Any, size: int) -> Any:
    """None unless there are so many finite numbers."""
    vector = np.array(() if values is None else values, float).ravel()
    return vector if len(vector) == size and np.isfinite(vector).all() else None
