from importlib.metadata import EntryPoint, EntryPoints
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC


def test_compare_sets_each_claim_beside_the_verdict(svmqp, three_points):
    out = svmqp("compare three.csv --kernel linear --hard --backend cvxopt,native --polish").out
    rows = {tuple(words[:2]): words[2:] for words in map(str.split, out.splitlines())}
    assert rows["backend", "form"][:2] == ["claim", "verdict"]
    assert rows["cvxopt", "primal"][1:3] == ["optimal", "0.5"] and rows["cvxopt", "primal"][4:7] == ["1", "2", "0"]
    assert rows["native", "primal"][0] == "unsupported" and "* native (primal):" in out


def test_compare_as_json(svmqp, three_points):
    (run,) = svmqp("compare three.csv --kernel linear -C 0.25 --backend cvxopt --form dual --json").json
    assert (run["backend"], run["form"], run["status"]) == ("cvxopt", "dual", "optimal")
    assert run["objective"] == pytest.approx(0.375)


def test_backends_lists_the_forms_and_survives_a_broken_plugin(svmqp, monkeypatch):
    broken = EntryPoints([EntryPoint("broken", "no_such_module:Solver", "svmqp.backends")])
    monkeypatch.setattr("svmqp.backends.registry.entry_points", lambda group: broken)
    forms = {entry["backend"]: entry["forms"] for entry in svmqp("backends --json").json}
    assert forms["cvxopt"] == forms["cvxpy:clarabel"] == ["primal", "dual"] and forms["native"] == ["dual"]
    assert "no_such_module" in svmqp("backends").out


def test_tune_scores_as_a_grid_search_that_scales_inside_each_fold(svmqp):
    grid = {"svc__C": [0.1, 1, 10], "svc__gamma": [0.01, 0.5]}
    folds = StratifiedKFold(3, shuffle=True, random_state=7)
    peer = GridSearchCV(make_pipeline(StandardScaler(), SVC(tol=1e-9)), grid, cv=folds).fit(*load_wine(return_X_y=True))
    line = "tune wine --standardize -C 0.1,1 -C 10 --gamma 0.01,1/2 --folds 3 --seed 7"
    result = svmqp(f"{line} --json --save model --plot grid.png").json
    assert np.array(result["scores"]).T.ravel() == pytest.approx(peer.cv_results_["mean_test_score"])
    assert (result["C"], result["gamma"]) == (peer.best_params_["svc__C"], peer.best_params_["svc__gamma"])
    assert svmqp("predict model wine --json").json["predictions"] == peer.predict(load_wine().data).tolist()
    assert Path("grid.png").read_bytes().startswith(b"\x89PNG")


def test_tune_without_gamma_prints_one_column(svmqp):
    outcome = svmqp("tune iris --kernel linear -C 0.001,0.01,1")
    assert "with -C 1. Refitted" in outcome.out and "gamma" not in outcome.out
    assert "the best C is at an end of the grid" in outcome.err


def test_tune_gives_the_same_scores_on_a_dask_cluster(svmqp):
    distributed = pytest.importorskip("distributed")
    line = "tune iris -C 0.1,10 --gamma 0.1,1 --folds 2 --scoring f1_macro --json"
    with distributed.LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        scores = svmqp(line, "--scheduler", cluster.scheduler_address).json["scores"]
        assert cluster.scheduler.n_tasks > 0
    assert scores == svmqp(line).json["scores"]
