"""What code written for scikit-learn relies on."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning

from svmqp import NotCertifiedWarning
from svmqp.estimators import SVC, SVCCV
from tests.trust.support import UNCERTIFIED_IS_FINE, moons

pytestmark = UNCERTIFIED_IS_FINE


def test_a_filter_on_convergence_warning_covers_a_fit_that_stops_short():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.simplefilter("ignore", ConvergenceWarning)
        model = SVC(tol=1e-30, max_iter=5).fit(*moons(100))
    assert model.fit_status_ == 1
    assert not [warning for warning in caught if issubclass(warning.category, NotCertifiedWarning)]


def test_a_callable_kernel_gets_x_as_it_was_given():

    def shared_bits(A, B):
        return sum(((A & B.T) >> bit) & 1 for bit in range(3)).astype(float)

    X, y = np.array([[1], [3], [4], [6]]), [0, 0, 1, 1]
    assert SVC(kernel=shared_bits).fit(X, y).predict(X).tolist() == y


@pytest.mark.parametrize(
    ("X", "kernel"),
    [
        (np.array([[1], [3], [4], [6]], np.uint8), lambda A, B: np.bitwise_count(A & B.T)),
        (np.eye(2, dtype=bool)[[0, 0, 1, 1]], lambda A, B: (A[:, None] & B).sum(axis=2)),
        (2**60 + np.array([[0], [0], [1], [1]]), lambda A, B: A == B.T),
        (pd.DataFrame({"age": [1.0, 2, 8, 9]}), lambda A, B: np.outer(A["age"], B["age"])),
    ],
    ids=["bit masks", "flags", "identifiers", "named columns"],
)
def test_a_kernel_that_needs_x_as_it_was_given_gets_it(X, kernel):
    assert SVC(kernel=kernel).fit(X, [0, 0, 1, 1]).predict(X).tolist() == [0, 0, 1, 1]


def test_bytes_are_widened_for_a_kernel_that_takes_floats():
    X = np.array([[10], [20], [200], [250]], np.uint8)
    assert SVC(kernel=lambda A, B: A @ B.T).fit(X, [0, 0, 1, 1]).predict(X).tolist() == [0, 0, 1, 1]


def test_the_warning_of_a_search_is_both_kinds():
    with pytest.warns(ConvergenceWarning) as caught:
        SVCCV(Cs=1, gammas=1, cv=2, tol=1e-30).fit(*moons(30))
    assert len(caught) == 2 and all(issubclass(warning.category, NotCertifiedWarning) for warning in caught)
