"""Numbers that carry a bound on their own error."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from svmqp.arrays import Array
from svmqp.rounding import UNIT


def sum_rounding(count: int) -> float:
    """The error of a sum of products, as a share of their total size.

    The worst case has one rounding for each product. Roundings of either sign add up to about the root of that
    (Higham and Mary, 2019), and eight more cover a short sum and its factors.
    """
    return (8 + math.sqrt(count)) * UNIT


@dataclass(frozen=True, eq=False)
class Inexact:
    """Each true value is within `error` of `value`."""

    value: Array
    error: Array

    @classmethod
    def exact(cls, value: Array) -> "Inexact":
        return cls(value, np.zeros(value.shape))

    @classmethod
    def zeros(cls, *shape: int) -> "Inexact":
        return cls.exact(np.zeros(shape))

    @classmethod
    def joined(cls, parts: list["Inexact"], axis: int = 0) -> "Inexact":
        return cls(*(np.concatenate([getattr(part, name) for part in parts], axis) for name in ("value", "error")))

    def widened(self, error: Array | float) -> "Inexact":
        return Inexact(self.value, self.error + error)

    def __getitem__(self, index: Any) -> "Inexact":
        return Inexact(self.value[index], self.error[index])

    def __neg__(self) -> "Inexact":
        return Inexact(-self.value, self.error)

    def __add__(self, other: "Inexact") -> "Inexact":
        value = self.value + other.value
        return Inexact(value, self.error + other.error + UNIT * np.abs(value))

    def __mul__(self, factor: Array | float) -> "Inexact":
        value = self.value * factor
        return Inexact(value, self.error * np.abs(factor) + UNIT * np.abs(value))

    def __matmul__(self, exact: Array) -> "Inexact":
        in_each = self.error + sum_rounding(len(exact)) * np.abs(self.value)
        return Inexact(self.value @ exact, in_each @ np.abs(exact))
