"""The fits that people run all day, at the defaults of both libraries, with their prediction, search and pickles.

Usage: python benchmarks/everyday.py [PART ...], of fits, search, classes, predict and pickles. The default is all.
"""

import pickle
import statistics
import sys
import time
import warnings
from functools import partial

import numpy as np
from common import load, table
from scipy import sparse
from sklearn import svm
from sklearn.model_selection import GridSearchCV, cross_val_score

from svmqp import estimators

DENSE, SPARSE, STANDARDISED = "dense", "sparse", "standardised"
FITS = [
    *(("SVC", "rbf", name, DENSE) for name in ("heart_scale", "sonar_scale", "colon-alon", "diabetes_scale")),
    *(("SVC", "rbf", name, DENSE) for name in ("australian", "german.numer_scale", "splice", "svmguide1.scale")),
    *(("SVC", "rbf", name, SPARSE) for name in ("a1a", "w1a", "mushrooms", "dna.scale")),
    ("SVC", "rbf", "htru2", STANDARDISED),
    *(
        ("SVC", "rbf", f"{name}.scale", DENSE)
        for name in ("iris", "wine", "glass", "vehicle", "segment", "satimage", "letter")
    ),
    *(("SVC", "rbf", name, DENSE) for name in ("pendigits", "usps")),
    *(
        ("SVC", "linear", name, DENSE)
        for name in ("heart_scale", "german.numer_scale", "vehicle.scale", "segment.scale")
    ),
    ("SVC", "linear", "a1a", SPARSE),
    *(("SVC", "poly", name, DENSE) for name in ("ionosphere_scale", "svmguide3.scale", "satimage.scale")),
    *(("NuSVC", "rbf", name, DENSE) for name in ("diabetes_scale", "vehicle.scale")),
    *(("SVR", "rbf", name, DENSE) for name in ("housing_scale", "mg_scale", "abalone_scale")),
    ("SVR", "linear", "mpg_scale", DENSE),
    ("NuSVR", "rbf", "housing_scale", DENSE),
    *(("OneClassSVM", "rbf", name, DENSE) for name in ("fourclass", "svmguide1.scale")),
]
SECONDS, FEWEST_TURNS = 0.6, 3


def data(name, form):
    X, y = load(name, standardize=form == STANDARDISED)
    return X.toarray() if form == DENSE else X, y


def side_by_side(peer, ours):
    """The median seconds of each, warm, from calls that take turns."""
    times, began = ([], []), None
    while len(times[0]) <= FEWEST_TURNS or time.perf_counter() - began < SECONDS:
        for work, seconds in zip((peer, ours), times, strict=True):
            start = time.perf_counter()
            work()
            seconds.append(time.perf_counter() - start)
        began = began or time.perf_counter()
    return tuple(statistics.median(seconds[1:]) for seconds in times)


def both(kind, **settings):
    return getattr(svm, kind)(**settings), getattr(estimators, kind)(**settings)


def fits():
    ratios = {False: [], True: []}

    def row(kind, kernel, name, form):
        (X, y), (peer, ours) = data(name, form), both(kind, kernel=kernel)
        theirs, own = side_by_side(lambda: peer.fit(X, y), lambda: ours.fit(X, y))
        assert all(found.status == "optimal" for found in ours.predictor_.certificates)
        ratios[len(ours.predictor_.certificates) > 1].append(theirs / own)
        shape = f"{X.shape[0]:,} × {X.shape[1]:,}" + ", sparse" * sparse.issparse(X)
        return (
            f"`{kind}`, {kernel}",
            name,
            shape,
            len(getattr(ours, "classes_", ())) or "",
            1e3 * theirs,
            1e3 * own,
            theirs / own,
        )

    table(["fit", "data", "shape", "classes", "scikit-learn, ms", "svmqp, ms", "ratio"], (row(*fit) for fit in FITS))
    means = map(statistics.geometric_mean, (ratios[False] + ratios[True], ratios[True]))
    print("\nGeometric mean {:.3g}, and {:.3g} with three or more classes.".format(*means))


def search():
    grid = {"C": [0.1, 1, 10, 100], "gamma": [0.01, 0.1, 1]}
    calls = {
        "`cross_val_score`": cross_val_score,
        "`GridSearchCV`": lambda model, X, y: GridSearchCV(model, grid).fit(X, y),
    }

    def row(call, name):
        (X, y), (peer, ours) = data(name, DENSE), both("SVC")
        theirs, own = side_by_side(lambda: calls[call](peer, X, y), lambda: calls[call](ours, X, y))
        return call, name, 1e3 * theirs, 1e3 * own, theirs / own

    rows = (row(call, name) for call in calls for name in ("heart_scale", "vehicle.scale"))
    table(["around `SVC`", "data", "scikit-learn, ms", "svmqp, ms", "ratio"], rows)


def blobs(n, d, k):
    random, y = np.random.default_rng(0), np.arange(n) % k
    return random.normal(size=(n, d)) + random.normal(size=(k, d))[y], y


def hashed(n, k):
    """Documents of 40 words in 2²⁰ columns, of which 10 depend on the class."""
    random, y = np.random.default_rng(0), np.arange(n) % k
    words = np.hstack([random.zipf(1.3, (n, 30)) % 50_000, 50_000 + 60 * y[:, None] + random.integers(0, 200, (n, 10))])
    places = np.repeat(np.arange(n), 40).astype(np.int32), (words.ravel() * 2654435761 % 2**20).astype(np.int32)
    return sparse.csr_array((np.full(words.size, 40**-0.5), places), shape=(n, 2**20)), y


def classes():
    X, y = blobs(300, 10, 30)
    cases = {
        **{f"`SVC`, 300 classes, 3,000 × {d}": (both("SVC"), *blobs(3000, d, 300)) for d in (5, 20, 100)},
        "`SVC`, 30 classes, 300 rows, precomputed": (both("SVC", kernel="precomputed"), X @ X.T, y),
        "the same, a callable": (both("SVC", kernel=lambda A, B: (A @ B.T / 10 + 1) ** 2), X, y),
        "the same, sigmoid": (both("SVC", kernel="sigmoid"), X, y),
        "the same, linear on features times 100": (both("SVC", kernel="linear"), 100 * X, y),
        "`LinearSVC`, 300 classes, 3,000 × 20": (both("LinearSVC"), *blobs(3000, 20, 300)),
        "`LinearSVC`, 300 classes, 6,000 × 100": (both("LinearSVC"), *blobs(6000, 100, 300)),
        **{f"`LinearSVC`, {k} classes, 5,000 × 2²⁰": (both("LinearSVC"), *hashed(5000, k)) for k in (2, 20)},
    }

    def row(title, models, X, y):
        theirs, own = side_by_side(*(partial(model.fit, X, y) for model in models))
        return title, 1e3 * theirs, 1e3 * own, theirs / own

    warnings.simplefilter("ignore")  # a sigmoid has no certificate, and scikit-learn may stop short
    table(["fit", "scikit-learn, ms", "svmqp, ms", "ratio"], (row(title, *case) for title, case in cases.items()))


def fitted(cases):
    for kind, kernel, name, form in cases:
        X, y = data(name, form)
        yield f"`{kind}`, {kernel}, {name}", X, *(model.fit(X, y) for model in both(kind, kernel=kernel))


def predict():
    def ratio(peer, ours, rows):
        theirs, own = side_by_side(lambda: peer.predict(rows), lambda: ours.predict(rows))
        return theirs / own

    names = "heart_scale", "colon-alon", "a1a", "iris.scale", "vehicle.scale", "letter.scale", "usps", "mg_scale"
    rows = (
        (title, *(ratio(peer, ours, X[np.arange(count) % X.shape[0]]) for count in (1, 10, 1000)))
        for title, X, peer, ours in fitted(fit for fit in FITS if fit[2] in names)
    )
    table(["ratio in `predict`", "1 row", "10 rows", "1,000 rows"], rows)


def pickles():
    def row(title, X, peer, ours):
        theirs, own = (len(pickle.dumps(model)) / 1e3 for model in (peer, ours))
        return title, round(theirs), round(own), own / theirs

    rows = (row(*fit) for fit in fitted(FITS) if fit[1].shape[0] >= 1000)
    table(["pickle", "scikit-learn, kB", "svmqp, kB", "times the size"], rows)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("fits", "search", "classes", "predict", "pickles"):
        globals()[part]()
