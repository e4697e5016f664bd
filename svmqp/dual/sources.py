"""Where the terms of a dual came from, for a problem that is stated with losses and constraints."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from svmqp._stored import Stored, stored_tuple
from svmqp.arrays import Index, Vector, frozen, sums_by
from svmqp.dual.problem import DualProblem


@stored_tuple
class ConstraintTerms(NamedTuple):
    length: int  # the rows of the constraint
    terms: Index
    places: Index  # the row of each of those terms


@dataclass(frozen=True, eq=False)
class Sources(Stored):
    """The terms of the losses come first. A term was stated with a variable a and a target, and c = gain·a."""

    gains: Vector
    targets: Vector
    is_rounded: Index  # the terms whose bounds, p and share of b have each rounded once in dividing by the gain
    losses: int
    by_term: bool  # whether a solution has an α for each term of the losses, or one for each training row
    constraints: tuple[ConstraintTerms, ...]
    l2: float = 1.0  # the factor of ½‖w‖². Presolve divides the objective by it, unless it is 0.

    def multipliers(self, stated: Vector) -> tuple[Vector, ...]:
        """For each constraint, from the a of every term."""
        return tuple(frozen(sums_by(one.places, stated[one.terms], one.length)) for one in self.constraints)


@dataclass(frozen=True, eq=False, kw_only=True)
class OpenDual(DualProblem):
    """Its `rows` go on past the training rows to number the `Functionals`, if it has any."""

    _functionals: Any  # type: ignore[misc]
    _sources: Sources  # type: ignore[misc]
