"""Readies a stated dual for solving: checked, without its empty terms, and about the origin that keeps most digits."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from svmqp.arrays import EPS, Index, Vector, exact_sum, power_of_two, sums_by
from svmqp.dual.problem import DualProblem
from svmqp.engine.gram import Gram
from svmqp.engine.workspace import Workspace
from svmqp.errors import InvalidProblemError
from svmqp.rounding import TINY, UNIT


@dataclass(frozen=True)
class ScaleFactors:
    """Powers of two in which a backend sees the dual variables and the decision values."""

    coef: float = 1.0
    value: float = 1.0

    @property
    def kernel_scale(self) -> float:
        """The factor of K; a power of four, so that its root does not round either."""
        return self.coef / self.value


class Presolved:
    """`dual` has the terms of `stated` that take part, which `used` numbers, on the workspace's Gram matrix.

    If `centred`, and the dual allows it, features and targets are shifted, which changes b alone. `rows` are the
    training rows of the terms.
    """

    def __init__(self, stated: DualProblem, workspace: Workspace, centred: bool) -> None:
        require_valid(stated, workspace.X.shape[0])
        self.stated, self.workspace = stated, workspace
        self.used: Index | slice = slice(None) if stated.caps.all() else np.flatnonzero(stated.caps)
        dual = stated if isinstance(self.used, slice) else stated.part(self.used)
        self.rows, self.centred, self.target_offset = dual.rows, centred and dual.is_balanced, 0.0
        linear = dual.linear
        self.linear_error: Vector | float = 0.0
        if np.count_nonzero(stated.targets):
            targets = np.broadcast_to(stated.targets, stated.size)[self.used]
            self.target_offset = float(np.quantile(targets, 0.5, method="lower")) if self.centred else 0.0
            linear = linear - (targets - self.target_offset)
            # That rounds twice, and the inner difference is at most |p| + |linear|.
            self.linear_error = UNIT * (2 * np.abs(linear) + np.abs(dual.linear))
        gram = workspace.gram(self.centred)
        self.dual = replace(dual, rows=workspace.index[self.rows], linear=linear, targets=0.0, signs=None, gram=gram)

    def on(self, gram: Gram) -> "Presolved":
        """The same, on another Gram matrix of the workspace."""
        other = copy.copy(self)
        other.dual = replace(self.dual, gram=gram)
        return other

    @cached_property
    def one_term_a_row(self) -> bool:
        """Whether term j is that of training row j."""
        return np.array_equal(self.stated.rows, np.arange(self.workspace.X.shape[0]))

    def defect(self, sharp: bool) -> Vector | None:
        """δ for each term such that adding diag(δ) makes the dual concave, or None if it is so already.

        k terms on one row of K enter through their sum, whose square is at most k times the sum of their squares.
        """
        bound, rows = self.workspace.defect_bound(sharp), self.dual.rows
        return None if bound is None else (bound * np.bincount(rows, minlength=len(bound)))[rows]

    def by_row(self, values: Vector) -> Vector:
        """The sum over the terms of each training row."""
        return sums_by(self.rows, values, self.workspace.X.shape[0])

    def by_term(self, values: Vector) -> Vector:
        """One value for each of the stated terms, with 0 for those left out."""
        out = np.zeros(self.stated.size)
        out[self.used] = values
        return out

    def natural_scales(self) -> ScaleFactors:
        """Those with which p and the smaller of C and 1 / K(x, x) are near 1."""
        dual = self.dual
        length = float(np.abs(dual.gram.diagonal[dual.rows] + dual.ridge).mean())
        length = length if length > TINY / EPS else 1.0  # its reciprocal must not overflow
        value, total = float(np.abs(dual.linear).max()), float(np.abs(dual.totals).max(initial=0))
        coef = min(float(dual.caps.max()), total or value / length or 1.0)
        value = power_of_two(value or coef * length)
        return ScaleFactors(value * power_of_two((coef / value) ** 0.5) ** 2, value)

    def scaled(self, unit: float) -> DualProblem:
        """The dual in the variables c / unit."""
        dual = self.dual
        return replace(dual, **{name: getattr(dual, name) / unit for name in ("linear", "low", "high", "totals")})


def require_valid(dual: Any, n_rows: int) -> None:
    """The bounds of the certificate hold only for such a dual."""
    if not isinstance(dual, DualProblem):
        raise InvalidProblemError(f"dual() must return a DualProblem, not {type(dual).__name__}.")
    for name in ("rows", "linear", "low", "high", "ridge", "group", "targets", "signs"):
        if (shape := np.shape(getattr(dual, name))) != (dual.rows.size,) and (shape or name == "rows"):
            raise InvalidProblemError(f"The dual's {name} has the shape {shape}, and there are {dual.rows.size} terms.")
    for name, first, end in (("rows", 0, n_rows), ("group", -1, len(dual.totals))):
        values = getattr(dual, name)
        if values.dtype.kind != "i" or not dual.size or not first <= values.min() <= values.max() < end:
            raise InvalidProblemError(f"The dual's {name} must be integers from {first} to {end - 1}.")
    if not all(np.isfinite(values).all() for values in (dual.linear, dual.targets, dual.totals)):
        raise InvalidProblemError("The dual's linear, targets and totals must be finite.")
    if not (dual.low.max() <= 0 <= dual.high.min() and dual.ridge.min() >= 0 and dual.caps.any()):
        raise InvalidProblemError("The dual needs low ≤ 0 ≤ high and ridge ≥ 0, and a term whose bounds differ.")
    for g, (total, members) in enumerate(zip(dual.totals, dual.members, strict=True)):
        reach = exact_sum((dual.high if total > 0 else -dual.low)[members]) if total else 0.0
        if not dual.caps[members].any() or abs(total) > reach * (1 + 4 * EPS):  # a total may have been rounded up
            raise InvalidProblemError(
                f"The objective has no minimum in b: the terms of group {g} cannot add up to its total, {total:g}."
            )
