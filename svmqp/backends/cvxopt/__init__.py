"""cvxopt's interior-point method."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from svmqp.arrays import EPS
from svmqp.backends.adapter import adopt_options
from svmqp.backends.cvxopt.newton import Inequalities, plan
from svmqp.backends.cvxopt.run import ConeqpCall
from svmqp.backends.protocol import Backend
from svmqp.errors import InvalidProblemError
from svmqp.qp import QPResult, QuadraticProgram
from svmqp.resources import over_budget
from svmqp.solvers.control import Control

OPTIONS = ("abstol", "reltol", "feastol", "maxiters", "refinement", "show_progress", "use_correction")
MOST_ITERATIONS = 300  # a million rows take over cvxopt's default of 100
GAP_SHARE = 0.1  # of tol, which leaves room for the residuals that cvxopt's gap ignores
RESIDUAL_SHARE = 0.01


@dataclass(frozen=True)
class Cvxopt(Backend):
    """cvxopt's interior-point method, for the primal or the dual.

    Parameters
    ----------
    structured : bool, default True
        A Newton step then costs one Cholesky factor, or O(n·d²) where the QP has d < n/2 features. With False, cvxopt's
        own KKT solver gets dense P and G, as in the textbook call.
    options : dict, optional
        Those of `coneqp`: abstol, reltol, feastol, maxiters, refinement, show_progress and use_correction.

    Raises
    ------
    InvalidProblemError
        If an argument is wrong, or cvxopt does not take an option.
    """

    structured: bool = True
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)
    takes_max_iter = True

    def __post_init__(self) -> None:
        if not isinstance(self.structured, bool):
            raise InvalidProblemError(f"structured must be True or False, not {self.structured!r}.")
        adopt_options(self, OPTIONS)

    @property
    def name(self) -> str:
        return "cvxopt" if self.structured else "cvxopt(structured=False)"

    def rejects(self, qp: QuadraticProgram) -> str | None:
        return over_budget(plan(qp, self.structured)[1])

    def solve(self, qp: QuadraticProgram, control: Control) -> QPResult:
        options = {
            "abstol": 0.0,  # an absolute gap passes any point of a problem with a tiny C
            "reltol": max(GAP_SHARE * float(control.tol), EPS),
            "feastol": max(RESIDUAL_SHARE * float(control.tol), EPS),
            "maxiters": MOST_ITERATIONS,
            "show_progress": False,
            **self.options,
        }
        if control.max_iter is not None:
            options["maxiters"] = max(int(control.max_iter), 1)
        return ConeqpCall(plan(qp, self.structured)[0](qp, Inequalities(qp)), control).result(options)
