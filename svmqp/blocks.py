"""How an array divides among duals, so that the same lines serve one dual and many."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from svmqp import _core
from svmqp.arrays import Array, Index, PerDual
from svmqp.caching import cached_property


@dataclass(frozen=True, eq=False)
class Blocks:
    """Dual k has the values from `starts[k]` to `starts[k + 1]`. What is `PerDual` has a leading axis for them."""

    starts: Index

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.starts) - 1,)

    @cached_property
    def sizes(self) -> Index:
        return self.starts[1:] - self.starts[:-1]

    def starts_in(self, size: int) -> Index:
        return self.starts

    def each(self, numbers: PerDual) -> Any:
        """Each dual's number for all of its values."""
        return numbers.repeat(self.sizes) if getattr(numbers, "ndim", 0) else numbers

    def sum(self, values: Array) -> PerDual:
        return np.add.reduceat(values, self.starts[:-1])

    def count(self, values: Array) -> PerDual:
        """Of those that are not 0."""
        return np.add.reduceat(values != 0, self.starts[:-1], dtype=np.intp)

    def dot(self, a: Array, b: Array) -> PerDual:
        return self.sum(a * b)

    def max(self, values: Array) -> PerDual:
        return np.maximum.reduceat(values, self.starts[:-1])

    def min(self, values: Array) -> PerDual:
        return np.minimum.reduceat(values, self.starts[:-1])

    def summed(self, values: Array) -> tuple[PerDual, PerDual]:
        """The sums in float64, and a bound on the error of each that does not grow with cancellation."""
        sums, errors = np.empty(self.shape), np.empty(self.shape)
        _core.block_sums(values, self.starts_in(values.size), sums, errors)
        return sums[()], errors[()]


class OneBlock(Blocks):
    """One dual has all the values, and what is `PerDual` is a plain number."""

    @property
    def shape(self) -> tuple[int, ...]:
        return ()

    def starts_in(self, size: int) -> Index:
        return np.array([0, size])

    def each(self, numbers: PerDual) -> Any:
        return numbers

    def sum(self, values: Array) -> PerDual:
        return values.sum()

    def count(self, values: Array) -> PerDual:
        return np.count_nonzero(values)

    def dot(self, a: Array, b: Array) -> PerDual:
        return np.add.reduce(a * b)

    def max(self, values: Array) -> PerDual:
        return values.max()

    def min(self, values: Array) -> PerDual:
        return values.min()


ONE = OneBlock(np.empty(0, np.intp))
