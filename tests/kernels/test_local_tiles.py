"""Rows in compact order, and products that skip the far pairs."""

import numpy as np
import pytest
from scipy import sparse

from svmqp import RBF, Laplacian, Model, limits
from svmqp.gram.evaluate import LOCAL_FROM, expansion
from svmqp.gram.local import CUTOFF, SKIPPED, LocalEvaluator, compact_order
from svmqp.gram.tiles import BATCH, TileEvaluator
from svmqp.gram.workspace import Workspace
from svmqp.kernels.counting import evaluations
from svmqp.results.models.multiclass import OneAgainstOne
from svmqp.rounding import UNIT, rounding
from tests.geometry import scattered_rows

KERNELS = {2: RBF(1.0), 1: Laplacian(1.0)}
N = LOCAL_FROM + 30


def true_values(A, B, power):
    steps = A.astype(np.longdouble)[:, None] - B
    return np.exp(-(np.abs(steps) ** power).sum(axis=2))


def values_taken(call):
    before = evaluations.total
    call()
    return evaluations.total - before


@pytest.mark.parametrize("power", KERNELS)
@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("is_ordered", [True, False])
def test_local_tiles_follow_the_formula_in_any_order(power, seed, is_ordered):
    random = np.random.default_rng(seed)
    X = scattered_rows(random, 333, power)
    X = X[compact_order(X)] if is_ordered else X
    source, K = LocalEvaluator(KERNELS[power].traits.formula, X, X), true_values(X, X, power)
    rows, cols, coef = random.permutation(333)[:301], random.permutation(333)[:170], random.normal(size=(301, 2))
    part, near = K[np.ix_(rows, cols)], {"rtol": 0, "atol": 1e-13}
    np.testing.assert_allclose(source.block(rows, cols), part, rtol=1e-12, atol=1e-280)
    np.testing.assert_allclose(source.product(rows, cols, coef[:170, 0]), part @ coef[:170, 0], **near)
    np.testing.assert_allclose(source.product(rows, cols, coef[:170]), part @ coef[:170], **near)
    np.testing.assert_allclose(source.symmetric_product(rows, coef[:, 0]), K[np.ix_(rows, rows)] @ coef[:, 0], **near)
    np.testing.assert_allclose(source.product(rows, cols, coef[:170, 0], np.float32), part @ coef[:170, 0], atol=1e-3)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_a_product_takes_only_the_pairs_within_a_category(layout):
    random = np.random.default_rng(0)
    X = np.hstack([random.random((N, 3)), np.eye(10)[random.integers(10, size=N)]])
    gram = Workspace(RBF(32.0), layout(X)).gram(False)
    assert gram.is_local and values_taken(lambda: gram.matvec(np.ones(N))) < N**2 / 4


def test_nothing_is_skipped_or_local_under_a_smooth_kernel():
    gram = Workspace(RBF(0.05), np.random.default_rng(0).normal(size=(N, 10))).gram(False)
    assert not gram.is_local and type(gram.evaluator) is TileEvaluator


@pytest.mark.parametrize("power", KERNELS)
def test_the_allowance_covers_the_values_that_are_skipped(power):
    """Tight clusters just past the cutoff, so that the one term of a score is all that the allowance must cover."""
    X = (np.arange(N) % 4 * (CUTOFF + 0.01) ** (1 / power) + 1e-9 * np.arange(N) / N)[:, None]
    workspace, coef = Workspace(KERNELS[power], X), np.eye(1, N)[0]
    scores, error, _ = workspace.gram(False).matvec_with_bound(coef)
    true = true_values(workspace.rows, workspace.rows[:1], power)[:, 0]
    assert np.abs(scores - true).max() > 0.9 * SKIPPED * UNIT
    assert (np.abs(scores - true) <= error).all()


def test_a_long_product_rounds_no_more_than_its_count_says():
    """Each panel adds less than half a unit of the last place, so a plain sum would lose them all."""
    count, X = 2 * BATCH + 5, np.zeros((1, 1))
    coef = np.append(1.0, np.full(count - 1, 2.0**-60))
    source = TileEvaluator(RBF(1.0).traits.formula, X, X)
    (found,) = source.product(np.zeros(1, np.intp), np.zeros(count, np.intp), coef)
    assert abs(found - 1 - (count - 1) * 2.0**-60) <= rounding(source.sum_roundings(count)) < count * 2.0**-63


@pytest.mark.parametrize("power", KERNELS)
def test_predictions_skip_too_and_do_not_depend_on_the_threads(power):
    random = np.random.default_rng(1)
    X, vectors, coef = random.random((N, 2)) * 300, random.random((N, 2)) * 300, random.normal(size=N)
    with limits(threads=1):
        alone = expansion(KERNELS[power], X, vectors, coef)
    with limits(threads=3):
        before = evaluations.total
        np.testing.assert_array_equal(expansion(KERNELS[power], X, vectors, coef), alone)
        assert evaluations.total - before < N**2 / 3
    np.testing.assert_allclose(alone[:100], true_values(X[:100], vectors, power) @ coef, rtol=0, atol=1e-13)


def test_a_far_row_keeps_the_class_of_its_tiny_sum():
    vectors = np.linspace(0, 1000, N)[:, None] * [1, 0]
    model = Model(RBF(1.0), 2, np.arange(N), vectors, np.ones(N), 0.0, np.array(["no", "yes"]))
    assert (model.predict(vectors + np.array([0, 10])) == "yes").all()


def test_a_far_row_keeps_its_class_among_three():
    vectors, counts = np.linspace(0, 3000, 3 * 1400)[:, None] * [1, 0], np.full(3, 1400)
    coef = np.repeat([[1.0, -1, -1], [1, 1, -1]], 1400, axis=1)
    model = OneAgainstOne(RBF(1.0), 2, np.arange(3), counts, np.arange(4200), vectors, coef, np.zeros(3), False)
    assert (model.predict(vectors + np.array([0, 10])) == np.arange(4200) // 1400).all()


ODD_ROWS = {
    "equal": np.ones((500, 3)),
    "doubling": 2.0 ** np.arange(-1000, 1000)[:, None],
    "vast": np.random.default_rng(0).uniform(-1, 1, (500, 2)) * 1.7e308,
    "adjacent": 1 + np.arange(500)[:, None] % 2 * 2.0**-52,
    "none": np.empty((0, 3)),
}


@pytest.mark.parametrize("name", ODD_ROWS)
def test_the_order_has_every_row_once(name):
    assert sorted(compact_order(ODD_ROWS[name])) == list(range(len(ODD_ROWS[name])))
