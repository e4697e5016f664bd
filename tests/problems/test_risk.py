"""`Loss`, `RegularizedRisk`, `l1` and `margins`, against primals written by hand and planted optima."""

import pickle

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint
from sklearn.linear_model import ElasticNet

import svmqp
from svmqp import RBF, Dual, Linear, Loss, RegularizedRisk, SoftMargin, ValueConstraint, certify, solve, verify
from svmqp.testing import assert_kkt, planted_risk, strategies
from tests.mixtures import ROUTES, assert_no_false_claim, by_hand, mixture, refereed_mixture

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(70, 5))
Y = X @ [1, -1, 0.5, 0, 0] + RANDOM.normal(size=70) + 20
SIGNS, MARGINS = np.where(Y > 20, 1, -1), RANDOM.uniform(-0.5, 2, 70)
NAMED = {
    "hinge": (lambda **more: SoftMargin(X, SIGNS, **more), lambda f: cp.sum(cp.pos(1 - cp.multiply(SIGNS, f)))),
    "margins": (
        lambda **more: SoftMargin(X, SIGNS, margins=MARGINS, loss="squared_hinge", **more),
        lambda f: cp.sum_squares(cp.pos(MARGINS - cp.multiply(SIGNS, f))),
    ),
    "tube": (lambda **more: svmqp.EpsilonRegression(X, Y, **more), lambda f: cp.sum(cp.pos(cp.abs(Y - f) - 0.1))),
    "quantile": (lambda **more: svmqp.QuantileRegression(X, Y, **more), lambda f: cp.norm1(Y - f) / 2),
    "huber": (lambda **more: svmqp.HuberRegression(X, Y, **more), lambda f: cp.sum(cp.huber(Y - f, 1)) / 2),
    "least squares": (lambda **more: svmqp.LeastSquares(X, Y, **more), lambda f: cp.sum_squares(Y - f) / 2),
}
EXTRAS = {
    "linear": {"l1": 4.0, "constraints": [Bounds(0, 0.6), LinearConstraint([1, 0, 1, 1, 0], 0.9, 0.9)]},
    "rbf": {"kernel": RBF(0.2), "constraints": [ValueConstraint(X[:3] + 0.5, 0.3, of=np.diff(np.eye(3), axis=0))]},
}


def assert_reaches(problem, optimum, routes):
    """Both the solver's own point and the polished one. L-BFGS-B cannot always finish a primal with mixed losses."""
    for backend, form in routes:
        for polish in (True, False) if (backend, form.name) != ("scipy", "primal") else (True,):
            solution = solve(form(problem), backend, polish=polish)
            assert solution.status == "optimal", (backend, form, polish)
            assert solution.objective == pytest.approx(optimum, rel=1e-6), (backend, form, polish)


@pytest.mark.filterwarnings("ignore:The gap passes")
@pytest.mark.parametrize("first", range(0, 100, 25))
def test_random_mixtures_agree_with_a_primal_written_by_hand(first):
    for seed in range(first, first + 25):
        made = mixture(seed)
        assert_reaches(made.problem, by_hand(made.problem, made.costs), [ROUTES[0], ROUTES[1 + seed % 5]])


@pytest.mark.parametrize("extras", EXTRAS)
@pytest.mark.parametrize("name", NAMED)
def test_named_problems_take_l1_and_constraints_on_every_backend(name, extras):
    problem = NAMED[name][0](**EXTRAS[extras])
    optimum, solution = by_hand(problem, [NAMED[name][1]]), solve(problem)
    assert_reaches(problem, optimum, ROUTES[:-1])
    proof = verify(problem, solution)
    assert proof.holds and [proof.lower, proof.upper] == pytest.approx([optimum] * 2, rel=1e-8)
    assert solution.alpha.shape == solution.slack.shape == solution.dual_coef.shape == (70,)
    np.testing.assert_allclose(solution.decision_function(X), solution.decision_values, atol=1e-11)
    assert float(NAMED[name][1](solution.decision_values).value) == pytest.approx(
        optimum
        - (solution.model.coef @ problem.kernel(*[solution.model.vectors] * 2) @ solution.model.coef) / 2
        - (0 if solution.w is None else problem.l1 * np.abs(solution.w).sum())
    )


def test_b_keeps_its_digits_when_a_constraint_holds_f_far_below_the_targets():
    rows, capped = X + 3, ValueConstraint(X[:3] + 3, ub=1.0)
    problem = svmqp.LeastSquares(rows, X[:, 0] + 1.7e9, constraints=[Bounds(-0.3, 0.3), capped])
    solution = solve(problem)
    assert solution.status == "optimal" and verify(problem, solution).holds
    np.testing.assert_allclose(rows @ solution.w + solution.b, solution.decision_function(rows), rtol=0, atol=1e-13)


@pytest.mark.parametrize("first", (0, 25))
def test_no_claim_is_refuted_on_hostile_mixtures(first):
    outcomes = [refereed_mixture(seed) for seed in range(first, first + 25)]
    assert sum(found["solve", "optimal"] for found in outcomes) >= 15


@pytest.mark.parametrize("kind", ["quantile", "huber", "least-squares", "regularized-risk"])
@pytest.mark.parametrize(
    "more", [{}, {"l1": 2.0, "constrained": True}, {"kernel": RBF(0.1), "constrained": True}], ids=str
)
def test_planted_optima_are_found(kind, more):
    known = planted_risk(kind, 200, 8, C=0.7, seed=3, **more)
    solution = solve(known.problem)
    assert solution.objective == pytest.approx(known.objective, rel=1e-10)
    np.testing.assert_allclose(solution.decision_values, known.decision_values, atol=1e-8)
    if "l1" in more:
        assert 0 < np.count_nonzero(known.w) < 8 and (solution.w == 0).tolist() == (known.w == 0).tolist()


@settings(max_examples=60)
@given(strategies.risks() | strategies.rankings())
def test_the_kit_draws_problems_that_are_certified(problem):
    solution = solve(problem)
    assert solution.status == "optimal"
    assert_no_false_claim(problem, solution)
    with pytest.raises(svmqp.UnsupportedError, match="verify"):
        assert_kkt(problem, solution)


@pytest.mark.parametrize(("backend", "form"), ROUTES)
@pytest.mark.parametrize("polish", [True, False])
def test_l1_has_the_exact_zeros_of_the_elastic_net(backend, form, polish):
    expected = ElasticNet(alpha=16 / 70, l1_ratio=15 / 16, tol=1e-14).fit(X, Y).coef_
    w = solve(form(svmqp.LeastSquares(X, Y, l1=15.0)), backend, polish=polish).w
    assert (expected == 0).sum() == 2 and (w == 0).tolist() == (expected == 0).tolist()
    np.testing.assert_allclose(w, expected, atol=2e-3)


def test_alpha_and_slack_are_those_of_the_terms_as_they_were_stated():
    plain = solve(SoftMargin(X, SIGNS, C=3, kernel=RBF(0.2)))
    stated = solve(RegularizedRisk(X, Loss(3, low=0, high=1, of=sparse.diags_array(3.0 * SIGNS)), kernel=RBF(0.2)))
    np.testing.assert_allclose([3 * stated.alpha, 3 * stated.beta], [plain.alpha, plain.beta], atol=1e-9)
    np.testing.assert_allclose([stated.slack / 3, stated.dual_coef], [plain.slack, plain.dual_coef], atol=1e-9)
    for name in ("zero", "free", "bound", "exact"):
        assert np.array_equal(getattr(stated.partition, name), getattr(plain.partition, name))


def test_a_position_is_against_the_rows_own_margin():
    solution = solve(SoftMargin(X, SIGNS, margins=MARGINS))
    excess, places = SIGNS * solution.decision_values - MARGINS, solution.position
    assert places.on_margin.tolist() == solution.partition.free.tolist() == np.flatnonzero(abs(excess) < 1e-9).tolist()
    assert places.outside.tolist() == np.flatnonzero(excess > 1e-9).tolist()
    np.testing.assert_allclose(solution.slack, np.maximum(-excess, 0), atol=1e-12)


def test_a_row_that_sums_to_zero_leaves_b_alone():
    A = np.array([[0.1, 0.2, -0.3, *[0] * 67]])
    assert A.sum() != 0
    solution = solve(RegularizedRisk(X, Loss(1, low=0, high=5, of=A)))
    assert solution.b == 0 and solution.objective > 0.1


def test_timestamps_as_features_and_targets_keep_their_digits():
    def fit(shift):
        return solve(
            svmqp.QuantileRegression(X.round(3) * 1000 + shift, Y.round() + shift, l1=5, constraints=Bounds(0))
        )

    assert fit(1.7e9).objective == pytest.approx(fit(0).objective, rel=1e-7)


def test_a_loss_that_a_constant_meets_has_the_optimum_zero():
    problem = RegularizedRisk(X, [Loss(Y, low=0, high=1), Loss(Y + 50, low=-1, high=0)], kernel=RBF(0.2))
    assert (
        (solution := solve(problem)).objective == 0 and solution.status == "optimal" and verify(problem, solution).holds
    )


@pytest.mark.filterwarnings("ignore::svmqp.NotCertifiedWarning")
@pytest.mark.parametrize("kernel", [Linear(), RBF(0.2)], ids=repr)
def test_answers_from_elsewhere_are_graded(kernel):
    pairs = Loss(0.5, low=0, high=1, of=np.diff(np.eye(70), axis=0))
    problem = RegularizedRisk(X, [pairs, Loss(Y, low=-1, high=1)], kernel=kernel)
    right, wrong = solve(problem), solve(problem.replace(losses=[Loss(Y, low=-1, high=1)]))
    for answer, status in ((right, "optimal"), (wrong, "inaccurate")):
        graded = certify(problem, dual_coef=answer.dual_coef, b=answer.b)
        assert graded.status == status and verify(problem, answer.model).holds == (status == "optimal")
        np.testing.assert_allclose(graded.predict(X), answer.predict(X), rtol=1e-10)


def test_a_problem_survives_a_pickle_and_starts_from_another():
    problem = pickle.loads(pickle.dumps(NAMED["hinge"][0](**EXTRAS["linear"])))
    path = svmqp.solve_path(Dual(problem), [0.1, 10])
    assert path[1].objective == pytest.approx(solve(problem.replace(C=10)).objective)
    assert solve(problem.replace(l1=0, constraints=()), start=path[0]).objective == pytest.approx(
        solve(SoftMargin(X, SIGNS)).objective
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Loss(1, low=2, high=1), "low must be at most high"),
        (lambda: Loss(1, low=np.inf, high=np.inf), "finite number between"),
        (lambda: Loss(1, low=0, high=1, ridge=-1), "ridge must not be negative"),
        (lambda: Loss([1, np.nan], low=0, high=1), "target has NaN .* row 1"),
        (lambda: Loss(np.inf, low=0, high=1), "target has infinity"),
        (lambda: Loss(1, low=np.nan, high=1), "low has NaN"),
        (lambda: Loss(1, low=0, high=1, of=[[1, np.nan]]), "of has NaN"),
        (lambda: Loss([1, 2], low=0, high=1, of=np.eye(3)), "target has 2, of has 3"),
        (lambda: RegularizedRisk(X, Loss([1, 2], low=0, high=1)), "target has length 2, but X has 70"),
        (lambda: RegularizedRisk(X, Loss(1, low=0, high=1, of=np.eye(3))), "of has 3 columns, but X has 70"),
        (lambda: RegularizedRisk(X, []), "at least one Loss"),
        (lambda: RegularizedRisk(X, ["hinge"]), "must be a Loss"),
        (lambda: RegularizedRisk(X, Loss(Y, low=1, high=2)), "no minimum in b"),
        (lambda: RegularizedRisk(X, Loss(Y, low=-2, high=-1, ridge=1)), "no minimum in b"),
        (lambda: SoftMargin(X, SIGNS, l1=-1), "l1 must be a non-negative"),
        (lambda: SoftMargin(X, SIGNS, l1=1, kernel=RBF(1)), "l1 acts on w"),
        (lambda: SoftMargin(X, SIGNS, margins=[1, 2]), "margins has length 2"),
        (lambda: SoftMargin(X, SIGNS, constraints=[Bounds(0)], kernel=RBF(1)), r"constraints\[0\] acts on w"),
        (lambda: SoftMargin(X, SIGNS, constraints=[Bounds([0, 0])]), "lb has length 2"),
        (lambda: SoftMargin(X, SIGNS, constraints=[Bounds(np.nan)]), "lb has NaN"),
        (lambda: SoftMargin(X, SIGNS, constraints=[Bounds(1, 0)]), "lb must be at most"),
        (lambda: SoftMargin(X, SIGNS, constraints=[LinearConstraint([1, 1], 0)]), "2 columns, but there are 5"),
        (lambda: SoftMargin(X, SIGNS, constraints=[{"type": "eq"}]), "not dict"),
        (lambda: SoftMargin(X, SIGNS, constraints=[ValueConstraint(X[:, :2], 0)]), "2 columns, but X has 5"),
        (lambda: ValueConstraint(X, 0, of=np.eye(3)), "3 columns, but there are 70"),
    ],
)
def test_bad_input_is_named_before_any_solve(make, message):
    with pytest.raises(svmqp.InvalidProblemError, match=message):
        make()
