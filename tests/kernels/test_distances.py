import numpy as np
import pytest
from scipy.spatial.distance import cdist

from svmqp.kernels.distances import _by_features


@pytest.mark.parametrize(("squared", "metric"), [(True, "sqeuclidean"), (False, "cityblock")])
def test_numpy_gives_the_distances_that_scipy_gives(squared, metric):
    rng = np.random.default_rng(0)
    A, B = 1e6 + rng.normal(size=(9, 13)), 1e6 + rng.normal(size=(7, 13))
    A[0, 0] = 1e200
    with np.errstate(all="raise"):
        np.testing.assert_allclose(_by_features(A, B, squared), cdist(A, B, metric), rtol=1e-15)
