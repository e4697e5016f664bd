"""Terms that lie on more than one training row: on other points, on combinations of values of f, or on w itself.

Each such functional becomes one more row of the Gram matrix, so solvers see nothing new.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from svmqp._stored import Stored
from svmqp.arrays import Array, Data, Index, Vector, dense, mean_row_length, stacked
from svmqp.caching import cached_property
from svmqp.deadline import Deadline
from svmqp.errors import UnsupportedError
from svmqp.gram.combinations import combinations_gram
from svmqp.gram.derived import DerivedSpace
from svmqp.gram.features import FeatureGram
from svmqp.gram.matrix import Gram, KernelGram
from svmqp.gram.rows import compressed
from svmqp.gram.workspace import Workspace
from svmqp.kernels import Kernel
from svmqp.resources import over_budget
from svmqp.rounding import EXTENDED, EXTENDED_UNIT, MARGIN, TINY, UNIT, rounding

COPIES = 4  # of the functionals' features: as computed, stacked, as absolute values, and a solver's part of them
STACKED_COPIES, DOUBLES_A_FORM = 6, 60  # of X beside forms, and for a form's term, while a solver runs


@dataclass(frozen=True, eq=False)
class Functionals(Stored):
    """They are numbered in the order of these fields, after the training rows."""

    points: tuple[Data, ...]  # blocks of further rows
    combinations: Data  # CSR, with a column for each training row and point; a row is divided by its divisor
    divisors: Vector
    leftovers: Vector  # the sum of each combination that does not touch b, and 0 for the others
    forms: Data  # CSR, with a column for each feature

    @property
    def any(self) -> bool:
        return bool(self.points or self.combinations.shape[0] or self.forms.shape[0])


class FunctionalSpace(DerivedSpace):
    """A workspace whose rows are the training rows, the points, the combinations and the forms. X has the first two."""

    def __init__(self, training: Workspace, functionals: Functionals) -> None:
        base = training
        if functionals.points:
            base = Workspace(training.kernel, stacked([training.X, *functionals.points]))
        super().__init__(base)
        self._training, self.functionals = training, functionals
        stated = functionals.combinations
        weights = stated.data / np.repeat(functionals.divisors, np.diff(stated.indptr))
        self._combinations = sparse.csr_array((weights, stated.indices, stated.indptr), shape=stated.shape)
        self._first_form = self.X.shape[0] + stated.shape[0]

    @property
    def size(self) -> int:
        return self._first_form + self.functionals.forms.shape[0]

    @cached_property
    def index(self) -> Index:
        return np.append(self.base.index, self.base.rows.shape[0] + np.arange(self.size - self.X.shape[0]))

    def defect_bound(self, sharp: bool) -> Vector | None:
        """By Cauchy and Schwarz, (Σ_j M_ji·c_j)² ≤ Σ_j |M_ji| · Σ_j |M_ji|·c_j² at each point i."""
        if (bound := self.base.defect_bound(sharp)) is None:
            return None
        sizes = absolute(self.on_distinct)
        shared = MARGIN * bound * (1 + np.ones(sizes.shape[0]) @ sizes)
        return np.append(shared, sizes @ shared)

    def extended_scores(self, gram: KernelGram, rows: Index, coef: Vector, deadline: Deadline) -> tuple[Array, Vector]:
        raise TimeoutError("There is no extended precision for functionals.")

    def at_points(self, coef: Vector) -> Vector:
        count = self.X.shape[0]
        return (coef[:count] + coef[count : self._first_form].astype(EXTENDED) @ self._combinations).astype(float)

    def storing_error(self, coef: Vector) -> Vector:
        """Of `at_points`. Its sums are in `longdouble`, and a weight that was divided has rounded once."""
        count, M = self.X.shape[0], self._combinations
        sizes, is_divided = np.abs(coef[count : self._first_form]), self.functionals.divisors != 1
        terms, shares = np.abs(coef[:count]) + sizes @ absolute(M), np.bincount(M.indices, minlength=count)
        in_weights = (sizes * is_divided) @ absolute(M)
        return EXTENDED_UNIT * (shares + 1) * terms + UNIT * (np.abs(self.at_points(coef)) + in_weights)

    def reach_of(self, errors: Vector) -> Vector:
        """What these errors in the rows' coefficients can do to those of the points."""
        count = self.X.shape[0]
        return MARGIN * (errors[:count] + errors[count : self._first_form] @ absolute(self._combinations))

    def from_forms(self, coef: Vector) -> Vector | None:
        own = coef[self._first_form :]
        return own @ self.functionals.forms if own.any() else None

    @cached_property
    def on_distinct(self) -> Data:
        """The combinations with a column for each distinct point. Equal points keep an entry each."""
        M = self._combinations
        shape = M.shape[0], self.base.rows.shape[0]
        return sparse.csr_array((M.data.copy(), self.base.index[M.indices], M.indptr.copy()), shape=shape)

    def _build(self, centred: bool) -> Gram:
        base = self.base.gram(centred and self.is_explicit)
        if isinstance(base, KernelGram):
            return combinations_gram(base, self.on_distinct) if self.on_distinct.shape[0] else base
        return FunctionalFeatures(base.features, self.on_distinct, self.functionals, self.kernel)


class FunctionalFeatures(FeatureGram):
    """Z of the points, then MZ, then the forms.

    Where a combination touches b, that takes up the centre. Elsewhere its sum times the centre is put back. A product
    in a row of k entries passes through k + 3 roundings, the weight's and the centring's among them, and through those
    of the feature. Since MZ can cancel, these errors are bounded apart, by |M||Z|.
    """

    def __init__(self, base: FeatureGram, M: Data, functionals: Functionals, kernel: Kernel) -> None:
        lengths, forms = np.diff(M.indptr), functionals.forms
        entries = np.minimum(lengths * mean_row_length(base.Z), base.width).sum()
        if reason := over_budget(COPIES * entries):
            raise UnsupportedError(f"The features of {M.shape[0]:,} combinations of rows are refused: {reason}.")
        self.held = held_beside_forms(base.Z, forms.shape[0])
        combined = M @ base.Z
        if functionals.leftovers.any() and base.centre.any():
            combined = combined + sparse.csr_array(functionals.leftovers[:, None]) @ sparse.csr_array(base.centre[None])
        is_sparse = sparse.issparse(base.Z) or forms.shape[0] * base.width > base.Z.size + 2**14
        blocks = [base.Z, combined, forms] if forms.shape[0] else [base.Z, combined]
        parts = [compressed(part) if is_sparse else dense(part) for part in blocks]
        super().__init__(stacked(parts), base.centre, kernel)
        single = np.flatnonzero(np.diff(forms.indptr) == 1)
        single = single[forms.data[forms.indptr[single]] == 1]
        self.coordinates = np.full(self.size, -1)
        self.coordinates[base.size + M.shape[0] + single] = forms.indices[forms.indptr[single]]
        self._base, self._combined_rows = base, slice(base.size, base.size + M.shape[0])
        self._sizes, self._units = absolute(M), rounding(lengths + 3 + base.feature_roundings)
        sums = self._sizes @ np.ones(base.size)
        self._of_centre = UNIT * (base.feature_roundings * sums + 3 * np.abs(functionals.leftovers))

    @cached_property
    def magnitudes(self) -> Vector:
        return np.sqrt(self.diagonal + (1 + self.cost) * TINY) + self._row_errors

    @cached_property
    def _row_errors(self) -> Vector:
        return self._by_row(self._base.magnitudes, float(np.linalg.norm(self.centre)))

    def feature_errors(self, rows: Index) -> Vector:
        return super().feature_errors(rows) + self._row_errors[rows]

    def score_errors(self, w: Vector) -> Vector | float:
        if not self._sizes.nnz:
            return 0.0
        return self._by_row(self._base.absolute_scores(np.abs(w)), float(np.abs(self.centre) @ np.abs(w)))

    def combination_errors(self, coef: Vector) -> Vector | float:
        if not (sizes := np.abs(coef[self._combined_rows])).any():
            return 0.0
        in_rows = self._base.absolute_combination((self._units * sizes) @ self._sizes)
        return in_rows + float(self._of_centre @ sizes) * np.abs(self.centre)

    def _by_row(self, of_points: Vector, of_centre: float) -> Vector:
        errors = np.zeros(self.size)
        errors[self._combined_rows] = self._units * (self._sizes @ of_points) + self._of_centre * of_centre
        return errors


def held_beside_forms(X: Data, forms: int) -> int:
    """The bytes that the features and the terms of so many forms on w take."""
    return 8 * (STACKED_COPIES * X.size + DOUBLES_A_FORM * forms) if forms else 0


def absolute(M: Data) -> Data:
    """Entry by entry. SciPy's own would first add up the entries of equal points."""
    return sparse.csr_array((np.abs(M.data), M.indices.copy(), M.indptr.copy()), shape=M.shape)
