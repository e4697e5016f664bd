"""Support vector machines as quadratic programs, for any solver, with a certified answer."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from svmqp._stored import old_paths as _old_paths  # noqa: F401  it must be in place before any pickle is opened

if TYPE_CHECKING:
    from svmqp.dispatch import certify, solve, solve_path
    from svmqp.dual.problem import DualProblem
    from svmqp.dual.statement import Interpretation
    from svmqp.errors import (
        BackendError,
        DegenerateWarning,
        InfeasibleError,
        InvalidProblemError,
        NotCertifiedWarning,
        NotSeparableError,
        SvmqpError,
        UnsupportedError,
    )
    from svmqp.formulations import Dual, Primal
    from svmqp.kernels import RBF, Custom, Kernel, Laplacian, Linear, Polynomial, Precomputed, Sigmoid
    from svmqp.problems import (
        EpsilonRegression,
        HardMargin,
        HuberRegression,
        LeastSquares,
        Loss,
        MulticlassMargin,
        NuMargin,
        NuRegression,
        OneClass,
        Problem,
        QuantileRegression,
        Ranking,
        RegularizedRisk,
        SoftMargin,
        ValueConstraint,
    )
    from svmqp.resources import limits
    from svmqp.results.models.model import Model
    from svmqp.results.solution import Solution
    from svmqp.sensitivity import ExactPath, derivative, exact_path, leave_one_out
    from svmqp.status import Status
    from svmqp.study.compare import compare
    from svmqp.study.comparison import Comparison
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
    "ExactPath",
    "HardMargin",
    "HuberRegression",
    "InfeasibleError",
    "Interpretation",
    "InvalidProblemError",
    "Kernel",
    "Laplacian",
    "LeastSquares",
    "Linear",
    "Loss",
    "Model",
    "MulticlassMargin",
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
    "QuantileRegression",
    "Ranking",
    "RegularizedRisk",
    "Sigmoid",
    "SoftMargin",
    "Solution",
    "Status",
    "SvmqpError",
    "UnsupportedError",
    "ValueConstraint",
    "certify",
    "compare",
    "derivative",
    "exact_path",
    "leave_one_out",
    "limits",
    "solve",
    "solve_path",
    "verify",
]

# Every name loads when it is first used, so that the command line can import a part of svmqp without the rest.
_EXPORTS = {
    "dispatch": ("certify", "solve", "solve_path"),
    "dual.problem": ("DualProblem",),
    "errors": (
        "BackendError",
        "DegenerateWarning",
        "InfeasibleError",
        "InvalidProblemError",
        "NotCertifiedWarning",
        "NotSeparableError",
        "SvmqpError",
        "UnsupportedError",
    ),
    "formulations": ("Dual", "Primal"),
    "kernels": ("RBF", "Custom", "Kernel", "Laplacian", "Linear", "Polynomial", "Precomputed", "Sigmoid"),
    "models.model": ("Model",),
    "problems": (
        "HuberRegression",
        "LeastSquares",
        "QuantileRegression",
        "EpsilonRegression",
        "HardMargin",
        "NuMargin",
        "NuRegression",
        "OneClass",
        "Problem",
        "SoftMargin",
        "Loss",
        "MulticlassMargin",
        "Ranking",
        "RegularizedRisk",
        "ValueConstraint",
    ),
    "dual.statement": ("Interpretation",),
    "resources": ("limits",),
    "sensitivity": ("ExactPath", "derivative", "exact_path", "leave_one_out"),
    "results.solution": ("Solution",),
    "status": ("Status",),
    "study": ("Comparison", "compare"),
    "verification": ("Proof", "verify"),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
_PACKAGES = ("backends", "estimators", "io", "plot", "qp", "study", "testing")


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("svmqp")
    if name in _PACKAGES:
        return import_module(f"svmqp.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'svmqp' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"svmqp.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*__all__, *_PACKAGES})
