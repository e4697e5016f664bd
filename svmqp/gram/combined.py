"""The Gram matrix of a sum or product of kernels, from those of its parts with their own fast tiles."""

import math
from typing import Any

import numpy as np

from svmqp.arrays import Array, Data, Index
from svmqp.gram.evaluators import KernelEvaluator
from svmqp.gram.matrix import KernelGram
from svmqp.kernels.accuracy import combined_errors
from svmqp.kernels.base import Combination

PASS_COST = 16  # of NumPy's pass over a tile, in multiply-adds


class CombinedEvaluator(KernelEvaluator):
    def __init__(self, kernel: Combination, parts: list[KernelEvaluator]) -> None:
        self._kernel, self._parts, self.shape = kernel, parts, parts[0].shape
        self.cost = PASS_COST + sum(part.cost for part in parts)

    def block(self, rows: Index, cols: Index, dtype: Any = np.float64) -> Array:
        """In float64, since a part may lie outside float32's range where the whole does not."""
        *left, right = (part.block(rows, cols) for part in self._parts)
        return self._kernel.combined(left[0] if left else self._kernel.left, right).astype(dtype, copy=False)


def combined_gram(kernel: Combination, X: Data, parts: list[KernelGram]) -> KernelGram:
    right = parts[-1]
    scales: tuple[Any, Any]
    if len(parts) == 2:
        diagonal, scales = parts[0].diagonal, (parts[0].magnitudes, parts[0].errors)
    else:
        diagonal, scales = kernel.left, (math.sqrt(kernel.left), 0.0)
    magnitudes, errors = combined_errors(kernel.operation, scales, (right.magnitudes, right.errors))
    source = CombinedEvaluator(kernel, [part.evaluator for part in parts])
    typical = sum(part.roundings for part in parts)
    return KernelGram(
        source, kernel.combined(diagonal, right.diagonal), magnitudes, errors, roundings=typical, origin=(kernel, X)
    )
