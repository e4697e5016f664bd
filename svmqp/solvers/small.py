"""The method "smo", for one small dual or many: SMO and an exact finish, which _core/small.hpp carries out."""

import numpy as np

from svmqp import _core
from svmqp.arrays import Index, Vector
from svmqp.dual.problem import DualProblem
from svmqp.gram.matrix import Gram
from svmqp.kernels.counting import evaluations
from svmqp.resources import memory_budget, share, thread_count
from svmqp.solvers.outcome import Outcome

MOST_TERMS = 4096  # of one dual; on more, decomposition's float32 and shrinking are the faster
MOST_ALONE_LINEAR = 1536  # the same for explicit features, unless other duals fill the other cores
STIFF = 1e4  # C·‖x‖² from which SMO crawls on explicit features, where Newton's method does not
NARROW = 64  # multiply-adds up to which a value is computed about as fast as it is fetched from a stored matrix
LITTLE_WORK = 2e7  # multiply-adds for a whole matrix, which do not repay storing it
REUSES = 4  # assumed of a stored matrix, once a second solve comes for it
LARGEST_PANELS = 2**20  # values; a dual's rows must stay in the cache, since each column reads them all
TERM_WORK = 400.0  # the fixed cost of a term, in entries of the kernel matrix
SHORTEST_SHARE, SHARES_A_THREAD = 1e6, 4  # entries that take as long as waking a thread
BUDGET_SHARE = 1 / 4  # for a stored matrix, and again for the columns


def takes(gram: Gram, terms: DualProblem, largest: int, count: int = 1) -> bool:
    """Whether it suits so many duals of up to `largest` of these terms."""
    is_explicit = gram.features is not None
    if terms.group.max() >= _core.MOST_GROUPS or largest > (
        MOST_ALONE_LINEAR if is_explicit and count == 1 else MOST_TERMS
    ):
        return False
    is_long = is_explicit and largest > 2 * gram.features.width + 32  # most rows then lie inside the margin
    if is_long and gram.diagonal.mean() * terms.caps.max(where=terms.caps < np.inf, initial=0) > STIFF:
        return False
    return _fits(_core.small_room(largest)) and (_has_panels(gram, largest) or _can_store(gram))


def is_quick(gram: Gram, largest: int) -> bool:
    """Whether many duals get their columns at little cost: from panels, or from a matrix that is soon stored."""
    return _has_panels(gram, largest) or gram.matrix is not None or gram.size <= MOST_TERMS


def most_at_once(largest: int) -> int:
    """Threads, each with room for the columns of such a dual."""
    return max(min(thread_count(), int(2 * BUDGET_SHARE * memory_budget() / 8 / _core.small_room(largest))), 1)


def prepare(gram: Gram, largest: int) -> None:
    """Store the whole matrix if columns cannot be computed one by one, or if that costs more."""
    gram.solves += 1
    if gram.matrix is None and _can_store(gram):
        cost = gram.cost * (1 if gram.solves == 1 else REUSES)
        is_costly = cost > NARROW and gram.size**2 * cost > LITTLE_WORK and gram.size <= MOST_TERMS
        if is_costly or not _has_panels(gram, largest):
            gram.store()


def solve_small(duals: DualProblem, start: Vector | None, has_repeats: bool) -> tuple[Outcome, Vector]:
    """On a Gram matrix that has been prepared. Its own work is limited, to a few tenths of a second for each dual.

    Also K·c for each term, from the columns that it has; or nothing, for explicit features.
    """
    gram, shape, tiles, sizes = duals.gram, duals.blocks.shape, duals.gram.tiles, duals.starts[1:] - duals.starts[:-1]
    coef = np.zeros(duals.size) if start is None else start.copy()
    scores = np.empty(duals.size if gram.features is None else 0)
    exact, iterations = np.empty(shape, bool), np.empty(shape, np.intp)
    source = (tiles.left, tiles.formula) if gram.matrix is None and tiles else gram.matrix
    assert source is not None
    given, doubles = (duals.rows, has_repeats, gram.diagonal, gram.magnitudes), _core.small_room(int(sizes.max()))

    def solve(chosen: Index) -> None:
        computed = _core.solve_small(source, duals, chosen, *given, np.empty(doubles), coef, scores, exact, iterations)
        evaluations.add(0 if gram.features is not None else computed)

    share(solve, _shares(sizes))
    return Outcome(coef, "optimal" if exact.all() else "stalled", iterations[()], ("smo",), exact[()]), scores


def _shares(sizes: Index) -> list[Index]:
    """Of the duals, for the threads."""
    if len(sizes) == 1 or (threads := thread_count()) == 1:
        return [np.arange(len(sizes))]
    count = min(len(sizes), SHARES_A_THREAD * threads, int(work_of(sizes).sum() / SHORTEST_SHARE) + 1)
    largest_first = np.argsort(-sizes, kind="stable")
    return [largest_first[first::count].copy() for first in range(count)]


def work_of(sizes: Index) -> Vector:
    """In entries of the kernel matrix."""
    return sizes * (sizes + TERM_WORK)


def _has_panels(gram: Gram, largest: int) -> bool:
    return gram.tiles is not None and (largest + _core.PANEL) * gram.tiles.width <= min(
        LARGEST_PANELS, memory_budget() / 64
    )


def _can_store(gram: Gram) -> bool:
    return gram.matrix is not None or _fits(gram.size**2)


def _fits(doubles: float) -> bool:
    return 8 * doubles <= BUDGET_SHARE * memory_budget()
