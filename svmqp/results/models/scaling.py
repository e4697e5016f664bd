"""The standardisation of features that a model remembers."""

from dataclasses import dataclass

from scipy import sparse

from svmqp._stored import Stored
from svmqp.arrays import Data, Vector, dense
from svmqp.errors import UnsupportedError
from svmqp.resources import over_budget


@dataclass(frozen=True, eq=False)
class Scaling(Stored):
    """x ↦ (x − mean) / scale.

    Attributes
    ----------
    mean : array of shape (d,)
        Subtracted from each row.
    scale : array of shape (d,)
        Positive.
    """

    mean: Vector
    scale: Vector

    def transform(self, X: Data) -> Data:
        """The scaled rows.

        Parameters
        ----------
        X : array or sparse matrix of shape (m, d)
            Rows as they were before scaling.

        Returns
        -------
        array or sparse array of shape (m, d)
            Sparse if X is and the mean is zero.

        Raises
        ------
        UnsupportedError
            If sparse rows become dense and would pass the memory budget.
        """
        if sparse.issparse(X) and not self.mean.any():
            X = sparse.csr_array(X)
            return sparse.csr_array((X.data / self.scale[X.indices], X.indices, X.indptr), shape=X.shape)
        if sparse.issparse(X) and (reason := over_budget(2 * X.shape[0] * X.shape[1])):
            raise UnsupportedError(f"Standardising makes these sparse rows dense: {reason}.")
        scaled = dense(X) - self.mean
        scaled /= self.scale
        return scaled
