"""The training rows in the kernel's feature space: what every solve on the same X and kernel shares."""

import math
from functools import partial

import numpy as np
from scipy import sparse

from svmqp.arrays import Array, Data, Index, Vector, dense, squared_norms
from svmqp.caching import cached_property
from svmqp.deadline import Deadline
from svmqp.errors import UnsupportedError
from svmqp.gram.anchored import anchored_gram
from svmqp.gram.combined import combined_gram
from svmqp.gram.evaluate import evaluator, is_nearly_constant, is_worth_ordering, uncentred_evaluator
from svmqp.gram.evaluators import TILE_ROWS, KernelEvaluator, StoredEvaluator
from svmqp.gram.extended import ExtendedKernel, extended_product
from svmqp.gram.features import FeatureGram
from svmqp.gram.local import compact_order, is_local
from svmqp.gram.matrix import ROUNDINGS, Gram, KernelGram
from svmqp.gram.rows import distinct_rows, row_as_centre, shifted, sparse_below, typical_centre, without_empty_columns
from svmqp.kernels.accuracy import centred_errors, polynomial_errors, radial_errors
from svmqp.kernels.base import Combination, Kernel
from svmqp.kernels.definiteness import Defect, defect_of, require_symmetric, sharpened_bound, symmetric_part
from svmqp.kernels.functions import EXPANSION_LIMIT, FEW_FEATURES
from svmqp.kernels.monomials import explicit_features, monomial_count
from svmqp.kernels.traits import INNER, SQUARES
from svmqp.resources import memory_budget, over_budget
from svmqp.rounding import ELEMENTARY, EXTENDED, EXTENDED_UNIT, TINY, UNIT, rounding

MOST_MONOMIALS = 512  # up to here a polynomial is solved as a linear problem, which keeps digits that K loses
SPARSE_BELOW, SPARSE_FROM = 0.1, 2**18  # the share, and the values, with which dense features are faster as sparse
STORED_UP_TO = 2**18  # values that NumPy computes in a millisecond
DENSE_ABOVE = 0.5  # share of nonzeros from which a dense copy of sparse rows takes about the same memory


class Workspace:
    """Equal rows are one row of the Gram matrix; `index` gives each training row's place in it. For local tiles
    the rows are in compact order, and otherwise in that of X.

    `check` overrules the kernel's `assume_psd`, for a kernel that is not semidefinite by a theorem.
    """

    columns: Index | None = None  # in a `compact` workspace, the column of X that each of those of `rows` is

    def __init__(self, kernel: Kernel, X: Data, check: bool | None = None) -> None:
        self.kernel, self.X = kernel, X
        in_doubt = kernel.convex and not kernel.traits.is_semidefinite
        self.is_checked = in_doubt and (not kernel.assume_psd if check is None else check)
        self.is_promised = in_doubt and not self.is_checked
        if self.is_checked and kernel.indefinite == "stationary" and not kernel.traits.is_opaque:
            self.is_checked = not over_budget(2 * X.shape[0] ** 2)  # a formula can be fitted without its whole matrix
        self._grams: dict[tuple[bool, float], Gram] = {}

    @classmethod
    def of_distinct(cls, kernel: Kernel, X: Data) -> "Workspace":
        """With each row as a row of the Gram matrix, and no check of the kernel."""
        workspace = cls(kernel, X, check=False)
        workspace._distinct = X, np.arange(X.shape[0])
        return workspace

    @cached_property
    def compact(self) -> "Workspace":
        """For solving. Its `rows`, and so its w, lack the columns of a sparse X that are empty, if most are."""
        if not sparse.issparse(self.X) or not (self.kernel.traits.is_linear or self.kernel.traits.is_radial):
            return self
        X, columns = without_empty_columns(self.X)
        if columns is None:
            return self
        other = Workspace(self.kernel, self.X)
        other.columns, other._distinct = columns, _distinct_rows(X, self.kernel)
        return other

    def part(self, rows: Index, distinct: Index, values: Data, gram: Gram) -> "Workspace":
        """Of these training rows, on an uncentred Gram matrix of their `distinct` rows, which have these `values`."""
        other, places = Workspace(self.kernel, self.X[rows]), np.empty(self.rows.shape[0], np.intp)
        places[distinct] = np.arange(len(distinct))
        other.columns, other._distinct = self.columns, (values, places[self.index[rows]])
        other.compact, other._grams = other, {(False, memory_budget()): gram}
        return other

    @property
    def size(self) -> int:
        """The rows that a term can lie on."""
        return int(self.X.shape[0])

    @property
    def index(self) -> Index:
        return self._distinct[1]

    @property
    def rows(self) -> Data:
        """The distinct rows, in the order of the Gram matrix."""
        return self._distinct[0]

    def at_points(self, coef: Vector) -> Vector:
        """From a coefficient for each of its rows to one for each row of X."""
        return coef

    def from_forms(self, coef: Vector) -> Vector | None:
        """The part of w that those leave out, if there is one."""
        return None

    def gram(self, centred: bool) -> Gram:
        """Centring moves the origin of feature space, which changes only b where the coefficients sum to 0."""
        key = centred, memory_budget()  # the budget decides how the matrix is held
        if (gram := self._grams.get(key)) is None:
            gram = self._build(centred)
            self._grams = {other: kept for other, kept in self._grams.items() if other[1] == key[1]} | {key: gram}
        return gram.fresh()

    def tiled_gram(self) -> KernelGram:
        """The uncentred matrix of a kernel with a formula, from tiles even where matrix products would be faster."""
        return self._evaluated_gram(uncentred_evaluator(self.kernel, self.rows, self.rows))

    def gram_around(self, row: int) -> Gram:
        """Explicit features with one training row at the origin."""
        return self._feature_gram(row_as_centre(self._features, self.index[row]))

    @property
    def is_explicit(self) -> bool:
        """Whether the Gram matrix is a `FeatureGram`."""
        if self.kernel.traits.is_linear or not self.kernel.traits.has_monomials:
            return self.kernel.traits.is_linear
        count = monomial_count(self.kernel, self.X.shape[1])
        return count <= MOST_MONOMIALS and 16 * count * self.X.shape[0] <= memory_budget() / 4

    @cached_property
    def _distinct(self) -> tuple[Data, Index]:
        if self.kernel.traits.takes_gram:
            return dense(self.X), np.arange(self.X.shape[0])
        return _distinct_rows(self.X, self.kernel)

    @cached_property
    def _features(self) -> Data:
        return explicit_features(self.kernel, self._distinct[0])

    def _feature_gram(self, centre: Vector) -> Gram:
        Z = shifted(self._features, centre)
        return FeatureGram(sparse_below(Z, SPARSE_BELOW) if Z.size >= SPARSE_FROM else Z, centre, self.kernel)

    def _build(self, centred: bool) -> Gram:
        kernel, X = self.kernel, self._distinct[0]
        if self.is_explicit:
            return self._feature_gram(typical_centre(self._features) if centred else np.zeros(self._features.shape[1]))
        if centred and is_nearly_constant(kernel, X):
            return anchored_gram(kernel, X)
        if centred:
            return self.gram(False)
        return self.gram_of_values()

    def gram_of_values(self) -> KernelGram:
        """The uncentred matrix, even where the kernel has explicit features."""
        kernel, X = self.kernel, self.rows
        if kernel.traits.takes_gram or self.is_checked:
            return self._stored_gram()
        if isinstance(kernel, Combination) and not kernel.traits.is_opaque:
            return combined_gram(kernel, X, [Workspace.of_distinct(part, X).gram_of_values() for part in kernel.parts])
        return self._evaluated_gram(evaluator(kernel, X, X))

    def _evaluated_gram(self, made: KernelEvaluator) -> KernelGram:
        kernel, X = self.kernel, self.rows
        source, n = made, X.shape[0]
        if kernel.traits.formula.pairing is None and n * n < (
            memory_budget() / 32 if kernel.traits.is_opaque else STORED_UP_TO
        ):
            source = StoredEvaluator(made.block(np.arange(n), np.arange(n)))
        build = partial(KernelGram, source, origin=(kernel, X))
        pairing, gamma, degree, coef0 = formula = kernel.traits.formula
        if made.reaches is not None:
            roundings = ROUNDINGS + 2 * min(made.reaches.max(), EXPANSION_LIMIT)
            return build(np.ones(X.shape[0]), *centred_errors(formula, X.shape[1], made.reaches), roundings=roundings)
        if kernel.traits.is_radial:
            expands = pairing == SQUARES and (X.shape[1] > FEW_FEATURES if made.expands is None else made.expands)
            reach = gamma * squared_norms(X).max() if expands else 0.0
            roundings = ROUNDINGS + 2 * min(reach, EXPANSION_LIMIT)
            errors, local = (
                radial_errors(formula, X, expands, made.skipped),
                is_worth_ordering(kernel, X) and is_local(made),
            )
            return build(np.ones(X.shape[0]), *errors, roundings=roundings, is_local=local)
        if pairing == INNER:
            diagonal = (gamma * squared_norms(X) + coef0) ** degree
            return build(diagonal, *polynomial_errors(formula, X), roundings=ROUNDINGS * degree, convex=self.is_convex)
        parts = np.array_split(np.arange(X.shape[0]), -(-X.shape[0] // TILE_ROWS))
        diagonal = np.concatenate([np.diagonal(source.block(part, part)) for part in parts])
        magnitudes = np.sqrt(np.abs(diagonal) + TINY) if kernel.convex else np.ones(len(diagonal))
        return build(diagonal, magnitudes, math.sqrt(ELEMENTARY) * magnitudes, convex=kernel.convex)

    @property
    def is_convex(self) -> bool:
        """Whether a theorem, a promise or the check has the kernel semidefinite on these rows."""
        is_known = self.kernel.traits.is_semidefinite or self.is_promised
        return self.kernel.convex and (is_known or self.defect is not None)

    @cached_property
    def defect(self) -> Defect | None:
        """How far the matrix may be from semidefinite, if it is checked and may be. `defect_of` refuses others."""
        return defect_of(self.matrix, self.kernel.indefinite) if self.is_checked else None

    def defect_bound(self, sharp: bool) -> Vector | None:
        """δ such that K + diag(δ) is semidefinite, or None if K itself is."""
        if self.defect is None:
            return None
        bound = self._sharp_defect if sharp else self.defect.bound
        if not self.kernel.traits.is_opaque:  # errors within u·e_i·e_j are outweighed by the diagonal n·u·e²
            bound = bound + rounding(len(bound)) * polynomial_errors(self.kernel.traits.formula, self.rows)[1] ** 2
        return bound if bound.any() else None

    @cached_property
    def _sharp_defect(self) -> Vector:
        assert self.defect is not None
        return sharpened_bound(self.matrix, self.defect, self.matrix is not self.rows)

    @cached_property
    def matrix(self) -> Array:
        """The whole matrix. What is checked is also what is solved, even if a function's values vary by rounding."""
        X, n = self.rows, self.rows.shape[0]
        if not self.is_checked:
            return X
        if reason := over_budget(2 * n * n):
            raise UnsupportedError(
                f"The kernel cannot be checked for semidefiniteness: {reason}. If it is known to be, pass "
                "assume_psd=True to it; for a function, use Custom(function, assume_psd=True)."
            )
        K = X if self.kernel.traits.takes_gram else evaluator(self.kernel, X, X).block(np.arange(n), np.arange(n))
        if (symmetric := symmetric_part(K)) is not K:
            require_symmetric(K)
        return symmetric

    def given_block(self, rows: Index) -> Array:
        """Of a user's matrix or function, with the values as they came."""
        X = self.rows
        return X[np.ix_(rows, rows)] if self.kernel.traits.takes_gram else self.gram(False).block(rows, rows)

    def _stored_gram(self) -> KernelGram:
        """Taking the symmetric part rounds once. A function may round otherwise when it is called again."""
        kernel, K = self.kernel, self.matrix
        diagonal = np.diagonal(K).copy()
        if not kernel.traits.is_opaque:
            magnitudes, errors = polynomial_errors(kernel.traits.formula, self.rows)
        else:
            sizes = np.abs(diagonal + (self.defect.bound if self.defect else 0.0))
            magnitudes = np.sqrt((sizes if self.is_convex else np.maximum(K.max(axis=1), -K.min(axis=1))) + TINY)
            errors = magnitudes * math.sqrt(1 if kernel.traits.takes_gram else ELEMENTARY)
        origin = None if kernel.traits.takes_gram else (kernel, self.rows)
        return KernelGram(StoredEvaluator(K), diagonal, magnitudes, errors, convex=self.is_convex, origin=origin)

    def extended_scores(self, gram: KernelGram, rows: Index, coef: Vector, deadline: Deadline) -> tuple[Array, Vector]:
        """K[rows] @ coef and a bound on its error, of K − 1 if `gram` is anchored. Too much is a `TimeoutError`."""
        kernel, X = self.kernel, self.rows
        if kernel.traits.formula.pairing is None:  # the stored values are all there is
            values, error = extended_product(gram.block, rows, coef, 1, deadline)
            return values, error + UNIT * gram.errors[rows] * (np.abs(coef) @ gram.errors)
        source = ExtendedKernel(kernel.traits.formula, X, minus_one=gram.anchor is not None)
        try:
            values, error = extended_product(source.block, rows, coef, source.width, deadline)
        except TimeoutError:
            if gram.evaluator.reaches is None or deadline.expired():
                raise
            # Differences in float64 still have a bound several times smaller than that of matrix products.
            values, error, _ = self.tiled_gram().matvec_with_bound(coef)
            return values[rows].astype(EXTENDED), error[rows]
        in_entries = EXTENDED_UNIT * source.roundings * (np.abs(coef) @ gram.magnitudes)
        return values, error + in_entries * gram.magnitudes[rows]


def _distinct_rows(X: Data, kernel: Kernel) -> tuple[Data, Index]:
    if sparse.issparse(X) and X.nnz >= DENSE_ABOVE * X.shape[0] * X.shape[1] and not kernel.traits.is_opaque:
        X = X.toarray()
    kept, index = distinct_rows(X)
    X = X if len(kept) == len(index) else X[kept]
    if not is_worth_ordering(kernel, X):
        return X, index
    order = compact_order(dense(X))
    return X[order], np.argsort(order)[index]


def cholesky_features(gram: Gram, rows: Index, least_pivot: float = 0.0) -> Array:
    """L with LLᵀ = K[rows, rows] to the rounding of each row, and as few columns as the numerical rank."""
    from scipy.linalg import lapack

    K, diagonal = gram.block(rows, rows), gram.diagonal[rows]
    roots = np.ldexp(1.0, np.frexp(np.where(diagonal > 0, diagonal, diagonal.max()))[1] // 2)
    K /= roots
    K /= roots[:, None]
    factor, pivots, rank, _ = lapack.dpstrf(K.T, lower=True, overwrite_a=True, tol=least_pivot or -1.0)
    L = np.zeros((len(rows), max(rank, 1)))
    L[pivots - 1, :rank] = np.tril(factor[:, :rank])
    L *= roots[:, None]
    return L
