"""Each allowance of the core's two bounds, where it is all that separates a bound from its objective.

The expected values are those that _core/allowances.hpp derives, in units of one rounding. Change both together.
"""

from types import SimpleNamespace

import numpy as np
import pytest

from svmqp import DualProblem, _core
from svmqp.postprocess.objectives import Inexactness
from svmqp.rounding import MARGIN, TINY, UNIT

NONE = np.empty(0)


def weights(dual, **given):
    arrays = {name: np.zeros(dual.size) + given.pop(name, 0.0) for name in ("scores", "error", "spacing", "coef")}
    return SimpleNamespace(**arrays, **{"square": 0.0, "square_error": 0.0, "square_spacing": 0.0} | given)


def upper(dual, b=(), stated=None, offset_error=0.0, is_divided=False, **w):
    """How far the bound is above the objective, and the error of the first residual."""
    residual, error, objective, bound = np.empty(dual.size), np.empty(dual.size), np.empty(()), np.empty(())
    given = weights(dual, **w), np.array(b, float), stated or Inexactness(), offset_error, is_divided, False
    _core.upper_bounds(dual, *given, residual, error, objective, bound)
    return bound - objective, error[0]


def lower(dual, stated=None, magnitudes=0.0, **w):
    """How far the bound is below the objective."""
    bound, objective = np.empty(()), np.empty(())
    given = weights(dual, **w), np.zeros(dual.size) + magnitudes, stated or Inexactness()
    _core.lower_bounds(dual, *given, bound, objective)
    return objective - bound


def hinge(linear=0.0, totals=(), count=1, **more):
    return DualProblem(np.zeros(count, int), linear, **{"low": 0.0, "high": 1.0} | more, totals=totals)


def close(value, roundings=0):
    return pytest.approx(value, rel=1e-6, abs=roundings * UNIT)


@pytest.mark.parametrize(
    ("dual", "given", "expected"),
    [
        (hinge(), {"error": 0.5}, 0.5),
        (hinge(), {"scores": -2.0}, 6 * UNIT),
        (hinge(-2.0), {}, 6 * UNIT),
        (hinge(totals=[0]), {"b": [-2]}, 6 * UNIT),
        (hinge(), {"stated": Inexactness(linear_error=0.5)}, 0.5),
        (hinge(totals=[0]), {"b": [0], "offset_error": 0.5}, 0.5),
        (hinge(totals=[0]), {"b": [-2], "stated": Inexactness(rounded=0.25)}, 0.5),
        (hinge(), {"spacing": 0.5, "is_divided": True}, 1.0),
    ],
)
def test_the_error_of_a_residual(dual, given, expected):
    assert upper(dual, **given)[1] == close(expected)


@pytest.mark.parametrize(
    ("dual", "given", "expected"),
    [
        (hinge(), {"error": 0.5}, close(0.5)),
        (hinge(low=-1.0, high=0.0), {"error": 0.5}, close(0.5)),
        (hinge(1.0), {"square_error": 1.0}, close(0.5)),
        (hinge(1.0), {"square_spacing": 1.0, "is_divided": True}, close(1.0)),
        (hinge(3.0, totals=[1]), {"square": 2.0, "b": [-1]}, close(11 * 3 * UNIT)),
        (hinge(totals=[1]), {"b": [-1]}, close((3 + 1 + 11 * 2) * UNIT, roundings=1.1)),
        (hinge(-1.0, count=2, low=[0, -1], high=[1, -1]), {}, close((2 * 3 + 11 * 2) * UNIT, roundings=2.2)),
        (hinge(1.0, count=3), {"square": 5e-324}, close(3 * TINY)),
        (hinge(1.0), {"stated": Inexactness(defect=np.full(1, 8.0))}, close(MARGIN * (MARGIN * 4 - 1))),
    ],
)
def test_the_upper_bound(dual, given, expected):
    assert upper(dual, **given)[0] == expected


def test_the_upper_bound_allows_for_the_rounding_of_its_sum():
    """A loss of 1, which its residual's error takes two steps of float64 higher, and a level of −1."""
    dual = hinge(count=2, totals=[1], group=[-1, 0], linear=[-1.0, 4.0])
    assert upper(dual, b=[-1])[0] == close(2 * 2.0**-52 + (1 + 11 * 2) * UNIT)


FREE = {"low": -4.0, "high": 4.0}


@pytest.mark.parametrize(
    ("dual", "given", "expected"),
    [
        (hinge(), {"square_error": 1.0}, 0.5),
        (hinge(-1.0), {"coef": 1.0, "square": 2.0}, (1 + 12 * 3) * UNIT),
        (hinge(-1.0, ridge=2.0), {"coef": 1.0}, 12 * 2 * UNIT),
        (hinge(), {"coef": 0.5, "stated": Inexactness(linear_error=0.5)}, 0.25),
        (hinge(), {"coef": 0.5, "stated": Inexactness(defect=np.full(1, 8.0))}, MARGIN),
        (hinge(count=3), {}, 3 * TINY),
        # Σc misses its total by 1, and one variable makes that up.
        (hinge(totals=[0], **FREE), {"coef": 1.0, "scores": -1.0}, MARGIN * 2 * MARGIN),
        (hinge(totals=[0], **FREE), {"coef": 1.0, "error": 1.0}, MARGIN * 2 * MARGIN),
        (hinge(totals=[0], **FREE), {"coef": 1.0, "magnitudes": 2.0}, MARGIN * 2 * MARGIN**2),
        (hinge(totals=[0], ridge=1.0, **FREE), {"coef": 1.0}, MARGIN * (2 * MARGIN + MARGIN**2 / 2)),
        # It has no room, so the steepest of the group sets the cost.
        (hinge(totals=[0], count=2), {"coef": np.array([0.5, 0]), "scores": np.array([0, 1])}, MARGIN**2),
        # Σc is the total, which has rounded.
        (hinge(totals=[1], **FREE), {"coef": 1.0, "scores": 1.0}, MARGIN * 2 * 4 * UNIT),
        # The bounds have rounded.
        (hinge(), {"coef": 1.0, "scores": 1.0, "stated": Inexactness(rounded=np.full(1, 0.5))}, MARGIN / 2),
        (hinge(), {"coef": 1.0, "magnitudes": 1.0, "stated": Inexactness(rounded=np.full(1, 0.5))}, MARGIN / 4),
        (
            hinge(totals=[1], **FREE),
            {"coef": 1.0, "scores": 1.0, "stated": Inexactness(rounded=np.ones(1))},
            5 * MARGIN,
        ),
    ],
)
def test_the_lower_bound(dual, given, expected):
    assert lower(dual, **given) == close(expected)


def test_a_point_outside_its_bounds_bounds_nothing():
    assert lower(hinge(), coef=1.5) == np.inf


@pytest.mark.parametrize(("coef", "is_alone"), [(1.0, True), (1.5, False)])
def test_a_variable_takes_the_repair_alone_only_with_twice_the_room(coef, is_alone):
    """The other one is steep, and has no room."""
    dual = hinge(totals=[0], count=2, low=[-4.0, 0], high=[4.0, 1])
    cost = lower(dual, coef=np.array([coef, 0]), scores=np.array([0, 1]))
    assert cost == (close(2 * TINY) if is_alone else close(2 * coef * MARGIN**2))


def test_a_sum_that_cancels_allows_for_adding_up_what_it_lost():
    sums, errors = np.empty(1), np.empty(1)
    _core.block_sums(np.array([2.0**60, 1, -1, -(2.0**60)]), np.array([0, 4]), sums, errors)
    assert sums[0] == 0 and errors[0] == close(4 * 2 * UNIT)


def test_an_indefinite_matrix_under_a_ridge_is_charged():
    """The loss is ½ and c is 1."""
    share, stated = 2 * MARGIN / 8, Inexactness(defect=np.full(1, 1 / 8))
    charge = upper(hinge(-1.0, high=np.inf, ridge=1.0), stated=stated, coef=1.0)[0]
    assert charge == close(MARGIN * (share / (1 - share) / 2 + 1 / 8))


def test_the_charge_for_an_indefinite_matrix_allows_for_its_own_rounding():
    dual, stated = hinge(count=2, totals=[1], group=[-1, 0], linear=[-1.0, 4.0]), Inexactness(defect=np.zeros(2))
    assert upper(dual, b=[-1], stated=stated)[0] - upper(dual, b=[-1])[0] == close(4 * UNIT, roundings=0.5)
