"""A user's matrix is semidefinite, or its defect is charged to the bounds, or it is refused."""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer

from svmqp import RBF, Custom, InvalidProblemError, NotCertifiedWarning, OneClass, Precomputed, SoftMargin, solve
from tests.data import breast_cancer
from tests.trust.support import UNCERTIFIED_IS_FINE, moons, optimal

pytestmark = UNCERTIFIED_IS_FINE


@pytest.mark.parametrize(("C", "tol", "status"), [(1e-4, 1e-3, "optimal"), (100, 1e-6, "inaccurate")])
def test_optimal_bounds_on_a_float32_gram_matrix_agree_between_backends(C, tol, status):
    X, y = (part[::3] for part in load_breast_cancer(return_X_y=True))
    problem = SoftMargin(X.astype(np.float32) @ X.astype(np.float32).T, y, C=C, kernel=Precomputed())
    found = [solve(problem, name, tol=tol, time_limit=20) for name in ("native", "cvxopt")]
    assert [solution.status for solution in found] == [status] * 2
    assert max(s.certificate.dual for s in found) <= min(s.certificate.primal for s in found)


def test_one_large_diagonal_entry_does_not_hide_a_negative_eigenvalue():
    K = np.array([[1, 0, 0, 0], [0, 1, 2, 0], [0, 2, 1.5, 0], [0, 0, 0, 1e13]])
    with pytest.raises(InvalidProblemError, match=r"eigenvalue -0\.7656"):
        SoftMargin(K, [1, -1, -1, 1], C=100, kernel=Precomputed())


CANCER, LABELS = (values[::4] for values in breast_cancer())
GRAMS = {"linear": CANCER @ CANCER.T, "rbf": RBF(1e-3)(CANCER[:, :2], CANCER[:, :2])}
ROUNDINGS = {
    "float32": np.float32,
    "through float32": lambda K: K.astype(np.float32).astype(float),
    "4 decimals": lambda K: K.round(4),
    "2 decimals": lambda K: K.round(2),
    "3 digits": np.vectorize(lambda value: float(f"{value:.3g}")),
    "10 digits": np.vectorize(lambda value: float(f"{value:.10g}")),
}


@pytest.mark.parametrize("backend", ["native", "cvxopt"])
@pytest.mark.parametrize("rounded", ROUNDINGS)
@pytest.mark.parametrize("gram", GRAMS)
def test_a_rounded_matrix_fits_and_says_what_was_allowed_for(gram, rounded, backend):
    K = ROUNDINGS[rounded](GRAMS[gram])
    solution = solve(SoftMargin(K, LABELS, kernel=Precomputed()), backend)
    exact = solve(SoftMargin(GRAMS[gram], LABELS, kernel=Precomputed()))
    assert np.mean(solution.predict(K) == exact.predict(GRAMS[gram])) > 0.95
    assert solution.certificate.defect >= -np.linalg.eigvalsh(K.astype(float))[0] > 0
    assert f"{-solution.certificate.defect:.1e}" in solution.summary()


def test_the_upper_bound_is_above_every_local_optimum_of_an_indefinite_dual():
    X, y = load_breast_cancer(return_X_y=True)
    K = (X[::3].astype(np.float32) @ X[::3].astype(np.float32).T).astype(float)
    problem = SoftMargin(K, y[::3], C=100, kernel=Precomputed())
    found = [solve(problem, backend, max_iter=200) for backend in ("native", "cvxopt", "libsvm")]
    values = [s.alpha.sum() - (s.alpha * problem.signs) @ K @ (s.alpha * problem.signs) / 2 for s in found]
    assert max(values) <= min(solution.certificate.primal for solution in found)
    assert not any(solution.status == "optimal" or solution.partition.exact for solution in found)


def test_the_warning_names_the_rounding():
    with pytest.warns(NotCertifiedWarning, match="rounding has left with an eigenvalue"):
        solve(SoftMargin(GRAMS["linear"].round(2), LABELS, kernel=Precomputed()))


def test_a_definite_matrix_is_charged_nothing():
    K = RBF(1)(CANCER, CANCER).astype(np.float32)
    solution = solve(SoftMargin(K, LABELS, kernel=Precomputed()))
    assert (solution.status, solution.certificate.defect) == ("optimal", 0)


@pytest.mark.parametrize("as_function", [False, True])
@pytest.mark.parametrize("large", [1, 1e13, 1e30])
def test_a_plainly_indefinite_matrix_is_refused_with_its_eigenvalue(large, as_function):
    K = np.array([[1, 3, 0], [3, 1, 0], [0, 0, large]])
    kernel = (lambda A, B: K[np.ix_(A[:, 0].astype(int), B[:, 0].astype(int))]) if as_function else Precomputed()
    with pytest.raises(InvalidProblemError, match=r"eigenvalue -2,.*clip"):
        SoftMargin(np.arange(3)[:, None] if as_function else K, [0, 1, 0], kernel=kernel)


def test_a_large_indefinite_matrix_is_refused_with_its_eigenvalue():
    X = np.random.default_rng(0).normal(size=(1100, 3))
    K = np.tanh(X @ X.T)
    with pytest.raises(InvalidProblemError, match=f"eigenvalue {np.linalg.eigvalsh(K)[0]:.4g},"):
        OneClass(K, kernel=Precomputed())


def test_asymmetry_is_judged_against_its_own_rows():
    with pytest.raises(InvalidProblemError, match="not symmetric"):
        SoftMargin([[1, 0.5, 0], [0.1, 1, 0], [0, 0, 1e18]], [0, 1, 0], kernel=Precomputed())


def test_a_broken_promise_of_semidefiniteness_is_not_optimal():
    assert not optimal(lambda: solve(SoftMargin(*moons(20), kernel=Custom(lambda A, B: -A @ B.T, assume_psd=True))))
