"""Competitors by name, and how they are told from backends."""

from importlib.metadata import entry_points
from typing import Any

from svmqp.backends import Backend
from svmqp.backends.registry import GROUP
from svmqp.competitors.peers import Intelex, Liblinear, Sklearn
from svmqp.competitors.protocol import Competitor, FunctionCompetitor

COMPETITORS: dict[str, type[Competitor]] = {"sklearn": Sklearn, "liblinear": Liblinear, "intelex": Intelex}


def as_competitor(solver: Any) -> Competitor | None:
    """None for anything else. A backend that a package has registered under one of our names keeps that name."""
    if isinstance(solver, str):
        is_ours = solver in COMPETITORS and solver not in entry_points(group=GROUP).names
        return COMPETITORS[solver]() if is_ours else None
    if isinstance(solver, Competitor):
        return solver
    return FunctionCompetitor(solver) if callable(solver) and not isinstance(solver, type | Backend) else None
