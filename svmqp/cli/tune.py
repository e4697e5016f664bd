"""`svmqp tune`: cross-validate over C and gamma, and refit with the best."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from typer import Exit, Option

from svmqp.cli import options
from svmqp.cli.output import NOT_CERTIFIED, note, on_terminal, print_json, print_table, say
from svmqp.errors import InvalidProblemError

if TYPE_CHECKING:
    from svmqp.estimators import SVCCV
    from svmqp.io import Dataset

PICTURE = (8.0, 4.5)  # inches
# Those of scikit-learn's scores that need neither probabilities nor a choice of the positive class.
SCORES = ("accuracy", "balanced_accuracy", "f1_macro", "f1_weighted", "matthews_corrcoef", "roc_auc")
Score: Any = options.choices(SCORES)


def tune(
    source: options.Source,
    *,
    Cs: Annotated[list[str] | None, Option("-C", metavar="NUMBERS", help="Such as 0.1,1,10.  [default: ten]")] = None,
    loss: options.Loss = None,
    no_intercept: options.NoIntercept = False,
    kernel: options.KernelFlags,
    gammas: Annotated[
        list[str] | None, Option("--gamma", metavar="NUMBERS", help="Such as 1/13,scale.  [default: five about scale]")
    ] = None,
    folds: Annotated[int, Option(metavar="N", min=2, help="Stratified folds.")] = 5,
    seed: Annotated[int, Option(metavar="N", min=0, max=2**32 - 1, help="For shuffling the rows into folds.")] = 0,
    scoring: Annotated[Score, Option(metavar="NAME", help=f"{', '.join(SCORES)}.")] = Score["accuracy"],
    table: options.TrainingTableFlags,
    solver: options.SolverFlags,
    scheduler: options.Scheduler = None,
    save: options.Save = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
) -> None:
    """Choose C and gamma by cross-validation, and refit."""
    from svmqp.cli import files, inputs, results, settings
    from svmqp.estimators import SVCCV
    from svmqp.estimators.training import TrainingResult, TrainingSpec

    chosen = settings.kernel_settings(kernel, [settings.gamma_value(text) for text in options.items(gammas)] or None)
    axes = {"Cs": [options.number(text, "-C") for text in options.items(Cs)], "gammas": chosen.pop("gamma", None)}
    search = SVCCV(
        **{name: values for name, values in axes.items() if values},
        **chosen,
        **vars(solver),
        loss=loss or "hinge",
        fit_intercept=not no_intercept,
        cv=folds,
        random_state=seed,
        scoring=scoring,
        verbose=on_terminal(),
    )
    files.check_paths(source, save, plot)
    data = inputs.read_training(source, table, "c-svc")
    files.check_format(save, TrainingSpec(**chosen), data)
    _check_classes(source, data, folds, scoring)
    with nullcontext() if scheduler is None else _cluster(scheduler):
        search.fit(data.X, data.y)
    result = TrainingResult(search.predictor_, search._solved)
    if as_json:
        print_json(_record(search) | {"refit": results.record(result, data)})
    else:
        say(f"{inputs.describe(source, data)}. Mean {scoring} over {folds} folds:\n")
        _report(search)
        results.report(result)
    _note_edges(search)
    if save is not None:
        files.write_model(save, result.predictor, data)
    if plot is not None:
        _draw(plot, search)
    if not results.is_certified(result) or search.cv_results_["max_gap"].max() > solver.tol:
        raise Exit(NOT_CERTIFIED)


def _check_classes(source: str, data: "Dataset", folds: int, scoring: str) -> None:
    _, counts = np.unique(np.asarray(data.y), return_counts=True)
    if counts.max() < folds:
        raise InvalidProblemError(
            f"{source}: --folds {folds} is more than its largest class has rows ({counts.max()})."
        )
    if scoring == "roc_auc" and len(counts) > 2:
        raise InvalidProblemError(f"{source} has {len(counts)} classes, and --scoring roc_auc takes two.")


@contextmanager
def _cluster(address: str) -> Iterator[None]:
    from joblib import parallel_config

    from svmqp.study.trials import dask_client

    with dask_client(address) as client, parallel_config("dask", client=client, n_jobs=-1):
        yield


def _record(search: "SVCCV") -> dict[str, Any]:
    best = {"C": search.C_, "gamma": search.gamma_, "score": search.best_score_}
    return best | {"Cs": search.Cs_, "gammas": search.gammas_, "scores": search.scores_.mean(axis=2)}


def _report(search: "SVCCV") -> None:
    header = ["C", *("score" if gamma is None else f"gamma {gamma:.3g}" for gamma in search.gammas_)]
    by_C = zip(search.Cs_, search.scores_.mean(axis=2).T, strict=True)
    print_table(header, ([f"{C:.4g}", *(f"{score:.4f}" for score in scores)] for C, scores in by_C), text_columns=0)
    gamma = "" if search.gamma_ is None else f" --gamma {search.gamma_:.6g}"
    say(f"\nThe best is {search.best_score_:.4f}, with -C {search.C_:.6g}{gamma}. Refitted on all rows:\n")


def _draw(path: Path, search: "SVCCV") -> None:
    from svmqp.cli import files
    from svmqp.plot import grid

    with files.picture(path, *PICTURE) as figure:
        gammas = None if search.gamma_ is None else search.gammas_
        grid(search.Cs_, gammas, search.scores_.mean(axis=2), ax=figure.subplots())


def _note_edges(search: "SVCCV") -> None:
    for flag, best, tried in (("-C", search.C_, search.Cs_), ("--gamma", search.gamma_, search.gammas_)):
        if len(tried) > 2 and best in (min(tried), max(tried)):
            note(f"note: the best {flag.lstrip('-')} is at an end of the grid; {flag} takes a wider list")
