"""Ranking by pairs."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Array, Data, Vector, frozen, mean_row_length, power_of_two
from svmqp.dual.problem import DualProblem
from svmqp.errors import InvalidProblemError, UnsupportedError
from svmqp.problems.base import Interpretation, Problem
from svmqp.problems.classification import LINEAR
from svmqp.problems.pairs import RankedPairs, Runs
from svmqp.problems.terms import TermBuilder
from svmqp.resources import memory_budget, over_budget
from svmqp.validation import as_groups, as_number, as_values

DOUBLES_A_PAIR = 100  # its term, and what the solver and the certificate keep for one
FEATURE_COPIES = 8  # of each pair's difference, for the linear kernel
MOST_AT_ONCE = 2**17  # pairs of a linear problem; more take longer than a few rounds on those near the margin


class Ranking(Problem):
    """Scores that put rows in order: min ½‖w‖² + C·Σ max(0, 1 − f(x_i) + f(x_j)) over the pairs with y_i > y_j.

    b is 0. A solution's `alpha`, `beta`, `slack` and `partition` are about its `pairs`, and not about the rows.

    Parameters
    ----------
    X : array, data frame or sparse matrix of shape (n, d)
        The training rows, or their Gram matrix for a `Precomputed` kernel.
    y : array of shape (n,)
        The grades, of which only the order matters.
    C : float, default 1.0
        The price of a unit of slack in one pair.
    groups : array of shape (n,), optional
        A label for each row, such as its query. Only rows of one group are paired.
    kernel : Kernel or callable, default Linear()
        With the linear kernel there may be any number of pairs. With another, each takes 800 bytes of the budget.

    Raises
    ------
    InvalidProblemError
        If an argument is out of its range, there is no pair, or the kernel is plainly not semidefinite on X.
    UnsupportedError
        If the pairs under another kernel would pass the memory budget.
    """

    C: float
    groups: Array | None
    kind = "ranking"
    _pairs: RankedPairs
    _count: int
    _window: tuple[Runs, Runs] | None = None

    def __init__(self, X: Any, y: Any, *, C: float = 1.0, groups: Any = None, kernel: Any = LINEAR) -> None:
        super().__init__(X, kernel, False, C=C)
        n = self.X.shape[0]
        labels, numbers = (None, np.zeros(n, np.intp)) if groups is None else as_groups(groups, n)
        self._set(y=as_values(y, "y", n), groups=labels)
        self._set(_pairs=RankedPairs(self.y, numbers))
        self._set(_count=self._pairs.everything().size)
        if not self._count:
            where = "y has only one value" if groups is None else "no group has two values of y"
            raise InvalidProblemError(f"There is no pair to rank: {where}.")
        if not self.kernel.traits.is_linear:
            self._require_room()

    def dual(self) -> DualProblem:
        builder, n = TermBuilder(self._workspace, False), self.X.shape[0]
        builder.add(builder.values(_differences(self._listed(), n)), 1.0, 0.0, self.C)
        losses = builder.size
        if self._window is not None and (inside := self._window[1]).size:
            unit = power_of_two(inside.size)  # so that their sum is about as long as one difference
            summed = sparse.csr_array(inside.differences(n)[None] / unit)
            builder.add(builder.values(summed), inside.size / unit, self.C * unit, self.C * unit)
        return replace(builder.dual(losses, by_term=True), known_lower_bound=0.0 if self._window is None else -np.inf)

    def interpret(self, intercepts: Vector, w_squared: float) -> Interpretation:
        return Interpretation(_pairs=self._listed())

    @property
    def _is_plain(self) -> bool:
        return False

    @property
    def _most_at_once(self) -> int:
        doubles = DOUBLES_A_PAIR + FEATURE_COPIES * min(2 * mean_row_length(self.X), self.X.shape[1])
        return int(min(MOST_AT_ONCE, memory_budget() / 8 / doubles))

    def _near(self, listed: Runs, inside: Runs) -> "Ranking":
        """The problem in which only the listed pairs have a choice of α. Those `inside` have α = C, and others 0.

        Its dual is the whole one with those α held, so its lower bound holds for the whole problem too.
        """
        other = self.replace()
        other._set(_window=(listed, inside))
        return other

    def _listed(self) -> Array:
        if self._window is None:
            self._require_room()
        return frozen((self._pairs.everything() if self._window is None else self._window[0]).listed())

    def _require_room(self) -> None:
        if reason := over_budget(DOUBLES_A_PAIR * self._count):
            raise UnsupportedError(
                f"The ranking has {self._count:,} pairs, and listing them is refused: {reason}. Use groups, or pass "
                "the problem itself to solve() with the linear kernel, which lists only those near the margin."
            )

    def _configure(self, **settings: Any) -> None:
        super()._configure(**settings | {"C": as_number(settings["C"], "C")})

    def _record(self, meaning: Interpretation) -> dict[str, Any]:
        return {"kind": self.kind, "settings": {"C": self.C, "grouped": self.groups is not None}}

    def _remarks(self) -> list[str]:
        return [f"{self._count} pairs"]


def _differences(pairs: Array, n: int) -> Data:
    """A row e_i − e_j for each pair."""
    signs, starts = np.tile([1.0, -1.0], len(pairs)), 2 * np.arange(len(pairs) + 1)
    return sparse.csr_array((signs, pairs.ravel().copy(), starts), shape=(len(pairs), n))
