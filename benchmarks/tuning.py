"""Questions that usually cost many fits."""

from functools import partial

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, LeaveOneOut, cross_val_predict
from sklearn.svm import SVC

from benchmarks.common import in_turns, load, timed
from benchmarks.kernels import data, stated
from benchmarks.pages import table
from svmqp import RBF, SoftMargin, exact_path, leave_one_out, solve, solve_path
from svmqp.estimators import SVCCV


def sample(name, n):
    """So many rows at random, dense, and scikit-learn's default gamma."""
    X, y = load(name)
    rows = np.random.default_rng(0).permutation(len(y))[:n]
    X = X[rows].toarray()
    return X, y[rows], 1 / X.shape[1] / X.var()


def searched(name, n):
    (X, y, _), Cs, gammas = sample(name, n), np.logspace(-2, 2.5, 10), np.logspace(-3, -1, 5)
    ours = SVCCV(Cs=Cs, gammas=gammas, n_jobs=2)
    theirs = GridSearchCV(SVC(cache_size=2000), {"C": Cs, "gamma": gammas}, n_jobs=2)
    for search in (ours, theirs):
        clone(search).fit(X[:100], y[:100])  # which starts the workers
    seconds = in_turns(partial(ours.fit, X, y), partial(theirs.fit, X, y))
    assert abs(ours.best_score_ - theirs.best_score_) <= 3 / n
    return seconds


def whole_path(name, n):
    (X, y, gamma), Cs = sample(name, n), np.logspace(-3, 3, 50)
    own = partial(exact_path, SoftMargin(X, y, kernel=RBF(gamma)), Cs[0], Cs[-1])
    assert own().status == "optimal"
    return timed(own)[0], timed(lambda: [SVC(C=C, gamma=gamma, cache_size=2000).fit(X, y) for C in Cs])[0]


def left_out(name, n):
    X, y, gamma = sample(name, n)
    own, values = timed(lambda: leave_one_out(SoftMargin(X, y, kernel=RBF(gamma))))
    peer, labels = timed(partial(cross_val_predict, SVC(gamma=gamma), X, y, cv=LeaveOneOut()), repeats=1)
    assert np.sum((values > 0) != (labels == y.max())) <= 1
    return own, peer


def warm_path(name, n):
    (X, y, gamma), Cs = sample(name, n), np.logspace(-2, 2, 20)
    make = partial(SoftMargin, X, y, kernel=RBF(gamma))
    return in_turns(lambda: solve_path(make(), Cs), lambda: [solve(make(C=C)) for C in Cs])


def added_rows(name, n):
    (X, y), old = data(name), n - n // 100
    order = np.random.default_rng(0).permutation(n)
    fewer = stated(name, X[order[:old]], y[order[:old]])
    start, more = solve(fewer), partial(fewer.add_rows, X[order[old:]], y[order[old:]])
    return timed(lambda: solve(more(), start=start))[0], timed(lambda: solve(stated(name, X, y)))[0]


@table("call", "data", "rows", "seconds", "peer", "speed")
def questions_to_the_optimum():
    for call, peer, measure, sets in (
        ("`SVCCV`, 10 Cs × 5 gammas × 5 folds", "`GridSearchCV(SVC())`", searched, {"a5a": 2000}),
        ("`exact_path`, C from 0.001 to 1000", "`SVC` at 50 values", whole_path, {"splice": 1000, "phishing": 1000}),
        ("`leave_one_out`", "n fits of `SVC`", left_out, {"german.numer_scale": 1000}),
        ("`solve_path`, 20 values of C", "cold solves", warm_path, {"svmguide1.scale": 3089, "a5a": 6414}),
        ("`add_rows`, 1% more", "a cold solve", added_rows, {"ijcnn1": 49_990, "a9a": 32_561}),
    ):
        for name, n in sets.items():
            own, theirs = measure(name, n)
            yield call, name, n, own, peer, theirs / own
