"""The standardisation of features that a model remembers."""

from dataclasses import dataclass

from scipy import sparse

from svmqp.arrays import Data, Vector, dense
from svmqp.errors import UnsupportedError
from svmqp.resources import over_budget


@dataclass(frozen=True, eq=False)
class Scaling:
    """x ↦ (x − mean) / scale. With a mean of zero, sparse data stays sparse."""

    mean: Vector
    scale: Vector

    def transform(self, X: Data) -> Data:
        if sparse.issparse(X) and not self.mean.any():
            X = sparse.csr_array(X)
            return sparse.csr_array((X.data / self.scale[X.indices], X.indices, X.indptr), shape=X.shape)
        if sparse.issparse(X) and (reason := over_budget(2 * X.shape[0] * X.shape[1])):
            raise UnsupportedError(f"Standardising makes these sparse rows dense: {reason}.")
        scaled = dense(X) - self.mean
        scaled /= self.scale
        return scaled
