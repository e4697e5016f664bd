"""What the benchmark scripts share: the public data, a stopwatch and Markdown tables."""

import os
import statistics
import subprocess
import sys
import time
import venv
from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_svmlight_file


def load(name: str, *, standardize: bool = False, n_features: int | None = None) -> tuple[Any, np.ndarray]:
    """A public set as X (sparse with 32-bit indices, or dense when standardised) and y."""
    if "SVMQP_DATA" not in os.environ:
        sys.exit("Set SVMQP_DATA to the folder with the public data; docs/performance.md says where to get it.")
    X, y = load_svmlight_file(str(Path(os.environ["SVMQP_DATA"]) / f"{name}.gz"), n_features=n_features)
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    if standardize:
        X = X.toarray()
        spread = X.std(axis=0)
        X = (X - X.mean(axis=0)) / (spread + (spread == 0))
    return X, y


def timed(work: Callable[[], Any], *, repeats: int = 5, seconds: float = 3.0) -> tuple[float, Any]:
    """The median time of up to `repeats` calls, and the last result. No call starts once `seconds` are spent."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < seconds:
        began = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - began)
    return statistics.median(times), result


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it exists."""
    print("\n| " + " | ".join(header) + " |\n|---|" + "--:|" * (len(header) - 1), flush=True)
    for row in rows:
        print("| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row) + " |")
        sys.stdout.flush()


def installed(commit, folder):
    """The Python of a new environment with that commit, and this one's versions of the libraries that do the work."""
    venv.create(folder, with_pip=True)
    pins = [f"{name}=={version(name)}" for name in ("numpy", "scipy", "scikit-learn", "cvxopt")]
    python = Path(folder, "bin", "python")
    source = f"git+{Path(__file__).resolve().parents[1].as_uri()}@{commit}"
    subprocess.run([python, "-m", "pip", "install", "--quiet", source, *pins], check=True)
    return python
