"""A linear ranking with too many pairs to list. Sorting gives what is needed of them all."""

from dataclasses import dataclass

import numpy as np

from svmqp.arrays import Vector
from svmqp.deadline import Deadline
from svmqp.errors import UnsupportedError
from svmqp.problems.base import Problem
from svmqp.problems.ranking import Ranking

FEWEST_PAIRS = 256  # that are worth listing in a round
HALVINGS, GUESSES = 50, 3


@dataclass(frozen=True)
class LongRanking:
    problem: Ranking

    @classmethod
    def of(cls, problem: Problem) -> "LongRanking | None":
        """None for any other problem. A subclass with its own dual has other pairs."""
        if not isinstance(problem, Ranking) or type(problem).dual is not Ranking.dual or problem._window is not None:
            return None
        if not problem.kernel.traits.is_linear or problem._count <= problem._most_at_once:
            return None
        if problem._most_at_once < FEWEST_PAIRS:
            raise UnsupportedError(f"The memory budget has no room for {FEWEST_PAIRS} pairs of the ranking.")
        return cls(problem)

    @property
    def value_at_zero(self) -> float:
        return self.problem.C * self.problem._count

    def most_loss(self, scores: Vector, error: Vector) -> float:
        return self.problem._pairs.most_loss(scores, error)

    def value_and_slope(self, w: Vector) -> tuple[float, Vector]:
        scores = self.problem.X @ w
        inside = self.problem._pairs.sorted_by(scores).between(-np.inf, 1.0)
        counts = inside.differences(len(scores))
        return float(w @ w / 2 + self.problem.C * (inside.size - counts @ scores)), w - self.problem.C * (
            counts @ self.problem.X
        )

    def near_margin(self, w: Vector, deadline: Deadline) -> Ranking:
        """With the widest band about the margin whose pairs can be listed. Ties that overfill it are cut short."""
        scores, most = self.problem.X @ w, self.problem._most_at_once
        ordered = self.problem._pairs.sorted_by(scores)
        narrow, wide = 0.0, float(np.ptp(scores)) + 2
        width = wide * most / self.problem._count
        for step in range(HALVINGS):
            count = ordered.between(1 - width, 1 + width).size
            narrow, wide = (width, wide) if count <= most else (narrow, width)
            if 0.8 * most <= count <= most or (step >= GUESSES and deadline.expired()):
                break
            guess = width * 0.9 * most / max(count, 1)  # the count grows about in proportion to the width
            width = guess if step < GUESSES and narrow < guess < wide else (narrow + wide) / 2
        listed = ordered.between(1 - narrow, 1 + narrow)
        if not listed.size:
            listed = ordered.between(1 - wide, 1 + wide)
            lengths = listed.end - listed.first
            listed = listed._replace(end=listed.first + np.diff(np.minimum(np.cumsum(lengths), most), prepend=0))
        return self.problem._near(listed, listed._replace(first=listed.end, end=ordered.between(-np.inf, np.inf).end))
