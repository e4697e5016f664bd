"""When a process changes to the compiled batch, which takes half a second to load and, once, many seconds to compile.

Work is counted from sizes, not in seconds, so that a run repeats.
"""

from svmqp.arrays import Index

# Terms in all, and duals at once, on which NumPy spends about as long as the loading takes; and as the compiling.
TERMS_TO_LOAD, DUALS_TO_LOAD = 2000, 64
TERMS_TO_COMPILE, DUALS_TO_COMPILE = 20000, 1500
LARGEST_ON_NUMPY = 512  # terms of one dual; beyond, its kernel values need compiled code too


class Startup:
    def __init__(self) -> None:
        self._is_loaded, self._has_grown, self._terms = False, False, 0

    def is_due(self, sizes: Index, time_limit: float | None) -> bool:
        """Take note of a fit with duals of these sizes, and say whether the batch is to be tried.

        The first fit that outgrows NumPy does not wait for it to be compiled, as the general route has less than half
        as much to compile. Nor does a fit under a time limit, as compiling cannot be stopped.
        """
        if self._is_loaded:
            return True
        self._terms += int(sizes.sum())
        if self.is_on_numpy(sizes) and self._terms <= TERMS_TO_LOAD and len(sizes) <= DUALS_TO_LOAD:
            return False
        may_compile = time_limit is None and (self._has_grown or len(sizes) > DUALS_TO_COMPILE)
        self._has_grown = True
        return may_compile or _is_batch_on_disk()

    def is_on_numpy(self, sizes: Index) -> bool:
        """Whether the fit that was last noted, if it does not go to the batch, is to compile nothing at all."""
        return not self._is_loaded and self._terms <= TERMS_TO_COMPILE and bool(sizes.max() <= LARGEST_ON_NUMPY)

    def skip(self) -> None:
        """Use the batch from now on, so that a result does not depend on the fits before it."""
        self._is_loaded = True


def _is_batch_on_disk() -> bool:
    from svmqp.compiling import is_on_disk
    from svmqp.dispatch.batch_loop import solve_duals

    return is_on_disk(solve_duals)


startup = Startup()
