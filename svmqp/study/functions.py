"""A competitor that is named as "module:name", in a suite or on the command line."""

import sys
from pathlib import Path
from pkgutil import resolve_name

from svmqp.competitors.protocol import Competitor
from svmqp.competitors.registry import as_competitor
from svmqp.errors import InvalidProblemError


def imported_competitor(name: str, folder: Path) -> Competitor:
    """This runs the module. The folder stays on the path, since the function may import more from it when it runs."""
    if str(folder := folder.absolute()) not in sys.path:
        sys.path.insert(0, str(folder))
    try:
        found = resolve_name(name)
    except Exception as error:
        raise InvalidProblemError(
            f'cannot import {name!r}, which must be "module:name": {type(error).__name__}: {error}'
        ) from error
    competitor = None if isinstance(found, str) else as_competitor(found)
    if competitor is None:
        raise InvalidProblemError(
            f"{name!r} is neither a function of (problem, control) nor an instance of Competitor."
        )
    return competitor
