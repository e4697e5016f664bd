"""Kernels, and their evaluation in tiles."""

from svmqp.kernels.evaluate import expansion as expansion
from svmqp.kernels.functions import RBF, Custom, Kernel, Laplacian, Linear, Polynomial, Precomputed, Sigmoid

__all__ = ["RBF", "Custom", "Kernel", "Laplacian", "Linear", "Polynomial", "Precomputed", "Sigmoid"]
