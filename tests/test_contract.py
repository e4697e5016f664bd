"""Every problem on every backend and form, under Hypothesis, with one tolerance and no exceptions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from svmqp import Dual, NotSeparableError, Primal
from svmqp.dispatch import solve_quietly
from svmqp.qp import QPResult
from svmqp.testing import assert_agree, assert_kkt, strategies
from svmqp.testing.suite import suite
from tests.cases import case_of
from tests.judge import assert_witness

ROUTES = [(backend, form) for backend in ("cvxopt", "cvxpy", "scipy") for form in (Primal, Dual)] + [("native", Dual)]


def assert_contract(problem, backend, form, reference):
    """Polishing can solve a problem alone, so the route's own point is held to the contract too.

    Where the optimum is 0 a sound solver can miss a relative gap, and its bounds need only hold the optimum.
    """
    for polish in (True, False):
        solution = solve_quietly(form(problem), backend, polish=polish)
        assert solution.run.form == form.name and solution.run.backend.startswith(getattr(backend, "name", backend))
        if polish or reference.objective:
            assert solution.status == "optimal", solution
            assert_kkt(problem, solution)
            assert_agree(problem, reference, solution)
        else:
            assert solution.certificate.dual <= 0 <= solution.certificate.primal


@pytest.mark.parametrize("kind", strategies.KINDS)
@settings(max_examples=12)
@given(data=st.data())
def test_every_route_is_optimal_and_all_agree(kind, data):
    problem = data.draw(strategies.problems(kind) | strategies.degenerate(kind))
    reference = solve_quietly(problem, "cvxopt")
    for backend, form in ROUTES:
        assert_contract(problem, backend, form, reference)


class Zeros:
    name = "zeros"

    def rejects(self, qp):
        return None

    def solve(self, qp, control):
        return QPResult(np.zeros(len(qp.q)), z=np.zeros(len(qp.h)), claim="optimal")


@pytest.mark.parametrize("form", [Primal, Dual])
@pytest.mark.parametrize("spec", list(suite())[: len(strategies.KINDS)], ids=lambda spec: spec.kind)
def test_a_backend_of_zeros_breaks_the_contract(spec, form):
    problem = spec.build()
    with pytest.raises(AssertionError, match="inaccurate"):
        assert_contract(problem, Zeros(), form, solve_quietly(problem))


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
