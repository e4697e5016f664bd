"""The verdict on a solve."""

from enum import StrEnum


class Status(StrEnum):
    """The verdict on a solve. Each member equals its name in lower case.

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

    OPTIMAL = "optimal"
    INACCURATE = "inaccurate"
    TIME_LIMIT = "time_limit"
    ITERATION_LIMIT = "iteration_limit"
    STATIONARY = "stationary"
