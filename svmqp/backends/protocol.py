"""What a backend is."""

from typing import Protocol, runtime_checkable

from svmqp.qp import QPResult, QuadraticProgram
from svmqp.solvers.control import Control


@runtime_checkable
class Backend(Protocol):
    """A solver of quadratic programs. Any object with `name`, `rejects` and `solve` is one.

    Attributes
    ----------
    name : str
        What `Solution.run.backend` and messages call it.
    """

    @property
    def name(self) -> str: ...

    def rejects(self, qp: QuadraticProgram) -> str | None:
        """Why it cannot take this QP. It must be quick, and allocate nothing large.

        Parameters
        ----------
        qp : QuadraticProgram
            The QP that `solve` would get.

        Returns
        -------
        str or None
            The reason, or None if it can.
        """

    def solve(self, qp: QuadraticProgram, control: Control) -> QPResult:
        """Solve the QP. The answer is the solver's own, and nothing here checks it.

        Parameters
        ----------
        qp : QuadraticProgram
            One that `rejects` has no reason against.
        control : Control
            The tolerance, the limits and the start.

        Returns
        -------
        QPResult
            At a limit, the best point so far.

        Raises
        ------
        BackendError
            If the solver fails and leaves no usable point.
        """
