import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from cvxopt import matrix, solvers
from scipy import sparse

from svmqp import RBF, Dual, HardMargin, Linear, Primal, SoftMargin, solve
from svmqp.backends import Control, Cvxopt
from svmqp.backends.cvxopt.newton import Inequalities, TextbookNewton, plan
from tests.data import public

OPTIMA = json.loads((Path(__file__).parents[1] / "optima.json").read_text(encoding="utf-8"))
LARGE = {"a9a", "ijcnn1", "magic04", "skin_nonskin", "w8a", "phishing", "svmguide1", "svmguide1.scale", "w1a"}
forms = pytest.mark.parametrize("form", [Primal, Dual])


def data(n, d):
    X = np.random.default_rng(0).normal(size=(n, d))
    return X, np.arange(n) % 2


@forms
@pytest.mark.parametrize(
    "problem",
    [
        SoftMargin(*data(30, 4)),
        SoftMargin(*data(30, 4), loss="squared_hinge", intercept=False),
        SoftMargin(sparse.random_array((30, 9), density=0.3, rng=0), np.arange(30) % 2),
        SoftMargin(sparse.random_array((20, 90), density=0.1, rng=0), np.arange(20) % 2),
        HardMargin(*data(10, 30)),
        SoftMargin(*data(30, 4), kernel=RBF(0.5)),
    ],
    ids=["tall", "ridge", "tall sparse", "wide sparse", "wide hard", "kernel"],
)
def test_a_structured_step_is_the_textbook_step(problem, form):
    qp, rng = form(problem).qp, np.random.default_rng(1)
    rows, (system, _) = Inequalities(qp), plan(qp, structured=True)
    assert system is not TextbookNewton
    D, right = 10 ** rng.uniform(-3, 3, len(rows.h)), [rng.normal(size=len(part)) for part in (qp.q, qp.b, rows.h)]
    steps = []
    for newton in (system(qp, rows), TextbookNewton(qp, rows)):
        newton.factor(D)
        steps.append(np.concatenate(newton.solve(*right)))
    np.testing.assert_allclose(*steps, atol=1e-8 * np.abs(steps[1]).max())


def test_the_textbook_option_is_the_textbook_call_and_every_iterate_is_seen():
    qp, seen = Dual(SoftMargin(*data(30, 4), kernel=RBF(0.5))).qp, []
    options = {"abstol": 1e-7, "reltol": 1e-6, "feastol": 1e-7, "show_progress": False}
    G, h = np.vstack([-np.eye(30), np.eye(30)]), np.concatenate([-qp.lb, qp.ub])
    theirs = solvers.qp(*(matrix(np.array(part)) for part in (qp.P, qp.q, G, h, qp.A, qp.b)), options=options)
    before = dict(solvers.options)
    ours = Cvxopt(False, options).solve(qp, Control(observer=lambda x, z: seen.append(x.copy())))
    assert ours.iterations == theirs["iterations"] == len(seen) - 1
    np.testing.assert_allclose([ours.x, seen[-1]], [np.ravel(theirs["x"])] * 2, atol=1e-12)
    np.testing.assert_allclose(ours.y, np.ravel(theirs["y"]))
    assert solvers.options == before


@forms
def test_cvxopts_own_refinement_is_not_taken_for_iterates(form):
    qp = form(SoftMargin(*data(30, 4))).qp
    plain, refined = (Cvxopt(options={"refinement": count}).solve(qp, Control()) for count in (0, 2))
    assert refined.iterations == plain.iterations
    np.testing.assert_allclose(refined.x, plain.x, atol=1e-8)


@forms
@pytest.mark.parametrize("structured", [True, False])
def test_a_tiny_c_does_not_pass_on_its_absolute_gap(structured, form):
    problem = SoftMargin(*data(30, 4), C=1e-8)
    assert solve(form(problem), Cvxopt(structured), rescale=False).run.certificate.gap <= 1e-6


@forms
def test_a_qp_with_no_optimum_leaves_a_finite_point_and_no_claim(form):
    result = Cvxopt().solve(form(HardMargin(*data(30, 2))).qp, Control())
    assert result.claim != "optimal"
    assert np.isfinite(result.x).all()


@forms
def test_a_linear_problem_stays_within_its_estimate_of_memory(form):
    qp = form(SoftMargin(*data(20_000, 10))).qp
    tracemalloc.start()
    claim = Cvxopt().solve(qp, Control()).claim
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert claim == "optimal"
    assert peak <= 8 * plan(qp, structured=True)[1] <= 8 * 100 * 20_000


@forms
@pytest.mark.parametrize(
    "case",
    [case for case in OPTIMA if case["data"] not in LARGE or (case["data"], case["kernel"]) == ("magic04", "linear")],
    ids=lambda case: f"{case['data']}-{case['kernel']}",
)
def test_known_optima(case, form):
    kernel = RBF(case["gamma"]) if case["kernel"] == "rbf" else Linear()
    problem = SoftMargin(*public(case["data"], standardize=case["standardize"]), C=case["C"], kernel=kernel)
    assert case["dual"] * (1 - 1e-8) <= solve(form(problem), "cvxopt").objective <= case["primal"] * (1 + 1e-8)


def test_heart_scale_has_libsvms_published_support_vectors():
    solution = solve(SoftMargin(*public("heart_scale"), kernel=RBF(1 / 13)), "cvxopt")
    assert (len(solution.support), len(solution.partition.bound)) == (132, 107)
