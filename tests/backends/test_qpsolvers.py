import numpy as np
import pytest

from svmqp import RBF, BackendError, Dual, InvalidProblemError, Primal, UnsupportedError, limits, solve
from svmqp.backends import Control, Qpsolvers
from svmqp.dispatch import solve_quietly
from svmqp.qp import QuadraticProgram
from svmqp.testing import planted

PLANT = planted(60, 4, free=6, bound=10, kernel=RBF(0.5))


@pytest.mark.parametrize("solver", ["piqp", "proxqp", "daqp"])
@pytest.mark.parametrize("form", [Primal, Dual])
def test_each_finds_a_planted_optimum_unpolished(solver, form):
    solution = solve(form(PLANT.problem), f"qpsolvers:{solver}", polish=False)
    assert (solution.run.backend, solution.run.claim) == (f"qpsolvers:{solver}", "optimal")
    assert solution.alpha == pytest.approx(PLANT.alpha, abs=1e-3)


@pytest.mark.parametrize("solver", ["piqp", "proxqp", "daqp"])
def test_the_multipliers_have_the_protocols_signs(solver):
    """The optimum is (0.5, 0, 1.5, 1), where each kind of constraint holds it."""
    rows = {
        "G": np.array([[1.0, 0, 0, 0]]),
        "h": np.array([0.5]),
        "A": np.array([[0, 0, 1.0, 0]]),
        "b": np.array([1.5]),
    }
    qp = QuadraticProgram(np.eye(4), np.array([-1.0, 2, -4, -5]), **rows, lb=np.zeros(4), ub=np.array([9.0, 9, 9, 1]))
    found = Qpsolvers(solver).solve(qp, Control(tol=1e-8))
    assert [*found.z, *found.y, *found.z_box] == pytest.approx([0.5, 2.5, 0, -2, 0, 4], abs=1e-5)


@pytest.mark.parametrize("solver", ["piqp", "proxqp"])
def test_a_limit_is_claimed_as_one(solver):
    solution = solve_quietly(PLANT.problem, f"qpsolvers:{solver}", max_iter=2)
    assert (solution.status, solution.run.claim, solution.run.iterations) == ("iteration_limit", "iteration_limit", 2)


def test_a_solver_that_leaves_no_point_says_so():
    with pytest.raises(BackendError, match="no point"):
        solve(PLANT.problem, "qpsolvers:daqp", max_iter=2)


def test_a_loose_claim_of_success_is_not_certified():
    loose = Qpsolvers("piqp", options={"eps_abs": 0.1, "check_duality_gap": False})
    solution = solve_quietly(PLANT.problem, loose, polish=False)
    assert (solution.status, solution.run.claim) == ("inaccurate", "optimal")


def test_mistakes_are_named():
    with pytest.raises(InvalidProblemError, match="qpsolvers:piqp"):
        Qpsolvers("pipq")
    with pytest.raises(InvalidProblemError, match="Unknown option 'eps'"):
        Qpsolvers("piqp", options={"eps": 1})
    with limits(memory=2**17), pytest.raises(UnsupportedError, match="memory"):
        solve(Dual(PLANT.problem), "qpsolvers:proxqp")
