"""Readies a stated dual for solving: without its empty terms, and about the origin that keeps most digits."""

import copy
import sys
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from svmqp.arrays import EPS, Array, Index, Vector, exact_sum, sums_by
from svmqp.blocks import ONE
from svmqp.caching import cached_property
from svmqp.dual.problem import DualProblem
from svmqp.dual.sources import Sources
from svmqp.errors import InvalidProblemError
from svmqp.gram.matrix import Gram
from svmqp.gram.workspace import Workspace
from svmqp.rounding import TINY, UNIT


class Entries(NamedTuple):
    """What a product runs over: for one dual the rows of its Gram matrix, and for many their terms."""

    gram: Any
    of_terms: Index | slice


class Presolved:
    """`dual` has the terms of `stated` that take part, which `used` numbers, on the workspace's Gram matrix.

    If `centred`, and the dual allows it, features and targets are shifted, which changes b alone. `rows` are the
    training rows of the terms. Many duals keep their empty terms, which is how those rows get a score.

    Its objective and its coefficients are in the `unit` that gives ½‖w‖² the factor 1.
    """

    def __init__(self, stated: DualProblem, workspace: Workspace, centred: bool, gram: Gram | None = None) -> None:
        self.stated, self.workspace, self.blocks = stated, workspace, stated.blocks
        self.is_single = stated.blocks is ONE
        self.has_functionals = stated._functionals is not None  # terms that lie on something else than a training row
        self.sources: Sources | None = stated._sources  # for a problem that was stated with losses and constraints
        self.used: Index | slice = (
            np.flatnonzero(stated.caps) if self.is_single and not stated.caps.all() else slice(None)
        )
        dual = stated if isinstance(self.used, slice) else stated.part(self.used)
        self.has_constraints = _has_constraints(stated)
        self.rows, self.centred, self.target_offset = dual.rows, centred and self._allows_centring(dual), 0.0
        linear = dual.linear
        self.linear_error: Vector | float = 0.0
        if np.count_nonzero(stated.targets):
            if self.centred:
                targets = np.broadcast_to(stated.targets, stated.size)[self.used][dual.group >= 0]
                self.target_offset = float(np.partition(targets, middle := (len(targets) - 1) // 2)[middle])
            linear = stated.linear_about(self.target_offset)[self.used]
            # That rounds twice, and the inner difference is at most |p| + |linear|.
            self.linear_error = UNIT * (2 * np.abs(linear) + np.abs(dual.linear))
        self.rounded: Vector | None = None  # for each term, the relative error from its gain and from the unit
        if stated._sources is not None and len(stated._sources.is_rounded):
            self.rounded = np.where(np.isin(self.numbers, stated._sources.is_rounded), UNIT, 0.0)
            self.linear_error += self.rounded * (np.abs(linear) + 2 * abs(self.target_offset))
        self.unit = 1.0 if self.sources is None else self.sources.l2 or 1.0
        if self.unit != 1:
            dual, self.rounded = (
                _divided(dual, self.unit),
                np.full(dual.size, UNIT) + (0.0 if self.rounded is None else self.rounded),
            )
        self.dual = dual.on_gram(gram or workspace.gram(self.centred), workspace.index[self.rows], linear)

    @cached_property
    def entries(self) -> Entries:
        gram, rows = self.dual.gram, self.dual.rows
        if not self.is_single:
            return Entries(gram.blockwise(rows, self.blocks), slice(None))
        return Entries(gram, slice(None) if np.array_equal(rows, gram.everything) else rows)

    def _allows_centring(self, dual: DualProblem) -> bool:
        """Only explicit features keep a shift apart from terms that have no b, and from the repair of constraints."""
        if not self.has_functionals and not self.has_constraints:
            return dual.is_balanced
        has_b = (dual.group >= 0) | (dual.rows >= self.workspace.X.shape[0])
        return self.workspace.is_explicit and dual.totals.tolist() == [0] and bool(has_b.all())

    @property
    def numbers(self) -> Index:
        """Of each term among the stated ones."""
        return np.arange(self.stated.size)[self.used]

    def on(self, gram: Gram) -> "Presolved":
        """The same, on another Gram matrix of the workspace."""
        other = copy.copy(self)
        vars(other).pop("entries", None)
        other.dual = self.dual.on_gram(gram, self.dual.rows, self.dual.linear)
        return other

    @cached_property
    def one_term_a_row(self) -> bool:
        """Whether term j is that of training row j; of many duals, whether it is that of a row of its own."""
        if not self.is_single:
            return True
        return not self.has_functionals and np.array_equal(self.stated.rows, np.arange(self.workspace.size))

    def defect(self, sharp: bool) -> Vector | None:
        """δ for each term such that adding diag(δ) makes the dual concave, or None if it is so already.

        k terms on one row of K enter through their sum, whose square is at most k times the sum of their squares.
        """
        bound, rows = self.workspace.defect_bound(sharp), self.dual.rows
        if bound is None:
            return None
        return (bound * np.bincount(rows if self.is_single else self.workspace.index, minlength=len(bound)))[rows]

    def by_row(self, values: Vector) -> Vector:
        """The sum over the terms of each training row, and of each further row of the workspace."""
        return sums_by(self.rows, values, self.workspace.size)

    def at_points(self, coef: Vector) -> Vector:
        """The coefficient in f of each training row, and then of each point of a constraint."""
        return self.workspace.at_points(self.by_row(coef))

    def by_term(self, values: Array) -> Array:
        """One value for each of the stated terms, with 0 for those left out."""
        if isinstance(self.used, slice):
            return values
        out = np.zeros(self.stated.size, values.dtype)
        out[self.used] = values
        return out

    def to_stated(self, coef: Vector) -> Vector:
        """A coefficient for each stated term, in the problem's own unit. One on a bound is exactly on it."""
        if self.unit != 1:
            low, high = self.stated.low[self.used], self.stated.high[self.used]
            coef = np.where(coef <= self.dual.low, low, np.where(coef >= self.dual.high, high, self.unit * coef))
        return self.by_term(coef)

    def from_stated(self, coef: Vector) -> Vector:
        return coef[self.used] if self.unit == 1 else coef[self.used] / self.unit


def _divided(dual: DualProblem, l2: float) -> DualProblem:
    """With its losses divided by l2."""
    with np.errstate(all="ignore"):
        changed = {"low": dual.low / l2, "high": dual.high / l2, "ridge": dual.ridge * l2}
    for name, values in changed.items():
        sizes, before = np.abs(values), np.abs(getattr(dual, name))
        if (((sizes < TINY) | (sizes == np.inf)) & (sizes != before)).any():
            raise InvalidProblemError(f"l2={l2:g} is too far from the prices of the losses for float64. Rescale both.")
    return replace(dual, **changed, gap_floor=dual.gap_floor and dual.gap_floor / l2)


def _has_constraints(stated: DualProblem) -> bool:
    """Whether there are hard terms that scaling the model up may not meet, as it does margins."""
    hard = stated.hard
    if not len(hard):
        return False
    if stated._sources is not None and (stated._functionals is not None or len(hard) < np.count_nonzero(stated.caps)):
        return True
    return not ((stated.sides * (stated.targets - stated.linear))[hard] > 0).all()


def require_valid(dual: Any, n_rows: int) -> None:
    """The bounds of the certificate hold only for such a dual."""
    if not isinstance(dual, DualProblem) or dual.gram is not None:
        raise InvalidProblemError(f"dual() must return a DualProblem without a gram, not this {type(dual).__name__}.")
    if dual.rows.ndim != 1 or dual.totals.ndim != 1 or {dual.rows.dtype.kind, dual.group.dtype.kind} != {"i"}:
        raise InvalidProblemError("The dual's rows and group must be 1-D and of int, and its totals 1-D.")
    for name in ("linear", "low", "high", "ridge", "group", "targets", "slack_signs"):
        if (shape := np.shape(getattr(dual, name))) not in ((), dual.rows.shape):
            raise InvalidProblemError(f"The dual's {name} has the shape {shape}, and there are {dual.size} terms.")
    most = sys.float_info.max
    ranges: dict[str, tuple[float, float]] = {"low": (-np.inf, most), "high": (-most, np.inf)}
    ranges |= {"rows": (0, n_rows - 1 if dual._functionals is None else np.inf), "group": (-1, len(dual.totals) - 1)}
    ranges |= {"ridge": (0, most), "linear": (-most, most), "targets": (-most, most), "totals": (-most, most)}
    for name, (first, last) in ranges.items():
        values = np.ravel(getattr(dual, name))
        if len(values) and not first <= values.min() <= values.max() <= last:
            at = np.argmin((first <= values) & (values <= last))
            raise InvalidProblemError(f"The dual's {name}[{at}] is {values[at]}, outside [{first:.6g}, {last:.6g}].")
    if (crossed := dual.low > dual.high).any():
        raise InvalidProblemError(f"The dual's low[{crossed.argmax()}] is above its high[{crossed.argmax()}].")
    for g, (total, members) in enumerate(zip(dual.totals, dual.members, strict=True)):
        if not total and not dual.has_offsets:
            continue
        spare = 4 * EPS * abs(total)  # a total may have been rounded up
        if total > exact_sum(dual.high[members]) + spare or total < exact_sum(dual.low[members]) - spare:
            way = "falls" if total > exact_sum(dual.high[members]) else "grows"
            raise InvalidProblemError(
                f"There is no minimum in b: the objective falls without end as b {way}. Within their bounds, the "
                f"multipliers of the terms that touch {'b' if len(dual.totals) == 1 else f'intercept {g}'} cannot "
                f"add up to {total:g}."
            )
    if not all(dual.caps[members].any() for members in dual.members or [slice(None)]):
        raise InvalidProblemError("The dual, and each of its groups, needs a term whose bounds differ.")
