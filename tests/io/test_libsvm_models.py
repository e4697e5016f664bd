"""LIBSVM's model files, against stored predictions and against LIBSVM itself."""

import math
from ctypes import POINTER, c_double
from dataclasses import replace

import numpy as np
import pytest
from libsvm.svm import gen_svm_nodearray, libsvm
from libsvm.svmutil import svm_load_model, svm_save_model, svm_train
from scipy import sparse
from sklearn.datasets import load_iris

from svmqp import InvalidProblemError
from svmqp.estimators import SVC, SVCCV, SVR, NuSVC, NuSVR, OneClassSVM
from svmqp.io import load_model, save_model
from tests.data import public, public_path, standardized

STORED = [
    *(f"heart_scale.{kind}" for kind in ("s0_t0", "s0_t1", "s0_t2", "s0_t3", "s1_t2", "s2_t2")),
    *(f"housing_scale.{kind}" for kind in ("s3_t0", "s3_t2", "s4_t2")),
    *(f"iris.scale.{kind}" for kind in ("s0_t0", "s0_t2")),
]
SMALL = """svm_type c_svc
kernel_type rbf
gamma 0.5
nr_class 2
total_sv 2
rho 0.25
label 7 3
nr_sv 1 1
SV
1.5 1:1 3:2
-1.5 2:-1
"""
X, SPECIES = load_iris(return_X_y=True)
X = standardized(X)
NEW = np.random.default_rng(0).normal(size=(200, 4))


def libsvm_answers(model, rows):
    """From the C library: svmutil.svm_predict overruns its buffer on a ν-SVC with three or more classes."""
    values = np.zeros((len(rows), math.comb(model.nr_class, 2)))
    labels = [
        libsvm.svm_predict_values(
            model, gen_svm_nodearray(nodes, isKernel=True)[0], out.ctypes.data_as(POINTER(c_double))
        )
        for nodes, out in zip((dict(enumerate([0.0, *row])) for row in rows.tolist()), values, strict=True)
    ]
    return np.array(labels), np.squeeze(values)


def written(tmp_path, text):
    (tmp_path / "m.model").write_bytes(text.encode())
    return tmp_path / "m.model"


@pytest.mark.parametrize("name", STORED)
def test_stored_models_reproduce_their_predictions(name):
    rows, _ = public(name.rpartition(".")[0])
    predictor = load_model(public_path(f"models/libsvm-rs/{name}.model"))
    expected = np.loadtxt(public_path(f"models/libsvm-rs/{name}.predictions"))
    np.testing.assert_allclose(predictor.predict(rows), expected, rtol=0, atol=1e-10)


def test_a_model_with_probabilities_predicts_as_the_one_without():
    rows, _ = public("heart_scale")
    with_, without = (load_model(public_path(f"models/bob/{name}.svmmodel")) for name in ("heart", "heart_no_probs"))
    np.testing.assert_array_equal(with_.decision_function(rows), without.decision_function(rows))


@pytest.mark.filterwarnings("ignore::svmqp.NotCertifiedWarning")  # the sigmoid kernel
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (SVC(), SPECIES == 1),
        (SVC(kernel="linear"), 10 - 7 * SPECIES),
        (SVC(kernel="poly", coef0=1.0, degree=2), SPECIES),
        (SVC(kernel="sigmoid", gamma=0.05), SPECIES > 1),
        (SVC(fit_intercept=False), SPECIES * 1.0),
        (NuSVC(nu=0.3), SPECIES),
        (SVR(), X[:, 0] * X[:, 1]),
        (SVR(epsilon=100.0), X[:, 0]),
        (NuSVR(), X[:, 0] * X[:, 1]),
        (OneClassSVM(nu=0.2), None),
    ],
)
def test_libsvm_predicts_as_we_do_from_our_file(tmp_path, estimator, y, form):
    predictor = estimator.fit(form(X), y).predictor_
    save_model(estimator, tmp_path / "m.model")
    labels, values = libsvm_answers(svm_load_model(str(tmp_path / "m.model")), NEW)
    np.testing.assert_allclose(labels, predictor.predict(NEW), rtol=0, atol=1e-9)
    np.testing.assert_allclose(values, predictor.decision_function(NEW), rtol=0, atol=1e-9)
    np.testing.assert_allclose(load_model(tmp_path / "m.model").decision_function(NEW), values, rtol=0, atol=1e-9)


@pytest.mark.parametrize("width", [2, 4, 7])
@pytest.mark.parametrize("options", ["-s 0", "-s 0 -t 0", "-s 0 -t 3", "-s 1 -t 1 -r 1", "-s 2", "-s 3", "-s 4"])
def test_we_predict_as_libsvm_does_from_its_file_at_any_width(tmp_path, options, width):
    theirs = svm_train(np.array([5, -2, 9, 1])[np.arange(150) % 4], sparse.csr_matrix(X), f"{options} -q")
    svm_save_model(str(tmp_path / "m"), theirs)
    rows = np.random.default_rng(1).normal(size=(300, width))
    labels, values = libsvm_answers(svm_load_model(str(tmp_path / "m")), rows)
    ours = load_model(tmp_path / "m")
    np.testing.assert_allclose(ours.decision_function(sparse.csr_array(rows)), values, rtol=1e-9, atol=1e-9)
    np.testing.assert_allclose(ours.predict(sparse.csr_array(rows)), labels, rtol=1e-9)  # tied votes included


def test_a_precomputed_kernel_goes_both_ways(tmp_path):
    estimator, gram = SVC(kernel="precomputed").fit(X @ X.T, SPECIES), NEW @ X.T
    save_model(estimator, tmp_path / "m.model")
    labels, _ = libsvm_answers(svm_load_model(str(tmp_path / "m.model")), gram)
    np.testing.assert_array_equal(load_model(tmp_path / "m.model").predict(gram), estimator.predict(gram))
    np.testing.assert_array_equal(labels, estimator.predict(gram))


@pytest.mark.parametrize("first", [0, 1])
def test_the_first_index_and_the_width_survive_features_that_are_always_zero(tmp_path, first):
    predictor = SVC().fit(np.pad(X, ((0, 0), (1, 1))), SPECIES).predictor_
    save_model(replace(predictor, first_index=first), tmp_path / "m.model")
    loaded = load_model(tmp_path / "m.model")
    assert (loaded.first_index, loaded.n_features) == (first, 6)


@pytest.mark.parametrize("text", [SMALL, SMALL.replace("\n", "\r\n"), "\ufeff" + SMALL, SMALL + "\n\n"])
def test_a_model_by_hand(tmp_path, text):
    predictor = load_model(written(tmp_path, text))
    rows = np.array([[1.0, 0, 2], [0, -1, 0]])
    height = 1.5 * (1 - np.exp(-3))
    np.testing.assert_allclose(predictor.decision_function(rows), [height - 0.25, -height - 0.25])
    assert predictor.predict(rows).tolist() == [7, 3]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("c_svc", "d_svc", "d_svc"),
        ("gamma 0.5\n", "", "no 'gamma' line"),
        ("gamma 0.5", "gamma nan", "gamma"),
        ("nr_class 2", "nr_class 1000000000", "rho"),
        ("nr_class 2", "nr_class 1", "nr_class"),
        ("total_sv 2", "total_sv 3", "2 vectors follow"),
        ("nr_sv 1 1", "nr_sv 3 -1", "nr_sv"),
        ("label 7 3", "label 7", "label"),
        ("3:2", "3:two", "two"),
        ("3:2", "3:inf", "infinity"),
        ("3:2", "1000000000000:2", "too large"),
        ("3:2", "2000000000:2", "limit"),
        ("-1.5 2:-1", "2:-1", "2:-1"),
    ],
)
def test_damage_is_named(tmp_path, old, new, cause):
    with pytest.raises(InvalidProblemError, match=rf"m\.model: .*damaged.*{cause}"):
        load_model(written(tmp_path, SMALL.replace(old, new)))


def test_a_file_cut_anywhere_is_refused(tmp_path):
    for length in range(len(SMALL)):
        with pytest.raises(InvalidProblemError, match="damaged"):
            load_model(written(tmp_path, SMALL[:length]))


@pytest.mark.parametrize(
    ("estimator", "rows", "y", "cause"),
    [
        (SVC(), X, np.array(["a", "b", "c"])[SPECIES], "'a' is not one"),
        (SVC(), X, SPECIES * 2**31, "32-bit"),
        (SVC(kernel="laplacian"), X, SPECIES, "no Laplacian kernel"),
        (SVCCV(Cs=1, gammas=1, cv=2, standardize=True), X, SPECIES, "scaling"),
        (SVC(kernel="linear"), X + 1e8, SPECIES == 1, "rounding"),
    ],
)
def test_what_the_format_cannot_hold_is_refused_and_no_file_is_touched(tmp_path, estimator, rows, y, cause):
    path = written(tmp_path, SMALL)
    with pytest.raises(InvalidProblemError, match=cause):
        save_model(estimator.fit(rows, y), path)
    assert path.read_text() == SMALL
    assert list(tmp_path.iterdir()) == [path]
