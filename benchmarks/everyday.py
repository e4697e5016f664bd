"""The fits that people run all day, at the defaults of both libraries."""

import pickle
from functools import partial

import numpy as np
from scipy import sparse
from sklearn import svm
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

from benchmarks.common import in_turns, load, require_certified, shape, timed
from benchmarks.pages import table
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
PREDICTED = "heart_scale", "a1a", "iris.scale", "letter.scale", "usps", "mg_scale", "htru2", "pendigits"
CALIBRATED = "heart_scale", "diabetes_scale", "splice", "svmguide1.scale", "a5a", "vehicle.scale", "satimage.scale"
TIMES = "scikit-learn, ms", "svmqp, ms", "speed"


def data(name, form):
    X, y = load(name, standardize=form == STANDARDISED)
    return X.toarray() if form == DENSE else X, y


def both(kind, **settings):
    return getattr(svm, kind)(**settings), getattr(estimators, kind)(**settings)


def raced(models, X, y):
    theirs, own = in_turns(*(partial(model.fit, X, y) for model in models))
    return 1e3 * theirs, 1e3 * own, theirs / own


@table("fit", "data", "shape", "classes", *TIMES, means=["speed"])
def everyday():
    for kind, kernel, name, form in FITS:
        (X, y), models = data(name, form), both(kind, kernel=kernel)
        times = raced(models, X, y)
        require_certified(models[1])
        yield f"`{kind}`, {kernel}", name, shape(X), len(getattr(models[1], "classes_", ())) or None, *times


def blobs(n, d, k):
    random, y = np.random.default_rng(0), np.arange(n) % k
    return random.normal(size=(n, d)) + random.normal(size=(k, d))[y], y


def hashed(n, k):
    """Documents of 40 words in 2²⁰ columns, of which 10 depend on the class."""
    random, y = np.random.default_rng(0), np.arange(n) % k
    words = np.hstack([random.zipf(1.3, (n, 30)) % 50_000, 50_000 + 60 * y[:, None] + random.integers(0, 200, (n, 10))])
    places = np.repeat(np.arange(n), 40).astype(np.int32), (words.ravel() * 2654435761 % 2**20).astype(np.int32)
    return sparse.csr_array((np.full(words.size, 40**-0.5), places), shape=(n, 2**20)), y


@table("fit", *TIMES)
def awkward_fits():
    X, y = blobs(300, 10, 30)
    noise, labels = np.random.default_rng(0).normal(size=(500, 2)), np.arange(500) % 2
    cases = {
        "`SVC`, 300 classes, 3,000 × 20": (both("SVC"), *blobs(3000, 20, 300)),
        "`SVC`, 30 classes, 300 rows, precomputed": (both("SVC", kernel="precomputed"), X @ X.T, y),
        "the same, a callable": (both("SVC", kernel=lambda A, B: (A @ B.T / 10 + 1) ** 2), X, y),
        "the same, sigmoid": (both("SVC", kernel="sigmoid"), X, y),
        "the same, linear on features times 100": (both("SVC", kernel="linear"), 100 * X, y),
        "`SVC`, polynomial on unscaled diabetes": (both("SVC", kernel="poly"), *data("diabetes", DENSE)),
        "`NuSVC`, linear on noise, where w = 0": (both("NuSVC", kernel="linear"), noise, labels),
        "`LinearSVC`, 300 classes, 900 × 10": (both("LinearSVC"), *blobs(900, 10, 300)),
        "`LinearSVC`, 300 classes, 3,000 × 20": (both("LinearSVC"), *blobs(3000, 20, 300)),
        "`LinearSVC`, 20 classes, 5,000 × 2²⁰": (both("LinearSVC"), *hashed(5000, 20)),
    }
    for title, case in cases.items():
        yield title, *raced(*case)


@table("fit", "speed for 1 row", "for 1,000 rows", "pickle, kB", "over scikit-learn's")
def prediction():
    for kind, kernel, name, form in (fit for fit in FITS if fit[2] in PREDICTED):
        X, y = data(name, form)
        models, speeds = [model.fit(X, y) for model in both(kind, kernel=kernel)], []
        for count in (1, 1000):
            rows = X[np.arange(count) % X.shape[0]]
            speeds.append(np.divide(*in_turns(*(partial(model.predict, rows) for model in models), seconds=0.2)))
        theirs, own = (len(pickle.dumps(model)) / 1e3 for model in models)
        yield f"`{kind}`, {kernel}, {name}", *speeds, own, own / theirs


@table("data", "speed", "log loss over `SVC`'s", "speed, shifted", "log loss, shifted")
def probabilities():
    def compared(X, y):
        train, test, y_train, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)
        found = np.zeros((3, 2, 2))
        for seed, side in np.ndindex(3, 2):
            model = both("SVC", probability=True, random_state=seed, cache_size=2000)[side]
            seconds = timed(partial(model.fit, train, y_train), repeats=1)[0]
            found[seed, side] = seconds, log_loss(y_test, model.predict_proba(test))
        (theirs, own), (their_loss, loss) = np.median(found[:, :, 0], axis=0), found[:, :, 1].mean(axis=0)
        return theirs / own, loss / their_loss

    for name in CALIBRATED:
        X, y = data(name, DENSE)
        yield name, *compared(X, y), *compared(X + 300 * (np.arange(X.shape[1]) == 0), y)


@table("`SVC(multi_class=)` on satimage.scale", "seconds", "times one against one")
def all_classes():
    (X, y), ways = data("satimage.scale", DENSE), ("ovo", "crammer_singer", "weston_watkins")
    models = [estimators.SVC(multi_class=way) for way in ways]
    seconds = in_turns(*(partial(model.fit, X, y) for model in models), turns=9)
    for way, model, own in zip(ways, models, seconds, strict=True):
        require_certified(model)
        yield f'`"{way}"`', own, own / seconds[0]
