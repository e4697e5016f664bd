"""A command loads only the modules that it needs, and `import svmqp` offers every public name."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

import svmqp as package
from svmqp.cli.options import FormKind
from svmqp.training.solver import FORMS
from tests.trust.support import python

NEVER = {"sklearn", "pandas", "matplotlib", "cvxopt", "cvxpy", "flint", "scipy.optimize", "svmqp.study"}
SOLVING = {"joblib", "scipy.linalg", "svmqp.dispatch", "svmqp.backends", "svmqp.solvers"}


def printed(code, folder):
    run = python(code, cwd=folder, env=os.environ | {"PYTHONPATH": str(Path(package.__file__).parents[1])})
    assert run.returncode == 0, run.stderr[-500:]
    return json.loads(run.stdout.splitlines()[-1])


def loaded_by(line, folder):
    code = f"""
        import json, sys
        from svmqp.cli import main
        from svmqp.resources import limits
        try:
            with limits(threads=2):
                main({line.split()})
        finally:
            print(json.dumps(list(sys.modules)))
    """
    return set(printed(code, folder))


@pytest.fixture
def data(tmp_path):
    rows = np.random.default_rng(0).normal(size=(40, 2))
    (tmp_path / "data").write_text("".join(f"{int(a > 0)} 1:{a} 2:{b}\n" for a, b in rows))


def test_help_loads_no_solver_and_no_reader(tmp_path):
    assert loaded_by("--help", tmp_path) & {*NEVER, *SOLVING, "svmqp.io", "scipy.spatial", "rich.console"} == set()


@pytest.mark.parametrize("model", ["m.svmqp", "m.model"])
def test_predict_loads_no_solver(svmqp, data, tmp_path, model):
    svmqp(f"fit data --save {model}")
    loaded = loaded_by(f"predict {model} data", tmp_path)
    assert "svmqp.io" in loaded and loaded & {*NEVER, *SOLVING, "scipy.spatial", "rich.console"} == set()


def test_fit_loads_no_other_library_of_solvers(data, tmp_path):
    loaded = loaded_by("fit data --save m.svmqp", tmp_path)
    assert "svmqp.dispatch" in loaded and loaded & {*NEVER, "scipy.spatial"} == set()


def test_the_form_flag_offers_every_form():
    assert list(FormKind) == list(FORMS)


def test_a_bare_import_reaches_every_name_and_module(tmp_path):
    code = """
        import json, sys, svmqp
        early = "numpy" in sys.modules
        svmqp.backends.Native, svmqp.io.load_model
        print(json.dumps([early, hasattr(svmqp, "nothing"), dir(svmqp)]))
    """
    early, has_nothing, names = printed(code, tmp_path)
    assert not early and not has_nothing and {*package.__all__, "estimators", "qp"} <= set(names)
    assert all(getattr(package, name).__name__ == name for name in package.__all__)
