"""Solvers that take the whole problem, and the grading of their answers."""
