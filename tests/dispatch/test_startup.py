"""A process starts on NumPy, and changes to the compiled batch once it has done enough work."""

import numpy as np
import pytest

from svmqp import RBF, Linear, SoftMargin, solve, verify
from svmqp.dispatch import driver
from svmqp.dispatch.startup import FEW_DUALS, LARGEST_ON_NUMPY, TERMS_ON_NUMPY, Startup
from svmqp.solvers import linear, selection
from tests.trust.support import moons, python


def test_small_fits_load_no_compiler_until_they_add_up():
    run = python("""
        import sys
        from sklearn.datasets import load_iris, make_moons
        from svmqp.estimators import SVC, SVR

        X, y = make_moons(270, noise=0.3, random_state=0)
        SVC().fit(X, y).predict(X), SVC(kernel="linear").fit(*load_iris(return_X_y=True)), SVR().fit(X[:200], y[:200])
        print("numba" in sys.modules)
        for _ in range(4):
            SVC().fit(X, y)
        print("svmqp.dispatch.batch_loop" in sys.modules)
    """)
    assert run.stdout.split() == ["False", "True"], run.stderr


@pytest.mark.parametrize("kernel", [Linear(), RBF(2.0)], ids=repr)
def test_a_first_fit_is_certified_by_pivoting_alone(kernel, monkeypatch):
    monkeypatch.setattr(driver, "startup", Startup())
    for owner, name in ((selection, "_kernel"), (linear, "solve_linear"), (driver.BatchSolver, "solve")):
        monkeypatch.setattr(owner, name, lambda *_: pytest.fail("it took compiled code"))
    problem = SoftMargin(*moons(300), C=10, kernel=kernel)
    solution = solve(problem)
    assert solution.run.certificate.gap < 1e-6 and verify(problem, solution).holds


def test_a_first_large_fit_compiles_for_one_route_only():
    first, large = Startup(), np.array([LARGEST_ON_NUMPY + 1])
    assert not first.is_due(large, None) and not first.is_on_numpy(large)
    assert first.is_due(large, None)
    assert Startup().is_due(np.full(FEW_DUALS + 1, 4), None)


def test_no_fit_under_a_time_limit_waits_for_the_batch():
    process, many = Startup(), np.full(TERMS_ON_NUMPY, 4)
    assert not process.is_due(many, 5.0) and not process.is_due(many, 5.0)
    process.skip()
    assert process.is_due(many, 5.0)
