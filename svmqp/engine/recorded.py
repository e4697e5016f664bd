"""Stand-ins for rows and a Gram matrix that are no longer held, from which a solution can still be assembled."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from svmqp.arrays import Data, Index, Vector
from svmqp.engine.workspace import Workspace
from svmqp.kernels import Kernel


@dataclass(frozen=True, eq=False)
class KeptRows:
    """Some rows of a matrix, indexed as the whole was. Row i is at `places[i]` in `kept`, or is gone if that is −1."""

    kept: Data
    places: Index

    @classmethod
    def none(cls, n: int, d: int) -> "KeptRows":
        return cls(np.empty((0, d)), np.full(n, -1))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.places), self.kept.shape[1]

    def __getitem__(self, rows: Any) -> Data:
        places = self.places[rows]
        if places.min(initial=0) < 0:
            raise IndexError("A training row is asked for that was not kept.")
        return self.kept[places]

    def part(self, rows: Index | slice) -> "KeptRows":
        return KeptRows(self.kept, self.places[rows])


class RecordedGram:
    """It knows one product, that of the solution, and the rows' magnitudes. A linear kernel has a `centre`."""

    convex = True

    def __init__(self, scores: Vector, magnitudes: Vector, centre: Vector | None = None) -> None:
        self.size, self.magnitudes, self.centre, self._scores = len(scores), magnitudes, centre, scores

    @property
    def features(self) -> Any:
        return None if self.centre is None else self

    def matvec(self, coef: Vector) -> Vector:
        return self._scores

    def scores_and_terms(self, w: Vector) -> tuple[Vector, None]:
        return self._scores, None


class BareWorkspace(Workspace):
    """One that computes nothing, for stating a problem's terms. X may be `KeptRows`."""

    def __init__(self, kernel: Kernel, X: Any) -> None:
        super().__init__(kernel, X, check=False)

    @property
    def index(self) -> Index:
        return np.arange(self.X.shape[0])

    def gram(self, centred: bool) -> Any:
        return None
