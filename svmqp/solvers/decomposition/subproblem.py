"""The seam between the outer loop and whatever solves its subproblems."""

from collections.abc import Callable
from dataclasses import dataclass

from svmqp.arrays import Array, Index, Vector

STEPS_PER_VARIABLE = 50  # after which SMO gives a subproblem up


@dataclass(frozen=True)
class WorkingSetProblem:
    """min ½dᵀHd + gradientᵀd with down ≤ d ≤ up, and Σd = 0 between consecutive `group_starts`.

    The variables before the first group are in no equality.
    The worst violation at d = 0 is about 1, and one of `accuracy` is enough. H has `PADDING` more columns than rows.
    """

    H: Array
    gradient: Vector
    down: Vector
    up: Vector
    group_starts: Index
    accuracy: float


@dataclass(frozen=True)
class SubproblemSolver:
    solve: Callable[[WorkingSetProblem], tuple[Vector, int]]  # the step, and the entries of H that it read
    size: int
    whole_up_to: int  # variables that it takes at once, when no more are left and many of them are free
    takes_float32: bool
    smallest: int | None = None  # the size that a set may fall to while few of its variables move
    local_size: int | None = None  # that of a set of neighbours
