"""The competitors of the docs, and some that misbehave."""

import ctypes
import re
import shutil
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from svmqp.study import Answer, Command
from tests.study.support import ROWS

PAGE = (Path(__file__).parents[2] / "docs" / "competitors.md").read_text("utf-8")
SOURCE = "\n\n".join(re.findall(r"^<!-- file: descent.py -->\n```python\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL))
_documented = {"__name__": "__main__"}
exec(SOURCE, _documented)
pegasos, coordinate_descent = _documented["pegasos"], _documented["coordinate_descent"]

needs_libsvm = pytest.mark.skipif(not shutil.which("svm-train"), reason="needs Debian's libsvm-tools")
ZERO_MODEL = "solver_type MINE\nnr_class 2\nlabel 1 -1\nnr_feature 3\nbias -1\nw\n0\n0\n0\n"


def shell(script, *more):
    """The model's path is $1."""
    return Command(["sh", "-c", script, "sh", "{model}", *more])


def writing(text):
    return shell('printf %s "$2" > "$1"', text)


def python(code, *more):
    return Command([sys.executable, "-S", "-c", code, "{model}", *more])


def hangs(problem, control):
    while len(problem.y) == ROWS:  # it gets through the warm-up
        time.sleep(1)


def crashes(problem, control):
    if len(problem.y) == ROWS:
        ctypes.string_at(0)


def raises(problem, control):
    return 1 / 0


def babbles(problem, control):
    print("\x00\x1b[31m" + "rubbish " * 10**5)
    return "rubbish"


def gives_nan(problem, control):
    return Answer(w=np.full(problem.X.shape[1], np.nan), claim="optimal")


def gives_nothing(problem, control):
    return Answer(claim="optimal")


def lies(problem, control):
    return Answer(w=np.zeros(problem.X.shape[1]), claim="optimal")
