"""Writes rows as LIBSVM text, with every digit. scikit-learn's writer keeps 16, which is one too few."""

from itertools import pairwise
from typing import IO

import numpy as np
from scipy import sparse

from svmqp.arrays import Array, Data, dense
from svmqp.text import label_text


def write_rows(stream: IO[bytes], X: Data, y: Array | None, *, groups: Array | None, gram: bool) -> None:
    """With no labels every row gets 1. A row of a Gram matrix opens with its number, and keeps its zeros."""
    n = X.shape[0]
    openings = ["1"] * n if y is None else list(map(label_text, y.tolist()))
    if groups is not None:
        numbers = np.unique(groups, return_inverse=True)[1] + 1
        openings = [f"{label} qid:{number}" for label, number in zip(openings, numbers, strict=True)]
    if gram:
        rows = ([(0, row + 1), *enumerate(values.tolist(), start=1)] for row, values in enumerate(dense(X)))
    else:
        X = sparse.csr_array(X)
        ends = pairwise(X.indptr)
        rows = (list(zip((X.indices[a:z] + 1).tolist(), X.data[a:z].tolist(), strict=True)) for a, z in ends)
    for opening, row in zip(openings, rows, strict=True):
        stream.write(" ".join([opening, *(f"{index}:{value!r}" for index, value in row)]).encode() + b"\n")
