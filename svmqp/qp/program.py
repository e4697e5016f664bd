"""A quadratic program, and a solver's answer to it."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from svmqp.arrays import Vector, frozen
from svmqp.errors import InvalidProblemError
from svmqp.qp.matrices import Matrix, as_matrix


@dataclass(frozen=True, eq=False, init=False)
class QuadraticProgram:
    """min ½xᵀPx + qᵀx with Gx ≤ h, Ax = b, lb ≤ x ≤ ub.

    Absent constraints are matrices with no rows, and absent bounds are ±∞. The arrays are read-only.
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
        return float(x @ (self.P @ x) / 2 + self.q @ x)


@dataclass(frozen=True, eq=False)
class QPResult:
    """A solver's point and what it says of it. Px + q + Gᵀz + Aᵀy + z_box = 0, with z ≥ 0."""

    x: Vector
    _: KW_ONLY
    z: Vector | None = None
    y: Vector | None = None
    z_box: Vector | None = None
    claim: str = ""
    iterations: int | None = None
