"""A quadratic program, and a solver's answer to it."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from svmqp._stored import Stored
from svmqp.arrays import Vector, frozen
from svmqp.errors import InvalidProblemError
from svmqp.qp.matrices import Matrix, as_matrix


@dataclass(frozen=True, eq=False, init=False)
class QuadraticProgram(Stored):
    """min ½xᵀPx + qᵀx with Gx ≤ h, Ax = b, lb ≤ x ≤ ub.

    The parameters are also attributes, each a `Matrix` or a read-only array. There, absent constraints are matrices
    with no rows, and absent bounds are ±∞.

    Parameters
    ----------
    P : Matrix, array or sparse matrix of shape (n, n)
        Symmetric.
    q : array of shape (n,)
        The linear term.
    G : Matrix, array or sparse matrix of shape (m, n), optional
        The inequalities.
    h : array of shape (m,), optional
        Their right sides.
    A : Matrix, array or sparse matrix of shape (p, n), optional
        The equalities.
    b : array of shape (p,), optional
        Their right sides.
    lb, ub : array of shape (n,), optional
        The bounds, which may be infinite.

    Raises
    ------
    InvalidProblemError
        If the shapes do not agree.
    """

    P: Matrix
    q: Vector
    G: Matrix
    h: Vector
    A: Matrix
    b: Vector
    lb: Vector
    ub: Vector

    def __init__(
        self, P: Any, q: Any, G: Any = None, h: Any = (), A: Any = None, b: Any = (), lb: Any = None, ub: Any = None
    ) -> None:
        n = len(q)
        lb = np.full(n, -np.inf) if lb is None else lb
        ub = np.full(n, np.inf) if ub is None else ub
        for name, values in {"q": q, "h": h, "b": b, "lb": lb, "ub": ub}.items():
            object.__setattr__(self, name, frozen(np.atleast_1d(np.asarray(() if values is None else values, float))))
        for name, values in {"P": P, "G": G, "A": A}.items():
            object.__setattr__(self, name, as_matrix(np.zeros((0, n)) if values is None else values))
        shapes = {"P": (n, n), "G": (len(self.h), n), "A": (len(self.b), n), "lb": (n,), "ub": (n,)}
        for name, shape in shapes.items():
            if getattr(self, name).shape != shape:
                raise InvalidProblemError(f"{name} must have the shape {shape}, not {getattr(self, name).shape}.")

    def objective(self, x: Vector) -> float:
        """½xᵀPx + qᵀx.

        Parameters
        ----------
        x : array of shape (n,)
            Any point, feasible or not.

        Returns
        -------
        float
        """
        return float(x @ (self.P @ x) / 2 + self.q @ x)


@dataclass(frozen=True, eq=False)
class QPResult(Stored):
    """A solver's point and what it says of it. Px + q + Gᵀz + Aᵀy + z_box = 0, with z ≥ 0.

    Attributes
    ----------
    x : array of shape (n,)
        The point. For a dual it is enough.
    z : array of shape (m,), optional
        The multipliers of Gx ≤ h. A primal's α is read from them.
    y : array of shape (p,), optional
        Those of Ax = b.
    z_box : array of shape (n,), optional
        Those of the bounds: positive on an upper bound, and negative on a lower one.
    claim : str, default ""
        The solver's own verdict. At a limit it should be "time_limit" or "iteration_limit".
    iterations : int, optional
        The solver's own count.
    """

    x: Vector
    _: KW_ONLY
    z: Vector | None = None
    y: Vector | None = None
    z_box: Vector | None = None
    claim: str = ""
    iterations: int | None = None
