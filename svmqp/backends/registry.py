"""Backends by name."""

import inspect
from collections.abc import Callable
from importlib.metadata import entry_points
from typing import Any

from svmqp.backends.cvxopt import Cvxopt
from svmqp.backends.cvxpy import Cvxpy, cvxpy_solvers
from svmqp.backends.libsvm import Libsvm
from svmqp.backends.native import Native
from svmqp.backends.protocol import Backend
from svmqp.backends.qpsolvers import Qpsolvers, qpsolvers_solvers
from svmqp.backends.scipy import METHODS, Scipy
from svmqp.backends.working_set import WorkingSet
from svmqp.errors import InvalidProblemError

GROUP = "svmqp.backends"

# What follows a colon in a name is the first argument. Each backend imports its solver when it first needs it.
BUILT_IN: dict[str, Callable[..., Any]] = {
    "native": Native,
    "cvxopt": Cvxopt,
    "cvxpy": Cvxpy,
    "qpsolvers": Qpsolvers,
    "scipy": Scipy,
    "libsvm": Libsvm,
    "working-set": lambda inner="cvxopt", **options: WorkingSet(get_backend(inner), **options),
}
WITH_VARIANTS = {"cvxpy", "qpsolvers", "scipy", "working-set"}


def backend_names() -> list[str]:
    """One name for each solver that is installed.

    Returns
    -------
    list of str
        Names that `get_backend` takes, with those of the entry points in the group `svmqp.backends` last.
    """
    return [
        "native",
        "cvxopt",
        *(f"cvxpy:{solver}" for solver in cvxpy_solvers()),
        *(f"qpsolvers:{solver}" for solver in qpsolvers_solvers()),
        *(f"scipy:{method}" for method in METHODS),
        "libsvm",
        *(f"working-set:{inner}" for inner in ("cvxopt", "cvxpy", "scipy")),
        *sorted(entry_points(group=GROUP).names - set(BUILT_IN)),
    ]


def get_backend(name: str | Backend, **options: Any) -> Backend:
    """The backend of this name.

    Parameters
    ----------
    name : str or Backend
        Such as "cvxopt" or "cvxpy:osqp"; see `backend_names`. An instance is returned as it is.
    **options
        Keyword arguments for the backend's class. An instance takes none.

    Returns
    -------
    Backend

    Raises
    ------
    InvalidProblemError
        If the name or an option is unknown, or the instance is not a backend.
    """
    if not isinstance(name, str):
        if isinstance(name, type) or not isinstance(name, Backend) or options:
            raise InvalidProblemError(
                f"backend must be a name, or an instance with name, rejects(qp) and solve(qp, control), not {name!r}."
            )
        return name
    family, colon, variant = name.partition(":")
    factory = _factory(family)
    if factory is None or (colon and family in BUILT_IN and family not in WITH_VARIANTS):
        raise InvalidProblemError(f"Unknown backend {name!r}. The backends are {', '.join(backend_names())}.")
    if isinstance(factory, Backend) and not isinstance(factory, type):
        return get_backend(factory, **options)
    if not colon and not options:
        return get_backend(factory())
    arguments = [variant] if colon else []
    try:
        inspect.signature(WorkingSet if family == "working-set" else factory).bind_partial(*arguments, **options)
    except TypeError as error:
        raise InvalidProblemError(f"Unknown option for the backend {name!r}: {error}.") from None
    return get_backend(factory(*arguments, **options))


def is_family(name: str) -> bool:
    """Whether a backend's name may begin so."""
    return name in BUILT_IN or name in entry_points(group=GROUP).names


def _factory(family: str) -> Any:
    if family in BUILT_IN:
        return BUILT_IN[family]
    offered = entry_points(group=GROUP)
    return offered[family].load() if family in offered.names else None
