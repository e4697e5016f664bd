"""Numba's compiler, with a cache on disk that no other version of svmqp can be served from."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`njit` without the GIL, cached wherever Numba finds a folder that it can write to."""

    def decorate(function: Callable[..., Any]) -> Any:
        # Numba looks only at the date and size of the function's own file, not at the files whose code and constants
        # it compiles in. It names the cache files after the function, so the name carries a digest of all of them.
        function.__qualname__ += f"_{_source_digest()}"
        try:
            return njit(function, nogil=True, cache=True, **options)
        except RuntimeError:  # no such folder, so each process compiles for itself
            return njit(function, nogil=True, **options)

    return decorate


def compiled_part(*, allocates: bool = False, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """For a function that only compiled code calls, and that is cached within its caller.

    It needs no wrapper for Python, nor, unless it `allocates`, counts of references. Those take most of the compiling.
    """
    options |= {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": allocates}
    return njit(**options)


def is_on_disk(function: Any) -> bool:
    """Whether a `compiled` function can be loaded, and need not be compiled."""
    folder = function.stats.cache_path
    return folder is not None and any(Path(folder).glob(f"*{function.py_func.__qualname__}*.nbc"))


@cache
def _source_digest() -> str:
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]
