"""The methods of `scipy.optimize.minimize` that can solve a QP."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from svmqp.backends.adapter import adopt_options, entries, factor_entries, is_tall_dual
from svmqp.backends.protocol import Backend
from svmqp.backends.scipy.constrained import slsqp, trust_constr
from svmqp.backends.scipy.lagrangian import Lagrangian
from svmqp.errors import InvalidProblemError
from svmqp.qp import QPResult, QuadraticProgram
from svmqp.resources import over_budget, serial_blas
from svmqp.solvers.control import Control

OPTIONS = {
    "slsqp": ("ftol", "maxiter", "disp", "iprint"),
    "trust-constr": (
        *("gtol", "xtol", "barrier_tol", "maxiter", "verbose", "disp", "sparse_jacobian", "factorization_method"),
        *("initial_tr_radius", "initial_constr_penalty", "initial_barrier_parameter", "initial_barrier_tolerance"),
    ),
    "l-bfgs-b": ("ftol", "gtol", "maxcor", "maxfun", "maxiter", "maxls"),
}
METHODS = tuple(OPTIONS)

# SLSQP is dense, and trust-constr's sparse LU factor fills in. Beyond these counts of variables and inequality rows
# one iteration takes so long that neither a time limit nor Ctrl-C would be heard.
LARGEST = {"slsqp": 2500, "trust-constr": 6000}
VECTORS = 80  # float64 values for each variable and row: the quasi-Newton pairs, and SciPy's Python lists of bounds
SQUARES = 12  # SLSQP's workspace, in matrices with a column for each variable; trust-constr needs less
COPIES = 4  # of the features, that the augmented Lagrangian holds at its peak


@dataclass(frozen=True)
class Scipy(Backend):
    """A method of `scipy.optimize.minimize`, for the primal or the dual.

    Parameters
    ----------
    method : {"l-bfgs-b", "slsqp", "trust-constr"}, default "l-bfgs-b"
        L-BFGS-B runs inside an augmented Lagrangian, and is the one that scales. The others refuse more than 2,500 and
        6,000 variables and inequality rows.
    options : dict, optional
        Those of the method, by SciPy's names.

    Raises
    ------
    InvalidProblemError
        If the method is unknown, or does not take an option.
    """

    method: str = "l-bfgs-b"
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)
    takes_max_iter = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "method", str(self.method).lower())
        if self.method not in METHODS:
            known = ", ".join(f"scipy:{method}" for method in METHODS)
            raise InvalidProblemError(f"Unknown backend {self.name!r}. SciPy's are {known}.")
        adopt_options(self, OPTIONS[self.method])

    @property
    def name(self) -> str:
        return f"scipy:{self.method}"

    @property
    def takes_start(self) -> bool:
        """An interior-point method moves a start away from the bounds."""
        return self.method != "trust-constr"

    def rejects(self, qp: QuadraticProgram) -> str | None:
        size = len(qp.q) + len(qp.h)
        if self.method not in LARGEST:
            held = entries(qp.G) + (factor_entries(qp.P) if is_tall_dual(qp) else 0)
            return over_budget(COPIES * held + VECTORS * size)
        if size > LARGEST[self.method]:
            return f"it is too slow beyond {LARGEST[self.method]:,} variables and rows, and this QP has {size:,}"
        return over_budget(SQUARES * size * len(qp.q))

    def solve(self, qp: QuadraticProgram, control: Control) -> QPResult:
        with np.errstate(all="ignore"):
            if self.method == "l-bfgs-b":
                with serial_blas:  # it alternates between NumPy's BLAS and SciPy's, whose threads would contend
                    return Lagrangian(qp, control, dict(self.options)).result()
            return (slsqp if self.method == "slsqp" else trust_constr)(qp, control, dict(self.options))
