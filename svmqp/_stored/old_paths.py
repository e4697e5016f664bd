"""The modules that earlier releases had, since their pickles name a class by the path that it had."""

import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

ENGINE = "cache combinations combined evaluators features fused gemm gram inheritance inverted recorded workspace"
# Each old module, with the names in it that are stored types today. Any other name gives `Remains`.
MOVED = {
    "solution": "Certificate Interval Partition Position Run Solution Status TracePoint",
    "model": "Model Plane",
    "io.multiclass": "OneAgainstOne",
    "io.scaling": "Scaling",
    "postprocess.uniqueness": "TightRows",
    "packing": "PackedArray PackedRows",
    "dispatch.exactness": "ClassProof",
    "dispatch.uniqueness": "TightRows",
    "engine.functionals": "Functionals",
    "models.encoding": "Encoding",
    "models.model": "Model Plane",
    "models.multiclass": "OneAgainstOne",
    "models.predictor": "Predictor Verdict",
    "models.scaling": "Scaling",
    **dict.fromkeys(("estimators.labels", "estimators.solved", "estimators.spec", "estimators.training"), ""),
    **dict.fromkeys(("kernels.space", "kernels.gram", "kernels.features", "kernels.tiles", "kernels.fused"), ""),
    **dict.fromkeys(("engine", *(f"engine.{name}" for name in ENGINE.split())), ""),
    **dict.fromkeys(("dispatch.recorded", "formulations.frame", "models", "models.few_rows", "qp.box"), ""),
}


class Remains:
    """What a pickle holds of a class that is gone: its attributes, and the `arguments` that it was made with."""

    arguments: tuple[Any, ...]

    def __new__(cls, *arguments: Any) -> "Remains":
        self = super().__new__(cls)
        self.arguments = arguments
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        from svmqp._stored.packing import unpacked

        vars(self).update(unpacked(state))


class OldPaths(Loader, MetaPathFinder):
    """A finder and loader for `sys.meta_path`, which is asked only for modules that no file provides."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        package, _, rest = name.partition(".")
        return ModuleSpec(name, self, is_package=True) if package == "svmqp" and rest in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        moved = MOVED[module.__name__.removeprefix("svmqp.")].split()
        vars(module)["__getattr__"] = lambda name: _today(name, name in moved)


def _today(name: str, has_moved: bool) -> Any:
    from svmqp import status
    from svmqp._stored import packing, tagged

    if name == "always_unique":  # a function that gave this
        return True
    if not name[0].isupper():
        raise AttributeError(name)
    if not has_moved:
        return type(name, (Remains,), {})
    return getattr(packing, name, None) or getattr(status, name, None) or tagged(name)


sys.meta_path.append(OldPaths())
