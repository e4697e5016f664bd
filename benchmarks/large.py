"""Large kernel problems with many support vectors, at the defaults. The rows of covtype are shuffled first."""

import resource
from functools import cache, partial

import numpy as np
from matplotlib.figure import Figure
from sklearn import svm

from benchmarks.common import fitted, load, require_certified, timed
from benchmarks.pages import DOCS, table
from svmqp.estimators import SVC, SVR, NuSVC, OneClassSVM
from svmqp.plot.style import BLUE, GREEN, ORANGE

SETTINGS = {"C": 32, "gamma": 32}
SIZES = 6250, 12_500, 25_000, 50_000, 100_000, 464_810
SKLEARN_UP_TO, INTELEX_UP_TO = 25_000, 50_000  # beyond these each takes minutes
NOISY_ROWS = 200_000


@cache
def covtype():
    X, y = load("covtype.binary.scale")
    order = np.random.default_rng(0).permutation(len(y))
    return X[order].toarray(), y[order]


def certified(model, *data):
    seconds = timed(lambda: model.fit(*data), repeats=3, seconds=4)[0]
    require_certified(model)
    return seconds


@table("rows", "support vectors", "gap", "peak GB", "accuracy", "svmqp, s", "speed over intelex", "over scikit-learn")
def covtype_rows():
    """svmqp goes first, so that the peak of the process is its own."""
    from sklearnex.svm import SVC as IntelSVC

    (X, y), rows = covtype(), []
    for size in SIZES:
        seconds = certified(model := SVC(**SETTINGS), X[:size], y[:size])
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        accuracy = f"{model.score(X[SIZES[-1] :], y[SIZES[-1] :]):.2%}"
        rows.append([size, len(model.support_), model.solutions_[0].certificate.gap, peak, accuracy, seconds])
    curves = {"svmqp, certified": [row[-1] for row in rows]}
    for name, peer, most in (
        ("scikit-learn-intelex", IntelSVC, INTELEX_UP_TO),
        ("scikit-learn", svm.SVC, SKLEARN_UP_TO),
    ):
        curves[name] = [fitted(peer, X[:size], y[:size], **SETTINGS)[0] for size in SIZES if size <= most]
        for place, row in enumerate(rows):
            row.append(curves[name][place] / row[5] if row[0] <= most else None)
    draw(curves)
    return rows


def draw(curves):
    ax = Figure(figsize=(7, 4.2), layout="constrained").subplots()
    for (name, seconds), colour, marker in zip(curves.items(), (BLUE, GREEN, ORANGE), "os^", strict=True):
        ax.loglog(SIZES[: len(seconds)], seconds, color=colour, marker=marker, label=name)
    ax.set_xticks(SIZES, [f"{size:,}" for size in SIZES])
    ax.set_xticks([], minor=True)
    ax.yaxis.set_major_formatter("{x:g}")
    ax.set(xlabel="rows of covtype (C = 32, gamma = 32)", ylabel="seconds to fit")
    ax.grid(alpha=0.3)
    ax.legend(loc="lower right", frameon=False)
    ax.figure.savefig(DOCS / "images" / "rows.png", dpi=110)


@table("problem", "rows", "support vectors", "svmqp, s", "speed over intelex")
def other_large():
    from sklearnex.svm import SVC as IntelSVC

    X, y = (part[:100_000] for part in covtype())
    smooth = X[:30_000].copy()
    smooth[:, :10] = (smooth[:, :10] - smooth[:, :10].mean(axis=0)) / smooth[:, :10].std(axis=0)
    seconds = certified(model := SVC(gamma=1), smooth, y[:30_000])
    theirs = fitted(IntelSVC, smooth, y[:30_000], gamma=1)[0]
    yield (
        "covtype standardised, gamma = 1, where few pairs are far",
        30_000,
        len(model.support_),
        seconds,
        theirs / seconds,
    )
    for title, model, *data in (
        ("covtype, `SVR` of the elevation", SVR(gamma=32), X[:, 1:], (X[:, 0] - X[:, 0].mean()) / X[:, 0].std()),
        ("covtype, `OneClassSVM`, ν = 0.1", OneClassSVM(nu=0.1, gamma=32), X),
        ("covtype, `NuSVC`, ν = 0.2", NuSVC(nu=0.2, gamma=32), X, y),
        ("skin_nonskin standardised, gamma = 1", SVC(gamma=1), *load("skin_nonskin", standardize=True)),
    ):
        seconds = certified(model, *data)
        yield title, len(data[0]), len(model.support_), seconds, None


@table("`time_limit`", "seconds", "gap", "accuracy")
def time_limits():
    random = np.random.default_rng(0)
    X = random.normal(size=(NOISY_ROWS + 50_000, 50))
    y = X[:, 0] + X[:, 1] * X[:, 2] / 2 + 0.8 * random.normal(size=len(X)) > 0
    for limit in (10, 20):
        seconds, model = timed(partial(SVC(time_limit=limit).fit, X[:NOISY_ROWS], y[:NOISY_ROWS]), repeats=1)
        yield limit, seconds, model.solutions_[0].certificate.gap, f"{model.score(X[NOISY_ROWS:], y[NOISY_ROWS:]):.2%}"
