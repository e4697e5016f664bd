"""The warning that an answer deserves, with the next thing to try."""

import math
import warnings

import numpy as np

from svmqp.errors import DegenerateWarning, NotCertifiedWarning
from svmqp.postprocess.reading import Solutions
from svmqp.problems.registry import LIBSVM_PROBLEMS
from svmqp.results.solution import Solution, details
from svmqp.status import Status


def concern(solution: Solution) -> Warning | None:
    run, certificate = solution.run, solution.certificate
    if solution.status == Status.STATIONARY:
        return NotCertifiedWarning(
            "The kernel is not positive semidefinite, so this is a stationary point that no duality gap can certify. "
            "For a certified fit use a kernel such as RBF."
        )
    if solution.status != Status.OPTIMAL:
        supplied = run.backend.startswith("supplied")
        whose = "for the given answer" if supplied else f"after {run.backend} on the {run.form}"
        advice = _about_answer(solution) if supplied else _about_solve(solution)
        if certificate.defect:
            advice += (
                f" The bounds allow for a kernel matrix that rounding has left with an eigenvalue of up to "
                f"{-certificate.defect:.1e}: compute it in float64, and keep all its digits."
            )
            if solution.multipliers:
                advice += " Constraints can allow for none, so if the kernel is semidefinite, give it assume_psd=True."
        return NotCertifiedWarning(
            f"Not certified ({solution.status}): the gap is {certificate.gap:.1e} {whose}. {advice}"
        )
    if details(solution).degenerate:
        return DegenerateWarning(
            "The optimum is w = 0: nu is too small to leave a margin, so the decision function is zero everywhere "
            "and predicts nothing. Raise nu, or use a more flexible kernel."
        )
    if not details(solution).polished and details(solution).has_square and certificate.w_error >= 1:
        remedy = (
            "Lower tol to see how far off it is."
            if run.backend.startswith("supplied")
            else "Solve with polishing on, or lower tol."
        )
        return NotCertifiedWarning(
            f"The gap passes, but it does not pin w: the relative error of w may be {certificate.w_error:.1e}. {remedy}"
        )
    return None


def _about_answer(solution: Solution) -> str:
    certificate = solution.certificate
    if certificate.dual == -math.inf:
        fault = "Its multipliers break the dual's constraints, so they bound nothing"
    elif certificate.primal == math.inf:
        fault = (
            "Its model leaves a row inside the hard margin" if _is_margin(solution) else "Its model breaks a constraint"
        )
    else:
        fault = f"Its objective is {solution.objective:.10g}, and the optimum may be as low as {certificate.dual:.10g}"
    if broken := details(solution).faults:
        fault += ": " + "; ".join(broken)
    return f"{fault}. solve(problem, start=this_solution) goes on from it."


def _about_solve(solution: Solution) -> str:
    limit = {Status.TIME_LIMIT: "time_limit", Status.ITERATION_LIMIT: "max_iter"}.get(solution.status)
    if limit:
        return f"Raise {limit}, or pass this solution as start to go on."
    if solution.certificate.primal == math.inf and not _is_margin(solution):
        return (
            "No model was proven to meet the hard terms, and they were not proven to contradict each other. Drop "
            "equalities that others imply, state two opposite inequalities as one equality, or leave them some room."
        )
    if solution.certificate.primal == math.inf and math.inf == details(solution).C and solution.rho is None:
        return (
            "Whether the classes are separable is undecided: no separating model was found, and no proof that there is "
            "none. Use a soft margin (a finite C), or standardise the features."
        )
    if details(solution).degenerate:
        return (
            "float64 cannot tell the optimal w from 0, so the decision function is zero everywhere and predicts "
            "nothing. Raise nu, scale the features and weights to about 1, or use a more flexible kernel."
        )
    if solution.model.kind is None and solution.certificate.dual == 0:
        return "The optimum may be 0, where no relative gap closes. Check the dual's signs: c is y·α, not α."
    if details(solution).polished:
        return "float64 cannot resolve a smaller gap here: standardise the features, lower C, or raise tol."
    return "Try solve(problem, start=this_solution) with polishing on, or standardise the features."


def _is_margin(solution: Solution) -> bool:
    """Whether any hard terms are those of a margin."""
    return not solution.multipliers and (solution.position is not None or solution.model.kind in LIBSVM_PROBLEMS)


def warn_about(solution: Solution) -> Solution:
    if warning := concern(solution):
        warnings.warn(warning, stacklevel=3)
    return solution


def warn_once(solutions: Solutions, not_certified: type[NotCertifiedWarning], unit: str) -> None:
    """One warning of each kind for the problems of a fit, worded for the one with the worst gap."""
    numbers, is_optimal = solutions.solved.numbers, solutions.solved.status == Status.OPTIMAL
    if (is_optimal & numbers["polished"] & ~numbers["degenerate"]).all():
        return
    is_flat = is_optimal & numbers["degenerate"] & ~np.isnan(numbers["rho"])
    is_doubtful = ~is_optimal | (~is_flat & ~numbers["polished"] & (numbers["w_error"] >= 1))
    for found in (np.flatnonzero(is_doubtful), np.flatnonzero(is_flat)):
        worst = solutions[found[numbers["gap"][found].argmax()]] if len(found) else None
        if worst is None or (warning := concern(worst)) is None:
            continue
        message, classes = str(warning), worst.classes
        if len(solutions) > 1 and classes is not None:
            example = ", such as {!r} and {!r}".format(*classes.tolist()) if unit == "pairs" else ""
            message = f"In {len(found)} of {len(solutions)} {unit}{example}: {message}"
        warnings.warn(message, not_certified if type(warning) is NotCertifiedWarning else type(warning), stacklevel=3)
