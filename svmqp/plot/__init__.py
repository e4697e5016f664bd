"""Pictures of solutions. Each function draws on `ax`, or on a new figure, and returns the axes."""

from svmqp.plot.solution import boundary, multipliers
from svmqp.plot.tuning import grid, path

__all__ = ["boundary", "grid", "multipliers", "path"]
