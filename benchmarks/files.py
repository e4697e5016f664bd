"""What comes before the solver: starting Python, the first fit, and reading a file."""

import gzip
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_svmlight_file

from benchmarks.common import data_file, in_turns
from benchmarks.pages import table
from svmqp.io import load_data

FIRST_FIT = """
import time
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale
from {module} import SVC

X, y = load_breast_cancer(return_X_y=True)
X, began = scale(X), time.perf_counter()
SVC().fit(X, y)
print(time.perf_counter() - began)
"""
COMMANDS = "--help", "fit heart_scale --save heart.svmqp", "predict heart.svmqp heart_scale"
LINES = 200_000


@table("call", "seconds", "peer", "its seconds", "speed")
def starting():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for title, peer, own, theirs in (*_processes(folder), *_reading(folder)):
            yield title, own, peer, theirs, theirs / own


def _processes(folder):
    def python(*arguments):
        return subprocess.check_output([sys.executable, *arguments], cwd=folder, stderr=subprocess.DEVNULL)

    scripts = [FIRST_FIT.format(module=module) for module in ("svmqp.estimators", "sklearn.svm")]
    seconds = [[float(python("-c", script)) for script in scripts] for _ in range(5)]
    yield "the first `SVC().fit` of a process", "scikit-learn's", *np.median(seconds, axis=0)
    (folder / "heart_scale").write_bytes(gzip.decompress(data_file("heart_scale").read_bytes()))
    for command in COMMANDS:
        calls = partial(python, "-m", "svmqp", *command.split()), partial(python, "-c", "import numpy, scipy.linalg")
        yield f"`svmqp {command.split()[0]}`", "importing NumPy and SciPy", *in_turns(*calls)


def _reading(folder):
    name, text, csv = "covtype.binary.scale", folder / "data", folder / "data.csv"
    text.write_bytes(b"".join(gzip.decompress(data_file(name).read_bytes()).splitlines(keepends=True)[:LINES]))
    X, y = load_svmlight_file(str(text))
    pd.DataFrame(X.toarray()).add_prefix("x").assign(label=y.astype(int)).to_csv(csv, index=False)
    for kind, path, peer in (("LIBSVM text", text, load_svmlight_file), ("CSV", csv, pd.read_csv)):
        seconds = in_turns(partial(load_data, path), partial(peer, str(path)))
        yield f"reading {LINES:,} rows of {kind}", f"`{peer.__name__}`", *seconds
