"""How an optimum answers to small changes, for as long as no variable changes class.

Each variable has an input and an output. For one in the basis they are its residual and its coefficient, and for one
that is held the other way round. The outputs are linear in the inputs, and the totals do not change.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from svmqp import _core
from svmqp.arrays import Array, Index, Vector
from svmqp.dual.problem import DualProblem
from svmqp.solvers.active_set import MOST_FEATURES
from svmqp.solvers.factors import CholeskyFactor, KKTFactor, QRFactor

LEAST_PIVOT = 64  # times a factor's resolution: the least that is taken for more than rounding
BLOCK = 2048  # variables that are factored in one call, of about a tenth of a second
MATRICES = 6  # of the size of a tableau, while one is made


def _basis_of(dual: DualProblem, free: Index) -> KKTFactor:
    """The factor of as many of the free variables as are independent."""
    features = dual.gram.features
    is_narrow = features is not None and features.width <= MOST_FEATURES and not dual.has_ridge
    factor = QRFactor(dual) if is_narrow else CholeskyFactor(dual)
    for first in range(0, len(free), BLOCK):
        factor.extend(free[first : first + BLOCK])
    return factor


class Motion(NamedTuple):
    """The coefficients at the `times` where their rates change, which are linear between those.

    `last_rates` are those of the basis at the end, and 0 for the other variables.
    """

    times: Vector
    coefs: Array
    last_rates: Vector


@dataclass(frozen=True, eq=False)
class Tableau:
    """Row j of `responses` has the outputs for a unit input of variable j. The basis comes first, in `order`."""

    order: Index
    dual: DualProblem
    coef: Vector
    residual: Vector
    factor: KKTFactor
    responses: Array
    least_pivots: Vector

    @classmethod
    def of(cls, dual: DualProblem, coef: Vector, residual: Vector) -> "Tableau":
        """A group with no free variable moves its b to the nearest end of its interval, and that variable stands in."""
        factor, residual = _basis_of(dual, np.flatnonzero((dual.low < coef) & (coef < dual.high))), residual.copy()
        for group in np.flatnonzero(~factor.A[:, factor.basis].any(axis=1)):
            members = np.flatnonzero(dual.group == group)
            nearest = members[np.abs(residual[members]).argmin()]
            residual[members] -= residual[nearest]
            factor.extend(np.array([nearest]))
        residual[factor.basis] = 0
        held = np.setdiff1d(np.arange(dual.size), factor.basis, assume_unique=True)
        order = np.concatenate([factor.basis, held])
        least = LEAST_PIVOT * factor.resolution * factor.diagonal[order]
        return cls(order, dual.part(order), coef[order], residual[order], factor, _responses(factor, held), least)

    def rates(self, linear: Vector) -> Vector:
        """Of the outputs, if the linear terms change at these rates. The factor keeps digits that `responses` lose."""
        dual, k = self.dual, len(self.factor.basis)
        firsts = np.array([np.argmax(dual.group == group) for group in range(len(dual.totals))], np.intp)
        linear = linear - dual.by_variable(linear[firsts])  # b takes up a constant, and would leave its rounding
        if not k:
            return linear
        step, image = self.factor.newton(linear[:k], np.zeros(len(firsts)))
        scores = self.factor.effect(step, image)[self.order]
        return np.append(step, (scores - dual.by_variable(scores[firsts]) + linear)[k:])

    def follow(self, rates: Vector, leaving: Index, end: float, noise: tuple[Vector, Vector], pivots: int) -> Motion:
        """From the time 0 towards `end`, changing classes on the way, until it has made so many pivots.

        The variables that are `leaving` are driven to 0 at the time 1. `noise` is that of each residual and each
        coefficient.
        """
        size = len(self.coef)
        times, coefs, columns = np.zeros(pivots + 2), np.empty((pivots + 2, size)), np.empty((pivots + 2, size))
        rates, is_basic = rates.copy(), np.arange(size) < len(self.factor.basis)
        point = self.coef.copy(), self.residual.copy(), rates, is_basic
        count = _core.follow(
            self.dual, self.responses, self.least_pivots, *point, columns, leaving, end, *noise, times, coefs
        )
        return Motion(times[:count], coefs[:count], np.where(is_basic, rates, 0.0))


class Elimination(NamedTuple):
    """The basis solved for, with G = H + σAᵀA in place of H, which changes only the meaning of b."""

    above: Array  # R⁻ᵀ G[basis, others]
    shares: Array  # G[basis, basis]⁻¹ G[basis, others]
    for_b: Array  # G[basis, basis]⁻¹ Aᵀ
    unbalanced: Array  # what those shares leave of A[:, others]
    stiffness: Array  # the rise of each b for a unit that the totals are over

    @classmethod
    def of(cls, factor: KKTFactor, others: Index) -> "Elimination":
        above, normals = factor.coordinates(others), factor.solve(factor.A[:, factor.basis].T, transposed=True)
        shares, for_b = (factor.solve(right, transposed=False) for right in (above, normals))
        return cls(above, shares, for_b, factor.A[:, others] - normals.T @ above, np.linalg.inv(normals.T @ normals))


def _responses(factor: KKTFactor, held: Index) -> Array:
    k, found = len(factor.basis), Elimination.of(factor, held)
    T = np.empty((k + len(held), k + len(held)))
    T[:k, :k], T[k:, k:] = factor.inverse(), factor.schur(held, found.above)
    T[:k, k:], T[k:, :k] = found.shares, -found.shares.T
    if len(found.stiffness):
        inputs, outputs = (np.vstack([sign * found.for_b, found.unbalanced.T]) for sign in (1, -1))
        blas.dgemm(1.0, outputs @ found.stiffness, inputs.T, 1.0, T.T, overwrite_c=True)
    return T
