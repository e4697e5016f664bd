"""Programs written against a release keep working, and what they stored still opens. record.py adds a release."""

import io
import json
import pickle
import warnings
import zipfile
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from tests.releases.observations import observed, predicted
from tests.releases.record import objects
from tests.releases.surface import PACKAGES, surface

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/surface.json"))
NEWEST = Path(__file__).with_name("ad20df2")
PICKLES = [
    pytest.param(release, name.removesuffix(".pickle"), id=f"{release.name}-{name.removesuffix('.pickle')}")
    for release in sorted(path.parent for path in Path(__file__).parent.glob("*/pickles.zip"))
    for name in zipfile.ZipFile(release / "pickles.zip").namelist()
    if name.endswith(".pickle")
]
MODELS = [
    pytest.param(archive, name, id=f"{archive.parent.name}-{name}")
    for archive in sorted(Path(__file__).parent.glob("*/models.zip"))
    for name in zipfile.ZipFile(archive).namelist()
    if not name.endswith(".json")
]


def released(release, part):
    return json.loads((release / "surface.json").read_text())[part]


def accepts_every_call(new, old):
    """Each old parameter keeps its place, its kind and any default, and each new one may be left out."""
    required = {name for name, _, default in old if default is None}
    new = [[name, kind, None if name in required else default] for name, kind, default in new]
    positional = [parameter for parameter in old if parameter[1].startswith("POSITIONAL")]
    added = [parameter for parameter in new if parameter not in old]
    optional = all(default is not None or kind.startswith("VAR") for _, kind, default in added)
    return new[: len(positional)] == positional and all(parameter in new for parameter in old) and optional


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_every_public_name_takes_the_calls_that_it_took(release):
    names, old = surface()["names"], released(release, "names")
    assert [name for name in old if name not in names] == []
    assert [name for name in old if old[name] is not None and not accepts_every_call(names[name], old[name])] == []


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_every_flag_means_what_it_meant(release):
    commands = surface()["commands"]
    for command, flags in released(release, "commands").items():
        for flag, old in flags.items():
            new = commands[command][flag]
            assert set(old["choices"]) <= set(new["choices"]), (command, flag)
            assert old | {"choices": []} == new | {"choices": []}, (command, flag)
        assert not [flag for flag, new in commands[command].items() if new["required"] and flag not in flags]


@pytest.mark.parametrize(("release", "name"), PICKLES)
def test_a_pickle_opens_and_does_what_it_did(release, name):
    with zipfile.ZipFile(release / "pickles.zip") as archive, warnings.catch_warnings(action="ignore"):
        stored, expected = pickle.loads(archive.read(f"{name}.pickle")), json.loads(archive.read(f"{name}.json"))
    for copy in (stored, pickle.loads(pickle.dumps(stored))):
        found = observed(copy, np.array(expected["rows"]))
        for use, values in expected["uses"].items():
            if np.asarray(values).dtype.kind == "f":
                # A sigmoid solve is not polished, so where it stops within `tol` depends on the processor.
                rtol = 1e-6 if use == "objective" and "sigmoid" in name else 1e-8
                np.testing.assert_allclose(found[use], values, rtol=rtol, atol=1e-10, err_msg=use)
            else:
                assert found[use] == values, use


@pytest.mark.parametrize(("archive", "name"), MODELS)
def test_a_model_file_predicts_what_it_did(archive, name, tmp_path):
    with zipfile.ZipFile(archive) as files, warnings.catch_warnings(action="ignore"):
        expected = json.loads(files.read(f"{name}.json"))
        found = predicted(Path(files.extract(name, tmp_path)), expected["table"])
    for part, values in expected["answers"].items():
        if np.asarray(values).dtype.kind == "f":
            np.testing.assert_allclose(found[part], values, rtol=1e-8, atol=1e-10, err_msg=part)
        else:
            assert found[part] == values, part


def named_in(pickled):
    names = set()

    class Noting(pickle.Unpickler):
        def find_class(self, module, name):
            names.add((module, name))
            return super().find_class(module, name)

    Noting(io.BytesIO(pickled)).load()
    return {(module, name) for module, name in names if module.startswith("svmqp")}


def test_a_new_pickle_names_only_public_types_and_the_readers():
    exported = [
        getattr(import_module(package), name) for package in PACKAGES for name in import_module(package).__all__
    ]
    public = {(kind.__module__, kind.__name__) for kind in exported if isinstance(kind, type)}
    with zipfile.ZipFile(NEWEST / "pickles.zip") as archive, warnings.catch_warnings(action="ignore"):
        stored = [pickle.loads(archive.read(name)) for name in archive.namelist() if name.endswith(".pickle")]
        names = named_in(pickle.dumps([stored, [one for _, one, _ in objects()]]))
    assert {name for name in names - public if not name[0].startswith("svmqp._stored")} == set()
