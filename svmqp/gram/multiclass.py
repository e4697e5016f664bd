"""The Gram matrix of a problem with all classes in one, where w is w_1, …, w_K end to end.

Its row i·K + k stands for f_y(x_i) − f_k(x_i), where y is the class of training row i. So it is 0 for k = y, and an
entry is a kernel value times −2, −1, 0, 1 or 2.
"""

from typing import Any, Self

import numpy as np
from scipy import sparse

from svmqp.arrays import Array, Data, Index, Vector, sums_by
from svmqp.caching import cached_property
from svmqp.gram.derived import DerivedSpace
from svmqp.gram.evaluators import KernelEvaluator
from svmqp.gram.matrix import Gram, KernelGram, Product
from svmqp.gram.rows import compressed
from svmqp.gram.workspace import Workspace
from svmqp.rounding import MARGIN


class ClassSpace(DerivedSpace):
    """A workspace with a row for each training row and class. `codes` number the classes of the training rows."""

    def __init__(self, base: Workspace, codes: Index, count: int) -> None:
        super().__init__(base)
        self.codes, self.count, self.columns = codes, count, base.columns

    @property
    def size(self) -> int:
        return len(self.codes) * self.count

    @cached_property
    def index(self) -> Index:
        return np.arange(self.size)

    def defect_bound(self, sharp: bool) -> Vector | None:
        """The K − 1 terms of a row change its coefficients by (Σc)² + Σc² ≤ K·Σc² in all, and equal rows add up."""
        if (bound := self.base.defect_bound(sharp)) is None:
            return None
        by_row = MARGIN * self.count * (bound * np.bincount(self.base.index))[self.base.index]
        return (by_row[:, None] * (np.arange(self.count) != self.codes[:, None])).ravel()

    def at_points(self, coef: Vector) -> Vector:
        """The coefficient of each training row in each f_k, row after row."""
        return class_coefficients(coef.reshape(-1, self.count), self.codes).ravel()

    def _build(self, centred: bool) -> Gram:
        return ClassGram(self.base.gram(False), self.base.index, self.codes, self.count)


def class_coefficients(alpha: Array, codes: Index) -> Array:
    """−α_k in each other class's f, and Σα in the row's own. What α has at the own class is no multiplier."""
    coef, own = 0.0 - alpha, (np.arange(len(codes)), codes)
    coef[own] = 0
    coef[own] = 0.0 - coef.sum(axis=1)
    return coef


def class_products(plus: tuple[Index, Index], minus: tuple[Index, Index]) -> Array:
    """The inner products between two lists of vectors e_plus − e_minus."""

    def same(down: Index, across: Index) -> Array:
        return (down[:, None] == across).view(np.int8)

    return same(*plus) + same(*minus) - same(plus[0], minus[1]) - same(minus[0], plus[1])


class ClassGram(KernelGram):
    """`index` gives each training row's place in the `base` matrix. No bound rests on its own products."""

    def __init__(self, base: Gram, index: Index, codes: Index, count: int) -> None:
        self.base, self.index, self.codes, self.count = base, index, codes, count
        self._products, self._class = dict[int, Product | None](), -1
        is_other = np.arange(count) != codes[:, None]
        diagonal, magnitudes = ((values[index, None] * is_other).ravel() for values in (base.diagonal, base.magnitudes))
        source = _ClassEvaluator(base.fresh(), index, codes, count)
        super().__init__(source, 2 * diagonal, MARGIN * 2**0.5 * magnitudes, convex=base.convex)

    def fresh(self) -> Self:
        other = super().fresh()
        other.base, other._products, other._class = self.base.fresh(), {}, -1
        return other

    def turn_to(self, k: int) -> None:
        """The base matrix remembers its last product. Let that be the last for this class."""
        if isinstance(self.base, KernelGram):
            self._products[self._class] = self.base.last
            self.base.last, self._class = self._products.get(k), k

    def values(self, coefs: Array) -> tuple[Array, Array]:
        """Each f_k at the rows of the base matrix, and an estimate of its rounding. Both are classes × rows."""
        if isinstance(self.base, KernelGram) and self.base.matrix is None and not self.base.is_local:
            self.turn_to(-1)
            lasts = [self._products.get(k) for k in range(self.count)]
            self._products = dict(enumerate(self.base.products(coefs, lasts)))
        found = []
        for k, coef in enumerate(coefs):
            self.turn_to(k)
            found.append(self.base.matvec_with_error(coef))
        values, errors = np.array(found).swapaxes(0, 1)
        return values, errors

    def recipe(self) -> dict[str, Any]:
        return {"base": self.base.recipe(), "classes": (self.index, self.codes, self.count)}

    def features_of(self, rows: Index) -> Data:
        """Where the base matrix has explicit features. Each has twice the entries of its training row."""
        points, others = np.divmod(rows, self.count)
        Z, width = compressed(self.base.features.Z[self.index[points]]), self.base.features.width

        def placed(classes: Index) -> Data:
            columns = Z.indices + np.repeat(classes * width, np.diff(Z.indptr))
            return sparse.csr_array((Z.data, columns, Z.indptr), (len(rows), self.count * width))

        return placed(self.codes[points]) - placed(others)


class _ClassEvaluator(KernelEvaluator):
    def __init__(self, base: Gram, index: Index, codes: Index, count: int) -> None:
        self._base, self._index, self._codes, self._count = base, index, codes, count
        self.shape, self.cost = (len(codes) * count,) * 2, base.cost + 4

    def block(self, rows: Index, cols: Index, dtype: Any = np.float64) -> Array:
        (down, minus), (across, also_minus) = np.divmod(rows, self._count), np.divmod(cols, self._count)
        (left, i), (right, j) = (np.unique(self._index[points], return_inverse=True) for points in (down, across))
        out = self._base.block(left, right, dtype).take(i, axis=0).take(j, axis=1)
        out *= class_products((self._codes[down], self._codes[across]), (minus, also_minus))
        return out

    def product(self, rows: Index, cols: Index, coef: Array, dtype: Any = np.float64) -> Array:
        alpha = sums_by(cols, coef, self.shape[0]).reshape(-1, self._count)
        columns = (sums_by(self._index, own, self._base.size) for own in class_coefficients(alpha, self._codes).T)
        values, (points, others) = np.array([self._base.matvec(own) for own in columns]), np.divmod(rows, self._count)
        return values[self._codes[points], self._index[points]] - values[others, self._index[points]]
