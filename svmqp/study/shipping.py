"""Pickling for another process, which may be unable to import the caller's own code."""

import io
import site
import sys
import sysconfig
import threading
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

_PACKAGE = Path(__file__).parents[1]
_INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages(), str(_PACKAGE))
_REGISTRY_LOCK = threading.Lock()  # cloudpickle keeps one list of by-value modules for the whole process


def serialize(value: object) -> bytes:
    """A pickle that carries the code of scripts, notebooks and test modules, and names installed code.

    Importing a script would run it again, and a test module often has no importable name.
    """
    with _REGISTRY_LOCK:
        stream = io.BytesIO()
        pickler = _ByValue(stream)
        try:
            pickler.dump(value)
            return stream.getvalue()
        except Exception:
            # The code uses a global that cannot travel, such as a lock or a C library. An import recreates it.
            if not pickler.registered:
                raise
        finally:
            for module in pickler.registered:
                cloudpickle.unregister_pickle_by_value(module)
        return cloudpickle.dumps(value)


class _ByValue(cloudpickle.Pickler):
    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream)
        self.registered: list[ModuleType] = []

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, type | FunctionType):
            module = sys.modules.get(obj.__module__)
            is_new = obj.__module__ not in cloudpickle.list_registry_pickle_by_value()
            if module and hasattr(module, "__file__") and is_new and is_user_code(obj.__module__):
                cloudpickle.register_pickle_by_value(module)
                self.registered.append(module)
        return super().reducer_override(obj)


def is_user_code(name: str | None) -> bool:
    """Whether the module is a notebook's, or Python source outside every folder of installed packages."""
    module = sys.modules.get(name or "")
    if module is None or name == "__main__":
        return True
    path = Path(getattr(module, "__file__", None) or "")
    return path.suffix == ".py" and not any(path.is_relative_to(folder) for folder in _INSTALLED)
