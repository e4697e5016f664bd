"""From a problem to one standard QP, and from a point of that QP back."""

from svmqp.formulations.base import Estimate, Formulation
from svmqp.formulations.dual import Dual
from svmqp.formulations.primal import Primal

__all__ = ["Dual", "Estimate", "Formulation", "Primal"]
