"""What is saved predicts as what was fitted."""

import dataclasses
import json
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file, load_digits, load_iris

from svmqp import RBF, InvalidProblemError, OneClass, SoftMargin, solve
from svmqp.estimators import SVC
from svmqp.io import load_data, load_model, save_model
from svmqp.io.data import Trained
from tests.trust.support import REFUSALS, UNCERTIFIED_IS_FINE, cli, moons

pytestmark = UNCERTIFIED_IS_FINE


def test_a_one_class_model_is_saved_as_one_class(tmp_path):
    model = solve(OneClass(moons(20)[0], kernel=RBF(1))).model
    with suppress(*REFUSALS):
        save_model(model, tmp_path / "novelty.model")
        assert load_model(tmp_path / "novelty.model").problem == "one-class"


def test_break_ties_survives_saving(tmp_path):
    rng = np.random.default_rng(2)
    model = SVC(kernel="linear", break_ties=True).fit(rng.normal(size=(24, 2)), np.arange(24) % 4)
    rows = rng.normal(size=(500, 2))
    with suppress(*REFUSALS):
        save_model(model, tmp_path / "ties.svmqp")
        assert (load_model(tmp_path / "ties.svmqp").predict(rows) != model.predict(rows)).sum() == 0


def test_the_columns_of_an_arrow_table_are_matched_by_name(tmp_path):
    pyarrow = pytest.importorskip("pyarrow")
    X, y = load_iris(return_X_y=True, as_frame=True)
    model = SVC().fit(X, y)
    save_model(model, tmp_path / "iris.svmqp")
    table = pyarrow.table({name: X[name].to_numpy() for name in X.columns[::-1]})
    with suppress(*REFUSALS):
        assert (load_model(tmp_path / "iris.svmqp").predict(table) != model.predict(X)).sum() == 0


def test_a_zero_based_test_file_is_not_shifted_in_silence(tmp_path):
    X, y = load_digits(return_X_y=True)
    save_model(SVC().fit(X, y), tmp_path / "digits.svmqp")
    dump_svmlight_file(X, y, str(tmp_path / "test.txt"), zero_based=True)
    run = cli("predict", tmp_path / "digits.svmqp", tmp_path / "test.txt")
    if not re.search(r"from [01]\b|-based|\bind(ex|ices)\b|shift", run.stderr):
        assert np.mean(np.array(run.stdout.split(), float) == y) > 0.99


def test_a_one_class_model_that_does_not_record_its_kind_is_still_known(tmp_path):
    model = dataclasses.replace(solve(OneClass(moons(20)[0], kernel=RBF(1))).model, kind=None, settings=None)
    save_model(model, tmp_path / "novelty.svmqp")
    assert load_model(tmp_path / "novelty.svmqp").problem == "one-class"


def tied():
    rng = np.random.default_rng(2)
    return SVC(kernel="linear").fit(rng.normal(size=(24, 2)), np.arange(24) % 4), rng.normal(size=(500, 2))


def test_only_break_ties_takes_version_2_and_the_sample_of_it_opens(tmp_path):
    model, rows = tied()
    for version in (1, 2):
        save_model(model.set_params(break_ties=version == 2), tmp_path / "m.svmqp")
        assert json.loads(np.load(tmp_path / "m.svmqp")["header.json"])["version"] == version
    sample = load_model(Path(__file__).parents[1] / "io" / "samples" / "ties-v2.svmqp")
    np.testing.assert_array_equal(sample.predict(rows), model.predict(rows))
    assert (sample.predict(rows) != model.set_params(break_ties=False).predict(rows)).any()


def test_what_a_file_cannot_predict_is_refused(tmp_path):
    with pytest.raises(InvalidProblemError, match="break_ties"):
        save_model(tied()[0].set_params(break_ties=True), tmp_path / "ties.model")
    words = SVC(kernel=lambda A, B: np.array([[len(a) * len(b) for b in B] for a in A])).fit(["a", "bcd"], [0, 1])
    with pytest.raises(InvalidProblemError, match="callable kernel"):
        save_model(words, tmp_path / "words.svmqp")


def test_a_problem_on_an_arrow_table_knows_its_columns():
    pyarrow, (X, y) = pytest.importorskip("pyarrow"), moons(30)
    solution = solve(SoftMargin(pyarrow.table({"a": X[:, 0], "b": X[:, 1]}), y))
    for swapped in (pyarrow.record_batch({"b": X[:, 1], "a": X[:, 0]}), pd.DataFrame({"b": X[:, 1], "a": X[:, 0]})):
        np.testing.assert_array_equal(solution.decision_function(swapped), solution.decision_function(X))
    with pytest.raises(InvalidProblemError, match="more than one column 'a'"):
        solution.predict(pd.DataFrame(np.ones((1, 3)), columns=["b", "a", "a"]))


@pytest.mark.parametrize(
    ("trained", "options", "row", "noted"),
    [
        (Trained(3, first_index=1), {}, [7, 8, 0], True),
        (Trained(3, first_index=0), {}, [0, 7, 8], True),
        (Trained(3), {"first_index": 0}, [0, 7, 8], False),
        (Trained(2), {}, [7, 8], False),
    ],
)
def test_an_open_first_index_is_noted_and_can_be_settled(tmp_path, trained, options, row, noted):
    (tmp_path / "test").write_text("1 1:7 2:8\n")
    data = load_data(tmp_path / "test", trained=trained, **options)
    assert data.X.toarray().tolist() == [row] and any("--first-index" in note for note in data.notes) == noted


@pytest.mark.parametrize("width", [1, 3])
def test_a_first_index_that_nothing_settles_is_refused(tmp_path, width):
    (tmp_path / "test").write_text("1 1:7 2:8\n")
    with pytest.raises(InvalidProblemError, match="--first-index"):
        load_data(tmp_path / "test", trained=Trained(width))


def test_a_first_index_other_than_the_models_is_noted(tmp_path):
    (tmp_path / "test").write_text("1 0:7 1:8\n")
    data = load_data(tmp_path / "test", trained=Trained(n_features=3, first_index=1), first_index=0)
    assert data.notes == ("the index 0 here is read as the model's index 1",)
