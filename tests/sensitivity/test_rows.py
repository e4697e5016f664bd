import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import svmqp
from svmqp import RBF, InvalidProblemError, SoftMargin, solve
from svmqp.results.solution import details
from svmqp.rounding import EXTENDED
from tests.sensitivity.kinds import TARGETS, WEIGHTS, X, Y

NAMES = np.where(Y > 0, "yes", "no")
STATED = {
    "soft": lambda rows: SoftMargin(X[rows], NAMES[rows], C=2, kernel=RBF(1), weights=WEIGHTS[rows]),
    "sparse": lambda rows: SoftMargin(sparse.csr_array(X[rows]), Y[rows], l1=0.1, weights=WEIGHTS[rows]),
    "tube": lambda rows: svmqp.EpsilonRegression(X[rows], TARGETS[rows], epsilon=0.2, weights=WEIGHTS[rows]),
    "nu": lambda rows: svmqp.NuMargin(X[rows], Y[rows], nu=0.3, kernel=RBF(1), weights=WEIGHTS[rows]),
    "one class": lambda rows: svmqp.OneClass(X[rows], kernel=RBF(1), weights=WEIGHTS[rows]),
}
RANDOM = np.random.default_rng(1)
MANY = RANDOM.normal(size=(900, 30)).round(1)
SIDES = MANY[:, 0] + RANDOM.normal(size=900) > 0


@pytest.mark.parametrize("backend", ["auto", "native"])
@pytest.mark.parametrize("name", STATED)
def test_the_new_problem_is_the_one_on_those_rows(name, backend):
    old, whole = STATED[name](slice(30)), STATED[name](slice(None))
    new = old.add_rows(X[30:], None if whole.y is None else whole.y[30:], WEIGHTS[30:]).drop_rows([0, 7, -1])
    stated, start = STATED[name](np.delete(np.arange(40), [0, 7, 39])), pickle.loads(pickle.dumps(solve(old, backend)))
    assert repr(new) == repr(stated) and old.X.shape[0] == 30
    found = solve(pickle.loads(pickle.dumps(new)), backend, start=start)
    assert found.status == "optimal"
    np.testing.assert_allclose(found.decision_values, solve(stated).decision_values, atol=1e-7)


def test_the_start_follows_the_rows_even_if_their_number_is_the_same():
    old = SoftMargin(MANY, SIDES, kernel=RBF(0.05))
    start = solve(old, "native")
    idle = start.partition.zero[:9]
    new = old.drop_rows(idle).add_rows(MANY[idle], SIDES[idle])
    found = solve(new, "native", start=start)
    assert found.run.iterations == 0 < start.run.iterations
    assert solve(new, "native", start=found).run.iterations == 0 == solve(old, "native", start=found).run.iterations


@pytest.mark.parametrize("kernel", [RBF(0.05), svmqp.Polynomial(3, 0.1, 1), 2 * RBF(0.1) + svmqp.Laplacian(0.1)])
def test_an_inherited_product_is_within_its_bound(kernel):
    old = SoftMargin(MANY[:800], SIDES[:800], kernel=kernel)
    last = details(solve(old)).last_product
    new = old.drop_rows(np.arange(0, 800, 50)).add_rows(np.vstack([MANY[800:] + 3, MANY[:5]]), np.arange(105) % 2 > 0)
    gram = new._workspace.gram(False)
    new._forebears[-1].hand_on(last, new._workspace, gram)
    coef = gram.last.coef
    values, error, _ = gram.matvec_with_bound(coef)
    exact = kernel(new._workspace.rows, new._workspace.rows).astype(EXTENDED) @ coef
    fresh = new._workspace.gram(False).matvec_with_bound(coef)[1]
    assert np.count_nonzero(coef) > 100 and (np.abs(values - exact) <= error).all() and (error >= fresh).all()


def test_a_forged_start_cannot_change_the_answer():
    old = SoftMargin(MANY[:800], SIDES[:800], kernel=RBF(0.05))
    solve(old, "native")
    forged = solve(SoftMargin(MANY[100:], ~SIDES[100:], kernel=RBF(1)))
    found = solve(old.add_rows(MANY[800:], SIDES[800:]), "native", start=replace(forged, decision_values=SIDES[100:]))
    assert found.objective == pytest.approx(solve(SoftMargin(MANY, SIDES, kernel=RBF(0.05))).objective, rel=1e-9)


def test_a_gram_matrix_and_named_columns():
    K = RBF(1)(X, X)
    grown = SoftMargin(K[:30, :30], Y[:30], kernel=svmqp.Precomputed()).add_rows(K[30:], Y[30:])
    np.testing.assert_array_equal(grown.X, K)
    frame = pd.DataFrame(X, columns=["a", "b"])
    named = SoftMargin(frame[:30], Y[:30]).add_rows(frame[30:][["b", "a"]], Y[30:])
    assert named.feature_names == ("a", "b") and (named.X == X).all()


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda problem: problem.add_rows(X[:1], ["maybe"]), "'maybe', and the problem's classes"),
        (lambda problem: problem.add_rows(X[:2], ["no"]), "y has length 1"),
        (lambda problem: problem.add_rows(X[:1]), "needs y"),
        (lambda problem: problem.add_rows([[1, 2, 3]], ["no"]), "3 columns"),
        (lambda problem: problem.drop_rows([40]), "of the 40 rows"),
        (lambda problem: problem.drop_rows([0.5]), "of the 40 rows"),
        (lambda problem: problem.drop_rows(Y > 0), "only one class"),
        (lambda problem: solve(problem.drop_rows(0), start=solve(SoftMargin(X[:20], Y[:20]))), "on 20 rows"),
    ],
)
def test_bad_input(edit, words):
    with pytest.raises(InvalidProblemError, match=words):
        edit(SoftMargin(X, NAMES))


def test_a_ranking_is_refused_by_name():
    with pytest.raises(svmqp.UnsupportedError, match="drop_rows cannot serve this Ranking"):
        svmqp.Ranking(X, Y).drop_rows(0)
