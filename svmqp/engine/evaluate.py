"""Chooses how a kernel is evaluated on given rows, and evaluates kernel expansions."""

import numpy as np
from scipy import sparse

from svmqp.arrays import Array, Data, dense, squared_norms, stored
from svmqp.engine.evaluators import BlasEvaluator, KernelEvaluator
from svmqp.engine.gemm import GemmEvaluator
from svmqp.engine.rows import SAMPLE, column_widths
from svmqp.kernels.base import INNER, SQUARES, Kernel
from svmqp.kernels.counting import evaluations
from svmqp.kernels.functions import EXPANSION_LIMIT, VERY_SPARSE, exponent_by_differences
from svmqp.resources import memory_budget, thread_count

FUSED_FROM = 2**18  # entries; NumPy does fewer in a millisecond, without the half second of loading Numba
WIDEST_PANEL = 2**17  # features
PANEL_BYTES = 512  # for each feature, on every thread
GEMM_FROM = 96  # features; on fewer, NumPy's passes over a tile cost more than the BLAS gains on the compiled loops
GEMM_WORK = 2**26  # multiply-adds: a millisecond, in which centring the rows and waking the threads are repaid
SPARSE_BELOW = 0.65  # share of nonzeros under which skipping zeros pays
NEARLY_CONSTANT = 1e-3  # exponents all smaller leave three digits of every kernel value in the constant 1


def evaluator(kernel: Kernel, A: Data, B: Data) -> KernelEvaluator:
    formula = kernel._formula
    if formula.pairing in (INNER, SQUARES) and _are_wide_and_dense(A, B):
        left = dense(A)
        if (by_gemm := GemmEvaluator(formula, left, left if A is B else dense(B))).is_suitable:
            return by_gemm
    return uncentred_evaluator(kernel, A, B)


def uncentred_evaluator(kernel: Kernel, A: Data, B: Data) -> KernelEvaluator:
    """The compiled loops, or NumPy. On dense rows they take differences, which round less than an expansion does."""
    plain = BlasEvaluator(kernel._matrix, A, B, threads=1 if kernel._is_opaque else None)
    formula = kernel._formula
    if formula.pairing is None or A.shape[0] * B.shape[0] < FUSED_FROM or A.shape[1] > _widest_panel():
        return plain
    from svmqp.engine.fused import FusedEvaluator

    sides = [A] if A is B else [A, B]
    cells = sum(M.shape[0] * M.shape[1] for M in sides)
    nonzeros = sum(np.count_nonzero(stored(M)) for M in sides)
    few = nonzeros < SPARSE_BELOW * cells
    expandable = formula.pairing == INNER or (
        formula.pairing == SQUARES and all(formula.gamma * squared_norms(M).max() <= EXPANSION_LIMIT for M in sides)
    )
    if expandable and (few or formula.pairing == INNER):
        return FusedEvaluator(kernel, A, B, expand=True)
    too_large = 24 * cells > memory_budget() / 4  # for a dense copy, and its packed values and indices
    if too_large or nonzeros < VERY_SPARSE * cells:
        return FusedEvaluator(kernel, A, B, expand=True) if few and formula.pairing == SQUARES else plain
    sides = [dense(M) for M in sides]
    return FusedEvaluator(kernel, sides[0], sides[-1], expand=False)


def _are_wide_and_dense(A: Data, B: Data) -> bool:
    entries, d = A.shape[0] * B.shape[0], A.shape[1]
    if d < GEMM_FROM or (entries < FUSED_FROM and entries * d < GEMM_WORK):
        return False
    sides = [A] if A is B else [A, B]
    if 8 * sum(M.shape[0] * d for M in sides if sparse.issparse(M)) > memory_budget() / 4:  # for a dense copy
        return False
    samples = (M[:: -(-M.shape[0] // SAMPLE)] for M in sides)
    return all(np.count_nonzero(stored(rows)) >= SPARSE_BELOW * rows.shape[0] * d for rows in samples)


def _widest_panel() -> float:
    return min(WIDEST_PANEL, memory_budget() / 2 / PANEL_BYTES / thread_count())


def is_nearly_constant(kernel: Kernel, X: Data) -> bool:
    """Whether every kernel value on these rows is so near 1 that K − 1 should stand in for K."""
    if not kernel._is_radial:
        return False
    power = 2 if kernel._formula.pairing == SQUARES else 1
    distances = ((column_widths(rows) ** power).sum() for rows in (X[:16], X))  # the first is a quick no
    return all(kernel._formula.gamma * distance <= NEARLY_CONSTANT for distance in distances)


def kernel_minus_one(kernel: Kernel, A: Data, B: Data) -> Array:
    """K − 1, with all its digits."""
    evaluations.total += A.shape[0] * B.shape[0]
    return np.expm1(exponent_by_differences(kernel._formula, A, B))


def expansion(kernel: Kernel, X: Data, vectors: Data, coef: Array, balanced: bool = False) -> Array:
    """K(X, vectors) @ coef. `balanced` says that each column of coef sums to 0, so that K − 1 gives the same."""
    if not (X.shape[0] and vectors.shape[0]):
        return np.zeros((X.shape[0], *coef.shape[1:]))
    X, vectors = (sparse.csr_array(M) if sparse.issparse(M) else M for M in (X, vectors))
    if balanced and is_nearly_constant(kernel, vectors):
        source: KernelEvaluator = BlasEvaluator(lambda A, B: kernel_minus_one(kernel, A, B), X, vectors)
    else:
        source = evaluator(kernel, X, vectors)
    return source.product(np.arange(X.shape[0]), np.arange(vectors.shape[0]), coef)
