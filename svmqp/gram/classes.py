"""Kernel values that the pairs of classes share: each class's own block is computed once for all of its pairs."""

import threading
from collections.abc import Sequence

import numpy as np

from svmqp.arrays import Array, Index, stored
from svmqp.gram.evaluate import is_nearly_constant
from svmqp.gram.matrix import KernelGram
from svmqp.gram.workspace import Workspace
from svmqp.resources import memory_budget

SHARED_FROM = 32  # nonzeros in a row; with fewer, a kernel value is computed as fast as it is fetched
MOST_ROWS = 2500  # of a class; on more, shrinking lets a solver skip most of the matrix
BUDGET_SHARE = 1 / 8  # for the classes' own blocks


class ClassBlocks:
    """`members` has the training rows of each class."""

    def __init__(self, workspace: Workspace, members: Sequence[Index]) -> None:
        self._workspace, self._members, self._whole = workspace, members, workspace.gram(False)
        self._distinct = [np.unique(workspace.index[rows]) for rows in members]
        sizes = np.array([len(rows) for rows in self._distinct])
        is_small = sizes <= MOST_ROWS
        self._is_kept = is_small & (8 * np.cumsum(sizes**2 * is_small) <= BUDGET_SHARE * memory_budget())
        self._own, self._locks = dict[int, Array](), [threading.Lock() for _ in members]

    @classmethod
    def if_worth_it(cls, workspace: Workspace, members: Sequence[Index]) -> "ClassBlocks | None":
        """Not where the kernel is cheap or given, or must be checked."""
        if len(members) < 3 or workspace.is_explicit or workspace.kernel.traits.is_opaque or workspace.is_checked:
            return None
        return (
            cls(workspace, members) if np.count_nonzero(stored(workspace.X)) >= SHARED_FROM * workspace.size else None
        )

    def workspace_of(self, pair: tuple[int, int]) -> Workspace | None:
        """With its matrix stored. None if it is better left to evaluate its own."""
        first, second = (self._distinct[code] for code in pair)
        if not self._is_kept[list(pair)].all():
            return None
        distinct, split = np.concatenate([first, second]), len(first)
        if is_nearly_constant(self._workspace.kernel, rows := self._workspace.rows[distinct]):
            return None
        K = np.empty((len(distinct), len(distinct)))
        K[:split, split:] = between = self._whole.block(first, second)
        K[split:, :split], K[:split, :split], K[split:, split:] = between.T, self._block(pair[0]), self._block(pair[1])
        assert isinstance(self._whole, KernelGram)
        training_rows = np.sort(np.concatenate([self._members[code] for code in pair]))
        return self._workspace.part(training_rows, distinct, rows, self._whole.part(distinct, K))

    def _block(self, code: int) -> Array:
        with self._locks[code]:
            if code not in self._own:
                self._own[code] = self._whole.block(self._distinct[code], self._distinct[code])
        return self._own[code]
