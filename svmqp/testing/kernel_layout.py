"""Rows laid out around a chosen optimum, for any positive semidefinite kernel.

A few well-spaced support vectors are interpolation nodes: their α solve y f = m, where m is 1 for a free row.
The other bound rows come in close pairs of opposite labels, which nearly cancel. The zero rows are drawn from where
|f| > 1 and take the label of f.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from svmqp.arrays import Array, Vector
from svmqp.errors import InvalidProblemError
from svmqp.gram.evaluate import expansion
from svmqp.kernels import Kernel
from svmqp.testing.layout import CLEARANCE, PlantedRows, PlantingOptions, alternating

INSIDE = 0.8  # y f of a bound node, and the largest |f| at the centre of a pair
OUTSIDE = 10.0  # the largest |f| of a zero row, which keeps a polynomial's rows from wandering off
# ‖φ(x) − φ(x')‖² of the two closest nodes. Under RBF it is K = 0.6: near enough for α < 1, far enough to fix α.
SPACING = 0.8
MAX_CONDITION = 1e10  # of the nodes' equations; it leaves α six digits
MOVED_PAIRS = 200  # further pairs coincide and cancel exactly, so they add nothing to the cost of evaluating f
BATCH = 20_000  # the most rows proposed at once
FRUITLESS_BATCHES = 20


@dataclass(frozen=True)
class PlantedFunction:
    """f = K(·, rows) coef + b."""

    kernel: Kernel
    rows: Array
    coef: Vector
    b: float

    def __call__(self, X: Array) -> Vector:
        return expansion(self.kernel, X, self.rows, self.coef) + self.b if len(X) else np.zeros(0)


@dataclass(frozen=True)
class Nodes:
    kernel: Kernel
    X: Array
    inverse: Array  # of [[K, 1], [1ᵀ, 0]]
    spacing: float

    def interpolate(self, values: Vector) -> PlantedFunction:
        """The function with these values at the nodes and Σ coef = 0."""
        solution = self.inverse[:, :-1] @ values
        return PlantedFunction(self.kernel, self.X, solution[:-1], solution[-1])

    def shortfall(self, values: Vector) -> Vector:
        """Positive where α is negative or nearly zero. Flipping such a label raises ‖w‖, so flipping must end."""
        return 0.1 * np.abs(values) * self.inverse.diagonal()[:-1] - np.sign(values) * self.interpolate(values).coef


def kernel_layout(options: PlantingOptions, kernel: Kernel, rng: np.random.Generator) -> PlantedRows:
    free, C = options.free, options.C
    unpaired = max(0, 2 - free)
    unpaired += (options.bound - unpaired) % 2
    nodes, values = _nodes(options, kernel, np.r_[np.ones(free), np.full(unpaired, INSIDE)], rng)
    f = nodes.interpolate(values)
    free_alpha = np.abs(f.coef[:free])
    free_weights = np.where(free_alpha < (1 - CLEARANCE) * C, 1.0, 2 * free_alpha / C)

    centres = _draw(nodes, lambda X: np.abs(f(X)) < INSIDE, (options.bound - unpaired) // 2, rng)
    caps = np.r_[C * free_weights, np.full(unpaired, np.inf)]
    pairs, model = _with_pairs(nodes, values, caps, centres, C, rng)
    alpha = np.abs(model.coef[: len(values)])

    def clear(X: Array) -> Array:
        size = np.abs(model(X))
        return (size > 1 + CLEARANCE) & (size < OUTSIDE)

    zero = _draw(nodes, clear, options.touching + options.outside, rng)
    zero[: options.touching] = _onto_margin(model, zero[: options.touching], nodes.X, values)
    X = np.vstack([nodes.X, pairs, zero])
    decisions = model(X)
    y = np.r_[np.sign(values), alternating(len(pairs)), np.sign(decisions[len(X) - len(zero) :])]
    weights = np.r_[free_weights, alpha[free:] / C, np.ones(len(pairs) + len(zero))]
    alpha = np.r_[alpha[:free], C * weights[free : len(X) - len(zero)], np.zeros(len(zero))]
    return PlantedRows(X, y, alpha, weights, y * decisions, model.b)


def _nodes(options: PlantingOptions, kernel: Kernel, margins: Vector, rng: np.random.Generator) -> tuple[Nodes, Vector]:
    """Two clouds, spread out until every α is positive; failing that, with labels flipped. Returns f on them too."""
    values = margins * alternating(len(margins))
    shape, closest = _clouds(np.sign(values), options.stretch, rng)
    least_scale = _scale(kernel, closest, options.shift)
    nodes = None
    for scale in least_scale * 2 ** np.arange(0, 2.1, 0.25):
        X = scale * shape + options.shift
        equations = np.pad(kernel(X, X), (0, 1), constant_values=1.0)
        equations[-1, -1] = 0.0
        if np.linalg.cond(equations, 1) > MAX_CONDITION:
            continue
        spacing = float(scale * np.linalg.norm(closest[0] - closest[1]))
        nodes = Nodes(kernel, X, np.linalg.inv(equations), spacing)
        if nodes.shortfall(values).max() < 0:
            break
    if nodes is None:
        raise InvalidProblemError(
            f"free={options.free} is more than {kernel} can hold independently in {options.d} dimensions. "
            "Ask for fewer free rows or more dimensions."
        )
    while (shortfall := nodes.shortfall(values)).max() > 0:
        values[shortfall.argmax()] *= -1
    return nodes, values


def _clouds(y: Vector, stretch: Vector, rng: np.random.Generator) -> tuple[Array, Array]:
    """A point for each label, each the farthest of a random batch from those before it; and the closest two."""
    X = np.zeros((len(y), len(stretch)))
    closest, least = X[:2], np.inf
    for i, label in enumerate(y):
        batch = rng.uniform(-1.0, 1.0, (8, len(stretch))) * stretch
        batch[:, 0] += 1.5 * label * np.linalg.norm(stretch)
        distances = cdist(batch, X[:i]) if i else np.full((1, 1), np.inf)
        best = distances.min(axis=1).argmax()
        X[i] = batch[best]
        if distances[best].min() < least:
            closest, least = X[[i, distances[best].argmin()]], distances[best].min()
    return X, closest


def _scale(kernel: Kernel, pair: Array, shift: float) -> float:
    """The least factor that puts the pair SPACING apart, or as far in proportion if the kernel's values are small."""
    scales = 2.0 ** np.arange(-30, 30, 0.25)
    difference = np.array([1.0, -1.0])
    distances = np.array([difference @ kernel(X, X) @ difference for X in scales[:, None, None] * pair + shift])
    return scales[np.argmax(distances >= SPACING * min(1.0, np.nanmax(distances) / 2))]


def _draw(nodes: Nodes, wanted: Callable[[Array], Array], count: int, rng: np.random.Generator) -> Array:
    """Rejection sampling. A proposal starts at a node or an accepted row, moves toward a node, and is jittered.

    Half go all the way in some features and stay put in the rest: a Laplacian f peaks where features equal a node's.
    """
    (m, d), found, fruitless = nodes.X.shape, nodes.X, 0
    while len(found) < m + count:
        size = int(np.clip(4 * (m + count - len(found)), 1000, BATCH))
        X = found[rng.integers(len(found), size=size)]
        steps = np.where(rng.random((size, 1)) < 0.5, rng.random((size, 1)) ** 3, rng.integers(2, size=(size, d)))
        X += steps * (nodes.X[rng.integers(m, size=size)] - X)
        X += nodes.spacing / np.sqrt(d) * 10 ** rng.uniform(-2.5, 0.0, (size, 1)) * rng.standard_normal((size, d))
        found = np.vstack([found, X[wanted(X)]])
        fruitless += len(found) == m
        if fruitless == FRUITLESS_BATCHES:
            raise InvalidProblemError(
                f"{nodes.kernel} leaves no room for rows off the margin around {m} support rows in {d} dimensions. "
                "Ask for more free rows or more dimensions."
            )
    return found[m : m + count]


def _with_pairs(
    nodes: Nodes, values: Vector, caps: Vector, centres: Array, C: float, rng: np.random.Generator
) -> tuple[Array, PlantedFunction]:
    """Split each centre into a bound row of each label, as far apart as keeps every row in its class."""
    alone = nodes.interpolate(values)
    pairs = np.repeat(centres, 2, axis=0)
    if not len(pairs):
        return pairs, alone
    moved = 2 * min(len(centres), MOVED_PAIRS)
    labels, before = alternating(len(pairs)), np.abs(alone.coef)
    step = np.zeros_like(pairs)
    step[:moved] = rng.standard_normal((moved, pairs.shape[1])) * nodes.spacing / np.sqrt(pairs.shape[1])
    while True:
        X = pairs + step
        of_pairs = PlantedFunction(nodes.kernel, X[:moved], C * labels[:moved], 0.0)
        rest = nodes.interpolate(values - of_pairs(nodes.X))
        f = PlantedFunction(nodes.kernel, np.vstack([nodes.X, of_pairs.rows]), np.r_[rest.coef, of_pairs.coef], rest.b)
        alpha = np.sign(values) * rest.coef
        inside_box = np.all((alpha > before / 2) & (alpha < (before + caps) / 2))
        if inside_box and np.all(labels * f(X) < 1 - CLEARANCE):
            return X, f
        step /= 2


def _onto_margin(f: PlantedFunction, outer: Array, nodes: Array, values: Vector) -> Array:
    """Bisect between each row and a node of the other class, to where |f| = 1."""
    y = np.sign(f(outer))
    inner = nodes[np.where(y > 0, values.argmin(), values.argmax())]
    for _ in range(np.finfo(np.float64).nmant + 8):
        middle = (inner + outer) / 2
        beyond = (y * f(middle) >= 1)[:, None]
        inner, outer = np.where(beyond, inner, middle), np.where(beyond, middle, outer)
    return outer
