import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

import svmqp
from svmqp import RBF, InvalidProblemError
from svmqp.estimators import SVC, SVCCV, SVR, LinearSVC, NuSVC, OneClassSVM
from svmqp.io import save_model
from svmqp.io.predictor import as_predictor
from svmqp.results.models.encoding import Encoding
from svmqp.results.models.scaling import Scaling

onnx, onnxruntime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.normal(size=(60, 3)), 2 * RANDOM.normal(size=(500, 3))
Y = np.array(["b", "é", "a", "=d"])[np.arange(60) % 4]
SCALING = Scaling(np.array([1e6, -3, 0]), np.array([100, 0.5, 1]))
KERNELS = [
    "linear",
    "rbf",
    "poly",
    "laplacian",
    "sigmoid",
    2 * RBF(0.5) + svmqp.Linear() * svmqp.Laplacian(1),
    RBF(1e4),
]


@pytest.fixture
def exported(tmp_path):
    def run(model, rows):
        save_model(model, tmp_path / "m.onnx")
        onnx.checker.check_model(tmp_path / "m.onnx", full_check=True)
        return onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"X": rows})

    return run


@pytest.mark.filterwarnings("ignore:.*not positive semidefinite")
@pytest.mark.parametrize("kernel", KERNELS, ids=str)
@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (SVC(), Y == "a"),
        (SVC(), Y),
        (NuSVC(nu=0.9, break_ties=True), np.arange(60) % 5 * 2.0),
        (SVR(), X[:, 0] ** 2),
        (OneClassSVM(nu=0.9), None),
    ],
    ids=["binary", "multiclass", "ties", "regression", "one-class"],
)
def test_onnxruntime_gives_our_answers(exported, estimator, y, kernel):
    predictor = replace(as_predictor(estimator.set_params(kernel=kernel).fit(X + 0.5, y)), scaling=SCALING)
    rows = (NEW if kernel != RBF(1e4) else X + 0.501) * SCALING.scale + SCALING.mean
    *labels, values = exported(predictor, rows)
    np.testing.assert_allclose(values, predictor.decision_function(rows), rtol=1e-9, atol=1e-9)
    assert [list(found) for found in labels] == [list(predictor.predict(rows))] * (predictor.classes is not None)


def test_other_models(exported):
    far, gram = X + 1e9, X @ X.T
    fitted = [
        (SVC(kernel="linear").fit(far, Y), NEW + 1e9),
        (SVC().fit(far, Y), NEW + 1e9),
        (SVC().fit(sparse.csr_array(X), Y), NEW),
        (SVC(kernel="precomputed").fit(gram, Y), NEW @ X.T),
        (SVCCV(Cs=[1], gammas=1, cv=2, standardize=True).fit(X * 100, Y), NEW * 100),
        (LinearSVC().fit(X, Y), NEW),
        (SVR(epsilon=100).fit(X, X[:, 0]), NEW),
    ]
    for estimator, rows in fitted:
        assert list(exported(estimator, rows)[0]) == list(estimator.predict(rows))
    filling = replace(as_predictor(SVC().fit(X, Y)), encoding=Encoding((None,) * 3, np.array([1.0, 2, 3])))
    gaps = np.where(NEW > 1, np.nan, NEW)
    assert list(exported(filling, gaps)[0]) == list(filling.predict(gaps))


def test_what_would_change_is_refused_or_said(exported, monkeypatch):
    plain = as_predictor(SVC().fit(X, Y))
    refused = {
        "categorical": replace(plain, encoding=Encoding((None, ("a", "b")), None)),
        "your own": SVC(kernel=lambda A, B: A @ B.T).fit(X, Y),
        "through rounding": SVC(C=1e14, gamma=1e-14).fit(X, X[:, 0] > 0),
    }
    for words, model in refused.items():
        with pytest.raises(InvalidProblemError, match=words):
            exported(model, NEW)
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(InvalidProblemError, match=r"svmqp\[onnx\]"):
        exported(plain, NEW)


@pytest.mark.parametrize("classes", [2, 3, 7])
def test_the_probabilities_are_ours(exported, classes):
    labels = np.digitize(X[:, 0], np.quantile(X[:, 0], np.arange(1, classes) / classes))
    model = SVC(probability=True, random_state=0).fit(X, labels)
    np.testing.assert_allclose(exported(model, NEW)[2], model.predict_proba(NEW), rtol=0, atol=1e-12)
    assert exported(model, NEW[:0])[2].shape == (0, classes)


def test_one_class_has_its_probabilities_too(exported):
    predictor = replace(as_predictor(OneClassSVM().fit(X)), density_marks=np.linspace(-3, 1, 10))
    np.testing.assert_allclose(exported(predictor, NEW)[2], predictor.predict_proba(NEW), rtol=0, atol=1e-15)
