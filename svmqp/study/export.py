"""Write a QP as a file for solvers outside Python."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
from scipy.sparse import csc_array

from svmqp.errors import InvalidProblemError, UnsupportedError
from svmqp.files import replacing
from svmqp.formulations import Dual, Primal
from svmqp.qp import QuadraticProgram
from svmqp.resources import memory_budget

FORMAT = 1
SUFFIXES = (".npz", ".mat")
MAT_BYTES = 2**31  # MATLAB's limit for one variable of a version 5 file

_MATRICES = ("P", "G", "A")
_VECTORS = ("q", "h", "b", "lb", "ub")


def export_qp(
    formulation: Primal | Dual | QuadraticProgram, path: str | PathLike[str], *, sparse: bool = False
) -> None:
    """Write min ½xᵀPx + qᵀx with Gx ≤ h, Ax = b, lb ≤ x ≤ ub to a file, under those names.

    Parameters
    ----------
    formulation : Primal, Dual or QuadraticProgram
        What to write.
    path : str or path
        It ends in `.npz` or `.mat`.
    sparse : bool, default False
        Write MATLAB's sparse matrices, or in `.npz` the zero-based compressed columns `P_data`, `P_indices`,
        `P_indptr` and `P_shape`, and likewise for G and A.

    Raises
    ------
    InvalidProblemError
        If an argument is wrong, or the file cannot be written.
    UnsupportedError
        If the dense matrices would pass the memory budget, or 2 GiB in a `.mat` file.
    """
    path = Path(path)
    if path.suffix not in SUFFIXES:
        raise InvalidProblemError(f"path must end in .npz or .mat, not {path.name!r}.")
    if not isinstance(formulation, Primal | Dual | QuadraticProgram):
        given = type(formulation).__name__
        raise InvalidProblemError(f"formulation must be Primal(problem), Dual(problem) or a QP, not {given}.")
    qp = formulation if isinstance(formulation, QuadraticProgram) else formulation.qp
    variables: dict[str, Any] = {"format": FORMAT} | {name: getattr(qp, name) for name in _VECTORS}
    variables |= _sparse_matrices(qp, path.suffix) if sparse else _dense_matrices(qp, path.suffix)
    try:
        with replacing(path) as file:
            if path.suffix == ".mat":
                # Left to itself, SciPy writes an empty vector as 0 × 0, which does not go with a matrix of no rows.
                columns = {name: variables[name][:, None] for name in _VECTORS}
                scipy.io.savemat(file, variables | columns, do_compression=True)
            else:
                np.savez_compressed(file, **variables)
    except (OSError, scipy.io.matlab.MatWriteError) as error:
        raise InvalidProblemError(f"Cannot write {path}: {getattr(error, 'strerror', error)}.") from error


def _dense_matrices(qp: QuadraticProgram, suffix: str) -> dict[str, Any]:
    needed = 8 * len(qp.q) * sum(getattr(qp, name).shape[0] for name in _MATRICES)
    allowed = min(memory_budget(), MAT_BYTES) if suffix == ".mat" else memory_budget()
    if needed > allowed:
        raise UnsupportedError(
            f"The dense matrices would take {needed / 2**30:.3g} GiB, and the limit is {allowed / 2**30:.3g} GiB. "
            "The primal of a linear problem is small with sparse=True."
        )
    return {name: getattr(qp, name).to_dense() for name in _MATRICES}


def _sparse_matrices(qp: QuadraticProgram, suffix: str) -> dict[str, Any]:
    matrices = {name: csc_array(getattr(qp, name).to_sparse()) for name in _MATRICES}
    if suffix == ".mat":
        return matrices
    parts = ("data", "indices", "indptr", "shape")
    return {f"{name}_{part}": getattr(matrix, part) for name, matrix in matrices.items() for part in parts}
