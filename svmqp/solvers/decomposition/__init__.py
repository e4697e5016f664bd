"""Two-level decomposition: an inner solver improves a working set, and kernel tiles update the gradient."""

from svmqp.solvers.decomposition.search import Decomposition
from svmqp.solvers.decomposition.subproblem import SubproblemSolver, WorkingSetProblem

__all__ = ["Decomposition", "SubproblemSolver", "WorkingSetProblem"]
