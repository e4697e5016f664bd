"""`to_latex`, `to_cvxpy` and `to_frame`, for every problem."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint

import svmqp
from svmqp import RBF, Dual, Linear, Loss, Primal, SoftMargin, UnsupportedError, ValueConstraint, solve
from tests.testing.own_problems import Quantile
from tests.typesetting import complaints

RANDOM = np.random.default_rng(0)
N = 16
Y = np.resize([1, -1], N)
X, NEW = RANDOM.normal(size=(N, 3)) + Y[:, None] / 2 + 1, RANDOM.normal(size=(4, 3))
TARGETS, WEIGHTS = X @ [1, 2, -1] + RANDOM.normal(size=N) + 10, np.resize([1, 0.5, 0, 2.123456789], N)
ON_W = [Bounds(0), LinearConstraint([1, 1, 1], 1, 1), Bounds([-1, -2, -3], 2.5e7)]
RISING = [ValueConstraint(NEW, 0, of=np.diff(np.eye(4), axis=0)), ValueConstraint(X, ub=40)]


def problems():
    for kernel in (Linear(), RBF(0.5)):
        for more in ({}, {"weights": WEIGHTS}):
            options = {"kernel": kernel, **more}
            yield SoftMargin(X, Y, C=2, **options)
            yield SoftMargin(X, Y, loss="squared_hinge", intercept=False, margins=WEIGHTS + 1, **options)
            yield svmqp.NuMargin(X, Y, nu=0.55, **options)
            yield svmqp.OneClass(X, nu=0.4, **options)
            yield svmqp.EpsilonRegression(X, TARGETS, C=1.234567e-1, epsilon=1.234567e-5, **options)
            yield svmqp.NuRegression(X, TARGETS, **options)
            yield svmqp.QuantileRegression(X, TARGETS, quantile=0.7, constraints=RISING, **options)
            yield svmqp.HuberRegression(X, TARGETS, delta=0.5, **options)
            yield svmqp.LeastSquares(X, TARGETS, **options)
        yield svmqp.HardMargin(X + 2 * Y[:, None], Y, kernel=kernel)
        yield svmqp.Ranking(X, TARGETS.round(), groups=Y, kernel=kernel)
        losses = [Loss(1, low=0, high=2, of=np.diag(Y)), Loss(TARGETS, low=0.1, high=0.3, ridge=0.5)]
        yield svmqp.RegularizedRisk(X, losses, kernel=kernel)
    yield Quantile(X, TARGETS, nu=0.3)
    yield SoftMargin(sparse.csr_array(X), Y, l1=0.5, constraints=ON_W)
    yield svmqp.EpsilonRegression(X, TARGETS, weights=WEIGHTS, l1=0.5, constraints=[*ON_W, RISING[1]])
    yield svmqp.RegularizedRisk(X, Loss(TARGETS, low=-1, high=2), l1=1, constraints=ON_W)
    yield SoftMargin(X, Y, kernel=svmqp.Polynomial(2, 1.234567e-5, 1.234567e-5))
    yield SoftMargin(X, Y, kernel=2 * RBF(0.5) + Linear() * svmqp.Laplacian(1e-7) + svmqp.Polynomial(3))
    yield SoftMargin(X @ X.T, Y, kernel=svmqp.Precomputed())
    yield SoftMargin(X, Y, kernel=lambda A, B: A @ B.T)


PROBLEMS = list(problems())


def value(model):
    return model.solve("CLARABEL", tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10)


@pytest.mark.parametrize("form", [Primal, Dual])
@pytest.mark.parametrize("problem", PROBLEMS, ids=lambda problem: type(problem).__name__)
def test_cvxpy_reaches_the_certified_objective_with_variables_that_mean_their_names(problem, form):
    solution, model = solve(problem), form(problem).to_cvxpy()
    assert value(model) == pytest.approx(solution.objective, rel=1e-6)
    found = {name: variable.value for name, variable in model.var_dict.items()}
    unit = solution.rho if problem.kind == "nu-svc" else 1
    if form is Primal and solution.w is not None:
        assert found["w"] == pytest.approx(unit * solution.w, abs=1e-3)
    if solution.b_interval.high - solution.b_interval.low < 1e-9:
        for name, expected in {"b": unit * solution.b, "rho": solution.rho, "epsilon": solution.epsilon}.items():
            assert name not in found or found[name] == pytest.approx(expected, abs=1e-3)
    if form is Dual and "alpha_star" in found and problem.kernel == RBF(0.5):
        coef = solution.dual_coef[problem.weights > 0]
        assert found["alpha"] - found["alpha_star"] == pytest.approx(coef, abs=1e-4)


def test_the_cvxpy_primal_can_be_extended():
    model = Primal(SoftMargin(-X, Y)).to_cvxpy()
    assert set(model.var_dict) == {"w", "b", "xi"}
    extended = cp.Problem(model.objective, [*model.constraints, model.var_dict["w"] >= -0.1])
    assert value(extended) == pytest.approx(solve(SoftMargin(-X, Y, constraints=Bounds(-0.1))).objective)


@pytest.mark.parametrize("form", [Primal, Dual])
def test_cvxpy_is_refused_what_it_cannot_take(form):
    with pytest.raises(UnsupportedError, match="not semidefinite"):
        form(SoftMargin(X, Y, kernel=svmqp.Sigmoid())).to_cvxpy()
    with svmqp.limits(memory=4000), pytest.raises(UnsupportedError, match="budget"):
        form(SoftMargin(X, Y, kernel=RBF(1))).to_cvxpy()


def test_every_statement_compiles_with_no_package_and_fits(tmp_path):
    shown = [*PROBLEMS, SoftMargin(X, Y, kernel=svmqp.Sigmoid(0.1, -1))]
    assert complaints(tmp_path, [form(problem).to_latex() for problem in shown for form in (Primal, Dual)]) == []


def test_a_statement_has_the_problems_own_settings():
    problem = SoftMargin(X, Y, C=2.5e-7, kernel=RBF(0.25))
    dual = Dual(problem).to_latex()
    assert problem.to_latex() == Primal(problem).to_latex()
    for part in (r"C = 2.5 \times 10^{-7}", r"\exp(-0.25", r"0 \le \alpha_i \le C", r"\sum_i \alpha_i y_i = 0"):
        assert part in dual
    assert r"\sum_i \alpha_i y_i = 0" not in Dual(SoftMargin(X, Y, intercept=False)).to_latex()
    assert r"\xi" not in SoftMargin(X, Y, C=np.inf).to_latex()
    assert Dual(problem)._repr_latex_() == dual._repr_latex_() == f"$${dual[2:-2]}$$"


def test_a_frame_has_each_rows_class_and_position():
    solution = solve(SoftMargin(X, Y, weights=WEIGHTS))
    frame = solution.to_frame()
    assert list(frame) == ["alpha", "beta", "slack", "decision_value", "kind", "position"]
    kinds = np.select([WEIGHTS == 0, frame["alpha"] == 0, frame["beta"] == 0], ["ignored", "zero", "bound"], "free")
    assert list(frame["kind"]) == list(kinds) and len(set(kinds)) == 4
    assert list(frame.index[frame["position"] == "outside"]) == list(
        np.flatnonzero(Y * frame["decision_value"] > 1 + 1e-9)
    )
    assert "position" not in solve(svmqp.LeastSquares(X, TARGETS)).to_frame()


def test_a_frame_of_terms_shows_no_value_of_another_row():
    frame = solve(svmqp.Ranking(X, TARGETS)).to_frame()
    assert (TARGETS[frame["above"]] > TARGETS[frame["below"]]).all()
    assert list(frame["slack"]) == pytest.approx(list(np.maximum(1 - frame["decision_value"], 0)), abs=1e-9)
    for of, has_values in ((np.diag(Y), True), (np.diag(Y)[::-1], False)):
        frame = solve(svmqp.RegularizedRisk(X, Loss(1, low=0, high=1, of=of))).to_frame()
        assert ("decision_value" in frame) == has_values


@pytest.mark.parametrize("kernel", [Linear(), RBF(0.5), svmqp.Polynomial(2, 1, 1)])
def test_a_summary_says_when_alpha_is_not_unique(kernel):
    assert "not unique" not in solve(SoftMargin(X, Y, kernel=kernel)).summary()
    assert "not unique" in solve(SoftMargin(np.vstack([X, X]), np.r_[Y, Y], kernel=kernel)).summary()


def test_a_summary_does_no_long_work_for_uniqueness(monkeypatch):
    solution = solve(SoftMargin(np.vstack([X, X]), np.r_[Y, Y], kernel=RBF(0.5)))
    monkeypatch.setattr("svmqp.postprocess.proofs.uniqueness.CHEAP", 10)
    assert "not unique" not in solution.summary() and not solution.alpha_is_unique()
