"""A QP in the terms of the augmented Lagrangian, with as few variables as its structure allows."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Array, Data, Vector
from svmqp.backends.adapter import is_margin_primal, is_tall_dual
from svmqp.qp import Diagonal, MarginRows, QuadraticProgram, SignedGram

Triple = tuple[Vector, Vector, Vector]


class SaddleForm(ABC):
    """min over lb ≤ x ≤ ub, max over low ≤ u ≤ high, of ½xᵀPx + qᵀx + uᵀ(Mx − c) − ½ Σ softness·u²."""

    P: Any
    diagonal: Vector
    q: Vector
    lb: Vector
    ub: Vector
    M: Data
    c: Vector
    low: Vector
    high: Vector
    softness: Vector

    @abstractmethod
    def begin(self, start: Vector) -> tuple[Vector, Vector]:
        """x and u for a point of the QP."""

    @abstractmethod
    def lift(self, x: Vector, u: Vector) -> Triple:
        """The QP's x, z and y."""


class Constraints(SaddleForm):
    """Any QP: the rows are those of G and A."""

    def __init__(self, qp: QuadraticProgram, P: Any) -> None:
        self.P, self.diagonal, self.q, self.lb, self.ub = P, qp.P.diagonal(), qp.q, qp.lb, qp.ub
        self.c, self._m = np.concatenate([qp.h, qp.b]), len(qp.h)
        self.M = sparse.vstack([qp.G.to_sparse(), qp.A.to_sparse()], format="csr") if self._m else qp.A.to_dense()
        self.high, self.softness = np.full(len(self.c), np.inf), np.zeros(len(self.c))
        self.low = np.where(np.arange(len(self.c)) < self._m, 0, -np.inf)

    def begin(self, start: Vector) -> tuple[Vector, Vector]:
        return start, np.zeros(len(self.c))

    def lift(self, x: Vector, u: Vector) -> Triple:
        return x, u[: self._m], u[self._m :]


class FeatureRows(SaddleForm):
    """x = (w, intercepts) has no bounds, the objective is ½‖w‖² + qᵀx, and M = −[features, intercepts]."""

    def __init__(self, features: Data, intercepts: Array) -> None:
        parts = [features, intercepts]
        self.M = sparse.hstack(parts, format="csr") if sparse.issparse(features) else np.hstack(parts)
        self.M *= -1
        self._d, size = features.shape[1], self.M.shape[1]
        self.diagonal, self.ub = 1.0 * (np.arange(size) < self._d), np.full(size, np.inf)
        self.P, self.lb = sparse.diags_array(self.diagonal), -self.ub


class Margins(FeatureRows):
    """A primal with its slack minimised out: the price of ξ caps a row's multiplier, and its curvature softens it."""

    def __init__(self, qp: QuadraticProgram) -> None:
        assert isinstance(qp.G, MarginRows)
        super().__init__(qp.G.features, qp.G.intercepts)
        self._slack, self.c, self.low = qp.G.slack, qp.h, np.zeros(len(qp.h))
        self.q, price = np.split(qp.q, [len(self.lb)])
        self.high, self.softness = self.low + np.inf, self.low
        if self._slack:
            curvature = qp.P.diagonal()[len(self.q) :]
            self.high = np.where(curvature > 0, np.inf, price)
            self.softness = 1 / np.where(curvature > 0, curvature, np.inf)

    def begin(self, start: Vector) -> tuple[Vector, Vector]:
        return start[: len(self.q)], self.low

    def lift(self, x: Vector, u: Vector) -> Triple:
        return np.concatenate([x, np.maximum(self.M @ x - self.c, 0)]) if self._slack else x, u, np.zeros(0)


class MixedSlack(FeatureRows):
    """The same for a primal in which a row has no ξ, one with a price, one with a curvature, or one of each."""

    def __init__(self, qp: QuadraticProgram, first: int) -> None:
        G, curvature = qp.G.to_sparse().tocsc(), qp.P.diagonal()
        super().__init__(-G[:, :first].tocsr(), np.zeros((len(qp.h), 0)))
        self.diagonal, self.P = curvature[:first], sparse.diags_array(curvature[:first])
        self.q, self.c, self.low = qp.q[:first], qp.h, np.zeros(len(qp.h))
        self._rows, self._is_squared = G[:, first:].indices, curvature[first:] > 0
        self.high, self.softness = self.low + np.inf, self.low.copy()
        self.high[self._rows[~self._is_squared]] = qp.q[first:][~self._is_squared]
        self.softness[self._rows[self._is_squared]] = 1 / curvature[first:][self._is_squared]

    def begin(self, start: Vector) -> tuple[Vector, Vector]:
        return start[: len(self.q)], self.low

    def lift(self, x: Vector, u: Vector) -> Triple:
        lacking = np.maximum(self.M @ x - self.c, 0)
        squared = np.minimum(lacking, np.where(self.softness > 0, self.high, 0) * self.softness)
        slack = np.where(self._is_squared, squared[self._rows], (lacking - squared)[self._rows])
        return np.concatenate([x, slack]), u, np.zeros(0)


def _first_slack(qp: QuadraticProgram) -> int | None:
    """Where the ξ of such a primal begin, or None if the QP is not one."""
    if len(qp.b) or not isinstance(qp.P, Diagonal) or np.isfinite(qp.ub).any():
        return None
    G, curvature = qp.G.to_sparse().tocsc(), qp.P.diagonal()
    is_single = (np.diff(G.indptr) == 1) & (G.sum(axis=0) == -1)
    is_squared, is_priced = (
        (curvature > 0) & (qp.q == 0) & np.isinf(qp.lb),
        (curvature == 0) & (qp.q >= 0) & (qp.lb == 0),
    )
    first = int(np.flatnonzero(~(is_single & (is_squared | is_priced))).max(initial=0)) + 1
    kinds = 2 * G[:, first:].indices + is_squared[first:]
    return first if np.isinf(qp.lb[:first]).all() and 0 < len(kinds) == len(np.unique(kinds)) else None


class Factored(FeatureRows):
    """A dual with P = ZZᵀ + ridge, flat in all but d directions, where L-BFGS-B would crawl.

    With w = Zᵀα the roles change: L-BFGS-B moves w and y, and the dual's variables are the multipliers.
    """

    def __init__(self, qp: QuadraticProgram) -> None:
        assert isinstance(qp.P, SignedGram)
        super().__init__(qp.P.factor, qp.A.to_dense().T)
        self.q, self.c = np.concatenate([np.zeros(self._d), qp.b]), qp.q
        self.low, self.high, self.softness = qp.lb, qp.ub, qp.P.ridge

    def begin(self, start: Vector) -> tuple[Vector, Vector]:
        return -self.diagonal * (start @ self.M), start

    def lift(self, x: Vector, u: Vector) -> Triple:
        return u, np.zeros(0), x[self._d :]


def as_rows(qp: QuadraticProgram, P: Any) -> SaddleForm:
    if is_margin_primal(qp):
        return Margins(qp)
    if (first := _first_slack(qp)) is not None:
        return MixedSlack(qp, first)
    return Factored(qp) if is_tall_dual(qp) else Constraints(qp, P)
