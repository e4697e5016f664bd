"""numpydoc's checks on every public class, function and method, so that `help` is enough to use it."""

import doctest
import inspect
from enum import Enum
from importlib import import_module

import numpy as np
import pytest
from numpydoc.docscrape import NumpyDocString
from numpydoc.validate import validate

from svmqp import DualProblem, Linear, Problem, solve
from svmqp._stored import tagged
from svmqp.backends import Backend
from tests.releases.surface import PACKAGES, RESULTS

# There is a docstring with a summary and known sections in order; each parameter is listed in order, with a type and a
# description; and a result is described.
CHECKS = {"GL06", "GL07", "GL08", "SS01", "PR01", "PR02", "PR03", "PR04", "PR07", "PR10", "RT01", "YD01"}


def public():
    named = {f"{tagged(name).__module__}.{name}": tagged(name) for name in RESULTS.split()}
    for package in map(import_module, PACKAGES):
        named |= {f"{package.__name__}.{name}": getattr(package, name) for name in package.__all__}
    for name, value in named.items():
        if callable(value):
            yield name, value
        if inspect.isclass(value) and value is not DualProblem:  # whose fields alone are public
            yield from ((f"{name}.{method}", getattr(value, method)) for method in methods(value))


def methods(kind):
    """Those that svmqp defines. An override with no docstring shows that of its base, which is checked there."""
    for name, method in inspect.getmembers(kind, lambda member: inspect.isfunction(member) or inspect.ismethod(member)):
        if name[0] != "_" and method.__module__.startswith("svmqp") and (method.__doc__ or not inspect.getdoc(method)):
            yield name


PUBLIC = dict(public())


@pytest.mark.parametrize("path", PUBLIC)
def test_it_documents_its_arguments_and_its_result(path):
    value, errors = PUBLIC[path], dict(validate(path)["errors"])
    if inspect.isclass(value):
        sections = NumpyDocString(inspect.getdoc(value) or "")
        attributes = {name.strip() for entry in sections["Attributes"] for name in entry.name.split(",")}
        arguments = inspect.signature(value).parameters if "PR01" in errors else ()
        is_never_called = issubclass(value, Enum) or value is Backend
        if is_never_called or all(
            name in attributes or name[0] == "_" for name in arguments
        ):  # a result has attributes
            errors.pop("PR01", None)
    assert {code: text for code, text in errors.items() if code in CHECKS} == {}


def test_the_example_of_a_problem_runs():
    namespace = {"np": np, "Problem": Problem, "DualProblem": DualProblem}
    for example in doctest.DocTestParser().get_examples(Problem.__doc__):
        exec(example.source, namespace)
    assert solve(namespace["LeastSquares"]([[-1], [1]], [0, 3], C=1, kernel=Linear())).w == pytest.approx([1])
