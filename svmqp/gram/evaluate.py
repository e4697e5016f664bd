"""Chooses how a kernel is evaluated on given rows, and evaluates kernel expansions."""

from functools import partial

import numpy as np
from scipy import sparse

from svmqp.arrays import Array, Data, dense, squared_norms, stored
from svmqp.gram.evaluators import FunctionEvaluator, KernelEvaluator
from svmqp.gram.gemm import GemmEvaluator
from svmqp.gram.local import LocalEvaluator, ReorderingEvaluator
from svmqp.gram.rows import SAMPLE, column_widths, compressed
from svmqp.gram.tiles import TileEvaluator
from svmqp.kernels.base import Kernel
from svmqp.kernels.counting import evaluations
from svmqp.kernels.distances import VERY_SPARSE
from svmqp.kernels.functions import EXPANSION_LIMIT, exponent_by_differences
from svmqp.kernels.traits import INNER, SQUARES, Formula
from svmqp.resources import memory_budget

WIDEST_PANEL = 2**17  # features
PANEL_BYTES, PANEL_SHARE = 512, 1 / 16  # for each feature; and of the memory budget, for each thread's panel
GEMM_FROM = 96  # features; on fewer, NumPy's passes over a tile cost more than the BLAS gains on the core's tiles
GEMM_WORK = 2**26  # multiply-adds: a millisecond, in which centring the rows and waking the threads are repaid
LOCAL_FROM, WIDEST_LOCAL = 4097, 512  # rows, of which the method for small duals takes fewer; and features
WIDEST_SPARSE_ORDERED = 64  # features; ordering reads the zeros too, which a product skips
SPARSE_BELOW = 0.65  # share of nonzeros under which skipping zeros pays
NEARLY_CONSTANT = 1e-3  # exponents all smaller leave three digits of every kernel value in the constant 1


def evaluator(kernel: Kernel, A: Data, B: Data) -> KernelEvaluator:
    formula = kernel.traits.formula
    if formula.pairing in (INNER, SQUARES) and _are_wide_and_dense(A, B):
        left = dense(A)
        if (by_gemm := GemmEvaluator(formula, left, left if A is B else dense(B))).is_suitable:
            return by_gemm
    return uncentred_evaluator(kernel, A, B)


def uncentred_evaluator(kernel: Kernel, A: Data, B: Data) -> KernelEvaluator:
    """The core's tiles, or `Kernel.matrix`. On dense rows tiles take differences, which round least."""
    formula, sides = kernel.traits.formula, [A] if A is B else [A, B]
    if formula.pairing is None or not _has_panels(A):
        return FunctionEvaluator(kernel._matrix, A, B, threads=1 if kernel.traits.is_opaque else None)
    if formula.pairing == INNER:
        has_few = _share_of_nonzeros(sides) < SPARSE_BELOW
        return TileEvaluator(formula, *_each(compressed, A, B)) if has_few else TileEvaluator(formula, A, B)
    if _expands(formula, sides):
        return TileEvaluator(formula, *_each(compressed, A, B), expands=True)
    if not _can_be_dense(sides):
        return FunctionEvaluator(kernel._matrix, A, B)
    A, B = _each(dense, A, B)
    if _is_large(A, B) and (local := _local(formula, A, B)) is not None:
        return local
    return TileEvaluator(formula, A, B)


def is_worth_ordering(kernel: Kernel, X: Data) -> bool:
    """Whether these training rows go in compact order, for local tiles and for working sets of neighbours."""
    if not kernel.traits.is_radial or not _is_large(X, X) or not _can_be_dense([X]):
        return False
    formula = kernel.traits.formula
    if formula.pairing == SQUARES and _are_wide_and_dense(X, X):
        return False
    return X.shape[1] <= WIDEST_SPARSE_ORDERED or not _expands(formula, [X])


def _local(formula: Formula, A: Array, B: Array) -> KernelEvaluator | None:
    """If it saves work. A workspace has ordered its own rows."""
    if A is B:
        return local if (local := LocalEvaluator(formula, A, B)).saves_work else None
    return reordering if (reordering := ReorderingEvaluator(formula, A, B)).local.saves_work else None


def _is_large(A: Data, B: Data) -> bool:
    """Whether ordering the rows takes only a small part of one product."""
    return bool(min(A.shape[0], B.shape[0]) >= LOCAL_FROM and A.shape[1] <= WIDEST_LOCAL)


def _expands(formula: Formula, sides: list[Data]) -> bool:
    """Whether distances come from inner products, which skip zeros."""
    if formula.pairing != SQUARES or _share_of_nonzeros(sides) >= SPARSE_BELOW:
        return False
    return all(formula.gamma * squared_norms(M).max() <= EXPANSION_LIMIT for M in sides) or not _can_be_dense(sides)


def minus_one_evaluator(kernel: Kernel, A: Data, B: Data) -> KernelEvaluator:
    """Of K − 1, with all its digits, for a radial kernel."""
    if _has_panels(A) and _can_be_dense([A, B]):
        return TileEvaluator(kernel.traits.formula, *_each(dense, A, B), minus_one=True)
    return FunctionEvaluator(partial(kernel_minus_one, kernel), A, B)


def kernel_minus_one(kernel: Kernel, A: Data, B: Data) -> Array:
    evaluations.add(A.shape[0] * B.shape[0])
    return np.expm1(exponent_by_differences(kernel.traits.formula, A, B))


def _each(convert: Data, A: Data, B: Data) -> tuple[Data, Data]:
    left = convert(A)
    return left, left if A is B else convert(B)


def _share_of_nonzeros(sides: list[Data]) -> float:
    """From a sample of dense rows."""
    samples = [M if sparse.issparse(M) else M[:: -(-len(M) // SAMPLE) or 1] for M in sides]
    return sum(np.count_nonzero(stored(M)) for M in samples) / max(sum(M.shape[0] * M.shape[1] for M in samples), 1)


def _can_be_dense(sides: list[Data]) -> bool:
    cells = sum(M.shape[0] * M.shape[1] for M in sides if sparse.issparse(M))
    return not cells or (8 * cells <= memory_budget() / 8 and _share_of_nonzeros(sides) >= VERY_SPARSE)


def _has_panels(A: Data) -> bool:
    return A.shape[1] <= min(WIDEST_PANEL, PANEL_SHARE * memory_budget() / PANEL_BYTES)


def _are_wide_and_dense(A: Data, B: Data) -> bool:
    if A.shape[1] < GEMM_FROM or A.shape[0] * B.shape[0] * A.shape[1] < GEMM_WORK:
        return False
    sides = [A] if A is B else [A, B]
    return _can_be_dense(sides) and all(_share_of_nonzeros([M]) >= SPARSE_BELOW for M in sides)


def is_nearly_constant(kernel: Kernel, X: Data) -> bool:
    """Whether every kernel value on these rows is so near 1 that K − 1 should stand in for K."""
    if not kernel.traits.is_radial:
        return False
    power = 2 if kernel.traits.formula.pairing == SQUARES else 1
    if not sparse.issparse(X) and kernel.traits.formula.gamma * (np.abs(X[0] - X[-1]) ** power).sum() > NEARLY_CONSTANT:
        return False
    distances = ((column_widths(rows) ** power).sum() for rows in (X[:16], X))  # the first is a quick no
    return all(kernel.traits.formula.gamma * distance <= NEARLY_CONSTANT for distance in distances)


def expansion_evaluator(kernel: Kernel, X: Data, vectors: Data, balanced: bool) -> KernelEvaluator:
    """`balanced` says that the coefficients sum to 0, so that K − 1 gives the same."""
    X, vectors = (sparse.csr_array(M) if sparse.issparse(M) else M for M in (X, vectors))
    return (minus_one_evaluator if balanced and is_nearly_constant(kernel, vectors) else evaluator)(kernel, X, vectors)


def expansion(kernel: Kernel, X: Data, vectors: Data, coef: Array, balanced: bool = False, b: float = 0.0) -> Array:
    """K(X, vectors) @ coef + b"""
    if not (X.shape[0] and vectors.shape[0]):
        return np.full((X.shape[0], *coef.shape[1:]), float(b))
    source = expansion_evaluator(kernel, X, vectors, balanced)
    return source.prediction(np.arange(X.shape[0]), np.arange(vectors.shape[0]), coef, abs(b)) + b
