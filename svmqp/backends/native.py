"""svmqp's own solvers as a backend."""

from dataclasses import dataclass
from typing import ClassVar

from svmqp.backends.dual_backend import DualBackend
from svmqp.solvers.selection import select_and_solve


@dataclass(frozen=True)
class Native(DualBackend):
    """svmqp's own solver for the dual. It chooses its method by the problem's shape, and has no options."""

    name: ClassVar[str] = "native"
    _minimise = staticmethod(select_and_solve)
