"""A process starts on NumPy, and changes to the compiled batch once it has done enough work."""

import numpy as np
import pytest

from svmqp import RBF, Linear, SoftMargin, solve, verify
from svmqp.compiling import compiled, is_on_disk
from svmqp.dispatch import batch_loop, driver, startup
from svmqp.dispatch.startup import DUALS_TO_COMPILE, LARGEST_ON_NUMPY, Startup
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
        for _ in range(5):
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


@pytest.mark.parametrize("on_disk", [False, True])
def test_neither_a_first_large_fit_nor_a_time_limit_waits_for_the_batch_to_compile(on_disk, monkeypatch):
    monkeypatch.setattr(startup, "_is_batch_on_disk", lambda: on_disk)
    process, large = Startup(), np.array([LARGEST_ON_NUMPY + 1])
    assert not process.is_due(np.array([100]), None)
    assert process.is_due(large, None) == on_disk and not process.is_on_numpy(large)
    assert process.is_due(large, 5.0) == on_disk
    assert process.is_due(large, None)
    assert Startup().is_due(np.full(DUALS_TO_COMPILE + 1, 4), None)


def test_what_has_been_compiled_is_found_on_disk():
    solve(SoftMargin(*moons(30)))
    assert is_on_disk(batch_loop.solve_duals) and not is_on_disk(compiled()(lambda: 0))
