"""Comparisons of solvers, campaigns from suite files, and QPs for solvers outside Python."""

from svmqp.competitors.command import Command
from svmqp.competitors.protocol import Answer, Competitor, CompetitorControl
from svmqp.study.campaign import run_suite
from svmqp.study.compare import compare
from svmqp.study.comparison import Comparison
from svmqp.study.export import export_qp

__all__ = ["Answer", "Command", "Comparison", "Competitor", "CompetitorControl", "compare", "export_qp", "run_suite"]
