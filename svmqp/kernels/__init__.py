"""What a kernel is, the built-in ones, and their table."""

from svmqp.kernels.base import Kernel
from svmqp.kernels.functions import RBF, Custom, Laplacian, Linear, Polynomial, Precomputed, Sigmoid

__all__ = ["RBF", "Custom", "Kernel", "Laplacian", "Linear", "Polynomial", "Precomputed", "Sigmoid"]
