"""The native method for linear problems, judged on its own point: nothing here is polished."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import svmqp
from svmqp.backends import Control
from svmqp.dual.problem import DualPoint
from svmqp.postprocess.bounds import compute_bounds
from svmqp.problems.base import presolve
from svmqp.solvers.linear import solve_linear
from svmqp.solvers.linear.design import Design
from svmqp.solvers.linear.directions import Directions
from svmqp.testing import planted
from tests.data import breast_cancer

TOL = 1e-7


def rows(shape, seed=0):
    rng = np.random.default_rng(seed)
    n, d, density = {"tall": (600, 8, 1), "square": (300, 200, 1), "text": (400, 3000, 0.01)}[shape]
    X = rng.normal(size=(n, d)) if density == 1 else sparse.random_array((n, d), density=density, rng=rng).tocsr()
    clean = X @ rng.normal(size=d)
    return X, clean, clean + 0.5 * clean.std() * rng.normal(size=n)


PROBLEMS = {
    "hinge": lambda X, clean, noisy: svmqp.SoftMargin(X, noisy > 0),
    "no intercept": lambda X, clean, noisy: svmqp.SoftMargin(X, noisy > 0, intercept=False),
    "weights": lambda X, clean, noisy: svmqp.SoftMargin(X, noisy > 0, weights=np.arange(len(clean)) % 4 * 3.0),
    "squared hinge": lambda X, clean, noisy: svmqp.SoftMargin(X, noisy > 0, C=10, loss="squared_hinge"),
    "hard": lambda X, clean, noisy: svmqp.HardMargin(X, clean > 0),
    "nu": lambda X, clean, noisy: svmqp.NuMargin(X, noisy > 0, nu=0.5),
    "one class": lambda X, clean, noisy: svmqp.OneClass(abs(X), nu=0.2),
    "tube": lambda X, clean, noisy: svmqp.EpsilonRegression(X, noisy),
    "nu tube": lambda X, clean, noisy: svmqp.NuRegression(X, noisy, nu=0.3),
}


def run(problem, start=None, report=None, **control):
    """The coefficients, the claim, the iterations and the certified gap."""
    presolved = presolve(problem)
    start = presolved.dual.make_feasible(np.zeros(presolved.dual.size) if start is None else start)
    coef, claim, iterations, *_ = solve_linear(presolved.dual, start, Control(**{"tol": TOL} | control), report)
    assert ((presolved.dual.low <= coef) & (coef <= presolved.dual.high)).all()
    assert (np.abs(presolved.dual.equality_residual(coef)) <= 1e-12 * np.abs(coef).sum()).all()
    return coef, claim, iterations, compute_bounds(presolved, DualPoint(coef)).gap


def assert_solves(problem):
    _, claim, _, gap = run(problem)
    assert claim == "optimal"
    assert gap <= TOL


@pytest.mark.parametrize("shape", ["tall", "square", "text"])
@pytest.mark.parametrize("kind", PROBLEMS)
def test_every_problem_is_certified(kind, shape):
    assert_solves(PROBLEMS[kind](*rows(shape)))


@pytest.mark.parametrize("kind", PROBLEMS)
def test_with_no_memory_for_a_factor_conjugate_gradients_serve(kind):
    problem = PROBLEMS[kind](*rows("tall"))
    with svmqp.limits(memory=1):
        assert_solves(problem)


def test_it_finds_a_planted_optimum_with_the_rows_on_their_bounds():
    known = planted(5000, 12, free=10, bound=800, seed=1)
    alpha = np.abs(run(known.problem, tol=1e-12)[0])
    np.testing.assert_array_equal(alpha == 0, known.alpha == 0)
    np.testing.assert_array_equal(alpha == 1, known.alpha == 1)
    np.testing.assert_allclose(alpha, known.alpha, atol=1e-6)


@pytest.mark.parametrize("kind", ["tall", "text"])
@pytest.mark.parametrize("scale", [2.0**-40, 2.0**40])
def test_the_scale_of_the_rows_changes_nothing(kind, scale):
    X, _, noisy = rows(kind)
    plain, scaled = run(svmqp.SoftMargin(X, noisy > 0)), run(svmqp.SoftMargin(X * scale, noisy > 0, C=scale**-2))
    assert scaled[1:3] == plain[1:3]
    np.testing.assert_allclose(scaled[0] * scale**2, plain[0], atol=1e-9)


def test_features_of_very_different_sizes():
    assert_solves(svmqp.SoftMargin(*breast_cancer(standardize=False), C=0.1))


@pytest.mark.parametrize(
    "build",
    [
        lambda X, y: svmqp.SoftMargin(X, np.arange(len(y)) % 2, C=1e-8),
        lambda X, y: svmqp.NuRegression(X, y, C=0.01, nu=1),
        lambda X, y: svmqp.OneClass(X + 1, nu=1),
        lambda X, y: svmqp.EpsilonRegression(X, y, epsilon=100),
        lambda X, y: svmqp.SoftMargin(0 * X, y > 1),
    ],
)
@pytest.mark.parametrize("shape", ["tall", "square"])
def test_optima_with_few_free_rows_or_none(build, shape):
    X, _, noisy = rows(shape)
    assert_solves(build(X, noisy))


def test_a_normal_of_zero_is_reached_to_rounding():
    X = rows("tall")[0]
    X += 1e-11 - X.mean(axis=0)
    coef = run(svmqp.OneClass(X, nu=0.1))[0]
    assert (np.abs(coef @ X) <= 1e-15 * (coef @ np.abs(X))).all()


def test_one_hot_rows_whose_reduced_hulls_meet_give_a_normal_of_zero():
    rng = np.random.default_rng(0)
    X = sparse.csr_array(np.hstack([np.eye(8)[rng.integers(8, size=6000)] for _ in range(5)]))
    problem = svmqp.NuMargin(X, rng.random(6000) < 0.3, nu=0.1)
    assert compute_bounds(presolve(problem), DualPoint(run(problem)[0])).degenerate


def test_overlapping_classes_under_a_hard_margin_stall():
    X, _, noisy = rows("tall")
    assert run(svmqp.HardMargin(X, noisy > 0))[1] == "stalled"


def test_a_warm_start_saves_iterations():
    problem = PROBLEMS["hinge"](*rows("tall"))
    coef = run(problem, tol=1e-12)[0]
    assert run(problem, coef)[1:3] == ("optimal", 0)
    saved = 0
    for C in 1.25 ** np.arange(1, 11):
        coef, _, iterations, gap = run(problem.replace(C=C), 1.25 * coef)
        saved += run(problem.replace(C=C))[2] - iterations
        assert gap <= TOL
    assert saved >= 10


@pytest.mark.parametrize("shape", ["tall", "text"])
def test_limits_and_the_trace(shape):
    problem, seen = PROBLEMS["hinge"](*rows(shape)), []
    assert run(problem, max_iter=2)[1:3] == ("iteration_limit", 2)
    assert run(problem, time_limit=0)[1:3] == ("time_limit", 0)
    coef, _, iterations, _ = run(problem, report=seen.append, observer=print)
    assert len(seen) == iterations
    np.testing.assert_array_equal(seen[-1], coef)
    np.testing.assert_array_equal(run(problem)[0], coef)


def test_sparse_rows_stay_sparse():
    rng = np.random.default_rng(0)
    X = sparse.random_array((2000, 200_000), density=1e-4, rng=rng).tocsr()  # 3.2 GB if dense
    problem = svmqp.SoftMargin(X, rng.random(2000) < 0.3)
    run(PROBLEMS["hinge"](*rows("text")))  # imports take memory too
    tracemalloc.start()
    try:
        assert_solves(problem)
        assert tracemalloc.get_traced_memory()[1] < 1e8
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("count", [20, 250])
def test_newton_steps_solve_their_system_as_the_free_set_changes(count, layout):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 150)) * (rng.random((300, 150)) < 0.3)
    dual = presolve(svmqp.NuMargin(layout(X), np.arange(300) % 2)).dual
    A, rates = np.column_stack([X, dual.group == 0, dual.group == 1]), rng.uniform(1, 2, 300)
    directions, free = Directions(Design.of(dual), rates), np.arange(300) < count
    for _ in range(3):
        free[rng.choice(300, 5)] ^= True
        H, gradient = np.diag([1.0] * 150 + [0.0] * 2) + A.T * (rates * free) @ A, rng.normal(size=152)
        step = directions.solve(free, np.append(gradient, 0))  # the last place is for variables in no group
        np.testing.assert_allclose(H @ step[:-1], gradient, atol=1e-9)


def test_multipliers_too_large_to_square_are_no_error():
    X = 1e-80 * np.random.default_rng(0).normal(size=(80, 3))
    problem = svmqp.NuMargin(X, X[:, 0] > 0, weights=np.full(80, 1e40))
    assert svmqp.solve(problem).predict(X).tolist().count(True) == pytest.approx(np.sum(X[:, 0] > 0), abs=10)


def test_dense_rows_that_are_mostly_empty_are_solved_as_sparse():
    random = np.random.default_rng(0)
    rows = random.normal(size=(2000, 150)) * (random.random((2000, 150)) < 0.05)
    rows[:, 0] = 1.7e9 + random.integers(0, 3, 2000)
    labels = rows[:, 1:].sum(axis=1) + random.normal(size=2000) > 0
    problem = svmqp.SoftMargin(rows, labels)
    assert sparse.issparse(presolve(problem).dual.gram.Z)
    found, expected = (
        svmqp.solve(problem),
        svmqp.solve(svmqp.SoftMargin(rows - np.eye(150)[0] * 1.7e9, labels), "cvxopt"),
    )
    assert found.status == "optimal"
    np.testing.assert_allclose(found.w, expected.w, atol=1e-8)
