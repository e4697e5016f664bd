"""Every problem on every backend and form, under Hypothesis, with one tolerance and no exceptions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from svmqp import Dual, NotSeparableError, Primal
from svmqp.dispatch import solve_quietly
from svmqp.testing import assert_agree, assert_kkt, strategies
from tests.cases import case_of
from tests.judge import assert_witness

ROUTES = [(backend, form) for backend in ("cvxopt", "cvxpy", "scipy") for form in (Primal, Dual)] + [("native", Dual)]


@pytest.mark.parametrize("kind", strategies.KINDS)
@settings(max_examples=20)
@given(data=st.data())
def test_every_route_is_optimal_and_all_agree(kind, data):
    problem = data.draw(strategies.problems(kind) | strategies.degenerate(kind))
    solutions = [solve_quietly(form(problem), backend) for backend, form in ROUTES]
    for (backend, form), solution in zip(ROUTES, solutions, strict=True):
        assert (solution.status, solution.run.form) == ("optimal", form.__name__.lower()), solution
        assert solution.run.backend.startswith(backend)
        assert_kkt(problem, solution)
        assert_agree(problem, solutions[0], solution)


@settings(max_examples=20)
@given(strategies.overlapping(hard=True))
def test_every_route_finds_the_witness_of_an_overlap(problem):
    for backend, form in ROUTES:
        with pytest.raises(NotSeparableError) as caught:
            solve_quietly(form(problem), backend)
        assert_witness(case_of(problem), caught.value.witness)


@pytest.mark.parametrize("kind", ["nu_margin", "nu_regression", "one_class"])
@settings(max_examples=40)
@given(data=st.data())
def test_nu_lies_between_the_shares_of_bound_rows_and_of_support_vectors(kind, data):
    problem = data.draw(strategies.problems(kind, max_rows=20))
    solution = solve_quietly(problem)
    shares, rounding = problem.weights / problem.weights.sum(), 1e-12
    errors = np.flatnonzero(solution.slack > 1e-9)
    assert set(errors) <= set(solution.partition.bound)
    assert shares[solution.partition.bound].sum() <= problem.nu + rounding
    if kind != "nu_regression" or solution.epsilon > 1e-9:  # a tube of no width need not spend all of nu
        assert shares[solution.support].sum() >= problem.nu - rounding
