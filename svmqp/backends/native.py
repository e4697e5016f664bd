"""svmqp's own solvers as a backend."""

from dataclasses import dataclass
from typing import ClassVar

from svmqp.arrays import Vector
from svmqp.backends.dual_backend import DualBackend
from svmqp.dual.problem import DualProblem
from svmqp.solvers.control import Control, Report
from svmqp.solvers.selection import by_shape


@dataclass(frozen=True)
class Native(DualBackend):
    """svmqp's own solver for the dual. It chooses its method by the problem's shape, and has no options."""

    name: ClassVar[str] = "native"

    def _minimise(self, dual: DualProblem, coef: Vector, control: Control, report: Report) -> tuple[Vector, str, int]:
        return by_shape(dual, coef, control, report)
