"""The rows of a working set, as features or as their kernel matrix. A vector has a row for each class in both.

It is w_k in the first, and in the second the coefficients that give w_k.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from svmqp.arrays import Array, Data, Index, dense, submatrix
from svmqp.deadline import check_time


@dataclass(frozen=True, eq=False)
class Features:
    M: Data
    is_kernel = False

    def part(self, chosen: Index) -> "Features":
        return self if len(chosen) == self.M.shape[0] else Features(self.M[chosen])

    def combine(self, coef: Array) -> Array:
        """From rows × classes."""
        check_time()
        return np.ascontiguousarray((self.M.T @ coef).T) if sparse.issparse(self.M) else coef.T @ self.M

    def placed(self, vector: Array, chosen: Index) -> Array:
        """From a vector of that part."""
        return vector

    def values(self, vector: Array) -> Array:
        """Rows × classes."""
        check_time()
        return self.M @ vector.T

    def inner(self, vector: Array, other: Array, its_values: Array) -> float:
        return float(np.vdot(vector, other))

    def gram(self) -> Array:
        return dense(self.M @ self.M.T)


@dataclass(frozen=True, eq=False)
class KernelValues:
    M: Array
    is_kernel = True

    def part(self, chosen: Index) -> "KernelValues":
        return KernelValues(submatrix(self.M, chosen, chosen))

    def combine(self, coef: Array) -> Array:
        return coef.T

    def placed(self, vector: Array, chosen: Index) -> Array:
        out = np.zeros((len(vector), len(self.M)))
        out[:, chosen] = vector
        return out

    def values(self, vector: Array) -> Array:
        check_time()
        used = np.flatnonzero(vector.any(axis=0))
        product = vector[:, used] @ self.M[used] if 3 * len(used) < len(self.M) else vector @ self.M
        return np.ascontiguousarray(product.T)

    def inner(self, vector: Array, other: Array, its_values: Array) -> float:
        return float(np.einsum("ki,ik", vector, its_values))

    def gram(self) -> Array:
        return self.M


Space = Features | KernelValues
