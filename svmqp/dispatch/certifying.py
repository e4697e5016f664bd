"""`certify`: anybody's answer through the same certificate."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from svmqp.arrays import Array, Vector, dense, exact_sum
from svmqp.deadline import NEVER
from svmqp.dispatch.advice import warn_about
from svmqp.dispatch.driver import problem_of
from svmqp.dispatch.faults import FEASIBLE, faults
from svmqp.dispatch.options import Clock
from svmqp.dispatch.reference import Reference
from svmqp.dispatch.solving import solve_quietly
from svmqp.dual.presolve import Presolved
from svmqp.dual.problem import DualPoint
from svmqp.errors import InvalidProblemError
from svmqp.kernels.monomials import explicit_features
from svmqp.postprocess.bounds import Bounds, SuppliedModel, compute_bounds, sharpened
from svmqp.postprocess.concluding import answers_of
from svmqp.postprocess.conditions import infeasibility
from svmqp.postprocess.proofs.feasibility import require_feasible
from svmqp.postprocess.proofs.separability import require_separable
from svmqp.postprocess.reading import solution_of
from svmqp.postprocess.verdict import status_of
from svmqp.problems import MulticlassMargin, Problem
from svmqp.problems.base import presolve
from svmqp.results.answers import Origin
from svmqp.results.solution import Solution, details
from svmqp.status import Status
from svmqp.validation import as_number, as_values


def certify(
    problem: Problem, *, alpha: Any = None, dual_coef: Any = None, w: Any = None, b: Any = None, tol: float = 1e-6
) -> Solution:
    """Grade an answer from elsewhere, unchanged. What is missing is derived, by a solve if a bound needs one.

    For a `MulticlassMargin` each array has the shape that a `Solution` gives it.

    Parameters
    ----------
    problem : Problem
        What the answer is for.
    alpha : array of shape (n,), optional
        The multipliers, none negative. Only for a classifier without `l1` or constraints.
    dual_coef : array of shape (n,), optional
        In place of `alpha`: the signed coefficient of each row in f, which is then the model that is graded.
    w : array of shape (d,), optional
        For a linear kernel.
    b : float, optional
        By default the best one for this w.
    tol : float, default 1e-6
        The relative duality gap up to which the answer is `optimal`.

    Returns
    -------
    Solution
        Its status is `optimal` or `inaccurate`.

    Raises
    ------
    InvalidProblemError
        If there is no `alpha`, `dual_coef` or `w`, or one has the wrong shape or is not finite.
    InfeasibleError
        If the constraints are proven to contradict each other. For a hard margin it is a `NotSeparableError`.

    Warns
    -----
    NotCertifiedWarning
        If the status is not `optimal`. It says which conditions the answer breaks and by how much, as `summary()` does.
    """
    problem = problem_of(problem)
    solution = audit(problem, alpha, dual_coef, w, b, as_number(tol, "tol"))
    if solution.status != Status.OPTIMAL:
        broken = faults(problem, solution, alpha, dual_coef, tol)
        solution = replace(solution, _details=replace(details(solution), faults=broken))
    return warn_about(solution)


def audit(
    problem: Problem, alpha: Any, dual_coef: Any, w: Any, b: Any, tol: float, reference: Reference | None = None
) -> Solution:
    """`certify` without its warning. An answer with no multipliers takes those of `reference`, if there is one."""
    if isinstance(problem, MulticlassMargin):
        return _audit_of_classes(problem, {"alpha": alpha, "dual_coef": dual_coef, "w": w}, b, tol, reference)
    clock = Clock(NEVER)
    with clock.phase("build"):
        presolved = presolve(problem)
        normal, intercept = _plane(presolved, w, b)
        signed, on_rows = _signed(presolved, problem.X.shape[0], alpha, dual_coef), None
        if signed is None and normal is None:
            raise InvalidProblemError("An answer needs alpha, dual_coef or w.")
        if presolved.sources is not None:  # a coefficient for each row is then a model, and no multipliers
            signed, (normal, on_rows) = None, _model_alone(presolved, signed, normal)
            presolved = presolved if on_rows is None else presolve(problem, centred=False)
        if reference is None:  # or its solve has settled this
            require_feasible(presolved, NEVER)
            require_separable(presolved, NEVER)
    with clock.phase("solve"):
        reference = (reference or Reference.of(solve_quietly(problem, tol=tol))) if signed is None else None
    with clock.phase("postprocess"):
        if reference and presolved.sources is not None:
            coef = presolved.from_stated(reference.coef)
            given: SuppliedModel | None = SuppliedModel(intercept, coef, on_rows=on_rows)
            bounds = compute_bounds(presolved, DualPoint(coef, normal), given)
        else:
            is_model = dual_coef is not None
            bounds, given, coef = _graded(problem, presolved, signed, reference, normal, intercept, is_model)
        solution = _verdict(problem, sharpened(bounds, tol, NEVER, given), coef, tol, reference, clock)
    if signed is not None and problem._scale_of(signed) is None:
        solution = replace(solution, alpha=np.abs(signed) if alpha is None else np.ravel(alpha).astype(float))
    return solution


def _audit_of_classes(
    problem: MulticlassMargin, given: dict[str, Any], b: Any, tol: float, reference: Reference | None
) -> Solution:
    """α gives both bounds. `dual_coef` or w is a model, and without α the lower bound comes from a solve."""
    clock = Clock(NEVER)
    with clock.phase("build"):
        presolved, (alpha, dual_coef, w) = presolve(problem), _class_tables(problem, given, b)
        dual = presolved.dual
        if w is None and dual_coef is not None and presolved.workspace.is_explicit:
            w, dual_coef = (explicit_features(problem.kernel, problem.X).T @ dual_coef).T, None
    with clock.phase("solve"):
        reference = (reference or Reference.of(solve_quietly(problem, tol=tol))) if alpha is None else None
    with clock.phase("postprocess"):
        if reference:
            coef, is_feasible = presolved.from_stated(reference.coef), True
        else:
            assert alpha is not None
            taken = dual.rows[dual.is_multiplier]
            coef = dual.with_slack(alpha.ravel()[taken])
            beyond = np.maximum(-alpha, alpha - dual._classes.caps[:, None]).max()
            is_feasible = max(infeasibility(dual, coef), beyond / (np.abs(alpha).max() or 1)) <= FEASIBLE
            is_feasible &= not np.delete(alpha.ravel(), taken).any()
        model = SuppliedModel(None, coef, on_rows=dual_coef.ravel() if w is None and dual_coef is not None else None)
        bounds = compute_bounds(presolved, DualPoint(coef, None if w is None else w.ravel()), model, repair=is_feasible)
        return _verdict(problem, sharpened(bounds, tol, NEVER, model), coef, tol, reference, clock)


def _class_tables(problem: MulticlassMargin, given: dict[str, Any], b: Any) -> list[Array | None]:
    if all(values is None for values in given.values()):
        raise InvalidProblemError("An answer needs alpha, dual_coef or w.")
    if given["alpha"] is not None and given["dual_coef"] is not None:
        raise InvalidProblemError("Give alpha or dual_coef, not both.")
    if given["w"] is not None and not problem.kernel.traits.is_linear:
        raise InvalidProblemError("w can be given for a linear kernel only; give dual_coef.")
    if b is not None and np.any(b):
        raise InvalidProblemError("b is not 0, but a MulticlassMargin has no intercept.")
    (n, d), count, tables = problem.X.shape, len(problem.classes), list[Array | None]()
    for name, values in given.items():
        shape = (count, d) if name == "w" else (n, count)
        if values is not None and np.shape(values) != shape:
            raise InvalidProblemError(f"{name} must have the shape {shape}, not {np.shape(values)}.")
        tables.append(
            None if values is None else as_values(np.ravel(dense(values)), name, math.prod(shape)).reshape(shape)
        )
    return tables


def _verdict(
    problem: Problem, bounds: Bounds, unrepaired: Vector, tol: float, reference: Reference | None, clock: Clock
) -> Solution:
    source = "supplied" + (f", with the bound from {reference.backend}" if reference else "")
    origin = Origin(source, "primal" if reference else "dual", "", clock.seconds)
    status = status_of(bounds.gap if problem._workspace.is_convex else math.inf, tol)
    answers = answers_of(problem, bounds, status, origin, unrepaired=unrepaired)
    return solution_of(answers, bounds.primal.presolved.workspace.X)


def _graded(
    problem: Problem,
    presolved: Presolved,
    signed: Vector | None,
    reference: Reference | None,
    w: Vector | None,
    b: float | None,
    is_model: bool,
) -> tuple[Bounds, SuppliedModel | None, Vector]:
    """Also the model as given, and the multipliers before any repair. α alone is no model, so one is derived from it.

    With `is_model` the signed coefficients are those of f, which for a ν-margin are the multipliers over ρ.
    """
    scale = problem._scale_of(signed) if is_model and signed is not None else None
    if reference:
        coef = presolved.from_stated(reference.coef)
    else:
        coef = _with_totals(presolved, (scale or 1.0) * _by_term(presolved, signed))
    given, unrepaired = None, compute_bounds(presolved, DualPoint(coef))
    if is_model:
        given = SuppliedModel(b, _by_term(presolved, signed), scale)
    elif w is not None or b is not None:  # the model is in the unit that these multipliers give
        meaning = problem.interpret(unrepaired.primal.intercepts, unrepaired.primal.normal.square)
        scale = meaning.margin_scale if meaning.margin_scale != 1 or meaning.rho == 1 else None
        given = SuppliedModel(b, coef / (scale or 1.0), scale)
    stray = signed is not None and np.delete(signed, presolved.rows).any()
    feasible = not stray and infeasibility(presolved.dual, coef) <= FEASIBLE
    if given is None and feasible:
        return unrepaired, None, coef
    given = given or SuppliedModel(None, coef)
    if w is None and not problem._workspace.is_explicit and (not feasible or (b is not None and exact_sum(given.coef))):
        presolved = presolve(problem, centred=False)  # centring would hide what these coefficients leave of their sum
    return compute_bounds(presolved, DualPoint(coef, w), given, repair=feasible), given, coef


def _model_alone(presolved: Presolved, signed: Any, w: Vector | None) -> tuple[Vector | None, Vector | None]:
    """w if the features are explicit, and otherwise a coefficient for each row of the workspace."""
    workspace = presolved.workspace
    if w is not None:
        return w, None
    if workspace.is_explicit:
        return signed @ explicit_features(workspace.kernel, workspace.X[: len(signed)]), None
    return None, np.pad(signed, (0, workspace.size - len(signed)))


def _plane(presolved: Presolved, w: Any, b: Any) -> tuple[Vector | None, float | None]:
    if w is not None:
        if not presolved.workspace.kernel.traits.is_linear:
            raise InvalidProblemError("w can be given for a linear kernel only; give dual_coef.")
        w = as_values(np.ravel(dense(w)), "w", presolved.workspace.X.shape[1], per="features")
    if b is not None:
        if np.size(b) != 1 or np.asarray(b).dtype.kind not in "iuf" or not math.isfinite(b := float(np.ravel(b)[0])):
            raise InvalidProblemError(f"b must be one finite number, not {b!r}.")
        if b and not len(presolved.dual.totals):
            raise InvalidProblemError(f"b is {b:g}, but the problem has no intercept.")
    return w, b


def _signed(presolved: Presolved, n: int, alpha: Any, dual_coef: Any) -> Vector | None:
    stated = presolved.stated
    if alpha is not None and dual_coef is not None:
        raise InvalidProblemError("Give alpha or dual_coef, not both.")
    if alpha is None:
        return None if dual_coef is None else as_values(np.ravel(dense(dual_coef)), "dual_coef", n)
    if presolved.sources is not None:
        raise InvalidProblemError("alpha does not give the model of this problem: give w or dual_coef, with b.")
    if not presolved.one_term_a_row or not presolved.dual.sides.all():
        raise InvalidProblemError("alpha has no sign, which regression needs: give dual_coef.")
    return as_values(np.ravel(alpha), "alpha", n) * np.where(stated.low < 0, -1.0, 1.0)


def _by_term(presolved: Presolved, signed: Any) -> Vector:
    """A row with two terms gives its coefficient to the one of that sign."""
    dual, rows = presolved.dual, presolved.rows
    if any(np.bincount(rows[side]).max(initial=0) > 1 for side in (dual.high > 0, dual.low < 0)):
        raise InvalidProblemError("dual_coef does not say how a row's terms of the same sign share it: give w.")
    return np.where((np.bincount(rows)[rows] == 1) | (dual.sides * signed[rows] > 0), signed[rows], 0.0)


def _with_totals(presolved: Presolved, coef: Vector) -> Vector:
    """The two terms of each row of a ν-regression share what its totals lack."""
    if len(presolved.dual.totals) != 2 or presolved.one_term_a_row or np.isinf(presolved.dual.caps).any():
        return coef
    room = np.maximum(presolved.dual.caps - np.abs(presolved.by_row(coef))[presolved.rows], 0)
    lacking = np.abs(presolved.dual.totals).sum() - np.abs(coef).sum()
    return coef + presolved.dual.sides * room * (max(lacking, 0) / (room.sum() or 1))
