"""What a student sees of a problem that can be solved by hand."""

import numpy as np
import pytest

import svmqp
from svmqp import RBF, Dual, HardMargin, Linear, NotCertifiedWarning, Primal, SoftMargin, certify, solve
from tests.typesetting import complaints

X, Y = [[0, 0], [2, 0], [3, 1]], [-1, 1, 1]
HARD, SOFT = HardMargin(X, Y), SoftMargin(X, Y, C=0.25)
TUBE = svmqp.EpsilonRegression([[0], [1], [2]], [0, 1, 3], epsilon=0.25)


def test_a_small_solution_lists_its_rows():
    solution = solve(SoftMargin([*X, [2.5, 0]], [*Y, -1], C=0.25))
    listed = np.array([line.split() for line in solution.summary().splitlines()[-4:]])
    assert listed[:, 2].tolist() == solution.to_frame()["kind"].tolist()
    numbers = solution.alpha, [*Y, -1] * solution.decision_values, solution.slack
    assert listed[:, [1, 3, 4]].astype(float) == pytest.approx(np.transpose(numbers), abs=1e-5)
    assert min(numbers[1]) < 0 and "<th>y·f</th>" in solution._repr_html_()
    assert "y*f" not in solve(SoftMargin(np.arange(30.0)[:, None], np.arange(30) % 2)).summary()


def test_a_hard_margin_has_no_beta():
    assert "beta" not in solve(HARD).to_frame() and "beta" in solve(SOFT).to_frame()


def test_the_primal_and_the_dual_have_the_users_numbers():
    primal, dual = (form(SOFT).to_latex(numbers=True) for form in (Primal, Dual))
    assert r"- b \ge 1 - \xi_{0}" in primal and r"3 w_{1} + w_{2} + b \ge 1 - \xi_{2}" in primal
    assert r"\frac12 w_{2}^2 + 0.25 \xi_{0}" in primal
    assert r"0 & 0 & 0 \\ 0 & 4 & 6 \\ 0 & 6 & 10" in dual and r"0 \le \alpha \le 0.25" in dual
    assert r"- \alpha_{0} + \alpha_{1} + \alpha_{2} = 0" in dual
    assert all(part in SOFT.to_latex(numbers=True) for part in (r"\min", r"\max", "6 & 10"))
    assert r"1 & -2 \\ -2 & 4" in HardMargin([[1], [2]], [-1, 1]).to_latex(numbers=True)
    assert r"\xi" not in HARD.to_latex(numbers=True)
    assert r"- 2 w_{1} - b \ge - 3.25 - \xi^*_{2}" in TUBE.to_latex(numbers=True)


def test_those_statements_compile(tmp_path):
    others = SoftMargin(X, Y, loss="squared_hinge", weights=[1, 2, 3]), SoftMargin(X, Y, kernel=RBF(1), intercept=False)
    assert complaints(tmp_path, [problem.to_latex(numbers=True) for problem in (HARD, SOFT, TUBE, *others)]) == []


@pytest.mark.parametrize("problem", [SoftMargin(np.eye(21), np.arange(21) % 2), SOFT.replace(l1=1), svmqp.OneClass(X)])
def test_what_has_no_such_statement_is_refused(problem):
    with pytest.raises(svmqp.UnsupportedError, match="numbers=True writes"):
        problem.to_latex(numbers=True)


@pytest.mark.parametrize(
    ("problem", "answer", "words"),
    [
        (HARD, {"alpha": [0.25, 0.5, 0]}, "Σαy = 0.25, and must be 0"),
        (HARD, {"dual_coef": [-0.5, 0.75, -0.25]}, "α[2] = -0.25 is below its bound 0 by 0.25"),
        (SOFT, {"alpha": [0.5, 0.5, 0]}, "α[0] = 0.5 is above its bound 0.25 by 0.25, as are 1 more"),
        (HARD, {"alpha": [0.25, 0.25, 0], "b": -1}, "row 1 has y·f = 0, which is short of the margin 1 by 1"),
        (HARD, {"alpha": [1, 1, 0], "b": -1}, "row 1 has y·f = 3, beyond the margin, so its α must be 0 and is 1"),
        (
            SOFT,
            {"alpha": [0.1, 0.1, 0], "b": 0},
            "row 0 has y·f = 0, short of the margin, so its α must be 0.25 and is 0.1",
        ),
        (HARD, {"alpha": [0.5, 0.5, 0], "w": [1, 2], "b": -1}, "w must be Σαyx, and is 2 from it"),
        (TUBE, {"dual_coef": [0, 0, 0.5]}, "Σ dual_coef = 0.5, and must be 0"),
        (svmqp.OneClass(X), {"alpha": [1, 1, 0]}, "Σα = 2, and must be 1.5"),
        (svmqp.NuMargin(X, Y), {"alpha": [0.5, 0.5, 0]}, "Σα = 1, and must be 1.5"),
        (svmqp.MulticlassMargin(X, [0, 1, 2]), {"alpha": 0.75 - 0.75 * np.eye(3)}, "Σα[0] = 1.5 is above its bound 1"),
    ],
)
def test_certify_names_the_condition_that_is_broken(problem, answer, words):
    with pytest.warns(NotCertifiedWarning) as caught:
        solution = certify(problem, **answer)
    assert words in str(caught[0].message) and words in solution.summary()


def test_kernels_can_be_summed():
    total = sum(weight * kernel for weight, kernel in [(0.5, RBF(1)), (2, Linear())])
    assert total(X, X) == pytest.approx(0.5 * RBF(1)(X, X) + 2 * Linear()(X, X))
    with pytest.raises(TypeError):
        1 + Linear()
