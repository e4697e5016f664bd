"""A competitor or a backend that is named as "module:name", in a suite or on the command line."""

import sys
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from svmqp.backends import Backend
from svmqp.competitors.protocol import Competitor
from svmqp.competitors.registry import as_competitor
from svmqp.errors import InvalidProblemError


def imported_competitor(name: str, folder: Path) -> Competitor:
    found = _imported(name, folder)
    competitor = None if isinstance(found, str) else as_competitor(found)
    if competitor is None:
        raise InvalidProblemError(
            f"{name!r} is neither a function of (problem, control) nor an instance of Competitor."
        )
    return competitor


def imported_backend(name: str, folder: Path, /, **arguments: Any) -> Backend:
    """A class is called with the arguments."""
    found = _imported(name, folder)
    if isinstance(found, type):
        try:
            found = found(**arguments)
        except Exception as error:
            raise InvalidProblemError(f"cannot make {name!r}: {type(error).__name__}: {error}") from error
    elif arguments:
        raise InvalidProblemError(f"{name!r} is no class, so it takes no {next(iter(arguments))}.")
    if not isinstance(found, Backend) or isinstance(found, Competitor):
        raise InvalidProblemError(f"{name!r} is no backend, which has name, rejects(qp) and solve(qp, control).")
    return found


def _imported(name: str, folder: Path) -> Any:
    """This runs the module. The folder stays on the path, since the code may import more from it when it runs."""
    if str(folder := folder.absolute()) not in sys.path:
        sys.path.insert(0, str(folder))
    try:
        return resolve_name(name)
    except Exception as error:
        raise InvalidProblemError(
            f'cannot import {name!r}, which must be "module:name": {type(error).__name__}: {error}'
        ) from error
