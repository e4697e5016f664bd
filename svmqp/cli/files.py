"""The files that --save and --plot write. What would stop the writing is reported before the solver starts."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from svmqp.cli.output import note, working
from svmqp.errors import InvalidProblemError
from svmqp.io import Dataset, Predictor, libsvm_model, onnx_model, save_model
from svmqp.problems.registry import CLASSIFIERS
from svmqp.training.spec import TrainingSpec

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PICTURES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
DOTS_AN_INCH = 130


def check_paths(source: str, save: Path | None, plot: Path | None) -> None:
    if plot is not None and plot.suffix.lower() not in PICTURES:
        raise InvalidProblemError(f"--plot takes a name that ends in one of {', '.join(PICTURES)}, not {plot}.")
    taken = {Path(source).resolve(): "the data file"} if Path(source).exists() else {}
    for flag, path in (("--save", save), ("--plot", plot)):
        if path is None:
            continue
        if path.resolve() in taken:
            raise InvalidProblemError(f"{flag} {path} would overwrite {taken[path.resolve()]}.")
        if path.is_dir() or not os.access(path.parent, os.W_OK) or not path.parent.is_dir():
            cause = "it is a folder" if path.is_dir() else f"{path.parent} is not a folder that can be written to"
            raise InvalidProblemError(f"{flag} cannot write {path}: {cause}.")
        taken[path.resolve()] = f"the file of {flag}"


def check_format(save: Path | None, spec: TrainingSpec, data: Dataset) -> None:
    suffix = "" if save is None else save.suffix.lower()
    if suffix not in (".model", ".onnx"):
        return
    _, kernel, _ = replace(spec, standardize=False, gamma=1.0).prepare(data.X)
    if suffix == ".onnx":
        onnx_model.check_writable(kernel, data.encoding is not None and any(data.encoding.categories))
    else:
        classes = np.unique(np.asarray(data.y)) if spec.problem in CLASSIFIERS else None
        libsvm_model.check_problem(spec.problem)
        libsvm_model.check_writable(kernel, classes, spec.standardize, data.encoding is not None)


def as_in_file(predictor: Predictor, data: Dataset) -> Predictor:
    """With what new data must match: the columns, or for a kernel matrix the numbers that its lines gave themselves."""
    model = predictor.model
    if data.serials is not None:
        model = replace(model, support=np.sort(data.serials)[model.support] - 1, n_features=int(data.serials.max()))
    known: dict[str, Any] = {name: getattr(data, name) for name in ("feature_names", "label", "encoding")}
    return replace(predictor, model=model, first_index=data._counted_from, **known)


def write_model(path: Path, predictor: Predictor, data: Dataset) -> None:
    save_model(as_in_file(predictor, data), path)
    note(f"The model is in {path}.")


@contextmanager
def picture(path: Path, width: float, height: float) -> Iterator["Figure"]:
    """A figure of this size in inches, which needs no display, written when the block ends."""
    from matplotlib.figure import Figure

    with working(f"Drawing {path}"):
        figure = Figure((width, height), layout="constrained")
        yield figure
        figure.savefig(path, dpi=DOTS_AN_INCH)
    note(f"The picture is in {path}.")
