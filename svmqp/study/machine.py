"""What a result records about the machine and the software that produced it."""

import contextlib
import ctypes
import functools
import importlib.metadata
import platform
import re
import sys
from pathlib import Path

import psutil
import threadpoolctl

_PACKAGES = ("svmqp", "numpy", "scipy", "scikit-learn", "cvxopt", "cvxpy")
_SOLVERS = (
    "clarabel",
    "osqp",
    "scs",
    "highspy",
    "piqp",
    "daqp",
    "proxsuite",
    "gurobipy",
    "qpsolvers",
    "scikit-learn-intelex",
)


@functools.cache
def describe() -> dict[str, str]:
    """The columns `host`, `processor`, `system`, `blas` and `versions`."""
    versions = [f"python {platform.python_version()}"]
    for package in _PACKAGES + _SOLVERS:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions.append(f"{package} {importlib.metadata.version(package)}")
    blas = {
        f"{library['internal_api']} {library['version']} {library.get('architecture', '')}".strip()
        for library in threadpoolctl.threadpool_info()
        if library["user_api"] == "blas"
    }
    return {
        "host": platform.node(),
        "processor": f"{_processor()}, {psutil.cpu_count()} logical cores",
        "system": f"{platform.system()} {platform.machine()}",
        "blas": ", ".join(sorted(blas)),
        "versions": ", ".join(versions),
    }


def _processor() -> str:
    found = sys.platform == "linux" and re.search(r"model name\s*:\s*(.+)", Path("/proc/cpuinfo").read_text())
    return found[1] if found else platform.processor() or platform.machine()


class PeakMemory:
    """The largest rise of this process's resident memory since the object was made.

    Linux keeps the exact peak. Elsewhere this reads the present size, and the parent's samples supply the peak.
    """

    def __init__(self) -> None:
        self._exact = False
        with contextlib.suppress(OSError):
            if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
                trim(0)  # or this run would reuse, unseen, the pages that the last one freed
            Path("/proc/self/clear_refs").write_text("5")
            self._exact = True
        self._baseline = psutil.Process().memory_info().rss

    def rise(self) -> int:
        found = self._exact and re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
        peak = 1024 * int(found[1]) if found else psutil.Process().memory_info().rss
        return max(0, peak - self._baseline)
