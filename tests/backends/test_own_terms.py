"""The backends that look for structure in a QP, on duals that no built-in problem has."""

import numpy as np
import pytest

from svmqp import RBF, Dual, DualProblem, Linear, Primal, Problem, solve
from svmqp.backends import Libsvm
from svmqp.backends.adapter import is_margin_primal, is_tall_dual

X = np.random.default_rng(0).normal(size=(24, 3))
up, first = np.arange(24) % 2 == 0, np.arange(24) < 10
C_SVC = {"linear": np.where(up, -1, 1), "low": np.where(up, 0, -1), "high": np.where(up, 1, 0), "totals": [0]}


def unbounded(where):
    return {"low": np.where(where & ~up, -np.inf, C_SVC["low"]), "high": np.where(where & up, np.inf, C_SVC["high"])}


# How each dual differs from C-SVC's, and whether its primal has one ξ for each row.
CHANGES = {
    "two-sided": ({"low": -0.5, "high": 1}, True),
    "some two-sided": ({"low": np.where(first, -1, C_SVC["low"])}, True),
    "no bounds": ({"low": -np.inf, "high": np.inf, "ridge": 1}, True),
    "squares first": (unbounded(first) | {"ridge": first}, True),
    "squares last": (unbounded(~first) | {"ridge": ~first}, False),
    "ridge and bounds": ({"ridge": first}, False),
    "some in no equality": ({"group": np.where(first, -1, 0)}, True),
    "three equalities": ({"group": np.arange(24) % 3, "totals": [0, 0.5, -0.5]}, True),
}


class Terms(Problem):
    def __init__(self, changes, kernel):
        super().__init__(X, kernel, stated=DualProblem(np.arange(24), **C_SVC | changes))

    def dual(self):
        return self.stated


def test_libsvm_takes_the_dual_that_the_others_are_changed_from():
    assert solve(Terms({}, Linear()), "libsvm").status == "optimal"


@pytest.mark.parametrize("name", CHANGES)
def test_libsvm_refuses_them(name):
    assert Libsvm().rejects(Dual(Terms(CHANGES[name][0], Linear())).qp)


@pytest.mark.parametrize("name", CHANGES)
def test_their_structure_is_seen(name):
    changes, has_margin_rows = CHANGES[name]
    problem = Terms(changes, Linear())
    assert is_tall_dual(Dual(problem).qp) and is_margin_primal(Primal(problem).qp) == has_margin_rows


@pytest.mark.parametrize("backend", ["cvxopt", "scipy"])
@pytest.mark.parametrize("form", [Primal, Dual])
@pytest.mark.parametrize("kernel", [Linear(), RBF(0.5)], ids=repr)
@pytest.mark.parametrize("name", CHANGES)
def test_the_structured_solvers_reach_the_optimum_unpolished(name, kernel, form, backend):
    assert solve(form(Terms(CHANGES[name][0], kernel)), backend, polish=False).status == "optimal"
