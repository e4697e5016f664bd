"""What a program can rely on: the public names with their signatures and members, and the flags of each command."""

import dataclasses
import enum
import inspect
import re
import typing
from importlib import import_module

import typer

from svmqp import DualProblem
from svmqp._stored import tagged
from svmqp.cli import app

PACKAGES = ["svmqp", *(f"svmqp.{name}" for name in ("backends", "qp", "estimators", "io", "plot", "study", "testing"))]
PACKAGES += ["svmqp.testing.strategies", "svmqp.testing.invariances"]
# Classes that reach a program only as the type of a result.
RESULTS = "Certificate Interval Partition Position Run TracePoint Witness Estimate Verdict Scaling"


def surface():
    exported, names = {package: import_module(package).__all__ for package in PACKAGES}, {}
    for name in RESULTS.split():
        names |= _described(name, tagged(name))
    for package, members in exported.items():
        for name in members:
            names |= _described(f"{package}.{name}", getattr(import_module(package), name))
    commands = {command.callback.__name__: _flags(command.callback) for command in app.registered_commands}
    return {"names": names, "commands": commands}


def _described(path, value):
    """The parameters of the value and of each of its public members; None for what is not called."""
    if not inspect.isclass(value):
        return {path: _parameters(value)}
    is_constructed = not issubclass(value, enum.Enum) and inspect.isfunction(value.__init__)
    found = {path: _parameters(value) if is_constructed else None}
    if dataclasses.is_dataclass(value):
        found |= {f"{path}.{field.name}": None for field in dataclasses.fields(value) if field.name[0] != "_"}
    for owner in value.__mro__:
        if owner.__module__.startswith("svmqp") and owner is not DualProblem:  # whose fields alone are public
            public = [name for name in vars(owner) if name[0] != "_" and not name.endswith(("_request", "traits"))]
            found |= {f"{path}.{name}": _parameters(inspect.getattr_static(value, name)) for name in public}
    return found


def _parameters(function):
    function = getattr(function, "__func__", function)
    if not (inspect.isfunction(function) or inspect.isclass(function)):
        return None
    parameters = inspect.signature(function).parameters.values()
    return [[one.name, one.kind.name, _default(one)] for one in parameters if one.name[0] != "_"]


def _default(parameter):
    return None if parameter.default is parameter.empty else re.sub(r" at 0x\w+", "", repr(parameter.default))


def _flags(command):
    """From the declarations, since what Typer builds from them differs between its versions."""
    flags = {}
    for place, parameter in enumerate(inspect.signature(command).parameters.values(), start=1):
        kind, declared = typing.get_args(parameter.annotation)
        kind = next(iter(typing.get_args(kind)), kind)
        spellings = [f"argument {place}"]
        if isinstance(declared, typer.models.OptionInfo):
            spellings = [name for name in (declared.default, *(declared.param_decls or ())) if isinstance(name, str)]
        for spelling in spellings or [f"--{parameter.name.replace('_', '-')}"]:
            flags[spelling] = {
                "required": parameter.default is parameter.empty,
                "default": None if parameter.default is parameter.empty else str(parameter.default),
                "takes_value": kind is not bool,
                "choices": list(map(str, kind)) if isinstance(kind, enum.EnumType) else [],
            }
    return flags
