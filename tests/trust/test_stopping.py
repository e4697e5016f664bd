"""Limits and Ctrl-C stop a fit."""

import os
import signal
import subprocess
import sys
import textwrap
import time
import warnings
from contextlib import suppress

import numpy as np
import pytest

from svmqp import RBF, InvalidProblemError, NotCertifiedWarning, SoftMargin, SvmqpError, solve
from svmqp.estimators import SVC
from svmqp.io import load_model, save_model
from tests.trust.support import UNCERTIFIED_IS_FINE, moons

pytestmark = UNCERTIFIED_IS_FINE


def test_time_limit_holds_with_many_classes():
    X = np.random.default_rng(0).normal(size=(300, 2))
    SVC().fit(X[:6], np.arange(6) // 2)
    began = time.perf_counter()
    with suppress(SvmqpError):
        SVC(time_limit=1).fit(X, np.arange(300) // 2)
    assert time.perf_counter() - began < 6


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
@pytest.mark.parametrize("backend", ["cvxpy:osqp", "cvxpy:scs"])
def test_ctrl_c_raises_keyboard_interrupt(backend):
    code = f"""
        import sys
        from sklearn.datasets import load_breast_cancer
        from svmqp import SoftMargin, solve
        solve(SoftMargin([[0], [1]], [0, 1]), {backend!r})
        problem = SoftMargin(*load_breast_cancer(return_X_y=True), C=1e6)
        try:
            print("ready", flush=True)
            solve(problem, {backend!r}, tol=1e-13, max_iter=10**9, time_limit=15)
        except KeyboardInterrupt:
            sys.exit(130)
    """
    command = [sys.executable, "-c", textwrap.dedent(code)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as child:
        while (line := child.stdout.readline()) and line != "ready\n":
            pass
        time.sleep(1.5)
        if line and child.poll() == 0:
            pytest.skip("the solve ended before the signal")
        child.send_signal(signal.SIGINT)
        output = child.communicate()[0]
    assert child.returncode == 130, output[-300:]


@pytest.mark.parametrize("backend", ["cvxpy:clarabel", "scipy:slsqp"])
def test_a_huge_max_iter_means_no_limit(backend):
    with suppress(InvalidProblemError):
        assert solve(SoftMargin(*moons(20), kernel=RBF(1)), backend, max_iter=10**20).status == "optimal"


def test_pairs_that_the_time_limit_leaves_say_that_no_solver_had_them(tmp_path):
    X = np.random.default_rng(0).normal(size=(200, 2))
    with pytest.warns(NotCertifiedWarning, match="time_limit"):
        model = SVC(time_limit=0).fit(X, np.arange(200) // 2)
    last = model.solutions_[-1]
    assert (len(model.solutions_), last.status, last.run.backend) == (4950, "time_limit", "no solver")
    assert last.classes.tolist() == [98, 99] and "no solver" in last.summary()
    save_model(model, tmp_path / "late.svmqp")
    np.testing.assert_array_equal(load_model(tmp_path / "late.svmqp").predict(X), model.predict(X))


def test_half_a_million_pairs_that_get_no_turn_cost_next_to_nothing():
    with warnings.catch_warnings(action="ignore"):
        model = SVC(time_limit=0).fit(np.arange(2000)[:, None], np.arange(2000) // 2)
    verdicts = model.predictor_.certificates
    assert len(verdicts) == 499_500 and len(set(map(id, verdicts))) < 5000
    assert verdicts[-1].status == "time_limit" and verdicts[-1].backend == "no solver"


@pytest.mark.parametrize("backend", ["native", "cvxopt", "cvxpy:osqp", "cvxpy:scs", "cvxpy:highs", "scipy", "libsvm"])
def test_huge_limits_are_no_limits(backend):
    assert solve(SoftMargin(*moons(20), kernel=RBF(1)), backend, max_iter=10**30, time_limit=1e300).status == "optimal"
