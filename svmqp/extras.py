"""Libraries that only an extra installs."""

from importlib import import_module
from typing import Any

from svmqp.errors import InvalidProblemError


def library(name: str, extra: str, purpose: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise InvalidProblemError(f'{purpose} needs the extra `{extra}`: pip install "svmqp[{extra}]".') from error
