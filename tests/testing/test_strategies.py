import subprocess
import sys

import pytest
from hypothesis import Phase, example, find, given, settings

import svmqp
from svmqp.testing import strategies
from svmqp.testing.recipes import ProblemSpec
from tests.cases import case_of
from tests.oracle import optimum


@settings(max_examples=40)
@given(strategies.separable(max_rows=6) | strategies.degenerate("hard_margin", max_rows=6))
def test_separable_problems_have_a_hard_margin(problem):
    assert optimum(case_of(problem)) is not None


@settings(max_examples=40)
@given(strategies.overlapping(max_rows=6))
def test_overlapping_problems_have_none(problem):
    assert optimum(case_of(problem) | {"C": None}) is None


@settings(max_examples=40)
@given(strategies.degenerate())
def test_degenerate_problems_repeat_a_row(problem):
    assert len({tuple(row) for row in problem.X}) < len(problem.X)


@pytest.mark.parametrize("kind", strategies.KINDS)
def test_the_kind_is_the_one_asked_for(kind):
    problem = find(strategies.problems(kind), lambda _: True, settings=settings(phases=[Phase.generate]))
    assert ProblemSpec.of(problem).kind == kind


def test_a_problem_shrinks_to_two_small_rows():
    problem = find(strategies.problems(), lambda problem: problem.X.any())
    assert problem.X.shape == (2, 1) and abs(problem.X).max() == 1 and problem.kernel == svmqp.Linear()


def test_badly_scaled_problems_reach_extremes():
    unshrunk = settings(max_examples=2000, phases=[Phase.generate])
    assert find(strategies.badly_scaled(), lambda problem: problem.X.max() >= 1e8, settings=unshrunk)


def test_a_failure_is_printed_with_its_rows():
    @given(strategies.problems("soft_margin"))
    def fails(problem):
        assert problem.X.max() < 3

    with pytest.raises(AssertionError) as caught:
        fails()
    assert "SoftMargin([[0.0], [3.0]], [-1.0, 1.0], C=1.0)" in "".join(caught.value.__notes__)


@settings(max_examples=40)
@given(strategies.degenerate() | strategies.badly_scaled())
@example(svmqp.SoftMargin([[0], [1], [2]], [-1, 1, 1], C=float("inf"), weights=[1, 1, 0]))
def test_the_text_of_a_recipe_builds_the_same_problem(problem):
    text = str(ProblemSpec.of(problem))
    rebuilt = eval(text, vars(svmqp).copy())
    assert repr(rebuilt) == repr(problem) and (rebuilt.X == problem.X).all() and str(ProblemSpec.of(rebuilt)) == text


def test_an_unknown_kind_lists_the_known():
    with pytest.raises(svmqp.InvalidProblemError, match="one_class"):
        strategies.problems("svr")


def test_only_the_strategies_need_hypothesis():
    hide = "import sys; sys.modules['hypothesis'] = None"
    script = f"{hide}; import svmqp.testing; print('kit'); import svmqp.testing.strategies"
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout == "kit\n" and "pip install 'svmqp[testing]'" in run.stderr
