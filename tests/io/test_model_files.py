"""svmqp's own model format."""

import io
import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_iris

import svmqp
from svmqp import RBF, InvalidProblemError, NuMargin, OneClass, SoftMargin, solve
from svmqp.estimators import SVC, SVCCV, SVR, NuSVC, NuSVR, OneClassSVM
from svmqp.io import load_model, save_model

SAMPLE = Path(__file__).parent / "samples" / "iris-v1.svmqp"
IRIS = load_iris(as_frame=True)
X, CODES = IRIS.data.to_numpy(), IRIS.target.to_numpy()
NAMES = IRIS.target_names[CODES]


def edited(tmp_path, header=None, **arrays):
    """The sample with other header fields or arrays, and sound checksums."""
    with zipfile.ZipFile(SAMPLE) as old, zipfile.ZipFile(tmp_path / "edited", "w") as new:
        members = {name: old.read(name) for name in old.namelist()}
        members["header.json"] = json.dumps(json.loads(members["header.json"]) | (header or {}))
        for name, array in arrays.items():
            np.save(content := io.BytesIO(), array)
            members[f"{name}.npy"] = content.getvalue()
        for name, content in members.items():
            new.writestr(name, content)
    return tmp_path / "edited"


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (SVC(), NAMES),
        (SVC(kernel="laplacian"), CODES == 1),
        (SVC(kernel="linear"), NAMES.astype(object)),
        (SVC(kernel="poly", degree=2, coef0=1.0), CODES * 1.0),
        (NuSVC(), CODES),
        (SVR(kernel="linear"), X[:, 0] ** 2),
        (SVR(epsilon=100.0), X[:, 0]),
        (NuSVR(), X[:, 0]),
        (OneClassSVM(), None),
        (SVCCV(Cs=2, gammas=1, cv=2, standardize=True), NAMES),
    ],
)
def test_a_loaded_model_is_the_saved_one(tmp_path, estimator, y, form):
    saved = estimator.fit(form(X), y).predictor_
    save_model(estimator, tmp_path / "m")
    loaded = load_model(tmp_path / "m")
    np.testing.assert_array_equal(loaded.decision_function(X), saved.decision_function(X))
    assert loaded.predict(X).tolist() == estimator.predict(X).tolist()
    assert (loaded.problem, loaded.kernel, loaded.certificates) == (saved.problem, saved.kernel, saved.certificates)
    assert [verdict.gap for verdict in loaded.certificates] == [s.certificate.gap for s in estimator.solutions_]


@pytest.mark.parametrize(
    ("problem", "name"),
    [
        (SoftMargin(X + 1e8, CODES == 1), "c-svc"),
        (SoftMargin(X @ X.T, CODES == 1, kernel=svmqp.Precomputed()), "c-svc"),
        (NuMargin(X, CODES == 1, nu=0.3, kernel=RBF(1.0)), "nu-svc"),
        (OneClass(X, nu=0.3, kernel=RBF(1.0)), "one-class"),
    ],
)
def test_a_solution_and_its_model_can_be_saved(tmp_path, problem, name):
    solution = solve(problem)
    for fitted in (solution.model, solution):
        save_model(fitted, tmp_path / "m")
        loaded = load_model(tmp_path / "m")
        np.testing.assert_array_equal(loaded.decision_function(problem.X), solution.decision_function(problem.X))
    assert (loaded.problem, loaded.certificates[0].status) == (name, "optimal")


def test_the_sample_of_version_1_still_loads():
    predictor = load_model(SAMPLE)
    assert predictor.feature_names == tuple(IRIS.data.columns)
    assert predictor.label == "species"
    assert [verdict.status for verdict in predictor.certificates] == ["optimal"] * 3
    np.testing.assert_allclose(predictor.scaling.mean, X.mean(axis=0))
    assert np.flatnonzero(predictor.predict(X) != NAMES).tolist() == [77, 83, 119, 133]


def test_columns_are_matched_by_name():
    predictor = load_model(SAMPLE)
    shuffled = IRIS.data.iloc[:, ::-1].assign(note="text")
    np.testing.assert_array_equal(predictor.decision_function(shuffled), predictor.decision_function(X))
    with pytest.raises(InvalidProblemError, match=r"lacks the column 'sepal length"):
        predictor.predict(IRIS.data.iloc[:, 1:])
    with pytest.raises(InvalidProblemError, match="3 columns, but the model takes 4"):
        predictor.predict(X[:, 1:])


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "linear", "poly"])
def test_extra_columns_are_features_that_were_zero_in_training(kernel):
    settings = {"Cs": [1.0], "gammas": [0.3], "cv": 2, "standardize": True, "kernel": kernel}
    narrow, wide = (SVCCV(**settings).fit(rows, CODES).predictor_ for rows in (X, np.pad(X, ((0, 0), (0, 2)))))
    rows = np.column_stack([X, np.random.default_rng(0).normal(size=(150, 2))])
    for form in (np.asarray, sparse.csr_array):
        values = replace(narrow, any_width=True).decision_function(form(rows))
        np.testing.assert_allclose(values, wide.decision_function(rows), atol=1e-8)


def test_a_newer_file_says_so(tmp_path):
    with pytest.raises(InvalidProblemError, match=r"newer svmqp.*version 99.*Upgrade"):
        load_model(edited(tmp_path, {"version": 99, "kernel": "something new"}))


def test_damage_anywhere_is_reported_or_harmless(tmp_path):
    content, expected = SAMPLE.read_bytes(), load_model(SAMPLE).decision_function(X)
    for at in range(0, len(content), 23):
        (tmp_path / "cut").write_bytes(content[:at])
        with pytest.raises(InvalidProblemError, match="damaged"):
            load_model(tmp_path / "cut")
        (tmp_path / "flipped").write_bytes(content[:at] + bytes([content[at] ^ 0x55]) + content[at + 1 :])
        try:
            survivor = load_model(tmp_path / "flipped")
        except InvalidProblemError:
            continue
        np.testing.assert_array_equal(survivor.decision_function(X), expected)


@pytest.mark.parametrize(
    ("header", "arrays"),
    [
        ({"n_features": 5}, {}),
        ({"problem": "one-class"}, {}),
        ({"kernel": {"name": "Custom", "function": "print"}}, {}),
        ({"feature_names": ["one"]}, {}),
        ({"certificates": [{}]}, {}),
        (None, {"b": np.full(3, np.nan)}),
        (None, {"counts": np.array([1, 1, 10**9])}),
        (None, {"scale": np.zeros(4)}),
        (None, {"classes": np.array([{}, {}, {}])}),  # stored as a pickle
    ],
)
def test_parts_that_do_not_fit_together_are_refused(tmp_path, header, arrays):
    with pytest.raises(InvalidProblemError, match="damaged"):
        load_model(edited(tmp_path, header, **arrays))


def test_a_file_past_the_memory_budget_is_refused_before_it_is_unpacked(tmp_path):
    with zipfile.ZipFile(tmp_path / "big", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("header.json", b" " * 2**21)
    with svmqp.limits(memory=2**20), pytest.raises(InvalidProblemError, match="too large"):
        load_model(tmp_path / "big")


def test_other_files_are_named_as_such(tmp_path):
    pd.DataFrame(X).to_pickle(tmp_path / "pickle")
    np.savez(tmp_path / "arrays.npz", X=X)
    for name in ("pickle", "arrays.npz"):
        with pytest.raises(InvalidProblemError, match="not a model file"):
            load_model(tmp_path / name)
    with pytest.raises(InvalidProblemError, match="absent: cannot be read"):
        load_model(tmp_path / "absent")


def test_an_interrupted_save_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    (path := tmp_path / "m").write_text("old")
    monkeypatch.setattr(np, "save", interrupt)
    with pytest.raises(KeyboardInterrupt):
        save_model(load_model(SAMPLE), path)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_what_cannot_be_saved_says_why(tmp_path):
    with pytest.raises(InvalidProblemError, match="callable kernel"):
        save_model(SVC(kernel=lambda A, B: A @ B.T).fit(X, CODES), tmp_path / "m")
    with pytest.raises(InvalidProblemError, match="fitted estimator"):
        save_model(SVC(), tmp_path / "m")
    with pytest.raises(InvalidProblemError, match="no folder"):
        save_model(load_model(SAMPLE), tmp_path / "absent" / "m")


def test_the_sample_of_version_3_still_loads():
    predictor = load_model(SAMPLE.with_name("categories-v3.svmqp"))
    assert predictor.certificates[0].objective == pytest.approx(3.173494794)
    assert [names for names in predictor.encoding.categories if names] == [("clay", "loam", "sand")]
    rows = pd.read_csv(Path(__file__).parents[1] / "cli" / "files" / "categories-new.csv")
    with pytest.warns(UserWarning, match="peat"):
        assert predictor.predict(rows).tolist() == ["elm", "elm", "oak", "oak"]
    gaps = rows[:1].assign(soil=None)
    assert predictor.predict_proba(gaps).sum() == pytest.approx(1)


def test_the_sample_of_version_5_still_loads():
    predictor = load_model(SAMPLE.with_name("classes-v5.svmqp"))
    X, y = load_iris(return_X_y=True)
    assert predictor.certificates[0].objective == pytest.approx(15.61867611)
    assert (predictor.predict(X) != y).nonzero()[0].tolist() == [70, 77, 83]
