"""Regression."""

from sklearn.base import RegressorMixin

from svmqp.estimators.base import SingleFit, with_init


@with_init
class SVR(RegressorMixin, SingleFit):
    """`sklearn.svm.SVR` with a certified `Solution`.

    Parameters
    ----------
    C : float, default 1.0
        The price of a unit of slack, above 0.
    epsilon : float, default 0.1
        Half the width of the tube, inside which an error costs nothing.
    fit_intercept : bool, default True
        False fixes b = 0.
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

    _problem = "epsilon-svr"

    C: float = 1.0
    epsilon: float = 0.1
    fit_intercept: bool = True


@with_init
class NuSVR(RegressorMixin, SingleFit):
    """`sklearn.svm.NuSVR` with a certified `Solution`.

    Parameters
    ----------
    nu : float, default 0.5
        In (0, 1]. At most this share of the rows lies outside the tube, and at least this share are support vectors.
    C : float, default 1.0
        The price of a unit of slack, above 0.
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
        The only solution, with its certificate. Its `epsilon` is half the width of the fitted tube.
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

    _problem = "nu-svr"

    nu: float = 0.5
    C: float = 1.0


@with_init
class QuantileSVR(RegressorMixin, SingleFit):
    """A quantile of y given x, with a certified `Solution` of a `QuantileRegression`.

    `score` is R², as for every regressor. To tune another quantile than the median, score by its pinball loss.

    Parameters
    ----------
    C : float, default 1.0
        The price of a unit of loss, above 0.
    quantile : float, default 0.5
        Between 0 and 1: about this share of the training targets lies below f.
    fit_intercept : bool, default True
        False fixes b = 0.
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

    _problem = "quantile"

    C: float = 1.0
    quantile: float = 0.5
    fit_intercept: bool = True
