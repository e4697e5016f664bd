"""The warning that an answer deserves, with the next thing to try."""

import warnings

from svmqp.errors import DegenerateWarning, NotCertifiedWarning
from svmqp.solution import Solution, Status


def concern(solution: Solution) -> Warning | None:
    run, certificate, exact = solution.run, solution.certificate, solution.partition.exact
    if solution.status == Status.STATIONARY:
        return NotCertifiedWarning(
            "The kernel is not positive semidefinite, so this is a stationary point that no duality gap can certify. "
            "For a certified fit use a kernel such as RBF."
        )
    if solution.status != Status.OPTIMAL:
        remedy = {Status.TIME_LIMIT: "Raise time_limit", Status.ITERATION_LIMIT: "Raise max_iter"}.get(solution.status)
        if remedy:
            remedy += ", or pass this solution as start to go on."
        elif exact:
            remedy = "float64 cannot resolve a smaller gap here: standardise the features, lower C, or raise tol."
        else:
            remedy = "Try solve(problem, start=this_solution) with polishing on, or standardise the features."
        return NotCertifiedWarning(
            f"Not certified ({solution.status}): the gap is {certificate.gap:.1e} after {run.backend} "
            f"on the {run.form}. {remedy}"
        )
    if solution._degenerate:
        return DegenerateWarning(
            "The optimum is w = 0: nu is too small to leave a margin, so the decision function is zero everywhere "
            "and predicts nothing. Raise nu, or use a more flexible kernel."
        )
    if not exact and certificate.w_error >= 1:
        return NotCertifiedWarning(
            f"The gap passes, but it does not pin w: the relative error of w may be {certificate.w_error:.1e}. "
            "Solve with polishing on, or lower tol."
        )
    return None


def warn_about(solution: Solution) -> Solution:
    if warning := concern(solution):
        warnings.warn(warning, stacklevel=3)
    return solution
