"""Support vector machines as quadratic programs, for any solver, with a certified answer."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from svmqp import legacy as legacy
from svmqp.dispatch import certify, solve, solve_path
from svmqp.dual.problem import DualProblem
from svmqp.errors import (
    BackendError,
    DegenerateWarning,
    InvalidProblemError,
    NotCertifiedWarning,
    NotSeparableError,
    SvmqpError,
    UnsupportedError,
)
from svmqp.formulations import Dual, Primal
from svmqp.kernels import RBF, Custom, Kernel, Laplacian, Linear, Polynomial, Precomputed, Sigmoid
from svmqp.models.model import Model
from svmqp.problems import EpsilonRegression, HardMargin, NuMargin, NuRegression, OneClass, Problem, SoftMargin
from svmqp.problems.base import Interpretation
from svmqp.resources import limits
from svmqp.solution import Solution
from svmqp.status import Status

if TYPE_CHECKING:
    from svmqp.study import Comparison, compare
    from svmqp.verification import Proof, verify

__all__ = [
    "RBF",
    "BackendError",
    "Comparison",
    "Custom",
    "DegenerateWarning",
    "Dual",
    "DualProblem",
    "EpsilonRegression",
    "HardMargin",
    "Interpretation",
    "InvalidProblemError",
    "Kernel",
    "Laplacian",
    "Linear",
    "Model",
    "NotCertifiedWarning",
    "NotSeparableError",
    "NuMargin",
    "NuRegression",
    "OneClass",
    "Polynomial",
    "Precomputed",
    "Primal",
    "Problem",
    "Proof",
    "Sigmoid",
    "SoftMargin",
    "Solution",
    "Status",
    "SvmqpError",
    "UnsupportedError",
    "certify",
    "compare",
    "limits",
    "solve",
    "solve_path",
    "verify",
]


def __getattr__(name: str) -> Any:
    """What needs more than NumPy and SciPy loads when it is first used."""
    if name in ("compare", "Comparison"):
        return getattr(import_module("svmqp.study"), name)
    if name in ("verify", "Proof"):
        return getattr(import_module("svmqp.verification"), name)
    if name in ("estimators", "io", "model", "plot", "study", "testing"):
        return import_module(f"svmqp.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("svmqp")
    raise AttributeError(f"module 'svmqp' has no attribute {name!r}")
