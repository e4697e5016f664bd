"""The proof behind `partition.exact`: that an optimum has each α in the class that it has here.

Hold every α that is on a bound with a residual clearly of the right sign. The others are optimal once their linear
terms move by v, the violation of each condition plus its rounding. If the dual curves by at least λ on them, its
optimum over them is within ‖v‖/λ, and w is within ‖v‖/√λ. It remains to see that no free α can reach a bound, and that
no held residual can change sign.

A tie is a row that lies on the margin to rounding, which floats cannot tell from lying on it. One on a bound passes if
its optimal α is within `TIE` of that bound. One that is a linear combination of the others is held where it is, and
passes if it is within `TIE` of the margin. α is then not unique, and these are the classes of one choice.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from svmqp import _core
from svmqp._stored import Stored
from svmqp.arrays import EPS, Array, Data, Index, PerDual, Vector, dense, dot, exact_sum, stacked, sums_by
from svmqp.deadline import NEVER
from svmqp.dual.duplicates import MergedDuplicates
from svmqp.dual.problem import DualProblem
from svmqp.gram.extended import ExtendedFeatures
from svmqp.gram.functionals import FunctionalSpace
from svmqp.gram.matrix import KernelGram
from svmqp.gram.rows import equilibrated, used_columns
from svmqp.gram.workspace import Workspace
from svmqp.kernels import Kernel
from svmqp.postprocess.bounds import Bounds
from svmqp.postprocess.eigenvalue import least_eigenvalue
from svmqp.postprocess.proofs.curvature import curves_by
from svmqp.resources import over_budget
from svmqp.rounding import MARGIN, TINY, UNIT, compensated_sums_by, rounding

TIE = math.sqrt(EPS)  # relative; half the digits are what a badly conditioned solve on the free rows keeps
DEPENDENT = 1024 * EPS  # of a feature's size, or of a diagonal entry: a smaller pivot is rounding
MOST_ROUNDS = 4  # of letting go the held variables whose residuals could change sign


@dataclass(frozen=True, eq=False)
class ClassProof(Stored):
    """What the proof needs of the problem. It can cost more than the solve, so it is made when it is asked for."""

    kernel: Kernel
    tight: Data  # the rows of the terms whose residual is about 0; or a precomputed matrix, on all the rows here
    vectors: Data  # the support rows, with their `coef`
    coef: Vector
    centred: bool
    terms: dict[str, Any]  # of a `DualProblem` on the tight terms
    values: Vector  # their coefficients
    equality_residual: Vector  # at most this much is missing from each total
    room: float  # w can move this far before the residual of any other term could change sign
    rounded: float = 0.0  # the error in the p and the intercept of a tight term that was divided by a gain

    @classmethod
    def of(cls, dual: DualProblem, coef: Vector, tight: Index, room: float, /, **more: Any) -> "ClassProof":
        """For a dual whose rows are the training rows, and whose p is whole."""
        terms = {name: getattr(dual, name)[tight] for name in ("linear", "low", "high", "ridge", "group")}
        if np.bincount(dual.rows).max() > 1:
            terms["low"], terms["high"] = (ends[tight] for ends in _keeping_row_classes(dual, coef))
        missing = np.abs(dual.equality_residual(coef)) + rounding(3) * np.abs(dual.totals)
        return cls(terms=terms, values=coef[tight], equality_residual=missing, room=room, **more)

    def __call__(self) -> bool:
        count = len(self.values)
        if not count:
            return self.room > 0
        if self.vectors is not None and over_budget(2 * (self.tight.size + self.vectors.size)):
            return False
        rows = self.tight if self.vectors is None else stacked([self.tight, self.vectors])
        workspace = Workspace(self.kernel, rows, check=False).compact
        return self.holds_on(workspace, np.arange(count), np.concatenate([np.zeros(count), self.coef]))

    def holds_on(self, workspace: Workspace, rows: Index, coef: Vector) -> bool:
        """`rows` are those of the tight terms in the workspace, and `coef` has a value for each of its rows."""
        if not len(rows) or not self.room > 0:
            return self.room > 0
        gram = workspace.gram(self.centred)
        totals = np.zeros(len(self.equality_residual))
        merged = MergedDuplicates(DualProblem(workspace.index[rows], totals=totals, gram=gram, **self.terms))
        # Equal terms share a class, and the sum of their bounds is the merged bound whatever the order of adding.
        dual, values = merged.dual, np.clip(merged.merge(self.values), merged.dual.low, merged.dual.high)
        with np.errstate(all="ignore"):
            for extended in (False, True):
                try:
                    scores, error = _scores(workspace, dual, coef, extended)
                except TimeoutError:
                    return False
                error = error + self.rounded
                if _TightTerms(workspace, dual, values, self.equality_residual, scores, error).keeps_classes(self.room):
                    return True
        return False


def _keeping_row_classes(dual: DualProblem, coef: Vector) -> tuple[Vector, Vector]:
    """The bounds, narrowed for free terms that cancel within a row: their sum must keep its sign, or stay a tie."""
    rows = dual.rows
    net, mass = np.abs(sums_by(rows, coef))[rows], sums_by(rows, np.abs(coef))[rows]
    leeway = np.where(net > 0, net, TIE * np.abs(coef).max()) / (np.bincount(rows)[rows] + 1)
    leeway[(net >= mass) | (coef <= dual.low) | (coef >= dual.high)] = np.inf
    return np.maximum(dual.low, coef - leeway), np.minimum(dual.high, coef + leeway)


def room_of(bounds: Bounds, is_tight: Array) -> PerDual:
    """How far w can move before a term that is not tight could change class; NaN if there can be no proof."""
    primal, presolved, coef, implied = bounds.primal, bounds.primal.presolved, bounds.point.coef, bounds.implied
    dual, defect = presolved.dual, presolved.workspace.defect
    if not np.count_nonzero(bounds.point.exact) or not dual.gram.convex or (defect and defect.beyond_float64):
        return math.nan
    if not dual.has_square or dual._classes is not None:  # the proof needs curvature, and few groups
        return math.nan
    base, room = implied if implied.w is None else primal.normal, np.empty(presolved.blocks.shape)
    scores, intercepts, error = (
        base.scores.astype(float, copy=False),
        primal.intercepts.astype(float, copy=False),
        base.error,
    )
    if scores is not base.scores:
        error = error + UNIT * np.abs(scores)
    _core.clearances(dual, coef, scores, error, intercepts, presolved.linear_error, dual.magnitudes, is_tight, room)
    drift = implied.distance
    if implied.coef is not coef:
        drift = drift + presolved.blocks.dot(np.abs(implied.coef - coef), dual.magnitudes)
    if base.w is not None and implied.w is not None and base.w is not implied.w:
        drift = drift + np.sqrt(np.square(base.w - implied.w).sum(axis=-1))
    return np.where(bounds.point.exact & (bounds.lower > -math.inf), room - drift, math.nan)


def _scores(workspace: Workspace, dual: DualProblem, coef: Vector, extended: bool) -> tuple[Array, Vector]:
    """Σ c·K at the terms of the dual, up to one constant for all, and a bound on the error."""
    gram: Any = dual.gram
    merged, merge_error = compensated_sums_by(workspace.index, coef, gram.size)
    if gram.features is None:
        if extended:
            rows, places = np.unique(dual.rows, return_inverse=True)
            scores, error = (part[places] for part in workspace.extended_scores(gram, rows, merged, NEVER))
        elif workspace.kernel.traits.is_radial and gram.anchor is None and gram.origin is not None:
            scores, error = (part[dual.rows] for part in _positive_product(gram, merged))
        else:
            scores, error = (part[dual.rows] for part in gram.matvec_with_bound(merged)[:2])
        leftover = 0.0 if gram.anchor is None else abs(exact_sum(coef))
        moved = float(merge_error @ gram.magnitudes) + leftover * gram.magnitudes[0]
        return scores, error + moved * gram.magnitudes[dual.rows]
    if extended and isinstance(workspace, FunctionalSpace):
        raise TimeoutError
    features = ExtendedFeatures(workspace.kernel, workspace.rows, gram.centre) if extended else gram
    w, terms, roundings = features.combination(merged)
    off_centre, in_entries = features.feature_roundings * np.abs(gram.centre), 1 + features.feature_roundings
    w_error = rounding(1, w) * ((roundings + in_entries) * terms + off_centre * np.abs(merged).sum())
    w_error += gram.absolute_combination(merge_error) + gram.combination_errors(merged)
    scores, terms = features.scores_and_terms(w)
    error = rounding(1, w) * ((features.row_length + in_entries) * terms + float(off_centre @ np.abs(w)))
    return scores[dual.rows], (error + gram.absolute_scores(w_error) + gram.score_errors(w))[dual.rows]


def _positive_product(gram: KernelGram, coef: Vector) -> tuple[Vector, Vector]:
    """K @ coef and a bound on its error, where no entry of K is negative.

    A sum rounds in proportion to the sizes of its terms. Here they add up to K|c|, which under a narrow kernel is far
    less than Σ|c|. As computed, an entry may be negative by its error.
    """
    rows, cols = np.arange(gram.size), np.flatnonzero(coef)
    if not len(cols):
        return np.zeros(gram.size), np.zeros(gram.size)
    scores, sizes = (gram.block_matvec(rows, cols, part) for part in (coef[cols], np.abs(coef[cols])))
    in_entries = UNIT * dot(np.abs(coef), gram.errors) * gram.errors
    return scores, in_entries + rounding(gram.evaluator.sum_roundings(len(cols))) * (
        np.abs(sizes) + 2 * in_entries
    ) + TINY


class _TightTerms:
    """The tight terms, with their residuals measured from one reference term in each group."""

    def __init__(
        self, workspace: Workspace, dual: DualProblem, coef: Vector, lacking: Vector, scores: Array, error: Vector
    ) -> None:
        self.workspace, self.dual, self.coef = workspace, dual, coef
        self.inside = np.minimum(coef - dual.low, dual.high - coef)
        self.lengths = np.sqrt(MARGIN * np.abs(dual.gram.diagonal[dual.rows]) + dual.ridge)
        own = dual.ridge * coef
        scores, error = scores + own, error + rounding(4) * np.abs(own)
        sides = np.where(coef <= dual.low, 1.0, -1.0)
        p = dual.linear.astype(scores.dtype)
        residual, self.error = scores + p, error + rounding(2, scores) * (np.abs(scores) + np.abs(p))
        self.references, self.to_make_up, self.w_shift = np.zeros(dual.size, bool), np.zeros(dual.size), 0.0
        for group, missing in enumerate(lacking.tolist()):
            if not len(members := np.flatnonzero(dual.group == group)):
                continue
            free = self.inside[members].max() > 0
            reference = members[self.inside[members].argmax()] if free else _end(members, sides, scores, dual.linear)
            # Scores and p apart, which keeps scores that are far smaller than p.
            in_scores, in_p = scores[members] - scores[reference], p[members] - p[reference]
            residual[members], sizes = in_scores + in_p, np.abs(in_scores) + np.abs(in_p)
            self.error[members] = error[members] + error[reference] + rounding(2, scores) * sizes
            self.references[reference], self.to_make_up[reference] = True, missing
            self.w_shift += missing * self.lengths[reference]  # of w, when that term makes up the total
        self.reach = self.lengths + self.lengths[self.references].max(initial=0)
        self.residual, self.error = residual.astype(float), self.error.astype(float) + self.w_shift * self.reach
        self.clearance = np.where(self.inside > 0, -np.abs(self.residual), sides * self.residual) - self.error
        self.scale = min(float(np.abs(dual.linear).max()) or math.inf, float(np.abs(scores).max()) or math.inf)

    def keeps_classes(self, room: float) -> bool:
        loose = (self.clearance <= 0) | self.references
        for _ in range(MOST_ROUNDS):
            if (found := self._independent(np.flatnonzero(loose), room)) is None:
                return False
            basis, curvature, roots = found
            push = self._push(basis, roots)
            steps, w_step = push / curvature / roots + self.to_make_up[basis], push / math.sqrt(curvature)
            doubtful = ~loose & (self.clearance <= w_step * self.reach)
            if not doubtful.any():
                break
            loose |= doubtful
        else:
            return False
        loose[basis] = False
        off_margin = np.abs(self.residual) + self.error + w_step * self.reach
        ties_hold = (off_margin[loose] <= TIE * self.scale).all()
        return bool((steps <= self._allowed(basis)).all() and ties_hold and w_step + self.w_shift < room)

    def _push(self, basis: Index, roots: Vector) -> float:
        """‖v‖, in these units."""
        return float(np.linalg.norm(np.maximum(-self.clearance[basis], 0) / roots)) * MARGIN

    def _allowed(self, basis: Index) -> Vector:
        """How far each term may move and keep its class."""
        size = np.abs(self.coef[self.inside > 0] if self.inside.any() else self.coef).max()
        return np.where(self.inside[basis] > 0, self.inside[basis], TIE * size)

    def _enough_curvature(self, chosen: Index, room: float) -> tuple[Index, float, Vector] | None:
        """The least curvature with which `keeps_classes` passes, if H has it. One factor shows that."""
        part = self.dual.part(chosen)
        roots = np.sqrt(part.gram.diagonal[part.rows] + part.ridge)
        too_many = part.gram.features is not None and not part.has_ridge and part.size > part.gram.features.width
        if too_many or not (roots > 0).all():
            return None
        push, steps = self._push(chosen, roots), self._allowed(chosen) - self.to_make_up[chosen]
        w_step = np.delete(self.clearance / self.reach, chosen).min(initial=room - self.w_shift)
        if not (w_step > 0 and steps.min() > 0):
            return None
        needed = MARGIN * float(max((push / roots / steps).max(), (push / w_step) ** 2, EPS))
        return (chosen, needed, roots) if curves_by(part, roots, needed + self._entry_error(chosen, roots)) else None

    def _independent(self, chosen: Index, room: float) -> tuple[Index, float, Vector] | None:
        """Terms that span the chosen ones, a bound below their curvature, and the unit of each that it is in."""
        dual, gram = self.dual, self.dual.gram
        if not len(chosen):
            return chosen, 1.0, np.ones(0)
        if dual.ridge[chosen].all():
            return chosen, 1 / MARGIN, np.sqrt(dual.ridge[chosen])
        if len(chosen) == np.count_nonzero(self.references[chosen]):  # the totals pin each
            return chosen, math.inf, np.ones(len(chosen))
        if (found := self._enough_curvature(chosen, room)) is not None:
            return found
        if gram.features is not None and not dual.has_ridge:
            Z = used_columns(gram.features.Z[dual.rows[chosen]])
            if not over_budget(3 * len(chosen) * Z.shape[1]):
                chosen = chosen[_spanning_rows(np.column_stack([dense(equilibrated(Z)), dual.equalities().T[chosen]]))]
        if over_budget(3 * len(chosen) ** 2):
            return None
        M, roots = self._hessian(chosen)
        if (curvature := least_eigenvalue(M, self._entry_error(chosen, roots))) > 0:
            return chosen, curvature, roots
        if gram.features is not None or dual.has_ridge:
            return None
        _, order, rank, _ = lapack.dpstrf(M, tol=DEPENDENT)
        kept = np.sort(order[:rank] - 1)
        # A user's matrix is all there is to its rows. Any other kernel's are dependent only if they are equal.
        is_stored = self.workspace.kernel.traits.is_opaque
        if not is_stored and not self._are_repeats(np.setdiff1d(chosen, chosen[kept]), chosen[kept]):
            return None
        curvature = least_eigenvalue(M[np.ix_(kept, kept)], self._entry_error(chosen[kept], roots[kept]))
        return (chosen[kept], curvature, roots[kept]) if curvature > 0 else None

    def _are_repeats(self, some: Index, others: Index) -> bool:
        """Whether each of some terms has the row of one of the others, as far as kernel values can tell."""
        gram, rows = self.dual.gram, self.dual.rows
        sizes = gram.diagonal[rows[some], None] + gram.diagonal[rows[others]]
        return bool((sizes - 2 * gram.block(rows[some], rows[others]) <= 4 * EPS * sizes).any(axis=1).all())

    def _hessian(self, chosen: Index) -> tuple[Array, Vector]:
        """H + σAᵀA with a unit diagonal, which curves as H does along every step that keeps the totals."""
        H, A = self.dual.hessian(chosen), self.dual.equalities()[:, chosen]
        diagonal = np.diagonal(H)
        H += (float(np.median(diagonal[diagonal > 0])) if (diagonal > 0).any() else 1.0) * A.T @ A
        roots = np.sqrt(np.where(np.diagonal(H) > 0, np.diagonal(H), 1.0))
        H /= roots
        H /= roots[:, None]
        return H, roots

    def _entry_error(self, chosen: Index, roots: Vector) -> float:
        """A bound on the norm of the error in the Hessian, once it is divided by the roots."""
        gram: Any = self.dual.gram
        rows, in_rows = self.dual.rows[chosen], 0.0
        if gram.features is None:
            errors = gram.errors[rows]
        else:
            off_centre = 2 * gram.feature_roundings * np.linalg.norm(gram.centre)
            errors = np.sqrt((gram.row_length + 2 + 2 * gram.feature_roundings) * roots**2 + off_centre * roots)
            if isinstance(self.workspace, FunctionalSpace):  # rows that err by d change H by 2‖d‖·‖Z‖ + ‖d‖² at most
                moved = float(np.linalg.norm(gram.feature_errors(rows) / roots))
                in_rows = MARGIN * moved * (2 * math.sqrt(len(chosen)) + moved)
        return UNIT * float(np.sum((errors / roots) ** 2) + 2 * len(chosen)) + in_rows


def _end(members: Index, sides: Vector, scores: Array, p: Vector) -> int:
    """In a group with no free term, the one that sets an end of the interval of b."""
    side = sides[members[0]]
    same = members[sides[members] == side]
    return int(same[(side * ((scores[same] - scores[same[0]]) + (p[same] - p[same[0]]))).argmin()])


def _spanning_rows(M: Array) -> Index:
    if not M.any():
        return np.empty(0, np.intp)
    R, order = linalg.qr(M.T, mode="r", pivoting=True, check_finite=False)
    return np.sort(order[: np.count_nonzero(np.abs(np.diagonal(R)) > DEPENDENT * abs(R[0, 0]))])
