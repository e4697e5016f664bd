"""A fitted estimator holds each support row once, and predicts a few rows as it does many."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from sklearn import svm

from svmqp import RBF, Laplacian, Polynomial, Solution, estimators
from svmqp._stored.packing import packed, unpacked
from svmqp.backends import Native
from svmqp.estimators import SVC, SVR, NuSVC, OneClassSVM
from svmqp.results.models import few_rows
from svmqp.results.models.multiclass import OneAgainstOne
from tests.releases.observations import observed

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(120, 12))
LABELS = {count: np.digitize(X[:, 0] + X[:, 1] / 2, np.linspace(-1, 1, count + 1)[1:-1]) for count in (2, 4)}


@pytest.mark.filterwarnings("ignore:nu=0.5 is infeasible")
@pytest.mark.parametrize("backend", ["auto", Native(method="active-set")], ids=["at once", "alone"])
@pytest.mark.parametrize(("kind", "count"), [(SVC, 2), (SVC, 4), (NuSVC, 4), (SVR, 4), (OneClassSVM, 2)])
def test_a_pickle_has_each_row_once_and_every_solution_whole(kind, count, backend, monkeypatch):
    monkeypatch.setattr(OneAgainstOne, "_packs_matrices", False)  # so that the rows can be found
    model = kind(backend=backend).fit(X, LABELS[count])
    unread = pickle.dumps(model)
    seen = [observed(solution, X[:5]) for solution in model.solutions_], model.support_vectors_, model.dual_coef_
    for stored in (unread, pickle.dumps(model)):
        assert {stored.count(row.tobytes()) for row in X[model.support_]} == {1}
        loaded = pickle.loads(stored)
        found = [observed(solution, X[:5]) for solution in loaded.solutions_]
        np.testing.assert_equal((found, loaded.support_vectors_, loaded.dual_coef_), seen)
        assert all(solution.partition.exact for solution in loaded.solutions_)


@pytest.mark.parametrize("count", [2, 6])
def test_a_pickle_is_about_the_size_of_scikit_learns(count):
    rows = np.random.default_rng(1).normal(size=(1200, 10))
    y = np.digitize(rows[:, 0], np.linspace(-1, 1, count + 1)[1:-1])
    ours, theirs = (len(pickle.dumps(model.fit(rows, y))) for model in (SVC(), svm.SVC()))
    assert ours < 2.5 * theirs


def test_a_solution_that_was_never_read_is_a_solution_all_the_same():
    for use in (copy.copy, copy.deepcopy, lambda solution: pickle.loads(pickle.dumps(solution))):
        model = SVC().fit(X, LABELS[4])
        assert isinstance(model.solutions_[1], Solution)
        found = use(model.solutions_[1])
        assert type(found) is Solution and found.objective == model.predictor_.certificates[1].objective


def test_a_fit_does_not_follow_later_changes_to_its_input():
    rows, y, weights = X.copy(), LABELS[4].astype(float), np.full(120, 2.0)
    for kind in (SVC, SVR):
        model, expected = kind().fit(rows, y, weights), kind().fit(X, LABELS[4] + 0.0, np.full(120, 2.0))
        rows[:], y[:], weights[:] = 0, 7, 5
        np.testing.assert_equal(*([observed(one, X[:5]) for one in fit.solutions_] for fit in (model, expected)))
        rows[:], y[:], weights[:] = X, LABELS[4], 2


@given(
    arrays(np.float64, 200, elements=st.sampled_from([0.0, 1.0, np.inf, np.nan]) | st.floats(), fill=st.just(1.5))
    | arrays(np.int64, 200)
    | arrays(np.float64, (20, 9)).map(np.transpose)
    | arrays(bool, 200)
    | arrays(np.int64, 200, elements=st.integers(1, 9)).map(np.cumsum)
)
def test_packing_loses_nothing(values):
    np.testing.assert_array_equal(unpacked(packed(values, matrices=True)), values, strict=True)
    rows = sparse.csr_array(np.atleast_2d(values))
    np.testing.assert_array_equal(unpacked(packed({"rows": rows}))["rows"].toarray(), rows.toarray(), strict=True)


@pytest.mark.parametrize("kernel", [RBF(0.1), Laplacian(0.1), Polynomial(5, 0.1, 1.0), RBF(1e-9)], ids=repr)
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(("count", "shift"), [(2, 0.0), (4, 0.0), (2, 1e7)])
def test_a_few_rows_get_the_values_of_the_tiles(kernel, layout, count, shift, monkeypatch):
    rows = layout(X + shift * kernel.traits.is_radial)
    model = SVC(kernel=kernel, decision_function_shape="ovo").fit(rows, LABELS[count])
    short = [model.decision_function(rows[:size]) for size in (1, 10)]
    monkeypatch.setattr(few_rows.FewRows, "matrix", lambda *_: None)
    for values in short:
        np.testing.assert_allclose(values, model.decision_function(rows)[: len(values)], rtol=0, atol=1e-12)


@pytest.mark.parametrize("rows", [np.full((1, 12), np.nan), np.ones((1, 11)), np.ones(12), np.ones((0, 12))])
def test_the_short_path_refuses_what_scikit_learn_does(rows):
    with pytest.raises(ValueError, match=r"NaN|features|2D array|0 sample"):
        SVC().fit(X, LABELS[2]).predict(rows)


def test_an_estimator_that_is_not_fitted_has_no_fitted_attributes():
    with pytest.raises(AttributeError, match="support_"):
        _ = SVC().support_


def test_a_precomputed_matrix_is_not_pickled_and_its_proofs_are():
    model = SVC(kernel="precomputed").fit(K := RBF(0.05)(X, X), np.arange(120) % 12)
    stored = pickle.dumps(model)
    assert stored.count(K[0, 1].tobytes()) < 12 and not len(pickle.loads(stored)._solutions.kept.numbers)
    for ours, loaded in zip(model.solutions_, pickle.loads(stored).solutions_, strict=True):
        assert loaded.partition.exact and loaded.alpha_is_unique()
        np.testing.assert_array_equal(loaded.alpha, ours.alpha)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(("classes", "width"), [(0, 12), (2, 2), (4, 12), (40, 10)])
def test_a_linear_estimators_pickle_holds_nothing_by_row(classes, width, layout):
    rows, name = layout(X[:, :width]), "LinearSVC" if classes else "LinearSVR"
    y = np.arange(120) % classes if classes else X[:, 0] + X[:, 1] ** 2
    model = getattr(estimators, name)(C=0.1).fit(rows, y)
    stored = pickle.dumps(model)
    assert len(stored) <= 3 * len(pickle.dumps(getattr(svm, name)(C=0.1).fit(rows, y)))
    loaded = pickle.loads(pickle.dumps(pickle.loads(stored)))
    assert loaded.predictor_.certificates == model.predictor_.certificates
    for ours, kept in zip(model.solutions_, loaded.solutions_, strict=True):
        assert (kept.status, kept.certificate, list(kept.w)) == (ours.status, ours.certificate, list(ours.w))
        assert list(kept.predict(new := X[:5, : width + 1] if width < 12 else np.c_[X, y][:5])) == list(
            ours.predict(new)
        )
        assert "optimal" in repr(kept) and "optimal" in copy.deepcopy(kept).summary()
        with pytest.raises(AttributeError, match="nothing by training row"):
            _ = kept.alpha


def test_a_changed_coef_does_not_get_the_certificate_of_the_fit():
    model = estimators.LinearSVC().fit(X, LABELS[4])
    w, model.coef_[0, 0] = model.solutions_[0].w, 7
    loaded = pickle.loads(pickle.dumps(model.sparsify()))
    assert loaded.coef_[0, 0] == 7 and list(loaded.solutions_[0].w) == list(w)


@pytest.mark.parametrize("count", [2, 4])
def test_renaming_the_classes_does_not_turn_a_solution_round(count):
    model, expected = (SVC().fit(X, LABELS[count]) for _ in range(2))
    model.classes_[:] = model.classes_[::-1].copy()
    np.testing.assert_array_equal(model.solutions_[0].predict(X), expected.solutions_[0].predict(X))


def test_large_rows_are_left_for_joblib_to_map():
    rows = np.ones((1100, 1000))
    assert packed(rows, matrices=True) is rows and sparse.issparse(packed(sparse.csr_array(rows)))


def test_labels_too_large_to_be_whole_numbers_are_refused():
    with pytest.raises(ValueError, match="Unknown label type"), np.errstate(invalid="ignore"):
        SVC().fit(X, LABELS[2] * 1e30)
