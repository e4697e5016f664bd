"""`svmqp fit`: train, certify, and save or draw the result."""

from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
import typer

from svmqp.cli import options
from svmqp.cli.output import NOT_CERTIFIED, note, print_json, say
from svmqp.errors import InvalidProblemError, NotSeparableError
from svmqp.text import for_matplotlib

if TYPE_CHECKING:
    from svmqp.io import Dataset
    from svmqp.training.fitting import Fit

DRAWN_PAIRS = 6
PANEL, LEGEND = (5.0, 4.0), 1.5  # inches


def fit(
    source: options.Source,
    *,
    problem: options.ProblemFlags,
    kernel: options.KernelFlags,
    gamma: options.Gamma = None,
    class_weight: options.ClassWeight = None,
    probability: options.Probability = False,
    cv: Annotated[
        str | None,
        typer.Option("--cv", metavar="K", callback=options.fold_count, help="Also score it on so many folds, or loo."),
    ] = None,
    seed: options.Seed = 0,
    table: options.FittingTableFlags,
    solver: options.SolverFlags,
    max_iter: Annotated[int | None, typer.Option(metavar="N", help="Stop after so many iterations.")] = None,
    memory: options.Memory = None,
    save: options.Save = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
) -> None:
    """Train a model and certify it."""
    from svmqp.cli import files, inputs, settings
    from svmqp.cli.results import is_certified, record, report, trained
    from svmqp.cli.scores import worded

    spec = settings.spec(problem, kernel, gamma)
    how = settings.solver(solver, max_iter)
    files.check_paths(source, save, plot)
    if plot is not None and spec.problem == "ranking":
        raise InvalidProblemError("--plot draws the α of each row, and a ranking has one for each pair.")
    settings.require_classes(spec.problem, {"--class-weight": class_weight, "--probability": probability})
    data = inputs.read_training(source, table, spec, has_folds=cv is not None or probability)
    files.check_format(save, spec, data)
    weights, scores = settings.class_weights(class_weight, data.y), None
    if cv is not None:
        from svmqp.cli.validating import Splits, cross_validated, setting_of

        setting_of(spec.problem)
        splits = Splits.of(data, spec, how, weights, cv, seed, "--cv")
    try:
        result = trained(spec, data, how, weights, seed if probability else None)
        scores = None if cv is None else cross_validated(splits, spec, how, result.predictor)
    except NotSeparableError as error:
        if as_json:
            print_json({"status": "not_separable", "message": str(error), "witness": asdict(error.witness)})
        raise
    if as_json:
        print_json(record(result, data) | {"parameters": dict(spec.parameters)} | ({"cv": scores} if scores else {}))
    else:
        say(inputs.describe(source, data) + (", standardised" if spec.standardize else ""))
        report(result)
        if scores and "rows" in scores:
            say(f"\nHeld out in {splits.count} folds: {worded(scores)}")
    if is_short := scores is not None and scores["gap"] > how.tol:
        note("warning: a fit on a fold is not certified, so the score may be off")
    if save is not None:
        files.write_model(save, result.predictor, data)
    if plot is not None:
        _draw(plot, result, data)
    if is_short or not is_certified(result):
        raise typer.Exit(NOT_CERTIFIED)


def _draw(path: Path, result: "Fit", data: "Dataset") -> None:
    """A row of panels for each pair of classes: the boundary if there is one to draw, and the multipliers."""
    from svmqp.cli import files
    from svmqp.plot.solution import boundary, has_boundary, multipliers

    scaling, solutions = result.predictor.scaling, list(islice(result.solutions, DRAWN_PAIRS))
    if len(result.solutions) > DRAWN_PAIRS:
        note(f"note: the picture shows the first {DRAWN_PAIRS} of {len(result.solutions)} pairs of classes")
    columns = 2 if has_boundary(solutions[0].model) else 1
    y = np.ones(data.X.shape[0]) if data.y is None else data.y
    names = data.feature_names or ()
    if len(names) != data.X.shape[1]:  # there are none, or categories have made more features
        names = ("feature 1", "feature 2")[: data.X.shape[1]]
    with files.picture(path, columns * PANEL[0] + LEGEND, len(solutions) * PANEL[1]) as figure:
        for solution, panels in zip(solutions, figure.subplots(len(solutions), columns, squeeze=False), strict=True):
            rows = np.isin(y, np.asarray(solution.classes)) if len(solutions) > 1 else np.ones(len(y), bool)
            multipliers(solution, y[rows], ax=panels[-1])
            if columns == 2:
                X = data.X[rows] if scaling is None else scaling.transform(data.X[rows])
                boundary(solution, X, y[rows], ax=panels[0])
                panels[0].get_legend().remove()
                for axis, name in zip((panels[0].xaxis, panels[0].yaxis), names, strict=False):
                    axis.set_label_text(for_matplotlib(name if scaling is None else f"{name}, standardised"))
