"""What compiling costs: a solve in a new process with an empty Numba cache, then with a full one, then repeated."""

import os
import subprocess
import sys
import tempfile

from common import table

SCRIPT = """
import time
import numpy as np
import svmqp

random = np.random.default_rng(0)
X = random.standard_normal((3000, 20))
y = X[:, 0] + random.standard_normal(3000) / 2 > 0
for _ in range(2):
    began = time.perf_counter()
    svmqp.solve(svmqp.SoftMargin(X, y, kernel=svmqp.{kernel}))
    print(time.perf_counter() - began)
"""


def seconds(kernel: str, cache: str) -> list[float]:
    command = [sys.executable, "-c", SCRIPT.format(kernel=kernel)]
    return list(map(float, subprocess.check_output(command, env=os.environ | {"NUMBA_CACHE_DIR": cache}).split()))


def row(kernel: str) -> list[object]:
    with tempfile.TemporaryDirectory() as cache:
        return [f"`{kernel}`", seconds(kernel, cache)[0], *seconds(kernel, cache)]


if __name__ == "__main__":
    table(["kernel", "first ever, s", "first in a process, s", "later, s"], map(row, ["RBF(0.05)", "Linear()"]))
