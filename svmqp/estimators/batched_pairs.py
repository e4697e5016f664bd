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
    build: Build, X: Data, labels: Labels, kernel: Kernel, solver: Solver, expired: Callable[[], bool]
) -> Batch | None:
    """None if the batch does not take them. Its values are at `labels.places`.

    The table is the dual of one problem that has each row twice, first in the negative class and then in the positive.
    """
    check_kernel_fits(kernel, X)
    order, n = labels.order, len(labels.order)
    twice, penalties = np.concatenate([order, order]), labels.penalties(order)
    no_rows = BareWorkspace(kernel, KeptRows.none(2 * n, X.shape[1]))
    problem = build(no_rows, np.arange(2 * n) // n, kernel, np.concatenate([penalties, penalties]))
    presolved, workspace = bare_presolve(problem), Workspace(kernel, X)
    batch_solver = BatchSolver(workspace, presolved.centred)
    if not batch_solver.takes(pair_sizes(labels), presolved.dual.caps):
        return None
    runs = labels.codes[twice] + len(labels.classes) * (problem.y > 0)
    terms = term_table(presolved, workspace.index[twice], workspace.rows.shape[0] < X.shape[0], runs)
    spans = _spans(labels)
    totals = (
        _nu_totals(problem.nu, labels)
        if isinstance(problem, NuMargin)
        else np.zeros((len(spans), problem.intercept + 0))
    )
    duals = DualBatch(terms, spans, totals, (len(labels.classes) - 1) * n)
    return batch_solver.solve(duals, solver.tol, 0.0, None, expired)


def _spans(labels: Labels) -> Array:
    (first, second), starts, counts, n = pair_ends(len(labels.classes)), labels.starts, labels.counts, len(labels.order)
    negative = starts[first], counts[first], (second - 1) * n + starts[first]
    positive = n + starts[second], counts[second], first * n + starts[second]
    return np.array([negative, positive]).transpose(2, 0, 1).copy()


def _nu_totals(nu: float, labels: Labels) -> Array:
    """As `NuMargin.dual` has them. Each has rounded 3 times, which is what the certificate allows for."""
    penalties, (first, second) = labels.penalties(labels.order), pair_ends(len(labels.classes))
    masses = np.array([exact_sum(part) for part in np.split(penalties, labels.starts[1:])])
    half = np.minimum(nu * (masses[first] + masses[second]) / 2, np.minimum(masses[first], masses[second]))
    return np.column_stack([half, -half])
