"""`svmqp compare`: one problem on backends and competitors, with each solver's claim beside our verdict."""

import shlex
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Option

from svmqp.cli import options
from svmqp.cli.options import FormKind
from svmqp.cli.output import note, on_terminal, print_json, print_table, say, verdict
from svmqp.cli.wording import with_flags
from svmqp.errors import InvalidProblemError
from svmqp.problems.registry import OF_TWO_CLASSES

FORMATS = {"seed": "d", "objective": ".9g", "gap": ".1e", "suboptimality": ".1e", "test_error": ".4g"}
FORMATS |= {"zero": "d", "free": "d", "bound": "d", "seconds": ".4f", "grading_seconds": ".4f"}
CLAIM_WIDTH = 22  # SciPy's claims are whole sentences; --json has them in full
TEXT_WIDTH = 100


@dataclass(frozen=True)
class EntrantFlags:
    backend: Annotated[
        list[str] | None, Option(metavar="NAMES", help="Backends, sklearn, liblinear or intelex: a,b or repeated.")
    ] = None
    allow_code: options.AllowCode = False
    function: Annotated[
        list[str] | None, Option(metavar="MODULE:NAME", help="A competitor of your own, imported from this folder.")
    ] = None
    command: Annotated[
        list[str] | None,
        Option(metavar="WORDS", help='A program, run with no shell: "svm-train -c {C} -g {gamma} {data} {model}".'),
    ] = None


def compare(
    source: options.Source,
    *,
    problem: options.ProblemFlags,
    kernel: options.KernelFlags,
    gamma: options.Gamma = None,
    table: options.FittingTableFlags,
    entrants: EntrantFlags,
    form: Annotated[FormKind, Option(metavar="NAME", help="primal or dual; auto runs both.")] = FormKind["auto"],
    tol: options.Tol = 1e-6,
    time_limit: Annotated[float, Option(metavar="SECONDS", help="The limit for each run.")] = 60.0,
    memory: options.Memory = None,
    polish: Annotated[bool, Option("--polish", help="Grade the polished point, not the solver's own.")] = False,
    repeats: Annotated[int, Option(metavar="N", help="Time each run this often and give the median.")] = 1,
    jobs: Annotated[int, Option(metavar="N", help="How many runs go at once.")] = 1,
    seeds: Annotated[list[str] | None, Option("--seeds", metavar="SEEDS", help="A run for each: 0,1,2.")] = None,
    max_iter: Annotated[int | None, Option(metavar="N", min=1, help="A cap on each solver's iterations.")] = None,
    no_retries: Annotated[bool, Option("--no-retries", help="Call each solver once, with --tol as it is.")] = False,
    test: Annotated[str | None, Option(metavar="DATA", help="Rows for the test error.")] = None,
    trace: Annotated[bool, Option("--trace", help="Record the curves, for --out and --json.")] = False,
    out: Annotated[Path | None, Option(metavar="DIR", help="Store and resume the runs here, with a report.")] = None,
    as_json: options.Json = False,
) -> None:
    """Solve one problem with several solvers and check each answer."""
    from svmqp import study
    from svmqp.cli import inputs, settings

    spec = settings.spec(problem, kernel, gamma)
    data = inputs.read_training(source, table, spec)
    if spec.problem in OF_TWO_CLASSES and (classes := len(np.unique(np.asarray(data.y)))) > 2:
        raise InvalidProblemError(f"{source} has {classes} classes, and compare takes two classes. fit takes more.")
    X, resolved, scaling = spec.prepare(data.X, data.weights)
    stated = spec.build(X, data.y, resolved, data.weights, **inputs.grouping(data, spec.problem))
    comparison = study.compare(
        {source: stated},
        _entrants(entrants),
        forms=("primal", "dual") if form == "auto" else form,
        tol=tol,
        time_limit=time_limit,
        polish=polish,
        repeats=repeats,
        memory=options.memory_bytes(memory),
        jobs=jobs,
        progress=on_terminal(),
        seeds=[_seed(text) for text in options.items(seeds)] or None,
        max_iter=max_iter,
        retries=not no_retries,
        test=None if test is None else inputs.read_test(test, table, data, spec.problem, scaling),
        trace=trace,
        out=out,
    )
    frame = comparison.to_frame()
    runs = frame.astype(object).where(frame.notna(), None).to_dict("records")
    if as_json:
        print_json(runs)
    else:
        say(f"{source}: {stated}\n")
        _print_runs(runs, tol, polish)
    if out is not None:
        note(f"Report: {comparison.report(out, progress=on_terminal())}")


def _entrants(flags: EntrantFlags) -> list[Any] | None:
    from svmqp.cli import settings
    from svmqp.study import Command
    from svmqp.study.functions import imported_competitor

    entrants = [settings.backend(name, flags.allow_code) for name in options.items(flags.backend)]
    entrants += [imported_competitor(name, Path.cwd()) for name in flags.function or ()]
    for text in flags.command or ():
        try:
            entrants.append(Command(shlex.split(text)))
        except ValueError as error:
            raise InvalidProblemError(f"--command {text!r}: {error}") from None
    return entrants or None


def _seed(text: str) -> int:
    if not text.isdecimal():
        raise InvalidProblemError(f"--seeds takes whole numbers such as 0,1,2, not {text!r}.")
    return int(text)


def _print_runs(runs: list[dict[str, Any]], tol: float, polish: bool) -> None:
    wanted = {
        "seed": len({run["seed"] for run in runs}) > 1,
        "suboptimality": any(run["form"] == "own" for run in runs),
        "test_error": any(run["test_error"] is not None for run in runs),
    }
    names = [name for name in FORMATS if wanted.get(name, True)]
    header = (
        "backend",
        "form",
        "claim",
        "verdict",
        *(name.removesuffix("_seconds").replace("_", " ") for name in names),
    )
    print_table(header, (_cells(run, names) for run in runs), text_columns=4)
    say(f"\nThe claim is the solver's. The verdict is optimal only where the checked duality gap is at most {tol:g}.")
    say(
        "zero, free and bound count the rows by their multiplier" + ("." if polish else ", estimated without --polish.")
    )
    say("seconds are the solver's own, and grading those of the check.")
    if runs[0]["alpha_unique"] is False:
        say("The optimal multipliers are not unique here, so those counts are one choice of many.")
    _explain(runs)


def _cells(run: Mapping[str, Any], names: list[str]) -> list[object]:
    claim = run["claim"] if len(run["claim"]) <= CLAIM_WIDTH else run["claim"][: CLAIM_WIDTH - 3] + "..."
    figures = ("" if run[name] is None else format(run[name], FORMATS[name]) for name in names)
    return [run["backend"], run["form"], claim, verdict(run["status"]), *figures]


def _explain(runs: list[dict[str, Any]]) -> None:
    """Each message once, after the runs that share it."""
    for message in filter(None, dict.fromkeys(run["message"] for run in runs)):
        names = ", ".join({f"{run['backend']} ({run['form']})": 0 for run in runs if run["message"] == message})
        say(
            textwrap.fill(
                f"{names}: {with_flags(message, False)}", TEXT_WIDTH, initial_indent="* ", subsequent_indent="  "
            )
        )
