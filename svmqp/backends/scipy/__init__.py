"""The methods of `scipy.optimize.minimize` that can solve a QP."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from svmqp.backends.adapter import checked_options, entries
from svmqp.backends.protocol import Control
from svmqp.backends.scipy.constrained import slsqp, trust_constr
from svmqp.backends.scipy.lagrangian import Lagrangian
from svmqp.errors import InvalidProblemError
from svmqp.qp import QPResult, QuadraticProgram
from svmqp.resources import over_budget

OPTIONS = {
    "slsqp": ("ftol", "maxiter", "disp", "iprint"),
    "trust-constr": (
        *("gtol", "xtol", "barrier_tol", "maxiter", "verbose", "disp", "sparse_jacobian", "factorization_method"),
        *("initial_tr_radius", "initial_constr_penalty", "initial_barrier_parameter", "initial_barrier_tolerance"),
    ),
    "l-bfgs-b": ("ftol", "gtol", "maxcor", "maxfun", "maxiter", "maxls"),
}
METHODS = tuple(OPTIONS)

SLSQP_VARIABLES = 1500  # it takes about n iterations of O(n³) each: beyond this, hours, in steps of many seconds
VECTORS = 80  # float64 values for each variable and row: the quasi-Newton pairs, and SciPy's Python lists of bounds
COPIES = {"slsqp": 0, "trust-constr": 30, "l-bfgs-b": 3}  # of each entry of G; trust-constr keeps a sparse LU of it


@dataclass(frozen=True)
class Scipy:
    """`options` are those of the method. L-BFGS-B runs inside an augmented Lagrangian, and is the one that scales."""

    method: str = "l-bfgs-b"
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "method", str(self.method).lower())
        if self.method not in METHODS:
            known = ", ".join(f"scipy:{method}" for method in METHODS)
            raise InvalidProblemError(f"Unknown backend {self.name!r}. SciPy's are {known}.")
        options = checked_options(self.name, self.options, OPTIONS[self.method], lambda qp: self.solve(qp, Control()))
        object.__setattr__(self, "options", options)

    @property
    def name(self) -> str:
        return f"scipy:{self.method}"

    def rejects(self, qp: QuadraticProgram) -> str | None:
        n, m = len(qp.q), len(qp.h)
        if self.method != "slsqp":
            return over_budget(COPIES[self.method] * entries(qp.G) + VECTORS * (n + m))
        if n > SLSQP_VARIABLES:
            return f"SLSQP is dense and takes hours beyond {SLSQP_VARIABLES:,} variables, and this QP has {n:,}"
        return over_budget(n * (12 * n + 6 * m))

    def solve(self, qp: QuadraticProgram, control: Control) -> QPResult:
        with np.errstate(all="ignore"):
            if self.method == "l-bfgs-b":
                return Lagrangian(qp, control, dict(self.options)).result()
            return (slsqp if self.method == "slsqp" else trust_constr)(qp, control, dict(self.options))
