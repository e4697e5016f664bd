"""`probability=True` and `LinearSVC` against scikit-learn's: python benchmarks/replacements.py [PART ...]

The parts are probability; shifted and thinned, which are that with the first feature near 300, or with 5% positives;
linear; and raw, which is linear with no set scaled.
"""

import sys
import warnings
from functools import partial
from itertools import product

import numpy as np
from common import load, table, timed
from scipy.optimize import Bounds
from sklearn import svm
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import normalize

from svmqp import SoftMargin, estimators, solve

PROBABILITY = ["heart_scale", "diabetes_scale", "german.numer_scale", "splice", "svmguide1.scale", "a5a", "phishing"]
PROBABILITY += ["vehicle.scale", "segment.scale", "dna.scale", "satimage.scale", "letter.scale"]
LINEAR = ["a9a", "ijcnn1", "w8a", "reuters", "news20", "mnist10k"]
SEEDS = 5


def shifted(X, y):
    return X + 300 * (np.arange(X.shape[1]) == 0), y


def thinned(X, y):
    """The last class is 5% of the rows."""
    rare, others = np.flatnonzero(y == y.max()), np.flatnonzero(y != y.max())
    rows = np.sort(np.append(others, np.random.default_rng(0).permutation(rare)[: len(others) // 19]))
    return X[rows], y[rows]


def probability(change=lambda X, y: (X, y)):
    rows = []
    for name in PROBABILITY:
        X, y = load(name)
        X, y = change(X.toarray(), y)
        train, test, y_train, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)
        found = np.zeros((SEEDS, 2, 2))
        for seed in range(SEEDS):
            for side, module in enumerate((estimators, svm)):
                model = module.SVC(probability=True, random_state=seed, cache_size=2000)
                seconds = timed(partial(model.fit, train, y_train), repeats=1)[0]
                assert module is svm or (model.probA_ <= 0).all(), "a probability falls as f rises"
                found[seed, side] = seconds, log_loss(y_test, model.predict_proba(test))
        seconds, losses = np.median(found[:, :, 0], axis=0), found[:, :, 1]
        ratios = f"{losses[:, 0].mean() / losses[:, 1].mean():.3f}", f"{(losses[:, 0] / losses[:, 1]).max():.3f}"
        rows.append([name, len(train), len(set(y)), f"{seconds[0]:.3g}", f"{seconds[1] / seconds[0]:.1f}", *ratios])
    table(["set", "rows", "classes", "seconds", "speed", "log loss over SVC's", "worst seed"], rows)


def linear(is_raw=False):
    rows, ratios = [], []
    for name in LINEAR:
        X, y = load(name)
        X = X if is_raw else X / 255 if name == "mnist10k" else normalize(X) if name == "news20" else X
        ours, theirs = estimators.LinearSVC(), svm.LinearSVC()
        seconds = [timed(partial(model.fit, X, y), repeats=3, seconds=10)[0] for model in (ours, theirs)]
        ratios.append(seconds[1] / seconds[0])
        gap = max(solution.certificate.gap for solution in ours.solutions_)
        rows.append([name, len(set(y)), f"{seconds[0]:.3g}", f"{seconds[1]:.3g}", f"{ratios[-1]:.2f}", f"{gap:.0e}"])
    table(["set", "classes", "seconds", "scikit-learn", "speed", "worst gap"], rows)
    print(f"geometric mean {np.exp(np.log(ratios).mean()):.2f}")


def five_sets():
    for name in ("news20", "reuters", "a9a", "usps", "dna.scale"):
        X, y = load(name)
        yield name, TfidfTransformer().fit_transform(X) if name == "news20" else X, y


def other_problems():
    rows = []
    for name, X, y in five_sets():
        rows.append([name])
        for settings in ({"penalty": "l1"}, {"multi_class": "crammer_singer"}):
            ours, theirs = estimators.LinearSVC(**settings), svm.LinearSVC(**settings, random_state=0)
            seconds = [timed(partial(model.fit, X, y), repeats=3)[0] for model in (ours, theirs)]
            assert all(solution.status == "optimal" for solution in ours.solutions_)
            rows[-1] += [seconds[0], seconds[1] / seconds[0]]
    table(["set", "l1, seconds", "speed", "Crammer–Singer, seconds", "speed"], rows)


def cyanure():
    from cyanure.estimators import Classifier

    rows = []
    for name, X, y in five_sets():
        # Cyanure minimises the mean of ½·hinge² plus λ‖w‖₁, and has no penalised intercept.
        ours = estimators.LinearSVC(penalty="l1", fit_intercept=False)
        settings = {"loss": "sqhinge", "penalty": "l1", "lambda_1": 1 / (2 * len(y)), "fit_intercept": False}
        theirs = Classifier(**settings, tol=1e-6, max_iter=500, multi_class="ovr", verbose=False, n_threads=2)
        seconds = [timed(partial(model.fit, X, y), repeats=3)[0] for model in (ours, theirs)]
        rows.append([name, *seconds, seconds[1] / seconds[0], np.nanmax(theirs.optimization_info_[:, 3, -1])])
        print(rows[-1], theirs.optimization_info_.shape, flush=True)
    table(["set", "seconds", "Cyanure", "speed", "its gap"], rows)


def wide_l1():
    import cvxpy as cp

    random, rows = np.random.default_rng(0), []
    X = random.normal(size=(500, 5000))
    y = np.sign(X[:, :20].sum(axis=1) + random.normal(size=500))
    for l2, is_positive in product((1, 0), (False, True)):
        problem = partial(SoftMargin, X, y, l1=10, l2=l2, constraints=[Bounds(0, np.inf)] * is_positive)
        ours, solution = timed(lambda problem=problem: solve(problem()))
        w, b = cp.Variable(5000, nonneg=is_positive), cp.Variable()
        penalty = 10 * (cp.sum(w) if is_positive else cp.norm1(w)) + (cp.sum_squares(w) / 2 if l2 else 0)
        theirs = cp.Problem(cp.Minimize(penalty + cp.sum(cp.pos(1 - cp.multiply(y, X @ w + b)))))
        assert np.isclose(theirs.solve(cp.CLARABEL), solution.objective, rtol=1e-5) and solution.status == "optimal"
        rows.append([f"l2 = {l2}" + ", w ≥ 0" * is_positive, ours, theirs.solver_stats.solve_time / ours])
    table(["problem", "seconds", "speed over Clarabel"], rows)


def kernel_classes():
    X, y = load("satimage.scale")
    X, ways = X.toarray(), ("ovo", "crammer_singer", "weston_watkins")
    seconds = [timed(partial(estimators.SVC(multi_class=way).fit, X, y), repeats=9)[0] for way in ways]
    table(
        ["multi_class", "seconds", "over ovo"],
        ([way, own, own / seconds[0]] for way, own in zip(ways, seconds, strict=True)),
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", FutureWarning)
    for part in sys.argv[1:] or ["probability", "linear"]:
        changed = {"shifted": partial(probability, shifted), "thinned": partial(probability, thinned)}
        {"probability": probability, "linear": linear, "raw": partial(linear, True), **changed, **globals()}[part]()
