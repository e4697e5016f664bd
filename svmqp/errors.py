"""The errors and warnings that svmqp raises."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from svmqp._stored import Stored


class SvmqpError(Exception):
    """The base of every error that svmqp raises on purpose."""


class InvalidProblemError(SvmqpError, ValueError):
    """An argument is wrong. The message names it, with the row and column where there is one."""


class UnsupportedError(SvmqpError):
    """This backend cannot take this QP, or the QP would not fit in the memory budget."""


class BackendError(SvmqpError):
    """The solver failed and left no usable point."""


@dataclass(frozen=True, eq=False)
class Witness(Stored):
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


class InfeasibleError(SvmqpError):
    """The constraints are proven to contradict each other.

    The evidence is a multiplier for each row of each constraint: positive for its lower bound, and negative for its
    upper one. Weighted so, the rows cancel for every model, while their bounds add up to more than 0. That holds
    exactly for the multipliers before they were rounded to float64.

    Parameters
    ----------
    message : str
        What to tell the user, which names the constraints.
    multipliers : tuple of array, default ()
        One for each constraint, kept as the attribute `multipliers`.
    loss_multipliers : array, optional
        The same for the terms of the loss, of which only hard ones take part. It is kept under that name.
    """

    def __init__(self, message: str, multipliers: tuple[Any, ...] = (), loss_multipliers: Any = None) -> None:
        super().__init__(message)
        self.multipliers, self.loss_multipliers = multipliers, loss_multipliers

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.multipliers, self.loss_multipliers)


class NotSeparableError(InfeasibleError):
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
