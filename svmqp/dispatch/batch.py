"""Which duals the compiled batch takes, and running it on all cores."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Array, Index, Vector, dense, squared_norms
from svmqp.dispatch.recorded import Batch
from svmqp.dual.batch import RESULT, DualBatch
from svmqp.engine.evaluate import is_nearly_constant
from svmqp.engine.rows import shifted, typical_centre
from svmqp.engine.workspace import Workspace
from svmqp.kernels import Kernel
from svmqp.kernels.accuracy import polynomial_errors, radial_errors
from svmqp.resources import memory_budget, share, thread_count
from svmqp.rounding import TINY

MOST_TERMS = 4096  # of one dual; on more, the general route's float32 and shrinking are the faster
MOST_ALONE = 1536  # the same for a dual with no others to fill the other cores
STIFF = 1e4  # C·‖x‖² from which SMO crawls on a linear kernel, where the general route has Newton steps
NARROW = 48  # features up to which a column is computed about as fast as it is fetched from a stored matrix
REUSES = 4  # assumed of a stored matrix, once a second problem comes for it
LARGEST_PANELS = 2**18  # values; a dual's rows must stay in the cache, since each column reads them all
LOOSEST_GAP = 1e-8  # that is accepted of an exact point; the general route has finer tools for a larger one
BUDGET_SHARE = 1 / 8  # for a stored matrix or dense rows, and twice that for the threads' columns
SPARE = 80  # the most that a column is padded by
TERM_WORK = 400  # the fixed cost of a term, in entries of the kernel matrix
SHORTEST_JOB, LONGEST_JOB = 2e5, 5e7  # entries: what waking a thread costs, and a twentieth of a second

# A process starts on NumPy, which spends about as long on this many terms as it takes to load the compiled code.
TERMS_ON_NUMPY, LARGEST_ON_NUMPY = 2000, 512


class Startup:
    """Whether this process has changed to the compiled batch. It counts terms, not seconds, so that a run repeats."""

    def __init__(self) -> None:
        self.terms, self.is_loaded = 0, False

    def stays_on_numpy(self, sizes: Index) -> bool:
        """Take note of duals of these sizes, and say whether they are still too little work to load it for."""
        stays = self.would_stay_on_numpy(sizes)
        self.terms += int(sizes.sum())
        return stays

    def would_stay_on_numpy(self, sizes: Index) -> bool:
        return not self.is_loaded and self.terms + sizes.sum() <= TERMS_ON_NUMPY and sizes.max() <= LARGEST_ON_NUMPY

    def end(self) -> None:
        self.is_loaded = True


startup = Startup()


def suits_batch(kernel: Kernel) -> bool:
    """The compiled certificate allows for no defect, so the kernel must be semidefinite by a theorem."""
    return kernel._is_radial or kernel._has_monomials


@dataclass(eq=False)
class BatchSolver:
    """Solves batches on the distinct rows of one workspace. Later batches share what earlier ones computed."""

    workspace: Workspace
    centred: bool
    _uses: int = 1

    def takes(self, sizes: Index, caps: Vector, time_limit: float | None) -> bool:
        """Under a time limit it is never loaded, as compiling it cannot be stopped."""
        if time_limit is not None and not startup.is_loaded:
            return False
        kernel, X, largest = self.workspace.kernel, self.workspace.X, int(sizes.max())
        if largest > (MOST_ALONE if len(sizes) == 1 else MOST_TERMS):
            return False
        is_dense = not sparse.issparse(X) or _fits(X.shape[0] * X.shape[1])
        has_panels = is_dense and (largest + SPARE) * X.shape[1] <= LARGEST_PANELS
        if not (has_panels or (self._stores() and (is_dense or not kernel._is_linear))):
            return False
        room = largest * (2 * largest + SPARE) + has_panels * (largest + SPARE) * X.shape[1]
        if kernel._is_linear and (not _fits(len(sizes) * X.shape[1]) or self._is_stiff(caps)):
            return False
        return _fits(min(thread_count(), len(sizes)) * room / 2) and not is_nearly_constant(kernel, X)

    def solve(
        self, duals: DualBatch, tol: float, target_offset: float, start: Vector | None, expired: Callable[[], bool]
    ) -> Batch:
        """`start` must be feasible. A dual whose turn comes after time has `expired` is left uncertified."""
        from svmqp.dispatch import batch_loop
        from svmqp.engine.columns import KernelSource

        startup.end()
        began, kernel, nothing = time.perf_counter(), self.workspace.kernel, np.empty((0, 0))
        K, diagonal, magnitudes, errors = self._stored if self._stores() else (nothing, *self._row_scales)
        X = self._rows[0] if kernel._is_linear or not len(K) else nothing
        source = KernelSource(K, nothing if len(K) else X, *kernel._formula)
        terms, count, sizes, self._uses = duals.terms, len(duals.spans), duals.sizes, REUSES
        terms["magnitude"], terms["error"] = magnitudes[terms["row"]], errors[terms["row"]]
        features, may_drop_one = X if kernel._is_linear else nothing, self.centred and kernel._is_radial
        settings = batch_loop.BatchSettings(
            source, diagonal, features, bool(may_drop_one), target_offset, min(float(tol), LOOSEST_GAP)
        )
        coef = np.zeros(duals.length) if start is None else np.array(start)
        results, w, needed = np.zeros(count, RESULT), np.zeros((count, features.shape[1])), np.zeros(len(diagonal), bool)
        out, idle, largest = batch_loop.BatchOutput(coef, np.zeros(len(coef)), results, w, needed), [], int(sizes.max())

        def job(chosen: Index) -> None:
            if expired():
                return
            try:
                room = idle.pop()
            except IndexError:
                width, order = largest + SPARE, min(largest + 1, batch_loop.MOST_FREE)
                room = batch_loop.Scratch(*map(_aligned, (width * largest, width * source.X.shape[1], order * order)))
            batch_loop.solve_duals(terms, duals.spans, duals.totals, chosen, settings, out, room)
            idle.append(room)

        share(job, _jobs(sizes))
        centre, needed = self._rows[1] if kernel._is_linear else None, needed[self.workspace.index]
        seconds = {"build": 0.0, "solve": (time.perf_counter() - began) / count, "postprocess": 0.0}
        exponents = None if kernel._is_radial else np.frexp(magnitudes)[1].astype(np.int16)[self.workspace.index]
        return Batch(coef, out.scores, results, w, centre, exponents, needed, seconds)

    def _is_stiff(self, caps: Vector) -> bool:
        """Rows that outnumber their features lie inside the margin, where a step of SMO is a small part of C."""
        X = self.workspace.X
        return X.shape[0] > 2 * X.shape[1] and self._row_scales[0].mean() * caps.max(where=caps < np.inf, initial=0) > STIFF

    def _stores(self) -> bool:
        """Whether all duals read their columns from one matrix. Explicit polynomials have no such evaluator."""
        (n, d), workspace = self.workspace.X.shape, self.workspace
        is_evaluated = workspace.kernel._is_linear or not workspace.is_explicit
        return d * self._uses > NARROW and is_evaluated and _fits(n * n)

    @cached_property
    def _rows(self) -> tuple[Array, Vector | None]:
        """Dense and writable, as the compiled code is typed; for a linear kernel about its centre."""
        X, centre = dense(self.workspace.rows), None
        if self.workspace.kernel._is_linear:
            centre = typical_centre(X) if self.centred else np.zeros(X.shape[1])
            X = shifted(X, centre)
        return np.require(X, float, ["C", "W"]), centre

    @cached_property
    def _row_scales(self) -> tuple[Vector, Vector, Vector]:
        """The diagonal, and the magnitudes and errors of columns that the batch computes."""
        kernel, X = self.workspace.kernel, self._rows[0]
        if kernel._is_radial:
            return np.ones(len(X)), *radial_errors(kernel._formula, X, False)
        _, gamma, degree, coef0 = kernel._formula
        diagonal, (magnitudes, errors) = (gamma * squared_norms(X) + coef0) ** degree, polynomial_errors(kernel._formula, X)
        return diagonal, np.sqrt(diagonal + (1 + X.shape[1]) * TINY) if kernel._is_linear else magnitudes, errors

    @cached_property
    def _stored(self) -> tuple[Array, Vector, Vector, Vector]:
        """A linear kernel's matrix only steers, since its certificate goes through w."""
        if self.workspace.kernel._is_linear:
            return self._rows[0] @ self._rows[0].T, *self._row_scales
        gram: Any = self.workspace.gram(False)
        everything = np.arange(gram.size)
        K = np.require(gram.block(everything, everything), float, ["C", "W"])
        return K, np.array(gram.diagonal), gram.magnitudes, gram.errors


def _fits(doubles: float) -> bool:
    return 8 * doubles <= BUDGET_SHARE * memory_budget()


def _aligned(length: int) -> Vector:
    """Memory that starts on a cache line."""
    room = np.empty(length + 8)
    return room[-room.ctypes.data % 64 // 8 :]


def _jobs(sizes: Index) -> list[Index]:
    """Runs of duals of about equal work, several for each thread, so that they end together and Ctrl-C is seen."""
    if len(sizes) == 1:
        return [np.zeros(1, np.intp)]
    work = np.cumsum(sizes * (sizes + float(TERM_WORK)))
    count = math.ceil(work[-1] / np.clip(work[-1] / 16 / thread_count(), SHORTEST_JOB, LONGEST_JOB))
    ends = np.unique(np.searchsorted(work, work[-1] * np.arange(1, count) / count, "right"))
    return [part for part in np.split(np.arange(len(sizes)), ends) if len(part)]
