"""The training rows in the kernel's feature space: what every solve on the same X and kernel shares."""

from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from svmqp.arrays import EPS, Array, Data, Index, Vector, dense, squared_norms
from svmqp.errors import InvalidProblemError, UnsupportedError
from svmqp.kernels.evaluate import FUSED_FROM, is_flat, less_one, tiles
from svmqp.kernels.features import FeatureGram
from svmqp.kernels.functions import (
    EXPANSION_LIMIT,
    FEW_FEATURES,
    RBF,
    Custom,
    Kernel,
    Linear,
    Polynomial,
    Precomputed,
    Radial,
)
from svmqp.kernels.gram import ROUNDINGS, Gram, KernelGram
from svmqp.kernels.rows import (
    distinct_rows,
    explicit_features,
    monomial_count,
    movable_columns,
    shifted,
    typical_centre,
)
from svmqp.kernels.tiles import TILE_ROWS, BlasTiles, StoredTiles, Tiles
from svmqp.resources import memory_budget, over_budget

MOST_MONOMIALS = 512  # up to here a polynomial is solved as a linear problem, which keeps digits that K loses
DENSE_ABOVE = 0.5  # share of nonzeros from which a dense copy of sparse rows takes about the same memory


class Space:
    """Equal rows are one row of the Gram matrix; `index` gives each training row's place in it."""

    def __init__(self, kernel: Kernel, X: Data) -> None:
        self.kernel, self.X = kernel, X
        self._grams: dict[bool, Gram] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.kernel, self.X)

    @property
    def index(self) -> Index:
        return self._distinct[1]

    def gram(self, centred: bool) -> Gram:
        """Centring moves the origin of feature space, which changes only b where the coefficients sum to 0."""
        if centred not in self._grams:
            self._grams[centred] = self._build(centred)
        return self._grams[centred].fresh()

    def gram_around(self, row: int) -> Gram:
        """Explicit features with one training row at the origin."""
        features = self._features
        centre, columns = np.zeros(features.shape[1]), movable_columns(features)
        centre[columns] = dense(features[[self.index[row]]])[0, columns]
        return self._feature_gram(centre)

    @cached_property
    def is_explicit(self) -> bool:
        if isinstance(self.kernel, Polynomial) and self.kernel.coef0 >= 0:
            count = monomial_count(self.kernel, self.X.shape[1])
            return count <= MOST_MONOMIALS and 16 * count * self.X.shape[0] <= memory_budget() / 4
        return isinstance(self.kernel, Linear)

    @cached_property
    def _distinct(self) -> tuple[Data, Index]:
        if isinstance(self.kernel, Precomputed):
            return dense(self.X), np.arange(self.X.shape[0])
        X = self.X
        if (
            sparse.issparse(X)
            and X.nnz >= DENSE_ABOVE * X.shape[0] * X.shape[1]
            and not isinstance(self.kernel, Custom)
        ):
            X = X.toarray()
        kept, index = distinct_rows(X)
        return (X if len(kept) == len(index) else X[kept]), index

    @cached_property
    def _features(self) -> Data:
        return explicit_features(self.kernel, self._distinct[0])

    def _feature_gram(self, centre: Vector) -> Gram:
        return FeatureGram(shifted(self._features, centre), centre, getattr(self.kernel, "degree", 0))

    def _build(self, centred: bool) -> Gram:
        kernel, X = self.kernel, self._distinct[0]
        if self.is_explicit:
            return self._feature_gram(typical_centre(self._features) if centred else np.zeros(self._features.shape[1]))
        if isinstance(kernel, Precomputed):
            return KernelGram.stored(X)
        if centred and is_flat(kernel, X):
            return _anchored(kernel, X)
        if centred:
            return self.gram(False)
        source = _stored_if_small(tiles(kernel, X, X), memory_budget() / 32 if isinstance(kernel, Custom) else 0)
        build = partial(KernelGram, source, origin=(kernel, X))
        if isinstance(kernel, Radial):
            expands = X.shape[1] > FEW_FEATURES if source.expands is None else source.expands
            reach = kernel.gamma * squared_norms(X).max() if isinstance(kernel, RBF) and expands else 0.0
            return build(np.ones(X.shape[0]), roundings=ROUNDINGS + 2 * min(reach, EXPANSION_LIMIT))
        if isinstance(kernel, Polynomial):
            norms = kernel.gamma * squared_norms(X)
            diagonal, largest = ((norms + constant) ** kernel.degree for constant in (kernel.coef0, abs(kernel.coef0)))
            return build(diagonal, np.sqrt(largest), roundings=ROUNDINGS * kernel.degree)
        parts = np.array_split(np.arange(X.shape[0]), -(-X.shape[0] // TILE_ROWS))
        diagonal = np.concatenate([np.diagonal(source.block(part, part)) for part in parts])
        return build(diagonal, None if kernel.convex else np.ones(len(diagonal)), convex=kernel.convex)

    def check_semidefinite(self, precision: float) -> None:
        """Refuse a kernel whose matrix is not symmetric and semidefinite to the `precision` that it came in."""
        kernel = self.kernel
        if getattr(kernel, "assume_psd", True) or (isinstance(kernel, Polynomial) and kernel.coef0 >= 0):
            return
        n = self._distinct[0].shape[0]
        if reason := over_budget(2 * n * n):
            raise UnsupportedError(
                f"The kernel cannot be checked for semidefiniteness: {reason}. If it is known to be, pass "
                "assume_psd=True to it; for a function, use Custom(function, assume_psd=True)."
            )
        K = self.gram(False).block(np.arange(n), np.arange(n))
        if isinstance(kernel, Custom) and np.array_equal(K, K.astype(np.float32)):
            precision = float(np.finfo(np.float32).eps) if (K % 1).any() else precision
        _check_matrix(K, precision)


def _check_matrix(K: Array, precision: float) -> None:
    # Entries off by `precision` move an eigenvalue by up to n times as much. The factor covers a kernel that
    # expands distances, as most do.
    entry_error = (4 if precision > EPS else 256) * precision * max(K.max(), -K.min())
    skew = K - K.T
    i, j = np.unravel_index(np.argmax(skew), K.shape)
    if skew[i, j] > 4 * entry_error:
        raise InvalidProblemError(
            f"The kernel is not symmetric: K[{i}, {j}] = {K[i, j]:.6g} but K[{j}, {i}] = {K[j, i]:.6g}."
        )
    K[np.diag_indices_from(K)] += len(K) * entry_error + np.finfo(float).tiny
    if failed := lapack.dpotrf(K.T, overwrite_a=True, clean=False)[1]:
        raise InvalidProblemError(
            f"The kernel is not positive semidefinite: its matrix on the first {failed} distinct rows has a negative "
            "eigenvalue, so no duality gap can certify a fit. Use a kernel such as RBF, or clip the eigenvalues."
        )


def _stored_if_small(source: Tiles, entries: float) -> Tiles:
    n = source.shape[0]
    return StoredTiles(source.block(np.arange(n), np.arange(n))) if n * n < max(FUSED_FROM, entries) else source


def _anchored(kernel: Kernel, X: Data) -> Gram:
    """⟨φ(x) − φ(a), φ(x') − φ(a)⟩ for the first row a. It has the digits of K − 1 and, unlike that, is semidefinite."""
    anchor = less_one(kernel, X, X[:1])[:, 0]

    def evaluate(A: Data, B: Data) -> Array:
        return less_one(kernel, A, B) - less_one(kernel, A, X[:1]) - less_one(kernel, X[:1], B)

    magnitudes = np.full(len(anchor), np.sqrt(-6 * anchor.min()))  # the three terms, by the triangle inequality
    return KernelGram(_stored_if_small(BlasTiles(evaluate, X, X), 0), -2 * anchor, magnitudes, anchor=anchor)


def cholesky_features(gram: Gram, rows: Index) -> Array:
    """L with LLᵀ = K[rows, rows] to rounding, and as few columns as the numerical rank."""
    K = gram.block(rows, rows)
    factor, pivots, rank, _ = lapack.dpstrf(K.T, lower=True, overwrite_a=True)
    L = np.zeros((len(rows), max(rank, 1)))
    L[pivots - 1, :rank] = np.tril(factor[:, :rank])
    return L
