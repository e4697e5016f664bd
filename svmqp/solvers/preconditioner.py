"""A factorised sparse approximate inverse GᵀG ≈ H⁻¹ (Vecchia, 1988; Kolotilina and Yeremin, 1993), by blocks.

The variables are put in clusters of similar rows. The rows of G for a cluster are the last rows of the inverse Cholesky
factor of H on that cluster and its nearest neighbours in the earlier ones.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from svmqp.arrays import EPS, Array, Index, Vector
from svmqp.deadline import Deadline
from svmqp.resources import limits, share
from svmqp.rounding import TINY
from svmqp.solvers.cholesky import regular_cholesky
from svmqp.solvers.hessian import Hessian

# On magic04 these gain a digit in one to three steps. Half of each takes a third more steps and as long to build.
CLUSTER, CONDITIONED_ON = 128, 384
LANDMARKS = 16  # rows whose kernel values place the others, when a cluster is halved
SHIFT = 1e-5  # of the diagonal: equal rows make H singular, and a smaller one magnifies rounding along their difference
BUILD_WORK = 4e4  # for each variable, in readings of one entry
PRODUCT_WORK = CLUSTER + CONDITIONED_ON  # likewise


@dataclass(frozen=True, eq=False)
class ApproximateInverse:
    """Each block is some rows of G: the variables where they are not 0, and their values there."""

    blocks: list[tuple[Index, Array]]

    @classmethod
    def of(cls, H: Hessian, deadline: Deadline) -> "ApproximateInverse | None":
        """None if the time runs out."""
        parts = clusters(H)
        order, ends = np.concatenate(parts), np.cumsum([0, *map(len, parts)])
        blocks: dict[int, tuple[Index, Array]] = {}

        def build(k: int) -> None:
            if not deadline.expired():
                with limits(threads=1), np.errstate(all="ignore"):
                    blocks[k] = _block(H, parts[k], order[: ends[k]])

        share(build, range(len(parts)))
        return cls([blocks[k] for k in range(len(parts))]) if len(blocks) == len(parts) else None

    def times(self, vector: Vector) -> Vector:
        out = np.zeros(len(vector))
        for variables, rows in self.blocks:
            out[variables] += (rows @ vector[variables]) @ rows
        return out

    def submatrix(self, chosen: Array) -> Array:
        """GᵀG on the variables that are marked."""
        places, count = np.cumsum(chosen) - 1, np.count_nonzero(chosen)
        out = np.zeros((count, count))
        for variables, rows in self.blocks:
            inside = chosen[variables]
            some, columns = places[variables[inside]], rows[:, inside]
            out[np.ix_(some, some)] += columns.T @ columns
        return out


@dataclass(frozen=True, eq=False)
class DiagonalInverse:
    """Jacobi's preconditioner, which is enough where H is well conditioned."""

    diagonal: Vector

    def times(self, vector: Vector) -> Vector:
        return vector / self.diagonal

    def submatrix(self, chosen: Array) -> Array:
        return np.diag(1 / self.diagonal[chosen])


def clusters(H: Hessian) -> list[Index]:
    """The variables in clusters of similar rows, with similar clusters side by side."""
    random = np.random.default_rng(0)
    return _halved(H, random.permutation(H.dual.size), random)


def _halved(H: Hessian, variables: Index, random: np.random.Generator) -> list[Index]:
    """Halve along the principal axis of log|H| at some landmarks, which for an RBF kernel is linear in the rows."""
    if len(variables) <= CLUSTER:
        return [variables]
    places = np.log(np.abs(H.block(variables, variables[:LANDMARKS])) + TINY)
    places -= places.mean(axis=0)
    places -= places.mean(axis=1, keepdims=True)
    axis = np.linalg.eigh(places.T @ places)[1][:, -1]
    half = CLUSTER * ((len(variables) + CLUSTER) // (2 * CLUSTER))
    halves = np.split(variables[np.argpartition(places @ axis, half)], [half])
    return [cluster for part in halves for cluster in _halved(H, random.permutation(part), random)]


def _block(H: Hessian, cluster: Index, earlier: Index) -> tuple[Index, Array]:
    if len(earlier) > CONDITIONED_ON:
        nearness = np.abs(H.sums(earlier, cluster, np.ones(len(cluster))))
        earlier = earlier[np.argpartition(-nearness, CONDITIONED_ON)[:CONDITIONED_ON]]
    variables = np.concatenate([earlier, cluster])
    entries = H.block(variables, variables)
    entries += EPS * H.diagonal[variables].min()  # products of the least kernel values would be subnormal, and slow
    np.fill_diagonal(entries, (1 + SHIFT) * H.diagonal[variables])
    last = np.eye(len(variables), len(cluster), -len(earlier), order="F")
    return variables, lapack.dtrtrs(regular_cholesky(entries.T), last, lower=True, trans=True, overwrite_b=True)[0].T
