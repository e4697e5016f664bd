"""The two bounds on the optimum. _core/objectives.hpp adds them up, with every rounding against us."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from svmqp import _core
from svmqp.arrays import Array, Index, PerDual, Vector
from svmqp.caching import cached_property
from svmqp.dual.presolve import Presolved
from svmqp.dual.problem import DualProblem
from svmqp.postprocess.weights import WeightVector
from svmqp.rounding import EXTENDED, EXTENDED_UNIT, UNIT

NO_DEFECT = np.empty(0)


class Inexactness(NamedTuple):
    """How far each term is from the one that was stated."""

    linear_error: Vector | float = 0.0
    rounded: Vector | float = 0.0
    defect: Vector = NO_DEFECT

    @classmethod
    def of(cls, presolved: Presolved, defect: Vector | None) -> "Inexactness":
        rounded = 0.0 if presolved.rounded is None else presolved.rounded
        return cls(presolved.linear_error, rounded, NO_DEFECT if defect is None else defect)

    def part(self, chosen: Index) -> "Inexactness":
        return Inexactness(*(values[chosen] if np.size(values) and np.ndim(values) else values for values in self))  # type: ignore[index,arg-type]


class PrimalSums(NamedTuple):
    residual: Array
    error: Vector
    objective: PerDual
    upper: PerDual


@dataclass(frozen=True, eq=False)
class PrimalPoint:
    """A model about the presolved origin: w, and the intercept of each group. Their mean is b."""

    presolved: Presolved
    normal: WeightVector
    intercepts: Array
    intervals: Array  # for each group, the interval of b that is best for this w
    defect: Vector | None = None
    feasible_upper: float | None = None  # of a model that meets the constraints; this one then counts as if it did

    @cached_property
    def mean(self) -> PerDual:
        """Of the intercepts, where that is b."""
        dual = self.presolved.dual
        return self.intercepts.sum(axis=-1) / dual.groups if dual.has_b else np.zeros(dual.blocks.shape)[()]

    @cached_property
    def offset(self) -> PerDual:
        """The constant that the model stores: of its plane if it has one, and otherwise b."""
        return np.float64(self.mean + (self.presolved.target_offset - self._stored_shift))

    @property
    def residual(self) -> Array:
        return self._sums.residual

    @property
    def error(self) -> Vector:
        """Of the residuals, against those of the model as it is stored."""
        return self._sums.error

    @property
    def objective(self) -> PerDual:
        """Constraints count as met."""
        return self._sums.objective

    @property
    def upper(self) -> PerDual:
        """At least the objective of the stored model, and so at least the optimum."""
        if self.defect is not None and self.normal.on_rows is not None:  # the charge for it needs each term's own c
            return math.inf
        return self._sums.upper if self.feasible_upper is None else max(self._sums.upper, self.feasible_upper)

    def enlarged(self, factor: PerDual) -> "PrimalPoint":
        by_group, normal = np.asarray(factor)[..., None], self.normal.times(factor, self.presolved.blocks)
        return replace(
            self, normal=normal, intercepts=by_group * self.intercepts, intervals=by_group[..., None] * self.intervals
        )

    @cached_property
    def _sums(self) -> PrimalSums:
        presolved, dual = self.presolved, self.presolved.dual
        # A ν-margin's model is stored divided by ρ, and one from elsewhere is first multiplied by it.
        stored = self._offset_error(), dual.groups > 1 and dual.is_homogeneous, self.feasible_upper is not None
        normal = self.normal if dual.has_square else replace(self.normal, square=0.0, square_error=0.0)
        return _primal_sums(dual, normal, self.intercepts, Inexactness.of(presolved, self.defect), *stored)

    @property
    def _stored_shift(self) -> PerDual:
        return self.normal.shift if self.normal.w is None else 0.0

    def _offset_error(self) -> PerDual:
        """How far the stored intercepts are from these. Their mean is measured.

        Two intercepts are stored as their mean, with ρ or ε and a division.
        """
        restored, shift, mean = EXTENDED(self.offset) - self.presolved.target_offset, self._stored_shift, self.mean
        error = abs(restored + shift - mean) + 3 * EXTENDED_UNIT * (abs(restored) + abs(shift) + abs(mean))
        if self.presolved.dual.groups > 1 and self.presolved.dual.has_b:
            error += 4 * UNIT * (np.abs(self.intercepts).max(axis=-1) + abs(shift))
        return np.float64(error)


def upper_bound_with(normal: WeightVector, weight: float, slack: float) -> float:
    """At least ½‖w‖² + weight·slack, for hinges that are too many to be listed. Their sum stands as one term."""
    term, nothing = DualProblem([0], -slack, 0.0, weight), np.zeros(1)
    alone = replace(normal, scores=nothing, error=nothing, spacing=nothing, coef=nothing)
    return float(_primal_sums(term, alone, np.empty(0), Inexactness(), 0.0, False, False).upper)


def _primal_sums(
    dual: DualProblem,
    normal: WeightVector,
    intercepts: Array,
    inexactness: Inexactness,
    offset_error: PerDual,
    is_divided: bool,
    is_feasible: bool,
) -> PrimalSums:
    residual = np.empty(dual.size, np.promote_types(normal.scores.dtype, intercepts.dtype))
    error, objective, upper = np.empty(dual.size), np.empty(dual.blocks.shape), np.empty(dual.blocks.shape)
    stored = offset_error, is_divided, is_feasible
    _core.upper_bounds(dual, normal, intercepts, inexactness, *stored, residual, error, objective, upper)
    return PrimalSums(residual, error, objective[()], upper[()])


def lower_bound(presolved: Presolved, implied: WeightVector, defect: Vector | None) -> tuple[PerDual, PerDual]:
    """At most the optimum, for coefficients that are feasible to rounding; and the dual objective with no allowance."""
    dual, lower, objective = presolved.dual, np.empty(presolved.blocks.shape), np.empty(presolved.blocks.shape)
    _core.lower_bounds(dual, implied, dual.magnitudes, Inexactness.of(presolved, defect), lower, objective)
    allows_zero = not (dual.has_totals or dual.has_offsets)
    known = max(dual.known_lower_bound, 0.0 if allows_zero else -math.inf) if dual.gram.convex else -math.inf
    return np.maximum(lower, known), np.maximum(objective, known)
