"""Save and load models, in svmqp's format or LIBSVM's, and export them to ONNX."""

import os
from collections.abc import Callable
from functools import partial
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import IO, Any

from svmqp.errors import InvalidProblemError
from svmqp.files import replacing
from svmqp.io import archive, liblinear_model, libsvm_model, onnx_model
from svmqp.io.predictor import as_predictor
from svmqp.resources import over_budget
from svmqp.results.models.predictor import Predictor

WRITERS = {".model": libsvm_model.write, ".onnx": onnx_model.write}


def save_model(model: Any, path: str | PathLike[str]) -> None:
    """Write a model file. It is replaced in one step, so a failure leaves an earlier one as it was.

    Parameters
    ----------
    model : Solution, Model, Predictor or fitted estimator
        What to save. An ONNX file also holds a scikit-learn pipeline that ends in one of svmqp's estimators.
    path : str or path
        A name that ends in .model gives LIBSVM's format, one in .onnx a graph for onnxruntime, and any other
        svmqp's.

    Raises
    ------
    InvalidProblemError
        If the folder does not exist, or the format cannot hold the model. None holds a kernel of your own or a term
        in K(x, x).
    """
    write = _writer(model, Path(path).suffix.lower())
    target = Path(path).resolve()
    if not target.parent.is_dir() or (target.exists() and not target.is_file()):
        cause = "it is not a regular file" if target.exists() else f"there is no folder {target.parent}"
        raise InvalidProblemError(f"Cannot write {path}: {cause}.")
    with replacing(target) as stream:
        write(stream)


def _writer(model: Any, suffix: str) -> Callable[[IO[bytes]], None]:
    if hasattr(model, "named_steps"):
        if suffix != ".onnx":
            raise InvalidProblemError(
                "Only an ONNX file holds a pipeline. Give a name that ends in .onnx, or use pickle."
            )
        return partial(import_module("svmqp.estimators.onnx").write, model)  # only this needs scikit-learn
    predictor = as_predictor(model)
    if getattr(model, "_objects", None) is not None:
        raise InvalidProblemError(archive.NO_CODE)
    if getattr(predictor.model, "diagonal", 0):
        raise InvalidProblemError("A model file cannot hold a model with a term in K(x, x). Use pickle.")
    return partial(WRITERS.get(suffix, archive.write), predictor)


def load_model(path: str | PathLike[str]) -> Predictor:
    """Read a file from `save_model`, LIBSVM's svm-train or LIBLINEAR's train. No code in it can run.

    Parameters
    ----------
    path : str or path
        The content decides the format, whatever the name.

    Returns
    -------
    Predictor

    Raises
    ------
    InvalidProblemError
        If the file cannot be read, is damaged, is from a newer svmqp, or would pass the memory budget.
    """
    try:
        with open(path, "rb") as stream:
            if reason := over_budget(os.fstat(stream.fileno()).st_size / 8):
                raise InvalidProblemError(f"too large to load: {reason}.")
            start = stream.read(64)
            stream.seek(0)
            if start.startswith(archive.SIGNATURE):
                return archive.read(stream)
            if libsvm_model.SIGNATURE in start:
                return libsvm_model.read(stream)
            if liblinear_model.SIGNATURE in start:
                return liblinear_model.read(stream)
            raise InvalidProblemError("not a model file of svmqp, LIBSVM or LIBLINEAR, or a damaged one.")
    except OSError as error:
        raise InvalidProblemError(f"{path}: cannot be read: {error.strerror or error}.") from error
    except InvalidProblemError as error:
        raise InvalidProblemError(f"{path}: {error}") from error.__cause__
