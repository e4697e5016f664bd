"""`svmqp tune`: cross-validate over C and gamma, and refit with the best."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from typer import Exit, Option

from svmqp.arrays import Array, Vector
from svmqp.cli import options
from svmqp.cli.output import NOT_CERTIFIED, note, print_json, print_table, say
from svmqp.errors import InvalidProblemError
from svmqp.problems.pairs import pairs_in_order
from svmqp.problems.registry import CLASSIFIERS
from svmqp.validation import as_number

if TYPE_CHECKING:
    from svmqp.cli.validating import Splits
    from svmqp.training.grid import Grid

PICTURE = (8.0, 4.5)  # inches
# Those of scikit-learn's scores that need neither probabilities nor a choice of the positive class.
FOR_CLASSES = ("accuracy", "balanced_accuracy", "f1_macro", "f1_weighted", "matthews_corrcoef", "roc_auc")
FOR_VALUES = ("r2", "neg_mean_squared_error", "neg_root_mean_squared_error", "neg_mean_absolute_error")
PINBALL, PAIRS = "neg_mean_pinball_loss", "pair_accuracy"
Score: Any = options.choices((*FOR_CLASSES, *FOR_VALUES, PINBALL, PAIRS))
SCORING = (
    f"{', '.join(FOR_CLASSES)}; for a regression {', '.join(FOR_VALUES)}. There accuracy stands for r2, for a "
    f"quantile's {PINBALL} or for a ranking's {PAIRS}."
)
COUNT_OF_CS, COUNT_OF_GAMMAS = 10, 5
NU_SHARES = (0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8)  # of the largest feasible ν


def tune(
    source: options.Source,
    *,
    Cs: Annotated[list[str] | None, Option("-C", metavar="NUMBERS", help="Such as 0.1,1,10.  [default: ten]")] = None,
    problem: options.Kind = options.ProblemKind["c-svc"],
    nus: Annotated[
        list[str] | None, Option("--nu", metavar="NUMBERS", help="Those to try in nu-svc; that of nu-svr.")
    ] = None,
    fixed: options.LossFlags,
    kernel: options.KernelFlags,
    gammas: Annotated[
        list[str] | None, Option("--gamma", metavar="NUMBERS", help="Such as 1/13,scale.  [default: five about scale]")
    ] = None,
    folds: Annotated[
        str, Option(metavar="N", callback=options.fold_count, help="Up to the number of rows, which loo stands for.")
    ] = "5",
    seed: options.Seed = 0,
    scoring: Annotated[Score, Option(metavar="NAME", help=SCORING)] = Score["accuracy"],
    class_weight: options.ClassWeight = None,
    probability: options.Probability = False,
    table: options.FittingTableFlags,
    solver: options.SolverFlags,
    scheduler: options.Scheduler = None,
    memory: options.Memory = None,
    save: options.Save = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
) -> None:
    """Choose C, or nu, and gamma by cross-validation, and refit."""
    from svmqp.cli import files, inputs, results, settings
    from svmqp.cli.validating import Splits, setting_of
    from svmqp.training.grid import gammas_of, search
    from svmqp.training.spec import TrainingSpec

    setting = setting_of(problem)
    tried = {"C": _numbers(Cs, "-C"), "nu": _numbers(nus, "--nu")}
    if setting == "C" and len(tried["nu"]) > 1:
        raise InvalidProblemError(f"--nu takes several values only in nu-svc, and this is {problem}.")
    firsts: dict[str, Any] = {name: next(iter(values), None) for name, values in tried.items()}
    parameters = settings.problem_settings(problem, options.SettingFlags(**vars(fixed), **firsts), {})
    chosen = settings.kernel_settings(kernel, [settings.gamma_value(text) for text in options.items(gammas)] or None)
    gamma_axis = chosen.pop("gamma", COUNT_OF_GAMMAS)
    how = settings.solver(solver)
    has_scale = isinstance(gamma_axis, list) and "scale" in gamma_axis
    spec = TrainingSpec(problem, parameters, **chosen, gamma="scale" if has_scale else 1.0)
    settings.require_classes(problem, {"--class-weight": class_weight, "--probability": probability})
    files.check_paths(source, save, plot)
    data = inputs.read_training(source, table, spec, has_folds=True)
    files.check_format(save, spec, data)
    weights = settings.class_weights(class_weight, data.y)
    splits = Splits.of(data, spec, how, weights, folds, seed, "--folds")
    scoring, scorer = _scorer(scoring, spec.parameters, splits)
    validation = splits.validation(_values(setting, tried[setting], splits), how, scorer)
    with nullcontext() if scheduler is None else _cluster(scheduler):
        grid = search(validation, spec, splits.folds, gammas_of(gamma_axis, spec, data.X, data.weights), splits.pools)
        result = results.trained(grid.best_spec(spec), data, how, weights, seed if probability else None)
    if as_json:
        print_json(_record(grid) | {"scoring": scoring, "refit": results.record(result, data)})
    else:
        over = f"{scoring} of the predictions from" if splits.pools else f"Mean {scoring} over"
        say(f"{inputs.describe(source, data)}. {'The ' * splits.pools}{over} {splits.count} folds:\n")
        _report(grid)
        results.report(result)
    _note_edges(grid)
    if save is not None:
        files.write_model(save, result.predictor, data)
    if plot is not None:
        _draw(plot, grid)
    if not results.is_certified(result) or grid.gaps.max() > solver.tol:
        raise Exit(NOT_CERTIFIED)


def _numbers(texts: list[str] | None, flag: str) -> list[float]:
    return [options.number(text, flag) for text in options.items(texts)]


def _values(setting: str, given: list[float], splits: "Splits") -> Vector:
    from svmqp.training.grid import Cs_of
    from svmqp.training.nu import largest_nus

    if setting == "C":
        return Cs_of(given or COUNT_OF_CS)
    largest = min(largest_nus(fold.labels).min() for fold in splits.folds if fold.labels is not None)
    if given and max(given) > largest:
        note(f"warning: above --nu {largest:.4g}, some pairs of classes are solved at their own largest feasible nu")
    usual = [float(f"{share * largest:.2g}") for share in NU_SHARES]
    return np.unique([as_number(nu, "nu", most=1) for nu in given] or usual)


def _scorer(name: str, parameters: Any, splits: "Splits") -> tuple[str, Any]:
    from sklearn.metrics import get_scorer, make_scorer, mean_pinball_loss

    problem = splits.problem
    offered = {"ranking": (PAIRS,), "quantile": (PINBALL, *FOR_VALUES)}.get(problem, FOR_VALUES)
    offered = FOR_CLASSES if problem in CLASSIFIERS else offered
    name = offered[0] if name == "accuracy" else name
    if name not in offered:
        raise InvalidProblemError(f"--scoring {name} does not go with --problem {problem}; {', '.join(offered)} do.")
    if name == "roc_auc" and (count := len(np.unique(np.asarray(splits.data.y)))) > 2:
        raise InvalidProblemError(f"the data has {count} classes, and --scoring roc_auc takes two.")
    if name == PINBALL:
        return name, make_scorer(mean_pinball_loss, greater_is_better=False, alpha=parameters["quantile"])
    if name != PAIRS:
        return name, get_scorer(name)
    groups = splits.ranked_within

    def share_in_order(y: Array, scores: Array) -> float:
        correct, pairs = pairs_in_order(scores, y, groups)
        return correct / pairs if pairs else np.nan

    return name, make_scorer(share_in_order)


@contextmanager
def _cluster(address: str) -> Iterator[None]:
    from joblib import parallel_config

    from svmqp.study.trials import dask_client

    with dask_client(address) as client, parallel_config("dask", client=client, n_jobs=-1):
        yield


def _flag(name: str) -> str:
    return "-C" if name == "C" else f"--{name}"


def _record(grid: "Grid") -> dict[str, Any]:
    best = {"gamma": None} | grid.cells[grid.best] | {"score": grid.table[grid.best].mean()}
    return best | {f"{grid.setting}s": grid.values, "gammas": grid.gammas, "scores": grid.scores.mean(axis=2)}


def _report(grid: "Grid") -> None:
    header = [grid.setting, *("score" if gamma is None else f"gamma {gamma:.3g}" for gamma in grid.gammas)]
    rows = zip(grid.values, grid.scores.mean(axis=2).T, strict=True)
    print_table(header, ([f"{value:.4g}", *map(_score_text, scores)] for value, scores in rows), text_columns=0)
    flags = " ".join(f"{_flag(name)} {value:.6g}" for name, value in grid.cells[grid.best].items())
    say(f"\nThe best is {_score_text(grid.table[grid.best].mean())}, with {flags}. Refitted on all rows:\n")


def _score_text(score: float) -> str:
    return f"{score:.4f}" if not score or 0.01 <= abs(score) < 1e5 else f"{score:.3e}"


def _draw(path: Path, grid: "Grid") -> None:
    from svmqp import plot
    from svmqp.cli import files

    with files.picture(path, *PICTURE) as figure:
        gammas = None if grid.gammas == [None] else grid.gammas
        plot.grid(grid.values, gammas, grid.scores.mean(axis=2), ax=figure.subplots()).set_xlabel(grid.setting)


def _note_edges(grid: "Grid") -> None:
    for name, best in grid.cells[grid.best].items():
        tried = grid.gammas if name == "gamma" else grid.values.tolist()
        if len(tried) > 2 and best in (min(tried), max(tried)):
            note(f"note: the best {name} is at an end of the grid; {_flag(name)} takes a wider list")
