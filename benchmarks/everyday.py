"""The fits that people run all day, at the defaults of both libraries, with their prediction, search and pickles.

Usage: python benchmarks/everyday.py [PART ...], of fits, search, classes, predict and pickles. The default is all.
"""

import pickle
import statistics
import sys
import time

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


def classes():
    def row(d):
        random, y, (peer, ours) = np.random.default_rng(0), np.repeat(np.arange(300), 10), both("SVC")
        X = random.normal(size=(300, d))[y] + random.normal(size=(len(y), d))
        theirs, own = side_by_side(lambda: peer.fit(X, y), lambda: ours.fit(X, y))
        return f"{d} features", theirs, own, theirs / own

    table(["300 classes of 10 rows", "scikit-learn, s", "svmqp, s", "ratio"], map(row, (5, 20, 100)))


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
    cross_val_score(estimators.SVC(), *data("vehicle.scale", DENSE))  # enough work to load the compiled batch
    for part in sys.argv[1:] or ("fits", "search", "classes", "predict", "pickles"):
        globals()[part]()
