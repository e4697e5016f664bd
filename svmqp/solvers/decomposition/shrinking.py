"""Rounds of decomposition between two float64 gradients, on the variables which shrinking has left active."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from svmqp._core import PADDING
from svmqp.arrays import Array, Index, Vector, sums_by
from svmqp.dual.problem import DualProblem
from svmqp.gram.cache import ColumnCache
from svmqp.solvers.decomposition.choice import neighbours, steepest
from svmqp.solvers.decomposition.subproblem import STEPS_PER_VARIABLE, SubproblemSolver, WorkingSetProblem
from svmqp.solvers.pivoting import violations

SETTLED = 0.25  # a bound that holds a variable by this share of the worst violation lets it be shrunk
CUSHION = 256  # variables kept beyond those, at least: small violations can still add up to a large move
FOR_EACH_MOVED = 8  # variables in the next set: on a kernel of low rank few move, and a full set would be wasted
FROM_ANYWHERE = 1 / 8  # of a set of neighbours: they carry Σc from one region to another
NEIGHBOURS_FROM = 1  # free variables for each place in an ordinary set, from which neighbours are chosen
NEARLY_ALL = 0.85  # of a first set
SHRINK_FROM = 0.1  # share of the variables that is worth compacting for
# Shares of the worst violation at which a subproblem is left. A part is soon disturbed by the next part, the rest by
# what was shrunk, and the whole problem by nothing.
PART_ACCURACY, REST_ACCURACY, WHOLE_ACCURACY = 0.1, 0.02, 2e-6
LOCAL_ACCURACY = 0.05  # of a part under a local kernel, where the next disturbs it less


@dataclass(frozen=True)
class OuterStep:
    variables: Index  # those that moved, numbered as in the whole dual
    coef: Vector
    descent: float
    entries: int  # of H, read by the inner solver
    pairs: int  # kernel values
    is_stuck: bool  # SMO had all the active variables, and ran out of steps


class ShrunkProblem:
    """Some `members` of a dual, sorted by group and row. `residual` is the gradient less a constant for each group."""

    def __init__(
        self, dual: DualProblem, members: Index, coef: Vector, residual: Vector, inner: SubproblemSolver, dtype: Any
    ) -> None:
        self._active = members[np.lexsort((dual.rows[members], dual.group[members]))]
        self.dual, self.coef, self.residual = dual.part(self._active), coef[self._active], residual[self._active]
        self._inner, self._dtype, self._size = inner, dtype, len(members)
        self._columns: ColumnCache | None = None
        self._H: Array | None = None
        self._carried: Index = np.empty(0, np.intp)
        self._violation = np.empty(0)
        self._wanted = self._size  # variables in the next set, by how many moved in the last
        self.travel = 0.0  # the sum of the squared steps, with which the rounding of the residuals grows

    def max_violation(self) -> float:
        """Centre the residuals of each group, shrink, and return the worst violation."""
        dual, worst = self.dual, 0.0
        rises, falls = self.coef < dual.high, self.coef > dual.low
        for group in self._groups():
            part, free = self.residual[group], rises[group] & falls[group]
            least, most = part.min(where=rises[group], initial=np.inf), part.max(where=falls[group], initial=-np.inf)
            if np.isfinite(most - least):
                worst = max(worst, most - least)
                part -= part.mean(where=free) if free.any() else (least + most) / 2
        violation = self._violation = violations(dual, self.coef, self.residual)
        worst = max(worst, 2 * float(violation[: np.searchsorted(dual.group, 0)].max(initial=0)))  # those in no group
        if worst > 0:
            self._shrink(violation, worst)
        return worst

    def gap(self) -> float:
        return self.dual.duality_gap(self.coef, self.residual - self.dual.ridge * self.coef)

    def improve(self, violation: float, needed: float) -> OuterStep:
        """Solve one subproblem. `needed` is the factor by which the gap has yet to shrink."""
        dual, chosen = self.dual, self._select()
        columns = self._columns = self._columns or ColumnCache(dual.gram, dual.rows, self._dtype)
        if self._H is None or min(len(self._H), len(chosen)) < dual.size:  # the whole is kept until it shrinks
            self._H = columns.block(
                dual.rows[chosen], self._dtype if self._inner.takes_float32 else np.float64, PADDING
            )
            if dual.has_ridge:
                self._H[np.diag_indices(len(chosen))] += dual.ridge[chosen]

        coef, low, high, gradient = self.coef[chosen], dual.low[chosen], dual.high[chosen], self.residual[chosen]
        with np.errstate(over="ignore"):  # a bound that far is as good as none
            down, up = (low - coef) / violation, (high - coef) / violation
        group_starts = np.searchsorted(dual.group[chosen], np.arange(len(dual.totals) + 1))
        accuracy = LOCAL_ACCURACY if dual.gram.is_local else PART_ACCURACY
        if len(chosen) == dual.size:
            accuracy = max(needed / 2, REST_ACCURACY if dual.size < self._size else WHOLE_ACCURACY)
        subproblem = WorkingSetProblem(self._H, gradient / violation, down, up, group_starts, accuracy)
        step, entries = self._inner.solve(subproblem)
        new = np.where(step >= up, high, np.where(step <= down, low, np.clip(coef + violation * step, low, high)))
        moved = np.flatnonzero(new != coef)
        self._wanted = max(FOR_EACH_MOVED * len(moved), self._inner.smallest or self._inner.size)
        self._carry(chosen[(low < new) & (new < high)])

        if not self.coef.any() and len(moved) >= NEARLY_ALL * len(chosen):  # then so will most of the others
            dual.gram.expect_use(np.unique(dual.rows))
        change, variables = (new - coef)[moved], chosen[moved]
        rows, places = np.unique(dual.rows[variables], return_inverse=True)
        net = sums_by(places, change, len(rows))  # the two variables of a row may cancel, which float32 would miss
        self.coef[variables] = new[moved]
        self.residual += columns.product(rows[net != 0], net[net != 0])
        self.residual[variables] += dual.ridge[variables] * change
        self.travel += float((net * net).sum())
        descent = -float((change * (gradient[moved] + self.residual[variables])).sum()) / 2
        pairs = len(rows) * dual.size + len(chosen) ** 2
        is_stuck = len(chosen) == dual.size and entries >= 2 * STEPS_PER_VARIABLE * len(chosen) ** 2
        return OuterStep(self._active[variables], new[moved], descent, entries, pairs, is_stuck)

    def _groups(self) -> list[slice]:
        group_starts = np.searchsorted(self.dual.group, np.arange(len(self.dual.totals) + 1))
        return [slice(first, last) for first, last in pairwise(group_starts.tolist())]

    def _shrink(self, violation: Vector, worst: float) -> None:
        count = int(np.count_nonzero(violation > -SETTLED * worst))
        count += max(CUSHION, count // 4)
        if count < (1 - SHRINK_FROM) * len(violation):
            keep = violation >= np.partition(violation, -count)[-count]
            kept = np.flatnonzero(keep)
            self._carried = (np.cumsum(keep) - 1)[self._carried[keep[self._carried]]]
            self._active, self.coef, self.residual = self._active[kept], self.coef[kept], self.residual[kept]
            self.dual, self._violation, self._columns, self._H = self.dual.part(kept), violation[kept], None, None

    def _select(self) -> Index:
        """The steepest variables, with neighbours if the kernel is local, or else with free ones of the last set."""
        dual, inner = self.dual, self._inner
        free = np.count_nonzero((dual.low < self.coef) & (self.coef < dual.high))
        if dual.size <= (inner.whole_up_to if 4 * free >= inner.size else 1.5 * inner.size):
            return np.arange(dual.size)
        size, taken = min(self._wanted, inner.size), self._carried
        if dual.gram.is_local and free >= NEIGHBOURS_FROM * inner.size:  # fewer fit one set, wherever they lie
            size = min(self._wanted, inner.local_size or inner.size)
            taken = neighbours(dual, self._violation, int((1 - FROM_ANYWHERE) * size))
        return steepest(dual, self.coef, self.residual, size - len(taken), taken)

    def _carry(self, free: Index) -> None:
        """Up to half of the next set, newcomers first, so that no variable stays for ever."""
        was_carried = np.zeros(self.dual.size, bool)
        was_carried[self._carried] = True
        old = was_carried[free]
        self._carried = np.concatenate([free[~old], free[old]])[: min(self._wanted, self._inner.size) // 2]
