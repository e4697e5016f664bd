"""Default settings give the right result or a clear refusal, and never a wrong result with a warning."""

import json
from contextlib import suppress
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_digits
from sklearn.impute import SimpleImputer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline

from svmqp import (
    RBF,
    EpsilonRegression,
    HardMargin,
    InvalidProblemError,
    LeastSquares,
    QuantileRegression,
    SoftMargin,
    derivative,
    exact_path,
    leave_one_out,
    solve,
)
from svmqp.estimators import SVC, SVCCV, SVR, LinearSVR, NuSVC
from svmqp.io import load_model, save_model
from tests.commands import cli

FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)  # those of --cv 5
pytestmark = pytest.mark.filterwarnings("ignore")


def fitted(tmp_path, columns, *flags):
    """The record of `fit`, or None if it refuses the file."""
    pd.DataFrame(columns).to_csv(tmp_path / "data.csv", index=False)
    run = cli("fit", tmp_path / "data.csv", "--json", *flags)
    return None if run.returncode == 2 else json.loads(run.stdout)


def rational(values):
    return np.vectorize(Fraction, otypes=[object])(np.asarray(values, dtype=float))


def exactly_solved(A, B):
    """Gauss-Jordan on a definite matrix of fractions."""
    M = np.column_stack([A, B])
    for k in range(len(A)):
        M[k] = M[k] / M[k, k]
        for i in set(range(len(A))) - {k}:
            M[i] = M[i] - M[i, k] * M[k]
    return M[:, len(A) :]


class TestProbabilities:
    def test_large_folds_do_not_invert_the_probabilities(self):
        """5,000 rows, 5% positive, so that a gap of 1e-3 leaves w undecided."""
        rng = np.random.default_rng(0)

        def data(n):
            y, X = rng.random(n) < 0.05, rng.normal(size=(n, 10))
            X[:, 0] += y
            X[:, 1] += 10
            return X, y

        (X, y), (X_new, y_new) = data(5000), data(5000)
        model = SVC(probability=True, random_state=0).fit(X, y)
        assert roc_auc_score(y_new, model.decision_function(X_new)) > 0.6
        assert roc_auc_score(y_new, model.predict_proba(X_new)[:, 1]) > 0.6

    def test_the_likeliest_class_is_not_the_opposite_of_predict(self):
        """One feature is near 300, as kelvins are, so b moves from fold to fold by more than f varies."""
        rng = np.random.default_rng(0)

        def data(n):
            y, X = np.arange(n) % 2, rng.normal(size=(n, 2))
            X[:, 0] += 4 * (y - 0.5)
            X[:, 1] += 300
            return X, y

        (X, y), (X_new, y_new) = data(102), data(1000)
        model = SVC(probability=True, random_state=0).fit(X, y)
        assert model.score(X_new, y_new) > 0.95
        assert np.mean(model.predict_proba(X_new).argmax(axis=1) == y_new) > 0.9


class TestUnscaledColumns:
    @pytest.mark.parametrize("wrt", ["weights", "C"])
    @pytest.mark.parametrize("loss", ["squares", "squared_hinge"])
    def test_derivative_with_a_column_in_millions(self, loss, wrt):
        """Against ridge regression in fractions."""
        rng = np.random.default_rng(0)
        Z = rng.normal(size=(40, 3))
        y, X = Z.sum(axis=1) + 0.5 * rng.normal(size=40), Z * [1, 1, 1e6]
        if loss == "squares":
            problem, rows, price = LeastSquares(X, y), np.arange(40), 1
        else:
            problem = SoftMargin(X, y := np.sign(y), loss="squared_hinge")
            rows, price = solve(problem).support, 2
        points = 1.1 * X[:5]
        A, T = (rational(np.column_stack([part, np.ones(len(part))])) for part in (X[rows], points))
        pulls = price * exactly_solved(rational(np.diag([1, 1, 1, 0])) + price * A.T @ A, A.T)
        by_weights = ((T @ pulls) * (rational(y[rows]) - A @ (pulls @ rational(y[rows])))).astype(float)
        expected = by_weights if wrt == "weights" else by_weights.sum(axis=1)
        found = derivative(problem, points, wrt)
        found = found[:, rows] if wrt == "weights" else found
        assert np.abs(found - expected).max() <= 1e-3 * np.abs(expected).max()

    def test_leave_one_out_with_a_column_in_millions(self):
        """With one feature and no intercept, w is at a kink of the loss."""
        worst = 0.0
        for seed in (2, 17, 42, 46, 48):
            rng = np.random.default_rng(seed)
            x, y = rng.integers(1, 100, 6) * 1e6 + rng.integers(0, 1000, 6), rng.integers(1, 6, 6) * 1.0
            found = leave_one_out(EpsilonRegression(x[:, None], y, intercept=False))
            for row in range(6):
                u, v = np.delete(x, row), np.delete(y, row)
                w = np.concatenate([(v - 0.1) / u, (v + 0.1) / u])
                costs = w * w / 2 + np.maximum(np.abs(v - w[:, None] * u) - 0.1, 0).sum(axis=1)
                worst = max(worst, abs(found[row] - w[costs.argmin()] * x[row]))
        assert worst < 1e-5


class TestOneWildTarget:
    """Once a row is beyond the tube, the optimum does not depend on how far. So 1e4 in its place is the oracle."""

    @staticmethod
    def problems(wild):
        rng = np.random.default_rng(0)
        X = rng.normal(size=(30, 2))
        y = np.sin(X[:, 0]) + X[:, 1] + 0.2 * rng.normal(size=30)
        return [EpsilonRegression(X, np.append(first, y[1:]), kernel=RBF(0.5)) for first in (1e4, wild)]

    def test_linear_svr(self):
        rng = np.random.default_rng(0)
        X = rng.normal(size=(10_000, 10))
        y = X @ rng.normal(size=10) + 5 + 0.1 * rng.normal(size=10_000)
        model = LinearSVR().fit(X, np.append(1e11, y[1:]))
        assert model.solutions_[0].status == "optimal"
        assert np.sqrt(np.mean((model.predict(X[1:]) - y[1:]) ** 2)) < 0.11

    @pytest.mark.parametrize("backend", ["auto", "cvxopt"])
    def test_a_solver_gets_the_optimum_with_no_help_from_polishing(self, backend, monkeypatch):
        tame, wild = self.problems(1e20)
        expected = solve(tame).decision_values
        monkeypatch.setattr("svmqp.dispatch.attempts.polished", lambda raw, *_: raw)
        assert np.abs(solve(wild, backend).decision_values - expected).max() < 1e-2

    def test_a_far_target_that_f_reaches_is_not_clipped(self):
        y = np.append(1e6, np.sin(np.arange(9)))
        solution = solve(EpsilonRegression(np.arange(10.0)[:, None], y, C=1e7, kernel=RBF(5)), "native")
        assert solution.status == "optimal" and np.abs(solution.decision_values - y).max() < 0.1 + 1e-6

    def test_the_path(self):
        tame, wild = (exact_path(problem, 1e-3, 1e2) for problem in self.problems(1e20))
        assert wild.status == "optimal" and wild.breakpoints == pytest.approx(tame.breakpoints)

    def test_leave_one_out(self):
        tame, wild = self.problems(1e20)
        assert np.abs(leave_one_out(wild) - leave_one_out(tame)).max() < 1e-6


class TestPathAndKinks:
    def test_a_free_row_of_a_median_is_not_called_zero(self):
        """α crosses from one bound to the other, and is 0 only at the midpoint."""
        rng = np.random.default_rng(0)
        X = rng.normal(size=(10, 2))
        problem = QuantileRegression(X, X[:, 0] + rng.normal(size=10))
        path = exact_path(problem, 1e-3, 1e3)
        ends = np.append(path.breakpoints, 2e3)
        for event in path.events:
            C = event.C + 0.25 * (min(ends[ends > event.C][0], 1e3) - event.C)
            partition = solve(problem.replace(C=C)).partition
            assert not partition.exact or event.row in getattr(partition, event.after), event

    def test_influence_at_a_kink_is_that_of_one_side(self):
        """No weight moves f at all, on either side."""
        X = np.array([[1.0, -1], [0, -2], [-1, 1], [-1, -1], [0, -1], [0, -1]])
        problem, points = SoftMargin(X, np.arange(6) % 2), np.array([[0.0, 0], [1, 1]])
        found, f = derivative(problem, points, "weights"), solve(problem).decision_function(points)
        for row, step in enumerate(np.eye(6)):
            sides = [
                (solve(problem.replace(weights=1 + h * step)).decision_function(points) - f) / h for h in (1e-6, -1e-6)
            ]
            assert np.isnan(found[:, row]).all() or min(np.abs(side - found[:, row]).max() for side in sides) < 1e-3


class TestLeaks:
    @staticmethod
    def patients():
        """60 of them with five near copies each. The labels are noise."""
        rng, groups = np.random.default_rng(0), np.repeat(np.arange(60), 5)
        X, order = rng.normal(size=(60, 10))[groups] + 0.01 * rng.normal(size=(300, 10)), rng.permutation(300)
        return X[order], groups[order] % 2, groups[order]

    def test_groups_are_kept_together_by_default(self):
        X, y, groups = self.patients()
        assert SVCCV(Cs=[1, 10], gammas=[0.1]).fit(X, y, groups=groups).best_score_ < 0.7

    def test_the_folds_for_probabilities_keep_them_together_too(self):
        X, y, groups = self.patients()
        model = SVCCV(Cs=[10], gammas=[0.1], probability=True, random_state=0).fit(X, y, groups=groups)
        assert model.predict_proba(X).max() < 0.8

    def test_an_identifier_is_no_feature(self, tmp_path):
        """Noise, sorted by its label."""
        rng = np.random.default_rng(0)
        columns = {"id": np.arange(1, 201), "a": rng.normal(size=200), "b": rng.normal(size=200)}
        assert fitted(tmp_path, columns | {"label": np.repeat([0, 1], 100)}, "--cv", 5)["cv"]["accuracy"] < 0.65

    def test_cv_takes_medians_from_the_training_rows(self, tmp_path):
        rng, y = np.random.default_rng(0), np.arange(60) % 2
        x = y + 0.05 * rng.normal(size=60)
        x[rng.random(60) < 0.4] = np.nan
        honest = cross_val_predict(
            make_pipeline(SimpleImputer(strategy="median"), SVC(gamma=1)), x[:, None], y, cv=FOLDS
        )
        record = fitted(tmp_path, {"a": x, "label": y}, "--cv", 5, "--impute", "--gamma", 1)
        assert record["cv"]["correct"] == np.sum(honest == y)


class TestCaveatsThatHideWrongResults:
    def test_leave_one_out_auc(self):
        rng, y = np.random.default_rng(0), np.arange(100) % 2
        X = rng.normal(size=(100, 2))
        X[:, 0] += 3 * y
        for scoring in (
            "roc_auc",
            "average_precision",
            lambda model, X, y: roc_auc_score(y, model.decision_function(X)),
        ):
            with pytest.raises(ValueError, match="folds"):
                SVCCV(Cs=[0.01], gammas=[0.5], cv="loo", scoring=scoring).fit(X, y)

    def test_a_file_that_may_count_from_0_or_1_is_not_guessed(self, tmp_path):
        X, y = load_digits(return_X_y=True)
        save_model(SVC().fit(X, y), tmp_path / "digits.svmqp")
        dump_svmlight_file(X, y, str(tmp_path / "test.txt"))
        run = cli("predict", tmp_path / "digits.svmqp", tmp_path / "test.txt")
        assert run.returncode == 2 and "--first-index" in run.stderr
        run = cli("predict", tmp_path / "digits.svmqp", tmp_path / "test.txt", "--first-index", 0)
        assert np.mean(np.array(run.stdout.split(), float) == y) > 0.99

    def test_look_alike_labels_are_not_separate_classes(self, tmp_path):
        rng, y = np.random.default_rng(0), np.arange(200) % 2
        labels = np.where(y, rng.choice(["yes", "Yes"], 200), "no")
        columns = {"a": rng.normal(size=200) + 6 * y, "label": labels}
        assert fitted(tmp_path, columns) is None
        assert len(fitted(tmp_path, columns, "--look-alikes", "merge")["classes"]) == 2

    def test_a_nu_svc_predicts_with_the_model_that_was_certified(self):
        rng, y = np.random.default_rng(0), np.arange(60) % 2
        X = rng.normal(size=(60, 2))
        X[:, 0] += 2 * y
        model = NuSVC(class_weight={0: 1, 1: 10}).fit(X, y)
        assert model.predictor_.certificates[0].status == "optimal"
        assert np.abs(model.decision_function(X) - model.solutions_[0].decision_function(X)).max() < 1e-6

    def test_the_call_ends_at_max_iter(self, monkeypatch):
        monkeypatch.setattr("svmqp.dispatch.attempts.polished", lambda *_: pytest.fail("polishing went on"))
        rng = np.random.default_rng(0)
        X = rng.normal(size=(4000, 10))
        (solution,) = SVC(max_iter=1).fit(X, X[:, 0] * X[:, 1] + rng.normal(size=4000) > 0).solutions_
        assert solution.status == "iteration_limit" and 1e-3 < solution.certificate.gap < np.inf


class TestExports:
    @pytest.mark.parametrize(("shift", "unit", "level"), [(1e7, 1, 1e4), (1e5, 1e-4, 0)], ids=["far", "small"])
    def test_a_libsvm_file_predicts_as_the_fit(self, tmp_path, shift, unit, level):
        """f varies by far less than its size, or than 1."""
        worst = 0.0
        for seed in range(10):
            rng = np.random.default_rng(seed)
            Z, points = rng.normal(size=(60, 3)), rng.normal(size=(400, 3)) + shift
            y = level + unit * (Z[:, 0] + Z[:, 1] + 0.3 * rng.normal(size=60))
            model = SVR(kernel="linear", epsilon=0.1 * unit).fit(Z + shift, y)
            with suppress(InvalidProblemError):
                save_model(model, tmp_path / "m.model")
                own, loaded = model.predict(points), load_model(tmp_path / "m.model").predict(points)
                worst = max(worst, np.abs(loaded - own).max() / own.std())
        assert worst < 0.01

    def test_onnx_gives_no_class_to_a_row_with_a_gap(self, tmp_path):
        onnxruntime = pytest.importorskip("onnxruntime")
        X = np.random.default_rng(0).normal(size=(60, 3))
        save_model(SVC().fit(X, (X[:, 0] > 0) * 1), tmp_path / "m.onnx")
        session = onnxruntime.InferenceSession(str(tmp_path / "m.onnx"))
        for gap in (np.nan, np.inf):
            with pytest.raises(Exception, match="X_has_NaN_or_infinity"):
                session.run(["label"], {"X": np.array([[2, 0, 1], [1.5, gap, 0]])})


def test_distinct_integers_are_not_proven_inseparable():
    """Nanosecond times 100 apart round to one float."""
    with pytest.raises(InvalidProblemError, match="one number in float64"):
        solve(HardMargin(np.array([[1_700_000_000_000_000_000], [1_700_000_000_000_000_100]]), [0, 1]))


@pytest.mark.parametrize(
    "given",
    [
        lambda times: pd.DataFrame({"time": times, "x": [0.5, 1, 2]}),
        lambda times: [[time, 0.5] for time in times],
        lambda times: sparse.csr_array(np.array(times, np.uint64)[:, None]),
    ],
    ids=["frame", "list", "sparse"],
)
@pytest.mark.parametrize("fit", [lambda X, y: SoftMargin(X, y), SVC().fit, LinearSVR().fit])
def test_integers_are_refused_only_where_float64_changes_them(given, fit):
    start = 1_700_000_000_000_000_000
    for steps in ([0, 100, 10**15], [0, 300, 900]):
        with pytest.raises(InvalidProblemError, match="in float64"):
            fit(given([start + step for step in steps]), [0, 1, 0])
    fit(given([start + step for step in (1, 10**12 + 1, 10**15 + 1)]), [0, 1, 0])
