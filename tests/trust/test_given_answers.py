"""`certify` grades the answer that it was given."""

import re
from fractions import Fraction

import numpy as np
import pytest

from svmqp import HardMargin, NotCertifiedWarning, NuMargin, SoftMargin, certify, solve, verify
from tests.referee import assert_refereed
from tests.trust.support import UNCERTIFIED_IS_FINE, optimal, rational

pytestmark = UNCERTIFIED_IS_FINE


def test_the_model_that_is_graded_is_the_one_that_was_given():
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(8, 2)), np.resize([1, -1], 8)
    X[:, 0] += y
    X[:, 1] = 1.7e9 + rng.uniform(0, 10, 8).round()
    problem = SoftMargin(X, y)
    best = solve(problem)
    for units in range(4):  # of the last place, in the largest coefficient inside the box
        coef = np.array(best.dual_coef)
        row = best.partition.free[np.abs(coef[best.partition.free]).argmax()]
        coef[row] += units * np.spacing(coef[row])
        if optimal(lambda coef=coef: certify(problem, dual_coef=coef, b=best.b)):
            w = rational(coef) @ rational(X)
            value = w @ w / 2 + np.maximum(1 - y * (rational(X) @ w + Fraction(best.b)), 0).sum()
            assert float(value) == pytest.approx(best.objective, rel=1e-5)


def test_every_b_in_the_interval_keeps_a_hard_margin():
    X, y = np.array([[-1.0], [1.0]]), np.array([-1, 1])
    audit = certify(HardMargin(X, y), alpha=[1, 1])
    for b in audit.b_interval:
        assert (y * (X @ audit.w + b)).min() >= 1 - 1e-9


def test_the_warning_is_about_the_given_answer_and_not_about_a_solver():
    with pytest.warns(NotCertifiedWarning) as caught:
        certify(SoftMargin([[-1], [1]], [-1, 1]), w=[1], b=0.5)
    assert not re.search("polishing on|standardi[sz]e|after supplied", str(caught[0].message))


def test_a_model_is_not_enlarged_to_make_it_pass():
    """At this C, margins that are short by 1e-14 cost a hundredth of the objective."""
    problem = SoftMargin([[-1], [1]], [-1, 1], C=1e12)
    audit = certify(problem, w=[1 - 1e-14], b=0)
    assert audit.status == "inaccurate" and audit.w.tolist() == [1 - 1e-14]
    assert audit.certificate.primal >= 0.5 + 2e12 * 0.99e-14


def test_an_exact_model_passes_at_a_large_c():
    assert certify(SoftMargin([[-1], [1]], [-1, 1], C=1e9), w=[1], b=0).status == "optimal"


@pytest.mark.parametrize("factor", [0.999, 1.001])
def test_the_coefficients_of_a_hard_margin_are_not_rescaled(factor):
    audit = certify(HardMargin([[-1], [1]], [-1, 1]), dual_coef=[-factor / 2, factor / 2], tol=1e-5)
    assert audit.status == "inaccurate" and audit.w == pytest.approx([factor])


@pytest.mark.parametrize("size", [1e-79, 3e-80, 1e-80, 3e-81])
def test_a_given_nu_margin_whose_rho_squared_underflows_keeps_its_bound(size):
    problem = NuMargin(size * np.array([[-3.0], [-1.1], [1.3], [2.0]]), [0, 0, 1, 1], nu=0.5)
    solution = solve(problem)
    audit = certify(problem, w=solution.w * (1 - 1e-9), b=solution.b)
    assert solution.rho**2 < 1e-308
    assert_refereed(audit, verify(problem, audit))
    assert audit.status == "optimal"
