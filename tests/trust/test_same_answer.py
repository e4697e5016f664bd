"""A result depends on the problem and the options, and on nothing else."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse

from svmqp import limits
from svmqp.estimators import SVC, SVCCV, SVR, LinearSVC, NuSVC
from tests.trust.support import python


def data(n, d, k, whole=False):
    random, y = np.random.default_rng(0), np.arange(n) % k
    X = random.normal(size=(n, d)) + random.normal(size=(k, d))[y] / d**0.25
    return X.round() if whole else X, y


FITS = {
    "whole numbers": (SVC(kernel="linear"), data(150, 3, 3, whole=True)),
    "two classes": (SVC(), data(455, 30, 2)),
    "many pairs": (NuSVC(), data(1500, 3, 10)),
    "probabilities": (SVC(probability=True, random_state=0), data(400, 5, 4)),
    "decomposition": (SVC(), data(5000, 8, 2)),
    "wide rows": (SVC(), data(900, 400, 2)),
    "pairs alone": (SVC(max_iter=1000), data(1200, 40, 3)),
    "newton": (SVC(kernel="linear"), data(4000, 40, 2)),
    "against the rest": (LinearSVC(), data(3000, 40, 4)),
    "sparse": (SVR(), (sparse.csr_array(np.maximum(data(600, 60, 5)[0], 1) - 1), data(600, 60, 5)[1])),
    "tuned": (SVCCV(Cs=3, gammas=2, cv=3), data(300, 4, 3)),
}


def bits(estimator, X, y):
    estimator.fit(X, y)
    values = getattr(estimator, "predict_proba", getattr(estimator, "decision_function", estimator.predict))(X)
    return values.tobytes(), estimator.predictor_.certificates


@pytest.mark.parametrize("name", FITS)
def test_threads_and_earlier_fits_change_no_bit(name):
    estimator, (X, y) = FITS[name]
    first = bits(estimator, X, y)
    for threads in (1, 3):
        with limits(threads=threads):
            assert bits(estimator, X, y) == first
    copies = [type(estimator)(**estimator.get_params()) for _ in range(2)]
    if hasattr(estimator, "backend"):
        copies[0].set_params(backend="native")
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda copy: bits(copy, X, y), copies)) == [first] * 2


def test_the_first_fit_of_a_process_is_the_hundredth():
    code = """
        import numpy as np
        from svmqp.estimators import SVC
        random = np.random.default_rng(5)
        X, y = random.integers(0, 3, (40, 3)).astype(float), random.integers(0, 3, 40)
        print(len({SVC(kernel="linear").fit(X, y).decision_function(X).tobytes() for _ in range(100)}))
    """
    assert python(code).stdout.strip() == "1"
