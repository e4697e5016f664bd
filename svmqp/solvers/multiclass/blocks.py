"""The dual with all classes in one as an array: a row of α for each training row that has any weight."""

from dataclasses import dataclass, replace

import numpy as np

from svmqp import _core
from svmqp.arrays import Array, Index, Vector
from svmqp.caching import cached_property
from svmqp.gram.multiclass import class_coefficients


@dataclass(frozen=True, eq=False)
class RowBlocks:
    """_core/classes.hpp has the notation. Where the cap `is_shared`, α at a row's own class is its slack."""

    own: Index
    caps: Vector
    is_shared: bool
    count: int  # of classes

    def __getitem__(self, chosen: Index) -> "RowBlocks":
        return replace(self, own=self.own[chosen], caps=self.caps[chosen])

    @cached_property
    def is_own(self) -> Array:
        return np.arange(self.count) == self.own[:, None]

    def coefficients(self, alpha: Array) -> Array:
        return class_coefficients(alpha, self.own)

    def slopes(self, values: Array) -> Array:
        """h from f, measured from the largest where the cap is shared, and else from the own class's."""
        h = values - self.is_own
        return h - (h.max(axis=1) if self.is_shared else h[self.is_own])[:, None]

    def free(self, alpha: Array) -> Array:
        """The classes among which a row's coefficients can move both ways. One alone cannot."""
        free = alpha > 0 if self.is_shared else ((alpha > 0) & (alpha < self.caps[:, None])) | self.is_own
        return free & (free.sum(axis=1) > 1)[:, None]

    def violations(self, alpha: Array, h: Array) -> Array:
        """How steeply each α could descend; negative where its bound holds it."""
        if not self.is_shared:
            found = np.maximum(np.where(alpha > 0, -h, -np.inf), np.where(alpha < self.caps[:, None], h, -np.inf))
            return np.where(self.is_own, -np.inf, found)
        least = np.where(alpha > 0, h, np.inf).min(axis=1, keepdims=True)
        return np.where((alpha > 0) & ~self.free(alpha), -np.inf, h - least)

    def slackness(self, alpha: Array, h: Array) -> float:
        """The duality gap, if w = Σ c·φ."""
        losses = 0.0 if self.is_shared else self.caps @ np.maximum(h, 0).sum(axis=1)
        return float(losses - np.einsum("ik,ik", alpha, h))

    def stepped(self, alpha: Array, h: Array, rates: Vector) -> Array:
        """Each row's own best α, were its kernel value with itself 1 / rate."""
        out = np.empty(alpha.shape)
        _core.class_steps(*self.for_core(rates), alpha, h, out)
        return out

    def for_core(self, rates: Vector) -> tuple[Index, Vector, Vector, bool]:
        return self.own, self.caps, rates, self.is_shared
