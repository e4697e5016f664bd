"""SVCCV against GridSearchCV(SVC(), n_jobs=2) on a5a: 10 values of C, 5 of gamma, 5 folds, and the refit.

python benchmarks/tuning.py [ROWS]

The peer has its default tolerance, a 2 GB cache and the faster of dense and sparse input. Its gaps come from
certifying its fits on the first fold, off the clock, and ours are the worst over all folds.
"""

import sys
import warnings
from functools import partial
from typing import Any

import numpy as np
from common import load, table, timed
from sklearn import svm
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, StratifiedKFold

from svmqp import RBF, NotCertifiedWarning, SoftMargin, certify
from svmqp.estimators import SVCCV

CS, GAMMAS, FOLDS = np.logspace(-2, 2.5, 10), np.logspace(-3, -1, 5), 5


def peer_gap(X: Any, y: Any, C: float, gamma: float) -> float:
    peer = svm.SVC(C=C, gamma=gamma, cache_size=2000).fit(X, y)
    coef = np.zeros(len(y))
    coef[peer.support_] = peer.dual_coef_[0]
    with warnings.catch_warnings(action="ignore", category=NotCertifiedWarning):
        return certify(SoftMargin(X, y, C=C, kernel=RBF(gamma)), dual_coef=coef, b=peer.intercept_[0]).certificate.gap


def main(n_rows: int | None) -> None:
    X, y = load("a5a")
    X, y = X[:n_rows], y[:n_rows]
    faster = min((X, X.toarray()), key=lambda rows: timed(lambda: svm.SVC().fit(rows, y), repeats=1)[0])
    ours = SVCCV(Cs=CS, gammas=GAMMAS, cv=FOLDS, n_jobs=2)
    theirs = GridSearchCV(svm.SVC(cache_size=2000), {"C": CS, "gamma": GAMMAS}, cv=FOLDS, n_jobs=2)
    seconds = []
    for search, rows, small in ((ours, X, {"Cs": 2}), (theirs, faster, {"param_grid": {"C": [1, 2]}})):
        clone(search).set_params(**small).fit(rows[:1000], y[:1000])  # starts the workers
        seconds.append(timed(partial(search.fit, rows, y), repeats=1)[0])
    train, _ = next(StratifiedKFold(FOLDS).split(X, y))
    gaps = np.array([peer_gap(X[train].toarray(), y[train], **cell) for cell in theirs.cv_results_["params"]])
    differences = np.abs(ours.cv_results_["mean_test_score"] - theirs.cv_results_["mean_test_score"]) * len(y)
    results = [
        [
            name,
            took,
            "C={C:.3g}, gamma={gamma:.3g}".format(**search.best_params_),
            f"{search.best_score_:.5f}",
            float(np.median(gap)),
            gap.max(),
        ]
        for name, took, search, gap in (
            ("SVCCV", seconds[0], ours, ours.cv_results_["max_gap"]),
            ("GridSearchCV", seconds[1], theirs, gaps),
        )
    ]
    table(["search", "seconds", "best", "score", "median gap", "worst gap"], results)
    print(
        f"\nSpeed-up {seconds[1] / seconds[0]:.1f}. Scores differ by at most {differences.max():.0f} of {len(y)} rows."
    )
    print(f"Our gap is no worse in {np.count_nonzero(ours.cv_results_['max_gap'] <= gaps)} of {len(gaps)} cells.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else None)
