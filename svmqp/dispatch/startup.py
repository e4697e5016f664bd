"""When a process changes to the compiled batch, which takes half a second to load and, once, many seconds to compile.

Work is counted from sizes, not in seconds, so that a run repeats.
"""

from svmqp.arrays import Index

TERMS_ON_NUMPY = 2000  # in all: pivoting on NumPy spends about as long on them as the loading takes
LARGEST_ON_NUMPY = 512  # of one dual; beyond, its kernel values need compiled code too
FEW_DUALS = 64  # the general route takes half a second for them, and has far less to compile


class Startup:
    def __init__(self) -> None:
        self.is_loaded, self._terms = False, 0

    def is_due(self, sizes: Index, time_limit: float | None) -> bool:
        """Take note of a fit with duals of these sizes, and say whether the batch is to be tried.

        A first fit does not load it for a few duals. Nor does one under a time limit, as compiling cannot be stopped.
        """
        if self.is_loaded:
            return True
        is_first, self._terms = not self._terms, self._terms + int(sizes.sum())
        if time_limit is not None or (is_first and len(sizes) <= FEW_DUALS):
            return False
        return not self.is_on_numpy(sizes) or len(sizes) > FEW_DUALS

    def is_on_numpy(self, sizes: Index) -> bool:
        """Whether the fit that was last noted is to compile nothing at all."""
        return not self.is_loaded and self._terms <= TERMS_ON_NUMPY and bool(sizes.max() <= LARGEST_ON_NUMPY)

    def skip(self) -> None:
        """Use the batch from the first fit on, so that a result does not depend on the fits before it."""
        self.is_loaded = True


startup = Startup()
