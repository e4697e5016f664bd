"""The Gram matrix of a radial kernel that is nearly constant, with feature space centred on the first row a."""

from typing import Any

import numpy as np

from svmqp.arrays import Array, Data, Index
from svmqp.gram.evaluate import minus_one_evaluator
from svmqp.gram.evaluators import KernelEvaluator
from svmqp.gram.matrix import KernelGram
from svmqp.kernels import Kernel
from svmqp.kernels.accuracy import anchored_errors

PASS_COST = 32  # of NumPy's two passes over a tile, in multiply-adds


class AnchoredEvaluator(KernelEvaluator):
    """⟨φ(x) − φ(a), φ(x′) − φ(a)⟩. It has the digits of K − 1 and, unlike that, is semidefinite."""

    def __init__(self, kernel: Kernel, X: Data) -> None:
        self._minus_one = minus_one_evaluator(kernel, X, X)
        self.shape, self.cost = self._minus_one.shape, self._minus_one.cost + PASS_COST
        self.anchor = self._minus_one.block(np.arange(X.shape[0]), np.zeros(1, np.intp))[:, 0]

    def block(self, rows: Index, cols: Index, dtype: Any = np.float64) -> Array:
        values = self._minus_one.block(rows, cols)
        values -= self.anchor[rows, None]
        values -= self.anchor[cols]
        return values.astype(dtype, copy=False)


def anchored_gram(kernel: Kernel, X: Data) -> KernelGram:
    source = AnchoredEvaluator(kernel, X)
    errors = anchored_errors(kernel.traits.formula, X, source.anchor)
    return KernelGram(
        source,
        -2 * source.anchor,
        *errors,
        anchor=source.anchor,
        recipe={"kernel": kernel, "rows": X, "is_anchored": True},
    )
