"""LIBSVM's model files: lines of "key values", the line "SV", and a line for each support vector."""

import io
import math
import re
from dataclasses import replace
from itertools import pairwise
from typing import IO, Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Array, Data
from svmqp.errors import InvalidProblemError
from svmqp.io.drift import drift_of_plain_sum
from svmqp.io.pairs import RowParser
from svmqp.kernels import RBF, Kernel, Linear, Polynomial, Precomputed, Sigmoid
from svmqp.problems import OneClass
from svmqp.problems.registry import ALL_IN_ONE, CLASSIFIERS, LIBSVM_PROBLEMS, REGRESSIONS
from svmqp.results.models.model import Model
from svmqp.results.models.multiclass import OneAgainstOne
from svmqp.results.models.predictor import Predictor
from svmqp.results.models.probability import MARKS
from svmqp.validation import MOST_FEATURES

SIGNATURE = b"svm_type"
SEPARATOR = re.compile(r"^[ \t]*SV[ \t]*$", re.MULTILINE)
TYPES = {problem.replace("-", "_"): problem for problem in LIBSVM_PROBLEMS}
KERNELS: dict[str, tuple[type[Kernel], tuple[str, ...]]] = {
    "linear": (Linear, ()),
    "polynomial": (Polynomial, ("degree", "gamma", "coef0")),
    "rbf": (RBF, ("gamma",)),
    "sigmoid": (Sigmoid, ("gamma", "coef0")),
    "precomputed": (Precomputed, ()),
}
KERNEL_NAMES = {kind: name for name, (kind, _) in KERNELS.items()}
LARGEST_LABEL = 2**31 - 1  # LIBSVM reads a label into a C int
FARTHEST = 1e100  # stands for an infinite b
LARGEST_DRIFT = 1e-3  # of the spread of f: LIBSVM's own stopping tolerance


def check_writable(kernel: Kernel, classes: Array | None, scaled: bool, encoded: bool) -> None:
    if encoded:
        raise _unwritable("it has no place for categories, or for the values that fill gaps")
    if scaled:
        raise _unwritable("it has no place for the scaling of features")
    if type(kernel) not in KERNEL_NAMES:
        raise _unwritable(f"it has no {type(kernel).__name__} kernel")
    for label in [] if classes is None else classes.tolist():
        if not isinstance(label, int | float) or label % 1 or abs(label) > LARGEST_LABEL:
            raise _unwritable(f"its labels are 32-bit integers, and {label!r} is not one")


def check_problem(kind: str) -> None:
    if kind in ALL_IN_ONE:
        raise _unwritable(f"it has a model for each pair of classes, and {kind} has one for each class")


def _unwritable(reason: str) -> InvalidProblemError:
    return InvalidProblemError(
        f"LIBSVM's format cannot hold this model: {reason}. Save it under a name that does not end in .model."
    )


def write(predictor: Predictor, stream: IO[bytes]) -> None:
    model: Any = predictor.model
    check_problem(predictor.problem)
    check_writable(model.kernel, model.classes, predictor.scaling is not None, predictor.encoding is not None)
    if predictor.break_ties and isinstance(model, OneAgainstOne):
        raise _unwritable("it gives tied votes to the first class, and this model has break_ties")
    if (drift := drift_of_plain_sum(model)) > LARGEST_DRIFT:
        raise _unwritable(
            f"its sum over support vectors would be off by {drift:.2g} of the spread of f through rounding"
        )
    name, order = KERNEL_NAMES[type(model.kernel)], np.arange(len(model.support))
    problem = predictor.problem if predictor.problem in LIBSVM_PROBLEMS else "epsilon-svr"  # which predicts the same
    header: dict[str, Any] = {"svm_type": problem.replace("-", "_"), "kernel_type": name}
    header |= {key: getattr(model.kernel, key) for key in KERNELS[name][1]}
    header |= {"nr_class": len(np.atleast_2d(model.coef)) + 1, "total_sv": len(order), "rho": -model.b}
    sigmoids = {} if predictor.sigmoids is None else dict(zip(("probA", "probB"), predictor.sigmoids, strict=True))
    if isinstance(model, OneAgainstOne):
        header |= {"label": model.classes.astype(int), **sigmoids, "nr_sv": model.counts}
    elif predictor.problem in CLASSIFIERS and model.classes is not None and model.classes[0] == model.classes[1]:
        header |= {"nr_class": 1, "rho": [], "label": int(model.classes[0]), **dict.fromkeys(sigmoids, ()), "nr_sv": 0}
    elif predictor.problem in CLASSIFIERS and model.classes is not None:  # LIBSVM's first label is the positive one
        order, positive = np.argsort(model.coef <= 0, kind="stable"), np.count_nonzero(model.coef > 0)
        header |= {"label": model.classes[::-1].astype(int), **sigmoids, "nr_sv": [positive, len(order) - positive]}
    elif predictor.residual_scale is not None:
        header["probA"] = predictor.residual_scale
    elif predictor.density_marks is not None:
        header["prob_density_marks"] = predictor.density_marks
    stream.writelines(f"{key} {_words(values)}\n".encode() for key, values in header.items())
    stream.write(b"SV\n")
    coef, entries = np.atleast_2d(model.coef), _entries(model, 0 if predictor.first_index == 0 else 1)
    stream.writelines(f"{_words(coef[:, row])} {entries[row]}\n".encode() for row in order)


def _words(values: Any) -> str:
    return " ".join(map(str, np.ravel(values).tolist()))


def _entries(model: Model | OneAgainstOne, first: int) -> list[str]:
    if model.vectors is None:
        return [f"0:{row + 1}" for row in model.support]
    vectors, lines = sparse.csr_array(model.vectors), list[str]()
    for start, end in pairwise(vectors.indptr):
        row = dict(zip((vectors.indices[start:end] + first).tolist(), vectors.data[start:end].tolist(), strict=True))
        if not lines:  # explicit zeros record where the features begin and end
            row = {first: 0, first + model.n_features - 1: 0} | row
        lines.append(" ".join(f"{index}:{value}" for index, value in sorted(row.items())))
    return lines


def read(stream: IO[bytes]) -> Predictor:
    try:
        text = io.TextIOWrapper(io.BytesIO(stream.read()), encoding="utf-8-sig").read()
        head, *body = SEPARATOR.split(text, maxsplit=1)
        if not body:
            raise ValueError("it is cut short")
        header = {words[0]: words[1:] for words in map(str.split, head.split("\n")) if words}
        predictor = _predictor(header, [line for line in body[0].split("\n") if line.strip()])
        if body[0].rpartition("\n")[2].strip():  # a file cut inside its last vector looks the same as a whole one
            raise ValueError("it is cut short, or only its last line end is missing; if the file is whole, add one")
        return predictor
    except (KeyError, ValueError, OverflowError) as error:
        cause = f"it has no {error} line" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InvalidProblemError(f"the LIBSVM model is damaged or unusable ({cause}).") from error


def _predictor(header: dict[str, list[str]], lines: list[str]) -> Predictor:
    problem, (kind, keys) = _choice(header, "svm_type", TYPES), _choice(header, "kernel_type", KERNELS)
    settings = {key: _numbers(header, key, 1).item() for key in keys}
    is_constant = settings.get("degree") == 0 or settings.get("gamma") == 0
    kernel = Linear() if is_constant else kind(**settings)
    k, n = _numbers(header, "nr_class", 1, int).item(), _numbers(header, "total_sv", 1, int).item()
    if k < 1 or (k == 1 and n) or (k != 2 and problem not in CLASSIFIERS):
        raise ValueError(f"nr_class is {k}")
    if n != len(lines):
        raise ValueError(f"total_sv is {n}, but {len(lines)} vectors follow")
    # A class with the weight 0, or ν at its limit, leaves no finite rho. Only its sign counts, and NaN is not positive.
    b = -_numbers(header, "rho", k * (k - 1) // 2, is_finite=problem in REGRESSIONS)
    b = np.nan_to_num(b, nan=-FARTHEST, neginf=-FARTHEST, posinf=FARTHEST)
    coef, indexed = _support_vectors(lines, k - 1)
    first = 0 if 0 in indexed.indices and kind is not Precomputed else 1
    if kind is Precomputed:  # the only entry is the row's number, from 1
        support, vectors = indexed[:, [0]].toarray()[:, 0].astype(np.intp) - 1, None
        if (support < 0).any():
            raise ValueError("a vector of a precomputed kernel has no row number")
        d = int(support.max(initial=0)) + 1
    else:
        support, vectors, d = np.arange(n), indexed[:, first:], indexed.shape[1] - first
    if is_constant:  # every vector is then the origin of a linear kernel, and their sum goes to b below
        vectors = sparse.csr_array((n, d))
    model: Model | OneAgainstOne
    if problem not in CLASSIFIERS:
        model = Model(
            kernel, d, support, vectors, coef[0], b.item(), None if problem in REGRESSIONS else OneClass.classes
        )
    else:
        labels, counts = _numbers(header, "label", k, int), _numbers(header, "nr_sv", k, int)
        if counts.sum() != n or counts.min() < 0:
            raise ValueError("nr_sv does not add up to total_sv")
        if k == 1:  # as svm-train writes for data of one class, which it then always predicts
            model = Model(kernel, d, support, vectors, np.zeros(n), 1.0, labels[[0, 0]])
        elif k == 2:
            model = Model(kernel, d, support, vectors, coef[0], b.item(), labels[::-1])
        else:
            model = OneAgainstOne(kernel, d, labels, counts, support, vectors, coef, b, balanced=False)
    more: dict[str, Any] = {}
    if is_constant:
        values = replace(model, kernel=Precomputed(), vectors=None, n_features=n)._decide(
            np.full((1, n), _constant(kind, settings))
        )
        model = replace(model, b=values[0])
    if "prob_density_marks" in header and problem == "one-class":
        more["density_marks"] = _numbers(header, "prob_density_marks", MARKS)
    if "probA" in header and problem in CLASSIFIERS and k > 1:
        more["sigmoids"] = np.array([_numbers(header, key, len(b)) for key in ("probA", "probB")])
    elif "probA" in header and problem in REGRESSIONS:
        more["residual_scale"] = _numbers(header, "probA", 1).item()
    return Predictor(model, problem, first_index=first, any_width=True, **more)


def _constant(kind: type[Kernel], settings: dict[str, float]) -> float:
    """The one value of a kernel whose gamma or degree is 0."""
    if kind is Sigmoid:
        return math.tanh(settings["coef0"])
    return math.pow(settings["coef0"], settings["degree"]) if kind is Polynomial else 1.0


def _choice(header: dict[str, list[str]], key: str, options: dict[str, Any]) -> Any:
    if (word := " ".join(header[key])) not in options:
        raise ValueError(f"{key} {word[:40]!r} is none of {', '.join(options)}")
    return options[word]


def _numbers(header: dict[str, list[str]], key: str, count: int, dtype: type = float, is_finite: bool = True) -> Array:
    values: Array = np.array(header[key], dtype=dtype)
    if len(values) != count or (is_finite and not np.isfinite(values).all()):
        raise ValueError(f"{key} must have {count} finite {'numbers' if count > 1 else 'number'}")
    return values


def _support_vectors(lines: list[str], n_coef: int) -> tuple[Array, Data]:
    """The coefficients, n_coef × vectors, and the vectors with index j in column j."""
    parts = [line.split(maxsplit=n_coef) for line in lines]
    if any(len(words) < n_coef for words in parts):
        raise ValueError(f"a vector has fewer than {n_coef} coefficients")
    coef = np.array([words[:n_coef] for words in parts], dtype=float).reshape(len(lines), n_coef).T
    rows = RowParser()
    for words in parts:
        rows.add("".join(words[n_coef:]).partition("#")[0].encode())
    vectors = rows.matrix()
    if vectors.shape[1] > MOST_FEATURES:
        raise ValueError(f"it has the index {vectors.shape[1] - 1:,}, and the limit is {MOST_FEATURES:,}")
    if not (np.isfinite(coef).all() and np.isfinite(vectors.data).all()):
        raise ValueError("a vector holds NaN or infinity")
    vectors.resize(len(lines), max(vectors.shape[1], 2))
    return coef, vectors
