"""Other programs add up coef·K, which cancels on features far from 0 or a nearly constant kernel."""

from dataclasses import replace
from typing import Any

import numpy as np

from svmqp.arrays import EPS, Array, Data, dense, stacked
from svmqp.kernels import Kernel
from svmqp.kernels.base import Combination
from svmqp.resources import in_batches
from svmqp.results.models.all_in_one import AllInOne
from svmqp.results.models.model import Model
from svmqp.results.models.multiclass import OneAgainstOne, places_of_sums
from svmqp.results.models.predictor import AnyModel

PROBES = 100  # support vectors; as many points between them, and beyond them, join those
CONSTANT = 1e-12  # of |f|: a smaller spread is rounding


def drift_of_plain_sum(model: AnyModel) -> float:
    """How far that sum in float64 may be from the model, as a share of the spread of f, in the worst pair of classes.

    It is what the sum misses here, plus the rounding of its terms, which another order of adding would change.
    """
    if model.vectors is None or not len(model.support):
        return 0.0
    probes = _probes(model.vectors)
    values = model.decision_function(probes).reshape(probes.shape[0], -1)
    missed = np.abs(_plain(model).decision_function(probes).reshape(values.shape) - values)
    errors = missed + 2 * EPS * in_batches(lambda rows: _term_sizes(model, rows), probes, 8 * len(model.support))
    spreads, sizes = values.std(axis=0), np.abs(values).max(axis=0)
    scales = np.where(spreads > CONSTANT * sizes, spreads, np.where(sizes > 0, sizes, 1.0))
    return float((errors.max(axis=0) / scales).max())


def _plain(model: AnyModel) -> AnyModel:
    if isinstance(model, AllInOne):
        return replace(model, normals=None)
    return (
        replace(model, plane=None, balanced=False)
        if isinstance(model, Model)
        else replace(model, planes=(), balanced=False)
    )


def _probes(vectors: Data) -> Data:
    """The vectors alone would not do: f is the same on all of them if they lie on one margin."""
    some = vectors[:: -(-vectors.shape[0] // PROBES)]
    others = some[np.random.default_rng(0).permutation(some.shape[0])]
    others = some[np.roll(np.arange(some.shape[0]), 1)] if some.shape[0] < 4 else others
    return stacked([some, (some + others) / 2, some + (some - others) / 2])


def _term_sizes(model: AnyModel, rows: Data) -> Array:
    """Rows × pairs: Σ|coef| times the size that each kernel value rounds in proportion to."""
    sizes = _kernel_sizes(model.kernel, rows, model.vectors)
    if not isinstance(model, OneAgainstOne):
        return sizes @ np.abs(np.atleast_2d(model.coef)).T
    sums = np.hstack([sizes[:, part] @ np.abs(coef) for part, coef in model._by_class])
    of_first, of_second = places_of_sums(len(model.classes))
    return sums[:, of_first] + sums[:, of_second]


def _kernel_sizes(kernel: Any, A: Data, B: Data) -> Array:
    if isinstance(kernel, Combination):
        left = _kernel_sizes(kernel.left, A, B) if isinstance(kernel.left, Kernel) else kernel.left
        right = _kernel_sizes(kernel.right, A, B)
        return left + right if kernel.operation == "+" else left * right
    if kernel.traits.is_radial:
        return kernel.matrix(A, B)
    products = dense(abs(A) @ abs(B).T)
    if kernel.traits.is_linear:
        return products
    base = kernel.gamma * products + abs(kernel.coef0)
    if kernel.convex:
        return kernel.degree * base**kernel.degree
    K = kernel.matrix(A, B)
    return np.abs(K) + (1 - K * K) * base
