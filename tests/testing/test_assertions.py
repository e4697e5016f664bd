"""Each assertion passes on an optimum and fails on the fault that it is there for."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from svmqp import RBF, EpsilonRegression, Linear, NuMargin, NuRegression, OneClass, SoftMargin, certify, solve
from svmqp.testing import (
    assert_agree,
    assert_complementary,
    assert_dual_feasible,
    assert_kkt,
    assert_primal_feasible,
    assert_stationary,
    planted,
)

pytestmark = pytest.mark.filterwarnings("ignore::svmqp.NotCertifiedWarning")

PLANT = planted(40, 4, free=4, bound=10)
X, Y = PLANT.problem.X, PLANT.problem.y


@pytest.fixture(scope="module")
def optimum():
    return solve(PLANT.problem)


@pytest.mark.parametrize("kernel", [Linear(), RBF(0.5)], ids=repr)
@pytest.mark.parametrize("kind", [SoftMargin, NuMargin, EpsilonRegression, NuRegression, OneClass])
def test_a_solution_passes_for_its_own_problem_only(kind, kernel):
    def build(rows):
        return OneClass(rows, kernel=kernel) if kind is OneClass else kind(rows, Y, kernel=kernel)

    problem, other = build(sparse.csr_array(X + 1)), build(1.05 * X + 1)
    solution = solve(problem)
    assert_kkt(problem, solution)
    assert_agree(problem, solution, solve(problem, "cvxopt", polish=False))
    with pytest.raises(AssertionError):
        assert_kkt(other, solution)
    with pytest.raises(AssertionError):
        assert_agree(problem, solution, solve(other))


@pytest.mark.parametrize(
    ("part", "change", "message"), [("zero", -1e-9, "negative"), ("bound", 1e-9, "above"), ("free", 1e-8, "not 0")]
)
def test_an_infeasible_alpha_fails(optimum, part, change, message):
    alpha = optimum.alpha.copy()
    alpha[getattr(PLANT.partition, part)[0]] += change
    with pytest.raises(AssertionError, match=message):
        assert_dual_feasible(PLANT.problem, replace(optimum, alpha=alpha, dual_coef=alpha * Y))


def test_too_little_slack_fails(optimum):
    with pytest.raises(AssertionError, match="margin constraint"):
        assert_primal_feasible(PLANT.problem, replace(optimum, slack=0.999 * optimum.slack))


def test_a_w_that_is_not_the_sum_fails(optimum):
    audit = certify(PLANT.problem, alpha=optimum.alpha, w=1.05 * optimum.w, b=optimum.b)
    with pytest.raises(AssertionError, match="w is not"):
        assert_stationary(PLANT.problem, audit)


def test_a_wrong_b_fails_although_its_own_gap_would_cover_it(optimum):
    audit = certify(PLANT.problem, alpha=optimum.alpha, b=optimum.b + 0.01)
    with pytest.raises(AssertionError, match=r"margin|slack"):
        assert_complementary(PLANT.problem, audit)
    with pytest.raises(AssertionError, match="objectives"):
        assert_agree(PLANT.problem, optimum, audit)
    assert_kkt(PLANT.problem, audit, tol=0.1)


def test_nan_fails(optimum):
    with pytest.raises(AssertionError):
        assert_kkt(PLANT.problem, replace(optimum, alpha=np.full(40, np.nan)))


def test_different_classes_fail(optimum):
    row, parts, alpha = PLANT.partition.free[0], optimum.partition, optimum.alpha.copy()
    alpha[row] = 0
    moved = replace(parts, free=parts.free[1:], zero=np.union1d(parts.zero, [row]))
    with pytest.raises(AssertionError, match=f"different classes at row {row}"):
        assert_agree(PLANT.problem, optimum, replace(optimum, alpha=alpha, partition=moved))
