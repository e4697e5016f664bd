"""The finite Newton method for a dual whose terms all have a ridge (Keerthi and DeCoste, 2005).

Its primal is a proximal subproblem with no proximal term: c = clip(−residual / ridge). A Newton step that changes no
variable's class lands on the minimum.
"""

import numpy as np

from svmqp.arrays import EPS
from svmqp.dual.intercepts import midpoints, optimal_intercepts
from svmqp.dual.problem import DualPoint, DualProblem
from svmqp.solvers.linear.design import Design
from svmqp.solvers.linear.newton import ProximalProblem

MOST_STEPS = 500  # tens are usual; near a hard margin a step changes the class of only a few rows
SETTLED = (64 * EPS) ** 2  # a step that lowers the objective by this share moves w by its rounding


def ridge_newton(dual: DualProblem, point: DualPoint, most_steps: int = MOST_STEPS) -> tuple[DualPoint, int]:
    """The optimum, marked exact, or the last iterate if the steps run out; and the steps taken."""
    design, d = Design.of(dual), dual.gram.features.width
    x = design.combine(point.coef) if point.w is None else np.append(point.w, np.zeros(design.length - d))
    x[d:] = 0
    values = design.times(x) + dual.linear
    unclipped = -(values + dual.by_variable(midpoints(optimal_intercepts(dual, values)))) / dual.ridge
    problem = ProximalProblem(design, dual.low, dual.high, 1 / dual.ridge, unclipped, np.zeros(design.length))
    w, exact, decrement = x[:d], False, np.inf
    for _ in range(most_steps):
        coef = problem.coef
        problem.gradient[:d], problem.gradient[d:-1] = w - design.combine(coef)[:d], dual.equality_residual(coef)
        problem.gradient[-1] = 0
        before, decrement, size = decrement, problem.newton_step()[0], w @ w + dual.ridge @ coef**2
        w = x[:d] + problem.moved[:d]
        if decrement <= SETTLED * size or before / 4 <= decrement <= EPS * size:  # or refining gains nothing
            exact = True
            break
    return DualPoint(dual.make_feasible(problem.coef), w, exact), problem.steps
