"""The inner loops, in C++. `__init__.pyi` lists them, and each header beside it says what its own do.

They take arrays and fill arrays, check the shapes and indices that they are given, and release the GIL. They are built
once for each width of vector. The widest that the processor can run is loaded, unless SVMQP_VECTORS names a narrower.
"""

import os
from importlib import import_module

WIDTHS = "portable", "avx2", "avx512"

try:
    from svmqp._core._processor import widest
except ImportError as error:
    raise ImportError(
        f"svmqp's compiled core is not in {os.path.dirname(__file__)}. In a clone, build it with `pip install -e .`."
    ) from error

if (_wanted := os.environ.get("SVMQP_VECTORS") or WIDTHS[-1]) not in WIDTHS:
    raise ImportError(f"SVMQP_VECTORS must be one of {', '.join(WIDTHS)}, not {_wanted!r}.")
WIDTH = min(_wanted, widest(), key=WIDTHS.index)

globals().update((name, value) for name, value in vars(import_module(f"{__name__}._{WIDTH}")).items() if name[0] != "_")
