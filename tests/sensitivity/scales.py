"""Drawn problems on real scales, and what the three functions make of them beside rational arithmetic.

`judged` gives "right", "refused" or "wrong" for each question. benchmarks/answers.py runs hundreds of them.
"""

import warnings
from itertools import pairwise

import numpy as np

import svmqp
from tests.sensitivity.rational import Case, exact, floats

LOSSES = ("hinge", "hinge", "squared_hinge", "tube", "tube", "median", "huber", "squares")
TROUBLES = ("ordinary", "ordinary", "millions", "timestamp", "apart", "apart", "wild target", "wild row", "all")
NEW_POINTS = 3
# A stretch that no kink lies within, and one beyond the kinks that svmqp takes to be at the setting itself.
STEPS = exact([[0, 2.0**-130], [2.0**-24, 2.0**-23]])
UNFELT = exact(1e-80).item()  # the oracle's ridge can leave a coefficient this far off its bound


def drawn(seed):
    """A case, and the name of its trouble. Any may have duplicates, whole numbers and weights."""
    rng = np.random.default_rng(seed)
    n, d, loss, trouble = rng.integers(6, 15), rng.integers(1, 4), rng.choice(LOSSES), rng.choice(TROUBLES)
    X = rng.normal(size=(n + NEW_POINTS, d))
    X = (2 * X).round() if rng.random() < 0.2 else X
    if rng.random() < 0.3:
        X[rng.integers(0, n, 3)] = X[rng.integers(0, n, 3)]
    y = X[:n] @ rng.normal(size=d) + rng.choice([0.1, 1]) * rng.normal(size=n)
    if "hinge" in loss:
        y = np.where(y > np.sort(y)[rng.integers(1, n - 2)], 1.0, -1.0)
    elif rng.random() < 0.2:
        y = y.round()
    if trouble == "millions":
        X[:, 0] *= 1e6
    if trouble in ("timestamp", "all"):
        X[:, -1] = (1.7e9 + rng.choice([1e3, 1e7]) * X[:, -1]).round()
    if trouble in ("apart", "all"):
        X *= 10.0 ** rng.choice([-9, -4, 0, 4, 9], d)
    if trouble == "wild row":
        X[rng.integers(n)] *= rng.choice([1e4, 1e9])
    if trouble in ("wild target", "all") and "hinge" not in loss:
        y[rng.integers(n)] = rng.choice([-1, 1]) * rng.choice([1e7, 1e11, 1e20])
    weights = [np.ones(n), rng.uniform(0.2, 3, n), rng.integers(1, 4, n) * (np.arange(n) > 0) * 1.0][rng.integers(3)]
    if "hinge" in loss and min(np.count_nonzero(weights[y == side]) for side in (-1, 1)) < 2:
        weights = np.maximum(weights, 1)
    kernel = rng.choice(["linear", "linear", "linear", "rbf", "rbf", "poly"])
    gamma = rng.choice([0.2, 1]) / ((X[:n].var(axis=0).sum() if kernel == "rbf" else np.mean(X[:n] ** 2) * d) or 1)
    C, epsilon = rng.choice([1, 10 ** rng.uniform(-2, 2)]), rng.choice([0, 0.125, 0.1])
    return Case(loss, kernel, X, y, weights, bool(rng.random() < 0.8), C, gamma, epsilon), str(trouble)


def problem_of(case):
    kernel = {"linear": svmqp.Linear(), "rbf": svmqp.RBF(case.gamma), "poly": svmqp.Polynomial(2, case.gamma, 1)}
    kind, settings = {
        "hinge": (svmqp.SoftMargin, {}),
        "squared_hinge": (svmqp.SoftMargin, {"loss": "squared_hinge"}),
        "tube": (svmqp.EpsilonRegression, {"epsilon": case.epsilon}),
        "median": (svmqp.QuantileRegression, {}),
        "huber": (svmqp.HuberRegression, {}),
        "squares": (svmqp.LeastSquares, {}),
    }[case.loss]
    shared = {"C": case.C, "kernel": kernel[case.kernel], "weights": case.weights, "intercept": case.intercept}
    return kind(case.X[: len(case.y)], case.y, **shared, **settings)


def size_of(case):
    """That of a typical target, which a wild one leaves alone unless the loss is a square."""
    targets = np.abs(case.y) if case.loss == "squares" else np.sort(np.abs(case.y))[:-1]
    return max(targets.max(), 0.1)


def leave_one_out_is_right(case):
    found = svmqp.leave_one_out(problem_of(case))
    refits = [case.moved(weights=case.weights * (np.arange(len(case.y)) != row)).f[row] for row in range(len(case.y))]
    return np.allclose(found, floats(refits), rtol=1e-6, atol=1e-6 * size_of(case))


def derivative_is_right(case, wrt):
    n = len(case.y)
    found = svmqp.derivative(problem_of(case), case.X[n:], wrt).reshape(NEW_POINTS, -1)
    value, f = exact(getattr(case, wrt)), case.f[n:]
    unit = float(getattr(case, wrt)) if wrt in ("C", "gamma") else 1.0
    floor = 1e-7 * (size_of(case) + np.abs(floats(f))) / unit

    def f_beyond(column, step):
        moved = value + step * exact(np.arange(n) == column) if wrt == "weights" else value.item() + step
        return case.moved(**{wrt: moved}).f[n:] if step else f

    def matches(column, steps):
        near, far = steps * exact(unit).item()
        expected = floats((f_beyond(column, far) - f_beyond(column, near)) / (far - near))
        if np.isnan(found[:, column]).all():
            return np.abs(expected).min() > 1e12  # f jumps, if only by 1e-27
        sizes = np.abs(expected) + np.median(np.abs(expected))
        return (np.abs(found[:, column] - expected) <= 2e-4 * sizes + floor).all()

    return all(any(matches(column, steps) for steps in STEPS) for column in range(found.shape[1]))


def path_is_right(case):
    """The classes of some stretches, near both of their ends, and f there. A row in a tie may have any class."""
    path, n = svmqp.exact_path(problem_of(case), 0.01, 100), len(case.y)
    if path.status != "optimal":
        raise svmqp.UnsupportedError(path.status)
    stretches = list(pairwise([0.01, *path.breakpoints, 100]))
    first = true = case.moved(C=0.01)
    for low, high in stretches[:: len(stretches) // 4 + 1] + stretches[-1:]:
        classes = {event.row: event.before for event in reversed(path.events)}
        classes |= {event.row: event.after for event in path.events if low >= event.C}
        for C in (low * (1 + 1e-5), high * (1 - 1e-5)) if high > low * (1 + 1e-4) else ():
            true, solution = true.moved(C=C), path.at(C)
            f = floats(true.f[:n])
            if solution.status == "optimal" and not np.allclose(
                solution.decision_values, f, 1e-5, 1e-5 * size_of(case)
            ):
                return False
            if not _classes_agree(true, classes, first):
                return False
    return True


def _classes_agree(true, classes, first):
    """A row with no event must be in the class that it has at the path's start."""
    rows = np.array([term[0] for term in true.terms])
    for row in np.unique(rows).tolist():
        (stated, was_tight), (own, is_tight) = _class_of(first, rows, row), _class_of(true, rows, row)
        if row in classes:
            stated, was_tight = classes[row], False
        if stated != own and not (is_tight and _has_ties(true, rows)) and not (was_tight and _has_ties(first, rows)):
            return False
    return True


def _class_of(case, rows, row):
    """Also whether its residual is 0, to the accuracy of a path."""
    coef, residual, _ = case.optimum
    net, cap = abs(sum(coef[rows == row])), exact(case.weights[row]).item() * exact(case.C).item()
    cap = cap / 2 if case.loss == "median" else cap
    name = "zero" if net < UNFELT else "bound" if cap - net < UNFELT else "free"
    return name, np.abs(floats(residual[rows == row])).min() <= 1e-7 * size_of(case)


def _has_ties(case, rows):
    """Whether the rows with a residual of about 0 leave a choice of α, or one of them is not free."""
    kinds = {row: _class_of(case, rows, row) for row in np.unique(rows).tolist()}
    tight = [row for row, (_, is_tight) in kinds.items() if is_tight]
    if any(kinds[row][0] != "free" for row in tight) or (case.loss == "tube" and not case.epsilon):
        return True
    K = floats(case.K[np.ix_(tight, tight)]) + case.intercept
    return np.linalg.eigvalsh(K).min() * case.C < 1e-7 * size_of(case) + 1e-15 * np.abs(K).max() * case.C


def judged(seed):
    """The trouble of this seed's case, and the verdict on each question."""
    case, trouble = drawn(seed)
    settings = ["C", "weights"] + ["gamma"] * (case.kernel != "linear") + ["epsilon"] * (case.loss == "tube")
    questions = {"leave_one_out": leave_one_out_is_right}
    questions |= {f"derivative by {wrt}": lambda case, wrt=wrt: derivative_is_right(case, wrt) for wrt in settings}
    questions |= {"exact_path": path_is_right} if case.loss in ("hinge", "tube", "median") else {}
    verdicts = {}
    for name, is_right in questions.items():
        try:
            with warnings.catch_warnings(action="ignore"):
                verdicts[name] = "right" if is_right(case) else "wrong"
        except svmqp.UnsupportedError:
            verdicts[name] = "refused"
    return trouble, verdicts
