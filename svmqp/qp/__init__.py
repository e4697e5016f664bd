"""The quadratic program that a backend receives, and the matrices in it."""

from svmqp.qp.matrices import Dense, Diagonal, MarginRows, Matrix, SignedGram, Sparse
from svmqp.qp.program import QPResult, QuadraticProgram

__all__ = ["Dense", "Diagonal", "MarginRows", "Matrix", "QPResult", "QuadraticProgram", "SignedGram", "Sparse"]
