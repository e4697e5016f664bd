"""`svmqp path`: every C at which a row changes class."""

from itertools import groupby
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from typer import Exit, Option

from svmqp.cli import options
from svmqp.cli.output import NOT_CERTIFIED, on_terminal, print_json, say
from svmqp.errors import InvalidProblemError
from svmqp.problems.registry import OF_TWO_CLASSES

if TYPE_CHECKING:
    from svmqp.sensitivity import ExactPath

PICTURE = (8.0, 4.5)  # inches
SHOWN = 3  # events on a line; --json has them all


def path(
    source: options.Source,
    *,
    C_min: Annotated[float, Option("--C-min", "--c-min", metavar="NUMBER", help="Where the path starts.")] = 1e-3,
    C_max: Annotated[float, Option("--C-max", "--c-max", metavar="NUMBER", help="Where it ends.")] = 1e3,
    problem: options.Kind = options.ProblemKind["c-svc"],
    nu: Annotated[float | None, Option("--nu", metavar="NUMBER", help="In nu-svr.  [default: 0.5]")] = None,
    fixed: options.LossFlags,
    kernel: options.KernelFlags,
    gamma: options.Gamma = None,
    table: options.FittingTableFlags,
    tol: options.Tol = 1e-6,
    time_limit: Annotated[float | None, Option(metavar="SECONDS", help="End the path where it has got to.")] = None,
    memory: options.Memory = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
) -> None:
    """Follow the optimum as C rises, and print each breakpoint."""
    from svmqp.cli import files, inputs, settings
    from svmqp.sensitivity import exact_path

    spec = settings.spec(options.ProblemFlags(problem=problem, nu=nu, **vars(fixed)), kernel, gamma)
    files.check_paths(source, None, plot)
    data = inputs.read_training(source, table, spec)
    if spec.problem in OF_TWO_CLASSES and (classes := len(np.unique(np.asarray(data.y)))) > 2:
        raise InvalidProblemError(f"{source} has {classes} classes, and path takes two classes.")
    X, resolved, _ = spec.prepare(data.X, data.weights)
    stated = spec.build(X, data.y, resolved, data.weights, **inputs.grouping(data, spec.problem))
    found = exact_path(stated, C_min, C_max, tol=tol, time_limit=time_limit, progress=on_terminal())
    if as_json:
        print_json(_record(found))
    else:
        say(inputs.describe(source, data) + (", standardised" if spec.standardize else ""))
        say(f"{spec.problem}, {resolved}\n")
        _report(found)
    if plot is not None:
        from svmqp.plot import path as draw

        with files.picture(plot, *PICTURE) as figure:
            draw(found, ax=figure.subplots())
    if found.status != "optimal":
        raise Exit(NOT_CERTIFIED)


def _record(found: "ExactPath") -> dict[str, Any]:
    return {
        **{name: getattr(found, name) for name in ("status", "C_min", "C_max", "breakpoints")},
        "events": [{"C": C, "row": row, "from": before, "to": after} for C, row, before, after in found.events],
        "unresolved": [list(span) for span in found.unresolved],
    }


def _report(found: "ExactPath") -> None:
    """In plain lines, as there can be many thousands."""
    lines, changes = [f"{'C':>16} {'zero':>6} {'free':>6} {'bound':>6}  rows that change, from 0"], [""]
    for _, group in groupby(found.events, key=lambda event: event.C):
        words = [f"{row} {before} to {after}" for _, row, before, after in group]
        changes.append(", ".join(words[:SHOWN]) + f" and {len(words) - SHOWN} more" * (len(words) > SHOWN))
    for C, counts, change in zip([found.C_min, *found.breakpoints], found._counts(), changes, strict=True):
        lines.append(f"{C:16.10g} {' '.join(f'{count:6}' for count in counts)}  {change}".rstrip())
    say("\n".join(lines))
    say(f"\n{len(found.breakpoints)} breakpoints from C = {found.C_min:g} to {found.C_max:g}: {found.status}")
