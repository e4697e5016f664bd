import json
from pathlib import Path

import numpy as np
import pytest
from sklearn import svm

from svmqp import (
    RBF,
    Dual,
    EpsilonRegression,
    HardMargin,
    Linear,
    NuMargin,
    NuRegression,
    OneClass,
    Primal,
    SoftMargin,
    solve,
)
from tests.data import breast_cancer, public

OPTIMA = json.loads((Path(__file__).parent / "optima.json").read_text())
X, y = (values[::4] for values in breast_cancer())
KINDS = {
    "hard": lambda kernel: HardMargin(X, y, kernel=kernel),
    "soft": lambda kernel: SoftMargin(X, y, kernel=kernel),
    "squared": lambda kernel: SoftMargin(X, y, kernel=kernel, loss="squared_hinge"),
    "nu": lambda kernel: NuMargin(X, y, nu=0.3, kernel=kernel),
    "one-class": lambda kernel: OneClass(X + 1, nu=0.3, kernel=kernel),
    "epsilon-regression": lambda kernel: EpsilonRegression(X[:, 1:], X[:, 0], kernel=kernel),
    "nu-regression": lambda kernel: NuRegression(X[:, 10:], X[:, 0], nu=0.3, kernel=kernel),
}


@pytest.mark.parametrize("backend", ["cvxopt", "cvxpy", "scipy"])
@pytest.mark.parametrize("form", [Primal, Dual])
@pytest.mark.parametrize("kernel", [Linear(), RBF(1 / 30)], ids=["linear", "rbf"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_route_agrees_with_the_native_solver(kind, kernel, form, backend):
    problem = KINDS[kind](kernel)
    expected, found = solve(problem, "native"), solve(form(problem), backend)
    assert found.status == expected.status == "optimal" and expected.alpha_is_unique()
    for route, name in ((problem, "native"), (form(problem), backend)):  # polishing alone would solve it
        own = solve(route, name, polish=False)
        assert own.status == "optimal" and own.objective == pytest.approx(expected.objective, rel=1e-6)
    assert found.objective == pytest.approx(expected.objective, rel=1e-9)
    np.testing.assert_allclose(found.decision_values, expected.decision_values, atol=1e-8)
    for name in ("zero", "free", "bound"):
        np.testing.assert_array_equal(getattr(found.partition, name), getattr(expected.partition, name))


@pytest.mark.parametrize(
    ("name", "make", "peer"),
    [
        ("heart_scale", NuMargin, svm.NuSVC),
        ("heart_scale", lambda X, y, kernel: OneClass(X, kernel=kernel), svm.OneClassSVM),
        ("housing_scale", EpsilonRegression, svm.SVR),
        ("housing_scale", NuRegression, svm.NuSVR),
        ("abalone_scale", EpsilonRegression, svm.SVR),
        ("abalone_scale", NuRegression, svm.NuSVR),
    ],
)
def test_decision_values_are_libsvms(name, make, peer):
    rows, targets = public(name)
    rows, gamma = rows.toarray(), 1 / rows.shape[1]
    fitted = peer(gamma=gamma, tol=1e-8).fit(rows, targets)
    theirs = getattr(fitted, "decision_function", fitted.predict)(rows)
    np.testing.assert_allclose(solve(make(rows, targets, kernel=RBF(gamma))).decision_function(rows), theirs, atol=1e-4)


@pytest.mark.parametrize("case", OPTIMA, ids=lambda case: f"{case['data']}-{case['kernel']}-{case['C']}")
def test_auto_lands_in_the_known_bracket(case):
    kernel = RBF(case["gamma"]) if case["kernel"] == "rbf" else Linear()
    solution = solve(SoftMargin(*public(case["data"], standardize=case["standardize"]), C=case["C"], kernel=kernel))
    assert solution.status == "optimal" and solution.partition.exact and solution.run.certificate.gap <= 1e-6
    assert case["dual"] * (1 - 1e-8) <= solution.objective <= case["primal"] * (1 + 1e-8)
