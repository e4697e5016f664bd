"""The verdict on a solve."""

from enum import StrEnum


class Status(StrEnum):
    OPTIMAL = "optimal"
    INACCURATE = "inaccurate"
    TIME_LIMIT = "time_limit"
    ITERATION_LIMIT = "iteration_limit"
    STATIONARY = "stationary"
