"""The kit knows the conditions of the built-in problems alone, and gives no verdict on any other."""

import pytest

from svmqp import SoftMargin, UnsupportedError, solve, testing
from svmqp.testing import invariances, planted
from tests.testing.own_problems import Halved, Quantile, Wide

PLANT = planted(20, 3, free=3, bound=4).problem


@pytest.mark.parametrize("own", [Quantile, Wide, Halved])
def test_every_assertion_and_invariance_refuses_it(own):
    problem = own(PLANT.X, PLANT.y)
    solution = solve(problem)
    calls = {getattr(testing, name): [solution] for name in testing.__all__ if name.startswith("assert")}
    calls |= {testing.assert_agree: [solution, solution]} | {
        getattr(invariances, name): [] for name in invariances.__all__
    }
    for check, arguments in calls.items():
        with pytest.raises(UnsupportedError, match=f"not {own.__name__}"):
            check(problem, *arguments)


def test_a_subclass_that_changes_nothing_is_checked_as_its_base():
    class Named(SoftMargin):
        pass

    problem = Named(PLANT.X, PLANT.y)
    testing.assert_kkt(problem, solve(problem))
