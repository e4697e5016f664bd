"""The record of one problem's answer, with what the problem says that it means."""

import math

from svmqp.arrays import Vector
from svmqp.postprocess.bounds import Bounds
from svmqp.postprocess.recording import record
from svmqp.problems.base import Problem, describe
from svmqp.results.answers import Answers, Origin, Stated
from svmqp.status import Status
from svmqp.validation import as_number


def answers_of(
    problem: Problem,
    bounds: Bounds,
    status: Status,
    origin: Origin,
    iterations: int | None = None,
    unrepaired: Vector | None = None,
) -> Answers:
    primal = bounds.primal
    meaning = problem.interpret(primal.intercepts.astype(float), float(primal.normal.square))
    as_number(meaning.margin_scale, "margin_scale", most=math.inf)
    on_diagonal = meaning.diagonal * problem.kernel.diagonal(problem.X) if meaning.diagonal else None
    stated = Stated(primal.presolved.stated, describe(problem, meaning), meaning, on_diagonal=on_diagonal)
    return record(bounds, stated, meaning, status, origin, iterations, unrepaired)
