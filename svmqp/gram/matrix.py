"""The Gram matrix of the training rows, with the rounding of every product."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from svmqp.arrays import EPS, Array, Data, Index, PerDual, Vector, dot, sums_by
from svmqp.blocks import ONE, Blocks
from svmqp.caching import cached_property
from svmqp.gram.evaluators import KernelEvaluator, StoredEvaluator
from svmqp.gram.tiles import TileEvaluator
from svmqp.kernels import Kernel, Precomputed
from svmqp.resources import memory_budget
from svmqp.rounding import MARGIN, TINY, UNIT, rounding

# The solvers' estimate of a score's rounding, in units of ε·Σ|terms|. In a long sum the errors mostly cancel, so this
# is what is typical. It sets their tolerances; a bound rests on the worst case instead.
ROUNDINGS = 4.0
STORED_SHARE = 1 / 4  # of the memory budget, for a whole matrix in float64
SHARED_BATCH = 256  # columns of several products at once; a longer sum would need a larger allowance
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
    is_local = False  # its rows are in compact order, and each has large values with only a few others
    held = 0  # bytes of the memory budget that a solver must leave to it
    columns: Any = None  # float32 values that a solver has kept, for the next solve with this very object
    solves = 0  # by the method for small duals, with this very object
    REMEMBERED: ClassVar[tuple[str, ...]] = "columns", "solves"
    origin: tuple[Kernel, Data] | None = None  # the kernel and rows that give K, for a solver that evaluates its own

    @property
    def features(self) -> Any:
        """The matrix itself if it is a `FeatureGram`, which knows a Z with K = ZZᵀ; else None."""
        return None

    @property
    @abstractmethod
    def matrix(self) -> Array | None:
        """K, if it is stored."""

    @property
    @abstractmethod
    def tiles(self) -> TileEvaluator | None:
        """The core's tiles, if they give K."""

    @abstractmethod
    def store(self, K: Array | None = None) -> None:
        """Keep the whole matrix, with this very object. One that is given must have the matrix's own values."""

    @abstractmethod
    def recipe(self) -> dict[str, Any]:
        """Plain data that gives the same values: see recipes.py."""

    @abstractmethod
    def blockwise(self, rows: Index, blocks: Blocks) -> Any:
        """The products of many duals, whose terms are on these rows."""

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

    def fresh(self) -> Self:
        """The same matrix with no memory of earlier solves, so that a result does not depend on what ran before."""
        other = object.__new__(type(self))
        vars(other).update({name: kept for name, kept in vars(self).items() if name not in self.REMEMBERED})
        return other

    @cached_property
    def everything(self) -> Index:
        return np.arange(self.size)


class Product(NamedTuple):
    """K @ coef. Entry i is typically off by typical_error·m_i, and at most by in_entries·e_i + in_sums·m_i."""

    coef: Vector
    values: Vector
    typical_error: PerDual
    in_entries: PerDual
    in_sums: PerDual

    def with_bound(self, magnitudes: Vector, errors: Vector, blocks: Blocks) -> tuple[Vector, Vector, Vector]:
        error = blocks.each(self.in_entries) * errors + blocks.each(self.in_sums) * magnitudes
        return self.values, error, blocks.each(self.typical_error) * magnitudes


class KernelGram(Gram):
    """K from an evaluator, with each value within u·e_i·e_j for the `errors` e.

    The last float64 product is remembered. A search, its polishing and its certificate multiply vectors that differ
    in few entries, and a path multiplies multiples of one, so each pays only for the entries that changed.

    Where values are dear and a solve turns out to need many of them, all are computed once and stored. They belong to
    this very object, so they are freed when the solve ends.
    """

    REMEMBERED = *Gram.REMEMBERED, "_stored", "_stepped", "last"
    last: Product | None = None
    _stored: StoredEvaluator | None = None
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
        is_local: bool = False,
        origin: tuple[Kernel, Data] | None = None,
        recipe: dict[str, Any] | None = None,
    ) -> None:
        self.evaluator, self.diagonal, self.convex, self.origin = evaluator, diagonal, convex, origin
        self.size, self.is_local, self._recipe = len(diagonal), is_local, recipe
        self.magnitudes = np.sqrt(np.abs(diagonal) + TINY) if magnitudes is None else magnitudes
        self.errors = self.magnitudes if errors is None else errors
        self.anchor = anchor  # K(x, a) − 1, if feature space is centred on the row a
        self._unit = roundings * EPS

    @classmethod
    def stored(cls, K: Array) -> "KernelGram":
        return cls(StoredEvaluator(K), np.diagonal(K).copy())

    @property
    def roundings(self) -> float:
        """Those of a typical entry."""
        return self._unit / EPS

    @property
    def cost(self) -> float:  # type: ignore[override]
        return self._source.cost

    def recipe(self) -> dict[str, Any]:
        kernel, rows = self.origin or (Precomputed(), self.matrix)
        return self._recipe or {"kernel": kernel, "rows": rows}

    def part(self, rows: Index, K: Array) -> "KernelGram":
        """K[rows, rows], from those of this matrix's own values."""
        scales = self.diagonal[rows], self.magnitudes[rows], self.errors[rows]
        return KernelGram(StoredEvaluator(K), *scales, roundings=self.roundings, convex=self.convex)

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
                self.store()

    def expect_use(self, cols: Index) -> None:
        if len(cols) >= STORE_FOR_ONE_USE * self.size and self._can_store():
            self.store()

    def _can_store(self) -> bool:
        has_room = 8 * self.size**2 <= STORED_SHARE * memory_budget()
        return self._stored is None and self.evaluator.is_worth_storing and has_room

    def store(self, K: Array | None = None) -> None:
        self.columns = None
        self._stored = StoredEvaluator(self.evaluator.block(self.everything, self.everything) if K is None else K)

    @property
    def matrix(self) -> Array | None:
        return self._source.K if isinstance(self._source, StoredEvaluator) else None

    @property
    def tiles(self) -> TileEvaluator | None:
        return self.evaluator if isinstance(self.evaluator, TileEvaluator) else None

    @property
    def _source(self) -> KernelEvaluator:
        return self.evaluator if self._stored is None else self._stored

    def matvec_with_error(self, coef: Vector) -> tuple[Vector, Vector]:
        product = self._product(coef)
        return product.values, product.typical_error * self.magnitudes

    def matvec_with_bound(self, coef: Vector) -> tuple[Vector, Vector, Vector]:
        """K @ coef, a bound on the error of each entry, and the estimate that `matvec_with_error` gives."""
        return self._product(coef).with_bound(self.magnitudes, self.errors, ONE)

    def blockwise(self, rows: Index, blocks: Blocks) -> "KernelBlocks":
        anchor = None if self.anchor is None else self.anchor[rows]
        return KernelBlocks(self._source, rows, blocks, self.magnitudes[rows], self.errors[rows], anchor, self._unit)

    def _product(self, coef: Vector) -> Product:
        if self.last is not None and np.array_equal(self.last.coef, coef):
            return self.last
        change, (_, values, typical_error, in_entries, in_sums) = self._nearest_start(coef)
        cols = np.flatnonzero(change)
        if len(cols):
            self.expect_use(cols)
            values = values + self._source.product(self.everything, cols, change[cols])
            more = self._errors_of(change, len(cols))
            typical_error, in_entries, in_sums = typical_error + more[0], in_entries + more[1], in_sums + more[2]
        self.last = Product(coef.copy(), values, typical_error, in_entries, in_sums)
        return self.last

    def products(self, coefs: Array, lasts: list[Product | None]) -> list[Product]:
        """That with each row of `coefs`, after its own last one. They share their kernel values.

        Within a batch of columns the order of the sum is the BLAS's, and a term meets at most each other term.
        """
        starts = []
        for coef, self.last in zip(coefs, lasts, strict=True):
            starts.append(self._nearest_start(coef))
        changes = np.transpose([change for change, _ in starts])
        cols, added, longest = np.flatnonzero(changes.any(axis=1)), np.zeros(changes.shape), np.zeros(len(coefs))
        for batch in (batches := np.array_split(cols, len(cols) // SHARED_BATCH + 1)):
            added += self.evaluator.product(self.everything, batch, changes[batch])
            longest = np.maximum(longest, np.count_nonzero(changes[batch], axis=0))
        found = []
        for k, (change, (coef, values, *errors)) in enumerate(starts):
            more = _product_errors(longest[k] + len(batches), change, self.magnitudes, self.errors, self._unit, ONE)
            found.append(Product(coef.copy(), values + added[:, k], *np.add(errors, more).tolist()))
        return found

    def _errors_of(self, coef: Vector, count: int) -> tuple[float, float, float]:
        return _product_errors(self._source.sum_roundings(count), coef, self.magnitudes, self.errors, self._unit, ONE)

    def remember(self, rows: Index, coef: Vector, scores: Vector, most_on_a_row: int) -> None:
        """A product that a solver has summed as a stored matrix does, over terms that cover all the rows."""
        values, roundings = np.empty(self.size), StoredEvaluator.sum_roundings(np.count_nonzero(coef))
        values[rows] = scores
        scales = self.magnitudes[rows], self.errors[rows]
        errors = _product_errors(roundings + most_on_a_row - 1, coef, *scales, self._unit, ONE)
        self.last = Product(sums_by(rows, coef, self.size), values, *errors)

    def inherit(self, other: "KernelGram", theirs: Index, ours: Index) -> None:
        """Remember the last product of a matrix of the same kernel, whose rows `theirs` are `ours` here."""
        if other.last is None or not other.last.coef[theirs].any():
            return
        kept, coef, values = np.zeros(other.size), np.zeros(self.size), np.empty(self.size)
        kept[theirs] = coef[ours] = other.last.coef[theirs]
        old, cols = other._product(kept), np.flatnonzero(coef)
        values[ours] = old.values[theirs]
        if len(new := np.setdiff1d(self.everything, ours, assume_unique=True)):
            values[new] = self._source.product(new, cols, coef[cols])
        # Its errors are in units of the other matrix's e and m, which may be larger than ours.
        in_e = MARGIN * float((other.errors[theirs] / self.errors[ours]).max())
        in_m = MARGIN * float((other.magnitudes[theirs] / self.magnitudes[ours]).max())
        inherited = old.typical_error * in_m, old.in_entries * in_e, old.in_sums * in_m
        if np.isfinite(inherited).all():
            self.last = Product(coef, values, *np.maximum(inherited, self._errors_of(coef, len(cols))).tolist())

    def _nearest_start(self, coef: Vector) -> tuple[Vector, Product]:
        """What is left to multiply, and the product to add it to, whose error stays within thrice a fresh one."""
        best, last = (coef, Product(coef, np.zeros(self.size), 0.0, 0.0, 0.0)), self.last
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


@dataclass(eq=False)
class KernelBlocks:
    """The block-diagonal matrix of many duals. Its row t is the row `rows[t]` of a `KernelGram`."""

    source: KernelEvaluator
    rows: Index
    blocks: Blocks
    magnitudes: Vector
    errors: Vector
    anchor: Vector | None
    typical_unit: float
    last: Product | None = None

    def matvec_with_bound(self, coef: Vector) -> tuple[Vector, Vector, Vector]:
        if self.last is None or not np.array_equal(self.last.coef, coef):
            self.last = self._product(coef, self.source.block_products(self.rows, self.blocks, coef), self.source)
        return self.last.with_bound(self.magnitudes, self.errors, self.blocks)

    def remember(self, coef: Vector, scores: Vector) -> None:
        """A product that a solver has summed as a stored matrix does."""
        self.last = self._product(coef, scores, StoredEvaluator)

    def _product(self, coef: Vector, values: Vector, source: KernelEvaluator | type[StoredEvaluator]) -> Product:
        roundings, scales = source.sum_roundings(self.blocks.count(coef)), (self.magnitudes, self.errors)
        return Product(coef, values, *_product_errors(roundings, coef, *scales, self.typical_unit, self.blocks))


def _product_errors(
    roundings: PerDual, coef: Vector, magnitudes: Vector, errors: Vector, typical: float, blocks: Blocks
) -> tuple[PerDual, PerDual, PerDual]:
    """Those of a `Product` that is computed afresh, in which a term passes through so many roundings."""
    sizes = np.abs(coef)
    mass = blocks.dot(sizes, magnitudes)
    return typical * mass, UNIT * blocks.dot(sizes, errors), rounding(roundings) * mass
