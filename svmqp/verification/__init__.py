"""`verify`: states a problem and a model to the checker, and gathers the hints that it will check."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import linalg, sparse

from svmqp._stored import Stored
from svmqp.arrays import EPS, Data, Index, sums_by
from svmqp.dispatch.driver import problem_of
from svmqp.errors import InvalidProblemError, UnsupportedError
from svmqp.gram.evaluate import is_nearly_constant
from svmqp.gram.rows import distinct_rows, shifted
from svmqp.io.predictor import as_predictor
from svmqp.kernels import Kernel
from svmqp.kernels.monomials import explicit_features
from svmqp.kernels.registry import DEFAULTS
from svmqp.postprocess.verdict import relative_gap
from svmqp.problems import MulticlassMargin, Problem, Ranking, RegularizedRisk
from svmqp.problems.classification import SoftMargin
from svmqp.resources import over_budget
from svmqp.results.models.all_in_one import AllInOne
from svmqp.results.models.model import Model, Plane
from svmqp.results.models.multiclass import OneAgainstOne
from svmqp.validation import as_number

SAME_SETTING = 1e-14  # relative: two ways of computing gamma="scale" differ by a few roundings
AGREEMENT = 1e-9  # relative: far more than the rounding between a model's plane and its coefficients
DOUBLES_A_ROW = 100  # the balls and rationals that are kept for each row


@dataclass(frozen=True)
class Proof(Stored):
    """A theorem about the stored float64 data: lower ≤ optimum ≤ objective of the model ≤ upper.

    Attributes
    ----------
    lower, upper : float
        Rounded outwards. `lower` is −∞ where the kernel is not shown to be semidefinite, even to rounding. `upper` is
        ∞ for a model that breaks a hard margin, or a constraint by more than rounding.
    gap : float
        Relative, and defined as `certificate.gap` is.
    holds : bool
        Whether `gap ≤ tol`.
    """

    lower: float
    upper: float
    gap: float
    holds: bool


def verify(problem: Problem, solution: Any, tol: float = 1e-6) -> Proof:
    """Prove bounds on the optimum and on a model's objective, in ball and rational arithmetic.

    Parameters
    ----------
    problem : Problem
        Stated on the rows as the model's kernel sees them, so after any scaling.
    solution : Solution, Model, Predictor or fitted estimator
        Of one with more than two classes, the pair that is the problem's.
    tol : float, default 1e-6
        The relative gap up to which the proof holds.

    Returns
    -------
    Proof

    Raises
    ------
    InvalidProblemError
        If the model has other classes, features or another kernel than the problem.
    UnsupportedError
        If python-flint, of the extra `verify`, is not installed, the problem is not a built-in one, or the proof
        would pass the memory budget.
    """
    try:
        from svmqp.verification.checker.bounds import Function
        from svmqp.verification.classes import class_bounds
        from svmqp.verification.points import checked_points
        from svmqp.verification.rows import KINDS, RowsProof
        from svmqp.verification.terms import TermsProof, all_points
    except ModuleNotFoundError as error:
        raise UnsupportedError('verify needs python-flint: pip install "svmqp[verify]".') from error
    problem, tol = problem_of(problem), as_number(tol, "tol")
    if type(problem).dual not in (*KINDS, RegularizedRisk.dual, Ranking.dual, MulticlassMargin.dual):
        raise UnsupportedError(f"The checker knows the built-in problems, and not {type(problem).__name__}.")
    if reason := over_budget(DOUBLES_A_ROW * problem.X.shape[0] + 4 * problem.X.size):
        raise UnsupportedError(f"The proof is refused: {reason}.")
    by_terms = not problem._is_plain or (isinstance(problem, SoftMargin) and problem.margins is not None)
    if hasattr(solution, "_model_on"):  # `LinearSVC` and `LinearSVR`, whose problems have one more feature
        solution = solution._model_on(problem) or solution
    model = _model_for(problem, solution)
    X, places = _points(all_points(problem) if by_terms else problem.X, model)
    points, hint = checked_points(problem, X)
    if isinstance(problem, MulticlassMargin):
        lower, upper = class_bounds(problem, solution, model, places, points, hint, tol)
        return Proof(lower, upper, gap := relative_gap(lower, upper), gap <= tol)
    proof: RowsProof | TermsProof
    if by_terms:
        proof = TermsProof(problem, solution, points, X.shape[0], hint, tol)
    else:
        proof = RowsProof(problem, solution, points, sums_by(places, model.coef, X.shape[0]), hint)
    has_vectors = model.vectors is not None and len(places) > 0
    flat = model.balanced and has_vectors and is_nearly_constant(model.kernel, model.vectors)
    function = expansion = Function(
        list(zip(places.tolist(), model.coef.tolist(), strict=True)), model.b, minus_one=flat
    )
    if (plane := model.plane) is not None:
        function = Function([], plane.offset, (plane.w.tolist(), plane.centre.tolist()))
    upper, lower, floor = proof.upper(function), -math.inf, 0.0
    for found, its_floor in proof.lower_bounds(function, solves=upper < math.inf):
        lower, floor = max(lower, found), floor or its_floor
        if relative_gap(lower, upper, floor) <= tol:
            break
    holds = relative_gap(lower, upper, floor) <= tol
    if plane is not None and holds and not _plane_agrees(problem, model, plane, tol * abs(upper)):
        upper, floor = max(upper, proof.upper(expansion)), 0.0
    gap = float(relative_gap(lower, upper, floor))
    return Proof(lower, upper, gap, gap <= tol)


def _model_for(problem: Problem, fitted: Any) -> Any:
    """With the problem's second class as its positive one."""
    predictor = as_predictor(fitted)
    model, (n, d) = predictor.model, problem.X.shape
    wanted, known = (None if owner.classes is None else owner.classes.tolist() for owner in (problem, model))
    if (wanted is None) != (known is None) or not set(wanted or ()) <= set(known or ()):
        found, stated = (f"the classes {labels}" if labels else "no classes" for labels in (known, wanted))
        raise InvalidProblemError(f"The model has {found}, and the problem has {stated}.")
    if isinstance(problem, MulticlassMargin) != isinstance(model, AllInOne) or (
        isinstance(model, AllInOne) and wanted != known
    ):
        raise InvalidProblemError("A MulticlassMargin and its model must both have an f for each of the same classes.")
    if isinstance(model, OneAgainstOne):
        first, second = sorted((known or []).index(label) for label in wanted or ())
        model = model.binary((first, second))
    if isinstance(model, Model) and model.classes is not None and model.classes.tolist() != wanted:
        model = replace(model, coef=-model.coef, b=-model.b, plane=model.plane and -model.plane)
    if not _same_kernel(model.kernel, problem.kernel):
        raise InvalidProblemError(f"The model has the kernel {model.kernel}, and the problem has {problem.kernel}.")
    if model.n_features != d and not (predictor.any_width and model.n_features < d):
        raise InvalidProblemError(f"The model has {model.n_features} features, and the problem has {d}.")
    if predictor.feature_names and problem.feature_names and predictor.feature_names != problem.feature_names:
        raise InvalidProblemError(f"The problem's columns are not the model's, which are {predictor.feature_names}.")
    numbers: list[Any] = [model.coef, model.b]
    if isinstance(model, AllInOne):
        numbers.append(0.0 if model.normals is None else model.normals)
    elif model.diagonal:
        raise InvalidProblemError("The model has a term in K(x, x), and the problem has none.")
    elif model.plane:
        numbers += vars(model.plane).values()
    if not all(np.isfinite(part).all() for part in numbers):
        raise InvalidProblemError("The model holds NaN or infinity.")
    if (
        predictor.scaling is not None
        and (problem._is_plain or isinstance(model, AllInOne))
        and _points(problem.X, model)[0].shape[0] > n
    ):
        raise InvalidProblemError(
            "The model standardises its rows, and its support vectors are not among the problem's. State the problem "
            "on predictor.scaling.transform(X)."
        )
    return model


def _same_kernel(first: Kernel, second: Kernel) -> bool:
    """Whatever either has promised of its matrix."""
    if type(first) is not type(second):
        return False
    ours, theirs = (dict[str, Any](vars(kernel), assume_psd=None, indefinite=None) for kernel in (first, second))
    close = [name for name in DEFAULTS if name in ours and math.isclose(ours[name], theirs[name], rel_tol=SAME_SETTING)]
    return all(name in close or np.array_equal(value, theirs.get(name, ())) for name, value in ours.items())


def _points(X: Data, model: Model | AllInOne) -> tuple[Data, Index]:
    """The problem's rows followed by any support vectors that are not among them, and the place of each vector."""
    (n, d), support = X.shape, model.support
    in_range = not len(support) or 0 <= support.min() <= support.max() < n
    if model.vectors is None:
        return X, support
    vectors = sparse.csr_array(model.vectors, copy=True)
    vectors.resize(len(support), d)
    if in_range and not (sparse.csr_array(X[support]) != vectors).nnz:
        return X, support
    both = sparse.vstack([sparse.csr_array(X), vectors], format="csr")
    first, sets = distinct_rows(both)
    strangers = first[first >= n]
    places = first[sets[n:]]
    places[places >= n] = n + np.searchsorted(strangers, places[places >= n])
    both = both[np.concatenate([np.arange(n), strangers])]
    return (both if sparse.issparse(X) else both.toarray()), places


def _plane_agrees(problem: Problem, model: Model, plane: Plane, allowed_gap: float) -> bool:
    """A model with a plane states f twice. If `b` or `coef` says otherwise, that function is graded too.

    A solver's own w may differ from Σ coef·φ, but ½‖difference‖² is part of the gap.
    """
    coef, mass = model.coef, float(np.abs(model.coef).sum())
    size = abs(plane.offset) + np.abs(plane.centre) @ np.abs(plane.w)
    if abs(model.b - (plane.offset - plane.centre @ plane.w)) > AGREEMENT * size:
        return False
    cancelled = 0.0
    if problem.classes is None and model.balanced:  # a coefficient may be the difference of multipliers as large as C
        terms = problem.dual()
        cancelled = 64 * EPS * float(terms.caps[terms.sides != 0].sum())
    if not mass or (model.balanced and abs(coef.sum()) > AGREEMENT * mass + cancelled):
        return not mass
    Z = explicit_features(model.kernel, model.vectors)
    Z = shifted(Z, plane.centre) if model.balanced else Z
    unit = problem._scale_of(coef) or 1.0
    difference = np.maximum(np.abs(coef @ Z - plane.w) - AGREEMENT * (np.abs(coef) @ abs(Z)), 0)
    return bool(unit * linalg.norm(difference) <= math.sqrt(2 * allowed_gap))  # unit² may overflow
