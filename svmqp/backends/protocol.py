"""What a backend is."""

from typing import Protocol, runtime_checkable

from svmqp.qp import QPResult, QuadraticProgram
from svmqp.solvers.control import Control


@runtime_checkable
class Backend(Protocol):
    @property
    def name(self) -> str: ...

    def rejects(self, qp: QuadraticProgram) -> str | None:
        """Why it cannot take this QP, or None. It must be quick, and allocate nothing large."""

    def solve(self, qp: QuadraticProgram, control: Control) -> QPResult: ...
