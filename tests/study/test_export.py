import warnings

import numpy as np
import pytest
import scipy.io
from scipy.sparse import csc_array

from svmqp import RBF, Dual, InvalidProblemError, Primal, SoftMargin, UnsupportedError, limits, solve
from svmqp.study import export_qp
from tests.study.support import SAMPLES, blobs

PROBLEM = SoftMargin([[1.0, 0.0], [0.0, 2.0], [-1.0, 1.0]], [1, 1, -1], C=5.0)
DUAL = {
    "format": 1,
    "P": [[1, 0, 1], [0, 4, -2], [1, -2, 2]],
    "q": [-1, -1, -1],
    "G": [],
    "h": [],
    "A": [1, 1, -1],
    "b": 0,
    "lb": [0, 0, 0],
    "ub": [5, 5, 5],
}


def read(path):
    return scipy.io.loadmat(path) if path.suffix == ".mat" else dict(np.load(path, allow_pickle=False))


@pytest.mark.parametrize("suffix", [".npz", ".mat"])
def test_a_new_file_and_the_sample_of_format_1_hold_the_textbook_dual(tmp_path, suffix):
    export_qp(Dual(PROBLEM), tmp_path / f"qp{suffix}")
    for variables in (read(tmp_path / f"qp{suffix}"), read(SAMPLES / f"qp-1{suffix}")):
        for name, expected in DUAL.items():
            np.testing.assert_array_equal(np.ravel(variables[name]), np.ravel(expected), name)


@pytest.mark.parametrize("suffix", [".npz", ".mat"])
def test_a_sparse_file_holds_the_same_matrices(tmp_path, suffix):
    qp = Primal(PROBLEM).qp
    export_qp(qp, tmp_path / f"qp{suffix}", sparse=True)
    variables = read(tmp_path / f"qp{suffix}")
    for name in "PGA":
        if suffix == ".npz":
            *parts, shape = (variables[f"{name}_{part}"] for part in ("data", "indices", "indptr", "shape"))
            variables[name] = csc_array(tuple(parts), shape=tuple(shape))
        np.testing.assert_array_equal(variables[name].toarray(), getattr(qp, name).to_dense())
    np.testing.assert_array_equal(variables["lb"].ravel(), qp.lb)


@pytest.mark.parametrize("sparse", [False, True])
def test_a_qp_past_the_memory_budget_is_refused(tmp_path, sparse):
    dual = Dual(blobs(kernel=RBF(1.0)))
    with limits(memory=10_000), pytest.raises(UnsupportedError, match="GiB"):
        export_qp(dual, tmp_path / "qp.npz", sparse=sparse)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("given", "name", "words"),
    [
        (Dual(PROBLEM), "qp.txt", "must end in"),
        (PROBLEM, "qp.npz", "not SoftMargin"),
        (Dual(PROBLEM), "no/qp.mat", "Cannot write"),
    ],
)
def test_a_wrong_argument_is_named(tmp_path, given, name, words):
    with pytest.raises(InvalidProblemError, match=words):
        export_qp(given, tmp_path / name)


@pytest.mark.parametrize("suffix", [".npz", ".mat"])
@pytest.mark.parametrize("form", [Dual, Primal])
def test_qpsolvers_takes_a_file_that_lacks_one_kind_of_constraint(tmp_path, suffix, form):
    from qpsolvers import solve_qp

    export_qp(form(PROBLEM), tmp_path / f"qp{suffix}")
    variables = read(tmp_path / f"qp{suffix}")
    with warnings.catch_warnings(action="ignore"):
        x = solve_qp(*(variables[name] for name in DUAL if name != "format"), solver="clarabel")
    assert abs(form(PROBLEM).qp.objective(x)) == pytest.approx(solve(PROBLEM).objective, rel=1e-6)
