"""Scores svmqp and three peers on the hard cases of tests/hard.json.

An answer is right if its decision values on the training rows are within 0.1% of an optimal model's, or if it says
that a hard margin does not exist when it does not. A wrong answer comes with a warning if the tool raises, warns or
reports anything but success. A run has hung after 5 seconds.
"""

import math
import multiprocessing
import warnings
from collections import Counter

import cvxopt
import cvxpy
import numpy as np
from sklearn.svm import SVC

import svmqp
from benchmarks.pages import table
from tests.cases import HARD, problem_of

SECONDS = 5
ACCURACY = 1e-3  # LIBSVM's default tolerance on a decision value
VERDICTS = ("right", "wrong with a warning", "silently wrong", "hung", "cannot state it")

# A tool maps a case to its decision values, or to None for "not separable", and to whether it reported success.


def by_svmqp(case):
    try:
        solution = svmqp.solve(problem_of(case))
    except svmqp.NotSeparableError:
        return None, True
    return solution.decision_function(case["X"]), solution.status == "optimal"


def by_svc(case):
    if not case.get("intercept", True):
        raise NotImplementedError
    settings = dict(case["kernel"])
    model = SVC(kernel=settings.pop("name"), C=case["C"] or math.inf, tol=1e-9, **settings)
    model.fit(case["X"], case["y"], sample_weight=case.get("weights"))
    return model.decision_function(case["X"]), model.fit_status_ == 0


def textbook(case):
    """Q, the labels, the upper bounds and whether there is an intercept."""
    problem = problem_of(case)
    y = problem.signs
    return np.outer(y, y) * problem.kernel(problem.X, problem.X), y, problem.C * problem.weights, problem.intercept


def by_cvxopt(case):
    Q, y, upper, intercept = textbook(case)
    n, capped = len(y), np.isfinite(upper)
    parts = [Q, -np.ones(n), np.vstack([-np.eye(n), np.eye(n)[capped]]), np.r_[np.zeros(n), upper[capped]]]
    parts += [y[None], np.zeros(1)] * intercept
    result = cvxopt.solvers.qp(*map(cvxopt.matrix, parts), options={"show_progress": False})
    return y * (Q @ np.ravel(result["x"])) + sum(result["y"]), result["status"] == "optimal"


def by_cvxpy(case):
    Q, y, upper, intercept = textbook(case)
    alpha = cvxpy.Variable(len(y))
    constraints = [y @ alpha == 0] * intercept + [alpha >= 0] + [alpha <= upper] * (case["C"] is not None)
    dual = cvxpy.Problem(cvxpy.Minimize(cvxpy.quad_form(alpha, Q, assume_PSD=True) / 2 - cvxpy.sum(alpha)), constraints)
    dual.solve()
    if dual.status in ("unbounded", "unbounded_inaccurate"):
        return None, dual.status == "unbounded"
    return y * (Q @ alpha.value) + (constraints[0].dual_value if intercept else 0), dual.status == "optimal"


TOOLS = {"svmqp": by_svmqp, "`SVC(tol=1e-9)`": by_svc, "cvxopt, textbook dual": by_cvxopt, "cvxpy's default": by_cvxpy}


def is_right(case, decisions):
    expect = case["expect"]
    if decisions is None or "objective" not in expect:
        return decisions is None and "objective" not in expect
    scores = np.array(expect["wphi"] if "wphi" in expect else np.array(case["X"]) @ expect["w"])
    best = scores + np.clip(np.mean(decisions - scores), *expect["b_interval"])
    return bool(np.abs(decisions - best).max() <= ACCURACY * max(1.0, np.abs(best).max()))


def grade(tool, case):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            decisions, success = tool(case)
        except NotImplementedError:
            return "cannot state it"
        except Exception:
            return "wrong with a warning"
    if is_right(case, decisions):
        return "right"
    return "silently wrong" if success and not caught else "wrong with a warning"


def score(tool):
    """A verdict for each case. The worker is warmed up off the clock, and replaced after a hang."""
    verdicts = {}
    while len(verdicts) < len(HARD):
        with multiprocessing.Pool(1) as pool:
            pool.apply(grade, (tool, HARD[0]))
            for case in HARD[len(verdicts) :]:
                try:
                    verdicts[case["name"]] = pool.apply_async(grade, (tool, case)).get(SECONDS)
                except multiprocessing.TimeoutError:
                    verdicts[case["name"]] = "hung"
                    break
    return verdicts


@table(f"{len(HARD)} cases", *VERDICTS)
def hard_cases():
    for name, tool in TOOLS.items():
        counts = Counter(score(tool).values())
        yield name, *(counts[verdict] for verdict in VERDICTS)
