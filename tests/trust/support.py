"""Where a refusal, a status other than `optimal` and the right answer are all honest, only the false claim fails."""

import subprocess
import sys
import textwrap
import tracemalloc
from contextlib import suppress
from fractions import Fraction

import numpy as np
import pytest
from sklearn.datasets import make_moons

from svmqp import InvalidProblemError, UnsupportedError, limits

MIB = 2**20
REFUSALS = InvalidProblemError, UnsupportedError
SEALED = *REFUSALS, TypeError, AttributeError, ValueError  # also a class that is final, or a value that is frozen

UNCERTIFIED_IS_FINE = pytest.mark.filterwarnings("ignore::svmqp.NotCertifiedWarning", "ignore::svmqp.DegenerateWarning")


def optimal(call, refusals=REFUSALS):
    """The solution if it claims to be optimal; None if it makes no such claim, or the input is refused."""
    try:
        solution = call()
    except refusals:
        return None
    return solution if solution.status == "optimal" else None


def rational(values):
    return np.vectorize(Fraction, otypes=[object])(np.asarray(values, dtype=float))


def peak_bytes(call, budget):
    """The most that `call` allocates under the budget. It may refuse."""
    with limits(memory=budget):
        tracemalloc.start()
        try:
            with suppress(UnsupportedError):
                call()
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()


def python(code, **options):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    return subprocess.run(command, capture_output=True, text=True, timeout=80, **options)


def cli(*arguments):
    command = [sys.executable, "-m", "svmqp", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=80)


def moons(n):
    return make_moons(n, noise=0.3, random_state=0)
