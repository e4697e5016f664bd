"""The errors and warnings that svmqp raises."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


class SvmqpError(Exception):
    """The base of every error that svmqp raises on purpose."""


class InvalidProblemError(SvmqpError, ValueError):
    """An argument is wrong. The message names it, with the row and column where there is one."""


class UnsupportedError(SvmqpError):
    """This backend cannot take this QP, or the QP would not fit in the memory budget."""


class BackendError(SvmqpError):
    """The solver failed and left no usable point."""


@dataclass(frozen=True, eq=False)
class Witness:
    """A point in both convex hulls.

    Attributes
    ----------
    weights : array of shape (n,)
        λ ≥ 0, which sum to 1 within each class (overall, without an intercept).
    distance : float
        ‖Σ λ_i y_i φ(x_i)‖.
    """

    weights: NDArray[np.float64]
    distance: float


class NotSeparableError(SvmqpError):
    """A hard margin does not exist.

    Parameters
    ----------
    message : str
        What to tell the user.
    witness : Witness
        The evidence, kept as the attribute `witness`.
    """

    def __init__(self, message: str, witness: Witness) -> None:
        super().__init__(message)
        self.witness = witness

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.witness)


class NotCertifiedWarning(UserWarning):
    """The answer is returned, but the certificate does not vouch for it."""


class DegenerateWarning(UserWarning):
    """The optimum has no margin to scale the decision function by, so that function is zero."""
