"""SLSQP and trust-constr, which take the constraints themselves."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Vector
from svmqp.backends.adapter import ITERATION_LIMIT, OPTIMAL, TIME_LIMIT
from svmqp.backends.scipy.gap import SHARE, GapEstimator
from svmqp.errors import BackendError
from svmqp.qp import QPResult, QuadraticProgram
from svmqp.solvers.control import Control

MOST_ITERATIONS = 1000
CHANGE_SHARE = 1e-6  # of tol: SLSQP stops on the change in the objective, which is of second order in the gap


def slsqp(qp: QuadraticProgram, control: Control, options: dict[str, Any]) -> QPResult:
    def watch(intermediate_result: Any) -> None:
        stop = not control.time_left() if len(qp.h) else control.report(intermediate_result.x)  # it shows no z
        if stop:
            raise StopIteration

    G, A = qp.G.to_dense(), qp.A.to_dense()
    constraints = [
        {"type": "eq", "fun": lambda x: A @ x - qp.b, "jac": lambda x: A},
        {"type": "ineq", "fun": lambda x: qp.h - G @ x, "jac": lambda x: -G},
    ]
    options = {"ftol": CHANGE_SHARE * control.tol} | options
    found = _minimize(qp, GapEstimator(qp).P, control, options, method="SLSQP", constraints=constraints, callback=watch)
    y, z = np.split(found.multipliers, [len(qp.b)])
    claim = OPTIMAL if found.success else ITERATION_LIMIT if found.status == 9 else found.message
    return _result(found, z, -y, claim, control)


def trust_constr(qp: QuadraticProgram, control: Control, options: dict[str, Any]) -> QPResult:
    from scipy.optimize import LinearConstraint

    estimator, m = GapEstimator(qp), len(qp.h)
    M = sparse.vstack([qp.G.to_sparse(), qp.A.to_sparse()], format="csr")
    rows = [LinearConstraint(M, np.concatenate([np.full(m, -np.inf), qp.b]), np.concatenate([qp.h, qp.b]))]

    def multipliers(state: Any) -> tuple[Vector, Vector]:
        v = state.v[0] if M.shape[0] else np.zeros(0)
        return np.maximum(v[:m], 0), v[m:]

    def is_close(state: Any) -> bool:
        return estimator.gap(np.clip(state.x, qp.lb, qp.ub), *multipliers(state)) <= SHARE * control.tol

    def watch(intermediate_result: Any) -> None:
        state = intermediate_result
        if control.report(state.x, multipliers(state)[0] if m else None) or is_close(state):
            raise StopIteration

    # Its test of the gradient ignores the barrier, and so passes far from the optimum.
    options = {"gtol": 0.0, "xtol": 1e-14, "barrier_tol": 1e-14, "sparse_jacobian": True} | options
    arguments = {"hessp": lambda x, v: estimator.P @ v, "constraints": rows if M.shape[0] else [], "callback": watch}
    found = _minimize(qp, estimator.P, control, options, method="trust-constr", **arguments)
    claim = OPTIMAL if found.success or is_close(found) else ITERATION_LIMIT if found.status == 0 else found.message
    return _result(found, *multipliers(found), claim, control)


def _minimize(qp: QuadraticProgram, P: Any, control: Control, options: dict[str, Any], **arguments: Any) -> Any:
    from scipy.optimize import Bounds, minimize

    def objective(x: Vector) -> tuple[float, Vector]:
        Px = P @ x
        return x @ (Px / 2 + qp.q), Px + qp.q

    options = {"maxiter": MOST_ITERATIONS} | options
    if control.max_iter is not None:
        options["maxiter"] = control.max_iter
    start = np.clip(0.0 if control.start is None else control.start, qp.lb, qp.ub)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"scipy\.")  # of singular Jacobians and clipped steps
        try:
            return minimize(objective, start, jac=True, bounds=Bounds(qp.lb, qp.ub), options=options, **arguments)
        except (ArithmeticError, ValueError) as error:
            raise BackendError(f"{arguments['method']} failed: {error}") from error


def _result(found: Any, z: Vector, y: Vector, claim: str, control: Control) -> QPResult:
    if not all(np.isfinite(part).all() for part in (found.x, z, y)):
        raise BackendError(f"SciPy ended with no finite point: {found.message}")
    if claim not in (OPTIMAL, ITERATION_LIMIT) and not control.time_left():
        claim = TIME_LIMIT
    return QPResult(found.x, z=z, y=y, claim=claim, iterations=int(found.nit))
