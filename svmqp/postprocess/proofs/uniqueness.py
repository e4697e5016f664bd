"""Whether the optimal α is the only one."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from svmqp._stored import Stored
from svmqp.arrays import Array, Data, Vector, dense
from svmqp.dual.problem import DualProblem
from svmqp.errors import UnsupportedError
from svmqp.gram.rows import distinct_rows, used_columns
from svmqp.gram.workspace import Workspace, cholesky_features
from svmqp.kernels import Kernel
from svmqp.resources import over_budget

DEPENDENT = 1e-10  # a singular value of equilibrated rows; the rows are on the margin to about this accuracy
COPIES = 8  # of the equations, in their singular value decomposition
CHEAP = 2**24  # multiply-adds in that decomposition, up to a constant
MOVES = 1e-6  # of a unit step; HiGHS solves to 1e-7


@dataclass(frozen=True, eq=False)
class TightRows(Stored):
    """The variables with a residual of 0. Another optimum differs in these alone, by a step that keeps w and b."""

    kernel: Kernel
    X: Data  # their rows; for a precomputed kernel, their Gram matrix
    A: Array  # groups × variables
    sides: Vector  # +1 where c can only rise, −1 where it can only fall, 0 where it is free

    @classmethod
    def of(cls, kernel: Kernel, X: Data, dual: DualProblem, coef: Vector) -> "TightRows":
        """From those terms alone."""
        return cls(kernel, X, dual.equalities(), (coef <= dual.low).astype(float) - (coef >= dual.high))

    def __call__(self) -> bool:
        if not len(self.sides):
            return True
        equations, sides = self._equations()
        if not len(sides):
            return True
        free, held = equations[:, sides == 0], equations[:, sides != 0] * sides[sides != 0]
        span = _range(free)
        if span.shape[1] < free.shape[1]:
            return False
        rest = _range((held - span @ (span.T @ held)).T).T
        if len(rest) == held.shape[1]:
            return True
        from scipy.optimize import linprog

        return bool(-linprog(-np.ones(held.shape[1]), A_eq=rest, b_eq=np.zeros(len(rest)), bounds=(0, 1)).fun < MOVES)

    def if_cheap(self) -> bool | None:
        """The answer if it takes only milliseconds, and otherwise None."""
        if self.X is None:
            return None
        movable = len(self.sides)
        if self.kernel.traits.is_linear and np.count_nonzero(self.sides == 0) > self.X.shape[1] + len(self.A):
            return False  # more free variables than equations
        if self.kernel.traits.is_radial and movable:
            sets = distinct_rows(self.X)[1]
            movable = int(np.count_nonzero(np.bincount(sets)[sets] > 1))
        width = used_columns(self.X).shape[1] if self.kernel.traits.is_linear and movable else movable
        return self() if movable**2 * max(width, movable) <= CHEAP else None

    def _equations(self) -> tuple[Array, Vector]:
        """A step must be in the null space of these rows; and the sides of the variables that can take part in one."""
        if self.X is None:
            raise UnsupportedError(f"Whether α is unique cannot be decided for {len(self.sides):,} terms on a kink.")
        workspace = Workspace(self.kernel, self.X, check=False).compact
        index, movable = workspace.index, np.ones(len(self.sides), bool)
        if self.kernel.traits.is_radial:  # distinct rows are independent, so only equal ones can trade their α
            movable = np.bincount(index)[index] > 1
            rows, index = np.unique(index[movable], return_inverse=True)
            _require_room(len(index), len(rows))
            features = np.eye(len(rows))
        elif workspace.is_explicit:
            features = used_columns(workspace.gram(bool(self.A.any(axis=0).all())).features.Z)
            _require_room(len(index), features.shape[1])
            features = dense(features)
        else:
            _require_room(len(index), len(index))
            features = cholesky_features(workspace.gram(False), np.arange(index.max() + 1))
        largest = np.abs(features).max(axis=0 if workspace.is_explicit else None, initial=0)
        equations = np.hstack([(features / np.where(largest > 0, largest, 1))[index], self.A.T[movable]]).T
        return equations, self.sides[movable]


def _require_room(variables: int, features: int) -> None:
    if reason := over_budget(COPIES * variables * features):
        raise UnsupportedError(f"Whether α is unique cannot be decided for {variables:,} rows on the margin: {reason}.")


def _range(M: Array) -> Array:
    if not M.size:
        return np.zeros((len(M), 0))
    U, values, _ = linalg.svd(M, full_matrices=False)
    return U[:, values > DEPENDENT]
