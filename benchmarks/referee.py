"""Holds the fast certificate against `verify`, on hostile problems of every class and on wrong answers to them.

Usage: python benchmarks/referee.py [PROBLEMS] [FIRST_SEED]. The exit status is 1 after a false claim or a crash.
"""

import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from common import table
from threadpoolctl import threadpool_limits

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from svmqp import limits
from svmqp.testing.recipes import KINDS, RESIDUALS
from tests.all_classes import refereed_classes
from tests.geometry import refereed_with_skipping
from tests.mixtures import refereed_mixture
from tests.one_norm import refereed_one_norm
from tests.referee import refereed

OUTCOMES = ("optimal", "not certified", "not separable", "refused", "solver failed", "false claim", "crash")
OUTCOMES += ("with skipped tiles",)


def outcomes(seed):
    try:
        with limits(threads=1):
            if seed % 9 == 8:
                return refereed_with_skipping(seed)
            if seed % 7 >= 5:
                return (refereed_one_norm if seed % 7 == 5 else refereed_classes)(seed)
            if seed % 8 >= 6:
                return refereed_mixture(seed)
            return refereed(seed, list(RESIDUALS) if seed % 8 < 2 else KINDS)
    except Exception as error:
        print(f"seed {seed}: {error!r}", file=sys.stderr, flush=True)
        return Counter({("solve", "false claim" if isinstance(error, AssertionError) else "crash"): 1})


def main(total=20_000, first_seed=0):
    began = time.perf_counter()
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=[1]) as pool:
        counts = sum(pool.map(outcomes, range(first_seed, first_seed + total), chunksize=20), Counter())
    table(["call", *OUTCOMES], ([call, *(counts[call, found] for found in OUTCOMES)] for call in ("solve", "certify")))
    print(f"\n{total:,} problems in {time.perf_counter() - began:.0f} s.")
    return int(bool(counts["solve", "false claim"] or counts["solve", "crash"]))


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
