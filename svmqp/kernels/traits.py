"""What is known of a kernel besides its values. The rest of svmqp asks this in place of the kernel's class."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from svmqp.arrays import Data, Index

INNER, SQUARES, ABSOLUTES = range(3)  # x·x′, ‖x − x′‖₂² and ‖x − x′‖₁


class Formula(NamedTuple):
    """(γ·x·x′ + coef0)^degree for the pairing INNER, and exp(−γ·distance) for the others.

    A kernel that has a pairing gets the core's tiles, and bounds on rounding that are derived from this formula.
    """

    pairing: int | None = None
    gamma: float = 1.0
    degree: int = 1
    coef0: float = 0.0


NO_FORMULA = Formula()


@dataclass(frozen=True)
class Traits:
    """By default nothing is known."""

    formula: Formula = NO_FORMULA
    is_opaque: bool = True  # only its values are known, to the checker too
    is_semidefinite: bool = False  # by a theorem
    is_linear: bool = False  # φ(x) = x
    is_radial: bool = False  # exp(−γ·distance), which ignores shifts and is definite on distinct rows
    has_monomials: bool = False  # φ is the products of `degree` columns of x, with a constant among them if coef0 > 0
    takes_gram: bool = False  # X holds kernel values, with a column for each training row

    @classmethod
    @lru_cache
    def of(cls, formula: Formula, is_linear: bool = False) -> "Traits":
        """All that follows from a formula."""
        is_radial, has_monomials = formula.pairing != INNER, formula.pairing == INNER and formula.coef0 >= 0
        return cls(formula, False, is_radial or has_monomials, is_linear, is_radial, has_monomials)

    def take(self, X: Data, rows: Index, training_rows: Index) -> Data:
        """Some rows of X, for a problem or model on only these training rows."""
        return X[np.ix_(rows, training_rows)] if self.takes_gram else X[rows]

    def vectors(self, take: Callable[[Index], Data], support: Index) -> Data | None:
        """What a model keeps of its support rows: nothing, if new rows will bring their kernel values."""
        return None if self.takes_gram else take(support)

    def ignores_shifts(self, has_intercept: bool) -> bool:
        """Whether moving all the rows by one vector leaves f as it was."""
        return self.is_radial or (self.is_linear and has_intercept)
