"""Novelty detection."""

from typing import Any, Self

from sklearn.base import OutlierMixin

from svmqp.arrays import Vector
from svmqp.estimators.base import SingleFit, with_init


@with_init
class OneClassSVM(OutlierMixin, SingleFit):
    """`sklearn.svm.OneClassSVM` with a certified `Solution`. It predicts 1 inside and −1 outside.

    Parameters
    ----------
    nu : float, default 0.5
        In (0, 1]. At most this share of the rows lies outside, and at least this share are support vectors.
    kernel : str, Kernel or callable, default "rbf"
        "rbf", "linear", "poly", "laplacian", "sigmoid" or "precomputed"; a kernel such as `RBF(0.5)`, which has its own
        parameters; or a function (A, B) -> matrix. The sigmoid has no certificate.
    degree : int, default 3
        Of "poly".
    gamma : float, "scale" or "auto", default "scale"
        Of "rbf", "poly", "laplacian" and "sigmoid". For d features "scale" is 1 / (d · X.var()), and "auto" is 1 / d.
    coef0 : float, default 0.0
        Of "poly" and "sigmoid".
    tol : float, default 1e-6
        The relative duality gap up to which a solution is `optimal`.
    max_iter : int, default -1
        In the backend's own iterations. −1 is no limit.
    time_limit : float, optional
        Seconds for the whole fit, after which the best point is kept.
    backend : str or Backend, default "auto"
        One of `svmqp.backends.backend_names()`, or an instance.
    form : {"auto", "primal", "dual"}, default "auto"
        The QP that the backend gets. "auto" is the dual if the backend takes it.
    warm_start : bool, default False
        Start from the last fit, if it had as many rows.
    verbose : bool, default False
        Show progress on standard error.
    shrinking : bool, default True
        Accepted for scikit-learn's sake, and ignored.
    cache_size : float, default 200
        Accepted and ignored. `svmqp.limits` sets the memory.

    Attributes
    ----------
    solutions_ : list of Solution
        The only solution, with its certificate.
    support_ : array of shape (n_support,)
        The numbers of the training rows that are support vectors.
    support_vectors_ : array or sparse matrix of shape (n_support, d)
        Those rows. Empty for a precomputed kernel.
    n_support_ : array of shape (1,)
        How many there are.
    dual_coef_ : array or sparse matrix of shape (1, n_support)
        Their signed coefficients.
    intercept_ : array of shape (1,)
        b.
    offset_ : array of shape (1,)
        −b, so that `decision_function` is `score_samples` less this.
    coef_ : array or sparse matrix of shape (1, d)
        w, for a linear kernel only.
    n_iter_ : int
        The backend's iterations.
    fit_status_ : int
        1 if a solve stopped short of `tol`, and otherwise 0.
    predictor_ : svmqp.io.Predictor
        What `svmqp.io.save_model` writes.
    shape_fit_ : tuple of int
        That of the training X.
    n_features_in_ : int
        Its number of columns.
    feature_names_in_ : array of str
        Their names, if it had any.
    """

    _problem = "one-class"

    nu: float = 0.5

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Solve and certify.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n, d)
            The training rows. For a precomputed kernel, their n × n matrix.
        y : optional
            Ignored.
        sample_weight : float or array of shape (n,), optional
            Not negative. A weight k equals k copies of the row.

        Returns
        -------
        self

        Raises
        ------
        ValueError
            If a parameter or the data is wrong.
        UnsupportedError
            If the backend cannot take the problem, or it would pass the memory budget.
        BackendError
            If the backend fails and leaves no usable point.

        Warns
        -----
        NotCertifiedWarning
            If a solution is not `optimal`. It is also scikit-learn's `ConvergenceWarning`.
        DegenerateWarning
            If the optimum of a ν-margin or of one class is w = 0.
        """
        super().fit(X, None, sample_weight)
        self.offset_ = -self.intercept_
        return self

    def decision_function(self, X: Any) -> Vector:
        """f, which is positive inside.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (m, d)
            The rows. For a precomputed kernel, their values against every training row.

        Returns
        -------
        array of shape (m,)
        """
        return self._values(X)

    def score_samples(self, X: Any) -> Vector:
        """f without its intercept.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (m, d)
            The rows. For a precomputed kernel, their values against every training row.

        Returns
        -------
        array of shape (m,)
        """
        return self.decision_function(X) + self.offset_
