"""w of a problem with all classes in one. Each w_k is bounded as any w is, and a score is a difference of two."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from svmqp.arrays import Array, Vector
from svmqp.dual.presolve import Presolved
from svmqp.dual.problem import DualProblem
from svmqp.postprocess.weights import Extended, WeightVector, of_coefficients, of_features
from svmqp.rounding import MARGIN, TINY, rounding


class ClassWeights:
    def __init__(self, presolved: Presolved, extended: Extended | None) -> None:
        space: Any = presolved.workspace
        self._presolved, self._codes, self._count = presolved, space.codes, space.count
        by_row = DualProblem(np.arange(len(space.codes)), 0.0, -1.0, 1.0)
        self._of_rows = Presolved(by_row, space.base, False, presolved.dual.gram.base)  # type: ignore[attr-defined]
        self._extended = extended and Extended(
            np.unique(presolved.rows[extended.terms] // space.count), extended.deadline
        )

    def of_coefficients(self, coef: Vector) -> tuple[WeightVector, WeightVector]:
        """Σ c·φ as a model stores it, and Σ c·φ itself. A row's coefficient in its own f is a rounded sum."""
        table = self._presolved.at_points(coef).reshape(-1, self._count)
        sum_errors = np.maximum(table, 0) * rounding(np.maximum(np.count_nonzero(table, axis=1) - 2, 0))[:, None]
        stored, true = zip(*self._each_class(table), strict=True)
        implied = self._joined(list(map(self._within, true, sum_errors.T)), coef)
        return (implied if implied.w is None else self._joined(list(stored), coef)), implied

    def of_features(self, w: Vector, coef: Vector) -> WeightVector:
        """w has one class after another."""
        parts = [of_features(self._of_rows, own, coef, self._extended) for own in w.reshape(self._count, -1)]
        return self._joined(parts, coef)

    def of_rows(self, on_rows: Vector, coef: Vector) -> WeightVector:
        """From a coefficient for each training row in each f, whatever their sums."""
        parts = [true for _, true in self._each_class(on_rows.reshape(-1, self._count))]
        return replace(self._joined(parts, coef), on_rows=on_rows)

    def _each_class(self, table: Array) -> Iterator[tuple[WeightVector, WeightVector]]:
        for k, own in enumerate(table.T.copy()):
            self._presolved.dual.gram.turn_to(k)  # type: ignore[attr-defined]
            yield of_coefficients(self._of_rows, own, self._extended)

    def _within(self, part: WeightVector, errors: Vector) -> WeightVector:
        """For any coefficients within these errors of its own."""
        lengths = self._of_rows.dual.magnitudes
        moved = MARGIN * float(errors @ lengths)
        growth = 2 * MARGIN * float(errors @ (np.abs(part.scores) + part.error)) + moved * moved
        return replace(part, error=part.error + moved * lengths, square_error=part.square_error + growth)

    def _joined(self, parts: list[WeightVector], coef: Vector) -> WeightVector:
        points, others = np.divmod(self._presolved.rows, self._count)
        own, is_term = self._codes[points], self._codes[points] != others

        def both(name: str) -> tuple[Array, Array]:
            table = np.array([getattr(part, name) for part in parts])
            return table[own, points] * is_term, table[others, points] * is_term

        def total(name: str) -> float:
            return float(sum(getattr(part, name) for part in parts))

        scores, size = np.subtract(*both("scores")), sum(abs(part.square) for part in parts)
        error = MARGIN * np.add(*both("error")) + rounding(1, scores) * np.abs(scores).astype(float)
        resummed = 2 * self._count  # if every α rounds once, each coefficient is summed anew
        return WeightVector(
            all_scores=np.array([part.scores for part in parts], float).T.ravel(),
            scores=scores,
            error=error,
            typical_error=np.add(*both("typical_error")),
            spacing=resummed * np.add(*both("spacing")),
            square=total("square"),
            square_error=MARGIN * total("square_error") + rounding(self._count) * size + TINY * bool(size),
            square_spacing=resummed**2 * total("square_spacing"),
            shift=0.0,
            shift_error=0.0,
            coef=coef,
            w=None if parts[0].w is None else np.concatenate([part.w for part in parts]),
        )
