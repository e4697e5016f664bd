"""Drawn problems on real scales, against rational arithmetic."""

import numpy as np
import pytest

import svmqp
from svmqp import RBF, SoftMargin, derivative, exact_path, leave_one_out
from tests.data import breast_cancer
from tests.sensitivity.scales import drawn, judged

# The oracle takes seconds on an RBF kernel with many rows. The last seeds have rare ties.
QUICK = [seed for seed in range(35) if drawn(seed)[0].kernel != "rbf" or len(drawn(seed)[0].y) < 9]
SEEDS = [*QUICK, 315, 375, 716, 1210]


@pytest.mark.parametrize("seed", SEEDS)
def test_no_value_is_wrong_and_ordinary_data_is_never_refused(seed):
    trouble, verdicts = judged(seed)
    allowed = {"right"} if trouble in ("ordinary", "wild target") else {"right", "refused"}
    assert {name: verdict for name, verdict in verdicts.items() if verdict not in allowed} == {}


@pytest.mark.parametrize(("kernel", "standardize"), [(svmqp.Linear(), False), (RBF(0.003), True)], ids=["raw", "flat"])
def test_real_data_at_a_large_C_is_served(kernel, standardize):
    X, y = (part[::4] for part in breast_cancer(standardize=standardize))
    problem = SoftMargin(X, y, C=1000, kernel=kernel)
    assert np.mean((leave_one_out(problem) > 0) == y) > 0.85
    assert np.isfinite(derivative(problem, X[:5], "weights")).all()
    assert exact_path(problem, 1, 1000).status == "optimal"


def test_what_float64_cannot_give_is_refused():
    """Known only by its Gram matrix, a column in hundreds of millions leaves no digit for the other."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12, 2)) * [1, 1e8]
    problem = svmqp.LeastSquares(X @ X.T, X[:, 0], kernel=svmqp.Precomputed(assume_psd=True))
    for question in (leave_one_out, lambda problem: derivative(problem, problem.X, "C")):
        with pytest.raises(svmqp.UnsupportedError, match="float64 cannot"):
            question(problem)
