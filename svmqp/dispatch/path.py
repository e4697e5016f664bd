"""Solutions for many values of C, each started from the last."""

from collections.abc import Iterable
from typing import Any

from svmqp.backends import Backend
from svmqp.dispatch.advice import warn_about
from svmqp.dispatch.attempts import SolveOptions
from svmqp.dispatch.solving import problem_of, solve_with
from svmqp.dual.presolve import Presolved
from svmqp.formulations import Formulation
from svmqp.problems import Problem
from svmqp.solution import Solution


def solve_path(
    problem: Problem | Formulation,
    Cs: Iterable[float],
    backend: str | Backend = "auto",
    *,
    start: Solution | None = None,
    **options: Any,
) -> list[Solution]:
    """A certified solution for each C, in the order given. `options` are those of `solve`, and apply to each."""
    settings, base, values = SolveOptions(**options), problem_of(problem), list(Cs)
    problems = [base.replace(C=C) for C in values]
    gram, found = Presolved(base).dual.gram, dict[int, Solution]()
    for place in sorted(range(len(values)), key=values.__getitem__):
        stated = problem._of(problems[place]) if isinstance(problem, Formulation) else problems[place]
        start = found[place] = solve_with(stated, backend, settings, start, gram)
        warn_about(start)
    return [found[place] for place in range(len(values))]
