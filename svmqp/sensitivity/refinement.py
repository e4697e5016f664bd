"""The optimum with a solver's classes of α, computed again with a bound on the error of everything in it."""

import math
from contextlib import suppress

import numpy as np

from svmqp.arrays import EPS, Array, Index, Vector
from svmqp.caching import cached_property
from svmqp.deadline import Deadline
from svmqp.dual.intercepts import midpoints
from svmqp.dual.presolve import Presolved
from svmqp.dual.problem import DualPoint, DualProblem
from svmqp.gram.matrix import KernelGram
from svmqp.gram.workspace import Workspace
from svmqp.resources import batch_size
from svmqp.results.solution import Solution, details
from svmqp.rounding import UNIT
from svmqp.sensitivity.equations import Change, FeatureEquations, Response, equations_of, has_few_features
from svmqp.sensitivity.inexact import Inexact, sum_rounding
from svmqp.sensitivity.optimum import TIE, Optimum, about_references, level_of

SHARPENED_FROM = 1e-10  # of the scores. The equations may magnify a larger rounding ten thousand times, to beyond 1e-6.
SHARPENED_NEIGHBOURS = 256  # held terms, beside the free ones


class Refinement:
    """The `free` terms solve their equations, and the others stay on their bounds.

    That is the optimum if no free coefficient leaves its bounds and no other residual has the wrong sign. Where the
    errors leave that open, the `doubt` is how far a target would have to move to settle it.
    """

    def __init__(self, workspace: Workspace, dual: DualProblem, coef: Vector, free: Array, deadline: Deadline) -> None:
        self.level, self.start, self._is_free = level_of(dual, coef), coef, free
        guess = Optimum.at(dual, DualPoint(coef))
        self.dual, self._shifts = about_references(dual, np.where(free, -1 / dual.magnitudes, np.abs(guess.residual)))
        self.stiffness = self.level / float(np.abs(coef[free]).max(initial=0) or np.abs(coef).max() or 1.0)
        self.equations = equations_of(self.dual, np.flatnonzero(free), self.stiffness)
        self._scores, w = self._known_part(workspace, guess, deadline)
        self._before = self._scores[dual.rows] + Inexact.exact(self.dual.linear) + Inexact.exact(coef) * dual.ridge
        # b is the largest unknown. Taken out first, it leaves a small correction, whose own rounding is negligible.
        self._intercepts = -midpoints(self._ends(self._before.value)) * (not len(w.value))
        self._before += Inexact.exact(np.broadcast_to(dual.by_variable(self._intercepts), dual.size))
        self._missing = dual.equality_residual(coef)
        missing = Inexact.exact(self._missing) * 1.0
        self._response = self.equations.solve(
            Change(self._before[self.equations.basis, None], missing[:, None], w[:, None])
        )
        self._rounding = guess.rounding if len(w.value) else self._before.error

    @classmethod
    def of(cls, presolved: Presolved, solution: Solution, deadline: Deadline) -> "Refinement":
        dual, coef = presolved.dual, details(solution).coef[presolved.used]
        return cls(presolved.workspace, dual, coef, (dual.low < coef) & (coef < dual.high), deadline)

    @cached_property
    def coef(self) -> Inexact:
        basis, coef = self.equations.basis, Inexact.exact(self.start.copy())
        moved = coef[basis] + self.equations.coefficients(self._response, np.arange(len(basis)))[:, 0]
        coef.value[basis], coef.error[basis] = moved.value, moved.error
        return coef

    @property
    def w(self) -> Inexact:
        """Only with few explicit features."""
        assert isinstance(self.equations, FeatureEquations)
        return self.equations.w(self.response)[:, 0]

    @cached_property
    def response(self) -> Response:
        """Of the equations to the start. Its error covers free coefficients that may be beyond their bounds."""
        basis = self.equations.basis
        return self._response.allowing(self._doubts[basis, None])

    @cached_property
    def residual(self) -> Inexact:
        """With the ridge's part. The error of one that is far from 0 is only a rough bound."""
        residual, shifts = self._pinned_residual, self._midpoints
        return residual + Inexact(*(np.broadcast_to(self.dual.by_variable(part), self.dual.size) for part in shifts))

    @cached_property
    def doubt(self) -> float:
        """The largest of any term; infinite if a total cannot be kept."""
        is_kept = self.equations.pinned | (np.abs(self._missing) <= 16 * EPS * np.abs(self.start).sum())
        return float(np.nan_to_num(self._doubts, nan=math.inf).max()) if is_kept.all() else math.inf

    @property
    def holds(self) -> bool:
        return self.doubt <= TIE * self.level

    @cached_property
    def optimum(self) -> Optimum:
        dual = self.dual
        rounding = self._rounding + np.where(self._is_free, self.residual.error, 0.0).min()
        return Optimum(dual, np.clip(self.coef.value, dual.low, dual.high), self.residual.value, rounding, self.level)

    def values(self, rows: Index) -> Inexact:
        """f at these rows of the Gram matrix, less the targets' offset. The dual must have one intercept or none."""
        step = batch_size(8 * len(self.response.x) + 1)
        parts = np.split(rows, range(step, len(rows), step))
        found = Inexact.joined([self.at(self._scores[part], self.equations.coordinates(part)) for part in parts])
        return found + Inexact.exact(-self._shifts.sum())

    def at(self, scores: Inexact, coordinates: Inexact) -> Inexact:
        """f up to a known constant, from the scores of the start, or from 0 with explicit features."""
        found = scores + self.response.of(self.equations.functions(coordinates, 0))[:, 0]
        b, b_error = (part.sum() for part in self._midpoints)
        return found + Inexact(self._intercepts.sum() + b, b_error + self.doubt)

    def _known_part(self, workspace: Workspace, guess: Optimum, deadline: Deadline) -> tuple[Inexact, Inexact]:
        """Σcφ of the start, either as the scores of the Gram matrix's rows or as w. The other is 0."""
        gram, coef = self.dual.gram, self.dual.by_row(self.start)
        in_long_sums = sum_rounding(int(np.count_nonzero(coef))) / sum_rounding(0)
        if has_few_features(gram):
            w, error = gram.features.weight_vector(coef)
            return Inexact.zeros(gram.size), Inexact(w, in_long_sums * error)
        if not isinstance(gram, KernelGram):
            scores, error = gram.matvec_with_error(coef)
            return Inexact(scores, in_long_sums * error), Inexact.zeros(0)
        scores, error = (part.copy() for part in gram.matvec_with_bound(coef)[:2])
        near = self.dual.rows[guess.nearest(int(self._is_free.sum()) + SHARPENED_NEIGHBOURS)]
        if error[near].max() > SHARPENED_FROM * self.level and gram.anchor is None:
            with suppress(TimeoutError):
                finer, finer_error = workspace.extended_scores(gram, near := np.unique(near), coef, deadline)
                scores[near] = finer
                error[near] = finer_error + UNIT * np.abs(scores[near])
        return Inexact(scores, error), Inexact.zeros(0)

    @cached_property
    def _ways(self) -> tuple[Array, Array]:
        return self._is_free | (self.start < self.dual.high), self._is_free | (self.start > self.dual.low)

    def _ends(self, residual: Vector) -> Array:
        """Groups × 2: the largest residual of a term that can fall, and the least of one that can rise."""
        lows, highs = np.where(self._ways[0], residual, np.inf), np.where(self._ways[1], residual, -np.inf)
        return np.array([[highs[part].max(), lows[part].min()] for part in self.dual.members]).reshape(-1, 2)

    @cached_property
    def _pinned_residual(self) -> Inexact:
        """Before any b is put at the midpoint of its interval."""
        equations, response, parts = self.equations, self._response, []
        rough, step = response.unknowns(np.arange(len(response.x))).error, batch_size(8 * len(response.x) + 1)
        for first in range(0, self.dual.size, step):
            terms = np.arange(first, min(first + step, self.dual.size))
            functions = equations.at_terms(terms)
            part, error = self._before[terms] + (functions @ response.x)[:, 0], (np.abs(functions.value) @ rough)[:, 0]
            is_near = ~(np.abs(part.value) > 2 * error) | (not equations.pinned.all())
            error[is_near] = response.error_of(functions.value[is_near])[:, 0]
            parts.append(part.widened(error))
        residual = Inexact.joined(parts)
        residual.value[equations.basis] = residual.error[equations.basis] = 0
        return residual

    @cached_property
    def _midpoints(self) -> tuple[Vector, Vector]:
        """The move of each b that no free term pins, and its error."""
        value, error = self._pinned_residual.value, self._pinned_residual.error
        middle, least, most = (midpoints(self._ends(value + side * error)) for side in (0, -1, 1))
        return np.where(self.equations.pinned, 0.0, -middle), np.where(self.equations.pinned, 0.0, most - least)

    @cached_property
    def _doubts(self) -> Vector:
        dual, residual, basis = self.dual, self.residual, self.equations.basis
        wrong = np.maximum(
            np.where(self._ways[0], -residual.value, -np.inf), np.where(self._ways[1], residual.value, -np.inf)
        )
        doubts, coef = np.maximum(wrong + residual.error, 0), self.coef[basis]
        beyond = coef.error - np.minimum(coef.value - dual.low[basis], dual.high[basis] - coef.value)
        places = np.flatnonzero(~(beyond < 0))
        doubts[basis[places]] = self.equations.forces(places, beyond[places])
        return doubts
