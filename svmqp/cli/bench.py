"""svmqp bench: run a suite of comparisons and write its report."""

import contextlib
from pathlib import Path
from typing import Annotated

import typer

from svmqp.cli import options
from svmqp.cli.output import note, on_terminal, say, working
from svmqp.errors import InvalidProblemError


def bench(
    suite: Annotated[str, typer.Argument(help="A TOML file, or quick, classic, scaling or conditioning.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results and the report.")],
    data: Annotated[Path | None, typer.Option(metavar="DIR", help="A folder with the suite's data files.")] = None,
    jobs: Annotated[int, typer.Option(min=1, metavar="N", help="Runs at once on this machine.")] = 1,
    scheduler: options.Scheduler = None,
    allow_code: Annotated[
        bool, typer.Option("--allow-code", help="Run the classes, functions and commands that it names.")
    ] = False,
) -> None:
    """Run a suite of solver comparisons and write a report. The same command resumes an interrupted one."""
    from svmqp.study.campaign import run_campaign
    from svmqp.study.suite import read_suite
    from svmqp.study.tables import to_text
    from svmqp.study.trials import dask_client

    if scheduler is not None and jobs != 1:
        raise InvalidProblemError("Give --jobs or --scheduler, not both: the cluster decides how many runs go at once.")
    with working("Checking the suite"):
        plan = read_suite(suite, data, allow_code)
    try:
        with contextlib.nullcontext() if scheduler is None else dask_client(scheduler) as executor:
            if executor is not None and not executor.nthreads():
                note("The cluster has no worker yet. The runs wait for one.")
            comparison = run_campaign(plan, out, jobs=jobs, executor=executor, progress=on_terminal(), announce=note)
    except KeyboardInterrupt:
        note(f"The finished runs are in {out}. The same command resumes.")
        raise
    page = comparison.report(out, progress=on_terminal())
    say(f"{to_text(comparison.scores())}\n\nReport: {page}")
    if lost := (comparison.to_frame()["failure"] == "executor").sum():
        note(f"The cluster lost {lost} runs. The same command tries them again.")
        raise typer.Exit(1)
