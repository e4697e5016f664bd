"""`verify`: states a problem and a model to the checker, and gathers the hints that it will check."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import linalg, sparse

from svmqp.arrays import EPS, Data, Index, Vector, dense, sums_by
from svmqp.certificate.allowances import relative_gap
from svmqp.certificate.floor import without_dust
from svmqp.dispatch import solve_quietly
from svmqp.dispatch.driver import problem_of
from svmqp.engine.evaluate import is_nearly_constant
from svmqp.engine.rows import distinct_rows, shifted
from svmqp.engine.workspace import Workspace
from svmqp.errors import InvalidProblemError, SvmqpError, UnsupportedError
from svmqp.io.predictor import as_predictor
from svmqp.kernels import Kernel
from svmqp.kernels.base import ABSOLUTES, INNER, SQUARES, Combination
from svmqp.kernels.definiteness import tightest_factor
from svmqp.kernels.monomials import explicit_features
from svmqp.kernels.registry import DEFAULTS
from svmqp.models.model import Model, Plane
from svmqp.models.multiclass import OneAgainstOne
from svmqp.problems import EpsilonRegression, NuMargin, NuRegression, OneClass, Problem
from svmqp.problems.classification import HardMargin, SoftMargin
from svmqp.problems.residuals import HuberRegression, LeastSquares, QuantileRegression
from svmqp.resources import over_budget
from svmqp.solution import Solution
from svmqp.validation import as_number

KINDS: dict[Any, str] = {  # by `dual`, since a subclass with its own states another problem
    HardMargin.dual: "margin",
    SoftMargin.dual: "margin",
    NuMargin.dual: "nu-margin",
    OneClass.dual: "one-class",
    EpsilonRegression.dual: "tube",
    NuRegression.dual: "nu-tube",
    QuantileRegression.dual: "tube",
    HuberRegression.dual: "tube",
    LeastSquares.dual: "tube",
}
PAIRINGS: dict[int | None, str] = {INNER: "polynomial", SQUARES: "rbf", ABSOLUTES: "laplacian", None: "sigmoid"}
SAME_SETTING = 1e-14  # relative: two ways of computing gamma="scale" differ by a few roundings
AGREEMENT = 1e-9  # relative: far more than the rounding between a model's plane and its coefficients
DOUBLES_A_ROW = 100  # the balls and rationals that are kept for each row


@dataclass(frozen=True)
class Proof:
    """A theorem about the stored float64 data: lower ≤ optimum ≤ objective of the model ≤ upper.

    Attributes
    ----------
    lower, upper : float
        Rounded outwards. `lower` is −∞ where the kernel is not shown to be semidefinite, even to rounding. `upper` is
        ∞ for a model that breaks a hard margin.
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
        from svmqp.checker import bounds
    except ModuleNotFoundError as error:
        raise UnsupportedError('verify needs python-flint: pip install "svmqp[verify]".') from error
    problem, tol = problem_of(problem), as_number(tol, "tol")
    if type(problem).dual not in KINDS:
        raise UnsupportedError(f"The checker knows the built-in problems, and not {type(problem).__name__}.")
    if reason := over_budget(DOUBLES_A_ROW * problem.X.shape[0] + 4 * problem.X.size):
        raise UnsupportedError(f"The proof is refused: {reason}.")
    model = _model_for(problem, solution)
    X, places = _points(problem, model)
    statement, count = _statement(problem, X), X.shape[0]
    has_vectors = model.vectors is not None and len(places) > 0
    flat = model.balanced and has_vectors and is_nearly_constant(model.kernel, model.vectors)
    terms = list(zip(places.tolist(), model.coef.tolist(), strict=True))
    level = _level(problem, solution)
    function = expansion = bounds.Function(terms, model.b, minus_one=flat, level=level)
    if (plane := model.plane) is not None:
        function = bounds.Function([], plane.offset, (plane.w.tolist(), plane.centre.tolist()), level=level)
    upper = bounds.upper_bound(statement, function)

    lower, floor = -math.inf, 0.0
    for hint in _hints(problem, solution, sums_by(places, model.coef, count), solves=upper < math.inf):
        multipliers = bounds.Multipliers(*(np.pad(part, (0, count - len(part))).tolist() for part in hint))
        lower = max(lower, bounds.lower_bound(statement, multipliers))
        floor = floor or bounds.gap_floor(statement, function, multipliers)
        if relative_gap(lower, upper, floor) <= tol or statement.defect is None:
            break
    holds = relative_gap(lower, upper, floor) <= tol
    if plane is not None and holds and not _plane_agrees(problem, model, plane, tol * abs(upper)):
        upper, floor = max(upper, bounds.upper_bound(statement, expansion)), 0.0
    gap = relative_gap(lower, upper, floor)
    return Proof(lower, upper, gap, gap <= tol)


def _level(problem: Problem, fitted: Any) -> float | None:
    """A solution's own ρ or ε."""
    if not isinstance(fitted, Solution):
        return None
    return fitted.rho if isinstance(problem, NuMargin) else fitted.epsilon


def _model_for(problem: Problem, fitted: Any) -> Model:
    """With the problem's second class as its positive one."""
    predictor = as_predictor(fitted)
    model, (n, d) = predictor.model, problem.X.shape
    wanted, known = (None if owner.classes is None else owner.classes.tolist() for owner in (problem, model))
    if (wanted is None) != (known is None) or not set(wanted or ()) <= set(known or ()):
        found, stated = (f"the classes {labels}" if labels else "no classes" for labels in (known, wanted))
        raise InvalidProblemError(f"The model has {found}, and the problem has {stated}.")
    if isinstance(model, OneAgainstOne):
        first, second = sorted((known or []).index(label) for label in wanted or ())
        model = model.binary((first, second))
    if wanted and model.classes is not None and model.classes.tolist() != wanted:
        model = replace(model, coef=-model.coef, b=-model.b, plane=model.plane and -model.plane)
    if not _same_kernel(model.kernel, problem.kernel):
        raise InvalidProblemError(f"The model has the kernel {model.kernel}, and the problem has {problem.kernel}.")
    if model.n_features != d and not (predictor.any_width and model.n_features < d):
        raise InvalidProblemError(f"The model has {model.n_features} features, and the problem has {d}.")
    if predictor.feature_names and problem.feature_names and predictor.feature_names != problem.feature_names:
        raise InvalidProblemError(f"The problem's columns are not the model's, which are {predictor.feature_names}.")
    numbers: list[Any] = [model.coef, model.b, *(vars(model.plane).values() if model.plane else ())]
    if model.diagonal:
        raise InvalidProblemError("The model has a term in K(x, x), and the problem has none.")
    if not all(np.isfinite(part).all() for part in numbers):
        raise InvalidProblemError("The model holds NaN or infinity.")
    if predictor.scaling is not None and len(model.support) and _points(problem, model)[0].shape[0] > n:
        raise InvalidProblemError(
            "The model standardises its rows, and its support vectors are not among the problem's. State the problem "
            "on predictor.scaling.transform(X)."
        )
    return model


def _same_kernel(first: Kernel, second: Kernel) -> bool:
    """Whatever either has promised of its matrix."""
    if type(first) is not type(second):
        return False
    ours, theirs = (dict[str, Any](vars(kernel), assume_psd=None) for kernel in (first, second))
    close = [name for name in DEFAULTS if name in ours and math.isclose(ours[name], theirs[name], rel_tol=SAME_SETTING)]
    return all(name in close or np.array_equal(value, theirs.get(name, ())) for name, value in ours.items())


def _points(problem: Problem, model: Model) -> tuple[Data, Index]:
    """The problem's rows followed by any support vectors that are not among them, and the place of each vector."""
    X, (n, d), support = problem.X, problem.X.shape, model.support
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


def _statement(problem: Problem, X: Data) -> Any:
    from svmqp.checker.balls import Points
    from svmqp.checker.bounds import Statement

    kernel, extra = problem.kernel, X.shape[0] - problem.X.shape[0]
    if not kernel.convex and kernel._is_opaque:
        raise UnsupportedError("verify cannot take a kernel that is known only by its values, and is not semidefinite.")
    points = Points("matrix", None) if kernel._is_opaque else _by_formula(kernel, sparse.csr_array(X))
    name = points.kernel
    hint = None
    if not points.is_semidefinite and name != "sigmoid":
        workspace = problem._workspace
        if extra or not workspace.is_checked:
            workspace = Workspace(kernel, X, check=True)
        if reason := over_budget(3 * workspace.rows.shape[0] ** 2):
            raise UnsupportedError(f"The proof of semidefiniteness is refused: {reason}.")
        points = replace(points, places=workspace.index, matrix=_values_of(workspace) if name == "matrix" else None)
        with suppress(InvalidProblemError):  # plainly indefinite, so there is no lower bound
            assert workspace.defect is not None
            factor, sizes, _ = tightest_factor(workspace.matrix, workspace.defect)
            hint = factor * (sizes * workspace.matrix.any(axis=0)), sizes
    y = np.ones(problem.X.shape[0]) if problem.y is None else getattr(problem, "signs", problem.y)
    return Statement(
        KINDS[type(problem).dual],
        points,
        y.tolist() + [1.0] * extra,
        problem.weights.tolist() + [0.0] * extra,
        problem.intercept,
        hint=hint,
        **{name: getattr(problem, name) for name in ("C", "nu", "epsilon") if hasattr(problem, name)},
        **_shape_of_loss(problem),
    )


def _by_formula(kernel: Kernel, X: Data) -> Any:
    from svmqp.checker.balls import Points

    if isinstance(kernel, Combination):
        parts = tuple(_by_formula(part, X) for part in kernel.parts)
        return Points(kernel.operation, X, kernel.left if len(parts) == 1 else 1.0, parts=parts)
    name = "linear" if kernel._is_linear else PAIRINGS[kernel._formula.pairing]
    return Points(name, X, **{key: getattr(kernel, key) for key in DEFAULTS if hasattr(kernel, key)})


def _shape_of_loss(problem: Problem) -> dict[str, Any]:
    if isinstance(problem, QuantileRegression):
        return {"quantile": problem.quantile}
    if isinstance(problem, HuberRegression | LeastSquares):
        return {"stiffness": 1, "reach": problem.delta if isinstance(problem, HuberRegression) else math.inf}
    is_squared = isinstance(problem, SoftMargin) and problem.loss == "squared_hinge" and math.inf > problem.C
    return {"stiffness": 2, "reach": math.inf} if is_squared else {}


def _values_of(workspace: Workspace) -> Vector:
    """A user's matrix as it came, or what a function gives on the distinct rows."""
    if workspace.kernel._takes_gram:
        return workspace.rows
    try:
        return workspace.matrix
    except InvalidProblemError:  # not symmetric, which leaves no lower bound
        return dense(workspace.kernel(workspace.rows, workspace.rows))


def _plane_agrees(problem: Problem, model: Model, plane: Plane, allowed_gap: float) -> bool:
    """A model with a plane states f twice. If `b` or `coef` says otherwise, that function is graded too.

    A solver's own w may differ from Σ coef·φ, but ½‖difference‖² is part of the gap.
    """
    coef, mass = model.coef, float(np.abs(model.coef).sum())
    size = abs(plane.offset) + np.abs(plane.centre) @ np.abs(plane.w)
    if abs(model.b - (plane.offset - plane.centre @ plane.w)) > AGREEMENT * size:
        return False
    terms = problem.dual()
    # In a tube, a coefficient is the difference of two multipliers that can be as large as C.
    cancelled = 64 * EPS * float(terms.caps[terms.sides != 0].sum()) if problem.classes is None else 0.0
    if not mass or (model.balanced and abs(coef.sum()) > AGREEMENT * mass + cancelled):
        return not mass
    Z = shifted(explicit_features(model.kernel, model.vectors), plane.centre)
    unit = problem._scale_of(coef) or 1.0
    difference = np.maximum(np.abs(coef @ Z - plane.w) - AGREEMENT * (np.abs(coef) @ abs(Z)), 0)
    return bool(unit * linalg.norm(difference) <= math.sqrt(2 * allowed_gap))  # unit² may overflow


def _hints(problem: Problem, fitted: Any, coef: Vector, solves: bool) -> Iterator[tuple[Vector, Vector]]:
    """Multipliers for the lower bound, and their room, for each row: the model's own, and then those of a solve."""
    n, terms = problem.X.shape[0], problem.dual()

    def by_row(coef: Vector) -> tuple[Vector, Vector]:
        room = np.zeros(n)
        np.maximum.at(room, terms.rows, np.minimum(coef - terms.low, terms.high - coef))
        return sums_by(terms.rows, coef, n), room

    def of(solution: Solution) -> Iterator[tuple[Vector, Vector]]:
        yield by_row(solution._coefficients)
        if not np.array_equal(clean := without_dust(solution._coefficients), solution._coefficients):
            yield by_row(clean)

    if isinstance(fitted, Solution) and len(fitted._coefficients) == len(terms.rows):
        yield from of(fitted)
    else:
        own = coef[terms.rows] * (problem._scale_of(coef[:n]) or 1.0)
        yield by_row(np.where(own * terms.sides >= 0, own, 0.0))
    if solves:
        with suppress(SvmqpError):
            yield from of(solve_quietly(problem, tol=1e-9))
