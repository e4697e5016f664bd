"""Whether the optimal α is the only one."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from svmqp.arrays import Array, Data, Index, Vector, dense
from svmqp.kernels.functions import Kernel, Precomputed, Radial
from svmqp.kernels.space import Space, cholesky_features
from svmqp.postprocess.grading import Grade

DEPENDENT = 1e-10  # a singular value of equilibrated rows; the rows are on the margin to about this accuracy
MOVES = 1e-6  # of a unit step; HiGHS solves to 1e-7


@dataclass(frozen=True, eq=False)
class TightRows:
    """The variables with a residual of 0. Another optimum differs in these alone, by a step that keeps w and b."""

    kernel: Kernel
    X: Data  # their rows; for a precomputed kernel, their Gram matrix
    marks: Array  # variables × groups
    sides: Vector  # +1 where β can only rise, −1 where it can only fall, 0 where it is free

    @classmethod
    def of(cls, graded: Grade, tight: Index, sides: Vector) -> "TightRows":
        frame = graded.fit.frame
        problem, box, rows = frame.problem, frame.box, frame.rows[tight]
        X = problem.X[np.ix_(rows, rows)] if isinstance(problem.kernel, Precomputed) else problem.X[rows]
        return cls(problem.kernel, X, box.group[tight, None] == np.arange(len(box.totals)), sides)

    def __call__(self) -> bool:
        from scipy.optimize import linprog

        if not len(self.sides):
            return True
        equations = self._equations()
        free, held = equations[:, self.sides == 0], equations[:, self.sides != 0] * self.sides[self.sides != 0]
        span = _range(free)
        if span.shape[1] < free.shape[1]:
            return False
        rest = _range((held - span @ (span.T @ held)).T).T
        if len(rest) == held.shape[1]:
            return True
        return bool(-linprog(-np.ones(held.shape[1]), A_eq=rest, b_eq=np.zeros(len(rest)), bounds=(0, 1)).fun < MOVES)

    def _equations(self) -> Array:
        """A step must be in the null space of these rows."""
        space = Space(self.kernel, self.X)
        if isinstance(self.kernel, Radial):  # distinct rows are independent
            features = np.eye(space.index.max() + 1)
        elif space.is_explicit:
            features = space.gram(bool(self.marks.shape[1])).Z  # type: ignore[attr-defined]
            features = dense(features[:, np.flatnonzero(abs(features).sum(axis=0))])
        else:
            features = cholesky_features(space.gram(False), np.arange(space.index.max() + 1))
        largest = np.abs(features).max(axis=0, initial=0) if space.is_explicit else np.abs(features).max()
        return np.hstack([(features / np.where(largest > 0, largest, 1))[space.index], self.marks]).T


def always_unique() -> bool:
    """A ridge makes the dual strictly convex."""
    return True


def _range(M: Array) -> Array:
    if not M.size:
        return np.zeros((len(M), 0))
    U, values, _ = linalg.svd(M, full_matrices=False)
    return U[:, values > DEPENDENT]
