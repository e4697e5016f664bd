"""The rows and the kernel, as the checker takes them."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from scipy import sparse

from svmqp.arrays import Data, Vector, dense
from svmqp.errors import InvalidProblemError, UnsupportedError
from svmqp.gram.workspace import Workspace
from svmqp.kernels import Kernel
from svmqp.kernels.base import Combination
from svmqp.kernels.definiteness import tightest_factor
from svmqp.kernels.registry import DEFAULTS
from svmqp.kernels.traits import ABSOLUTES, INNER, SQUARES
from svmqp.problems import Problem
from svmqp.resources import over_budget
from svmqp.verification.checker.balls import Points

PAIRINGS: dict[int | None, str] = {INNER: "polynomial", SQUARES: "rbf", ABSOLUTES: "laplacian", None: "sigmoid"}


def checked_points(problem: Problem, X: Data) -> tuple[Points, Any]:
    """X has the problem's rows first. The hint is for the proof of semidefiniteness, where one is needed."""
    kernel, extra = problem.kernel, X.shape[0] - problem.X.shape[0]
    if not kernel.convex and kernel.traits.is_opaque:
        raise UnsupportedError("verify cannot take a kernel that is known only by its values, and is not semidefinite.")
    points = Points("matrix", None) if kernel.traits.is_opaque else _by_formula(kernel, sparse.csr_array(X))
    name = points.kernel
    hint = None
    if not points.is_semidefinite and name != "sigmoid":
        workspace = problem._workspace
        if extra or not workspace.is_checked:
            workspace = Workspace(kernel, X, check=True)
        if reason := over_budget(3 * workspace.rows.shape[0] ** 2):
            raise UnsupportedError(f"The proof of semidefiniteness is refused: {reason}.")
        points = replace(points, places=workspace.index, matrix=_values_of(workspace) if name == "matrix" else None)
        with suppress(InvalidProblemError):  # plainly indefinite, so there is no lower bound
            if workspace.defect is not None:
                factor, sizes, _ = tightest_factor(workspace.matrix, workspace.defect)
                hint = factor * (sizes * workspace.matrix.any(axis=0)), sizes
    return points, hint


def _by_formula(kernel: Kernel, X: Data) -> Any:
    if isinstance(kernel, Combination):
        parts = tuple(_by_formula(part, X) for part in kernel.parts)
        return Points(kernel.operation, X, kernel.left if len(parts) == 1 else 1.0, parts=parts)
    name = "linear" if kernel.traits.is_linear else PAIRINGS[kernel.traits.formula.pairing]
    return Points(name, X, **{key: getattr(kernel, key) for key in DEFAULTS if hasattr(kernel, key)})


def _values_of(workspace: Workspace) -> Vector:
    """A user's matrix as it came, or what a function gives on the distinct rows."""
    if workspace.kernel.traits.takes_gram:
        return workspace.rows
    try:
        return workspace.matrix
    except InvalidProblemError:  # not symmetric, which leaves no lower bound
        return dense(workspace.kernel(workspace.rows, workspace.rows))
