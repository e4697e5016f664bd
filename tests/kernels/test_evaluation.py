import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from svmqp import RBF, InvalidProblemError, Laplacian, Linear, Polynomial, limits
from svmqp.gram.cache import WORTH_KEEPING, ColumnCache
from svmqp.gram.evaluate import evaluator, expansion, kernel_minus_one
from svmqp.gram.rows import distinct_rows
from svmqp.gram.tiles import TileEvaluator
from svmqp.gram.workspace import Workspace
from svmqp.kernels.monomials import explicit_features

FORMULAS = {
    RBF(0.3): lambda A, B: np.exp(-0.3 * cdist(A, B, "sqeuclidean")),
    Laplacian(0.2): lambda A, B: np.exp(-0.2 * cdist(A, B, "cityblock")),
    Polynomial(3, 0.1, 1.0): lambda A, B: (0.1 * A @ B.T + 1) ** 3,
    Linear(): lambda A, B: A @ B.T,
}


def rows(n, d, density=1.0, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, d)) * (rng.random((n, d)) < density)


@pytest.mark.parametrize("kernel", FORMULAS, ids=repr)
@pytest.mark.parametrize("n", [30, 700], ids=["few", "many"])
@pytest.mark.parametrize(
    ("d", "density", "kind"), [(5, 1, np.asarray), (40, 0.2, np.asarray), (40, 0.2, sparse.csr_array)]
)
def test_tiles_follow_the_formula(kernel, n, d, density, kind):
    A, B = rows(n, d, density), rows(n + 3, d, density, seed=1)
    source, K = evaluator(kernel, kind(A), kind(B)), FORMULAS[kernel](A, B)
    assert isinstance(source, TileEvaluator)
    down, across = np.arange(n)[::-3], np.arange(1, n, 2)
    part, coef = K[np.ix_(down, across)], np.cos(across)
    for dtype, error in ((np.float64, 1e-14), (np.float32, 1e-5)):
        error *= np.abs(K).max()
        np.testing.assert_allclose(source.block(down, across, dtype), part, rtol=0, atol=error)
        np.testing.assert_allclose(source.product(down, across, coef, dtype), part @ coef, rtol=0, atol=30 * error)


@pytest.mark.parametrize("n", [20, 600])
@pytest.mark.parametrize("d", [3, 40])
def test_rbf_keeps_its_digits_far_from_the_origin(n, d):
    X = np.round(rows(n, d) * 64) / 256
    K = evaluator(RBF(0.3), X + 1e8, X + 1e8).block(np.arange(n), np.arange(n))
    np.testing.assert_allclose(K, FORMULAS[RBF(0.3)](X, X), rtol=0, atol=1e-15)


def test_the_number_of_threads_changes_no_bit():
    X, coef = rows(3000, 8), np.sin(np.arange(3000))
    with limits(threads=1):
        alone = expansion(RBF(0.3), X, X, coef)
    with limits(threads=3):
        np.testing.assert_array_equal(expansion(RBF(0.3), X, X, coef), alone)


@pytest.mark.parametrize("kernel", [RBF(0.3), RBF(1e-9), Laplacian(0.2), Polynomial(6, 0.1, 1.0)], ids=repr)
@pytest.mark.parametrize("density", [1, 0.3])
@pytest.mark.skipif(np.finfo(np.longdouble).eps > 1e-18, reason="needs a long double that is wider than float64")
def test_scores_are_within_their_stated_rounding_after_many_updates(kernel, density):
    X, rng = rows(540, 12, density), np.random.default_rng(0)
    workspace = Workspace(kernel, X)
    gram, wide = workspace.gram(False), X[np.unique(workspace.index, return_index=True)[1]].astype(np.longdouble)
    if isinstance(kernel, Polynomial):
        K = (kernel.gamma * wide @ wide.T + 1) ** 6
    else:
        K = np.exp(-kernel.gamma * (np.abs(wide[:, None] - wide) ** (1 + isinstance(kernel, RBF))).sum(axis=2))
    coef = rng.normal(size=gram.size)
    for _ in range(30):
        coef = coef * rng.choice([1, 1.7])
        coef[rng.integers(gram.size, size=20)] += rng.normal(size=20) / 10
        scores, error = gram.matvec_with_error(coef)
        assert (np.abs(scores - K @ coef) <= error).all()


@pytest.mark.parametrize("coef0", [0.0, 2.0])
def test_monomials_give_the_polynomial_kernel(coef0):
    X, kernel = rows(7, 3), Polynomial(3, 0.5, coef0)
    Z = explicit_features(kernel, X)
    np.testing.assert_allclose(Z @ Z.T, kernel(X, X), atol=1e-12)


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_equal_rows_are_found_where_one_column_drowns_the_rest(kind):
    X = np.array([[1e20, 1], [1e20, 2], [1e20, 2], [0, 0], [1e20, 1], [1e20, 3], [0, 0]])
    kept, index = distinct_rows(kind(X))
    assert (kept.tolist(), index.tolist()) == ([0, 1, 3, 5], [0, 1, 1, 2, 0, 3, 2])


def test_a_full_cache_makes_room_and_stays_right():
    X, rng = rows(600, 200) / 8, np.random.default_rng(0)
    gram, K, active = Workspace(RBF(0.3), X).gram(False), FORMULAS[RBF(0.3)](X, X), np.arange(0, 600, 2)
    assert gram.cost >= WORTH_KEEPING
    with limits(memory=8 * 4 * 600 * 160):
        columns = ColumnCache(gram, active, np.float32)
    assert columns._store.values.shape == (160, 600)
    for _ in range(12):
        cols, coef = rng.choice(active, 70, replace=False), rng.normal(size=70)
        np.testing.assert_allclose(columns.product(cols, coef), K[np.ix_(active, cols)] @ coef, atol=1e-5)
        np.testing.assert_allclose(columns.block(active[:90], np.float32, 4)[:, :90], K[:180:2, :180:2], atol=1e-6)


@pytest.mark.parametrize(
    ("make", "word"),
    [(lambda: RBF(0), "gamma"), (lambda: Laplacian(np.nan), "gamma"), (lambda: Polynomial(2.5), "degree")],
)
def test_a_bad_parameter_is_named(make, word):
    with pytest.raises(InvalidProblemError, match=word):
        make()


@pytest.mark.parametrize("kernel", [RBF(0.3), Laplacian(0.2)], ids=repr)
@pytest.mark.parametrize("n", [200, 540], ids=["few", "many"])
@pytest.mark.parametrize("length", [20, 1e8])
def test_wide_sparse_rows_keep_their_digits_without_a_dense_copy(kernel, n, length):
    X = np.round(rows(n, 1500, 0.004) * 64) / 256
    X[::3, 7] += length
    K, wide = FORMULAS[kernel](X, X), sparse.csr_array(X)
    source = evaluator(kernel, wide, wide)
    assert source.cost < X.shape[1] / 4
    np.testing.assert_allclose(source.block(np.arange(n), np.arange(n)), K, rtol=0, atol=2e-15)
    np.testing.assert_allclose(source.block(np.arange(n), np.arange(n), np.float32), K, rtol=0, atol=1e-5)


def test_a_flat_kernel_keeps_its_digits_on_many_shifted_features():
    X = np.round(rows(20, 40) * 64) / 2**24
    exact = np.expm1(-0.3 * cdist(X, X, "sqeuclidean"))
    np.testing.assert_allclose(kernel_minus_one(RBF(0.3), X + 1, X + 1), exact, rtol=1e-14)
