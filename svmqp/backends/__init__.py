"""Solvers of quadratic programs. A backend sees only the QP."""

from svmqp.backends.cvxopt import Cvxopt
from svmqp.backends.cvxpy import Cvxpy
from svmqp.backends.libsvm import Libsvm
from svmqp.backends.native import Native
from svmqp.backends.protocol import Backend
from svmqp.backends.qpsolvers import Qpsolvers
from svmqp.backends.registry import backend_names, get_backend
from svmqp.backends.scipy import Scipy
from svmqp.backends.working_set import WorkingSet
from svmqp.solvers.control import Control

__all__ = [
    "Backend",
    "Control",
    "Cvxopt",
    "Cvxpy",
    "Libsvm",
    "Native",
    "Qpsolvers",
    "Scipy",
    "WorkingSet",
    "backend_names",
    "get_backend",
]
