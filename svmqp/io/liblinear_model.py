"""LIBLINEAR's model files with one weight vector: lines of "key values", the line "w", and a weight a line."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from svmqp.arrays import Vector
from svmqp.errors import InvalidProblemError
from svmqp.resources import over_budget

SIGNATURE = b"solver_type"


class LinearModel(NamedTuple):
    """f = w·x + b, which is positive for the larger label."""

    w: Vector
    b: float
    has_bias: bool
    solver: str


def is_liblinear(path: Path) -> bool:
    with path.open("rb") as stream:
        return SIGNATURE in stream.read(64)


def read(path: Path) -> LinearModel:
    if reason := over_budget(path.stat().st_size):
        raise InvalidProblemError(f"too large to load: {reason}.")
    try:
        lines = [line.split() for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
        if ["w"] not in lines:
            raise KeyError("w")
        end = lines.index(["w"])
        header = {words[0]: words[1:] for words in lines[:end]}
        weights = np.array([word for words in lines[end + 1 :] for word in words], dtype=float)
        (d,), (bias,) = map(int, header["nr_feature"]), map(float, header["bias"])
        if len(weights) != d + (bias >= 0):
            raise ValueError(f"it has {len(weights)} weights, and nr_feature is {d}")
        if not np.isfinite(weights).all():
            raise ValueError("a weight is NaN or infinite")
        b = bias * weights[d] if bias >= 0 else -float(header.get("rho", ["0"])[0])
        labels = list(map(float, header.get("label", [])))
        sign = -1.0 if len(labels) == 2 and labels[0] < labels[1] else 1.0  # w points to the first label
        return LinearModel(sign * weights[:d], sign * b, bias > 0, header["solver_type"][0])
    except (KeyError, IndexError, ValueError) as error:
        cause = f"it has no {error} line" if isinstance(error, KeyError) else str(error)
        raise InvalidProblemError(f"the LIBLINEAR model is damaged or unusable ({cause}).") from error
