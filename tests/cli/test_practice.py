"""Weights, cross-validation, reports and tuning for each problem, and the wording of messages."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import svm
from sklearn.metrics import confusion_matrix, precision_score
from sklearn.model_selection import LeaveOneOut, StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from svmqp import __version__
from svmqp.cli.wording import with_flags
from tests.data import public_path

RANDOM = np.random.default_rng(0)
KINDS = np.array(["a", "b=1,2", "c"])[np.arange(36) % 3]
X = (RANDOM.normal(size=(36, 2)) + np.eye(3, 2)[np.arange(36) % 3] * 1.5).round(2) * [1, 10]
TARGETS, WEIGHTS = (X[:, 0] + RANDOM.normal(0, 0.3, 36)).round(2), RANDOM.integers(1, 4, 36)


@pytest.fixture(autouse=True)
def tables(svmqp):
    frame = pd.DataFrame(X, columns=["u", "v"])
    frame.assign(label=KINDS).to_csv("kinds.csv", index=False)
    frame.assign(w=WEIGHTS, label=KINDS).to_csv("weighted.csv", index=False)
    frame.assign(label=KINDS).loc[np.repeat(frame.index, WEIGHTS)].to_csv("copies.csv", index=False)
    frame.assign(target=TARGETS).to_csv("values.csv", index=False)


def test_a_weight_is_so_many_copies(svmqp):
    one, other = (
        [
            pair["objective"]
            for pair in svmqp(f"fit {data} --standardize --json --class-weight", "b=1,2=3,c=0.5").json["pairs"]
        ]
        for data in ("weighted.csv --weights w", "copies.csv")
    )
    assert one == pytest.approx(other, rel=1e-8)


@pytest.mark.parametrize(("flags", "estimator"), [("", svm.SVC), ("--problem nu-svc", svm.NuSVC)])
@pytest.mark.parametrize("folds", [4, 36])
def test_held_out_accuracy_is_scikit_learns(svmqp, flags, estimator, folds):
    cv = StratifiedKFold(4, shuffle=True, random_state=3) if folds == 4 else LeaveOneOut()
    expected = cross_val_predict(make_pipeline(StandardScaler(), estimator(gamma=0.5, tol=1e-8)), X, KINDS, cv=cv)
    found = svmqp(f"fit kinds.csv {flags} --standardize --gamma 0.5 --cv {folds} --seed 3 --json").json["cv"]
    assert (found["correct"], found["folds"]) == ((expected == KINDS).sum(), folds)


def test_held_out_error_of_a_regression(svmqp):
    expected = cross_val_predict(svm.NuSVR(gamma=0.01, tol=1e-8), X, TARGETS, cv=LeaveOneOut())
    line = "fit values.csv --problem nu-svr --gamma 0.01 --cv 36"
    error = pytest.approx(np.mean((expected - TARGETS) ** 2), rel=1e-4)
    assert svmqp(f"{line} --json").json["cv"]["mean_squared_error"] == error
    assert "Held out in 36 folds: Mean squared error" in svmqp(line).out


@pytest.mark.parametrize(
    ("flags", "scoring"),
    [
        ("epsilon-svr --epsilon 0.2", "r2"),
        ("nu-svr --nu 0.3", "r2"),
        ("huber --delta 0.5", "r2"),
        ("least-squares", "r2"),
        ("quantile --quantile 0.8", "neg_mean_pinball_loss"),
        ("ranking", "pair_accuracy"),
    ],
)
def test_every_problem_with_a_score_is_tuned(svmqp, flags, scoring):
    found = svmqp(f"tune values.csv --problem {flags} --standardize -C 0.001,3 --gamma 0.1,20 --folds 3 --json").json
    assert ((found["scoring"], found["gamma"]) == (scoring, 0.1) and found["C"] == 3) or scoring == "pair_accuracy"
    refit = svmqp(
        f"fit values.csv --problem {flags} --standardize -C {found['C']} --gamma {found['gamma']} --cv 3 --json"
    ).json
    assert found["refit"]["objective"] == pytest.approx(refit["objective"])
    assert scoring != "pair_accuracy" or found["score"] == pytest.approx(refit["cv"]["pair_accuracy"]) != 0


def test_nu_is_tuned_in_place_of_c(svmqp):
    found = svmqp("tune kinds.csv --problem nu-svc --nu 0.4,0.8 --gamma 0.5 --standardize --folds 4 --json").json
    singly = [
        svmqp(f"fit kinds.csv --problem nu-svc --nu {nu} --gamma 0.5 --standardize --cv 4 --json")
        for nu in found["nus"]
    ]
    assert found["scores"][0] == pytest.approx([outcome.json["cv"]["accuracy"] for outcome in singly])
    assert "with --nu " in svmqp("tune kinds.csv --problem nu-svc --gamma 0.5 --standardize --folds 2").out


def test_the_report_has_the_confusion_matrix(svmqp):
    svmqp("fit kinds.csv --standardize --save m.svmqp")
    found = svmqp("predict m.svmqp kinds.csv --report --json").json
    assert found["confusion"] == confusion_matrix(KINDS, found["predictions"]).tolist()
    assert found["precision"] == pytest.approx(precision_score(KINDS, found["predictions"], average=None))
    shown = svmqp("predict m.svmqp kinds.csv --report")
    assert len(shown.out.splitlines()) == 36 and f"{found['recall'][2]:.3f}" in shown.err.splitlines()[-1]


def test_penguins_as_they_are(svmqp):
    Path("penguins.csv").write_bytes(public_path("csv/penguins.csv").read_bytes())
    fit = "fit penguins.csv --categorical auto --impute --standardize --cv 5 --probability --save penguins.svmqp"
    assert "the label is column 'species'" in svmqp(fit).err
    outcome = svmqp("predict penguins.svmqp penguins.csv --report")
    assert len(outcome.out.splitlines()) == 344 and "Accuracy = 99.4186% (342/344)" in outcome.err
    svmqp("verify penguins.svmqp penguins.csv")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("fit kinds.csv -C -1", "-C must be"),
        ("fit kinds.csv --gamma 0", "--gamma must be"),
        ("fit kinds.csv --tol 0", "--tol must be"),
        ("fit kinds.csv --time-limit -1", "--time-limit must be"),
        ("fit kinds.csv --max-iter 0", "--max-iter must be"),
        ("fit kinds.csv --jobs 0", "--jobs must be"),
        ("fit kinds.csv --kernel poly --degree 0", "--degree must be"),
        ("fit values.csv --problem quantile --quantile 2", "--quantile must"),
        ("fit kinds.csv --class-weight d=2", "--class-weight names 'd'"),
        ("fit kinds.csv --class-weight 2", "LABEL=WEIGHT"),
        ("fit values.csv --problem huber --probability", "--probability does not apply"),
        ("fit values.csv --problem one-class --cv 2", "no labels to score"),
        ("fit kinds.csv --impute --save m.model", "no place for categories"),
        ("fit kinds.csv --memory 1e-6 --backend cvxopt", "(--memory)"),
        ("fit kinds.csv --weights u", "negative weight"),
        ("tune kinds.csv -C 1,-1", "each of -C must be"),
        ("tune kinds.csv --scoring r2", "--scoring r2 does not go with"),
        ("compare values.csv --problem huber --repeats 0", "--repeats must be"),
    ],
)
def test_a_message_names_the_flag(svmqp, line, words):
    assert words in svmqp(line, status=2).err


def test_a_warning_names_the_flag_and_the_users_text_is_left_alone(svmqp):
    assert "Raise --time-limit." in svmqp("fit kinds.csv --time-limit 0", status=1).err
    message = "data/C=1.csv: column 'tol must be' has 'nu=1'"
    assert with_flags(message, False) == message


def test_the_version(svmqp):
    assert svmqp("--version").out == f"svmqp {__version__}\n"


@pytest.mark.parametrize("other", ["Café", "cafe\u0301", "café.", "\uff43afé"])
def test_labels_that_look_alike_are_refused_until_they_are_settled(svmqp, other):
    Path("alike.csv").write_text(f"x,label\n1,café\n2,tea\n3,{other}\n4,tea\n5,café\n", "utf-8")
    assert all(word in svmqp("fit alike.csv", status=2).err for word in ("'café'", repr(other), "--look-alikes"))
    assert svmqp("fit alike.csv --look-alikes merge --json").json["classes"] == ["café", "tea"]
    assert len(svmqp("fit alike.csv --look-alikes keep --json").json["classes"]) == 3


@pytest.mark.parametrize(("problem", "score"), [("c-svc", "accuracy"), ("epsilon-svr", "r2")])
def test_fit_and_tune_both_weigh_the_held_out_rows(svmqp, problem, score):
    pd.DataFrame({"x": X[:, 0], "w": np.arange(36) % 4, "label": (KINDS == "a") * 1}).to_csv("w.csv", index=False)
    flags = f"w.csv --problem {problem} --weights w -C 1 --gamma 1 --json"
    assert svmqp(f"fit {flags} --cv loo").json["cv"][score] == pytest.approx(
        svmqp(f"tune {flags} --folds loo").json["score"]
    )
