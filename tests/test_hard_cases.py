"""The cases of hard.json, whose answers are proven, on each kind of backend and form, with polishing and without."""

import numpy as np
import pytest

from svmqp import BackendError, Dual, NotSeparableError, Primal
from svmqp.dispatch import solve_quietly
from tests.cases import HARD, problem_of, shuffled
from tests.judge import assert_witness

ROUTES = [(backend, form) for backend in ("auto", "cvxopt", "cvxpy", "scipy") for form in (Primal, Dual)]
ROUTES += [("auto", None), ("native", Dual), ("working-set:cvxopt", Dual)]
OWN_POINTS = [route for route in ROUTES if route[0] != "auto"]
# Rescaling cannot tame these, so a general solver may break down on them, if it says so.
EXTREME = {
    "scale_1e8",
    "mixed_feature_scales",
    "C_1e9_separable",
    "C_1e9_overlapping",
    "separable_by_a_hair",
    "rbf_tiny_gamma_hard",
}


def assert_expected(case, solution):
    expect = case["expect"]
    if case.get("may_be_inaccurate") and solution.status == "inaccurate":
        return
    assert solution.status == "optimal"
    assert solution.objective == pytest.approx(expect["objective"], rel=1e-8, abs=0)
    if "w" in expect:
        scale = np.linalg.norm(expect["w"]) or 1e-6 / np.ptp(case["X"])
        assert np.linalg.norm(solution.w - expect["w"]) <= 1e-6 * scale
    else:
        scores = solution.decision_function(case["X"]) - solution.b
        np.testing.assert_allclose(scores, expect["wphi"], atol=1e-6 * np.abs(expect["wphi"]).max())
    np.testing.assert_allclose(solution.b_interval, expect["b_interval"], rtol=1e-6, atol=1e-6)
    assert solution.b == pytest.approx(np.mean(expect["b_interval"]), rel=1e-6, abs=1e-6)
    assert solution.alpha_is_unique() == expect["unique"]
    if expect["unique"]:
        np.testing.assert_allclose(solution.alpha, expect["alpha"], rtol=1e-6)
        for name in ("zero", "free", "bound", "ignored"):
            assert getattr(solution.partition, name).tolist() == expect.get(name, [])


@pytest.mark.parametrize("shuffle", [False, True], ids=["as-written", "shuffled"])
@pytest.mark.parametrize(("backend", "form"), ROUTES)
@pytest.mark.parametrize("case", HARD, ids=lambda case: case["name"])
def test_the_answer_is_the_proven_one(case, backend, form, shuffle):
    case = shuffled(case, seed=1) if shuffle else case
    problem = problem_of(case)
    try:
        solution = solve_quietly(form(problem) if form else problem, backend)
    except NotSeparableError as error:
        assert case["expect"] == {"separable": False}
        assert_witness(case, error.witness)
    except BackendError:
        assert backend != "auto" and case["name"] in EXTREME
    else:
        assert_expected(case, solution)


@pytest.mark.parametrize(("backend", "form"), OWN_POINTS)
@pytest.mark.parametrize(
    "case", [case for case in HARD if "objective" in case["expect"]], ids=lambda case: case["name"]
)
def test_the_solvers_own_point_brackets_the_optimum(case, backend, form):
    try:
        solution = solve_quietly(form(problem_of(case)), backend, polish=False, time_limit=5)
    except BackendError:
        assert case["name"] in EXTREME
        return
    objective, bounds = case["expect"]["objective"], solution.certificate
    assert bounds.dual <= objective <= bounds.primal
    assert solution.status == "optimal" or case["name"] in EXTREME
