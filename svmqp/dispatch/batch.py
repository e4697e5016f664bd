"""Which duals the compiled batch takes, and running it on all cores."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Array, Data, Index, Vector, dense, squared_norms
from svmqp.dispatch.recorded import Batch
from svmqp.dispatch.startup import startup
from svmqp.dual.batch import RESULT, DualBatch
from svmqp.engine.evaluate import is_nearly_constant
from svmqp.engine.rows import shifted, typical_centre
from svmqp.engine.runs import RunBlocks
from svmqp.engine.workspace import Workspace
from svmqp.kernels import Kernel
from svmqp.kernels.accuracy import polynomial_errors, radial_errors
from svmqp.resources import limits, memory_budget, share, thread_count
from svmqp.rounding import TINY

MOST_TERMS = 4096  # of one dual; on more, the general route's float32 and shrinking are the faster
MOST_ALONE_LINEAR = 1536  # the same for a linear kernel, unless other duals fill the other cores
STIFF = 1e4  # C·‖x‖² from which SMO crawls on a linear kernel, where the general route has Newton steps
NARROW = 48  # features up to which a column is computed about as fast as it is fetched from a stored matrix
LITTLE_WORK = 2e7  # multiply-adds for a whole matrix, in which NumPy would not repay its set-up
REUSES = 4  # assumed of a stored matrix, once a second problem comes for it
LARGEST_PANELS = 2**20  # values; a dual's rows must stay in the cache, since each column reads them all
LOOSEST_GAP = 1e-8  # that is accepted of an exact point; the general route has finer tools for a larger one
BUDGET_SHARE = 1 / 8  # for a stored matrix or dense rows, and twice that for the threads' columns
SPARE = 80  # the most that a column is padded by
TERM_WORK = 400  # the fixed cost of a term, in entries of the kernel matrix
SHORTEST_JOB, LONGEST_JOB = 2e5, 5e7  # entries: what waking a thread costs, and a twentieth of a second
NOTHING = np.empty((0, 0))


def suits_batch(kernel: Kernel) -> bool:
    """The compiled certificate allows for no defect, so the kernel must be one formula that is semidefinite."""
    return kernel._is_radial or kernel._has_monomials


@dataclass(eq=False)
class BatchSolver:
    """Solves batches on the distinct rows of one workspace. Later batches share what earlier ones computed."""

    workspace: Workspace
    centred: bool
    _uses: int = 1

    def takes(self, sizes: Index, caps: Vector) -> bool:
        kernel, X, largest = self.workspace.kernel, self.workspace.X, int(sizes.max())
        if largest > (MOST_ALONE_LINEAR if kernel._is_linear and len(sizes) == 1 else MOST_TERMS):
            return False
        if self._sparse_gram is None:
            has_columns = self._stores(largest) or self._has_panels(largest)
            if not has_columns or (kernel._is_linear and not self._can_be_dense):
                return False
        if kernel._is_linear and (not _fits(len(sizes) * X.shape[1]) or self._is_stiff(caps)):
            return False
        room = largest * (2 * largest + SPARE) + self._has_panels(largest) * (largest + SPARE) * X.shape[1]
        return _fits(min(thread_count(), len(sizes)) * room / 2) and not is_nearly_constant(kernel, self.workspace.rows)

    def solve(
        self, duals: DualBatch, tol: float, target_offset: float, start: Vector | None, expired: Callable[[], bool]
    ) -> Batch:
        """`start` must be feasible. A dual whose turn comes after time has `expired` is left uncertified."""
        from svmqp.dispatch import batch_loop

        startup.skip()
        began, count, sizes, terms = time.perf_counter(), len(duals.spans), duals.sizes, duals.terms
        kernel, index, largest = self.workspace.kernel, self.workspace.index, int(sizes.max())
        K, diagonal, magnitudes, errors = self._stored if self._stores(largest) else (NOTHING, *self._row_scales)
        self._uses = REUSES
        terms["magnitude"], terms["error"] = magnitudes[terms["row"]], errors[terms["row"]]
        formula: Any = kernel._formula
        source = batch_loop.KernelSource(K, NOTHING if len(K) or self._sparse_gram else self._rows[0], *formula)
        features, centre = batch_loop.CompressedRows(*self._features()), self._rows[1] if kernel._is_linear else None
        may_drop_one, tol = bool(self.centred and kernel._is_radial), min(float(tol), LOOSEST_GAP)
        places = np.arange(len(diagonal))
        settings = batch_loop.BatchSettings(source, places, diagonal, features, may_drop_one, target_offset, tol)
        out = batch_loop.BatchOutput(
            coef=np.zeros(duals.length) if start is None else np.array(start),
            scores=np.zeros(duals.length),
            results=np.zeros(count, RESULT),
            w=np.zeros((count, 0 if centre is None else len(centre))),
            needed=np.zeros(len(diagonal), bool),
        )
        width, order = largest + SPARE, min(largest + 1, batch_loop.MOST_FREE)
        lengths, idle = (width * largest, width * source.X.shape[1], order * order), list[Any]()
        is_apart = self._sparse_gram is not None and not len(K)

        def job(chosen: Index) -> None:
            if expired():
                return
            try:
                room = idle.pop()
            except IndexError:
                room = batch_loop.Scratch(*map(_aligned, lengths))
            own = self._with_own_matrix(settings, duals.rows(chosen[0])) if is_apart else settings
            batch_loop.solve_duals(terms, duals.spans, duals.totals, chosen, own, out, room)
            idle.append(room)

        share(job, list(np.arange(count)[:, None]) if is_apart else _jobs(sizes))
        exponents = None if kernel._is_radial else np.frexp(magnitudes)[1].astype(np.int16)[index]
        seconds = {"build": 0.0, "solve": (time.perf_counter() - began) / count, "postprocess": 0.0}
        return Batch(out.coef, out.scores, out.results, out.w, centre, exponents, out.needed[index], seconds)

    def _with_own_matrix(self, settings: Any, runs: list[Index]) -> Any:
        """For one dual on very sparse rows, whose whole matrix costs less than the columns it would compute."""
        rows, places = np.concatenate(runs), np.zeros_like(settings.places)
        places[rows] = np.arange(len(rows))
        with limits(threads=1):
            return settings._replace(kernel=settings.kernel._replace(K=self._run_blocks.matrix(runs)), places=places)

    @cached_property
    def _run_blocks(self) -> RunBlocks:
        return RunBlocks(self._sparse_gram, BUDGET_SHARE * memory_budget())

    def _features(self) -> tuple[Index, Array, Vector]:
        """As `CompressedRows` has them."""
        if self._sparse_gram is not None:
            Z = self._sparse_gram.Z
            return Z.indptr.astype(np.intp), Z.indices.astype(np.intp), Z.data.copy()
        Z = self._rows[0] if self.workspace.kernel._is_linear else NOTHING
        return np.arange(len(Z) + 1) * Z.shape[1], np.empty(0, np.intp), Z.ravel()

    def _is_stiff(self, caps: Vector) -> bool:
        """Rows that outnumber their features lie inside the margin, where a step of SMO is a small part of C."""
        X = self.workspace.X
        return (
            X.shape[0] > 2 * X.shape[1]
            and self._row_scales[0].mean() * caps.max(where=caps < np.inf, initial=0) > STIFF
        )

    @property
    def _can_be_dense(self) -> bool:
        X = self.workspace.X
        return not sparse.issparse(X) or _fits(X.shape[0] * X.shape[1])

    def _has_panels(self, largest: int) -> bool:
        return self._can_be_dense and (largest + SPARE) * self.workspace.X.shape[1] <= LARGEST_PANELS

    def _stores(self, largest: int) -> bool:
        """Whether all duals read their columns from one matrix. Explicit polynomials have no such evaluator."""
        (n, d), workspace = self.workspace.X.shape, self.workspace
        is_evaluated = workspace.kernel._is_linear or not workspace.is_explicit
        is_costly = d * self._uses > NARROW and (workspace.kernel._is_linear or n * n * d * self._uses > LITTLE_WORK)
        is_cheaper = (is_costly and n <= MOST_TERMS) or not self._has_panels(largest) or self._sparse_gram is not None
        return is_cheaper and is_evaluated and _fits(n * n) and (n <= MOST_TERMS or self._sparse_gram is None)

    @cached_property
    def _sparse_gram(self) -> Any:
        """That of a linear kernel on rows so sparse that they stay so; or None."""
        if not (self.workspace.kernel._is_linear and sparse.issparse(self.workspace.X)):
            return None
        gram: Any = self.workspace.gram(self.centred)
        return gram if gram.is_very_sparse else None

    @cached_property
    def _rows(self) -> tuple[Data, Vector | None]:
        """Dense and writable, as the compiled code is typed, unless very sparse. A linear kernel's have a centre."""
        if self._sparse_gram is not None:
            return self._sparse_gram.Z, self._sparse_gram.centre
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
        diagonal = (gamma * squared_norms(X) + coef0) ** degree
        magnitudes, errors = polynomial_errors(kernel._formula, X)
        return diagonal, np.sqrt(diagonal + (1 + X.shape[1]) * TINY) if kernel._is_linear else magnitudes, errors

    @cached_property
    def _stored(self) -> tuple[Array, Vector, Vector, Vector]:
        """A linear kernel's matrix only steers, since its certificate goes through w."""
        if self.workspace.kernel._is_linear and self._sparse_gram is None:
            return self._rows[0] @ self._rows[0].T, *self._row_scales
        gram: Any = self._sparse_gram or self.workspace.gram(False)
        everything = np.arange(gram.size)
        K = np.require(gram.block(everything, everything), float, ["C", "W"])
        if self._sparse_gram is not None:
            return K, *self._row_scales
        return K, np.array(gram.diagonal), gram.magnitudes, gram.errors


def _fits(doubles: float) -> bool:
    return 8 * doubles <= BUDGET_SHARE * memory_budget()


def _aligned(length: int) -> Vector:
    """Memory that starts on a cache line."""
    room = np.empty(length + 8)
    return room[-room.ctypes.data % 64 // 8 :]


def _jobs(sizes: Index) -> list[Index]:
    """Runs of duals of about equal work, several for each thread, so that they end together and Ctrl-C is seen."""
    work = np.cumsum(sizes * (sizes + float(TERM_WORK)))
    if len(sizes) == 1 or work[-1] <= 4 * SHORTEST_JOB:
        return [np.arange(len(sizes))]
    count = math.ceil(work[-1] / np.clip(work[-1] / 16 / thread_count(), SHORTEST_JOB, LONGEST_JOB))
    ends = [0, *np.searchsorted(work, work[-1] / count * np.arange(1, count), "right").tolist(), len(sizes)]
    return [np.arange(first, last) for first, last in pairwise(ends) if last > first]
