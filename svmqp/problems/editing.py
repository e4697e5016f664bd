"""A built-in problem stated again on more rows, or on fewer."""

import inspect
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Data, Index, dense, stacked
from svmqp.errors import InvalidProblemError, UnsupportedError
from svmqp.text import listed
from svmqp.validation import as_rows, as_values, in_column_order


def with_more_rows(problem: Any, X: Any, y: Any, weights: Any) -> Any:
    name, arguments = type(problem).__name__, _arguments(problem, "add_rows")
    rows = as_rows(in_column_order(X, problem.feature_names), copy=False)
    count = rows.shape[0]
    if (y is None) != (problem.y is None):
        raise InvalidProblemError(f"{name} {'needs' if y is None else 'takes no'} y for the new rows.")
    if y is not None:
        arguments["y"] = _joined_y(problem, y, count)
    if "weights" in arguments:
        more = np.ones(count) if weights is None else as_values(weights, "weights", count)
        arguments["weights"] = np.append(problem.weights, more)
    elif weights is not None:
        raise InvalidProblemError(f"{name} takes no weights.")
    if (margins := arguments.get("margins")) is not None:
        if margins.min() < margins.max():
            raise UnsupportedError(f"add_rows cannot serve this {name}: it has no margins for the new rows.")
        arguments["margins"] = margins[0]
    return _stated(problem, _joined_rows(problem, rows), arguments)


def with_these_rows(problem: Any, kept: Index) -> Any:
    arguments = _arguments(problem, "drop_rows")
    for name in ("y", "weights", "margins"):
        if arguments.get(name) is not None:
            arguments[name] = arguments[name][kept]
    return _stated(problem, problem.kernel.traits.take(problem.X, kept, kept), arguments)


def _arguments(problem: Any, call: str) -> dict[str, Any]:
    names, reason = list(inspect.signature(type(problem)).parameters)[1:], None
    if not type(problem).__module__.startswith("svmqp."):
        reason = "svmqp cannot tell which settings of your own problem belong to rows"
    elif "groups" in names or "losses" in names:
        reason = "its terms do not belong to one training row each"
    elif problem.kernel.traits.takes_gram and getattr(problem, "constraints", ()):
        reason = "its constraints are stated on the whole Gram matrix"
    if reason:
        raise UnsupportedError(f"{call} cannot serve this {type(problem).__name__}: {reason}. State it again.")
    return {name: getattr(problem, name) for name in names}


def _stated(problem: Any, X: Data, arguments: dict[str, Any]) -> Any:
    other = type(problem)(X, **arguments)
    other._set(feature_names=problem.feature_names)
    return other


def _joined_y(problem: Any, y: Any, count: int) -> Any:
    if problem.classes is None:
        return np.append(problem.y, as_values(y, "y", count))
    labels, classes = np.ravel(np.array(y, dtype=object)).tolist(), problem.classes.tolist()
    if len(labels) != count:
        raise InvalidProblemError(f"y has length {len(labels)}, but X has {count} rows.")
    if strays := [label for label in labels if label not in classes]:
        raise InvalidProblemError(f"y has {strays[0]!r}, and the problem's classes are {listed(classes, 2)}.")
    return np.append(problem.y, problem.classes[[classes.index(label) for label in labels]])


def _joined_rows(problem: Any, rows: Data) -> Data:
    """In the form of the problem's own, dense or sparse."""
    old, takes_gram = problem.X, problem.kernel.traits.takes_gram
    if rows.shape[1] != (width := old.shape[1] + rows.shape[0] * takes_gram):
        each = ": one for each old row and each new one" * takes_gram
        raise InvalidProblemError(f"X has {rows.shape[1]} columns, but the problem takes {width}{each}.")
    if takes_gram:
        return np.block([[dense(old), dense(rows[:, : old.shape[1]]).T], [dense(rows)]])
    return stacked([old, sparse.csr_array(rows) if sparse.issparse(old) else dense(rows)])
