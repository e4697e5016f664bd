"""What compiling costs: fits in a new process with an empty Numba cache, and then in one with the cache they left."""

import os
import subprocess
import sys
import tempfile

from common import table

SCRIPT = """
import time
import numpy as np
from svmqp.estimators import SVC

random = np.random.default_rng(0)
X = random.standard_normal(({rows}, 20))
y = (X[:, :{classes}] + random.standard_normal(({rows}, {classes})) / 2).argmax(axis=1)
for _ in range(3):
    began = time.perf_counter()
    SVC(kernel="{kernel}").fit(X, y)
    print(time.perf_counter() - began)
"""
CASES = [("rbf", 300, 2), ("rbf", 10000, 2), ("linear", 10000, 2), ("rbf", 10000, 15)]


def row(kernel: str, rows: int, classes: int) -> list[object]:
    command = [sys.executable, "-c", SCRIPT.format(kernel=kernel, rows=rows, classes=classes)]
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        cold, warm = (list(map(float, subprocess.check_output(command, env=environment).split())) for _ in range(2))
    return [f"{kernel}, {rows:,} rows, {classes} classes", cold[0], cold[1], warm[0], warm[2]]


if __name__ == "__main__":
    header = ["`SVC`", "first ever, s", "second ever, s", "first in a later process, s", "warm, s"]
    table(header, (row(*case) for case in CASES))
