"""A problem and a kernel that svmqp does not have, through public names alone."""

import pickle
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_moons

import svmqp
from svmqp import RBF, Dual, DualProblem, Interpretation, Kernel, Linear, Primal, Problem, certify, solve
from svmqp.estimators import SVC
from svmqp.io import load_model, save_model


class SVDD(Problem):
    """The smallest ball around most rows: min R² + CΣξ with ‖φ(x_i) − centre‖² ≤ R² + ξ_i. Its objective is half."""

    classes = np.array([-1, 1])

    def __init__(self, X, *, C, kernel):
        super().__init__(X, kernel, C=C)

    def dual(self):
        rows = np.arange(self.X.shape[0])
        return DualProblem(rows, linear=-self.kernel.diagonal(self.X) / 2, low=0, high=self.C, totals=[1])

    def interpret(self, intercepts, w_squared):
        """f = R² − ‖φ(x) − centre‖²"""
        return Interpretation(margin_scale=0.5, diagonal=-1, rho=w_squared + 2 * intercepts[0])


@dataclass(frozen=True)
class Cauchy(Kernel):
    width: float

    def matrix(self, A, B):
        return 1 / (1 + cdist(A, B, "sqeuclidean") / self.width**2)


X, y = make_moons(120, noise=0.2, random_state=0)
NEW = make_moons(30, noise=0.5, random_state=1)[0]
ROUTES = [("native", Dual), ("cvxopt", Dual), ("cvxopt", Primal), ("cvxpy", Primal), ("working-set:cvxopt", Dual)]


def ball(kernel, C):
    """The objective, R² and f on the new rows, from the primal in cvxpy. The centre is Σ a_i φ(x_i)."""
    K = kernel(X, X)
    values, vectors = np.linalg.eigh(K)
    features = vectors[:, values > 1e-10] * np.sqrt(values[values > 1e-10])
    centre, radius2 = cp.Variable(features.shape[1]), cp.Variable()
    distances = np.diag(K) - 2 * features @ centre + cp.sum_squares(centre)
    program = cp.Problem(cp.Minimize(radius2 + C * cp.sum(cp.pos(distances - radius2))))
    program.solve(cp.CLARABEL)
    scores = kernel(NEW, X) @ np.linalg.pinv(features).T @ centre.value
    return (
        program.value,
        float(radius2.value),
        radius2.value - np.diag(kernel(NEW, NEW)) + 2 * scores - centre.value @ centre.value,
    )


@pytest.mark.parametrize(("backend", "form"), ROUTES)
@pytest.mark.parametrize("kernel", [Linear(), RBF(0.5), Cauchy(1.5)], ids=repr)
def test_a_new_problem_solves_certifies_and_predicts(kernel, backend, form):
    problem, (objective, radius2, f) = SVDD(X, C=0.07, kernel=kernel), ball(kernel, 0.07)
    solution = solve(form(problem), backend)
    assert solution.status == "optimal" and solution.run.certificate.gap < 1e-5 and solution.partition.exact
    assert (2 * solution.objective, solution.rho) == pytest.approx((objective, radius2), rel=1e-4)
    np.testing.assert_allclose(solution.decision_function(NEW), f, atol=1e-3)
    np.testing.assert_allclose(solution.decision_function(X), solution.decision_values, atol=1e-10)
    assert np.flatnonzero(solution.predict(X) < 0).tolist() == solution.partition.bound.tolist() != []


@pytest.mark.parametrize("kernel", [Linear(), Cauchy(1.5)], ids=repr)
def test_certify_grades_answers_to_a_new_problem(kernel):
    problem = SVDD(X, C=0.07, kernel=kernel)
    solution = solve(problem)
    assert certify(problem, alpha=solution.alpha).status == "optimal"
    audit = certify(problem, dual_coef=solution.dual_coef, b=solution.b)
    assert audit.status == "optimal" and audit.b == pytest.approx(solution.b)
    with pytest.warns(svmqp.NotCertifiedWarning):
        assert certify(problem, dual_coef=solution.dual_coef, b=solution.b + 0.05).status == "inaccurate"


def test_the_ball_around_all_rows_has_only_hard_terms():
    solution = solve(SVDD([[0, 0], [2, 0], [1, 0.5]], C=np.inf, kernel=Linear()))
    assert solution.status == "optimal" and solution.rho == pytest.approx(1)


def test_a_new_problem_has_settings_paths_and_pickles():
    problem = SVDD(X, C=0.07, kernel=Cauchy(1.5))
    assert repr(problem) == "SVDD(120 × 2, C=0.07, kernel=Cauchy(width=1.5))"
    path = svmqp.solve_path(pickle.loads(pickle.dumps(problem)), [0.5, 0.07])
    assert path[1].objective == pytest.approx(solve(problem).objective) != path[0].objective
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(path[1])).predict(NEW), path[1].predict(NEW))


def test_a_setting_may_be_an_array_and_is_copied():
    prices = np.full(len(X), 0.07)
    problem = SVDD(X, C=prices, kernel=Linear())
    prices[:] = 1
    solution = solve(problem)
    assert solution.objective == pytest.approx(solve(SVDD(X, C=0.07, kernel=Linear()), start=solution).objective)


def test_what_cannot_take_a_new_problem_says_so(tmp_path):
    problem = SVDD(X, C=0.07, kernel=Linear())
    with pytest.raises(svmqp.UnsupportedError, match="not SVDD"):
        svmqp.verify(problem, solve(problem))
    with pytest.raises(svmqp.InvalidProblemError, match=r"K\(x, x\)"):
        save_model(solve(problem), tmp_path / "model")
    with pytest.raises(svmqp.InvalidProblemError, match="no minimum"):
        solve(problem.replace(C=1e-3))


def test_a_subclass_with_another_dual_is_not_taken_for_its_base(tmp_path):
    class Wide(svmqp.SoftMargin):
        def dual(self):
            base = super().dual()
            return DualProblem(base.rows, 2 * base.linear, base.low, base.high, totals=base.totals)

    solution = solve(Wide(X, y, C=2))
    assert solution.objective == pytest.approx(4 * solve(svmqp.SoftMargin(X, y)).objective)
    with pytest.raises(svmqp.UnsupportedError):
        svmqp.verify(Wide(X, y, C=2), solution)
    save_model(solution, tmp_path / "model")
    assert load_model(tmp_path / "model").settings is None
    np.testing.assert_array_equal(load_model(tmp_path / "model").predict(NEW), solution.predict(NEW))


@pytest.mark.parametrize(("backend", "form"), ROUTES)
def test_a_new_kernel_gives_what_its_matrix_gives(backend, form):
    kernel = Cauchy(1.5)
    problem = svmqp.SoftMargin(X, y, C=5, kernel=kernel)
    solution, stored = (
        solve(form(problem), backend),
        solve(svmqp.SoftMargin(kernel(X, X), y, C=5, kernel=svmqp.Precomputed())),
    )
    assert problem.kernel is kernel and solution.status == "optimal" and solution.run.certificate.gap < 1e-5
    np.testing.assert_allclose(solution.decision_function(NEW), stored.decision_function(kernel(NEW, X)), atol=1e-6)
    assert svmqp.verify(problem, solution).holds


def test_a_new_kernel_is_checked_and_works_in_an_estimator():
    class Distance(Kernel):
        def matrix(self, A, B):
            return cdist(A, B)

    class Doubled(RBF):
        def matrix(self, A, B):
            return 2 * super().matrix(A, B)

    with pytest.raises(svmqp.InvalidProblemError, match="not positive semidefinite"):
        svmqp.SoftMargin(X, y, kernel=Distance())
    many = make_moons(600, noise=0.2, random_state=0)  # enough for the compiled loops of a plain RBF
    doubled = solve(svmqp.SoftMargin(*many, kernel=Doubled(1)))
    plain = solve(svmqp.SoftMargin(*many, C=2, kernel=RBF(1)))
    assert 2 * doubled.objective == pytest.approx(plain.objective)
    assert SVC(kernel=Cauchy(0.5), C=10).fit(X, y).score(X, y) > 0.95
