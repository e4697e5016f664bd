"""The first fits of a new process with an empty home, on the 455 rows of breast cancer, beside scikit-learn's."""

import os
import subprocess
import sys
import tempfile

import numpy as np
from common import table

SCRIPT = """
import time
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale
from {module} import SVC

X, y = (values[:455] for values in load_breast_cancer(return_X_y=True))
X = scale(X)
for _ in range(6):
    began = time.perf_counter()
    SVC().fit(X, y)
    print(time.perf_counter() - began)
"""
PROCESSES = 15


def milliseconds(module):
    """Of the first fit, and of the six together."""
    with tempfile.TemporaryDirectory() as home:
        command = [sys.executable, "-c", SCRIPT.format(module=module)]
        seconds = np.array(subprocess.check_output(command, env=os.environ | {"HOME": home}).split(), float)
    return 1e3 * seconds[0], 1e3 * seconds.sum()


if __name__ == "__main__":
    runs = [[milliseconds(module) for module in ("sklearn.svm", "svmqp.estimators")] for _ in range(PROCESSES)]
    theirs, own = np.median(runs, axis=0)
    rows = zip(("the first", "the first six"), theirs, own, theirs / own, strict=True)
    table(["fit", "scikit-learn, ms", "svmqp, ms", "ratio"], rows)
