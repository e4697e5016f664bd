"""scikit-learn estimators. They load on first use, so that the command line can train without scikit-learn."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from svmqp.estimators.classifiers import SVC, NuSVC
    from svmqp.estimators.linear import LinearSVC, LinearSVR
    from svmqp.estimators.novelty import OneClassSVM
    from svmqp.estimators.regressors import SVR, NuSVR, QuantileSVR
    from svmqp.estimators.tuning import SVCCV, SVRCV

__all__ = ["SVC", "SVCCV", "SVR", "SVRCV", "LinearSVC", "LinearSVR", "NuSVC", "NuSVR", "OneClassSVM", "QuantileSVR"]

_HOMES = {
    "SVC": "classifiers",
    "NuSVC": "classifiers",
    "LinearSVC": "linear",
    "LinearSVR": "linear",
    "SVR": "regressors",
    "NuSVR": "regressors",
    "QuantileSVR": "regressors",
    "OneClassSVM": "novelty",
    "SVCCV": "tuning",
    "SVRCV": "tuning",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
