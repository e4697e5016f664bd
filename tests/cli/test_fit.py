import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from sklearn import datasets, svm
from sklearn.preprocessing import scale

from svmqp import MulticlassMargin, SoftMargin, solve
from svmqp.io import load_model
from tests.data import public_path


def test_three_points_as_solved_by_hand(svmqp, three_points):
    result = svmqp("fit three.csv --kernel linear --hard --json").json
    assert (result["status"], result["classes"]) == ("optimal", ["left", "right"])
    assert [result["objective"], result["b"], *result["w"]] == pytest.approx([0.5, -1, 1, 0])
    assert result["gap"] <= 1e-6


def test_the_report_goes_to_standard_output_and_notes_to_standard_error(svmqp, three_points):
    outcome = svmqp("fit three.csv --kernel linear -C 0.25 --gamma 2")
    assert "optimal" in outcome.out and "0.375" in outcome.out
    assert "the label is column 'side'" in outcome.err and "--gamma has no effect" in outcome.err


@pytest.mark.parametrize("backend, form", [("native", "dual"), ("cvxopt", "dual"), ("cvxopt", "primal")])
def test_the_chosen_solver_runs(svmqp, backend, form):
    result = svmqp(f"fit breast_cancer --standardize --backend {backend} --form {form} --json").json
    assert (result["backend"], result["form"]) == (backend, form)
    assert [result[name] for name in ("zero", "free", "bound")] == [450, 57, 62]


@pytest.mark.parametrize(
    "name, flags, peer",
    [
        (
            "wine",
            "--kernel poly --degree 2 --coef0 1 --gamma 1/4",
            svm.SVC(kernel="poly", degree=2, coef0=1, gamma=0.25),
        ),
        ("wine", "--problem nu-svc --nu 0.3", svm.NuSVC(nu=0.3)),
        ("diabetes", "--problem epsilon-svr -C 50 --epsilon 5", svm.SVR(C=50, epsilon=5)),
        ("diabetes", "--problem nu-svr -C 50 --nu 0.3 --gamma auto", svm.NuSVR(C=50, nu=0.3, gamma="auto")),
        ("iris", "--problem one-class --nu 0.2", svm.OneClassSVM(nu=0.2)),
    ],
)
def test_each_problem_is_saved_and_predicts_as_scikit_learn_does(svmqp, name, flags, peer):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    svmqp(f"fit {name} --standardize --save model --plot picture.svg {flags}")
    values = svmqp(f"predict model {name} --values --json").json["values"]
    if isinstance(peer, svm.SVC | svm.NuSVC):
        peer.set_params(decision_function_shape="ovo")
    peer.set_params(tol=1e-9).fit(scale(X), y)
    expected = getattr(peer, "decision_function", peer.predict)(scale(X))
    assert np.abs(values - expected).max() < 1e-4 * np.abs(expected).max()
    assert ElementTree.parse("picture.svg").getroot().tag.endswith("svg")


def test_the_loss_and_the_intercept_reach_the_problem(svmqp):
    Path("two.csv").write_text("1,a\n-1,b\n")  # min ½w² + 2(1 − w)² at w = 4/5
    result = svmqp("fit two.csv --kernel linear --loss squared_hinge --no-intercept --json").json
    assert [result["objective"], result["b"], *result["w"]] == pytest.approx([0.4, 0, -0.8])


def test_several_classes_are_reported_pair_by_pair(svmqp):
    result = svmqp("fit iris --json").json
    assert [pair["classes"] for pair in result["pairs"]] == [[0, 1], [0, 2], [1, 2]]
    assert result["gap"] == max(pair["gap"] for pair in result["pairs"])
    assert "3 of 3 optimal" in svmqp("fit iris").out


def test_an_uncertified_fit_exits_with_1_and_its_model_remembers(svmqp):
    outcome = svmqp("fit breast_cancer --standardize --kernel sigmoid --save model --json", status=1)
    assert outcome.json["status"] == "stationary" and "warning:" in outcome.err
    assert "not certified" in svmqp("predict model breast_cancer").err


def test_overlapping_classes_exit_with_1_and_a_witness(svmqp):
    Path("line.csv").write_text("0,a\n1,b\n2,a\n")
    outcome = svmqp("fit line.csv --kernel linear --hard --json --save model", status=1)
    assert outcome.json["status"] == "not_separable" and not Path("model").exists()
    assert outcome.json["witness"]["weights"] == pytest.approx([0.5, 1, 0.5])


@pytest.mark.parametrize(
    "line, cause",
    [
        ("fit absent.csv", "no such file"),
        ("fit .", "cannot be read"),
        ("fit three.csv -C 0", "C must be a positive"),
        ("fit three.csv -C nan", "C must be a positive"),
        ("fit three.csv --gamma wide", "--gamma takes a number"),
        ("fit three.csv --gamma -1", "gamma must be"),
        ("fit three.csv --tol -1", "tol must be"),
        ("fit three.csv --memory 0", "--memory must be"),
        ("fit three.csv --backend gurobi", "Unknown backend 'gurobi'"),
        ("fit three.csv --backend native --form primal", "dual"),
        ("fit three.csv --hard -C 2", "--hard"),
        ("fit three.csv --nu 0.2", "--nu does not apply to c-svc"),
        ("fit three.csv --problem nu-svc --nu 0.9", "largest feasible nu"),
        ("fit three.csv --problem nu-svr", "must be numbers for a regression, but row 1 has 'left'"),
        ("fit three.csv --label height", "no column 'height'"),
        ("fit diabetes", "--problem epsilon-svr"),
        ("fit breast_cancer --kernel poly --coef0 -5 --standardize", "semidefinite"),
        ("fit breast_cancer --backend cvxopt --memory 0.001", "memory"),
        ("fit three.csv --save three.csv", "would overwrite the data file"),
        ("fit three.csv --save a.png --plot a.png", "would overwrite the file of --save"),
        ("fit three.csv --save absent/model", "cannot write"),
        ("fit three.csv --plot picture.doc", ".png"),
        ("fit three.csv --save three.model", "labels are 32-bit integers"),
        ("fit iris --standardize --save iris.model", "scaling"),
        ("predict three.csv three.csv", "not a model file"),
        ("compare iris", "3 classes"),
        ("compare three.csv --backend gurobi", "Unknown backend"),
        ("tune three.csv", "folds"),
        ("tune iris -C 1,much", "-C takes a number"),
        ("tune iris -C 1,-1", "positive"),
        ("tune iris --scoring neg_log_loss", "is not one of"),
        ("tune iris --scoring roc_auc", "takes two"),
        ("fit iris --drop 1,2,3,4", "leaves no feature"),
    ],
)
def test_bad_input_exits_with_2_and_names_the_cause(svmqp, three_points, line, cause):
    outcome = svmqp(line, status=2)
    assert cause in outcome.err and not outcome.out
    assert os.listdir() == ["three.csv"]


def test_names_from_a_file_stay_text(svmqp):
    labels = ["\x1b[2J", "[red]$\\frac$", "<b>&"]
    rows = [f"{i},{i % 2},{labels[i // 2]}" for i in range(6)]
    Path("odd.csv").write_text("\n".join(["$\\oops$,b\x07,label", *rows]))
    outcome = svmqp("fit odd.csv --save model --plot odd.svg")
    assert "\\x1b[2J / [red]$\\frac$" in outcome.out
    assert "\x1b" not in outcome.out + outcome.err + svmqp("predict model odd.csv").out
    assert ElementTree.parse("odd.svg").getroot().tag.endswith("svg")


def test_python_m_svmqp_runs_in_an_ascii_locale():
    command = [sys.executable, "-m", "svmqp", "fit", "breast_cancer", "--standardize"]
    done = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "450 zero, 57 free, 62 bound" in done.stdout


@pytest.mark.parametrize(
    "name, flags, rows, features, classes",
    [
        ("BankNote_Authentication", "", 1372, 4, 2),
        ("winequality-red", "--standardize", 1599, 11, 6),
        ("wisc_bc_data", "--label diagnosis --drop id", 569, 30, 2),
        ("penguins", "--label species --drop island,sex --skip-missing", 342, 5, 3),
    ],
)
def test_public_tables_train(svmqp, name, flags, rows, features, classes):
    result = svmqp(f"fit --json {flags}", public_path(f"csv/{name}.csv")).json
    assert (result["rows"], result["features"], len(result["classes"])) == (rows, features, classes)


def test_the_penguins_say_what_is_in_the_way(svmqp):
    error = svmqp("fit --label species", public_path("csv/penguins.csv"), status=2).err
    assert "row 1 (line 2), column 'island': 'Torgersen' is text" in error and "--drop" in error
    assert "row 4 (line 5), column 'bill_length_mm': 'NA' is a missing value" in error and "--skip-missing" in error


def test_progress_goes_to_a_log_when_it_is_asked_for(svmqp):
    assert "optimal, gap" in svmqp("fit breast_cancer --standardize --progress").err
    assert "gap" not in svmqp("fit breast_cancer --standardize").err


@pytest.mark.parametrize("kind", ["crammer-singer", "weston-watkins"])
def test_all_classes_in_one_are_fitted_saved_drawn_and_verified(svmqp, kind):
    X, y = datasets.load_iris(return_X_y=True)
    optimum = solve(MulticlassMargin(X, y, C=2, loss=kind.replace("-", "_")))
    result = svmqp(f"fit iris --problem {kind} --kernel linear -C 2 --save m.svmqp --plot m.png --cv 3 --json").json
    assert result["objective"] == pytest.approx(optimum.objective) and Path("m.png").stat().st_size
    assert svmqp("verify m.svmqp iris --json").json["holds"]
    assert load_model("m.svmqp").decision_function(X) == pytest.approx(optimum.decision_values, abs=1e-3)


def test_the_one_norm_svm_is_fitted_saved_and_verified(svmqp):
    result = svmqp("fit breast_cancer --standardize --kernel linear --l1 10 --l2 0 --save m.svmqp --json").json
    X, y = datasets.load_breast_cancer(return_X_y=True)
    assert result["objective"] == pytest.approx(solve(SoftMargin(scale(X), y, l1=10, l2=0)).objective)
    assert svmqp("verify m.svmqp breast_cancer --json").json["holds"]
