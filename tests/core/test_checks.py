"""The core checks the shapes and indices that it is given, and the width that is asked for is the one that runs."""

import os

import numpy as np
import pytest

from svmqp import DualProblem, _core
from svmqp.gram.tiles import TileFormula
from svmqp.kernels.traits import SQUARES
from tests.trust.support import python

ROWS, FORMULA = _core.Rows(np.eye(3)), TileFormula(SQUARES, 1.0, 1, 0.0)
ALL, BEYOND, THREE = np.arange(3), np.array([0, 1, 3]), np.ones(3)
DUAL = DualProblem(ALL, -1.0, 0.0, 1.0, totals=[1])


def solve_small(rows=ALL, chosen=ALL[:1], room=10**4):
    answers = np.zeros(3), np.zeros(3), np.zeros(1, bool), np.zeros(1, np.intp)
    return _core.solve_small(np.eye(3), DUAL, chosen, rows, False, THREE, THREE, np.empty(room), *answers)


CALLS = {
    "a row past the end": lambda: _core.kernel_block(ROWS, ROWS, FORMULA, BEYOND, ALL, np.empty((3, 3))),
    "a short order": lambda: _core.compact_order(ROWS, np.empty(2, np.intp)),
    "local tiles of products": lambda: _core.kernel_block(
        ROWS, ROWS, FORMULA._replace(expands=True, has_boxes=True), ALL, ALL, np.empty((3, 3))
    ),
    "a negative column": lambda: _core.kernel_block(ROWS, ROWS, FORMULA, ALL, -ALL, np.empty((3, 3))),
    "a small block": lambda: _core.kernel_block(ROWS, ROWS, FORMULA, ALL, ALL, np.empty((2, 3))),
    "other widths": lambda: _core.kernel_block(ROWS, _core.Rows(np.eye(4)), FORMULA, ALL, ALL, np.empty((3, 3))),
    "a feature past the end": lambda: _core.Rows(THREE, BEYOND.astype(np.int32), np.array([0, 3]), 3),
    "starts that fall": lambda: _core.Rows(THREE, ALL.astype(np.int32), np.array([0, 4, 3]), 3),
    "a stored column": lambda: _core.stored_product(np.eye(3), ALL, BEYOND, THREE, np.empty(3)),
    "few coefficients": lambda: _core.make_feasible(DUAL, True, np.zeros(2)),
    "a group with no total": lambda: _core.make_feasible(DualProblem(ALL, 0, 0, 1, 0, 1, [0]), True, np.zeros(3)),
    "a term's row": lambda: solve_small(rows=BEYOND),
    "a dual that is not there": lambda: solve_small(chosen=ALL[1:]),
    "little room": lambda: solve_small(room=10),
    "few sets": lambda: _core.number_rows(ROWS, ALL.copy(), ALL[:2].copy()),
}


@pytest.mark.parametrize("name", CALLS)
def test_what_would_leave_an_array_is_refused(name):
    with pytest.raises(ValueError, match="core"):
        CALLS[name]()


def test_an_output_is_never_a_copy():
    with pytest.raises(TypeError):
        _core.make_feasible(DUAL, True, np.zeros(6)[::2])


@pytest.mark.parametrize(("width", "printed"), [("portable", "portable 16"), ("widest", "must be one of")])
def test_a_variable_lowers_the_width(width, printed):
    done = python("from svmqp import _core; print(_core.WIDTH, _core.PANEL)", env=os.environ | {"SVMQP_VECTORS": width})
    assert printed in done.stdout + done.stderr
