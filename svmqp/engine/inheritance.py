"""The last product K·c of a solve, handed on to a workspace that has some of the same rows.

It is most of the work of certifying a nearby point. It comes from the rows themselves, with its bound on rounding, and
never from a `Solution`, so no start can make a certificate wrong.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from svmqp.arrays import Index
from svmqp.engine.gram import Gram, KernelGram
from svmqp.engine.workspace import Workspace


@dataclass(frozen=True, eq=False)
class Forebear:
    """A workspace with the same kernel. `places` has the place there of each row here, or −1 for a new one."""

    workspace: Workspace
    places: Index

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle leaves it out."""
        return type(None), ()

    def hand_on(self, workspace: Workspace, gram: Gram) -> None:
        """To a Gram matrix of the later workspace."""
        old = self.workspace.last_used
        if old is None or not isinstance(gram, KernelGram) or gram.anchor is not None:
            return
        known, successors = self.places >= 0, np.full(old.size, -1)
        successors[self.workspace.index[self.places[known]]] = workspace.index[known]
        rows, old_rows = np.unique(successors, return_index=True)
        gram.inherit(old, old_rows[rows >= 0], rows[rows >= 0])
