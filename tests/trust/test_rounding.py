"""The bounds hold through long sums and underflow."""

import json
from fractions import Fraction

import numpy as np
import pytest
from flint import arb, ctx
from scipy import sparse

from svmqp import RBF, Laplacian, Linear, NuMargin, OneClass, Polynomial, Precomputed, SoftMargin, solve, verify
from svmqp.deadline import NEVER
from svmqp.verification.checker.balls import Points
from tests.trust.allowances import CASES, RECORD, sizes
from tests.trust.support import UNCERTIFIED_IS_FINE, moons, optimal, rational

pytestmark = UNCERTIFIED_IS_FINE


@pytest.mark.parametrize("claim", ["the bounds hold the optimum", "crossed bounds are not a gap of 0"])
def test_the_certificate_survives_a_long_sum(claim):
    for n, weight in ((10**4, 0.7), (10**5, 1 / 3)):
        solution = solve(OneClass(np.ones((n, 1)), nu=1.0, weights=np.full(n, weight)))
        bounds = solution.certificate
        if claim == "the bounds hold the optimum":
            assert bounds.dual <= -((n * Fraction(weight)) ** 2) / 2 <= bounds.primal
        else:
            assert bounds.dual <= bounds.primal or (solution.status != "optimal" and bounds.gap != 0)


def test_an_underflow_does_not_prove_that_w_is_zero():
    X, y = [[-2], [-1], [1], [2]], [-1, -1, 1, 1]
    solution = solve(NuMargin(X, y, weights=np.full(4, 1e-170)))  # the optimum is −2e-340
    assert solution.status == "inaccurate" and solution.certificate.dual < 0


@pytest.mark.parametrize("kernel", [Linear(), Polynomial(2, 1, 0), RBF(1), Precomputed()], ids=repr)
@pytest.mark.parametrize(("scale", "weight"), [(1e-170, 1), (1, 1e-170), (1e-90, 1e-90)])
def test_an_underflow_is_not_an_optimum_of_zero(scale, weight, kernel):
    X = scale * np.array([[1.0], [2], [3], [4]])
    if kernel == Precomputed():
        X = (X / scale) @ X.T
    for make in (lambda **more: NuMargin(X, [0, 0, 1, 1], **more), lambda **more: OneClass(X, **more)):
        solution = optimal(lambda make=make: solve(make(kernel=kernel, weights=np.full(4, weight))))
        assert solution is None or solution.objective < 0


@pytest.mark.parametrize("n", [50, 5000])
def test_the_allowance_covers_a_sum_whose_roundings_all_fall_one_way(n):
    """Distinct rows whose equal first features add up with one sign."""
    X = np.column_stack([np.full(n, 0.1), np.arange(n) * 1e-30])
    bounds = solve(OneClass(X, nu=1.0, weights=np.full(n, 0.7))).certificate
    w = Fraction(0.7) * rational(X).sum(axis=0)
    assert bounds.dual <= -(w @ w) / 2 <= bounds.primal and bounds.gap < 1e-10


@pytest.mark.parametrize("kernel", [RBF(0.05), RBF(1e-9), Laplacian(0.05), Polynomial(3, 0.05, 1)], ids=repr)
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n", [40, 520])
def test_every_score_is_within_its_bound(n, layout, kernel):
    rng = np.random.default_rng(0)
    X = rng.uniform(2, 4, size=(n, 60)) * (rng.random((n, 60)) < 0.4)
    workspace, coef = OneClass(layout(X), kernel=kernel)._workspace, rng.random(n)
    scores, error, _ = workspace.gram(False).matvec_with_bound(coef)
    finer, finer_error = workspace.extended_scores(workspace.gram(False), np.arange(5), coef, NEVER)
    points = Points(
        type(kernel).__name__.lower(),
        sparse.csr_array(X),
        kernel.gamma,
        getattr(kernel, "degree", 1),
        getattr(kernel, "coef0", 0.0),
    )
    with ctx.workprec(200):
        for i, true in enumerate(points.scores(range(5), dict(enumerate(map(arb, coef))))):
            assert abs(true - scores[i]) < error[i] < 1e-10 * max(scores[i], coef.sum())
            assert abs(true - float(finer[i]) - float(finer[i] - float(finer[i]))) < finer_error[i]


@pytest.mark.skipif(np.finfo(np.longdouble).eps == np.finfo(float).eps, reason="this machine has no extended precision")
def test_extended_precision_certifies_what_the_worst_case_of_float64_cannot():
    X, y = moons(300)
    problem = SoftMargin(X, y, C=1e7, kernel=RBF(1))
    solution = solve(problem)
    assert solution.status == "optimal" and verify(problem, solution).holds
    assert solve(problem, tol=1e-2).certificate.gap > 1e-6


@pytest.mark.parametrize("case", CASES)
def test_no_allowance_changes_unnoticed(case):
    """A worst case is too rare for a drawn problem to reach, so a bound that lacks a part would pass the referee."""
    assert sizes(case) == pytest.approx(json.loads(RECORD.read_text())[case], rel=1e-3, abs=0)
