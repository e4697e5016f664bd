"""Our three commands beside Debian's libsvm-tools."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

from svmqp.cli.libsvm.shuffling import Shuffler
from tests.data import public_path

needs_libsvm = pytest.mark.skipif(not shutil.which("svm-train"), reason="needs Debian's libsvm-tools")
# The sigmoid is nearly linear here, so that both find the same stationary point.
KERNELS = ["-t 0", "-t 1 -d 2 -r 1", "-t 2", "-t 3 -g 0.03125", "-t 4"]


def theirs(line):
    return subprocess.run(line.split(), capture_output=True, text=True, check=True).stdout


def write(kind, is_gram, classes=(7, 3, 5)):
    rng = np.random.default_rng(kind)
    y = np.resize(classes, 70)
    X = (rng.normal(size=(70, 4)) + 1.5 * (y[:, None] == np.resize(classes, 4)) + 0.5).round(2)
    y = y if kind < 2 else np.ones(70) if kind == 2 else (X @ [1, -1, 0.5, 0] + rng.normal(0, 0.5, 70)).round(2)
    if is_gram:
        X = np.column_stack([np.arange(1, 71), X @ X[:45].T + 1])
    dump_svmlight_file(X[:45], y[:45], "train", zero_based=is_gram)
    dump_svmlight_file(X[45:], y[45:], "test", zero_based=is_gram)


def table(name):
    return np.array([line.split() for line in Path(name).read_text().splitlines() if line[0] != "l"], float)


def figures(text):
    return [float(word) for word in re.findall(r"(?<== )-?[\d.]+(?:e-?\d+)?|(?<=sigma=)[\d.]+", text)]


@needs_libsvm
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(
    ("kind", "flags", "classes"),
    [
        (0, "-c 2 -w3 2 -w5 0.5 -b 1", (7, 3, 5)),
        (0, "-w-1 2 -b 1", (-1, 1)),
        (1, "-n 0.625 -b 1", (7, 3, 5)),
        (1, "-n 0.75 -b 1", (2, 4)),
        (2, "-n 0.25", (1, 2)),
        (3, "-p 0.25 -b 1", (1, 2)),
        (4, "-c 2 -n 0.25 -b 1", (1, 2)),
    ],
)
def test_both_train_the_same_model_and_read_each_others(svmqp, kind, flags, classes, kernel):
    write(kind, kernel == "-t 4", classes)
    flags, b = f"-s {kind} {flags} {kernel} -e 1e-7", "-b 1" * ("-b" in flags)
    said = theirs(f"svm-train {flags} train theirs"), svmqp(f"svm-train {flags} train ours").out
    objectives = [list(map(float, re.findall(r"obj = (\S+),", text)))[-1] for text in said]
    assert objectives[1] == pytest.approx(objectives[0], rel=1e-4)
    for flag in {"", b}:
        expected = theirs(f"svm-predict {flag} test theirs out")
        results = table("out"), Path("out").read_text().splitlines()[0]
        for model, atol in (("theirs", 2e-6), ("ours", 2e-3)):
            for is_ours in (True, False):
                line = f"svm-predict {flag} test {model} out"
                text = svmqp(line).out if is_ours else theirs(line)
                np.testing.assert_allclose(table("out"), results[0], atol=atol)
                assert figures(text) == pytest.approx(figures(expected), abs=10 * atol)
                assert re.sub(r"[\d.]+", "", text) == re.sub(r"[\d.]+", "", expected)
                assert not results[1].startswith("labels") or Path("out").read_text().startswith(results[1] + "\n")
    for folds in ("-v 3", "-v 100")[: 1 + (kernel == "-t 2" and kind == 2)]:
        line = f"svm-train {flags} -q {folds} train"
        assert figures(svmqp(line).out) == pytest.approx(figures(theirs(line)), abs=2e-3)
    assert not Path("train.model").exists()


@needs_libsvm
@pytest.mark.parametrize("flags", ["", "-l 0 -u 2", "-y -1 1"])
def test_both_scale_alike_and_read_each_others_ranges(svmqp, flags):
    write(3, False)
    assert svmqp(f"svm-scale {flags} -s ours train").out == theirs(f"svm-scale {flags} -s theirs train")
    assert (
        svmqp("svm-scale -r theirs test").out == theirs("svm-scale -r ours test") == theirs("svm-scale -r theirs test")
    )


@needs_libsvm
def test_data_of_one_class(svmqp):
    Path("train").write_text("4 1:1\n4 1:2\n")
    theirs("svm-train train theirs")
    assert "only the class 4" in svmqp("svm-train train").err
    assert "(2/2)" in svmqp("svm-predict train theirs out").out and "(2/2)" in theirs(
        "svm-predict train train.model out"
    )


@needs_libsvm
@pytest.mark.parametrize("flags", ["-log2c 1,1,1", "-log2c null -s 1 -n 0.888"], ids=["C", "largest nu"])
def test_svm_grid_drives_our_program(svmqp, flags):
    import gzip

    Path("heart").write_bytes(gzip.decompress(public_path("heart_scale.gz").read_bytes()))
    line = f"svm-grid {flags} -log2g -5,-3,2 -gnuplot null -out null"
    ours = theirs(f"{line} -svmtrain {Path(sys.executable).with_name('svmqp-train')} heart")
    assert ours.splitlines()[-1] == theirs(f"{line} -svmtrain {shutil.which('svm-train')} heart").splitlines()[-1]


def test_the_generator_is_that_of_glibc():
    shuffler = Shuffler()
    assert [shuffler.draw() for _ in range(3)] == [1804289383, 846930886, 1681692777]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("svm-train", "Usage: svmqp svm-train"),
        ("svm-train -z 1 train", "unknown flag -z"),
        ("svm-train train -c 1", "the flags come first"),
        ("svm-train -s 7 train", "-s takes a whole number from 0 to 4"),
        ("svm-train -c x train", "-c takes a number"),
        ("svm-train -c -1 train", "-c must be"),
        ("svm-train -g -1 train", "-g must be"),
        ("svm-train -s 1 -n 2 train", "-n must be"),
        ("svm-train -v 1 train", "-v takes a whole number of at least 2"),
        ("svm-train -s 2 -n 0.01 -g 0.001 -b 1 train", "five rows inside and five outside"),
        ("svm-train -t 4 train", "must open with 0:i"),
        ("svm-train train train", "would overwrite"),
        ("svm-predict -b 1 test train.model out", "Train it with -b 1"),
        ("svm-predict test train.model train.model", "would overwrite"),
        ("svm-scale -l 2 train", "must be below"),
        ("svm-scale -r train train", "not a file of ranges"),
    ],
)
def test_a_mistake_names_the_flag(svmqp, line, words):
    write(0, False)
    assert svmqp("svm-train -h 0 -m 40 -q train").out == ""
    svmqp(f"svm-predict test train.model {os.devnull}")
    assert words in svmqp(line, status=2).err


def test_a_polynomial_with_a_negative_coef0_is_fitted_with_a_warning(svmqp):
    dump_svmlight_file(np.random.default_rng(0).normal(size=(40, 3)), np.arange(40) % 2, "rows", zero_based=False)
    assert "not positive semidefinite" in svmqp("svm-train -t 1 -r -1 rows", status=None).err
    assert "coef0 -1" in Path("rows.model").read_text()
