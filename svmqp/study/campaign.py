"""`run_suite`: run what a folder still lacks of a suite, and report on all of it."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

from svmqp.study.comparison import Comparison
from svmqp.study.store import run_stored
from svmqp.study.suite import Suite, read_suite


def run_suite(
    suite: str | PathLike[str],
    out: str | PathLike[str],
    *,
    data: str | PathLike[str] | None = None,
    jobs: int = 1,
    executor: Any = None,
    progress: bool = False,
    allow_code: bool = False,
) -> Comparison:
    """Run a suite of comparisons, and store each result as it arrives.

    Runs that `out` already holds with the same data and settings are not repeated.

    Parameters
    ----------
    suite : str or path
        A TOML file, or "quick", "classic", "scaling" or "conditioning".
    out : str or path
        The folder for `results.jsonl`. It is made if need be.
    data : str or path, optional
        A folder with the suite's data files. They are also looked for beside the suite (for a shipped one, in the
        current folder), and in the folder that SVMQP_DATA names.
    jobs : int, default 1
        How many runs go at once on this machine.
    executor : concurrent.futures.Executor or Dask client, optional
        Places the runs, in place of `jobs`.
    progress : bool, default False
        Show a bar on standard error.
    allow_code : bool, default False
        Whether the suite may name backends, functions and commands of your own, which then run with your rights.

    Returns
    -------
    Comparison
        All the runs of the suite. Its `report(out)` writes the page.

    Raises
    ------
    InvalidProblemError
        If the suite, its data or an argument is wrong, or `out` cannot be written or is in use.
    UnsupportedError
        On a system other than Linux, macOS or WSL.
    """
    plan = read_suite(suite, data, allow_code)
    return run_campaign(plan, Path(out), jobs=jobs, executor=executor, progress=progress)


def run_campaign(suite: Suite, out: Path, announce: Callable[[str], None] | None = None, **options: Any) -> Comparison:
    """`options` are those of `run_trials`."""
    return Comparison(run_stored(suite.trials, out, announce, **options), suite.title)
