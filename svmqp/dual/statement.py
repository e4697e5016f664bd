"""Problems as plain data: their terms, and what is needed to say what their optima mean."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from svmqp._stored import Stored
from svmqp.arrays import Array, Index, Vector, ranges
from svmqp.blocks import Blocks
from svmqp.caching import cached_property
from svmqp.dual.problem import DualProblem, ManyDuals
from svmqp.kernels import Kernel


@dataclass(frozen=True, eq=False)
class Interpretation(Stored):
    """What a problem's optimum means: f(x) = (w·φ(x) + b) / margin_scale + diagonal·K(x, x).

    Attributes
    ----------
    margin_scale : float, default 1.0
        Positive.
    diagonal : float, default 0.0
        Not 0 for a ball around the rows, as in SVDD. Such a model cannot be written to a model file.
    rho, epsilon : float, optional
        The solution reports them under these names.
    signs : array of shape (n,), optional
        ±1 for each row of a classifier. The solution then has a `margin` and a `position`.
    """

    margin_scale: float = 1.0
    diagonal: float = 0.0
    rho: float | None = None
    epsilon: float | None = None
    signs: Vector | None = None
    _pairs: Array | None = field(default=None, kw_only=True)  # of a ranking
    _margins: Vector | None = field(default=None, kw_only=True)  # of a classifier, where they are not 1


@dataclass(frozen=True, eq=False)
class Description(Stored):
    """What a solution and its model keep of a problem. `remarks` follow its shape in a title."""

    name: str
    remarks: tuple[str, ...]
    kernel: Kernel
    shape: tuple[int, int]
    kind: str | None
    settings: Mapping[str, Any]
    C: float
    classes: Array | None = None
    feature_names: tuple[str, ...] | None = None
    lineage: Any = None

    @property
    def title(self) -> str:
        return f"{self.name}({', '.join(['{} × {}'.format(*self.shape), *self.remarks])})"


@dataclass(frozen=True, eq=False)
class Statements(Stored):
    """Many classifiers, each made of a few runs of one table of `terms`, so that none copies any rows.

    The arrays have a row for each classifier. `starts` and `lengths` are those of its runs. The second of the
    `descriptions` holds for those that are weighted.
    """

    terms: DualProblem
    descriptions: tuple[Description, Description]
    starts: Array
    lengths: Array
    totals: Array
    classes: Array
    is_weighted: Array

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, chosen: Index | slice) -> "Statements":
        parts = self.starts, self.lengths, self.totals, self.classes, self.is_weighted
        return Statements(self.terms, self.descriptions, *(values[chosen] for values in parts))

    @cached_property
    def sizes(self) -> Index:
        return self.lengths.sum(axis=1)

    def places(self) -> Index:
        """In the table, of the terms of one dual after another."""
        return ranges(self.starts.ravel(), self.lengths.ravel())

    def duals(self) -> ManyDuals:
        terms, places, starts = self.terms, self.places(), np.concatenate([[0], self.sizes.cumsum()])
        rows, linear, low, high, ridge, group = (
            values.take(places)
            for values in (terms.rows, terms.linear, terms.low, terms.high, terms.ridge, terms.group)
        )
        return ManyDuals(rows, linear, low, high, ridge, group, self.totals, blocks=Blocks(starts))

    def one(self, k: int) -> tuple[DualProblem, Description, Index, Index]:
        """Dual k on its own rows, which rise; its description; those rows; and the order that puts its terms so."""
        places = self[k : k + 1].places()
        order = np.argsort(self.terms.rows[places])
        terms, signs = self.terms.part(places[order]), self.terms.slack_signs[places[order]]
        description, n = self.descriptions[int(self.is_weighted[k])], len(order)
        shape = n, n if description.kernel.traits.takes_gram else description.shape[1]
        dual = replace(terms, rows=np.arange(n), totals=self.totals[k], slack_signs=signs)
        return dual, replace(description, shape=shape, classes=self.classes[k]), terms.rows, order
