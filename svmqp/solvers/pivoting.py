"""The primal active-set method on a working set that fits in memory."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from svmqp.arrays import EPS, Array, Index, Vector
from svmqp.caching import cached_property
from svmqp.deadline import NEVER, Deadline
from svmqp.dual.problem import DualProblem
from svmqp.solvers.factors import KKTFactor

BLOCK = 512  # variables that enter the factor at a time, so that the clock is read between blocks
REFINEMENTS = 3  # Newton steps on one free set; each gains as many digits as the first, or nothing does
MOST_VISITS = 12  # to one free set, of which all but two leave by a random pivot: what cycles then is rounding
CALL_WORK = 1.5e-4  # the interpreter's share of one pivot
ENTRY_WORK = 1e-9  # reading one entry of a matrix


@dataclass
class WorkLimit:
    """Work, in units of about a second that are counted from sizes so that results repeat, beside a real clock."""

    work: float
    deadline: Deadline = NEVER
    pivots: int = 0
    most_pivots: float = np.inf

    def allows(self, entries: float) -> bool:
        self.work -= CALL_WORK + ENTRY_WORK * entries
        return self.work > 0 and self.pivots < self.most_pivots and not self.deadline.expired()


def residuals(dual: DualProblem, scores: Vector, rounding_error: Vector, references: Index) -> tuple[Vector, Vector]:
    """The residuals with b read from one reference variable in each group, and their rounding.

    The reference's p is subtracted before the scores are added, which keeps scores that are far smaller than p.
    """
    if not len(references):
        return scores + dual.linear, rounding_error + 2 * EPS * np.abs(dual.linear)
    p = dual.linear - dual.by_variable(dual.linear[references])
    error = rounding_error + dual.by_variable(rounding_error[references]) + 2 * EPS * np.abs(p)
    return scores - dual.by_variable(scores[references]) + p, error


def violations(dual: DualProblem, coef: Vector, residual: Vector) -> Vector:
    """How steeply each variable could descend; negative where its bound holds it."""
    return np.maximum(np.where(coef > dual.low, residual, -np.inf), np.where(coef < dual.high, -residual, -np.inf))


class Pivoting:
    """Variables outside the basis are held, on a bound or between. Each group keeps one in the basis to give it b."""

    def __init__(self, dual: DualProblem, factor: KKTFactor, coef: Vector, limit: WorkLimit) -> None:
        self.dual, self.factor, self.coef, self.limit = dual, factor, coef, limit
        self.settled = np.zeros(dual.size, bool)  # dependent, with a residual that the basis's rounding explains
        self.references: Index = np.empty(0, np.intp)
        self._equality_residual = np.zeros(len(dual.totals))

    @cached_property
    def _random(self) -> np.random.Generator:
        return np.random.default_rng(0)

    def begin(self, references: Index) -> bool:
        """Factor the free variables, those nearest a bound last: they leave first, and the end is cheap to change."""
        inside = np.minimum(self.coef - self.dual.low, self.dual.high - self.coef)
        free = np.argsort(-inside, kind="stable")[: np.count_nonzero(inside > 0)]
        return self._admit(free) is not None and self._cover_groups(references)

    def run(self, equality_residual: Vector) -> bool:
        """Pivot until no variable can descend. False if the budget ends first, or rounding makes it cycle."""
        self._equality_residual, self.settled[:] = equality_residual, False
        visits: Counter[int] = Counter()
        while (minimum := self._minimise_on_free_set()) is not None:
            residual, tolerance = minimum
            excess = violations(self.dual, self.coef, residual) - tolerance
            excess[self.factor.basis] = excess[self.settled] = 0
            entering = np.flatnonzero(excess > 0)
            if not len(entering):
                return True
            entering = entering[np.argsort(-excess[entering], kind="stable")]
            state = self._state()
            visits[state] += 1
            if visits[state] > MOST_VISITS:
                return False
            if visits[state] > 1:
                entering = entering[int(self._random.integers(len(entering))) if visits[state] > 2 else 0 :][:1]
            if not self._enter(entering, residual, tolerance):
                return False
        return False

    def _state(self) -> int:
        pattern = (self.coef >= self.dual.high) + 2 * (self.coef <= self.dual.low) + 4 * self.settled
        pattern[self.factor.basis] = 8
        return hash(pattern.astype(np.int8).tobytes())

    def _minimise_on_free_set(self) -> tuple[Vector, Vector] | None:
        """Reach the minimum over the basis; return the residuals there and their rounding."""
        for attempt in range(REFINEMENTS + 1):
            basis = self.factor.basis
            if not self.limit.allows(self.dual.size * len(basis)):
                return None
            scores, rounding_error = self.factor.scores()
            quiet = np.where(self.factor.A[:, basis].T, rounding_error[basis, None], np.inf)
            self.references = basis[quiet.argmin(axis=0)] if quiet.size else self.references
            residual, tolerance = residuals(self.dual, scores, rounding_error, self.references)
            level = (8 * np.abs(residual[basis]) <= tolerance[basis]).all()
            balanced = (np.abs(self._equality_residual) * self.factor.penalty <= tolerance[self.references]).all()
            if (level and balanced) or attempt == REFINEMENTS:
                break
            if not self._descend(residual[basis]):
                return None
        return residual, tolerance

    def _descend(self, residual: Vector) -> bool:
        """Newton steps, dropping each variable that meets a bound, until one is taken in full."""
        while len(self.factor.basis):
            if not self.limit.allows(2 * len(residual) ** 2):
                return False
            direction, image = self.factor.newton(residual, self._equality_residual)
            if not np.isfinite(direction).all():
                return False
            length, blocked = self._step(self.factor.basis, direction, image, 1.0)
            if not blocked.any():
                break
            self.factor.remove(blocked)
            residual = (1 - length) * residual[~blocked]
        return True

    def _step(self, variables: Index, direction: Vector, image: Vector | None, most: float) -> tuple[float, Array]:
        coef, low, high = self.coef[variables], self.dual.low[variables], self.dual.high[variables]
        target, A = np.where(direction > 0, high, low), self.factor.A[:, variables]
        alone = (A.sum(axis=1) == 1) @ A > 0  # it moves by rounding only, and must stay
        with np.errstate(all="ignore"):
            reach = np.where((direction == 0) | alone, np.inf, (target - coef) / direction)
        length = min(most, float(reach.min()))
        blocked = reach <= length * (1 + 4 * EPS)
        change = length * direction
        self.coef[variables] = np.where(blocked, target, np.clip(coef + change, low, high))
        self._equality_residual = self._equality_residual - A @ change
        self.factor.move(variables, change, None if image is None else length * image)
        self.limit.pivots += int(blocked.any())
        for members in A > 0:
            if blocked[members].all():
                blocked[np.flatnonzero(members)[-1]] = False
        return length, blocked

    def _enter(self, entering: Index, residual: Vector, tolerance: Vector) -> bool:
        self.limit.pivots += 1
        added = self._admit(entering[: max(4, len(self.factor.basis) // 2)])
        if added is None:
            return False
        is_independent = bool(added or self.factor.extend(entering[:1]))
        return is_independent or self._zero_curvature_step(entering[0], residual, tolerance)

    def _zero_curvature_step(self, variable: int, residual: Vector, tolerance: Vector) -> bool:
        """Move a dependent variable and the basis together, along a line on which the objective does not curve."""
        factor = self.factor
        variables = np.append(factor.basis, variable)
        direction = -np.sign(residual[variable]) * np.append(factor.null_direction(variable), 1.0)
        slope = float(direction @ residual[variables])
        if not -slope > np.abs(direction) @ tolerance[variables]:
            self.settled[variable] = True
            self.limit.pivots -= 1
            return True
        unseen = factor.resolution * float(direction**2 @ factor.diagonal[variables])  # the most curvature it can have
        most = -slope / unseen if unseen else self.dual.high[variable] - self.dual.low[variable]
        if not np.isfinite(most):
            return False
        blocked = self._step(variables, direction, None, most)[1]
        self.settled[:] = False
        if blocked[:-1].any():
            factor.remove(blocked[:-1])
            if not blocked[-1]:
                factor.extend(variables[-1:])
        return self._cover_groups(variables[::-1])

    def _admit(self, variables: Index) -> int | None:
        added = 0
        for first in range(0, len(variables), BLOCK):
            block = variables[first : first + BLOCK]
            if not self.limit.allows(len(self.factor.basis) ** 2 * len(block) / 32):  # BLAS 3 reuses what it reads
                return None
            added += self.factor.extend(block)
        return added

    def _cover_groups(self, candidates: Index) -> bool:
        for g in np.flatnonzero(~self.factor.A[:, self.factor.basis].any(axis=1)):
            if not any(self.factor.extend(np.array([j])) for j in candidates[self.dual.group[candidates] == g]):
                return False
        return True
