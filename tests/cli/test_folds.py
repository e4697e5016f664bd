"""`fit --cv` and `tune` give the scores of the same scikit-learn pipeline, so nothing reaches a fold from its rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection as selection
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from svmqp.estimators import SVC, SVR

RANDOM, N = np.random.default_rng(0), 60
TARGET = RANDOM.normal(size=N)
TABLE = pd.DataFrame(
    {
        "size": np.where(RANDOM.random(N) < 0.3, np.nan, TARGET + RANDOM.standard_cauchy(N) / 3),
        "soil": np.where(
            RANDOM.random(N) < 0.2, None, np.append(["peat", "silt"], RANDOM.choice(["clay", "sand"], N - 2))
        ),
        "mass": TARGET + RANDOM.normal(size=N),
        "farm": [f"f{number}" for number in RANDOM.integers(0, 14, N)],
    }
)
ROWS = TABLE.drop(columns="farm").fillna(np.nan)


def pipeline(model, standardize):
    soil = make_pipeline(
        SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    )
    columns = make_column_transformer((SimpleImputer(strategy="median"), ["size", "mass"]), (soil, ["soil"]))
    return make_pipeline(columns, *[StandardScaler()] * standardize, model)


@pytest.fixture(params=[(False, False), (True, False), (False, True), (True, True)], ids=str)
def case(request):
    """The flags, whether they standardise, and the groups."""
    standardize, grouped = request.param
    flags = "--categorical auto --impute --seed 3 --json" + " --standardize" * standardize
    return flags + (" --group farm" if grouped else " --drop farm"), standardize, TABLE["farm"] if grouped else None


def test_a_regression(svmqp, case):
    flags, standardize, groups = case
    TABLE.assign(label=TARGET).to_csv("t.csv", index=False)
    folds = (selection.KFold if groups is None else selection.GroupKFold)(4, shuffle=True, random_state=3)
    theirs = selection.cross_val_predict(pipeline(SVR(), standardize), ROWS, TARGET, cv=folds, groups=groups)
    found = svmqp(f"fit t.csv --problem epsilon-svr --cv 4 {flags}").json["cv"]
    assert found["mean_squared_error"] == pytest.approx(mean_squared_error(TARGET, theirs), rel=1e-8)
    scores = [mean_squared_error(TARGET[test], theirs[test]) for _, test in folds.split(ROWS, groups=groups)]
    tuned = svmqp(
        f"tune t.csv --problem epsilon-svr --folds 4 -C 1 --gamma scale --scoring neg_mean_squared_error {flags}"
    )
    assert tuned.json["score"] == pytest.approx(-np.mean(scores), rel=1e-8)


def test_classes(svmqp, case):
    (flags, standardize, groups), y = case, np.digitize(TARGET, [-0.5, 0.5])
    TABLE.assign(label=y).to_csv("t.csv", index=False)
    folds = (selection.StratifiedKFold if groups is None else selection.StratifiedGroupKFold)(
        4, shuffle=True, random_state=3
    )
    theirs = selection.cross_val_predict(pipeline(SVC(C=3), standardize), ROWS, y, cv=folds, groups=groups)
    assert svmqp(f"fit t.csv -C 3 --cv 4 {flags}").json["cv"]["correct"] == np.sum(theirs == y)
    grid = {"svc__C": [1, 10], "svc__gamma": ["scale", 5.0]}
    search = selection.GridSearchCV(pipeline(SVC(), standardize), grid, cv=folds).fit(ROWS, y, groups=groups)
    scores = svmqp(f"tune t.csv --folds 4 -C 1,10 --gamma scale,5 {flags}").json["scores"]
    np.testing.assert_allclose(np.transpose(scores).ravel(), search.cv_results_["mean_test_score"])


@pytest.mark.parametrize("flags", ["--drop farm,soil,size", "--drop farm --categorical auto --impute --gamma 0.2"])
def test_leave_one_out(svmqp, flags):
    TABLE.assign(label=TARGET)[:25].to_csv("t.csv", index=False)
    model, rows = (pipeline(SVR(gamma=0.2), False), ROWS) if "impute" in flags else (SVR(), ROWS[["mass"]])
    theirs = selection.cross_val_predict(model, rows[:25], TARGET[:25], cv=selection.LeaveOneOut())
    found = svmqp(f"fit t.csv --problem epsilon-svr --cv loo --json {flags}").json["cv"]
    assert found["mean_squared_error"] == pytest.approx(mean_squared_error(TARGET[:25], theirs), rel=1e-8)
