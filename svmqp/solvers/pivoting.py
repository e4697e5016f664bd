"""The primal active-set method on a working set that fits in memory."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmqp.arrays import EPS, Array, Index, Vector
from svmqp.dual.problem import Box
from svmqp.solvers.factors import Face

BLOCK = 512  # variables that enter the factor at a time, so that the clock is read between blocks
REFINEMENTS = 3  # Newton steps on one face; each gains as many digits as the first, or nothing does
MOST_VISITS = 12  # to one face, of which all but two leave by a random pivot: what cycles then is rounding
CALL_SECONDS = 1.5e-4  # the interpreter's share of one pivot
ENTRY_SECONDS = 1e-9  # reading one entry of a matrix


@dataclass
class Budget:
    """Work in nominal seconds, counted from sizes so that results are repeatable, beside a real clock."""

    work: float
    expired: Callable[[], bool] = lambda: False
    pivots: int = 0
    most_pivots: float = np.inf

    def allows(self, entries: float) -> bool:
        self.work -= CALL_SECONDS + ENTRY_SECONDS * entries
        return self.work > 0 and self.pivots < self.most_pivots and not self.expired()


def residuals(box: Box, scores: Vector, noise: Vector, anchors: Index) -> tuple[Vector, Vector]:
    """The residuals with ν read from one anchor in each group, and their rounding.

    The anchor's p is subtracted before the scores are added, which keeps scores that are far smaller than p.
    """
    if not len(anchors):
        return scores + box.p, noise + 2 * EPS * np.abs(box.p)
    p = box.p - box.by_variable(box.p[anchors])
    return scores - box.by_variable(scores[anchors]) + p, noise + box.by_variable(noise[anchors]) + 2 * EPS * np.abs(p)


def violations(box: Box, coef: Vector, residual: Vector) -> Vector:
    """How steeply each variable could descend; negative where its bound holds it."""
    return np.maximum(np.where(coef > box.low, residual, -np.inf), np.where(coef < box.high, -residual, -np.inf))


class Pivoting:
    """Variables outside the basis are held, on a bound or between. Each group keeps one in the basis to give it ν."""

    def __init__(self, box: Box, face: Face, coef: Vector, budget: Budget) -> None:
        self.box, self.face, self.coef, self.budget = box, face, coef, budget
        self.settled = np.zeros(box.size, bool)  # dependent, with a residual that the basis's rounding explains
        self.anchors: Index = np.empty(0, np.intp)
        self._shortfall = np.zeros(len(box.totals))

    @cached_property
    def _random(self) -> np.random.Generator:
        return np.random.default_rng(0)

    def begin(self, anchors: Index) -> bool:
        """Factor the free variables, those nearest a bound last: they leave first, and the end is cheap to change."""
        inside = np.minimum(self.coef - self.box.low, self.box.high - self.coef)
        free = np.argsort(-inside, kind="stable")[: np.count_nonzero(inside > 0)]
        return self._admit(free) is not None and self._cover_groups(anchors)

    def run(self, shortfall: Vector) -> bool:
        """Pivot until no variable can descend. False if the budget ends first, or rounding makes it cycle."""
        self._shortfall, self.settled[:] = shortfall, False
        visits: Counter[int] = Counter()
        while (levelled := self._level()) is not None:
            residual, tolerance = levelled
            excess = violations(self.box, self.coef, residual) - tolerance
            excess[self.face.basis] = excess[self.settled] = 0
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
        pattern = (self.coef >= self.box.high) + 2 * (self.coef <= self.box.low) + 4 * self.settled
        pattern[self.face.basis] = 8
        return hash(pattern.astype(np.int8).tobytes())

    def _level(self) -> tuple[Vector, Vector] | None:
        """Reach the minimum of a face; return the residuals there and their rounding."""
        for attempt in range(REFINEMENTS + 1):
            basis = self.face.basis
            if not self.budget.allows(self.box.size * len(basis)):
                return None
            scores, noise = self.face.scores()
            quiet = np.where(self.face.marks[basis], noise[basis, None], np.inf)
            self.anchors = basis[quiet.argmin(axis=0)] if quiet.size else self.anchors
            residual, tolerance = residuals(self.box, scores, noise, self.anchors)
            level = (8 * np.abs(residual[basis]) <= tolerance[basis]).all()
            balanced = (np.abs(self._shortfall) * self.face.rho <= tolerance[self.anchors]).all()
            if (level and balanced) or attempt == REFINEMENTS:
                break
            if not self._descend(residual[basis]):
                return None
        return residual, tolerance

    def _descend(self, residual: Vector) -> bool:
        """Newton steps, dropping each variable that meets a bound, until one is taken in full."""
        while len(self.face.basis):
            if not self.budget.allows(2 * len(residual) ** 2):
                return False
            direction, image = self.face.newton(residual, self._shortfall)
            if not np.isfinite(direction).all():
                return False
            length, blocked = self._step(self.face.basis, direction, image, 1.0)
            if not blocked.any():
                break
            self.face.remove(blocked)
            residual = (1 - length) * residual[~blocked]
        return True

    def _step(self, variables: Index, direction: Vector, image: Vector | None, most: float) -> tuple[float, Array]:
        coef, low, high = self.coef[variables], self.box.low[variables], self.box.high[variables]
        target, marks = np.where(direction > 0, high, low), self.face.marks[variables]
        alone = marks @ (marks.sum(axis=0) == 1) > 0  # it moves by rounding only, and must stay
        with np.errstate(all="ignore"):
            reach = np.where((direction == 0) | alone, np.inf, (target - coef) / direction)
        length = min(most, float(reach.min()))
        blocked = reach <= length * (1 + 4 * EPS)
        change = length * direction
        self.coef[variables] = np.where(blocked, target, np.clip(coef + change, low, high))
        self._shortfall = self._shortfall - change @ marks
        self.face.move(variables, change, None if image is None else length * image)
        self.budget.pivots += int(blocked.any())
        for members in marks.T > 0:
            if blocked[members].all():
                blocked[np.flatnonzero(members)[-1]] = False
        return length, blocked

    def _enter(self, entering: Index, residual: Vector, tolerance: Vector) -> bool:
        self.budget.pivots += 1
        added = self._admit(entering[: max(4, len(self.face.basis) // 2)])
        if added is None:
            return False
        return bool(added or self.face.extend(entering[:1])) or self._slide(entering[0], residual, tolerance)

    def _slide(self, variable: int, residual: Vector, tolerance: Vector) -> bool:
        """Move a dependent variable and the basis together, along a line on which the objective does not curve."""
        face = self.face
        variables = np.append(face.basis, variable)
        direction = -np.sign(residual[variable]) * np.append(face.compensation(variable), 1.0)
        slope = float(direction @ residual[variables])
        if not -slope > np.abs(direction) @ tolerance[variables]:
            self.settled[variable] = True
            self.budget.pivots -= 1
            return True
        unseen = face.resolution * float(direction**2 @ face.diagonal[variables])  # the most curvature it can have
        most = -slope / unseen if unseen else self.box.high[variable] - self.box.low[variable]
        if not np.isfinite(most):
            return False
        blocked = self._step(variables, direction, None, most)[1]
        self.settled[:] = False
        if blocked[:-1].any():
            face.remove(blocked[:-1])
            if not blocked[-1]:
                face.extend(variables[-1:])
        return self._cover_groups(variables[::-1])

    def _admit(self, variables: Index) -> int | None:
        added = 0
        for first in range(0, len(variables), BLOCK):
            block = variables[first : first + BLOCK]
            if not self.budget.allows(len(self.face.basis) ** 2 * len(block) / 32):  # BLAS 3 reuses what it reads
                return None
            added += self.face.extend(block)
        return added

    def _cover_groups(self, candidates: Index) -> bool:
        for g in np.flatnonzero(~self.face.marks[self.face.basis].any(axis=0)):
            if not any(self.face.extend(np.array([j])) for j in candidates[self.box.group[candidates] == g]):
                return False
        return True
