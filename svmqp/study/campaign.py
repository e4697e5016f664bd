"""`run_suite`: run what a folder still lacks of a suite, and report on all of it."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

from svmqp.errors import InvalidProblemError
from svmqp.study.comparison import Comparison
from svmqp.study.settings import Row
from svmqp.study.store import Store
from svmqp.study.suite import Suite, read_suite
from svmqp.study.trials import Trial, require_posix, run_trials


def run_suite(
    suite: str | PathLike[str],
    out: str | PathLike[str],
    *,
    data: str | PathLike[str] | None = None,
    jobs: int = 1,
    executor: Any = None,
    progress: bool = False,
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
    return run_campaign(read_suite(suite, data), Path(out), jobs=jobs, executor=executor, progress=progress)


def run_campaign(suite: Suite, out: Path, announce: Callable[[str], None] | None = None, **options: Any) -> Comparison:
    """`options` are those of `run_trials`."""
    require_posix()
    unsaved: dict[str, Row] = {}

    def finished(trial: Trial, row: Row) -> None:
        if row.get("failure") == "executor":  # no fault of the solver's, so the next call tries again
            unsaved[missing[trial]] = row
        else:
            store.add(missing[trial], row)

    try:
        with Store(out, suite.trials) as store:
            missing = {trial: key for key, trial in suite.trials.items() if key not in store.rows}
            if announce:
                announce(f"{len(suite.trials)} runs: {len(store.rows)} stored, {len(missing)} to do.")
            run_trials(list(missing), finished, **options)
    except OSError as error:
        raise InvalidProblemError(f"Cannot store results in {out}: {error}") from error
    rows = store.rows | unsaved
    return Comparison((rows[key] for key in suite.trials), suite.title)
