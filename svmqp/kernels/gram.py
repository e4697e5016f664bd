"""The Gram matrix of the training rows, with a bound on the rounding of every product."""

import copy
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, Self

import numpy as np

from svmqp.arrays import EPS, Array, Data, Index, Vector
from svmqp.kernels.functions import Kernel
from svmqp.kernels.tiles import StoredTiles, Tiles

# A sum of products errs by at most about ε·Σ|terms| for each rounding that a term passes through. A term passes
# through a few (the entry, the product, a blocked sum), and in a long sum their errors mostly cancel.
ROUNDINGS = 4.0


class Gram(ABC):
    """A symmetric matrix K of inner products between `size` rows."""

    size: int
    diagonal: Vector
    cost: float  # multiply-adds for one entry
    convex: bool = True
    origin: tuple[Kernel, Data] | None = None  # the kernel and rows that give K, for a solver that evaluates its own

    @abstractmethod
    def block(self, rows: Index, cols: Index, dtype: Any = np.float64) -> Array:
        """K[rows, cols], as a new array."""

    @abstractmethod
    def product(self, rows: Index, cols: Index, coef: Vector, dtype: Any = np.float64) -> Vector:
        """K[rows, cols] @ coef."""

    @abstractmethod
    def scores(self, coef: Vector) -> tuple[Vector, Vector]:
        """K @ coef in float64, and a bound on the rounding of each entry."""

    def times(self, coef: Vector) -> Vector:
        """K @ coef."""
        return self.scores(coef)[0]

    @abstractmethod
    def offset(self, coef: Vector) -> float:
        """What centring took from every score."""

    def fresh(self) -> Self:
        """The same matrix with no memory of earlier products, so that a result does not depend on what ran before."""
        return self


class KernelGram(Gram):
    """K from tiles, with |K_ij| ≤ m_i·m_j for the `magnitudes` m.

    The last float64 product is remembered. A search, its polishing and its certificate multiply vectors that differ
    in few entries, and a path multiplies multiples of one, so each pays only for the entries that changed.
    """

    def __init__(
        self,
        tiles: Tiles,
        diagonal: Vector,
        magnitudes: Vector | None = None,
        *,
        roundings: float = ROUNDINGS,
        anchor: Vector | None = None,
        convex: bool = True,
        origin: tuple[Kernel, Data] | None = None,
    ) -> None:
        self.tiles, self.diagonal, self.convex, self.origin = tiles, diagonal, convex, origin
        self.size, self.cost = len(diagonal), tiles.cost
        self._magnitudes = np.sqrt(np.abs(diagonal)) if magnitudes is None else magnitudes
        self._unit = roundings * EPS
        self._anchor = anchor
        self._last: tuple[Vector, Vector, float] | None = None

    @classmethod
    def stored(cls, K: Array) -> "KernelGram":
        return cls(StoredTiles(K), np.diagonal(K).copy())

    def fresh(self) -> Self:
        twin = copy.copy(self)
        twin._last = None
        return twin

    def part(self, rows: Index, tiles: Tiles) -> "KernelGram":
        """K[rows, rows] of an uncentred matrix, read from `tiles` that hold this matrix's own values."""
        magnitudes = self._magnitudes[rows]
        return KernelGram(tiles, self.diagonal[rows], magnitudes, roundings=self._unit / EPS, convex=self.convex)

    def block(self, rows: Index, cols: Index, dtype: Any = np.float64) -> Array:
        return self.tiles.block(rows, cols, dtype)

    def product(self, rows: Index, cols: Index, coef: Vector, dtype: Any = np.float64) -> Vector:
        return self.tiles.product(rows, cols, coef, dtype)

    def offset(self, coef: Vector) -> float:
        return 0.0 if self._anchor is None else float(self._anchor @ coef)

    def scores(self, coef: Vector) -> tuple[Vector, Vector]:
        change, values, error = self._nearest_start(coef)
        cols = np.flatnonzero(change)
        if len(cols):
            values = values + self.tiles.product(self._everything, cols, change[cols])
            error += self._unit * self._mass(change)
        self._last = coef.copy(), values, error
        return values, error * self._magnitudes

    def _nearest_start(self, coef: Vector) -> tuple[Vector, Vector, float]:
        """What is left to multiply, the scores to add it to, and their error, which stays within thrice a fresh one."""
        best = coef, np.zeros(self.size), 0.0
        if self._last is None or not self._last[0].any():
            return best
        old, values, error = self._last
        if np.array_equal(old, coef):
            return np.zeros(self.size), values, error
        afresh = self._unit * self._mass(coef)
        for ratio in (1.0, np.abs(coef).max() / np.abs(old).max()):
            change = coef - ratio * old
            slight = np.abs(change) <= 2 * EPS * np.abs(coef)
            carried = ratio * error + self._mass(change * slight) + EPS * self._mass(coef) / 4
            change[slight] = 0
            cheaper = np.count_nonzero(change) < np.count_nonzero(best[0])
            if cheaper and carried + self._unit * self._mass(change) <= 3 * afresh:
                best = change, ratio * values, carried
        return best

    def _mass(self, coef: Vector) -> float:
        return float(np.einsum("i,i", np.abs(coef), self._magnitudes))

    @cached_property
    def _everything(self) -> Index:
        return np.arange(self.size)
