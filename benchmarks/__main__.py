"""Measures the tables of docs/performance.md, and writes them into it: python -m benchmarks [TABLE ...]

A table's name is in the comment above it on the page. Each is measured in a new process.
"""

import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from benchmarks import answers, everyday, files, hard_cases, kernels, large, linear, tuning  # noqa: F401
from benchmarks.pages import DOCS, TABLES, fill, measured, names_in

PAGE = DOCS / "performance.md"


def main(names):
    if unknown := set(names) - TABLES.keys():
        sys.exit(f"There is no table {unknown.pop()!r}. The tables are {', '.join(TABLES)}.")
    for name in names or names_in(PAGE):
        began = time.perf_counter()
        with ProcessPoolExecutor(1, get_context("fork"), warnings.simplefilter, ("ignore",)) as process:
            text = process.submit(measured, name).result()
        fill(PAGE, name, text)
        print(f"{name}, in {time.perf_counter() - began:.0f} s\n\n{text}\n", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
