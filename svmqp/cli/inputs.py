"""Read DATA, and stop before any solve if its labels do not suit the problem."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Array
from svmqp.cli.options import TableFlags
from svmqp.cli.output import note, working
from svmqp.errors import InvalidProblemError
from svmqp.io import Dataset, Predictor, load_data
from svmqp.io.data import Trained
from svmqp.io.data.cells import is_word
from svmqp.kernels.registry import is_precomputed
from svmqp.problems.registry import CLASSIFIERS, REGRESSIONS
from svmqp.results.models.scaling import Scaling

if TYPE_CHECKING:
    from svmqp.training.spec import TrainingSpec

MANY_CLASSES = 20  # past this, classes of under three rows on average are measurements or identifiers
ROWS_A_CLASS = 3


def _read(source: str, table: TableFlags, **options: Any) -> Dataset:
    options |= {name: value for name, value in vars(table).items() if value is not None}
    with working(f"Reading {source}"):
        data = load_data(source, **options)
    for remark in data.notes:
        note(f"note: {remark}")
    return data


def read_training(source: str, table: TableFlags, spec: "TrainingSpec", has_folds: bool = False) -> Dataset:
    problem = spec.problem
    if table.group is not None and problem != "ranking" and not has_folds:
        raise InvalidProblemError(
            "--group goes with --problem ranking, or with folds: --cv, --probability or tune. To leave a column out, "
            "use --drop."
        )
    kinds = {"numeric_label": problem in REGRESSIONS, "precomputed": is_precomputed(spec.kernel)}
    data = _read(source, table, labelled=problem != "one-class", **kinds)
    if data.y is not None and problem != "one-class":
        labels = f"{source}: the labels" + (f" in column {data.label!r}" if data.label else "")
        (_check_classes if problem in CLASSIFIERS else _check_targets)(data.y, labels)
    return data


def read_for_model(source: str, table: TableFlags, predictor: Predictor, **options: Any) -> tuple[Dataset, Predictor]:
    """The data in the model's features, and the model for those. For LIBSVM text, that takes any width."""
    options["numeric_label"] = predictor.classes is None
    data = _read(source, table, trained=Trained.of(predictor), **options)
    return data, replace(predictor, any_width=predictor.any_width or sparse.issparse(data.X), encoding=None)


def read_test(source: str, table: TableFlags, training: Dataset, problem: str, scaling: Scaling | None) -> Any:
    """The `test` of a comparison."""
    data = _read(source, table, trained=Trained.like(training), numeric_label=problem in REGRESSIONS)
    if data.y is None:
        raise InvalidProblemError(f"--test {source} has no labels.")
    if training.serials is not None:
        return data.X[:, np.sort(training.serials) - 1], data.y
    X = data.X if scaling is None else scaling.transform(data.X[:, : training.X.shape[1]])
    return X, data.y, *grouping(data, problem).values()


def grouping(data: Dataset, problem: str) -> dict[str, Any]:
    """The argument of a ranking that comes with the data."""
    return {} if problem != "ranking" or data.groups is None else {"groups": groups_of(data)}


def groups_of(data: Dataset) -> Array | None:
    if data.groups is not None and (lacking := data.groups == "").any():
        raise InvalidProblemError(f"row {lacking.argmax() + 1} has no qid, and others do. Give every row one, or none.")
    return data.groups


def describe(source: str, data: Dataset) -> str:
    return f"{source}: {data.X.shape[0]} rows, {data.X.shape[1]} features"


def _check_classes(y: Array, labels: str) -> None:
    classes = np.unique(y)
    if len(classes) == 1:
        raise InvalidProblemError(
            f"{labels} have only one class ({classes.item()!r}). Choose the label with --label, or detect novelty with "
            "--problem one-class."
        )
    scattered = len(classes) > MANY_CLASSES and ROWS_A_CLASS * len(classes) > len(y)
    if scattered or (y.dtype.kind == "f" and len(classes) > 2):
        raise InvalidProblemError(
            f"{labels} take {len(classes)} values in {len(y)} rows ({classes[0]} to {classes[-1]}), so they are not "
            "classes. Choose the label with --label, or fit a regression with --problem epsilon-svr."
        )


def _check_targets(y: Array, labels: str) -> None:
    if y.dtype.kind == "U":
        row = int(np.argmax([is_word(cell) for cell in y.tolist()]))
        raise InvalidProblemError(
            f"{labels} must be numbers for a regression, but row {row + 1} has {str(y[row])!r}. "
            "Correct it, or choose the label with --label."
        )
