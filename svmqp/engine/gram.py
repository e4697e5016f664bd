"""The Gram matrix of the training rows, with the rounding of every product."""

import copy
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from svmqp.arrays import EPS, Array, Data, Index, Vector, dot
from svmqp.engine.evaluators import KernelEvaluator, StoredEvaluator
from svmqp.kernels import Kernel
from svmqp.rounding import MARGIN, TINY, UNIT, rounding

# The solvers' estimate of a score's rounding, in units of ε·Σ|terms|. In a long sum the errors mostly cancel, so this
# is what is typical. It sets their tolerances; a bound rests on the worst case instead.
ROUNDINGS = 4.0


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
    """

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

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_magnitudes" in state:  # an earlier pickle, which only solvers multiply with
            magnitudes = state.pop("_magnitudes")
            state |= {"magnitudes": magnitudes, "errors": magnitudes, "anchor": state.pop("_anchor"), "_last": None}
            state["evaluator"] = state.pop("tiles")
        self.__dict__.update(state)

    @classmethod
    def stored(cls, K: Array) -> "KernelGram":
        return cls(StoredEvaluator(K), np.diagonal(K).copy())

    def fresh(self) -> Self:
        other = copy.copy(self)
        other._last = None
        return other

    def part(self, rows: Index, evaluator: KernelEvaluator) -> "KernelGram":
        """K[rows, rows] of an uncentred matrix, read from `evaluator` that hold this matrix's own values."""
        scales = self.diagonal[rows], self.magnitudes[rows], self.errors[rows]
        return KernelGram(evaluator, *scales, roundings=self._unit / EPS, convex=self.convex)

    def block(self, rows: Index, cols: Index, dtype: Any = np.float64) -> Array:
        return self.evaluator.block(rows, cols, dtype)

    def block_matvec(self, rows: Index, cols: Index, coef: Vector, dtype: Any = np.float64) -> Vector:
        return self.evaluator.product(rows, cols, coef, dtype)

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
            values = values + self.evaluator.product(self._everything, cols, change[cols])
            mass = self._mass(change)
            typical_error += self._unit * mass
            in_entries += UNIT * dot(np.abs(change), self.errors)
            in_sums += rounding(self.evaluator.sum_roundings(len(cols))) * mass
        self._last = Product(coef.copy(), values, typical_error, in_entries, in_sums)
        return self._last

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
