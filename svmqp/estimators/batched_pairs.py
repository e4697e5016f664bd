"""All the pairs of classes as one batch. A pair is two runs of one table of terms, and copies no rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from svmqp.arrays import Array, Data, Index, Vector, exact_sum
from svmqp.dispatch.batch import BatchSolver
from svmqp.dispatch.recorded import Batch, bare_presolve
from svmqp.dual.batch import DualBatch, term_table
from svmqp.engine.recorded import BareWorkspace, KeptRows
from svmqp.engine.workspace import Workspace
from svmqp.estimators.labels import Labels
from svmqp.estimators.solver import Solver
from svmqp.kernels import Kernel
from svmqp.models.multiclass import pair_ends
from svmqp.problems import NuMargin, Problem
from svmqp.problems.base import check_kernel_fits

Build = Callable[[Any, Any, Kernel, Vector], Problem]  # from rows, labels, a kernel and weights


def pair_sizes(labels: Labels) -> Index:
    first, second = pair_ends(len(labels.classes))
    return labels.counts[first] + labels.counts[second]


def solve_pairs(
    build: Build,
    X: Data,
    labels: Labels,
    kernel: Kernel,
    solver: Solver,
    expired: Callable[[], bool],
    kept: Array | None = None,
    wanted: Array | slice = slice(None),
) -> Batch | None:
    """None if the batch does not take them. Its values are at `labels.places`.

    The table is the dual of one problem that has each row twice, first in the negative class and then in the positive.
    For folds, `kept` says which rows of `labels.order` each one keeps. The table, the duals and their values then come
    once for each fold, and only the `wanted` duals are solved.
    """
    check_kernel_fits(kernel, X)
    order, n, k = labels.order, len(labels.order), len(labels.classes)
    penalties = labels.penalties(order)[None] if kept is None else labels.penalties(order) * kept
    copies = len(penalties)
    rows, parts = np.tile(order, 2 * copies), np.arange(2 * copies * n) // n
    no_rows = BareWorkspace(kernel, KeptRows.none(len(rows), X.shape[1]))
    problem = build(no_rows, parts % 2, kernel, np.tile(penalties, 2).ravel())
    presolved, workspace = bare_presolve(problem), Workspace(kernel, X)
    batch_solver = BatchSolver(workspace, presolved.centred, copies)
    if not batch_solver.takes(np.tile(pair_sizes(labels), copies), presolved.dual.caps):
        return None
    runs = labels.codes[rows] + k * parts
    terms = term_table(presolved, workspace.index[rows], workspace.rows.shape[0] < X.shape[0], runs)
    spans = np.concatenate([_spans(labels) + copy * np.array([2 * n, 0, (k - 1) * n]) for copy in range(copies)])
    if isinstance(problem, NuMargin):
        totals = np.concatenate([_nu_totals(problem.nu, labels, own) for own in penalties])
    else:
        totals = np.zeros((len(spans), int(problem.intercept)))
    duals = DualBatch(terms, spans[wanted], totals[wanted], copies * (k - 1) * n)
    return batch_solver.solve(duals, solver.tol, 0.0, None, expired)


def _spans(labels: Labels) -> Array:
    (first, second), starts, counts, n = pair_ends(len(labels.classes)), labels.starts, labels.counts, len(labels.order)
    negative = starts[first], counts[first], (second - 1) * n + starts[first]
    positive = n + starts[second], counts[second], first * n + starts[second]
    return np.array([negative, positive]).transpose(2, 0, 1).copy()


def _nu_totals(nu: float, labels: Labels, penalties: Vector) -> Array:
    """As `NuMargin.dual` has them. Each has rounded 3 times, which is what the certificate allows for."""
    first, second = pair_ends(len(labels.classes))
    masses = np.array([exact_sum(part) for part in np.split(penalties, labels.starts[1:])])
    half = np.minimum(nu * (masses[first] + masses[second]) / 2, np.minimum(masses[first], masses[second]))
    return np.column_stack([half, -half])
