"""Troubles with files and commands that users of other SVM tools meet."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat
from sklearn import svm as peer
from sklearn.datasets import dump_svmlight_file
from sklearn.metrics.pairwise import rbf_kernel

from tests.commands import cli

TIGHT = 1e-10


def clouds(rows, features, classes=2, seed=0, spread=1.0):
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    return spread * rng.normal(size=(classes, features))[y] + rng.normal(size=(rows, features)), y


def objective(X, y):
    """Of the default RBF fit, by scikit-learn."""
    gamma = 1 / (X.shape[1] * X.var())
    model = peer.SVC(gamma=gamma, tol=TIGHT).fit(X, y)
    coef = model.dual_coef_[0]
    return np.abs(coef).sum() - coef @ rbf_kernel(model.support_vectors_, gamma=gamma) @ coef / 2


def write(path, lines, end="\n"):
    path.write_bytes("".join(f"{line}{end}" for line in lines).encode())
    return path


def test_one_class_probabilities_from_the_libsvm_commands(tmp_path):
    """LIBSVM has them since 3.31. They come in steps of 0.1, and the new rows are not near a step."""
    libsvm = pytest.importorskip("libsvm.svmutil")
    rng = np.random.default_rng(6)
    X, new = rng.normal(size=(200, 2)), np.array([[0.3, 0.2], [1.2, 0.9], [-2.0, 1.5], [6.0, 6.0]])
    dump_svmlight_file(X, np.ones(200), str(tmp_path / "train"), zero_based=False)
    dump_svmlight_file(new, np.ones(4), str(tmp_path / "new"), zero_based=False)
    model = libsvm.svm_train(np.ones(200), X, "-s 2 -n 0.3 -g 0.1 -b 1 -e 1e-9 -q")
    expected = libsvm.svm_predict(np.ones(4), new, model, "-b 1 -q")[2]
    done = cli(
        "svm-train", *["-s", "2", "-n", "0.3", "-g", "0.1", "-b", "1", "-q"], tmp_path / "train", tmp_path / "model"
    )
    assert done.returncode == 0, done.stderr
    done = cli("svm-predict", "-b", 1, tmp_path / "new", tmp_path / "model", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    assert_allclose(np.loadtxt(tmp_path / "out", skiprows=1)[:, 1:], expected, atol=1e-6)


def test_scaling_one_row_by_its_own_range_says_why_nothing_is_left(tmp_path):
    """Each feature of one row is constant, so only the label is printed. The user needed the training ranges."""
    (tmp_path / "one").write_text("2 1:4.5 2:130 3:0.25\n")
    done = cli("svm-scale", tmp_path / "one")
    assert "-r" in done.stderr


def test_arff_with_a_declared_category_that_looks_like_a_gap(tmp_path):
    """In ARFF only a bare question mark is a gap. Here the category decides the class."""
    pytest.importorskip("arff")
    X, y = clouds(24, 1, seed=14, spread=0)
    head = [
        "@relation sheets",
        "@attribute coating {'?','zinc'}",
        "@attribute width real",
        "@attribute class {a,b}",
        "@data",
    ]
    rows = [f"'{['?', 'zinc'][label]}',{x},{'ab'[label]}" for x, label in zip(X[:, 0], y, strict=True)]
    done = cli("fit", write(tmp_path / "d.arff", head + rows), "--categorical", "auto", "--impute", "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["objective"] == pytest.approx(objective(np.hstack([np.eye(2)[y], X]), y), 1e-6), (
        done.stderr
    )


def test_imputing_a_table_with_several_empty_columns(tmp_path):
    """Either the fit goes on without them, or one refusal names them all."""
    pytest.importorskip("arff")
    X, y = clouds(20, 2, seed=15)
    head = [f"@attribute {name} real" for name in ["width", "nickel", "mass", "cobalt", "copper"]]
    rows = [f"{a},?,{b},?,?,{'ab'[label]}" for (a, b), label in zip(X, y, strict=True)]
    path = write(tmp_path / "d.arff", ["@relation sheets", *head, "@attribute class {a,b}", "@data", *rows])
    done = cli("fit", path, "--impute", "--kernel", "linear", "--json")
    assert all(name in done.stderr for name in ["nickel", "cobalt", "copper"]), done.stderr
    if done.returncode == 0:
        assert json.loads(done.stdout)["b"] == pytest.approx(
            peer.SVC(kernel="linear", tol=TIGHT).fit(X, y).intercept_[0], abs=1e-4
        )


def test_a_liblinear_model_predicts(tmp_path):
    """f = 2·x₁ − x₂, which is positive for the first label."""
    head = ["solver_type L2R_L2LOSS_SVC_DUAL", "nr_class 2", "label 1 -1", "nr_feature 2", "bias -1", "w"]
    model = write(tmp_path / "m.model", [*head, "2 ", "-1 "])
    done = cli("predict", model, write(tmp_path / "new", ["1 1:1 2:1", "-1 1:1 2:3", "-1 2:0.5"]))
    assert (done.returncode, done.stdout.split()) == (0, ["1", "-1", "-1"]), done.stderr


def test_a_matlab_test_file_with_its_own_array_names(tmp_path):
    """It holds one matrix and one column, so nothing is in doubt."""
    X, y = clouds(40, 3, seed=16)
    savemat(tmp_path / "train.mat", {"X": X[:30], "y": y[:30, None].astype(np.uint8)})
    savemat(tmp_path / "new.mat", {"Xnew": X[30:], "ynew": y[30:, None].astype(np.uint8)})
    assert cli("fit", tmp_path / "train.mat", "--save", tmp_path / "m.svmqp").returncode == 0
    done = cli("predict", tmp_path / "m.svmqp", tmp_path / "new.mat")
    assert done.returncode == 0, done.stderr
    assert_array_equal(np.array(done.stdout.split(), float), peer.SVC(tol=TIGHT).fit(X[:30], y[:30]).predict(X[30:]))
