"""A solve of our own, reduced to what the grading of other answers needs."""

from dataclasses import replace
from typing import NamedTuple, Self

from svmqp.arrays import Vector
from svmqp.postprocess.verdict import relative_gap
from svmqp.results.solution import Certificate, Solution, details


class Reference(NamedTuple):
    coef: Vector  # of every stated term
    backend: str
    objective: float
    lower: float
    upper: float
    gap: float

    @classmethod
    def of(cls, solution: Solution) -> Self:
        bounds = solution.certificate
        numbers = map(float, (solution.objective, bounds.dual, bounds.primal, bounds.gap))
        return cls(details(solution).coef, solution.run.backend, *numbers)

    def lend_bound(self, certificate: Certificate) -> Certificate:
        """The certificate of a model, with this lower bound in place of its own."""
        return replace(certificate, dual=self.lower, gap=float(relative_gap(self.lower, certificate.primal)))

    def suboptimality(self, objective: float, tol: float) -> float | None:
        """(objective − optimum) / |optimum|. None unless the optimum is certified to `tol`, and is not 0."""
        if not self.gap <= tol or self.lower <= 0 <= self.upper:
            return None
        return (objective - self.objective) / abs(self.objective)
