from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

from tests.data import public_path


@pytest.fixture
def model(svmqp, three_points):
    svmqp("fit three.csv --kernel linear --hard --save model")


@pytest.mark.parametrize(
    "text, accuracy",
    [
        ("up,note,across\n9,hello,0.5\n-9,there,1.5\n", None),
        ("side;Across;Up\nleft;0,5;9\nleft;1,5;-9\n", "Accuracy = 50% (1/2)"),
        ("0.5,9\n1.5,-9\n", None),
        ("left,0.5,9\nright,1.5,-9\n", "Accuracy = 100% (2/2)"),
    ],
)
def test_one_label_a_line_and_the_accuracy_apart(svmqp, model, text, accuracy):
    Path("new.csv").write_text(text)
    outcome = svmqp("predict model new.csv")
    assert outcome.out == "left\nright\n"
    assert accuracy in outcome.err if accuracy else "Accuracy" not in outcome.err


def test_decision_values(svmqp, model):
    lines = [line.split("\t") for line in svmqp("predict model three.csv --values").out.splitlines()]
    assert [float(value) for _, value in lines] == pytest.approx([-1, 1, 2])


@pytest.mark.parametrize(
    "text, cause", [("across,side\n1,left\n", "missing column(s) 'up'"), ("across,up\n1,2\n3,NA\n", "row 2 (line 3)")]
)
def test_data_that_does_not_suit_the_model_is_refused(svmqp, model, text, cause):
    Path("new.csv").write_text(text)
    outcome = svmqp("predict model new.csv", status=2)
    assert cause in outcome.err and not outcome.out


@pytest.mark.parametrize("name", ["saved", "saved.model"])
def test_a_libsvm_test_file_may_have_fewer_or_more_features(svmqp, name):
    Path("train").write_text("+1 1:1 2:1\n-1 1:-1 2:-1\n")
    svmqp(f"fit train --gamma 1 -C 100 --save {name}")
    alpha = 1 / (1 - np.exp(-8))
    for row, extra in (("1:1", 0), ("1:1 5:2", 4)):
        Path("test").write_text(f"1 {row}\n")
        result = svmqp(f"predict {name} test --values --json").json
        assert result["predictions"] == [1]
        assert result["values"] == pytest.approx([alpha * (np.exp(-1 - extra) - np.exp(-5 - extra))])


def test_an_extra_column_never_shifts_the_features_of_a_model_without_names(svmqp):
    Path("new.csv").write_text("id,size,spare,label\n7,1,0,1\n8,-1,0,-1\n")
    svmqp("fit new.csv --drop id --save saved.model")
    assert "the same --drop as in training" in svmqp("predict saved.model new.csv", status=2).err
    assert svmqp("predict saved.model new.csv --drop id").out == "1\n-1\n"


def test_a_regression_reports_its_error(svmqp):
    Path("line.csv").write_text("x1,height\n0,0\n1,2\n2,4\n")
    svmqp("fit line.csv --problem epsilon-svr --kernel linear -C 100 --epsilon 1 --save model")
    result = svmqp("predict model line.csv --json").json
    assert result["predictions"] == pytest.approx([1, 2, 3])
    assert [result["mean_squared_error"], result["r2"]] == pytest.approx([2 / 3, 0.75])


def test_every_way_of_saving_gives_the_same_model(svmqp):
    iris = load_iris(as_frame=True)
    table = iris.data.assign(kind=iris.target_names[iris.target])[50:]
    first = pd.concat([table["kind"], table.iloc[:, :4]], axis=1)
    files = {
        "plain.csv": table.to_csv(index=False),
        "bare.tsv": table.to_csv(index=False, header=False, sep="\t"),
        "european.csv": "\ufeffIris;;;;\r\n\r\n"
        + first.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n"),
    }
    results = []
    for name, text in files.items():
        Path(name).write_bytes(text.encode())
        result = svmqp(f"fit {name} --standardize --save model --json").json
        results.append((result["objective"], result["b"], svmqp(f"predict model {name} --values").out))
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize(
    "name, flags, accuracy",
    [
        ("svmguide1", "-C 2 --gamma 2", "Accuracy = 96.875% (3875/4000)"),
        ("svmguide3", "-C 128 --gamma 0.125", "Accuracy = 87.8049% (36/41)"),
    ],
)
def test_the_scores_that_the_libsvm_guide_publishes(svmqp, name, flags, accuracy):
    svmqp(f"fit {flags} --save model", public_path(f"{name}.scale.gz"))
    assert accuracy in svmqp("predict model", public_path(f"{name}.t.scale.gz")).err
