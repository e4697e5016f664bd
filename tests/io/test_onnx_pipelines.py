"""Pipelines that end in one of our estimators, through skl2onnx and onnxruntime."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, PolynomialFeatures, StandardScaler

from svmqp import InvalidProblemError, estimators
from svmqp.estimators import SVC, SVCCV, SVR, SVRCV, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM, QuantileSVR
from svmqp.io import save_model

skl2onnx, onnxruntime = pytest.importorskip("skl2onnx"), pytest.importorskip("onnxruntime")

RANDOM, N = np.random.default_rng(0), 90
CODES = np.arange(N) % 3
X = (RANDOM.normal(size=(N, 3)) + np.eye(3)[CODES]) * [1, 20, 300] + [5, 0, 1000]
WORDS = np.array(["red", "green", "blue", "Café", "naïve", "a", "up", "down", "left"])
TEXTS = np.array([" ".join(WORDS[(2 * code + RANDOM.integers(5, size=6)) % 9]) for code in CODES])
TABLE = pd.DataFrame(
    {"height": X[:, 0], "colour": WORDS[RANDOM.integers(3, size=N)], "weight": X[:, 2], "floor": CODES % 2}
)
COLUMNS = ColumnTransformer([("kinds", OneHotEncoder(), ["colour", "floor"]), ("sizes", StandardScaler(), [0, 2])])
# skl2onnx computes tf-idf in float32.
FIRSTS = {
    "scaler": (StandardScaler(), X, 1e-9),
    "columns": (COLUMNS, TABLE, 1e-9),
    "tf-idf": (TfidfVectorizer(ngram_range=(1, 2)), TEXTS, 1e-4),
}
ESTIMATORS = [
    SVC(probability=True, random_state=0),
    SVC(kernel="laplacian", decision_function_shape="ovo"),
    NuSVC(nu=0.6, break_ties=True),
    SVCCV(Cs=[1, 3], gammas=1, cv=2, standardize=True),
    LinearSVC(),
    OneClassSVM(nu=0.9),
    SVR(),
    NuSVR(kernel="linear"),
    QuantileSVR(),
    SVRCV(Cs=[1, 3], gammas=1, cv=2),
    LinearSVR(),
]


def outputs(content, rows):
    session = onnxruntime.InferenceSession(content)
    feed = {
        one.name: rows[[one.name]].to_numpy() if isinstance(rows, pd.DataFrame) else rows
        for one in session.get_inputs()
    }
    return dict(zip((one.name for one in session.get_outputs()), session.run(None, feed), strict=True))


def assert_the_same(found, pipeline, rows, error):
    if is_regressor(pipeline):
        np.testing.assert_allclose(found.pop("prediction"), pipeline.predict(rows), rtol=0, atol=error)
        return
    values = pipeline.decision_function(rows)
    np.testing.assert_allclose(found["decision_values"], values, rtol=0, atol=error)
    is_clear = np.abs(values).reshape(N, -1).min(axis=1) > error
    assert is_clear.mean() > 0.7 and (found["label"] == pipeline.predict(rows))[is_clear].all()
    assert ("probabilities" in found) == hasattr(pipeline, "predict_proba")
    if "probabilities" in found:
        np.testing.assert_allclose(found["probabilities"], pipeline.predict_proba(rows), rtol=0, atol=error)


def test_every_estimator_is_tried():
    assert {type(one).__name__ for one in ESTIMATORS} == set(estimators.__all__)


@pytest.mark.parametrize("first", FIRSTS)
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_onnxruntime_gives_the_pipeline_s_answers(first, estimator, tmp_path):
    step, rows, error = FIRSTS[first]
    pipeline = make_pipeline(clone(step), clone(estimator)).fit(
        rows, X[:, 0] if is_regressor(estimator) else WORDS[CODES]
    )
    save_model(pipeline, tmp_path / "m.onnx")
    assert_the_same(outputs(tmp_path / "m.onnx", rows), pipeline, rows, error)


@pytest.mark.parametrize("estimator", [SVC(probability=True, random_state=0), LinearSVC()], ids=repr)
@pytest.mark.parametrize("labels", [CODES, CODES == 0], ids=["three", "two"])
@pytest.mark.parametrize("opset", [13, None])
def test_skl2onnx_exports_them_by_itself_from_float32(estimator, labels, opset):
    import svmqp.estimators.onnx  # noqa: F401

    pipeline, rows = make_pipeline(StandardScaler(), estimator).fit(X, labels), X.astype(np.float32)
    content = skl2onnx.to_onnx(pipeline, rows[:1], target_opset=opset, options={"zipmap": False}).SerializeToString()
    assert_the_same(outputs(content, rows), pipeline, X, 1e-4)


@pytest.mark.parametrize("marker", [np.nan, -1])
@pytest.mark.parametrize("by_columns", [False, True])
def test_missing_values_are_filled_in_float64(marker, by_columns, tmp_path):
    rows, first = np.where(np.eye(N, 3), marker, X), SimpleImputer(missing_values=marker)
    first = ColumnTransformer([("a", first, [0, 2]), ("b", first, [1])]) if by_columns else first
    pipeline = make_pipeline(first, StandardScaler(), SVC()).fit(rows, CODES)
    save_model(pipeline, tmp_path / "m.onnx")
    assert_the_same(outputs(tmp_path / "m.onnx", rows), pipeline, rows, 1e-12)


@pytest.mark.parametrize("strategy", ["most_frequent", "constant"])
def test_missing_categories_are_filled(strategy, tmp_path):
    rows = TABLE.assign(shade=WORDS[CODES]).mask(np.eye(N, 5, dtype=bool) | np.eye(N, 5, -7, dtype=bool))
    kinds = make_pipeline(SimpleImputer(strategy=strategy), OneHotEncoder(handle_unknown="ignore"))
    sizes = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    first = ColumnTransformer([("a", kinds, ["colour", "shade"]), ("b", kinds, ["floor"]), ("c", sizes, [0, 2])])
    pipeline = make_pipeline(first, SVC()).fit(rows, CODES)
    save_model(pipeline, tmp_path / "m.onnx")
    assert_the_same(outputs(tmp_path / "m.onnx", rows), pipeline, rows, 1e-12)


def test_what_cannot_be_exported_is_refused_and_nothing_is_written(tmp_path):
    refused = {
        "Only an ONNX file": (make_pipeline(StandardScaler(), SVC()), "m.svmqp"),
        "not one of svmqp's": (make_pipeline(StandardScaler(), Ridge()), "m.onnx"),
        "skl2onnx cannot": (make_pipeline(FunctionTransformer(np.tanh), SVC()), "m.onnx"),
        "onnxruntime cannot load": (make_pipeline(PolynomialFeatures(), SVC()), "m.onnx"),
        "adds indicators": (make_pipeline(SimpleImputer(add_indicator=True), SVC()), "m.onnx"),
        "your own": (make_pipeline(StandardScaler(), SVC(kernel=lambda A, B: A @ B.T)), "m.onnx"),
    }
    for words, (pipeline, name) in refused.items():
        with pytest.raises(InvalidProblemError, match=words):
            save_model(pipeline.fit(X, CODES), tmp_path / name)
    assert not list(tmp_path.iterdir())
