"""svmqp agrees with each format and program that it reads, writes or stands in for."""

import shutil
import subprocess
import warnings
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.datasets import dump_svmlight_file

from svmqp import RBF, InvalidProblemError
from svmqp.estimators import SVC
from svmqp.io import load_data, save_model
from tests.commands import cli

BIG = 1_790_000_000_000_000_000  # the size of a snowflake id, or of a time in nanoseconds
needs_libsvm = pytest.mark.skipif(not shutil.which("svm-train"), reason="needs libsvm-tools")


@pytest.fixture(autouse=True)
def _in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def theirs(line):
    return subprocess.run(line.split(), capture_output=True, text=True, timeout=120)


def ours(line):
    return cli(*line.split())


def write(name="train", counts=((1, 31), (-1, 69)), zero_based=False):
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat(*zip(*counts, strict=True)))
    X = (rng.normal(size=(len(y), 4)) + (np.unique(y, return_inverse=True)[1][:, None] == np.arange(4))).round(2)
    dump_svmlight_file(X, y, name, zero_based=zero_based)


def arff(text, **options):
    Path("t.arff").write_text("@relation r\n" + text)
    return load_data("t.arff", **options)


def parquet(columns, **options):
    pq.write_table(pa.table(columns), "t.parquet")
    return load_data("t.parquet", **options)


@pytest.mark.parametrize("program", ["svm-train", "svm-predict", "svm-scale"])
def test_a_regular_file_under_dev_is_replaced(tmp_path, program):
    """Stands for /dev/shm/out: the same test of the name, on a file in the test's own folder."""
    write()
    target = f"/dev/..{tmp_path}/out"
    assert ours("svm-train -q train model").returncode == 0
    line = {
        "svm-train": f"-q train {target}",
        "svm-predict": f"train model {target}",
        "svm-scale": f"-s {target} train",
    }
    Path(target).write_text("from an earlier run\n")
    assert ours(f"{program} {line[program]}").returncode == 0
    assert "earlier" not in Path(target).read_text()


def test_parquet_int64_groups_stay_apart():
    data = parquet({"x": [1.0, 2, 3, 4], "q": [BIG + 1, BIG + 1, BIG + 2, BIG + 2], "label": [0, 1, 0, 1]}, group="q")
    assert len(set(data.groups)) == 2


def test_int64_labels_stay_apart():
    assert len(set(parquet({"x": [1.0, 2, 3], "label": [BIG + 1, BIG + 2, BIG + 1000]}).y.tolist())) == 3


def test_an_unnamed_level_of_a_parquet_index_is_no_feature():
    frame = pd.DataFrame({"site": [1, 1, 2, 2], "x": [1.0, 2, 3, 4], "label": [0, 0, 1, 1]})
    frame.set_index("site", append=True).to_parquet("t.parquet")  # what groupby(...).apply leaves, too
    assert load_data("t.parquet").feature_names == ("site", "x")


def test_parquet_booleans_mean_the_same_with_and_without_a_null():
    rng = np.random.default_rng(0)
    flag, x = (np.arange(60) % 2 == 0).tolist(), rng.normal(0, 0.1, 60)
    label = np.where(flag, "yes", "no")
    pq.write_table(pa.table({"x": x, "flag": [*flag[:-1], None], "label": label}), "train.parquet")
    pq.write_table(pa.table({"x": x[:20], "flag": flag[:20], "label": label[:20]}), "new.parquet")
    assert ours("fit train.parquet --categorical auto --impute --save m.svmqp").returncode == 0
    assert ours("predict m.svmqp new.parquet").stdout.split() == label[:20].tolist()


def test_boolean_labels_are_the_same_in_csv_and_parquet():
    frame = pd.DataFrame({"x": np.arange(20.0), "label": np.arange(20) >= 10})
    frame.to_csv("t.csv", index=False)
    frame.to_parquet("t.parquet")
    assert ours("fit t.csv --save m.svmqp").returncode == 0
    assert "(20/20)" in ours("predict m.svmqp t.csv").stderr
    assert "(20/20)" in ours("predict m.svmqp t.parquet").stderr


@pytest.mark.parametrize("name", ["start date", "an integer code"])
def test_an_arff_name_may_hold_the_word_date_or_integer(name):
    data = arff(f"@attribute '{name}' {{1,2,3}}\n@attribute class {{a,b}}\n@data\n1,a\n2,b\n3,a\n", categorical="auto")
    assert (data.feature_names, data.X.shape) == ((name,), (3, 3))


@pytest.mark.parametrize("kind", ["arff", "parquet"])
def test_a_typed_file_says_itself_what_is_missing(kind):
    options = {"categorical": "auto", "impute": True}
    if kind == "arff":
        data = arff("@attribute c {NA,EU,AS}\n@attribute class {a,b}\n@data\nNA,a\nEU,b\nNA,a\nAS,b\n", **options)
    else:
        data = parquet({"c": ["NA", "EU", "NA", "AS"], "label": [0, 1, 0, 1]}, **options)
    assert data.encoding.categories[0] == ("AS", "EU", "NA")


def test_onnx_keeps_to_1e_6_or_refuses():
    import onnxruntime

    rng = np.random.default_rng(0)
    X = rng.normal(1e3, 1, size=(300, 40))
    with warnings.catch_warnings(action="ignore"):
        model = SVC(kernel="poly", gamma=1e-4, coef0=1, C=10).fit(X, (X[:, 0] - 1e3) * (X[:, 1] - 1e3) > 0)
    try:
        save_model(model, "m.onnx")
    except InvalidProblemError:
        return
    got = onnxruntime.InferenceSession("m.onnx").run(None, {"X": X[:4]})[1]

    def kernel(a, b):
        return (Fraction(1e-4) * sum(Fraction(p) * Fraction(q) for p, q in zip(a, b, strict=True)) + 1) ** 3

    terms = list(zip(model.dual_coef_[0], model.support_vectors_, strict=True))
    exact = [float(sum(Fraction(c) * kernel(x, v) for c, v in terms) + Fraction(model.intercept_[0])) for x in X[:4]]
    assert np.abs(got - exact).max() <= 1e-6 * max(np.abs(model.decision_function(X)).max(), 1)


@needs_libsvm
def test_cross_validation_takes_a_nu_that_the_whole_file_can():
    write()  # the largest feasible nu is 0.62
    line = "svm-train -q -s 1 -n 0.61 -v 5 train"
    assert "Cross Validation Accuracy" in theirs(line).stdout
    assert "Cross Validation Accuracy" in ours(line).stdout


def test_svm_train_names_the_labels_of_the_file():
    write(counts=((7, 10), (9, 90)))
    said = ours("svm-train -s 1 -n 0.5 train").stderr
    assert "classes 7 and 9" in said or "classes 9 and 7" in said


def test_svm_predict_gives_the_probabilities_of_one_class():
    svmutil = pytest.importorskip("libsvm.svmutil")  # 3.31 or later
    X = np.random.default_rng(0).normal(size=(100, 2))
    svmutil.svm_save_model("m", svmutil.svm_train([1] * 100, X.tolist(), "-s 2 -b 1 -q"))
    Path("test").write_text("1 1:0.1 2:0.2\n")
    assert "prob_density_marks" in Path("m").read_text()
    assert ours("svm-predict -b 1 test m out").stderr == ""
    assert Path("out").read_text().startswith("label normal outlier\n")


@needs_libsvm
@pytest.mark.parametrize("flags", ["-w2 0", "-w2 0 -w1 0", "-s 2 -n 1", "-t 1 -d 0", "-s 2 -t 1 -d 0"])
def test_svm_predict_reads_what_svm_train_wrote(flags):
    write(counts=((3, 50), (1, 40), (2, 10)))
    assert theirs(f"svm-train {flags} train m").returncode == 0
    assert ours("svm-predict train m ours").stdout == theirs("svm-predict train m theirs").stdout


@needs_libsvm
@pytest.mark.parametrize("text", ["nan 1:0.5 2:1\n", "1 0:1 1:2\n1 0:9 1:2\n1 2:2\n"], ids=["unknown_label", "index_0"])
def test_svm_predict_takes_the_test_files_that_libsvm_does(text):
    write()
    Path("test").write_text(text)
    assert theirs("svm-train train m").returncode == theirs("svm-predict test m theirs").returncode == 0
    assert ours("svm-predict test m ours").returncode == 0
    assert Path("ours").read_text() == Path("theirs").read_text()


@needs_libsvm
def test_svm_scale_takes_the_index_0():
    write(zero_based=True)  # the default of dump_svmlight_file
    assert ours("svm-scale train").stdout == theirs("svm-scale train").stdout


@pytest.mark.parametrize(
    "rows", ["1\ta\n2\tb\n", "1,a % a remark\n2,b\n", "1,a, {1}\n2,b\n"], ids=["tabs", "comment", "weight"]
)
def test_arff_rows_as_the_specification_has_them(rows):
    assert arff("@attribute x numeric\n@attribute class {a,b}\n@data\n" + rows).y.tolist() == ["a", "b"]


def test_onnx_takes_an_empty_batch():
    import onnxruntime

    X = np.random.default_rng(0).normal(size=(20, 2))
    save_model(SVC(kernel="laplacian").fit(X, X[:, 0] > 0), "m.onnx")
    assert len(onnxruntime.InferenceSession("m.onnx").run(None, {"X": X[:0]})[0]) == 0


def test_the_limit_of_onnx_counts_each_part_of_a_kernel(monkeypatch):
    X = np.random.default_rng(0).normal(size=(20, 50))
    monkeypatch.setattr("svmqp.io.onnx_model.MOST_VALUES", 2000)
    save_model(SVC(kernel=RBF(0.1)).fit(X, X[:, 0] > 0), "m.onnx")
    with pytest.raises(InvalidProblemError, match="the limit is 2,000"):
        save_model(SVC(kernel=RBF(0.1) + RBF(0.2) * RBF(0.3)).fit(X, X[:, 0] > 0), "m.onnx")


def test_the_weight_of_an_arff_row_counts():
    data = arff("@attribute x numeric\n@attribute class {a,b}\n@data\n{0 1, 1 b}, {2.5}\n{0 3}\n")
    assert (data.X.toarray().tolist(), data.y.tolist(), data.weights.tolist()) == ([[1], [3]], ["b", "a"], [2.5, 1])


def test_declared_classes_that_are_one_number_stay_apart():
    assert arff("@attribute x numeric\n@attribute c {250.0,250.00}\n@data\n1,250.0\n2,250.00\n").y.tolist() == [
        "250.0",
        "250.00",
    ]


def test_arrays_are_chosen_by_name():
    np.savez("t.npz", a=np.eye(2), b=np.ones((2, 3)), c=[BIG, BIG + 1], d=[0, 1])
    with pytest.raises(InvalidProblemError, match="--arrays"):
        load_data("t.npz")
    data = load_data("t.npz", arrays="b,c")
    assert (data.X.shape, data.y.tolist()) == ((2, 3), [BIG, BIG + 1])


@pytest.mark.skipif(not shutil.which("liblinear-train"), reason="needs liblinear-tools")
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("flags", ["-s 0 -B 1", "-s 2", "-s 4 -B 2", "-s 5", "-s 12 -B 1"])
def test_a_model_of_liblinear_predicts_as_liblinear_does(flags, classes):
    write(counts=((3, 30), (1, 40), (2, 30))[:classes])
    Path("test").write_text(Path("train").read_text() + "1\n1 1:0.5 9:4\n")
    assert (
        theirs(f"liblinear-train {flags} train m").returncode == theirs("liblinear-predict test m out").returncode == 0
    )
    np.testing.assert_allclose(np.array(ours("predict m test").stdout.split(), float), np.loadtxt("out"), atol=1e-5)
