"""The columns of a run's row, from its solution or from its error."""

import math
import re

from svmqp.competitors.contest import Graded
from svmqp.dispatch.reference import Reference
from svmqp.errors import InfeasibleError, NotSeparableError, SvmqpError, UnsupportedError
from svmqp.problems import Problem
from svmqp.results.solution import Solution
from svmqp.status import Status
from svmqp.study.held_out import HeldOutRows
from svmqp.study.settings import Row, failed

MESSAGE_CHARACTERS = 1000
CLASSES = ("zero", "free", "bound")  # of α

_MESSAGES = {"optimal": "", "stationary": "the kernel is not semidefinite, so no gap can certify the point"}
_SUCCESS = re.compile(r"\s*(optimal|solved|success|converged)(?!.*inaccurate)", re.IGNORECASE)


def verdict(graded: Graded, tol: float) -> Row:
    solution, has_multipliers = graded.solution, graded.has_multipliers
    run, certificate, partition = solution.run, solution.certificate, solution.partition
    status, claim = str(solution.status), run.claim[:MESSAGE_CHARACTERS]
    missed = status != Status.STATIONARY and not run.certificate.gap <= tol
    return {
        "status": status,
        "claim": claim,
        "objective": float(solution.objective),
        **{name: len(getattr(partition, name)) for name in CLASSES if has_multipliers},
        "iterations": None if run.iterations is None else int(run.iterations),
        "seconds": float(graded.solver_seconds),
        "grading_seconds": float(graded.grading_seconds),
        "message": _MESSAGES.get(status, f"the gap is {certificate.gap:.1e}, and tol is {tol:g}"),
        "solver": str(run.backend),
        "false_claim": bool(missed and _SUCCESS.match(claim)),
        "raw_gap": float(run.certificate.gap),
        "dual_bound": float(certificate.dual),
        "dual_bound_from": "answer" if has_multipliers else "reference",
        "w_error": float(certificate.w_error),
        **{f"{phase}_seconds": float(seconds) for phase, seconds in run.seconds.items()},
    }


def qualities(
    solution: Solution, problem: Problem, reference: Reference | None, test: HeldOutRows | None, tol: float
) -> Row:
    """What a curve shows of an iterate, and a row of its answer."""
    found: Row = {"gap": float(solution.certificate.gap)}
    if reference is not None:
        # `objective` counts hard terms as met, and the upper bound charges for them.
        upper = solution.certificate.primal
        objective = solution.objective if problem._is_plain and math.isfinite(upper) else upper
        found["suboptimality"] = reference.suboptimality(float(objective), tol)
    if test is not None:
        found["test_error"] = test.error(solution.model)
    return found


def error_row(error: BaseException) -> Row:
    is_worded = isinstance(error, SvmqpError | ChildProcessError | TimeoutError)
    text = str(error) if is_worded else f"{type(error).__name__}: {error}"
    text = " ".join(text.split())[:MESSAGE_CHARACTERS]
    if isinstance(error, UnsupportedError):
        return {"status": "unsupported", "message": text}
    if isinstance(error, NotSeparableError):
        return {"status": "not_separable", "message": text}
    if isinstance(error, InfeasibleError):
        return {"status": "infeasible", "message": text}
    if isinstance(error, MemoryError) or isinstance(error.__cause__, MemoryError):
        return failed("memory", f"out of memory: {text}")
    if isinstance(error, ChildProcessError):
        return failed("crash", f"crashed: {text}")
    return failed("time" if isinstance(error, TimeoutError) else "error", text)
