import numpy as np
import pytest
from sklearn.svm import SVC

from svmqp import (
    RBF,
    EpsilonRegression,
    HardMargin,
    InvalidProblemError,
    NotCertifiedWarning,
    NuMargin,
    NuRegression,
    OneClass,
    Polynomial,
    SoftMargin,
    certify,
    solve,
)
from tests.data import breast_cancer

X, y = (values[::4] for values in breast_cancer())
SOFT = SoftMargin(X, y)
FAMILY = [
    SOFT,
    HardMargin(X, y),
    SoftMargin(X, y, kernel=RBF(0.03), weights=np.arange(len(y)) % 3),
    SoftMargin(X, y, loss="squared_hinge"),
    NuMargin(X, y, nu=0.3),
    OneClass(X, kernel=RBF(0.03)),
    EpsilonRegression(X[:, 1:], X[:, 0] + 9, kernel=RBF(0.03)),
    NuRegression(X[:, 1:], X[:, 0] + 9),
]


def refused(problem, **answer):
    with pytest.warns(NotCertifiedWarning):
        audit = certify(problem, **answer)
    assert audit.status == "inaccurate"
    return audit


@pytest.mark.parametrize("problem", FAMILY, ids=repr)
def test_a_right_answer_passes_in_every_form_and_a_wrong_b_does_not(problem):
    known = solve(problem)
    answers = [{"dual_coef": known.dual_coef}, {"dual_coef": known.dual_coef, "b": known.b}]
    answers += [{"w": known.w, "b": known.b}, {"w": known.w}] * (known.w is not None)
    answers += [{"alpha": known.alpha, "b": known.b}] * (known.classes is not None)
    for answer in answers:
        audit = certify(problem, **answer)
        np.testing.assert_allclose(audit.decision_values, known.decision_values, atol=1e-7)
        if "b" in answer:
            assert refused(problem, **answer | {"b": known.b + 0.25}).b == pytest.approx(known.b + 0.25)


@pytest.mark.parametrize(
    ("spoil", "condition"),
    [(lambda a: a * 1.001, "dual_feasibility"), (lambda a: a + 1e-4 * (a == 0) * y, "stationarity_b")],
)
def test_an_infeasible_alpha_is_not_repaired(spoil, condition):
    alpha = spoil(solve(SOFT).alpha)
    audit = refused(SOFT, alpha=alpha)
    assert audit.certificate.kkt[condition] > 1e-4
    np.testing.assert_array_equal(audit.alpha, alpha)


def test_a_model_of_the_wrong_scale_is_not_rescaled():
    hard, nu = solve(FAMILY[1]), solve(FAMILY[4])
    assert refused(FAMILY[1], w=0.99 * hard.w, b=0.99 * hard.b).certificate.gap == np.inf
    refused(FAMILY[4], dual_coef=3 * nu.dual_coef, b=3 * nu.b)


def test_centring_does_not_hide_what_the_coefficients_leave_of_their_sum():
    problem = SoftMargin(1000 + X[:6, :2], [0, 1] * 3, C=0.1, kernel=Polynomial(3))
    known = solve(problem)
    coef = known.dual_coef * (1 - 1e-11 * (known.dual_coef > 0))
    assert refused(problem, dual_coef=coef, b=known.b).certificate.gap > 0.1


def test_libsvm_is_exposed_on_unscaled_data_and_mended():
    rows, labels = breast_cancer(standardize=False)
    problem, peer, coef = SoftMargin(rows, labels), SVC(kernel="linear").fit(rows, labels), np.zeros(len(labels))
    coef[peer.support_] = peer.dual_coef_[0]
    audit = refused(problem, dual_coef=coef, b=peer.intercept_)
    assert 1e-2 < audit.certificate.gap < 1e-1
    parts = solve(problem, start=audit).partition
    assert (len(parts.zero), len(parts.free), len(parts.bound)) == (511, 10, 48)


@pytest.mark.parametrize(
    ("problem", "answer", "cause"),
    [
        (SOFT, {"b": 1}, "needs alpha"),
        (SOFT, {"alpha": [1, 2]}, "length 2"),
        (SOFT, {"w": np.full(30, np.nan)}, "NaN"),
        (FAMILY[2], {"w": np.ones(30)}, "linear kernel only"),
        (FAMILY[6], {"alpha": y}, "give dual_coef"),
    ],
)
def test_an_answer_that_cannot_be_read_is_named(problem, answer, cause):
    with pytest.raises(InvalidProblemError, match=cause):
        certify(problem, **answer)
