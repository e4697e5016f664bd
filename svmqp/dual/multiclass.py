"""The terms of the two problems with all classes in one.

Row i has a term for each class k, on f_y(x_i) − f_k(x_i), with p = −1. Weston and Watkins bound each by C_i. Crammer
and Singer make the row a group with the total C_i, whose intercept is then ξ_i. There the term of the row's own class,
which has no functional and no p, is the slack C_i − Σα.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from svmqp._stored import stored_tuple
from svmqp.arrays import Array, Data, Index, Vector, sums_by
from svmqp.caching import cached_property
from svmqp.dual.problem import DualProblem
from svmqp.gram.features import FeatureGram
from svmqp.resources import over_budget

UNREACHED = 2  # times its group's total. With such a bound no term is hard, and still only ξ_i is the best intercept.
COPIES = 8  # of the terms' features, on their way to a solver of QPs


@stored_tuple
class ClassLayout(NamedTuple):
    codes: Index  # the class of each training row
    n_classes: int
    caps: Vector  # C_i
    is_shared: bool  # whether C_i bounds the sum of a row's α, and not each

    @property
    def is_own(self) -> NDArray[np.bool_]:
        return np.arange(self.n_classes) == self.codes[:, None]


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassDual(DualProblem):
    """The `rows` of its terms are i·K + k. Its intercepts are no part of the model."""

    _classes: ClassLayout  # type: ignore[misc]

    @classmethod
    def of(cls, layout: ClassLayout) -> Self:
        is_other, caps, is_used = ~layout.is_own, layout.caps[:, None], layout.caps > 0
        high, group, totals = caps * is_other, np.full(len(caps), -1), np.empty(0)
        if layout.is_shared:
            high, totals = np.repeat(UNREACHED * caps, layout.n_classes), layout.caps[is_used]
            group = np.where(is_used, np.cumsum(is_used) - 1, -1)
        terms = np.arange(is_other.size), 0.0 - is_other.ravel(), 0.0, high.ravel(), 0.0
        return cls(*terms, group.repeat(layout.n_classes), totals, known_lower_bound=0.0, _classes=layout)

    @property
    def has_b(self) -> bool:
        return False

    @cached_property
    def is_multiplier(self) -> Array:
        """For each term, whether it is an α and not a slack."""
        return self.linear != 0

    def should_be_met(self, coef: Vector) -> Array:
        if not self.groups:
            return coef < self.caps
        return self.is_multiplier & (coef[~self.is_multiplier] > 0)[self.group]

    def with_slack(self, alpha: Vector) -> Vector:
        """From the multipliers alone, to a coefficient for every term."""
        if not self.groups:
            return alpha
        coef = np.zeros(self.size)
        coef[self.is_multiplier] = alpha
        coef[~self.is_multiplier] = np.maximum(self.totals - sums_by(self.group, np.maximum(coef, 0)), 0)
        return coef

    def in_programs(self) -> tuple[DualProblem, Data | None]:
        """The multipliers, each up to C_i and on its own features if there are any; and the sums that C_i bounds."""
        chosen, gram = np.flatnonzero(self.is_multiplier), self.gram
        rows, sums = self.rows[chosen], None
        caps = self._classes.caps[rows // self._classes.n_classes]
        if self.groups:
            sums = sparse.csr_array((np.ones(len(chosen)), (self.group[chosen], np.arange(len(chosen)))))
        if (base := gram.base.features) is not None and not over_budget(COPIES * len(rows) * base.cost):  # type: ignore[attr-defined]
            gram, rows = FeatureGram(gram.features_of(rows)), np.arange(len(rows))  # type: ignore[attr-defined]
        return DualProblem(rows, -1.0, 0.0, caps, gram=gram), sums

    def among(self, chosen: Index) -> DualProblem:
        """These terms, without any that is alone in its group, and with only the groups that are left."""
        if not self.groups:
            return self.part(chosen)
        chosen = chosen[np.bincount(self.group[chosen], minlength=self.groups)[self.group[chosen]] > 1]
        kept, group = np.unique(self.group[chosen], return_inverse=True)
        return replace(self.part(chosen), group=group, totals=self.totals[kept])
