"""Two-level decomposition: an inner solver improves a few hundred variables, and kernel tiles update the gradient.

The work goes in phases. Each starts from a gradient computed in float64, which alone decides when to stop. Within a
phase float32 steers, and variables that look settled on a bound are set aside.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from svmqp.arrays import Array, Index, Vector
from svmqp.backends.protocol import Control
from svmqp.kernels.cache import Columns
from svmqp.qp.box import Box
from svmqp.qp.multipliers import best_multipliers, duality_gap, middles
from svmqp.qp.pivoting import violations

PADDING = 16  # spare columns of H, so that a register may be loaded from any place in a row
SINGLE_ERROR = 3e-7  # of a kernel value in float32, relative to the diagonal
FIRST_GAP = 1e-3  # the first phase ends here, to correct what it set aside wrongly before it converges
SAFETY = 0.8  # of the gap asked for
SETTLED = 0.15  # a bound that holds a variable by this share of the worst violation sets it aside
SET_ASIDE_FROM = 0.1  # share of the variables that is worth compacting for
PART_ACCURACY, WHOLE_ACCURACY = 0.1, 0.02  # of the worst violation; a part is soon disturbed by the next
DOUBLE_COST = 3.5  # of a kernel value in float64, relative to float32
ROUND_SECONDS, ENTRY_SECONDS, PRODUCT_SECONDS = 3e-4, 3e-10, 2e-11  # nominal, so that choices are repeatable


@dataclass(frozen=True)
class Subproblem:
    """min ½dᵀHd + gradientᵀd with down ≤ d ≤ up, and Σd = 0 between consecutive `cuts`.

    The worst violation at d = 0 is 1, and a worst violation of `accuracy` is enough. H has `PADDING` more columns.
    """

    H: Array
    gradient: Vector
    down: Vector
    up: Vector
    cuts: Index
    accuracy: float


@dataclass(frozen=True)
class Inner:
    """The seam for the inner solver, which returns the step and the entries of H that it read."""

    solve: Callable[[Subproblem], tuple[Vector, int]]
    size: int
    whole_up_to: int  # variables that it takes at once, when no more are left
    single: bool  # whether it can use H in float32


class Decomposition:
    def __init__(
        self, box: Box, coef: Vector, inner: Inner, control: Control, report: Callable[[Vector], bool]
    ) -> None:
        self.box, self.inner, self.control, self._report = box, inner, control, report
        self.rounds, self.work = 0, 0.0
        self.largest = float(np.abs(box.gram.diagonal).max())
        self.dtype: Any = np.float32 if 1e-15 < self.largest < 1e15 else np.float64
        self._pair_seconds, self._phases = 0.0, 0
        self.restart(coef)

    def restart(self, coef: Vector) -> None:
        """Compute the gradient, the objective and the relative gap in float64."""
        box = self.box
        scores, noise = box.gram.scores(box.by_row(coef))
        values = scores[box.rows] + box.p
        self.coef, self._refreshed = coef.copy(), coef.copy()
        self.gradient, self.noise = values + box.ridge * coef, float(noise.max()) + 1e-15 * np.abs(box.p).max()
        self.objective = float((coef * (self.gradient + box.p)).sum()) / 2
        self.nu = middles(best_multipliers(box, values))
        self.gap = self.relative(duality_gap(box, coef, values + box.by_variable(self.nu)))

    def relative(self, gap: float) -> float:
        return gap / abs(self.objective) if self.objective else np.inf if gap > 0 else 0.0

    def run(self, work: float) -> str | None:
        """Phases until the gap is met or `work` is spent. The claim, or None if it could go on."""
        while self.gap > self.control.tol * SAFETY * 1.1:
            if claim := self.limit():
                return claim
            if self.work >= work:
                return None
            before, first = self.objective, not self._phases and self.gap > 30 * FIRST_GAP
            phase = _Phase(self)
            phase.run(
                max(self.control.tol * SAFETY, FIRST_GAP * first * (self.box.size > self.inner.whole_up_to)), work
            )
            promised, self._phases = before - self.objective, self._phases + 1
            self.restart(self.coef)
            doubtful = before - self.objective < promised / 2 - self.noise * np.abs(self.coef).sum()
            if not phase.moved or doubtful or phase.drifted_at_once:
                if self.dtype is np.float64 and self.gap > self.control.tol:
                    return self.limit() or "stalled"
                self.dtype = np.float64
        return "optimal"

    def has_stalled(self, gap: float, objective: float) -> bool:
        """Whether the work since these earlier values has closed next to nothing of the gap."""
        return self.gap > gap / 2 and self.relative(objective - self.objective) < 1e-4 * min(self.gap, 1)

    def limit(self) -> str | None:
        """The time for one more float64 product is kept back, as the certificate will need it."""
        if self.control.max_iter is not None and self.rounds >= self.control.max_iter:
            return "iteration_limit"
        if (left := self.control.time_left()) < np.inf:
            changed = np.count_nonzero(self.coef != self._refreshed)
            self._out_of_time = self._out_of_time or left <= changed * self.box.gram.size * self._pair_seconds
        return "time_limit" if self._out_of_time else None

    _out_of_time = False

    def record(self, pairs: float, seconds: float) -> None:
        self.rounds += 1
        self.work += ROUND_SECONDS + PRODUCT_SECONDS * pairs * self.box.gram.cost
        if pairs > 1e6:  # the best rate seen: a pause of the machine must not end the search early
            rate = seconds / pairs * (DOUBLE_COST if self.dtype is np.float32 else 1)
            self._pair_seconds = min(rate, self._pair_seconds or rate)
        if self.control.tracing and self._report(self.coef):
            self._out_of_time = True


class _Phase:
    """The variables still in play, sorted by group, with their own copies of the coefficients and residuals."""

    def __init__(self, owner: Decomposition) -> None:
        self.owner, box = owner, owner.box
        self.active = np.argsort(box.group, kind="stable") if len(box.totals) > 1 else np.arange(box.size)
        self.box = box.part(self.active)
        self.coef, self.residual = owner.coef[self.active], (owner.gradient + box.by_variable(owner.nu))[self.active]
        self.columns: Columns | None = None
        self.carried: Index = np.empty(0, np.intp)
        self.moved = self.drifted_at_once = False
        self._travel = 0.0

    def run(self, target: float, work: float) -> None:
        owner, first = self.owner, None
        while not owner.limit() and (owner.work < work or not self.moved):
            violation = self._survey()
            first = first or violation
            drift = SINGLE_ERROR * owner.largest * self._travel**0.5 if owner.dtype is np.float32 else 0.0
            if violation <= max(drift, owner.noise):
                self.drifted_at_once = self.moved and violation > first / 4
                return
            gap = owner.relative(duality_gap(self.box, self.coef, self.residual - self.box.ridge * self.coef))
            if gap <= target and self.moved:
                return
            if not self._improve(self._select(), violation, min(target / gap, 0.5) if gap else 0.5):
                return

    def _survey(self) -> float:
        """Centre the residuals of each group, set settled variables aside, and return the worst violation."""
        box, coef, residual = self.box, self.coef, self.residual
        rises, falls, worst = coef < box.high, coef > box.low, 0.0
        for first, last in self._groups():
            part, free = residual[first:last], (rises & falls)[first:last]
            least, most = (
                part.min(where=rises[first:last], initial=np.inf),
                part.max(where=falls[first:last], initial=-np.inf),
            )
            if np.isfinite(most - least):
                worst = max(worst, most - least)
                part -= part.mean(where=free) if free.any() else (least + most) / 2
        steep = violations(box, coef, residual)
        worst = worst if len(box.totals) else 2 * float(steep.max(initial=0))
        keep = steep > -SETTLED * worst
        if (
            worst > 0
            and np.count_nonzero(keep) < (1 - SET_ASIDE_FROM) * len(keep)
            and len(keep) > self.owner.inner.size
        ):
            kept = np.flatnonzero(keep)
            self.carried = (np.cumsum(keep) - 1)[self.carried[keep[self.carried]]]
            self.active, self.coef, self.residual, self.box = (
                self.active[kept],
                coef[kept],
                residual[kept],
                box.part(kept),
            )
            self.columns = None
        return worst

    def _groups(self) -> list[tuple[int, int]]:
        cuts = np.searchsorted(self.box.group, np.arange(len(self.box.totals) + 1)).tolist()
        return list(zip(cuts[:-1], cuts[1:], strict=True))

    def _select(self) -> Index:
        """Free variables of the last set, and from each group the steepest in each direction."""
        box, inner = self.box, self.owner.inner
        if box.size <= max(inner.size, inner.whole_up_to):
            return np.arange(box.size)
        groups, picks = self._groups() or [(0, box.size)], [self.carried]
        count = (inner.size - len(self.carried)) // (2 * len(groups))
        for movable, sign in ((self.coef < box.high, 1.0), (self.coef > box.low, -1.0)):
            key = np.where(movable, sign * self.residual, np.inf)
            key[self.carried] = np.inf
            for first, last in groups:
                best = (
                    first + np.argpartition(key[first:last], count)[:count]
                    if count < last - first
                    else np.arange(first, last)
                )
                picks.append(best[key[best] < np.inf])
        return np.unique(np.concatenate(picks))

    def _improve(self, chosen: Index, violation: float, needed: float) -> bool:
        owner, box, began = self.owner, self.box, time.perf_counter()
        self.columns = self.columns or Columns(box.gram, box.rows, owner.dtype)
        H = self.columns.block(box.rows[chosen], owner.dtype if owner.inner.single else np.float64, PADDING)
        if box.has_ridge:
            H[np.diag_indices(len(H))] += box.ridge[chosen]
        coef, low, high, gradient = self.coef[chosen], box.low[chosen], box.high[chosen], self.residual[chosen]
        down, up = (low - coef) / violation, (high - coef) / violation
        cuts = np.searchsorted(box.group[chosen], np.arange(len(box.totals) + 1))
        accuracy = max(needed / 2, WHOLE_ACCURACY) if len(chosen) == box.size else PART_ACCURACY
        inner_began = time.perf_counter()
        step, entries = owner.inner.solve(Subproblem(H, gradient / violation, down, up, cuts, accuracy))
        began += time.perf_counter() - inner_began
        new = np.where(step >= up, high, np.where(step <= down, low, np.clip(coef + violation * step, low, high)))
        changed = np.flatnonzero(new != coef)
        change, variables = (new - coef)[changed], chosen[changed]
        self.coef[variables] = owner.coef[self.active[variables]] = new[changed]
        cols, twins = np.unique(box.rows[variables], return_inverse=True)
        net = np.bincount(twins, change, len(cols))  # the two variables of a row may cancel, which float32 would miss
        self.residual += self.columns.product(cols[net != 0], net[net != 0])
        self.residual[variables] += box.ridge[variables] * change
        owner.objective += float((change * (gradient[changed] + self.residual[variables])).sum()) / 2
        self._travel += float((net * net).sum())
        self._carry(chosen[(low < new) & (new < high)])
        owner.work += ENTRY_SECONDS * entries
        owner.record(len(changed) * box.size + len(chosen) ** 2, time.perf_counter() - began)
        self.moved |= bool(len(changed))
        return bool(len(changed))

    def _carry(self, free: Index) -> None:
        """Up to half of the next set, newcomers first, so that no variable stays for ever."""
        veteran = np.isin(free, self.carried)
        self.carried = np.concatenate([free[~veteran], free[veteran]])[: self.owner.inner.size // 2]
