"""Comparisons of solvers, campaigns from suite files, and QPs for solvers outside Python."""

from svmqp.study.campaign import run_suite
from svmqp.study.compare import compare
from svmqp.study.comparison import Comparison
from svmqp.study.export import export_qp

__all__ = ["Comparison", "compare", "export_qp", "run_suite"]
