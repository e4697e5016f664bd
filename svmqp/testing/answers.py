"""A solution in the terms that the assertions use, and the one rule that all their tolerances come from.

For a feasible model w and a feasible α, the duality gap is a sum of non-negative terms:

    P − D = ½‖w − Σ α y φ‖² + Σ α (y f − 1 + ξ) + Σ β ξ

So each is at most P − D. The primal is strongly convex in w, so ½·l2·‖w − w*‖² is too.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from svmqp.arrays import EPS, Array, Index, Vector
from svmqp.errors import InvalidProblemError
from svmqp.problems import Problem
from svmqp.results.solution import Solution
from svmqp.testing.recipes import ProblemSpec

# The relative error of a sum of products in float64, with room for a kernel's own rounding and for two such sums.
ROUNDING = 64 * EPS


@dataclass(frozen=True, eq=False)
class Examined:
    """The model before a ν-margin's division by ρ, at the training rows. Several classes have a column each."""

    primal: float
    dual: float
    gap: float  # P − D, cut down to what `tol` allows: a poor certificate excuses nothing
    alpha: Vector
    scores: Vector  # w·φ(x)
    b: float
    scale: float  # ρ for a ν-margin, and 1 otherwise
    norms: Vector  # ‖φ(x)‖
    noise: Vector  # the rounding of each decision value
    l2: float = 1.0

    @classmethod
    def of(cls, problem: Problem, solution: Solution, tol: float) -> "Examined":
        spec = ProblemSpec.of(problem)
        if len(solution.alpha) != len(problem.weights):
            raise InvalidProblemError(f"solution has {len(solution.alpha)} rows, and problem {len(problem.weights)}.")
        scale = max(solution.rho or 0.0, 0.0) if spec.kind == "nu_margin" else 1.0
        diagonal = spec.X.diagonal() if spec.kernel.traits.takes_gram else spec.kernel.diagonal(spec.X)
        coef, norms = scale * solution.dual_coef, np.sqrt(np.abs(diagonal))
        size = float(np.sum(norms @ np.abs(coef)) if solution.w is None else scale * np.linalg.norm(solution.w))
        noise = ROUNDING * (size * norms + scale * (1 + abs(solution.b)))
        if spec.is_regression:
            # In a tube of no width, a coefficient is the difference of two multipliers that can be as large as C.
            cancelled = 4 * EPS * spec.C * float(problem.weights @ norms) * norms
            if (solution.epsilon or 0.0) <= cancelled.max():
                noise += cancelled
        scores = scale * (solution.decision_function(problem.X) - solution.b)
        bounds = solution.certificate
        gap = max(bounds.primal - bounds.dual, 0.0) * tol / max(bounds.gap, tol)
        gap = gap if math.isfinite(gap) else tol * abs(bounds.dual)
        alpha = 2 * solution.alpha.sum(axis=1) if spec.is_multiclass else solution.alpha  # each α is in two of the f
        return cls(bounds.primal, bounds.dual, gap, alpha, scores, scale * solution.b, scale, norms, noise, spec.l2)

    @property
    def max_gap(self) -> float:
        """The gap, and what rounding the rows can do to the optimum."""
        w_error = ROUNDING * float(self.alpha @ self.norms)  # it counts where the optimum is 0
        return self.gap + float(self.alpha @ self.noise) + w_error**2 + ROUNDING * abs(self.dual)

    @property
    def reach(self) -> Vector:
        """How far each score can be from the optimum's."""
        if not self.l2:  # w need not be unique
            return np.full(len(self.norms), np.inf)
        return math.sqrt(2 * self.max_gap / self.l2) * self.norms + self.noise

    def take(self, rows: Index) -> "Examined":
        """For comparing the scores at some rows."""
        fields = {name: getattr(self, name)[rows] for name in ("scores", "norms", "noise")}
        return replace(self, gap=self.max_gap, alpha=np.zeros(len(rows)), **fields)


def require(excess: Array | float, allowed: Array | float, what: str) -> None:
    """Raise unless excess ≤ allowed in every row. NaN fails."""
    if np.ndim(excess) == 2:  # rows × classes
        excess = np.max(excess, axis=1)
    sizes, limits = np.broadcast_arrays(np.atleast_1d(excess), allowed)
    if len(failed := np.flatnonzero(~(sizes <= limits))):
        row = failed[np.argmax(sizes[failed])]
        place = f" at row {row}" if np.ndim(excess) else ""
        raise AssertionError(f"{what}{place}: by {sizes[row]:.3g}, where {limits[row]:.3g} is allowed.")


def require_same(first: Examined, second: Examined) -> None:
    """Both have the same optimum: the same objective and the same w."""
    allowed = first.max_gap + second.max_gap
    distance = max(first.primal, second.primal) - min(first.dual, second.dual)
    require(np.abs(first.scores - second.scores), first.reach + second.reach, "The values of w·φ(x) differ")
    require(distance, allowed, f"The objectives {first.primal!r} and {second.primal!r}, or their bounds, differ")
