"""What the backends that wrap another project's solver share."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from svmqp.arrays import Data, stored
from svmqp.errors import InvalidProblemError
from svmqp.qp import Dense, MarginRows, Matrix, QuadraticProgram, SignedGram, Sparse
from svmqp.solvers.control import Control

OPTIMAL, TIME_LIMIT, ITERATION_LIMIT = "optimal", "time_limit", "iteration_limit"

TALL_BELOW = 0.53  # the d / n at which n·d² + d³/3 operations, by features, equal n³/3, by rows


def adopt_options(backend: Any, known: Collection[str] | None = None) -> None:
    """Give a frozen backend its own copy of its options, once its solver has taken them on a QP of two variables."""
    name, options = backend.name, backend.options
    if not isinstance(options, Mapping):
        raise InvalidProblemError(f"The options of {name!r} must be a dict, not {options!r}.")
    if known is not None and (unknown := [key for key in options if key not in known]):
        raise InvalidProblemError(f"Unknown option {unknown[0]!r} for {name!r}. It has {', '.join(sorted(known))}.")
    if options:
        try:
            backend.solve(QuadraticProgram(np.eye(2), [-1, -1], A=[[1, -1]], b=[0], lb=[0, 0], ub=[2, 2]), Control())
        except Exception as error:  # each solver has its own kinds
            raise InvalidProblemError(f"{name!r} does not take the options {dict(options)}: {error}") from error
    object.__setattr__(backend, "options", dict(options))


def entries(matrix: Matrix) -> int:
    """How many entries a sparse copy would hold, at most."""
    if isinstance(matrix, MarginRows):
        return stored(matrix.features).size + 2 * matrix.shape[0]
    return matrix.array.nnz if isinstance(matrix, Sparse) else matrix.shape[0] * matrix.shape[1]


def dense_form(matrix: Matrix) -> Data:
    """The matrix as an array to read, which is no copy if it is stored as one."""
    return matrix.array if isinstance(matrix, Dense) else matrix.to_dense()


def has_cheap_factor(P: Matrix) -> bool:
    """Whether P = ZZᵀ + diag(ridge) with a Z that takes less room than P."""
    return isinstance(P, SignedGram) and P.width is not None and factor_entries(P) < P.shape[0] ** 2


def factor_entries(P: Any) -> int:
    """The stored entries of `SignedGram.factor`, known without building it."""
    return round(P._gram.cost * P.shape[0])


def is_tall(n: int, d: int) -> bool:
    return d < TALL_BELOW * n


def is_tall_dual(qp: QuadraticProgram) -> bool:
    """Whether there are only bounds and equalities, and P = ZZᵀ + diag(ridge) for a tall Z."""
    P = qp.P
    return not len(qp.h) and isinstance(P, SignedGram) and P.width is not None and is_tall(len(qp.q), P.width)


def is_margin_primal(qp: QuadraticProgram) -> bool:
    """Whether x = (w, intercepts, ξ), the objective is ½‖w‖² + separate terms in ξ, and only ξ has bounds."""
    P, G = qp.P, qp.G
    if not isinstance(G, MarginRows) or not isinstance(P, Sparse) or len(qp.b):
        return False
    d, head = G.features.shape[1], G.features.shape[1] + G.intercepts.shape[1]
    diagonal, floor = P.diagonal(), qp.lb[head:]
    return bool(
        P.array.count_nonzero() == np.count_nonzero(diagonal)
        and (diagonal[:head] == (np.arange(head) < d)).all()
        and np.isinf(qp.lb[:head]).all()
        and np.isinf(qp.ub).all()
        and np.where(diagonal[head:] > 0, np.isinf(floor) & (qp.q[head:] == 0), floor == 0).all()
    )
