"""Holds svmqp against exact rational optima on many small problems, scaled and shifted ones among them.

Usage: python benchmarks/long_run.py [EXAMPLES] [SEED]. The exit status is 1 after a false verdict, a crash or a hang.
"""

import faulthandler
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from common import table
from hypothesis import HealthCheck, Phase, given, seed, settings

from svmqp.testing.recipes import ProblemSpec

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from svmqp import BackendError, Dual, Primal, limits
from tests.judge import examples, judge

BATCH = 500
HANG_SECONDS = 90  # a solve takes milliseconds
OTHERS = [(backend, form) for backend in ("cvxopt", "cvxpy", "scipy") for form in (Primal, Dual)]
OUTCOMES = ("optimal", "not_separable", "inaccurate", "solver failed", "false verdict", "crash")


def outcome(problem, backend, form):
    faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)  # it ends compiled code too, and so the whole run
    try:
        return judge(problem, backend, form)
    except Exception as error:
        if isinstance(error, BackendError) and form is not None:
            return "solver failed"
        print(f"{backend}, {form and form.__name__}: {error!r}\n    {ProblemSpec.of(problem)}", file=sys.stderr)
        return "false verdict" if isinstance(error, AssertionError) else "crash"
    finally:
        faulthandler.cancel_dump_traceback_later()


def batch(number, size):
    """Of four examples two go to "auto", one to "native", and one to the other backends in turn."""
    counts = Counter()

    @seed(number)
    @settings(
        max_examples=size,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(examples(max_rows=6))
    def run(problem):
        turn, place = divmod(counts.total(), 4)
        backend, form = ("auto" if place > 1 else "native", None) if place else OTHERS[turn % len(OTHERS)]
        counts[backend, outcome(problem, backend, form)] += 1

    with limits(threads=1):
        run()
    return counts


def main(total=20_000, first_seed=0):
    began = time.perf_counter()
    sizes = [min(BATCH, total - done) for done in range(0, total, BATCH)]
    with ProcessPoolExecutor() as pool:
        counts = sum(pool.map(batch, [(first_seed << 32) + number for number in range(len(sizes))], sizes), Counter())
    names = sorted({backend for backend, _ in counts})
    columns = [*OUTCOMES, *sorted({found for _, found in counts} - set(OUTCOMES))]
    table(["backend", *columns], ([name, *(counts[name, column] for column in columns)] for name in names))
    print(f"\n{counts.total():,} examples in {time.perf_counter() - began:.0f} s, and no hang.")
    return int(any(found in ("false verdict", "crash") for _, found in counts))


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
