"""Holds a solve against the exact optimum."""

import math
from fractions import Fraction

import numpy as np
from hypothesis import strategies as st

from svmqp import HardMargin, NotSeparableError
from svmqp.arrays import EPS
from svmqp.dispatch import solve_quietly
from svmqp.kernels.functions import Radial
from svmqp.postprocess.proofs.exactness import TIE
from svmqp.testing import assert_kkt, strategies
from svmqp.testing.answers import Examined, require
from tests.cases import case_of
from tests.oracle import exact, gram, optimum

TOL = 1e-6
# Hulls this close, as a share of the longest ‖φ(x)‖, meet to rounding: scaling by 1e-6 parts collinear rows as far.
TOUCHING = 16 * EPS


def examples(max_rows):
    """Small integer problems of every kind. Half are scaled or shifted, and some hard margins do not exist."""
    tame, scaled = strategies.problems("soft_margin", max_rows=max_rows), strategies.badly_scaled(max_rows=max_rows)
    any_labels = tame | strategies.badly_scaled("soft_margin", max_rows=max_rows)
    hard = any_labels.map(lambda p: HardMargin(p.X, p.y, kernel=p.kernel, intercept=p.intercept))
    plain = strategies.problems(max_rows=max_rows) | strategies.degenerate(max_rows=max_rows)
    return st.sampled_from([plain, scaled, plain, scaled, hard]).flatmap(lambda family: family)


def judge(problem, backend="auto", form=None, **options):
    """The status of a solve, or "not_separable". Raises AssertionError if anything that it says is false."""
    case = case_of(problem)
    truth = optimum(case)
    try:
        solution = solve_quietly(form(problem) if form else problem, backend, tol=TOL, **options)
    except NotSeparableError as error:
        assert_witness(case, error.witness)
        assert truth is None or not isinstance(problem.kernel, Radial), "distinct rows were called not separable"
        return "not_separable"
    assert_truthful(problem, solution, truth)
    return str(solution.status)


def assert_truthful(problem, solution, truth):
    bounds = solution.certificate
    if truth is None:
        assert solution.status != "optimal" and bounds.primal == math.inf, "a hard margin that does not exist"
        return
    slop = Fraction(isinstance(problem.kernel, Radial), 10**30)  # of the oracle's exp
    assert bounds.dual <= truth.objective + slop, f"the lower bound is above the optimum {float(truth.objective)!r}"
    assert bounds.primal >= truth.objective - slop, f"the upper bound is below the optimum {float(truth.objective)!r}"
    assert (solution.status == "optimal") == (bounds.gap <= TOL)
    if solution.status == "optimal":
        assert bounds.dual - slop <= solution.objective <= bounds.primal + slop
        answer = Examined.of(problem, solution, TOL)
        require(np.abs(answer.scores - truth.scores.astype(float)), answer.reach, "w·φ(x) is not the optimum's")
        assert_kkt(problem, solution)
    if solution.partition.exact and solution.alpha_is_unique():
        assert_classes(solution, truth)


def assert_classes(solution, truth):
    """A row in another class than the optimum's must be a tie: its α is that near the bound that it is not on."""
    alpha, parts = truth.alpha.astype(float), solution.partition
    caps = solution.alpha + solution.beta
    held = np.r_[parts.zero, parts.bound]
    assert (np.abs(alpha - solution.alpha)[held] <= TIE * alpha.max()).all(), f"the optimal α is {alpha}"
    assert (alpha[parts.free] > 0).all(), f"the optimal α is {alpha}"
    assert not solution.beta.any() or (alpha < caps)[parts.free].all(), f"the optimal α is {alpha}"


def assert_witness(case, witness):
    weights, y = exact(witness.weights), exact(case["y"])
    classes = [y > 0, y < 0] if case.get("intercept", True) else [y != 0]
    assert min(weights) >= 0
    for rows in classes:
        assert abs(weights[rows].sum() - 1) <= TOUCHING
        weights[rows] /= weights[rows].sum()
    K = gram(exact(case["X"]), case["kernel"])
    allowed = TOUCHING * math.sqrt(K.diagonal().max())
    distance = math.sqrt(max((weights * y) @ K @ (weights * y), 0))
    assert max(distance, witness.distance) <= allowed, f"the witness is {distance:g} from the other hull"
