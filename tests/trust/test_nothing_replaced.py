"""What a user changes is honoured or refused."""

import dataclasses
import pickle
from contextlib import suppress

import numpy as np
import pytest
from scipy import sparse

from svmqp import (
    RBF,
    Dual,
    Laplacian,
    Linear,
    Polynomial,
    Primal,
    SoftMargin,
    UnsupportedError,
    certify,
    solve,
    solve_path,
)
from tests.trust.support import SEALED, UNCERTIFIED_IS_FINE, moons, optimal

pytestmark = UNCERTIFIED_IS_FINE


def test_a_subclass_of_rbf_is_solved_with_its_own_values():
    X, y = moons(600)
    with suppress(*SEALED):

        class Doubled(RBF):
            def __call__(self, A, B):
                return 2 * RBF(self.gamma)(A, B)

        if solution := optimal(lambda: solve(SoftMargin(X, y, kernel=Doubled(1.0)))):
            assert solution.objective == pytest.approx(solve(SoftMargin(X, y, C=2, kernel=RBF(1))).objective / 2, 1e-5)


def test_a_subclass_of_a_kernel_is_checked_for_semidefiniteness():
    with suppress(*SEALED):

        class Negated(Laplacian):
            def __call__(self, A, B):
                return -Laplacian(self.gamma)(A, B)

        assert not optimal(lambda: solve(SoftMargin(*moons(20), kernel=Negated(1.0))))


def test_an_edited_qp_is_honoured_or_refused():
    dual = Dual(SoftMargin(*moons(20)))
    with suppress(*SEALED):
        dual.qp = dataclasses.replace(dual.qp, ub=np.full(20, 0.01))
        kept = dual.qp.ub.max() == 0.01
        if kept and (solution := optimal(lambda: solve(dual, "cvxpy:clarabel"))):
            assert solution.alpha.max() <= 0.01 + 1e-6


def test_a_subclass_of_primal_is_honoured_or_refused():
    with suppress(*SEALED):

        class NonNegative(Primal):
            @property
            def qp(self):
                qp = Primal(self.problem).qp
                return dataclasses.replace(qp, lb=np.concatenate([np.zeros(2), qp.lb[2:]]))

        if solution := optimal(lambda: solve(NonNegative(SoftMargin(*moons(20))), "cvxpy:clarabel")):
            assert solution.w.min() >= -1e-6


@pytest.mark.parametrize("call", [solve, lambda form: solve_path(form, [1]), lambda form: certify(form, w=[1, 1])])
def test_every_entry_refuses_a_qp_of_its_own(call):
    dual = Dual(SoftMargin(*moons(20)))
    dual.qp = dataclasses.replace(dual.qp, ub=np.full(20, 0.01))
    for form in (dual, pickle.loads(pickle.dumps(dual))):
        with pytest.raises(UnsupportedError, match="QP of its own"):
            call(form)


def test_a_formulation_that_changes_nothing_is_solved():
    class Named(Dual):
        pass

    form = Named(SoftMargin(*moons(20)))
    assert len(form.qp.q) == 20 and solve(form).status == "optimal"


def test_a_qp_and_a_problem_cannot_be_edited_in_place():
    X, y = moons(20)
    problem = SoftMargin(sparse.csr_array(X * (X > 1)), y)
    primal, dual = Primal(problem).qp, Dual(problem).qp
    for values in (problem.X.data, primal.G.features.data, primal.P.array.data, dual.P.factor.data):
        with pytest.raises(ValueError, match="read-only"):
            values[0] = 7
    with pytest.raises(dataclasses.FrozenInstanceError):
        dual.P.scale = 2


@pytest.mark.parametrize("base", [Linear(), Polynomial(2), Laplacian(1.0)], ids=repr)
def test_a_subclass_of_any_kernel_fits_and_predicts_with_its_own_values(base):
    class Shifted(type(base)):
        def __call__(self, A, B):
            return base(A + 1, B + 1)

    X, y = moons(40)
    ours = solve(SoftMargin(X, y, kernel=Shifted(*dataclasses.astuple(base)[:3]), intercept=False))
    expected = solve(SoftMargin(X + 1, y, kernel=base, intercept=False))
    np.testing.assert_allclose(ours.decision_function(X), expected.decision_values, atol=1e-7)
