"""Holds leave_one_out, derivative and exact_path to rational arithmetic, on drawn problems with real scales.

Usage: python benchmarks/scales.py [DRAWS] [FIRST_SEED]. The exit status is 1 after a wrong value, or if ordinary data
is refused.
"""

import sys
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from common import table
from threadpoolctl import threadpool_limits

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from svmqp import limits
from tests.sensitivity.scales import judged


def one(seed):
    with limits(threads=1), threadpool_limits(1):
        return judged(seed)


def main(draws=3000, first=0):
    counts, seeds = defaultdict(Counter), range(first, first + draws)
    with ProcessPoolExecutor() as pool:
        for seed, (trouble, verdicts) in zip(seeds, pool.map(one, seeds), strict=True):
            counts[trouble].update(verdicts.values())
            for question, verdict in verdicts.items():
                if verdict == "wrong" or (verdict, trouble) == ("refused", "ordinary"):
                    print(f"seed {seed}: {question} is {verdict}", flush=True)
    names = "right", "refused", "wrong"
    table(["data", *names], ([trouble, *(counts[trouble][name] for name in names)] for trouble in sorted(counts)))
    return int(counts["ordinary"]["refused"] > 0 or any(found["wrong"] for found in counts.values()))


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
