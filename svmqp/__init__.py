"""Support vector machines as quadratic programs, for any solver, with a certified answer."""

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
from svmqp.kernels import RBF, Custom, Laplacian, Linear, Polynomial, Precomputed, Sigmoid
from svmqp.problems import EpsilonRegression, HardMargin, NuMargin, NuRegression, OneClass, Problem, SoftMargin
