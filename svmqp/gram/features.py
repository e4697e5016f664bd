"""A Gram matrix ZZᵀ whose factor is known. Products go through w = Zᵀc, and nothing n × n is formed."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from svmqp import _core
from svmqp.arrays import (
    EPS,
    Array,
    Data,
    Index,
    PerDual,
    Vector,
    dense,
    exact_sum,
    frozen,
    longest_row,
    squared_norms,
    sums_by,
)
from svmqp.blocks import ONE, Blocks
from svmqp.caching import cached_property
from svmqp.gram.evaluate import uncentred_evaluator
from svmqp.gram.evaluators import KernelEvaluator
from svmqp.gram.inverted import InvertedProducts
from svmqp.gram.matrix import ROUNDINGS, Gram
from svmqp.gram.rows import column_sizes, without_empty_columns
from svmqp.gram.tiles import TileEvaluator
from svmqp.kernels import Kernel, Linear
from svmqp.kernels.distances import core_rows
from svmqp.kernels.monomials import feature_roundings
from svmqp.resources import serial_blas
from svmqp.rounding import TINY, UNIT

CHUNK = 2**17  # values at a time, so that temporaries stay in the cache
CANCELLATION = 1e3  # Σ|terms| / |sum| beyond which a sum is redone exactly
DEEP_CANCELLATION = 1e8  # beyond which a longer sum is compensated, so that w = 0 can be told from its rounding
EXACT_UP_TO = 10**5  # terms; a few milliseconds
BY_BLAS_FROM = 2**27  # multiply-adds for a whole matrix
SPARSE_CROSS = 0.02  # share of nonzeros under which SciPy's sparse product beats BLAS on densified chunks
VERY_WIDE = 4096  # features, whose panel in the core's tiles no longer fits the cache


class FeatureGram(Gram):
    """Z = φ(X) − centre, for the features of a linear or polynomial kernel.

    The last product of each kind is remembered, since polishing and the certificate ask for the same ones in turn.
    """

    REMEMBERED = *Gram.REMEMBERED, "_stored", "_combined", "_projected"
    coordinates: Index | None = None  # for each row that is one coordinate of w, its number; and −1 for the others
    _stored: Array | None = None
    _combined: tuple[Vector, tuple[Vector, Vector, float]] | None = None
    _projected: tuple[Vector, tuple[Vector, Vector]] | None = None

    def __init__(self, Z: Data, centre: Vector | None = None, kernel: Kernel | None = None) -> None:
        self.Z, self.size, self.width = Z, Z.shape[0], Z.shape[1]
        self.centre = np.zeros(self.width) if centre is None else centre
        self.diagonal, self.origin = squared_norms(Z), (Linear(), Z)
        self.cost = Z.size / max(self.size, 1)
        self.row_length, self.feature_roundings = longest_row(Z), feature_roundings(kernel or Linear())
        traits = (kernel or Linear()).traits
        typical = 0 if traits.is_linear else traits.formula.degree  # in φ itself, so not centred away
        self._unit = (ROUNDINGS + typical) * EPS
        self._off_centre = typical * EPS * np.abs(self.centre)

    @cached_property
    def magnitudes(self) -> Vector:
        return np.sqrt(self.diagonal + (1 + self.cost) * TINY)

    @cached_property
    def column_sizes(self) -> Vector:
        """The largest entry of each column, among the rows that are no coordinate."""
        if self.coordinates is None:
            return column_sizes(self.Z)
        return column_sizes(self.Z[np.flatnonzero(self.coordinates < 0)])

    @property
    def features(self) -> Self:
        return self

    def recipe(self) -> dict[str, Any]:
        return {"features": self.Z, "centre": self.centre}

    def compact(self, rows: Index | None = None) -> "FeatureGram":
        """K or K[rows, rows] for a solver, without the columns of a very sparse Z that these rows leave empty."""
        Z = self.Z if rows is None else self.Z[rows]
        if self.is_very_sparse and not (self.feature_roundings or self.centre.any()):
            compact, columns = without_empty_columns(Z)
            if columns is not None:
                return FeatureGram(compact)
        return self if rows is None else FeatureGram(Z)

    @property
    def matrix(self) -> Array | None:
        return self._stored

    @property
    def tiles(self) -> TileEvaluator | None:
        return self._evaluator if not self.is_very_sparse and isinstance(self._evaluator, TileEvaluator) else None

    def store(self, K: Array | None = None) -> None:
        """It only steers, since every bound goes through w."""
        if K is None and self.tiles and self.size**2 * self.width < BY_BLAS_FROM:
            K = self.tiles.block(self.everything, self.everything)
        elif K is None:
            with serial_blas:
                K = self.block(self.everything, self.everything)
        self._stored = K

    @cached_property
    def core_rows(self) -> _core.Rows:
        """A sparse row's features must rise."""
        is_sorted = not sparse.issparse(self.Z) or self.Z.has_canonical_format
        return core_rows(self.Z if is_sorted else self.Z.tocoo().tocsr())

    def blockwise(self, rows: Index, blocks: Blocks) -> "FeatureBlocks":
        return FeatureBlocks(self, rows, blocks)

    def block(self, rows: Index, cols: Index, dtype: Any = np.float64) -> Array:
        if self.is_very_sparse:
            return self._inverted.block(rows, cols).astype(dtype, copy=False)
        if sparse.issparse(self.Z):
            return self._evaluator.block(rows, cols, dtype)
        return (self.Z[rows] @ self.Z[cols].T).astype(dtype, copy=False)

    def block_matvec(self, rows: Index, cols: Index, coef: Vector, dtype: Any = np.float64) -> Vector:
        return (self.Z @ (coef @ self.Z[cols]))[rows]

    def matvec(self, coef: Vector) -> Vector:
        return self.Z @ (self._transposed @ coef)

    def matvec_with_error(self, coef: Vector) -> tuple[Vector, Vector]:
        w, error = self.weight_vector(coef)
        return self.Z @ w, self.absolute_scores(self._unit * np.abs(w) + error)

    def scores(self, w: Vector) -> tuple[Vector, Vector]:
        """Zw, and an estimate of the rounding of each entry."""
        scores, terms = self.scores_and_terms(w)
        return scores, self.typical_error(w, terms)

    def typical_error(self, w: Array, terms: Vector, blocks: Blocks = ONE) -> Vector:
        if not self.feature_roundings:
            return self._unit * terms
        return self._unit * terms + blocks.each(np.einsum("...j,j", np.abs(w), self._off_centre))

    def scores_and_terms(self, w: Vector) -> tuple[Vector, Vector]:
        """Zw and |Z||w|"""
        last = self._projected
        if last is None or not np.array_equal(last[0], w):
            last = self._projected = w.copy(), self._whole.scores_and_terms(w)
        return last[1]

    def score_errors(self, w: Vector) -> Vector | float:
        """Of Zw, from entries of Z that are sums. Those of a kernel's own features are not."""
        return 0.0

    def combination_errors(self, coef: Vector) -> Vector | float:
        """The same of Zᵀc."""
        return 0.0

    def feature_errors(self, rows: Index) -> Vector:
        """How far each of these rows may be from its exact features."""
        in_features = self.feature_roundings * (self.magnitudes[rows] + np.linalg.norm(self.centre))
        return UNIT * (self.magnitudes[rows] + in_features)

    def weight_vector(self, coef: Vector) -> tuple[Vector, Vector]:
        """w = Zᵀc, and an estimate of the error of each entry."""
        w, terms, _ = self.combination(coef)
        return w, self._unit * terms + self._off_centre * np.abs(coef).sum()

    def combination(self, coef: Vector) -> tuple[Vector, Vector, float]:
        """Zᵀc, |Z|ᵀ|c|, and the roundings of the sum, which is redone with more care where it cancels."""
        last = self._combined
        if last is None or not np.array_equal(last[0], coef):
            last = self._combined = coef.copy(), self._combination(coef)
        w, terms, roundings = last[1]
        return w.copy(), terms, roundings

    def _combination(self, coef: Vector) -> tuple[Vector, Vector, float]:
        w, terms, count = self._whole.combination(coef)
        if terms.max() > CANCELLATION * np.abs(w).max() and count * self.width <= EXACT_UP_TO:
            used = np.flatnonzero(coef)
            if (exact := _exact_combination(dense(self.Z[used]), coef[used])) is not None:
                return exact, terms, 1
        elif terms.max() > DEEP_CANCELLATION * np.abs(w).max():
            return self.compensated_combination(coef, terms)
        return w, terms, count

    def compensated_combination(self, coef: Vector, terms: Vector) -> tuple[Vector, Vector, float]:
        """The products and the result round, and the remainders add as in `compensated_sums_by`."""
        return _compensated_combination(self.Z, coef, terms), terms, 2 + 8 * UNIT * float(np.count_nonzero(coef)) ** 2

    def absolute_combination(self, c: Vector) -> Vector:
        """|Z|ᵀc, for c ≥ 0"""
        return self._whole.combination(c)[1]

    def absolute_scores(self, v: Vector) -> Vector:
        """|Z| v, for v ≥ 0"""
        return self._whole.scores_and_terms(v)[1]

    @property
    def _whole(self) -> "FeatureBlocks":
        return FeatureBlocks(self, self.everything, ONE)

    @cached_property
    def _transposed(self) -> Data:
        """SciPy takes as long to make this view as to multiply by a few hundred rows."""
        return self.Z.T

    @property
    def is_very_sparse(self) -> bool:
        return sparse.issparse(self.Z) and self.width >= VERY_WIDE and self.cost < SPARSE_CROSS * self.width

    @cached_property
    def _inverted(self) -> InvertedProducts:
        return InvertedProducts(self.Z, self.core_rows)

    @cached_property
    def _evaluator(self) -> KernelEvaluator:
        return uncentred_evaluator(Linear(), self.Z, self.Z)


@dataclass(frozen=True, eq=False)
class FeatureBlocks:
    """Plain products with the rows `rows` of Z, in which each block has its own w."""

    gram: FeatureGram
    rows: Index
    blocks: Blocks

    @property
    def row_length(self) -> int:
        return self.gram.row_length

    def scores_and_terms(self, w: Array) -> tuple[Vector, Vector]:
        """Zw and |Z||w|"""
        scores, terms = np.empty(len(self.rows)), np.empty(len(self.rows))
        _core.projections(self.gram.core_rows, self.rows, self.blocks.starts_in(len(self.rows)), w, scores, terms)
        return frozen(scores), frozen(terms)

    def combination(self, coef: Vector) -> tuple[Array, Array, PerDual]:
        """Zᵀc, |Z|ᵀ|c|, and the roundings of the sum."""
        w, terms = (np.zeros((*self.blocks.shape, self.gram.width)) for _ in range(2))
        _core.combinations(self.gram.core_rows, self.rows, self.blocks.starts_in(len(self.rows)), coef, w, terms)
        return w, terms, self.blocks.count(coef)


def weighted_cross(Z: Data, weights: Vector) -> Array:
    """Zᵀ diag(weights) Z for weights ≥ 0, in O(n·d²) time and O(d²) memory."""
    roots = np.sqrt(weights)
    if sparse.issparse(Z):
        Z = sparse.csr_array((Z.data * np.repeat(roots, np.diff(Z.indptr)), Z.indices, Z.indptr), shape=Z.shape)
        if Z.nnz < SPARSE_CROSS * Z.shape[0] * Z.shape[1]:
            return (Z.T @ Z).toarray()
    out = np.zeros((Z.shape[1], Z.shape[1]))
    for part in _chunks(Z):
        chunk = Z[part].toarray() if sparse.issparse(Z) else Z[part] * roots[part, None]
        out += chunk.T @ chunk
    return out


def _chunks(Z: Data) -> list[slice]:
    step = max(CHUNK // Z.shape[1], Z.shape[1])
    return [slice(start, start + step) for start in range(0, Z.shape[0], step)]


def _exact_combination(Z: Array, coef: Vector) -> Vector | None:
    """Zᵀc, correctly rounded: halves of 26 bits multiply exactly, which gives each product's error (Dekker, 1971)."""
    columns = np.ascontiguousarray(Z.T)
    (z_high, z_low), (c_high, c_low), products = _halves(columns), _halves(coef), columns * coef
    errors = z_high * c_high - products + z_high * c_low + z_low * c_high + z_low * c_low
    if not np.isfinite(errors).all():
        return None
    return np.array([exact_sum(np.concatenate(pair)) for pair in zip(products, errors, strict=True)])


def _compensated_combination(Z: Data, coef: Vector, terms: Vector) -> Vector:
    """Zᵀc with only the products rounded. On a grid as coarse as ε·`terms` they add exactly, and little is left."""
    grid = np.ldexp(2.0, np.frexp(terms)[1])
    if sparse.issparse(Z):
        products, grid = Z.data * np.repeat(coef, np.diff(Z.indptr)), grid[Z.indices]
        coarse = (products + grid) - grid
        return sums_by(Z.indices, coarse, Z.shape[1]) + sums_by(Z.indices, products - coarse, Z.shape[1])
    sums = np.zeros((2, Z.shape[1]))
    for part in _chunks(Z):
        products = Z[part] * coef[part, None]
        coarse = (products + grid) - grid
        sums += coarse.sum(axis=0), (products - coarse).sum(axis=0)
    return sums[0] + sums[1]


def _halves(values: Array) -> tuple[Array, Array]:
    spread = values * (2.0**27 + 1)
    high = spread - (spread - values)
    return high, values - high
