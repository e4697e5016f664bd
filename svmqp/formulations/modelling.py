"""The two QPs as cvxpy problems, with the field's names for the variables and the problem's own objective."""

from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from svmqp.arrays import Index
from svmqp.dual.presolve import Presolved
from svmqp.errors import UnsupportedError
from svmqp.qp import Diagonal, QuadraticProgram
from svmqp.resources import over_budget

COPIES = 4  # of the kernel matrix, that cvxpy makes on the way to a solver
# The variables that stand for the intercepts of the groups, and the matrix that gives those from them.
LEVELS: dict[str | None, tuple[tuple[str, ...], list[list[int]]]] = {
    "nu-svc": (("b", "rho"), [[1, -1], [1, 1]]),
    "nu-svr": (("b", "epsilon"), [[1, 1], [1, -1]]),
    "one-class": (("rho",), [[-1]]),
}


def primal_model(qp: QuadraticProgram, presolved: Presolved, width: int, kind: str | None) -> cp.Problem:
    dual, groups = presolved.dual, presolved.dual.groups * presolved.dual.has_b
    parts: list[Any] = [cp.Variable(width, name="w")]
    if kind in LEVELS:
        names, matrix = LEVELS[kind]
        parts.append(np.array(matrix) @ cp.hstack([cp.Variable(name=name) for name in names]))
    elif groups:
        parts.append(cp.hstack([cp.Variable(name="b")]) if groups == 1 else cp.Variable(groups, name="b"))
    if slack := len(qp.q) - width - groups:
        parts.append(cp.Variable(slack, name="xi"))
    x, curvature, offsets = cp.hstack(parts), qp.P.diagonal(), dual.about_zero()[1]
    curved = np.flatnonzero(curvature)
    square = cp.sum_squares(cp.multiply(np.sqrt(curvature[curved]), x[curved])) if len(curved) else 0.0
    constant = -presolved.unit * offsets @ (dual.linear + dual.ridge * offsets / 2)  # see `about_zero`
    return cp.Problem(cp.Minimize(square / 2 + qp.q @ x + constant), [qp.G.to_sparse() @ x <= qp.h, *_bounds(qp, x)])


def dual_model(qp: QuadraticProgram, presolved: Presolved, kind: str | None) -> cp.Problem:
    sources, P = presolved.sources, qp.P
    losses = len(qp.q) if sources is None else int(np.count_nonzero(presolved.numbers < sources.losses))
    sizes = (
        {"alpha": losses // 2, "alpha_star": losses // 2} if kind in ("epsilon-svr", "nu-svr") else {"alpha": losses}
    )
    sizes["multipliers"] = len(qp.q) - losses
    x = cp.hstack([cp.Variable(size, name=name) for name, size in sizes.items() if size])
    sums = [qp.A.to_sparse() @ x == qp.b] if len(qp.b) else [qp.G.to_sparse() @ x <= qp.h] if len(qp.h) else []
    return cp.Problem(cp.Maximize(-qp.q @ x - _square(P, x) / 2), [*sums, *_bounds(qp, x)])


def _square(P: Any, x: cp.Expression) -> cp.Expression:
    """xᵀPx. With explicit features that is ‖w‖², which needs no n × n matrix."""
    if isinstance(P, Diagonal):
        return cp.sum_squares(cp.multiply(np.sqrt(P.diagonal()), x)) if P.diagonal().any() else cp.Constant(0)
    if not P._gram.convex:
        raise UnsupportedError("cvxpy takes only convex problems, and this kernel is not semidefinite.")
    if P.width is not None:
        square = cp.sum_squares(sparse.csr_array(P.factor).T @ x)
        return square + cp.sum_squares(cp.multiply(np.sqrt(P.ridge), x)) if P.ridge.any() else square
    if reason := over_budget(COPIES * P.shape[0] ** 2):
        raise UnsupportedError(f"cvxpy would hold the whole kernel matrix: {reason}.")
    K = P.to_dense()
    return cp.quad_form(x, (K + K.T) / 2, assume_PSD=True)


def _bounds(qp: QuadraticProgram, x: cp.Expression) -> list[cp.Constraint]:
    lower: Index = np.flatnonzero(np.isfinite(qp.lb))
    upper: Index = np.flatnonzero(np.isfinite(qp.ub))
    return ([x[lower] >= qp.lb[lower]] if len(lower) else []) + ([x[upper] <= qp.ub[upper]] if len(upper) else [])
