"""Small files of the kinds that people have, each with its right result. The values are LIBSVM's or `SVC`'s."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from svmqp import InvalidProblemError
from svmqp.estimators import SVC
from svmqp.io import load_data, load_model, save_model

FILES = Path(__file__).parent / "files"
CLEAN = 8.896333902


@pytest.fixture(autouse=True)
def files(svmqp, tmp_path):
    shutil.copytree(FILES, tmp_path, dirs_exist_ok=True)


def lines(outcome):
    return [line.split("\t") for line in outcome.out.splitlines()]


@pytest.mark.parametrize(
    ("command", "objective", "shape"),
    [
        ("clean.csv", CLEAN, (24, 3)),
        ("camel-id.csv --drop SampleID", CLEAN, (24, 3)),
        *((name, CLEAN, (24, 3)) for name in ("row-names.txt", "hash-header.txt", "hash-header.csv", "dense.arff")),
        *((name, CLEAN, (24, 3)) for name in ("arrays.mat", "arrays.npz")),
        ("sparse.arff --kernel linear", 6.079081633, (24, 5)),
        ("padded.libsvm --kernel linear", 6.220539211, (12, 3)),
        ("gram.train --kernel precomputed", 31 / 6, (14, 14)),
        ("large-units.csv --gamma auto", 7.4375, None),
        ("imbalanced.libsvm --gamma 0.5 --class-weight balanced", 23.59944956, None),
        ("imbalanced.libsvm --gamma 0.5 --class-weight 1=9", 36.70706873, None),
        ("categories.csv --categorical auto --kernel linear", 3.173494794, None),
        ("categories.csv --categorical soil --kernel linear", 3.173494794, None),
    ],
)
def test_the_objective(svmqp, command, objective, shape):
    found = svmqp(f"fit {command} --json").json
    assert found["objective"] == pytest.approx(objective, rel=1e-6)
    assert shape in (None, (found["rows"], found["features"]))


@pytest.mark.parametrize(
    ("name", "label"),
    [("row-names.txt", "kind"), ("hash-header.txt", "label"), ("hash-header.csv", "label"), ("dense.arff", None)],
)
def test_the_names_of_the_columns(name, label):
    data = load_data(name)
    assert data.feature_names == ("length", "width", "mass") and label in (None, data.label)
    assert set(data.y) == ({0, 1} if label == "label" else {"elm", "oak"})


def test_ties_are_broken_after_saving_or_the_saving_is_refused():
    table, new = pd.read_csv("ties.csv"), pd.DataFrame({"a": [-3, -2.5, -2], "b": [-1, -1.5, -2]})
    estimator = SVC(kernel="linear", break_ties=True).fit(table[["a", "b"]], table["label"])
    save_model(estimator, "m.svmqp")
    assert [list(one.predict(new)) for one in (estimator, estimator.predictor_, load_model("m.svmqp"))] == [[2] * 3] * 3
    with pytest.raises(InvalidProblemError, match="break_ties"):
        save_model(estimator, "m.model")


@pytest.mark.parametrize("name", ["SampleID", "sampleId", "PATIENTID", "id_number", "acid", "humid", "HUMID", "Rapid"])
def test_an_identifier_is_left_out_and_a_measurement_stays(svmqp, name):
    Path("t.csv").write_text(Path("camel-id.csv").read_text().replace("SampleID", name))
    fit, is_identifier = svmqp("fit t.csv --json"), name.lower() not in ("acid", "humid", "rapid")
    assert (f"--keep '{name}'" in fit.err, fit.json["features"]) == (is_identifier, 4 - is_identifier)
    assert svmqp(f"fit t.csv --json --keep {name}").json["features"] == 4


@pytest.mark.parametrize("model", ["n.model", "n.svmqp"])
def test_a_tube_that_covers_every_target(svmqp, model):
    fit = svmqp(f"fit narrow-targets.csv --problem epsilon-svr --json --save {model}")
    assert fit.json["objective"] == 0 and "--epsilon 0.1 covers every target" in fit.err and "constant" in fit.err
    predicted = svmqp(f"predict {model} narrow-targets.csv --label density").out
    assert list(map(float, predicted.split())) == pytest.approx([1.03405] * 20)
    assert "warning" not in svmqp("fit narrow-targets.csv --problem epsilon-svr --epsilon 0.001").err


def test_a_gamma_that_isolates_every_row(svmqp):
    warning = svmqp("fit large-units.csv --gamma auto").err
    assert "--gamma 0.5 is too large" in warning and "--standardize" in warning
    assert "warning" not in svmqp("fit large-units.csv --gamma auto --standardize --save u.svmqp").err
    assert "(6/6)" in svmqp("predict u.svmqp large-units-new.csv").err


def test_a_kernel_matrix_is_noticed_and_indices_from_zero_are_not(svmqp):
    assert "--kernel precomputed" in svmqp("fit gram.train").err
    Path("zero").write_text("1 0:1 1:2 2:5 3:1\n-1 0:2 1:3 2:1\n1 0:3 1:7 3:2\n")
    assert "precomputed" not in svmqp("fit zero").err


@pytest.mark.parametrize("model", ["gram.model", "g.svmqp", "g.model"])
def test_a_kernel_matrix_in_any_order_of_lines(svmqp, model):
    Path("shuffled").write_text(
        "".join(np.random.default_rng(0).permutation(Path("gram.train").read_text().splitlines(True)))
    )
    if model != "gram.model":
        svmqp(f"fit shuffled --kernel precomputed --save {model}")
        svmqp(f"verify {model} shuffled")
    Path("gram.test").write_text(Path("gram.test").read_text().replace(" 0:1 ", " 0:? "))
    outcome = svmqp(f"predict {model} gram.test --values")
    labels, values = np.array(lines(outcome), float).T
    assert list(labels) == [1, -1, 1, -1, -1, -1] and "(5/6)" in outcome.err
    assert list(values) == pytest.approx([8 / 3, -16 / 3, 3, -4 / 3, -3, -17 / 3], rel=1e-5)


def test_some_lines_of_a_kernel_matrix_keep_their_columns(svmqp):
    rows = Path("gram.train").read_text().splitlines(keepends=True)
    Path("some").write_text("".join(rows[3::1]))
    svmqp("fit some --kernel precomputed --save g.svmqp")
    data, new = load_data("gram.train", precomputed=True), load_data("gram.test").X.toarray()[:, 4:]
    expected = SVC(kernel="precomputed").fit(data.X[3:, 3:], data.y[3:]).decision_function(new)
    assert svmqp("predict g.svmqp gram.test --values --json").json["values"] == pytest.approx(expected)
    Path("twice").write_text("".join([*rows, rows[0]]))
    assert "row 15 must open with 0:i" in svmqp("fit twice --kernel precomputed", status=2).err


def test_a_rounded_kernel_matrix_is_fitted_and_says_what_was_allowed(svmqp):
    outcome = svmqp("fit gram-rounded.train --kernel precomputed", status=None)
    objective = float(outcome.out.split("objective")[1].split(",")[0])
    assert objective == pytest.approx(3.72554, rel=1e-3) and "semidefinite only to rounding" in outcome.out
    Path("bad").write_text("1 0:1 1:1 2:3\n-1 0:2 1:3 2:1\n")
    assert "semidefinite" in svmqp("fit bad --kernel precomputed", status=2).err


def test_a_blank_after_sv(svmqp):
    outcome = svmqp("predict space-after-sv.model three.libsvm")
    assert " ".join(outcome.out.split()) == "1 1 1 1 2 1 2 2 2 2 2 2 3 3 2 3 3 3" and "(16/18)" in outcome.err
    Path("short.model").write_text("".join(Path("space-after-sv.model").read_text().splitlines(True)[:-1]))
    assert "vectors follow" in svmqp("predict short.model three.libsvm", status=2).err


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("predict no-last-newline.model three.libsvm", ["last line end is missing", "if the file is whole, add"]),
        ("fit multilabel.libsvm", ["line 1 ", "multi-label"]),
        ("fit decimal-commas.libsvm --kernel linear", ["line 1 ", "decimal comma"]),
        ("fit other-names.mat --arrays X,y", ["no array 'X'", "leaf_inst", "leaf_label"]),
    ],
)
def test_a_refusal_names_the_cause(svmqp, command, words):
    error = svmqp(command, status=2).err
    assert [word for word in words if word not in error] == []


def test_a_hundred_classes(svmqp):
    assert "4950 of 4950 optimal" in svmqp("fit hundred-classes.csv --gamma 0.01 --save h.svmqp").out
    assert "(300/300)" in svmqp("predict h.svmqp hundred-classes.csv").err


@pytest.mark.parametrize(
    ("command", "correct"),
    [
        ("fit imbalanced.libsvm --gamma 0.5 --class-weight balanced --save m.model", 46),
        ("fit imbalanced.libsvm --gamma 0.5 --class-weight +1=9 --save m.model", 48),
        ("svm-train -w1 9 imbalanced.libsvm m.model", 48),
    ],
)
def test_a_weighted_rare_class_is_found(svmqp, command, correct):
    outcome = svmqp(command)
    assert command.startswith("fit") or "obj = -36.707069" in outcome.out
    found = svmqp("predict m.model imbalanced.libsvm --report --json").json
    assert (found["correct"], found["recall"][found["labels"].index("1")]) == (correct, 1)


def test_libsvms_probabilities(svmqp):
    svmqp("svm-predict -b 1 probability.test probability.model out")
    expected = np.loadtxt("probability.expected", skiprows=1)
    assert Path("out").read_text().startswith("labels 3 1 2\n")
    np.testing.assert_allclose(np.loadtxt("out", skiprows=1), expected, atol=1e-5)
    outcome = svmqp("predict probability.model probability.test --probability")
    np.testing.assert_allclose(np.array(lines(outcome), float), expected, atol=1e-5)
    assert "those of 3, 1, 2" in outcome.err


def test_categories_are_remembered_and_a_new_one_is_named(svmqp):
    svmqp("fit categories.csv --categorical auto --kernel linear --save c.svmqp")
    outcome = svmqp("predict c.svmqp categories-new.csv")
    assert outcome.out.split() == ["elm", "elm", "oak", "oak"] and "warning: column 'soil' has 'peat'" in outcome.err
    with pytest.warns(UserWarning, match="peat"):
        assert list(load_model("c.svmqp").predict(pd.read_csv("categories-new.csv"))) == outcome.out.split()


def test_rows_with_gaps_keep_their_lines(svmqp):
    svmqp("fit clean.csv --save m.svmqp")
    assert svmqp("predict m.svmqp gaps-new.csv --skip-missing").out.split() == ["oak", "NA", "elm", "NA", "oak"]
    Path("empty-row.csv").write_text("length,width,mass\n,,\n4.2,3.9,6.1\n,,\n\n4.2,3.9,6.1\n,,\n")
    found = svmqp("predict m.svmqp empty-row.csv --skip-missing --values --json").json
    assert found["predictions"] == [None, "oak", None, "oak"] and found["values"][0] is None


def test_gaps_are_filled_with_the_training_medians(svmqp):
    svmqp("fit clean.csv --impute --save m.svmqp")
    labels, values = zip(*lines(svmqp("predict m.svmqp gaps-new.csv --values")), strict=True)
    expected = pytest.approx([1.582391, -1.040142, -1.440508, 0.950948, 1.414520], abs=2e-6)
    assert labels == ("oak", "elm", "elm", "oak", "oak") and list(map(float, values)) == expected
    assert list(load_model("m.svmqp").decision_function(pd.read_csv("gaps-new.csv"))) == expected


def test_scaling(svmqp):
    assert svmqp("svm-scale -s out.range scale.train").out == Path("scale.train.expected").read_text()
    assert Path("out.range").read_text() == Path("scale.range").read_text()
    assert svmqp("svm-scale -r scale.range scale.test").out.split() == ["1", "1:1.5", "4:-0.5"]


def test_as_many_folds_as_rows(svmqp):
    flags = "--problem epsilon-svr -C 1,10 --gamma 0.5 --folds 16 --scoring neg_mean_squared_error --json"
    found = svmqp(f"tune yields.csv {flags}").json
    assert (found["C"], found["scores"][0]) == (10, pytest.approx([-0.483108, -0.125872], abs=1e-3))
    assert svmqp("tune three.libsvm -C 1 --gamma 0.5 --folds 18 --json").json["score"] == pytest.approx(14 / 18)
    assert "--folds 19 is more than there are rows (18)" in svmqp("tune three.libsvm --folds 19", status=2).err
