from dataclasses import replace

import numpy as np
import pytest

import svmqp
from svmqp.backends import Control, get_backend
from svmqp.study import Command, CompetitorControl
from svmqp.testing import check_backend, check_competitor
from tests.study import rivals
from tests.study.rivals import coordinate_descent


@pytest.mark.parametrize("name", ["sklearn", "liblinear"])
def test_the_peers_conform(name):
    check_competitor(name)


@rivals.needs_libsvm
def test_a_command_conforms():
    check_competitor(Command(["svm-train", "-g", "{gamma}", "-c", "{C}", "-e", "{tol}", "{data}", "{model}"]))


def wrong_sign(problem, control):
    return replace(answer := coordinate_descent(problem, control), w=-(answer.alpha * problem.signs) @ problem.X)


@pytest.mark.parametrize("fault", [wrong_sign, rivals.lies, rivals.gives_nan, rivals.raises])
def test_a_broken_competitor_fails_on_a_small_problem_that_can_be_pasted(fault):
    with pytest.raises(AssertionError, match=f"'{fault.__name__}' fails") as caught:
        check_competitor(fault)
    assert eval(str(caught.value).split("Smallest case: ")[1], vars(svmqp)).X.shape[0] <= 4


def test_refusing_everything_is_no_pass_and_a_backend_is_no_competitor():
    def refuses(problem, control):
        raise svmqp.UnsupportedError("no")

    with pytest.raises(AssertionError, match="rejects every"):
        check_competitor(refuses)
    with pytest.raises(svmqp.InvalidProblemError, match="check_backend"):
        check_competitor("cvxopt")


def without(setting, counts=True):
    def solver(problem, control):
        kept = {"tol": control.tol, "max_iter": control.max_iter, "start": control.start, setting: None}
        answer = coordinate_descent(problem, CompetitorControl(**kept))
        return answer if counts else replace(answer, iterations=None)

    return solver


@pytest.mark.parametrize("counts", [True, False])
@pytest.mark.parametrize("setting", ["max_iter", "start"])
def test_a_competitor_that_ignores_what_it_says_it_takes_fails(setting, counts):
    solver = without(setting, counts)
    check_competitor(solver, tol=1e-2)
    setattr(solver, f"takes_{setting}", True)
    with pytest.raises(AssertionError, match=setting):
        check_competitor(solver, tol=1e-2)


@pytest.mark.parametrize("setting", ["max_iter", "start"])
def test_a_backend_that_ignores_what_it_says_it_takes_fails(setting):
    class Deaf:
        name, rejects = "deaf", get_backend("native").rejects

        def solve(self, qp, control):
            return get_backend("native").solve(qp, Control(tol=control.tol))

    with pytest.raises(AssertionError, match=setting):
        check_backend(Deaf(), **{setting: True})


def test_a_backend_that_a_start_leads_astray_fails():
    class Astray:
        name, rejects, takes_start = "astray", get_backend("native").rejects, True

        def solve(self, qp, control):
            result = get_backend("native").solve(qp, control)
            return result if control.start is None else replace(result, x=np.zeros(len(qp.q)))

    with pytest.raises(AssertionError, match="Started from the optimum"):
        check_backend(Astray())
