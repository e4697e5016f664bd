"""The last product K·c of a solve, handed on to a workspace that has some of the same rows.

It is most of the work of certifying a nearby point. It counts only for the very workspace that computed it, with its
bound on rounding, so no start can make a certificate wrong.
"""

import weakref
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from svmqp.arrays import Index
from svmqp.gram.matrix import Gram, KernelGram, Product
from svmqp.gram.workspace import Workspace


class LastProduct(NamedTuple):
    workspace: "weakref.ref[Workspace]"
    product: Product

    @classmethod
    def of(cls, workspace: Workspace, gram: Gram) -> "LastProduct | None":
        """None unless the matrix has the values of the kernel's formula."""
        if (
            isinstance(gram, KernelGram)
            and gram.anchor is None
            and gram.last
            and workspace.kernel.traits.is_semidefinite
        ):
            return cls(weakref.ref(workspace), gram.last)
        return None


@dataclass(frozen=True, eq=False)
class Forebear:
    """A workspace with the same kernel. `places` has the place there of each row here, or −1 for a new one."""

    workspace: Workspace
    places: Index

    def hand_on(self, last: LastProduct, workspace: Workspace, gram: Gram) -> None:
        """To a Gram matrix of the later workspace, if the product is this forebear's."""
        earlier = self.workspace.compact
        if last.workspace() is not earlier or not isinstance(gram, KernelGram) or gram.anchor is not None:
            return
        old = earlier.gram(False)
        assert isinstance(old, KernelGram)
        old.last, known, successors = last.product, self.places >= 0, np.full(old.size, -1)
        successors[earlier.index[self.places[known]]] = workspace.index[known]
        rows, old_rows = np.unique(successors, return_index=True)
        gram.inherit(old, old_rows[rows >= 0], rows[rows >= 0])
