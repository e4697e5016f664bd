"""Takes a problem through presolve, a backend, polishing and the certificate to a solution, and owns the clock."""

from svmqp.dispatch.advice import warn_about
from svmqp.dispatch.certifying import certify
from svmqp.dispatch.solving import solve, solve_path, solve_quietly

__all__ = ["certify", "solve", "solve_path", "solve_quietly", "warn_about"]
