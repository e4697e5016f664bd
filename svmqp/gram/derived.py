"""A workspace whose own rows are linear functionals of the rows of another."""

from typing import Any

from svmqp.arrays import Data
from svmqp.caching import cached_property
from svmqp.gram.workspace import Workspace


class DerivedSpace(Workspace):
    """The kernel is evaluated only on the rows of `base`, which therefore says whether it is semidefinite."""

    def __init__(self, base: Workspace) -> None:
        super().__init__(base.kernel, base.X)
        self.base = base

    @property
    def rows(self) -> Data:
        return self.base.rows

    @cached_property
    def defect(self) -> Any:
        return self.base.defect

    @property
    def is_convex(self) -> bool:
        return self.base.is_convex
