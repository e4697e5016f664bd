"""The verdict on a solve."""

from enum import StrEnum
from inspect import Parameter, Signature


class Status(StrEnum):
    """The verdict on a solve. Each member equals its name in lower case.

    Parameters
    ----------
    value : str
        That of the member to look up, such as "optimal".

    Attributes
    ----------
    OPTIMAL
        The gap is at most `tol`. Every other status comes with a `NotCertifiedWarning`.
    INACCURATE
        The solver ended, and the gap is larger.
    TIME_LIMIT, ITERATION_LIMIT
        The limit came first.
    STATIONARY
        The KKT conditions hold for a kernel that is not convex, which no gap can certify.
    """

    # `help` would otherwise show the arguments with which Enum makes a new class.
    __signature__ = Signature([Parameter("value", Parameter.POSITIONAL_OR_KEYWORD)])

    OPTIMAL = "optimal"
    INACCURATE = "inaccurate"
    TIME_LIMIT = "time_limit"
    ITERATION_LIMIT = "iteration_limit"
    STATIONARY = "stationary"
