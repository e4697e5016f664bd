"""Runs a backend and the post-processor on a problem, and owns the clock."""

from svmqp.dispatch.advice import warn_about
from svmqp.dispatch.auditing import certify
from svmqp.dispatch.path import solve_path
from svmqp.dispatch.solving import solve, solve_quietly

__all__ = ["certify", "solve", "solve_path", "solve_quietly", "warn_about"]
