"""`certify`: anybody's answer through the same post-processor."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from svmqp.arrays import Vector, dense, exact_sum
from svmqp.certificate.bounds import Bounds, SuppliedModel, compute_bounds, sharpened
from svmqp.certificate.kkt import infeasibility
from svmqp.dispatch.advice import warn_about
from svmqp.dispatch.assembly import assemble, certificate_of
from svmqp.dispatch.attempts import Clock, SolveOptions
from svmqp.dispatch.separability import require_separable
from svmqp.dispatch.solving import problem_of, solve_with
from svmqp.dual.presolve import Presolved
from svmqp.dual.problem import DualPoint
from svmqp.errors import InvalidProblemError
from svmqp.problems import Problem
from svmqp.solution import Run, Solution
from svmqp.status import Status
from svmqp.validation import as_values

FEASIBLE = 1e-10  # relative; a million updates in float64 leave less than this in an equality


def certify(
    problem: Problem,
    *,
    alpha: Any = None,
    dual_coef: Any = None,
    w: Any = None,
    b: Any = None,
    tol: float = 1e-6,
) -> Solution:
    """Grade an answer from elsewhere, unchanged. What is missing is derived, by a solve if a bound needs one.

    `alpha` ≥ 0 and the signed `dual_coef` have one value for each row. `w` is for a linear kernel.
    """
    problem, settings, clock = problem_of(problem), SolveOptions(tol), Clock(None)
    with clock.phase("build"):
        presolved = Presolved(problem)
        normal, intercept = _plane(problem, w, b)
        signed = _signed(presolved, alpha, dual_coef)
        if signed is None and normal is None:
            raise InvalidProblemError("certify needs alpha, dual_coef or w.")
        require_separable(presolved, clock.expired)
    with clock.phase("solve"):
        reference = solve_with(problem, "auto", settings, None) if signed is None else None
    with clock.phase("postprocess"):
        bounds, given, coef = _graded(presolved, signed, reference, normal, intercept, is_model=dual_coef is not None)
        bounds = sharpened(bounds, tol, clock.expired, given)
        certificate = certificate_of(bounds, coef)
        status = Status.OPTIMAL if certificate.gap <= tol else Status.INACCURATE
        source = "supplied" + (f", with the bound from {reference.run.backend}" if reference else "")
        run = Run(source, "primal" if reference else "dual", "", None, clock.seconds, certificate)
        solution = assemble(bounds, certificate, status, run)
    if signed is not None and problem._unit_of(signed) is None:
        solution = replace(solution, alpha=np.abs(signed) if alpha is None else np.ravel(alpha).astype(float))
    return warn_about(solution)


def _graded(
    presolved: Presolved,
    signed: Vector | None,
    reference: Solution | None,
    w: Vector | None,
    b: float | None,
    is_model: bool,
) -> tuple[Bounds, SuppliedModel | None, Vector]:
    """Also the model as given, and the multipliers before any repair. α alone is no model, so one is derived from it.

    With `is_model` the signed coefficients are those of f, which for a ν-margin are the multipliers over ρ.
    """
    problem = presolved.problem
    rho = problem._unit_of(signed) if is_model and signed is not None else None
    coef = (
        reference._coefficients[presolved.used]
        if reference
        else _with_totals(presolved, _by_term(presolved, signed), rho or 1.0)
    )
    given, unrepaired = None, compute_bounds(presolved, DualPoint(coef))
    if is_model or w is not None or b is not None:
        if not is_model:  # the model is in the unit that these multipliers give
            levels = problem._levels(unrepaired.primal.intercepts)
            rho = levels.margin_scale if levels.margin_scale == levels.rho else None
        own = _by_term(presolved, signed) if is_model else coef / (rho or 1.0)
        given = SuppliedModel(b, own, rho)
    stray = signed is not None and bool(signed[problem.weights == 0].any())
    feasible = not stray and max(infeasibility(unrepaired, coef)) <= FEASIBLE
    if given is None and feasible:
        return unrepaired, None, coef
    given = given or SuppliedModel(None, coef)
    if w is None and not problem._workspace.is_explicit and (not feasible or (b is not None and exact_sum(given.coef))):
        presolved = Presolved(
            problem, centred=False
        )  # centring a kernel would hide what these coefficients leave of their sum
    return compute_bounds(presolved, DualPoint(coef, w), given, repair=feasible), given, coef


def _plane(problem: Problem, w: Any, b: Any) -> tuple[Vector | None, float | None]:
    if w is not None:
        if not problem.kernel._is_linear:
            raise InvalidProblemError("w can be given for a linear kernel only; give dual_coef.")
        w = as_values(np.ravel(dense(w)), "w", problem.X.shape[1], per="features")
    if b is not None:
        if np.size(b) != 1 or np.asarray(b).dtype.kind not in "iuf" or not math.isfinite(b := float(np.ravel(b)[0])):
            raise InvalidProblemError(f"b must be one finite number, not {b!r}.")
        if b and not problem.intercept:
            raise InvalidProblemError(f"b is {b:g}, but the problem has no intercept.")
    return w, b


def _signed(presolved: Presolved, alpha: Any, dual_coef: Any) -> Vector | None:
    n, terms = presolved.problem.X.shape[0], presolved.terms
    if alpha is not None and dual_coef is not None:
        raise InvalidProblemError("Give alpha or dual_coef, not both.")
    if alpha is None:
        return None if dual_coef is None else as_values(np.ravel(dense(dual_coef)), "dual_coef", n)
    if len(terms.rows) != n:
        raise InvalidProblemError("alpha has no sign, which regression needs: give dual_coef.")
    return as_values(np.ravel(alpha), "alpha", n) * terms.signs


def _by_term(presolved: Presolved, signed: Any) -> Vector:
    """A row with two terms gives its coefficient to the one of that sign."""
    coef = signed[presolved.rows]
    return coef if len(presolved.terms.rows) == len(signed) else np.where(presolved.signs * coef > 0, coef, 0.0)


def _with_totals(presolved: Presolved, coef: Vector, unit: float) -> Vector:
    """In the dual's unit. The two terms of each row of a ν-regression share what its totals lack."""
    if len(presolved.dual.totals) < 2 or presolved.problem.classes is not None:
        return unit * coef
    room = np.maximum(presolved.upper - np.abs(presolved.by_row(coef))[presolved.rows], 0)
    lacking = np.abs(presolved.dual.totals).sum() - np.abs(coef).sum()
    return coef + presolved.signs * room * (max(lacking, 0) / (room.sum() or 1))
