import numpy as np
import pytest
from scipy import sparse

from svmqp import RBF, HardMargin, Linear, NotSeparableError, Polynomial, Precomputed, SoftMargin, solve
from svmqp.kernels.monomials import explicit_features

rng = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("X", "kernel", "intercept"),
    [
        (rng.normal(size=(20_000, 10)), Linear(), True),
        (rng.normal(size=(400, 4)) * [1e-9, 1, 1e9, 1], Linear(), False),
        (rng.normal(size=(400, 3)) + 1e8, Linear(), True),
        (sparse.random_array((400, 2500), density=3e-4, rng=0, format="csr"), Linear(), True),
        (rng.normal(size=(200, 2)), Polynomial(3, coef0=1), True),
    ],
    ids=["tall", "mixed scales", "shifted", "wide", "cubic"],
)
def test_the_witness_is_a_point_of_both_hulls(X, kernel, intercept):
    signs = np.resize([-1, 1], X.shape[0])
    with pytest.raises(NotSeparableError, match="rows") as raised:
        solve(HardMargin(X, signs, kernel=kernel, intercept=intercept))
    weights, Z = raised.value.witness.weights, explicit_features(kernel, X)
    assert weights.min() >= 0 and weights.sum() == pytest.approx(1 + intercept)
    assert not intercept or weights @ signs == pytest.approx(0, abs=1e-14)
    assert (np.abs((weights * signs) @ Z) <= 1e-13 * (weights @ abs(Z))).all()


def test_a_precomputed_kernel_has_a_witness_too():
    X = rng.normal(size=(40, 2))
    with pytest.raises(NotSeparableError) as raised:
        solve(HardMargin(X @ X.T, np.arange(40) % 2, kernel=Precomputed()))
    assert np.linalg.norm((raised.value.witness.weights * np.resize([-1, 1], 40)) @ X) < 1e-12


def test_under_rbf_only_a_row_with_both_labels_is_a_witness():
    X, y = [[0], [1], [2], [1]], [0, 1, 0, 0]
    with pytest.raises(NotSeparableError) as raised:
        solve(HardMargin(X, y, kernel=RBF(1)))
    assert raised.value.witness.weights.tolist() == [0, 1, 0, 1]
    assert solve(SoftMargin(X, y, C=np.inf, kernel=RBF(1), weights=[1, 1, 1, 0])).status == "optimal"


@pytest.mark.filterwarnings("ignore::svmqp.NotCertifiedWarning")
def test_hulls_one_rounding_error_apart_are_not_said_to_meet():
    solution = solve(HardMargin([[0, 0], [2, 2], [1, np.nextafter(1, 2)]], [0, 0, 1]))
    assert solution.status in ("optimal", "inaccurate") and solution.certificate.dual > 1e6


def test_a_thin_margin_among_many_rows_is_found():
    X = rng.normal(size=(5000, 5))
    X[:, 0] += np.copysign(1e-7, X[:, 0])
    assert (solve(HardMargin(X, X[:, 0] > 0)).predict(X) == (X[:, 0] > 0)).all()
