"""The dual of every problem in one form, which our solvers, the QPs and the certificate share."""

import math
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from svmqp import _core
from svmqp._stored import Stored
from svmqp.arrays import Array, Index, PerDual, Vector, exact_sum, sums_by
from svmqp.blocks import ONE, Blocks
from svmqp.caching import cached_property
from svmqp.gram.matrix import Gram

# The gap's floor, as a share of the objective's natural size. A stored matrix, with its proof of semidefiniteness,
# resolves the objective to about 1e-12 of that size, so this is the least share that lets a gap of 1e-6 be seen.
FLOOR_SHARE = 1e-6
NO_TARGETS = np.zeros(())


@dataclass(frozen=True, eq=False)
class DualPoint:
    """The coefficients c. With explicit features `w` may be an unknown of its own, more accurate than Zᵀc."""

    coef: Vector
    w: Vector | None = None
    exact: PerDual = False  # the optimality conditions hold to rounding


@dataclass(frozen=True, eq=False)
class DualProblem(Stored):
    """A problem as terms, each with one dual variable c_j. `Problem.dual` returns it.

    Term j is on the training row x_j, and in one group or none. Group g has an intercept b_g and a total e_g::

        residual  r_j = w·φ(x_j) + b_g + p_j,  where p = linear − targets
        loss      ℓ_j(r) = max of −c·r − ½·ridge_j·c² over low_j ≤ c ≤ high_j
        primal    min ½‖w‖² + Σ e_g·b_g + Σ ℓ_j(r_j)
        dual      max −½‖Σ c_j φ(x_j)‖² − Σ (p_j·c_j + ½·ridge_j·c_j²),  low ≤ c ≤ high,  Σ c_j = e_g in each group

    The model is f = w·φ + b, where b is the mean of the intercepts. c has a sign: for labels y = ±1 it is y·α, so the
    soft margin is ``DualProblem(rows, -y, low=np.minimum(C * y, 0), high=np.maximum(C * y, 0), totals=[0])``.

    A term with low = high = 0 takes no part. One with an infinite bound and no ridge is hard: on that side its
    residual is a constraint.

    The parameters are also attributes. The other members are for svmqp's own use, and may change.

    Parameters
    ----------
    rows : array of int, of shape (m,)
        The training row of each term. A row may have any number of terms.
    linear, low, high : float or array of shape (m,)
        With low ≤ high. A bound may be infinite.
    ridge : float or array of shape (m,), default 0
        Not negative.
    group : int or array of int of shape (m,), optional
        −1 for none. By default every term is in group 0, or in none if there are no totals.
    totals : array of shape (groups,), default ()
        (0,) gives the usual intercept.
    targets : float or array of shape (m,), default 0
        The part of p that may lie far from 0, as timestamps do. It is centred first, which keeps its digits.
    slack_signs : array of shape (m,), optional
        Rarely needed. For terms that take no part, whose bounds do not show it: +1 if a negative residual is slack,
        and −1 if a positive one is.
    gap_floor : float, optional
        Only where w = 0 is known to have the objective 0, and to be optimal: the size to which the gap is then
        relative. The certificate takes your word for it.
    known_lower_bound : float, default −∞
        On the optimum. The certificate takes your word for it.
    gram : optional
        Leave it out. Presolve sets it to the kernel matrix, and `rows` then index that.
    """

    rows: Any
    linear: Any
    low: Any
    high: Any
    ridge: Any = 0.0
    group: Any = None
    totals: Any = ()
    _: KW_ONLY
    targets: Any = 0.0
    slack_signs: Any = None
    gap_floor: float | None = None
    known_lower_bound: float = -math.inf
    gram: Gram = None  # type: ignore[assignment]
    _functionals: ClassVar[Any] = None  # an `OpenDual` has these two
    _sources: ClassVar[Any] = None
    _classes: ClassVar[Any] = None  # a `ClassDual` has this
    blocks: ClassVar[Blocks] = ONE  # `ManyDuals` has several

    def __post_init__(self) -> None:
        """From here on the fields up to `totals` are arrays."""
        stored = vars(self)  # the class is frozen
        stored.update(rows=np.asarray(self.rows), totals=np.array(self.totals, float, ndmin=1))
        stored["targets"] = np.asarray(self.targets, float)
        if self.group is None:
            stored["group"] = 0 if len(self.totals) else -1
        for name in ("linear", "low", "high", "ridge", "group"):
            values = np.asarray(stored[name], None if name == "group" else float)
            stored[name] = values if values.ndim else np.full(self.rows.shape, values)

    @property
    def size(self) -> int:
        return len(self.rows)

    @property
    def groups(self) -> int:
        return int(self.totals.shape[-1])

    @property
    def has_square(self) -> bool:
        """Whether the objective has ½‖w‖². Without it, Σ c·φ = 0 is a constraint of the dual, and w its multiplier."""
        return self._sources is None or self._sources.l2 > 0

    @property
    def has_b(self) -> bool:
        """Whether the model has the mean of the intercepts as its b."""
        return self.groups > 0

    @cached_property
    def starts(self) -> Index:
        """For the core, which takes any number of duals."""
        return self.blocks.starts_in(self.size)

    @cached_property
    def all_grouped(self) -> bool:
        return self.groups > 0 and bool(self.group.min(initial=0) >= 0)

    @cached_property
    def is_balanced(self) -> bool:
        """Whether Σc = 0, so that a shift of the features or the targets changes only b."""
        return self.all_grouped and not (self.has_totals and self.totals.sum(axis=-1).any())

    @cached_property
    def is_homogeneous(self) -> bool:
        """Whether the dual only minimises ‖w‖, as for a ν-margin and for one class."""
        return self.has_totals and self.gap_floor is None and not (self.linear.any() or self.has_ridge)

    @cached_property
    def has_totals(self) -> bool:
        """Other than 0."""
        return bool(np.count_nonzero(self.totals))

    @cached_property
    def has_ridge(self) -> bool:
        return bool(self.ridge.any())

    @cached_property
    def caps(self) -> Vector:
        """The largest |c| of each term."""
        return np.maximum(self.high, -self.low)

    @cached_property
    def hard(self) -> Index:
        """The terms that are constraints."""
        return (np.isinf(self.caps) & (self.ridge == 0)).nonzero()[0]

    @cached_property
    def sides(self) -> Vector:
        """+1 where c runs from 0 up, −1 where it runs up to 0, and 0 where it can take either sign or cannot be 0."""
        return ((self.high > 0) & (self.low == 0)).astype(float) - ((self.low < 0) & (self.high == 0))

    @cached_property
    def is_multiplier(self) -> Array:
        """For each term, whether it is one of the problem's own, and not a slack that makes up a total."""
        return np.ones(self.size, bool)

    @cached_property
    def has_offsets(self) -> bool:
        """Whether some c cannot be 0. Its loss then has a linear part, and can be negative."""
        return bool(self.low.max(initial=0) > 0 or self.high.min(initial=0) < 0)

    @property
    def excludes_zero(self) -> Array:
        """For each term, whether it is a constraint that f = 0 breaks."""
        residual = self.linear - self.targets
        return (self.ridge == 0) & np.where(residual < 0, np.isinf(self.high), np.isinf(self.low) & (residual > 0))

    def about_zero(self) -> tuple["DualProblem", Vector]:
        """The terms in c − offsets, for the offsets that are nearest 0 within the bounds; and those.

        The primal has −offsets·r for each term besides, and a constant.
        """
        offsets = np.clip(0.0, self.low, self.high)
        if not self.has_offsets:
            return self, offsets
        moved = {"low": self.low - offsets, "high": self.high - offsets, "linear": self.linear + self.ridge * offsets}
        return replace(self, **moved), offsets

    @cached_property
    def magnitudes(self) -> Vector:
        """For each term, a bound on the length of its row in feature space."""
        return self.gram.magnitudes[self.rows]

    @cached_property
    def members(self) -> list[Any]:
        """An index for each group."""
        if len(self.totals) == 1 and self.all_grouped:
            return [slice(None)]
        return [np.flatnonzero(self.group == g) for g in range(len(self.totals))]

    def equalities(self) -> Array:
        """The A of Ac = totals: groups × terms."""
        return (self.group == np.arange(len(self.totals))[:, None]).astype(float)

    def should_be_met(self, coef: Vector) -> Array:
        """For each term, whether these coefficients leave it no loss at an optimum."""
        return np.abs(coef) < self.caps

    def with_slack(self, alpha: Vector) -> Vector:
        """From the variables of a QP, to a coefficient for every term."""
        return alpha

    def in_programs(self) -> tuple["DualProblem", Any]:
        """The terms that are variables of a QP; and a matrix of their sums that share one bound, or None."""
        return self, None

    def by_row(self, coef: Vector) -> Vector:
        """The coefficient of each row of the Gram matrix."""
        return sums_by(self.rows, coef, self.gram.size)

    def by_variable(self, intercepts: Array) -> Any:
        """Aᵀb: the intercept of each term, as one number where they all share it."""
        if len(intercepts) == 1 and self.all_grouped:
            return intercepts[0]
        return np.append(intercepts, 0)[self.group] if len(intercepts) else 0.0

    def hessian(self, chosen: Index, dtype: Any = np.float64) -> Array:
        H = self.gram.block(self.rows[chosen], self.rows[chosen], dtype)
        if self.has_ridge:
            H[np.diag_indices_from(H)] += self.ridge[chosen]
        return H

    def linear_about(self, offset: float) -> Vector:
        """p, with this much of the targets left to the intercepts."""
        return self.linear - (self.targets - offset * (self.group >= 0))

    def on_gram(self, gram: Gram, rows: Index, linear: Vector) -> Self:
        """With these rows of a Gram matrix, and this whole p. What is known of the bounds stays known."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), gram=gram, rows=rows, linear=linear, targets=NO_TARGETS, slack_signs=None)
        for name in ("magnitudes", "is_homogeneous"):
            vars(other).pop(name, None)
        return other

    def part(self, chosen: Index) -> "DualProblem":
        """These variables alone, with the totals unchanged."""
        names = "rows", "linear", "low", "high", "ridge", "group"
        return replace(self, **{name: getattr(self, name)[chosen] for name in names})

    def equality_residual(self, coef: Vector) -> Vector:
        """totals − Σc for each group, correctly rounded."""
        parts = (coef[members] for members in self.members)
        return np.array([-exact_sum(np.append(v, -t)) for t, v in zip(self.totals, parts, strict=True)])

    def make_feasible(self, coef: Vector, *, spread: bool = True) -> Vector:
        """A feasible point near `coef`. Variables on a bound stay there if the others can mend the totals.

        Without `spread` few variables move, which keeps the next product with K cheap.
        """
        coef = np.array(coef, float)
        _core.make_feasible(self, spread, coef)
        return coef

    def duality_gap(self, coef: Vector, residual: Vector) -> float:
        """Primal less dual objective, for a solver's own use. A hard margin's model counts as scaled to feasibility."""
        return _core.duality_gap(self, coef, residual)


@dataclass(frozen=True, eq=False)
class ManyDuals(DualProblem):
    """Duals of one kind, one after another, on the rows of one Gram matrix. `totals` has a row for each."""

    blocks: Blocks = field(kw_only=True)  # type: ignore[misc]

    def by_variable(self, intercepts: Array) -> Any:
        return sum(np.where(self.group == g, self.blocks.each(intercepts[:, g]), 0.0) for g in range(self.groups))
