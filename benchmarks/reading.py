"""Reading covtype as LIBSVM text and as CSV, against scikit-learn and pandas: python benchmarks/reading.py"""

import gzip
import os
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import load, table, timed
from sklearn.datasets import load_svmlight_file

from svmqp.io import load_data

NAME = "covtype.binary.scale"


def peak_mib(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return round(peak / 2**20)


def row(path, peer, name, rows):
    """The medians of five turns each, taken alternately."""
    turns = [[timed(partial(read, str(path)), repeats=1)[0] for read in (load_data, peer)] for _ in range(5)]
    own, theirs = np.median(turns, axis=0).tolist()
    return [name, rows, own, theirs, own / theirs, peak_mib(partial(load_data, path))]


def rows(folder):
    X, y = load(NAME)
    lines = gzip.decompress((Path(os.environ["SVMQP_DATA"]) / f"{NAME}.gz").read_bytes()).splitlines(keepends=True)
    frame = pd.DataFrame(X.toarray()).add_prefix("x").assign(label=y.astype(int))
    for n in (len(y) // 10, len(y)):
        (folder / "data").write_bytes(b"".join(lines[:n]))
        yield row(folder / "data", load_svmlight_file, "LIBSVM text", n)
    for n in (len(y) // 10, len(y)):
        frame[:n].to_csv(folder / "data.csv", index=False)
        yield row(folder / "data.csv", pd.read_csv, "CSV", n)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        table(["format", "rows", "svmqp, s", "peer, s", "time over the peer's", "peak, MiB"], rows(Path(scratch)))
