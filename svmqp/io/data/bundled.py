"""The small data sets that ship with scikit-learn."""

from svmqp.errors import InvalidProblemError
from svmqp.io.data.dataset import ColumnOptions, Dataset
from svmqp.io.data.header import Header, by_name, without

BUNDLED = ("breast_cancer", "iris", "wine", "digits", "diabetes")


def read_bundled(name: str, request: ColumnOptions) -> Dataset:
    """The set with scikit-learn's numeric labels, in a column named "target"."""
    from sklearn import datasets

    if request.label not in (None, "target"):
        raise InvalidProblemError("the label of a bundled set is its 'target'; leave out --label.")
    if request.group is not None:
        raise InvalidProblemError("a bundled set has no groups; leave out --group.")
    if request.weights is not None or request.categorical or request.impute:
        raise InvalidProblemError(
            "a bundled set is whole and all numbers; leave out --weights, --categorical and --impute."
        )
    bunch = getattr(datasets, f"load_{name}")()
    columns = Header(tuple(map(str, bunch.feature_names)), len(bunch.feature_names))
    kept = without(columns, request.drop)
    if not kept:
        raise InvalidProblemError("--drop leaves no feature.")
    if request.trained and request.trained.feature_names:
        kept = by_name(columns, kept, request.trained.feature_names)
    elif request.trained and request.trained.n_features != len(kept):
        raise InvalidProblemError(f"{len(kept)} features, but the model takes {request.trained.n_features}.")
    return Dataset(bunch.data[:, kept], bunch.target, tuple(map(columns.key, kept)), "target")
