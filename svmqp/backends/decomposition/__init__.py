"""Two-level decomposition: an inner solver improves a working set, and kernel tiles update the gradient."""

from svmqp.backends.decomposition.inner import Inner, Subproblem
from svmqp.backends.decomposition.search import Decomposition

__all__ = ["Decomposition", "Inner", "Subproblem"]
