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
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import lapack

from svmqp.arrays import EPS, Array, Data, Index, Vector, dense, dot, exact_sum
from svmqp.certificate.bounds import Grade
from svmqp.dual.duplicates import Merged
from svmqp.dual.problem import Box
from svmqp.engine.extended import ExtendedFeatures
from svmqp.engine.features import FeatureGram
from svmqp.engine.gram import KernelGram
from svmqp.engine.rows import equilibrated, used_columns
from svmqp.engine.workspace import Space
from svmqp.kernels.functions import Custom, Kernel, Precomputed
from svmqp.models.model import Model
from svmqp.resources import over_budget
from svmqp.rounding import MARGIN, UNIT, cholesky_rounding, compensated_sums_by, rounding

TIE = math.sqrt(EPS)  # relative; half the digits are what a badly conditioned solve on the free rows keeps
DEPENDENT = 1024 * EPS  # of a feature's size, or of a diagonal entry: a smaller pivot is rounding
MOST_ROUNDS = 4  # of letting go the held variables whose residuals could change sign


@dataclass(frozen=True, eq=False)
class ClassProof:
    """What the proof needs of the problem. It costs about as much as polishing, so it is made when it is asked for."""

    kernel: Kernel
    tight: Data  # the rows of the terms whose residual is about 0
    vectors: Data  # the support rows, with their `coef`
    coef: Vector
    centred: bool
    terms: dict[str, Array]  # of a `Box` on the tight terms
    values: Vector  # their coefficients
    shortfall: Vector  # at most this much is missing from each total
    room: float  # w can move this far before the residual of any other term could change sign

    @classmethod
    def of(cls, graded: Grade, tight: Index, tight_rows: Data | None, model: Model) -> "ClassProof | bool":
        """It shares the rows that the solution keeps anyway. A precomputed matrix is not kept, so it is used now."""
        frame, coef = graded.fit.frame, graded.point.coef
        problem, box = frame.problem, frame.box
        defect = problem._space.defect
        if graded.lower == -math.inf or (defect and defect.beyond_float64):
            return False
        by_row = frame.by_row(coef)
        used = np.flatnonzero(by_row)
        terms = {name: getattr(box, name)[tight] for name in ("p", "low", "high", "ridge", "group")}
        shortfall = np.abs(box.shortfall(coef)) + rounding(3) * np.abs(box.totals)
        parts = frame.centred, terms, coef[tight], shortfall, _room(graded, tight)
        if isinstance(problem.kernel, Precomputed):
            return cls(problem.kernel, None, None, by_row, *parts)._holds(problem._space, frame.rows[tight], by_row)
        vectors = model.vectors if np.array_equal(used, model.support) else problem.X[used]
        if tight_rows is None:
            tight_rows = vectors if np.array_equal(used, frame.rows[tight]) else problem.X[frame.rows[tight]]
        return cls(problem.kernel, tight_rows, vectors, by_row[used], *parts)

    def __call__(self) -> bool:
        count = self.tight.shape[0]
        if not count:
            return self.room > 0
        if over_budget(2 * (self.tight.size + self.vectors.size)):
            return False
        stack = sparse.vstack if sparse.issparse(self.tight) else np.vstack
        kernel = replace(self.kernel, assume_psd=True) if hasattr(self.kernel, "assume_psd") else self.kernel  # type: ignore[type-var]
        space = Space(kernel, stack([self.tight, self.vectors]))
        return self._holds(space, np.arange(count), np.concatenate([np.zeros(count), self.coef]))

    def _holds(self, space: Space, rows: Index, coef: Vector) -> bool:
        """`rows` are those of the tight terms in the space, and `coef` has a value for each of its training rows."""
        if not len(rows) or not self.room > 0:
            return self.room > 0
        gram = space.gram(self.centred)
        merged = Merged(Box(gram, space.index[rows], totals=np.zeros(len(self.shortfall)), **self.terms))
        values = _merged_values(merged, self.values)
        with np.errstate(all="ignore"):
            for extended in (False, True):
                try:
                    scores, error = _scores(space, merged.box, coef, extended)
                except TimeoutError:
                    return False
                if _Face(space, merged.box, values, self.shortfall, scores, error).keeps_classes(self.room):
                    return True
        return False


def _room(graded: Grade, tight: Index) -> float:
    """The optimal ν is within a free term's residual of this one, plus what the move of w does to that term."""
    fit, frame, coef = graded.fit, graded.fit.frame, graded.point.coef
    box, implied = frame.box, graded.implied
    if len(tight) == box.size:
        return math.inf
    base = implied if implied.w is None else fit.normal
    levels = box.by_variable(fit.nu)
    residual = (base.scores + levels + box.p + box.ridge * coef).astype(float, copy=False)
    error = base.error + rounding(4) * (np.abs(residual) + np.abs(levels) + np.abs(box.p)) + frame.p_error
    lengths = frame.magnitudes
    free = np.flatnonzero((box.low < coef) & (coef < box.high))
    anchors = free if len(set(box.group[free].tolist())) >= len(box.totals) else tight
    clearance = np.where(coef <= box.low, residual, -residual) - error
    clearance -= (np.abs(residual[anchors]) + error[anchors]).max(initial=0)
    clearance[tight] = np.inf
    reach = lengths + np.sqrt(lengths[tight] ** 2 + box.ridge[tight]).max(initial=0)
    drift = dot(np.abs(implied.coef - coef), lengths)
    if base.w is not None and implied.w is not None:
        drift += float(np.linalg.norm(base.w - implied.w)) + implied.distance
    return float((clearance / reach).min()) - drift


def _merged_values(merged: Merged, values: Vector) -> Vector:
    """Equal terms share a class, and the sum of their bounds is the merged bound whatever the order of adding."""
    return np.clip(merged.merge(values), merged.box.low, merged.box.high)


def _scores(space: Space, box: Box, coef: Vector, extended: bool) -> tuple[Array, Vector]:
    """Σ c·K at the terms of the box, up to one constant for all, and a bound on the error."""
    gram = box.gram
    merged, merge_error = compensated_sums_by(space.index, coef, gram.size)
    if isinstance(gram, KernelGram):
        if extended:
            rows, places = np.unique(box.rows, return_inverse=True)
            scores, error = (part[places] for part in space.extended_scores(gram, rows, merged, lambda: False))
        else:
            scores, error = (part[box.rows] for part in gram.bounded_scores(merged)[:2])
        moved = (
            float(merge_error @ gram.magnitudes) + (gram.anchor is not None) * abs(exact_sum(coef)) * gram.magnitudes[0]
        )
        return scores, error + moved * gram.magnitudes[box.rows]
    assert isinstance(gram, FeatureGram)
    features = ExtendedFeatures(space.kernel, space.rows, gram.centre) if extended else gram
    w, terms, roundings = features.combination(merged)
    off_centre = features.feature_roundings * np.abs(gram.centre)
    w_error = rounding(1, w) * (
        (roundings + 1 + features.feature_roundings) * terms + off_centre * np.abs(merged).sum()
    )
    w_error += gram.absolute_combination(merge_error)
    scores, terms = features.scores_and_terms(w)
    error = rounding(1, w) * (
        (features.row_length + 1 + features.feature_roundings) * terms + float(off_centre @ np.abs(w))
    )
    return scores[box.rows], (error + gram.magnitudes(w_error))[box.rows]


class _Face:
    """The tight terms, with their residuals measured from one anchor in each group."""

    def __init__(self, space: Space, box: Box, coef: Vector, shortfall: Vector, scores: Array, error: Vector) -> None:
        self.space, self.box, self.coef = space, box, coef
        self.inside = np.minimum(coef - box.low, box.high - coef)
        self.lengths = np.sqrt(MARGIN * np.abs(box.gram.diagonal[box.rows]) + box.ridge)
        own = box.ridge * coef
        scores, error = scores + own, error + rounding(4) * np.abs(own)
        sides = np.where(coef <= box.low, 1.0, -1.0)
        residual, self.error = scores + box.p, error + rounding(2, scores) * (np.abs(scores) + np.abs(box.p))
        self.anchors, self.dust, self.slip = np.zeros(box.size, bool), np.zeros(box.size), 0.0
        for group, missing in enumerate(shortfall.tolist()):
            if not len(members := np.flatnonzero(box.group == group)):
                continue
            free = self.inside[members].max() > 0
            anchor = members[self.inside[members].argmax()] if free else _end(members, sides, scores, box.p)
            # Scores and p apart, which keeps scores that are far smaller than p.
            apart = scores[members] - scores[anchor], box.p[members].astype(scores.dtype) - box.p[anchor]
            residual[members] = apart[0] + apart[1]
            self.error[members] = error[members] + error[anchor] + rounding(2, scores) * (abs(apart[0]) + abs(apart[1]))
            self.anchors[anchor], self.dust[anchor] = True, missing
            self.slip += missing * self.lengths[anchor]  # of w, when the anchor makes up the total
        self.reach = self.lengths + self.lengths[self.anchors].max(initial=0)
        self.residual, self.error = residual.astype(float), self.error.astype(float) + self.slip * self.reach
        self.clearance = np.where(self.inside > 0, -np.abs(self.residual), sides * self.residual) - self.error
        self.scale = min(float(np.abs(box.p).max()) or math.inf, float(np.abs(scores).max()) or math.inf)

    def keeps_classes(self, room: float) -> bool:
        loose = (self.clearance <= 0) | self.anchors
        for _ in range(MOST_ROUNDS):
            if (found := self._independent(np.flatnonzero(loose))) is None:
                return False
            basis, curvature, roots = found
            push = float(np.linalg.norm(np.maximum(-self.clearance[basis], 0) / roots)) * MARGIN
            steps, w_step = push / curvature / roots + self.dust[basis], push / math.sqrt(curvature)
            doubtful = ~loose & (self.clearance <= w_step * self.reach)
            if not doubtful.any():
                break
            loose |= doubtful
        else:
            return False
        loose[basis] = False
        size = np.abs(self.coef[self.inside > 0] if self.inside.any() else self.coef).max()
        allowed = np.where(self.inside[basis] > 0, self.inside[basis], TIE * size)
        off_margin = np.abs(self.residual) + self.error + w_step * self.reach
        return bool(
            (steps <= allowed).all() and (off_margin[loose] <= TIE * self.scale).all() and w_step + self.slip < room
        )

    def _independent(self, chosen: Index) -> tuple[Index, float, Vector] | None:
        """Terms that span the chosen ones, the least curvature on them, and the unit of each that it is measured in."""
        box, gram = self.box, self.box.gram
        if not len(chosen):
            return chosen, 1.0, np.ones(0)
        if box.has_ridge:
            return chosen, 1 / MARGIN, np.sqrt(box.ridge[chosen])
        if len(chosen) == np.count_nonzero(self.anchors[chosen]):  # the totals pin each
            return chosen, math.inf, np.ones(len(chosen))
        if isinstance(gram, FeatureGram):
            Z = used_columns(gram.Z[box.rows[chosen]])
            if not over_budget(3 * len(chosen) * Z.shape[1]):
                chosen = chosen[_spanning_rows(np.column_stack([dense(equilibrated(Z)), self._marks(chosen)]))]
        if over_budget(3 * len(chosen) ** 2):
            return None
        M, roots = self._hessian(chosen)
        if (curvature := _least_eigenvalue(M, self._entry_error(chosen, roots))) > 0:
            return chosen, curvature, roots
        if isinstance(gram, FeatureGram):
            return None
        _, order, rank, _ = lapack.dpstrf(M, tol=DEPENDENT)
        kept = np.sort(order[:rank] - 1)
        # A user's matrix is all there is to its rows. Any other kernel's are dependent only if they are equal.
        is_stored = isinstance(self.space.kernel, Precomputed | Custom)
        if not is_stored and not self._are_repeats(np.setdiff1d(chosen, chosen[kept]), chosen[kept]):
            return None
        curvature = _least_eigenvalue(M[np.ix_(kept, kept)], self._entry_error(chosen[kept], roots[kept]))
        return (chosen[kept], curvature, roots[kept]) if curvature > 0 else None

    def _are_repeats(self, some: Index, others: Index) -> bool:
        """Whether each of some terms has the row of one of the others, as far as kernel values can tell."""
        gram, rows = self.box.gram, self.box.rows
        sizes = gram.diagonal[rows[some], None] + gram.diagonal[rows[others]]
        return bool((sizes - 2 * gram.block(rows[some], rows[others]) <= 4 * EPS * sizes).any(axis=1).all())

    def _marks(self, chosen: Index) -> Array:
        return (self.box.group[chosen, None] == np.arange(len(self.box.totals))).astype(float)

    def _hessian(self, chosen: Index) -> tuple[Array, Vector]:
        """H + ρAᵀA with a unit diagonal, which curves as H does along every step that keeps the totals."""
        H, marks = self.box.hessian(chosen), self._marks(chosen)
        diagonal = np.diagonal(H)
        H += (float(np.median(diagonal[diagonal > 0])) if (diagonal > 0).any() else 1.0) * marks @ marks.T
        roots = np.sqrt(np.where(np.diagonal(H) > 0, np.diagonal(H), 1.0))
        H /= roots
        H /= roots[:, None]
        return H, roots

    def _entry_error(self, chosen: Index, roots: Vector) -> float:
        """A bound on the norm of the error in `_hessian`."""
        gram, rows = self.box.gram, self.box.rows[chosen]
        if isinstance(gram, KernelGram):
            errors = gram.errors[rows]
        else:
            assert isinstance(gram, FeatureGram)
            off_centre = 2 * gram.feature_roundings * np.linalg.norm(gram.centre)
            errors = np.sqrt((gram.row_length + 2 + 2 * gram.feature_roundings) * roots**2 + off_centre * roots)
        return UNIT * float(np.sum((errors / roots) ** 2) + 2 * len(chosen))


def _end(members: Index, sides: Vector, scores: Array, p: Vector) -> int:
    """In a group with no free term, the one that sets an end of the interval of ν."""
    side = sides[members[0]]
    same = members[sides[members] == side]
    return int(same[(side * ((scores[same] - scores[same[0]]) + (p[same] - p[same[0]]))).argmin()])


def _spanning_rows(M: Array) -> Index:
    if not M.any():
        return np.empty(0, np.intp)
    R, order = linalg.qr(M.T, mode="r", pivoting=True, check_finite=False)
    return np.sort(order[: np.count_nonzero(np.abs(np.diagonal(R)) > DEPENDENT * abs(R[0, 0]))])


def _least_eigenvalue(M: Array, error: float) -> float:
    """A lower bound, or 0: inverse iteration estimates it, and a shifted Cholesky factor proves part of that."""
    if not len(M):
        return 1.0
    factor, failed = lapack.dpotrf(M, clean=False)
    if failed:
        return 0.0
    vector, estimate = np.random.default_rng(0).normal(size=len(M)), 0.0
    for _ in range(12):
        vector = lapack.dpotrs(factor, vector / np.linalg.norm(vector))[0]
        estimate = 1 / float(np.linalg.norm(vector))
    factor[:] = M
    np.fill_diagonal(factor, np.diagonal(M) - estimate / 2)
    if lapack.dpotrf(factor, overwrite_a=True, clean=False)[1]:
        return 0.0
    return max(estimate / 2 - cholesky_rounding(len(M)) - error, 0.0)
