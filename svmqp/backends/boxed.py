"""What the backends that solve the dual as a `Box` share."""

from collections.abc import Callable

import numpy as np

from svmqp.arrays import Vector
from svmqp.backends.protocol import Control
from svmqp.qp import QPResult, QuadraticProgram, SignedGram
from svmqp.qp.box import Box, as_box, box_refusal
from svmqp.qp.merging import Merged
from svmqp.resources import over_budget

DIVERGED = 1e300

Report = Callable[[Vector], bool]
Method = Callable[[Box, Vector, Control, Report], tuple[Vector, str, int]]  # to coefficients, claim, iterations


def refusal(qp: QuadraticProgram) -> str | None:
    return box_refusal(qp) or (None if isinstance(qp.P, SignedGram) else over_budget(3 * len(qp.q) ** 2))


def solve_boxed(qp: QuadraticProgram, control: Control, method: Method) -> QPResult:
    """Run `method` from a feasible start, on the QP with its repeated rows merged."""
    whole, gains = as_box(qp)
    merged = Merged(whole)
    start = np.zeros(whole.size) if control.start is None else gains * control.start

    def point(coef: Vector) -> Vector:
        return merged.split(coef) / gains + 0.0

    def report(coef: Vector) -> bool:
        return control.report(point(coef))

    first = merged.box.feasible(merged.merge(start))
    coef, claim, iterations = method(merged.box, first.copy(), control, report)
    with np.errstate(all="ignore"):
        x = point(coef)
    if not (np.abs(x) < DIVERGED).all():  # a matrix that rounding has left indefinite can make the dual unbounded
        x, claim = point(first), "diverged"
    return QPResult(x, claim=claim, iterations=iterations)
