"""The fits on folds, for cross-validation and for probabilities."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from svmqp.arrays import Array
from svmqp.deadline import Deadline
from svmqp.progress import showing
from svmqp.resources import memory_budget
from svmqp.results.solved import Solved
from svmqp.training.family import Family
from svmqp.training.solver import Solver
from svmqp.training.solving import solve_family
from svmqp.training.spec import TrainingSpec

DOUBLES_A_TERM = 12  # in an answer and its statement
BUDGET_SHARE = 1 / 8  # for the answers of the folds that are solved together


class FoldFits(NamedTuple):
    """Of the folds from `first` on, for the spec at `place`."""

    first: int
    place: int
    family: Family
    solved: Solved


def fits_on_folds(
    family: Family, specs: Sequence[TrainingSpec], solver: Solver, deadline: Deadline, wanted: Array | None = None
) -> Iterator[FoldFits]:
    """A row that a fold holds out has no weight there, so it still gets its f. `wanted` is folds × problems.

    Every fold starts from nothing, since the others have seen its held-out rows.
    """
    doubles, count = DOUBLES_A_TERM * len(specs) * family.count * family.most_rows, len(family.folds)
    step, solver = max(int(BUDGET_SHARE * memory_budget() / 8 / doubles), 1), replace(solver, polishes_certified=False)
    for first in range(0, count, step):
        some = family if step >= count else replace(family, folds=family.folds[first : first + step])
        own = None if wanted is None else wanted[first : first + step].ravel()
        share = deadline.share(max((count - first) / step, 1))
        with showing(solver.progress):
            found = solve_family(some, specs, solver, share, own)
        for place, solved in enumerate(found):
            yield FoldFits(first, place, some, solved)
