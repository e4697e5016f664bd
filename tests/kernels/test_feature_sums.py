"""Sums that cancel keep their digits."""

import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

from svmqp.arrays import exact_sum
from svmqp.gram.features import FeatureGram


@pytest.mark.parametrize("decades", [0, 10, 200])
def test_exact_sum_is_correctly_rounded(decades):
    rng = np.random.default_rng(0)
    terms = rng.normal(size=5000) * 10.0 ** rng.uniform(-decades, decades, 5000)
    terms = np.append(terms, -terms.sum())
    assert exact_sum(terms) == math.fsum(terms)


def test_a_short_combination_is_correctly_rounded():
    rng = np.random.default_rng(0)
    Z, coef = rng.normal(size=(700, 3)), rng.normal(size=700)
    coef -= Z @ np.linalg.lstsq(Z, coef)[0]
    exact = [float(sum(Fraction(z) * Fraction(c) for z, c in zip(column, coef, strict=True))) for column in Z.T]
    assert FeatureGram(Z).weight_vector(coef)[0].tolist() == exact


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_a_long_combination_that_cancels_is_zero(layout):
    rng = np.random.default_rng(0)
    Z, coef, order = rng.random((60_000, 2)), rng.random(60_000), rng.permutation(60_000)
    w, error = FeatureGram(layout(np.vstack([Z, Z[order]]))).weight_vector(np.concatenate([coef, -coef[order]]))
    assert (np.abs(w) <= 1e-6 * error).all()
