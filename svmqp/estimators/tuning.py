"""C and gamma by cross-validation."""

from typing import Any

from sklearn.base import RegressorMixin

from svmqp.estimators.base import with_init
from svmqp.estimators.classifiers import WithProbabilities
from svmqp.estimators.searching import BaseTuned


@with_init
class SVCCV(BaseTuned, WithProbabilities):
    """An `SVC` whose C and gamma are chosen by cross-validation, and which is then fitted to all the rows.

    Parameters
    ----------
    loss : {"hinge", "squared_hinge"}, default "hinge"
        Whether the slack or its square is priced.
    probability : bool, default False
        Give the refitted model `predict_proba`. A `scoring` that uses it costs six fits for each cell and fold.
    Cs : int or list of float, default 10
        The values of C, or how many to take from 0.01 to 1000 on a logarithmic scale.
    gammas : int or list, default 5
        The values of gamma, or how many to take from a tenth of "scale" to ten times it. Each fold resolves the
        value "scale" on its own training rows. Ignored if the kernel is not a name that takes gamma.
    cv : int, "loo", splitter or list of splits, default 5
        A number gives so many stratified folds. "loo" leaves each row out, and gives one score for all of them.
    scoring : str or callable, optional
        A scikit-learn scorer or its name. By default, accuracy.
    standardize : bool, default False
        Scale each feature to mean 0 and variance 1, fitted inside each fold. New rows are scaled likewise, and the
        fitted attributes are in the scaled features.
    fit_intercept : bool, default True
        False fixes b = 0.
    kernel : str, Kernel or callable, default "rbf"
        "rbf", "linear", "poly", "laplacian", "sigmoid" or "precomputed"; a kernel such as `RBF(0.5)`, which has its own
        parameters; or a function (A, B) -> matrix. The sigmoid has no certificate.
    degree : int, default 3
        Of "poly".
    coef0 : float, default 0.0
        Of "poly" and "sigmoid".
    tol : float, default 1e-6
        The relative duality gap up to which a solution is `optimal`.
    time_limit : float, optional
        Seconds for each fit.
    backend : str or Backend, default "auto"
        One of `svmqp.backends.backend_names()`, or an instance.
    form : {"auto", "primal", "dual"}, default "auto"
        The QP that the backend gets. "auto" is the dual if the backend takes it.
    verbose : bool, default False
        Show progress on standard error.
    class_weight : dict or "balanced", optional
        A factor on the weights of each class's rows. "balanced" gives every class the same total.
    decision_function_shape : {"ovr", "ovo"}, default "ovr"
        With three or more classes, whether `decision_function` has a column for each class or for each pair.
    break_ties : bool, default False
        Give tied votes to the class with the best decision values, and not to the first. It needs "ovr".
    n_jobs : int, optional
        How many of joblib's workers run at once.
    random_state : int or RandomState, optional
        If it is set and `cv` is a number, the folds are shuffled with it.

    Attributes
    ----------
    C_, gamma_ : float
        The best cell. `gamma_` is None for a kernel that takes none.
    Cs_, gammas_ : array
        The grid, in rising order.
    scores_ : array of shape (gammas, Cs, folds)
        The scores on the held-out rows.
    cv_results_ : dict
        `GridSearchCV`'s parameters and test scores, and "max_gap", each cell's worst duality gap.
    best_params_ : dict
        "C", and "gamma" if the kernel takes it.
    best_score_ : float
        The mean score of the best cell.
    best_index_ : int
        Its place in `cv_results_`.
    solutions_ : list of Solution
        One for each pair of classes, with its certificate, in the order (0, 1), (0, 2), …, (1, 2), …. Its rows are
        those of the two classes, and its f is positive for the second.
    classes_ : array of shape (k,)
        The sorted labels, without those that have no weight.
    class_weight_ : array of shape (k,)
        The factor of each class.
    support_ : array of shape (n_support,)
        The numbers of the training rows that are support vectors, grouped by class.
    support_vectors_ : array or sparse matrix of shape (n_support, d)
        Those rows. Empty for a precomputed kernel.
    n_support_ : array of shape (k,)
        How many each class has.
    dual_coef_ : array or sparse matrix of shape (k − 1, n_support)
        Their signed coefficients, in scikit-learn's layout.
    intercept_ : array of shape (pairs,)
        b of each pair.
    coef_ : array or sparse matrix of shape (pairs, d)
        w of each pair, for a linear kernel only.
    n_iter_ : array of shape (pairs,)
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

    _problem = "c-svc"

    loss: str = "hinge"
    probability: bool = False


@with_init
class SVRCV(RegressorMixin, BaseTuned):
    """An `SVR` whose C and gamma are chosen by cross-validation, and which is then fitted to all the rows.

    Parameters
    ----------
    epsilon : float, default 0.1
        Half the width of the tube, inside which an error costs nothing.
    n_jobs : int, optional
        How many of joblib's workers run at once.
    random_state : int or RandomState, optional
        If it is set and `cv` is a number, the folds are shuffled with it.
    Cs : int or list of float, default 10
        The values of C, or how many to take from 0.01 to 1000 on a logarithmic scale.
    gammas : int or list, default 5
        The values of gamma, or how many to take from a tenth of "scale" to ten times it. Each fold resolves the
        value "scale" on its own training rows. Ignored if the kernel is not a name that takes gamma.
    cv : int, "loo", splitter or list of splits, default 5
        A number gives so many folds. "loo" leaves each row out, and gives one score for all of them.
    scoring : str or callable, optional
        A scikit-learn scorer or its name. By default, R².
    standardize : bool, default False
        Scale each feature to mean 0 and variance 1, fitted inside each fold. New rows are scaled likewise, and the
        fitted attributes are in the scaled features.
    fit_intercept : bool, default True
        False fixes b = 0.
    kernel : str, Kernel or callable, default "rbf"
        "rbf", "linear", "poly", "laplacian", "sigmoid" or "precomputed"; a kernel such as `RBF(0.5)`, which has its own
        parameters; or a function (A, B) -> matrix. The sigmoid has no certificate.
    degree : int, default 3
        Of "poly".
    coef0 : float, default 0.0
        Of "poly" and "sigmoid".
    tol : float, default 1e-6
        The relative duality gap up to which a solution is `optimal`.
    time_limit : float, optional
        Seconds for each fit.
    backend : str or Backend, default "auto"
        One of `svmqp.backends.backend_names()`, or an instance.
    form : {"auto", "primal", "dual"}, default "auto"
        The QP that the backend gets. "auto" is the dual if the backend takes it.
    verbose : bool, default False
        Show progress on standard error.

    Attributes
    ----------
    C_, gamma_ : float
        The best cell. `gamma_` is None for a kernel that takes none.
    Cs_, gammas_ : array
        The grid, in rising order.
    scores_ : array of shape (gammas, Cs, folds)
        The scores on the held-out rows.
    cv_results_ : dict
        `GridSearchCV`'s parameters and test scores, and "max_gap", each cell's worst duality gap.
    best_params_ : dict
        "C", and "gamma" if the kernel takes it.
    best_score_ : float
        The mean score of the best cell.
    best_index_ : int
        Its place in `cv_results_`.
    solutions_ : list of Solution
        The only solution, with its certificate. The other attributes are those of `SVR`.
    """

    _problem = "epsilon-svr"

    epsilon: float = 0.1
    n_jobs: int | None = None
    random_state: Any = None
