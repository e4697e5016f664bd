"""pandas' parser, for large files. It is five times as fast as NumPy's, and takes a third of a second to import."""

import io
from typing import Any

LARGE = 2**22  # bytes, from which that pays


def frame_of(block: bytes, **settings: Any) -> Any:
    """With every number correctly rounded. Anything that it cannot parse is a `ValueError`."""
    import pandas as pd

    if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1):  # whose default can miss the last bit
        settings["float_precision"] = "round_trip"
    return pd.read_csv(io.BytesIO(block), header=None, **settings)
