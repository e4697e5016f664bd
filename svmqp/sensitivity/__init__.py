"""Questions that an optimum can answer without another solve."""

from svmqp.sensitivity.derivatives import derivative
from svmqp.sensitivity.leaving import leave_one_out
from svmqp.sensitivity.path import ExactPath, exact_path

__all__ = ["ExactPath", "derivative", "exact_path", "leave_one_out"]
