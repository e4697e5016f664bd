"""The Gram matrix of the training rows, with the rounding of every product."""

import copy
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from svmqp.arrays import EPS, Array, Data, Index, Vector, dot
from svmqp.engine.evaluators import KernelEvaluator, LargeStoredEvaluator, StoredEvaluator
from svmqp.kernels import Kernel
from svmqp.resources import memory_budget
from svmqp.rounding import MARGIN, TINY, UNIT, rounding

# The solvers' estimate of a score's rounding, in units of ε·Σ|terms|. In a long sum the errors mostly cancel, so this
# is what is typical. It sets their tolerances; a bound rests on the worst case instead.
ROUNDINGS = 4.0
STORED_SHARE = 1 / 4  # of the memory budget, for a whole matrix in float64
# Shares of the columns. A solver that has moved so many will multiply by them several times more, and the whole matrix
# takes about the time that it keeps back for the first of those products. One product alone needs half to pay for it.
STORE_AFTER_STEPS, STORE_FOR_ONE_USE = 1 / 4, 1 / 2


class Gram(ABC):
    """A symmetric matrix K of inner products between `size` rows."""

    size: int
    diagonal: Vector
    magnitudes: Vector  # m with |K_ij| ≤ m_i·m_j
    cost: float  # multiply-adds for one entry
    convex: bool = True
    columns: Any = None  # float32 values that a solver has kept, for the next solve with this very object
    origin: tuple[Kernel, Data] | None = None  # the kernel and rows that give K, for a solver that evaluates its own

    @property
    def features(self) -> Any:
        """The matrix itself if it is a `FeatureGram`, which knows a Z with K = ZZᵀ; else None."""
        return None

    @property
    def is_stored(self) -> bool:
        return False

    @abstractmethod
    def block(self, rows: Index, cols: Index, dtype: Any = np.float64) -> Array:
        """K[rows, cols], as a new array."""

    @abstractmethod
    def block_matvec(self, rows: Index, cols: Index, coef: Vector, dtype: Any = np.float64) -> Vector:
        """K[rows, cols] @ coef."""

    @abstractmethod
    def matvec_with_error(self, coef: Vector) -> tuple[Vector, Vector]:
        """K @ coef in float64, and an estimate of the rounding of each entry."""

    def matvec(self, coef: Vector) -> Vector:
        """K @ coef."""
        return self.matvec_with_error(coef)[0]

    def symmetric_matvec(self, rows: Index, coef: Vector, dtype: Any = np.float64) -> Vector:
        """K[rows, rows] @ coef, perhaps from half of its entries."""
        return self.block_matvec(rows, rows, coef, dtype)

    def expect_steps(self, cols: Index) -> None:  # noqa: B027  most matrices have no use for the hint
        """A solver is about to move the coefficients of these columns."""

    def expect_use(self, cols: Index) -> None:  # noqa: B027
        """These distinct columns are about to be read in float64, or to be a solver's whole subproblem."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"columns": None}

    def fresh(self) -> Self:
        """The same matrix with no memory of earlier products, so that a result does not depend on what ran before."""
        return self


class Product(NamedTuple):
    """K @ coef. Entry i is typically off by typical_error·m_i, and at most by in_entries·e_i + in_sums·m_i."""

    coef: Vector
    values: Vector
    typical_error: float
    in_entries: float
    in_sums: float


class KernelGram(Gram):
    """K from an evaluator, with each value within u·e_i·e_j for the `errors` e.

    The last float64 product is remembered. A search, its polishing and its certificate multiply vectors that differ
    in few entries, and a path multiplies multiples of one, so each pays only for the entries that changed.

    Where values are dear and a solve turns out to need many of them, all are computed once and stored. They belong to
    this very object, so they are freed when the solve ends.
    """

    _stored: KernelEvaluator | None = None
    _stepped: Array | None = None  # whether a solver has moved each column

    def __init__(
        self,
        evaluator: KernelEvaluator,
        diagonal: Vector,
        magnitudes: Vector | None = None,
        errors: Vector | None = None,
        *,
        roundings: float = ROUNDINGS,
        anchor: Vector | None = None,
        convex: bool = True,
        origin: tuple[Kernel, Data] | None = None,
    ) -> None:
        self.evaluator, self.diagonal, self.convex, self.origin = evaluator, diagonal, convex, origin
        self.size, self.cost = len(diagonal), evaluator.cost
        self.magnitudes = np.sqrt(np.abs(diagonal) + TINY) if magnitudes is None else magnitudes
        self.errors = self.magnitudes if errors is None else errors
        self.anchor = anchor  # K(x, a) − 1, if feature space is centred on the row a
        self._unit = roundings * EPS
        self._last: Product | None = None

    def __getstate__(self) -> dict[str, Any]:
        """A copy, and so `fresh`, leaves the stored values behind as a pickle does."""
        return super().__getstate__() | {"_stored": None, "_stepped": None, "cost": self.evaluator.cost}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_magnitudes" in state:  # an earlier pickle, which only solvers multiply with
            magnitudes = state.pop("_magnitudes")
            state |= {"magnitudes": magnitudes, "errors": magnitudes, "anchor": state.pop("_anchor"), "_last": None}
            state["evaluator"] = state.pop("tiles")
        self.__dict__.update(state)

    @classmethod
    def stored(cls, K: Array) -> "KernelGram":
        return cls(StoredEvaluator(K), np.diagonal(K).copy())

    @property
    def roundings(self) -> float:
        """Those of a typical entry."""
        return self._unit / EPS

    def fresh(self) -> Self:
        other = copy.copy(self)
        other._last = None
        return other

    def part(self, rows: Index, evaluator: KernelEvaluator) -> "KernelGram":
        """K[rows, rows] of an uncentred matrix, read from `evaluator` that hold this matrix's own values."""
        scales = self.diagonal[rows], self.magnitudes[rows], self.errors[rows]
        return KernelGram(evaluator, *scales, roundings=self.roundings, convex=self.convex)

    def block(self, rows: Index, cols: Index, dtype: Any = np.float64) -> Array:
        return self._source.block(rows, cols, dtype)

    def block_matvec(self, rows: Index, cols: Index, coef: Vector, dtype: Any = np.float64) -> Vector:
        return self._source.product(rows, cols, coef, dtype)

    def symmetric_matvec(self, rows: Index, coef: Vector, dtype: Any = np.float64) -> Vector:
        return self._source.symmetric_product(rows, coef, dtype)

    def expect_steps(self, cols: Index) -> None:
        if self._can_store():
            self._stepped = np.zeros(self.size, bool) if self._stepped is None else self._stepped
            self._stepped[cols] = True
            if np.count_nonzero(self._stepped) >= STORE_AFTER_STEPS * self.size:
                self._store()

    def expect_use(self, cols: Index) -> None:
        if len(cols) >= STORE_FOR_ONE_USE * self.size and self._can_store():
            self._store()

    def _can_store(self) -> bool:
        has_room = 8 * self.size**2 <= STORED_SHARE * memory_budget()
        return self._stored is None and self.evaluator.is_worth_storing and has_room

    def _store(self) -> None:
        self.columns = None
        self._stored = LargeStoredEvaluator(self.evaluator.block(self._everything, self._everything))
        self.cost = self._stored.cost

    @property
    def is_stored(self) -> bool:
        return isinstance(self._source, StoredEvaluator)

    @property
    def _source(self) -> KernelEvaluator:
        return self.evaluator if self._stored is None else self._stored

    def matvec_with_error(self, coef: Vector) -> tuple[Vector, Vector]:
        product = self._product(coef)
        return product.values, product.typical_error * self.magnitudes

    def matvec_with_bound(self, coef: Vector) -> tuple[Vector, Vector, Vector]:
        """K @ coef, a bound on the error of each entry, and the estimate that `matvec_with_error` gives."""
        product = self._product(coef)
        error = product.in_entries * self.errors + product.in_sums * self.magnitudes
        return product.values, error, product.typical_error * self.magnitudes

    def _product(self, coef: Vector) -> Product:
        if self._last is not None and np.array_equal(self._last.coef, coef):
            return self._last
        change, (_, values, typical_error, in_entries, in_sums) = self._nearest_start(coef)
        cols = np.flatnonzero(change)
        if len(cols):
            self.expect_use(cols)
            values = values + self._source.product(self._everything, cols, change[cols])
            more = self._errors_of(change, len(cols))
            typical_error, in_entries, in_sums = typical_error + more[0], in_entries + more[1], in_sums + more[2]
        self._last = Product(coef.copy(), values, typical_error, in_entries, in_sums)
        return self._last

    def _errors_of(self, coef: Vector, count: int) -> tuple[float, float, float]:
        """Those of a `Product` that is computed afresh, from so many columns."""
        mass = self._mass(coef)
        in_sums = rounding(self._source.sum_roundings(count)) * mass
        return self._unit * mass, UNIT * dot(np.abs(coef), self.errors), in_sums

    def inherit(self, other: "KernelGram", theirs: Index, ours: Index) -> None:
        """Remember the last product of a matrix of the same kernel, whose rows `theirs` are these rows here."""
        if other._last is None or not other._last.coef[theirs].any():
            return
        kept, coef, values = np.zeros(other.size), np.zeros(self.size), np.empty(self.size)
        kept[theirs] = coef[ours] = other._last.coef[theirs]
        old, cols = copy.copy(other)._product(kept), np.flatnonzero(coef)
        values[ours] = old.values[theirs]
        if len(new := np.setdiff1d(self._everything, ours, assume_unique=True)):
            values[new] = self._source.product(new, cols, coef[cols])
        # Its errors are in units of the other matrix's e and m, which may be larger than ours.
        in_e = MARGIN * float((other.errors[theirs] / self.errors[ours]).max())
        in_m = MARGIN * float((other.magnitudes[theirs] / self.magnitudes[ours]).max())
        inherited = old.typical_error * in_m, old.in_entries * in_e, old.in_sums * in_m
        if np.isfinite(inherited).all():
            self._last = Product(coef, values, *np.maximum(inherited, self._errors_of(coef, len(cols))).tolist())

    def _nearest_start(self, coef: Vector) -> tuple[Vector, Product]:
        """What is left to multiply, and the product to add it to, whose error stays within thrice a fresh one."""
        best, last = (coef, Product(coef, np.zeros(self.size), 0.0, 0.0, 0.0)), self._last
        if last is None or not last.coef.any() or not coef.any():
            return best
        mass = self._mass(coef)
        for ratio in (1.0, np.abs(coef).max() / np.abs(last.coef).max()):
            change = coef - ratio * last.coef
            slight = np.abs(change) <= 2 * EPS * np.abs(coef)
            dropped = self._mass(change * slight)
            change[slight] = 0
            typical_error, left = ratio * last.typical_error + dropped + EPS * mass / 4, self._mass(change)
            cheaper = np.count_nonzero(change) < np.count_nonzero(best[0])
            if cheaper and typical_error + self._unit * left <= 3 * self._unit * mass:
                # `change` rounds, and so does the final sum. A ratio rounds the old coefficients and values too.
                in_sums = ratio * last.in_sums + dropped * MARGIN + rounding(1 if ratio == 1 else 3) * (mass + left)
                best = change, Product(coef, ratio * last.values, typical_error, ratio * last.in_entries, in_sums)
        return best

    def _mass(self, coef: Vector) -> float:
        return dot(np.abs(coef), self.magnitudes)

    @cached_property
    def _everything(self) -> Index:
        return np.arange(self.size)
