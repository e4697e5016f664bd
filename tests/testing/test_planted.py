import math

import numpy as np
import pytest

from svmqp import RBF, InvalidProblemError, Laplacian, Linear, Polynomial, Precomputed, certify, solve
from svmqp.testing import planted

KERNELS = [Linear(), RBF(0.5), Laplacian(0.5), Polynomial(2, 1.0, 1.0), Polynomial(3, 0.5)]


def assert_kkt_by_hand(plant):
    problem, alpha, parts = plant.problem, plant.alpha, plant.partition
    y, upper, K = problem.signs, problem.C * problem.weights, problem.kernel(problem.X, problem.X)
    f = K @ (alpha * y) + plant.b
    rounding = 1e-13 * (np.abs(K) @ alpha).max() + 1e-12
    np.testing.assert_allclose(f, plant.decision_values, atol=rounding)
    assert abs(y @ alpha) <= 1e-12 * alpha.sum()
    assert not alpha[parts.zero].any() and (alpha[parts.bound] == upper[parts.bound]).all()
    assert ((alpha > 0) & (alpha < upper))[parts.free].all()
    assert ((y * f)[parts.zero] >= 1 - rounding).all() and ((y * f)[parts.bound] < 1).all()
    np.testing.assert_allclose((y * f)[parts.free], 1, atol=rounding)
    assert plant.objective == pytest.approx(alpha.sum() - (alpha * y) @ K @ (alpha * y) / 2, rel=rounding)


@pytest.mark.parametrize("kernel", [kernel for kernel in KERNELS if not isinstance(kernel, Laplacian)], ids=repr)
@pytest.mark.parametrize("C", [0.01, 1.0, 100.0])
@pytest.mark.parametrize(("free", "bound"), [(2, 0), (4, 7), (5, 20), (1, 3), (0, 6)])
def test_the_planted_point_is_optimal_and_has_the_classes_asked_for(kernel, C, free, bound):
    plant = planted(50, 4, free=free, bound=bound, kernel=kernel, C=C)
    assert plant.problem.X.shape == (50, 4)
    assert (len(plant.partition.free), len(plant.partition.bound)) == (free, bound)
    assert_kkt_by_hand(plant)


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_a_solve_finds_what_was_planted(kernel):
    plant = planted(120, 6, free=6, bound=30, kernel=kernel, seed=3)
    solution = solve(plant.problem)
    assert solution.objective == pytest.approx(plant.objective, rel=1e-9)
    assert solution.b == pytest.approx(plant.b, abs=1e-7)
    np.testing.assert_allclose(solution.alpha, plant.alpha, atol=1e-7)
    np.testing.assert_array_equal(solution.partition.free, plant.partition.free)


@pytest.mark.parametrize("kernel", [Linear(), RBF(0.1)], ids=repr)
def test_a_hundred_thousand_rows(kernel):
    plant = planted(100_000, 10, free=8, bound=1000, kernel=kernel)
    assert certify(plant.problem, alpha=plant.alpha, b=plant.b, tol=1e-9).status == "optimal"


@pytest.mark.parametrize("kernel", KERNELS[:2], ids=repr)
def test_degenerate_rows(kernel):
    plant = planted(60, 5, free=7, bound=10, kernel=kernel, touching=4, duplicates=3)
    assert_kkt_by_hand(plant)
    margins = plant.problem.signs * plant.decision_values
    assert np.isclose(margins[plant.partition.zero], 1, atol=1e-12, rtol=0).sum() == 4
    assert len(np.unique(plant.problem.X[plant.partition.free], axis=0)) == 4


def test_condition_and_shift_show_in_the_rows():
    plant = planted(200, 4, free=4, bound=20, condition=1e4, shift=1e3)
    X = plant.problem.X
    assert 1e3 < np.linalg.cond(X - X.mean(axis=0)) < 1e5
    np.testing.assert_allclose(X - planted(200, 4, free=4, bound=20, condition=1e4).problem.X, 1e3)
    assert solve(plant.problem).objective == pytest.approx(plant.objective, rel=1e-6)


def test_an_infinite_C_plants_a_hard_margin():
    plant = planted(30, 3, free=3, bound=0, C=math.inf)
    assert solve(plant.problem).objective == pytest.approx(plant.objective, rel=1e-9)


def test_the_seed_decides_the_rows():
    first, again, other = (planted(20, 2, free=2, bound=2, seed=seed).problem.X for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"bound": 30}, "more than n=20"),
        ({"free": -1}, "free must be an integer"),
        ({"n": 20.5}, "n must be an integer"),
        ({"free": 1, "bound": 0}, "at least 2"),
        ({"duplicates": 3}, "fewer than free"),
        ({"C": 0}, "C must be"),
        ({"C": math.inf}, "no bound row"),
        ({"shift": math.nan}, "shift must be"),
        ({"kernel": Precomputed()}, "function of rows"),
        ({"kernel": Polynomial(2), "free": 12}, "more than"),
        ({"kernel": Laplacian(1.0), "d": 1}, "no room"),
        ({"n": 10**13}, "does not fit"),
    ],
)
def test_an_impossible_request_names_its_cause(change, cause):
    with pytest.raises(InvalidProblemError, match=cause):
        planted(**{"n": 20, "d": 2, "free": 3, "bound": 4} | change)
