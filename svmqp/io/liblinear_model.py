"""LIBLINEAR's model files: lines of "key values", the line "w", and then a line of weights for each feature."""

from typing import IO

import numpy as np

from svmqp.arrays import Array, Vector
from svmqp.errors import InvalidProblemError
from svmqp.problems import OneClass
from svmqp.resources import over_budget
from svmqp.results.models.linear import linear_model
from svmqp.results.models.predictor import Predictor

SIGNATURE = b"solver_type"
LOGISTIC = ("L2R_LR", "L1R_LR", "L2R_LR_DUAL")
BYTES_A_BYTE = 32  # of Python strings, for the shortest numbers


def read(stream: IO[bytes]) -> Predictor:
    """Its `settings` have the file's `solver_type` and `bias`."""
    content = stream.read()
    if reason := over_budget(len(content) + content.count(b" ") * BYTES_A_BYTE / 4):
        raise InvalidProblemError(f"too large to load: {reason}.")
    try:
        lines = content.decode("utf-8-sig").splitlines()
        if (end := next((place for place, line in enumerate(lines) if line.strip() == "w"), None)) is None:
            raise KeyError("w")
        header = {words[0]: words[1:] for words in map(str.split, lines[:end]) if words}
        return _predictor(header, np.array(" ".join(lines[end + 1 :]).split(), dtype=float))
    except (KeyError, IndexError, ValueError, OverflowError) as error:
        cause = f"it has no {error} line" if isinstance(error, KeyError) else str(error)[:200].rstrip(".")
        raise InvalidProblemError(f"the LIBLINEAR model is damaged or unusable ({cause}).") from error


def _predictor(header: dict[str, list[str]], weights: Vector) -> Predictor:
    (solver,), (d,), (bias,) = header["solver_type"], map(int, header["nr_feature"]), map(float, header["bias"])
    labels, (k,) = np.array(header.get("label", []), np.int64), map(int, header.get("nr_class", ["2"]))
    if len(set(labels.tolist())) != (k if "label" in header or k != 2 else 0) or len(labels) not in (0, k) or k < 1:
        raise ValueError(f"nr_class is {k}, and the labels are {labels.tolist()}")
    if reason := over_budget(k * k):
        raise ValueError(f"with {k:,} classes {reason}")
    count = 1 if k == 2 and solver != "MCSVM_CS" else k
    if d < 1 or len(weights) != (d + (bias >= 0)) * count:
        raise ValueError(f"it has {len(weights)} weights, and nr_feature is {d}")
    weights, (rho,) = weights.reshape(-1, count).T, map(float, header.get("rho", ["0"]))
    with np.errstate(all="ignore"):
        w, b = weights[:, :d], bias * weights[:, d] if bias >= 0 else np.full(count, -rho)
    if not (np.abs(np.append(w, b)) < 1e150).all():
        raise ValueError("a weight is NaN or infinite")
    settings = {"solver_type": solver, "bias": bias, "unrecorded": "LIBLINEAR's own settings"}
    problem = "c-svc"
    classes: Array | None = labels[::-1]  # the first label is the positive one, and wins a tie
    if "rho" in header or not len(labels):
        problem, classes = ("one-class", OneClass.classes) if "rho" in header else ("epsilon-svr", None)
    if count > 1 and problem != "c-svc":
        raise ValueError(f"it has {count} weight vectors for {problem}")
    model = linear_model(*_in_order(w, b, k), classes if k > 1 else labels[[0, 0]])
    sigmoids = np.array([[-1.0], [0.0]]) if solver in LOGISTIC and problem == "c-svc" and k == 2 else None
    return Predictor(model, problem, first_index=1, any_width=True, settings=settings, sigmoids=sigmoids)


def _in_order(w: Array, b: Vector, k: int) -> tuple[Array, Vector]:
    """For the labels from last to first. Of two classes LIBLINEAR looks at the first vector only."""
    return (w[:1].copy(), b[:1]) if k == 2 else (w[::-1].copy(), b[::-1])
