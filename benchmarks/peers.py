"""scikit-learn's and Intel's SVMs at their best: the faster kind of input, a 2 GB cache, and a warm-up."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from common import timed
from scipy import sparse

from svmqp import NotCertifiedWarning, Problem, certify


def both_inputs(X: Any) -> list[Any]:
    return [X.toarray(), X] if sparse.issparse(X) else [X, sparse.csr_matrix(X)]


def fitted(make: Callable[..., Any], X: Any, y: np.ndarray, **settings: Any) -> tuple[float, Any]:
    """The seconds and the estimator. Dense races sparse on a fifth of the rows, which is also the warm-up."""
    sample = np.sort(np.random.default_rng(0).permutation(len(y))[: max(len(y) // 5, 2000)])

    def fit(rows: Any, labels: np.ndarray) -> Any:
        return make(cache_size=2000, **settings).fit(rows, labels)

    best = min(both_inputs(X), key=lambda rows: timed(lambda: fit(rows[sample], y[sample]), repeats=3, seconds=1)[0])
    return timed(lambda: fit(best, y))


def gap_of(estimator: Any, problem: Problem) -> float:
    """The peer's coefficients through svmqp's certificate, with the best b for them."""
    coef = np.zeros(problem.X.shape[0])
    coef[estimator.support_] = np.ravel(sparse.csr_array(estimator.dual_coef_).toarray())
    with warnings.catch_warnings(action="ignore", category=NotCertifiedWarning):
        return certify(problem, dual_coef=coef).certificate.gap
