"""svmqp's own solvers as a backend."""

from dataclasses import dataclass
from typing import ClassVar

from svmqp.backends.dual_backend import refusal, solve_boxed
from svmqp.qp.program import QPResult, QuadraticProgram
from svmqp.solvers.control import Control
from svmqp.solvers.selection import by_shape


@dataclass(frozen=True)
class Native:
    name: ClassVar[str] = "native"

    def rejects(self, qp: QuadraticProgram) -> str | None:
        return refusal(qp)

    def solve(self, qp: QuadraticProgram, control: Control) -> QPResult:
        return solve_boxed(qp, control, by_shape)
