"""A proof that the Hessian of a dual curves by at least a given amount, from one shifted Cholesky factor.

The factor is made a panel of columns at a time. A row of a panel that is nearly 0 is dropped, and what was dropped is
taken off the diagonal, as in Ajiz and Jennings (1984) but with the other sign. For the dropped entries E and their
absolute row sums D, a factor that completes gives H − shift·I = LLᵀ + (D + E) to rounding, and by Gershgorin's theorem
D + E is semidefinite. Under a narrow kernel, with similar rows side by side, most of the factor is dropped.
"""

import math

import numpy as np
from scipy.linalg import blas, lapack

from svmqp.arrays import Array, Index, Vector
from svmqp.dual.problem import DualProblem
from svmqp.resources import over_budget
from svmqp.rounding import MARGIN, cholesky_rounding
from svmqp.solvers.hessian import Hessian
from svmqp.solvers.preconditioner import clusters

PANEL = 512  # columns, which bring BLAS to its full speed; Ctrl-C lands between two products
PANEL_COPIES = 4  # beside the factor: the panel, its absolute values, an update, and the rows that are kept
DROP_FROM = 4096  # variables; fewer are factored whole in a quarter of a second
NEGLIGIBLE = 1e-3  # of the diagonal: the sum of a row that is dropped. On magic04 ten times as much fails.


def curves_by(dual: DualProblem, roots: Vector, least: float) -> bool:
    """True only if H / (roots·rootsᵀ), as computed, has no eigenvalue below `least`. Its diagonal must be about 1."""
    # Twice, for the two more terms in each diagonal entry and the reciprocals of the pivots.
    shift = MARGIN * least + 2 * cholesky_rounding(dual.size)
    if not shift < 1:
        return False
    if dual.size >= DROP_FROM and dual.gram.features is None:
        order = np.concatenate(clusters(Hessian(dual)))
        factor = _ShiftedCholesky(dual.part(order), roots[order], shift, NEGLIGIBLE)
        if (completes := factor.completes()) or not factor.has_dropped:
            return completes
        del factor
    return _ShiftedCholesky(dual, roots, shift, -math.inf).completes()


class _ShiftedCholesky:
    """Left-looking. Of each panel of L it keeps the rows below the diagonal block that were not dropped."""

    def __init__(self, dual: DualProblem, roots: Vector, shift: float, negligible: float) -> None:
        self._dual, self._roots, self._shift, self._negligible = dual, roots, shift, negligible
        self._panels: list[tuple[Index, Array]] = []
        self._dropped = np.zeros(dual.size)  # D
        self.has_dropped = False

    def completes(self) -> bool:
        size = self._dual.size
        for first in range(0, size, PANEL):
            width = min(PANEL, size - first)
            if over_budget(sum(rows.size for _, rows in self._panels) + PANEL_COPIES * (size - first) * width):
                return False
            if not self._factor(first, self._schur_complement(first, first + width)):
                return False
        return True

    def _schur_complement(self, first: int, end: int) -> Array:
        """Its columns from `first` to `end`, from the diagonal down."""
        dual, roots = self._dual, self._roots
        panel = np.ascontiguousarray(dual.gram.block(dual.rows[first:], dual.rows[first:end]))
        panel[np.diag_indices(end - first)] += dual.ridge[first:end]
        panel /= roots[first:end]
        panel /= roots[first:, None]
        for variables, rows in self._panels:
            top, bottom = np.searchsorted(variables, [first, end])
            if top == bottom:
                continue
            below, beside = rows[top:].T, rows[top:bottom].T
            if len(variables) - top == len(panel):
                panel = blas.dgemm(-1.0, beside, below, 1.0, panel.T, trans_a=True, overwrite_c=True).T
            else:
                places = variables[top:] - first
                panel[np.ix_(places, places[: bottom - top])] -= blas.dgemm(1.0, beside, below, trans_a=True).T
        return panel

    def _factor(self, first: int, panel: Array) -> bool:
        width = panel.shape[1]
        end, corner, below = first + width, panel[:width], panel[width:]
        sizes = np.abs(below)
        sums = sizes.sum(axis=1)
        small = sums <= self._negligible
        self._dropped[first:end] += sizes.sum(axis=0, where=small[:, None])
        self._dropped[end:][small] += sums[small]
        self.has_dropped |= bool(small.any())
        corner[np.diag_indices(width)] -= self._shift + MARGIN * self._dropped[first:end]
        corner, failed = lapack.dpotrf(corner.T)
        if failed or not np.isfinite(corner).all():
            return False
        if len(kept := np.flatnonzero(~small)):
            self._panels.append((end + kept, blas.dtrsm(1.0, corner, below[kept].T, trans_a=True, overwrite_b=True).T))
        return True
