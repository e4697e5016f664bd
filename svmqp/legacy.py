"""The modules that earlier releases had, under their old paths, since pickles name a class by the path that it had."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# For each old module and name, the module and name of today.
MOVED = {
    "model": {"Model": "models.model.Model", "Plane": "models.model.Plane"},
    "io.multiclass": {"OneAgainstOne": "models.multiclass.OneAgainstOne"},
    "io.scaling": {"Scaling": "models.scaling.Scaling"},
    "kernels.space": {"Space": "engine.workspace.Workspace"},
    "kernels.gram": {"KernelGram": "engine.gram.KernelGram"},
    "kernels.features": {"FeatureGram": "engine.features.FeatureGram"},
    "kernels.tiles": {
        "StoredTiles": "engine.evaluators.StoredEvaluator",
        "BlasTiles": "engine.evaluators.BlasEvaluator",
    },
    "kernels.fused": {"FusedTiles": "engine.fused.FusedEvaluator"},
    "postprocess": {},
    "postprocess.uniqueness": {name: f"dispatch.uniqueness.{name}" for name in ("TightRows", "always_unique")},
    "formulations.frame": {"Frame": "legacy.Dropped"},
    "qp.box": {"Box": "legacy.Dropped"},
}


class Dropped:
    """Stands for work that an old pickle kept, and that is done again when it is needed."""


class OldPaths(Loader, MetaPathFinder):
    """A finder and loader for `sys.meta_path`, which is asked only for modules that no file provides."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        package, _, rest = name.partition(".")
        return ModuleSpec(name, self, is_package=True) if package == "svmqp" and rest in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        for old, new in MOVED[module.__name__.removeprefix("svmqp.")].items():
            home, _, name = new.rpartition(".")
            setattr(module, old, getattr(import_module(f"svmqp.{home}"), name))


sys.meta_path.append(OldPaths())
