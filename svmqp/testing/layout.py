"""Rows laid out around a chosen optimum, and the layout for the linear kernel."""

from dataclasses import dataclass

import numpy as np

from svmqp.arrays import Array, Vector

# Rows that are off the margin stay this far from it, so that rounding cannot change their class.
CLEARANCE = 0.01
# The smaller class of free rows has this mean α / C. It leaves the larger class room to balance an odd bound row.
MEAN_SHARE = 0.4


@dataclass(frozen=True)
class PlantingOptions:
    d: int
    free: int
    bound: int
    touching: int
    outside: int
    C: float
    condition: float
    shift: float

    @property
    def stretch(self) -> Vector:
        return np.geomspace(1.0, self.condition, self.d)


@dataclass(frozen=True)
class PlantedRows:
    """Rows in the order free, bound, touching, outside. `margins` is y f(x)."""

    X: Array
    y: Vector
    alpha: Vector
    weights: Vector
    margins: Vector
    b: float


def alternating(count: int) -> Vector:
    return np.resize([1.0, -1.0], count)


def linear_layout(options: PlantingOptions, rng: np.random.Generator) -> PlantedRows:
    """Choose α and the margins m = y f, then rows with w = Σ α y x.

    Along w, a row's place follows from its margin, and the condition reads ‖w‖² = Σ α m. Across w, the rows are
    random, less the multiple of y that makes Σ α y x vanish there.
    """
    y, alpha, weights = _multipliers(options, rng)
    margins = _margins(options, alpha, rng)
    norm, b = np.sqrt(alpha @ margins), rng.uniform(-1.0, 1.0)
    X = rng.standard_normal((len(y), options.d)) * options.stretch
    X -= np.outer(y * (alpha > 0), (alpha * y) @ X / alpha.sum())
    X[:, 0] = y * margins - b
    mirror = rng.standard_normal(options.d)
    mirror *= np.sqrt(2) / np.linalg.norm(mirror)
    X -= np.outer(X @ mirror, mirror)
    w = norm * (np.eye(1, options.d)[0] - mirror[0] * mirror)
    return PlantedRows(X / norm + options.shift, y, alpha, weights, margins, b - options.shift * w.sum())


def _multipliers(options: PlantingOptions, rng: np.random.Generator) -> tuple[Vector, Vector, Vector]:
    """y, α and the weights, with yᵀα = 0."""
    free, bound, zero = options.free, options.bound, options.touching + options.outside
    odd = bound % 2
    positive = min(free, free // 2 + 1 if odd else (free + 1) // 2)
    y = np.r_[np.ones(positive), -np.ones(free - positive), -alternating(bound), alternating(zero)]
    shares = np.r_[rng.uniform(0.85, 1.15, free), np.ones(bound), np.zeros(zero)]
    weights = np.ones(len(y))
    if free >= 2:
        total = MEAN_SHARE * (free - positive)
        shares[:positive] *= (total + odd) / shares[:positive].sum()
        if total:
            shares[positive:free] *= total / shares[positive:free].sum()
    else:
        # Multiples of C cannot balance a lone free row or an odd bound one, so a weight does. Row 1 is bound.
        shares[:free] = 0.5
        shares[1] = weights[1] = 1 - y[1] * (y @ shares)
    return y, shares * (options.C if np.isfinite(options.C) else 1.0), weights


def _margins(options: PlantingOptions, alpha: Vector, rng: np.random.Generator) -> Vector:
    slack = 0.1 + rng.exponential(size=options.bound)
    if options.bound:
        # A mean slack just under 1 keeps Σ α m positive and puts rows on both sides of the boundary.
        penalties = alpha[options.free :][: options.bound]
        slack *= (1 - 0.5 / np.sqrt(options.bound)) / np.average(slack, weights=penalties)
    outside = 1 + CLEARANCE + rng.exponential(size=options.outside)
    return np.r_[np.ones(options.free), 1 - slack, np.ones(options.touching), outside]
