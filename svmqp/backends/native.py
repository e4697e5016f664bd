"""svmqp's own solvers as a backend."""

from dataclasses import dataclass
from typing import ClassVar

from svmqp.arrays import Vector
from svmqp.backends.dual_backend import DualBackend
from svmqp.dual.problem import DualProblem
from svmqp.errors import InvalidProblemError
from svmqp.solvers.control import Control, Report
from svmqp.solvers.outcome import Outcome
from svmqp.solvers.selection import METHODS, solve_dual


@dataclass(frozen=True, kw_only=True)
class Native(DualBackend):
    """svmqp's own solver for the dual.

    Parameters
    ----------
    method : {"smo", "decomposition", "newton", "columns", "blocks", "active-set"}, optional
        To run one method alone. By default it is chosen by the problem's shape, and another goes on if it stalls.
    """

    name: ClassVar[str] = "native"
    method: str | None = None

    def __post_init__(self) -> None:
        if self.method not in (None, *METHODS):
            raise InvalidProblemError(f"method must be one of {', '.join(METHODS)}, not {self.method!r}.")

    def __repr__(self) -> str:
        return "Native()" if self.method is None else f"Native(method={self.method!r})"

    def _minimise(self, dual: DualProblem, start: Vector | None, control: Control, report: Report) -> Outcome:
        return solve_dual(dual, start, control, report, self.method)
