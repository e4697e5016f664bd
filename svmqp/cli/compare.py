"""`svmqp compare`: one problem on every backend, with each solver's claim beside our verdict."""

import textwrap
from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from typer import Option

from svmqp.cli import options
from svmqp.cli.options import FormKind
from svmqp.cli.output import on_terminal, print_json, print_table, say, verdict
from svmqp.errors import InvalidProblemError
from svmqp.problems.registry import CLASSIFIERS

FORMATS = {"objective": ".9g", "gap": ".1e", "zero": "d", "free": "d", "bound": "d", "seconds": ".3f"}
CLAIM_WIDTH = 22  # SciPy's claims are whole sentences; --json has them in full
TEXT_WIDTH = 100


def compare(
    source: options.Source,
    *,
    problem: options.ProblemFlags,
    kernel: options.KernelFlags,
    gamma: options.Gamma = None,
    table: options.TrainingTableFlags,
    backend: Annotated[list[str] | None, Option(metavar="NAMES", help="Only these backends: a,b or repeated.")] = None,
    form: Annotated[FormKind, Option(metavar="NAME", help="primal or dual; auto runs both.")] = FormKind["auto"],
    tol: options.Tol = 1e-6,
    time_limit: Annotated[float, Option(metavar="SECONDS", help="The limit for each run.")] = 60.0,
    memory: options.Memory = None,
    polish: Annotated[bool, Option("--polish", help="Grade the polished point, not the solver's own.")] = False,
    repeats: Annotated[int, Option(metavar="N", help="Time each run this often and give the median.")] = 1,
    jobs: Annotated[int, Option(metavar="N", help="How many runs go at once.")] = 1,
    as_json: options.Json = False,
) -> None:
    """Solve one problem with every backend and check each answer."""
    from svmqp import study
    from svmqp.cli import inputs, settings

    spec = settings.spec(problem, kernel, gamma)
    data = inputs.read_training(source, table, problem.problem)
    if spec.problem in CLASSIFIERS and (classes := len(np.unique(np.asarray(data.y)))) > 2:
        raise InvalidProblemError(f"{source} has {classes} classes, and compare takes two classes. fit takes more.")
    X, resolved, _ = spec.prepare(data.X)
    stated = spec.build(X, data.y, resolved, **inputs.grouping(data, spec.problem))
    frame = study.compare(
        {source: stated},
        options.items(backend) or None,
        forms=("primal", "dual") if form == "auto" else form,
        tol=tol,
        time_limit=time_limit,
        polish=polish,
        repeats=repeats,
        memory=settings.memory_bytes(memory),
        jobs=jobs,
        progress=on_terminal(),
    ).to_frame()
    runs = frame.astype(object).where(frame.notna(), None).to_dict("records")
    if as_json:
        print_json(runs)
        return
    say(f"{source}: {stated}\n")
    print_table(("backend", "form", "claim", "verdict", *FORMATS), map(_cells, runs), text_columns=4)
    say(f"\nThe claim is the solver's. The verdict is optimal only where the checked duality gap is at most {tol:g}.")
    say(
        "zero, free and bound count the rows by their multiplier" + ("." if polish else ", estimated without --polish.")
    )
    _explain(runs)


def _cells(run: Mapping[str, Any]) -> list[object]:
    claim = run["claim"] if len(run["claim"]) <= CLAIM_WIDTH else run["claim"][: CLAIM_WIDTH - 3] + "..."
    figures = ("" if run[name] is None else format(run[name], spec) for name, spec in FORMATS.items())
    return [run["backend"], run["form"], claim, verdict(run["status"]), *figures]


def _explain(runs: list[dict[str, Any]]) -> None:
    """Each message once, after the runs that share it."""
    for message in filter(None, dict.fromkeys(run["message"] for run in runs)):
        names = ", ".join(f"{run['backend']} ({run['form']})" for run in runs if run["message"] == message)
        say(textwrap.fill(f"{names}: {message}", TEXT_WIDTH, initial_indent="* ", subsequent_indent="  "))
