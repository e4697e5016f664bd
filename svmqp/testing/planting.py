"""Problems built backwards from a chosen optimum, with no solver."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from svmqp._stored import Stored
from svmqp.arrays import Vector, frozen
from svmqp.errors import InvalidProblemError
from svmqp.kernels import Kernel
from svmqp.kernels.functions import as_kernel
from svmqp.problems import SoftMargin
from svmqp.problems.classification import LINEAR
from svmqp.resources import over_budget
from svmqp.results.solution import Partition
from svmqp.testing.kernel_layout import kernel_layout
from svmqp.testing.layout import PlantingOptions, linear_layout
from svmqp.validation import as_number

COPIES = 4  # of the rows, alive at once while they are laid out, shuffled and handed to the problem


@dataclass(frozen=True, eq=False)
class Planted(Stored):
    """A problem and its optimum, which holds to the rounding of the rows.

    Attributes
    ----------
    problem : SoftMargin
        With labels ±1. It has weights where one C for all rows cannot give the classes asked for.
    alpha : array of shape (n,)
        Optimal multipliers.
    b : float
        The intercept. With no free row, one point of the optimal interval.
    objective : float
        The optimal value.
    partition : Partition
        The rows by their class of α.
    decision_values : array of shape (n,)
        f at each row.
    """

    problem: SoftMargin
    alpha: Vector
    b: float
    objective: float
    partition: Partition
    decision_values: Vector


def planted(
    n: int,
    d: int,
    *,
    free: int,
    bound: int,
    kernel: Any = LINEAR,
    C: float = 1.0,
    seed: int = 0,
    condition: float = 1.0,
    shift: float = 0.0,
    touching: int = 0,
    duplicates: int = 0,
) -> Planted:
    """Choose the optimum of a soft margin, and lay out rows around it. No solver is used.

    Parameters
    ----------
    n, d : int
        The numbers of rows and of features.
    free, bound : int
        How many rows have 0 < α < C_i, and α = C_i. The rest have α = 0.
    kernel : Kernel or callable, default Linear()
        Semidefinite, and not `Precomputed`.
    C : float, default 1.0
        Infinity gives a hard margin, for which `bound` must be 0.
    seed : int, default 0
        For the layout and the order of the rows.
    condition : float, default 1.0
        The ratio of the widest spread of the rows to the narrowest.
    shift : float, default 0.0
        Added to every feature.
    touching : int, default 0
        How many rows with α = 0 lie on the margin.
    duplicates : int, default 0
        How many of the free rows are copies of the others, so that α is not unique.

    Returns
    -------
    Planted

    Raises
    ------
    InvalidProblemError
        If the counts contradict each other, the kernel has no room for such rows in d dimensions, or they would pass
        the memory budget.
    """
    kernel, C = as_kernel(kernel), as_number(C, "C", most=math.inf)
    check_counts(n=n, d=d, free=free, bound=bound, touching=touching, duplicates=duplicates, seed=seed)
    outside, condition = n - free - bound - touching, as_number(condition, "condition")
    options = PlantingOptions(d, free - duplicates, bound, touching, outside, C, condition, shift)
    _check_options(options, kernel, n)
    rng = np.random.default_rng(seed)
    layout = linear_layout(options, rng) if kernel.traits.is_linear else kernel_layout(options, kernel, rng)

    source = np.r_[np.resize(np.arange(options.free), duplicates), np.arange(n - duplicates)]
    order = rng.permutation(n)
    rows = source[order]
    alpha, margins, y = (layout.alpha / np.bincount(source))[rows], layout.margins[rows], layout.y[rows]
    classes = [order >= free + bound, order < free, (free <= order) & (order < free + bound), order < 0]
    zero_rows, free_rows, bound_rows, no_rows = map(np.flatnonzero, classes)
    problem = SoftMargin(layout.X[rows], y.astype(int), C=C, kernel=kernel, weights=layout.weights[rows])
    problem._set(_planted_condition=float(condition))  # for the plots of a comparison
    return Planted(
        problem,
        frozen(alpha),
        float(layout.b),
        float(alpha @ (1 - margins / 2)),  # Σα − ½‖w‖², with ‖w‖² = Σ α y f
        Partition(zero_rows, free_rows, bound_rows, no_rows, exact=True),
        frozen(y * margins),
    )


def check_counts(**counts: int) -> None:
    for name, count in counts.items():
        least = {"n": 2, "d": 1}.get(name, 0)
        if not isinstance(count, Integral) or count < least:
            raise InvalidProblemError(f"{name} must be an integer of at least {least}, not {count!r}.")


def _check_options(options: PlantingOptions, kernel: Kernel, n: int) -> None:
    if options.outside < 0:
        raise InvalidProblemError(f"free + bound + touching is {n - options.outside}, which is more than n={n}.")
    if options.free < 1 and options.free + options.bound + options.touching + options.outside < n:
        raise InvalidProblemError("duplicates must be fewer than free: they are copies of the other free rows.")
    if options.free + options.bound < 2:
        raise InvalidProblemError("free + bound must be at least 2 without duplicates: each class has a support row.")
    if options.bound and math.isinf(options.C):
        raise InvalidProblemError("bound must be 0 with C=inf: a hard margin has no bound row.")
    if not isinstance(options.shift, Real) or not math.isfinite(options.shift):
        raise InvalidProblemError(f"shift must be a finite number, not {options.shift!r}.")
    if kernel.traits.takes_gram or not kernel.convex:
        raise InvalidProblemError(f"kernel must be a semidefinite function of rows, which {kernel} is not.")
    nodes = 0 if kernel.traits.is_linear else options.free
    if reason := over_budget(COPIES * (float(n) * (options.d + 2) + float(nodes) ** 2)):
        raise InvalidProblemError(f"The planted problem does not fit: {reason}.")
