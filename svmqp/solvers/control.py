"""What a solver is told."""

import math
import time
from collections.abc import Callable

from svmqp.arrays import Vector

MOST_ITERATIONS = 2**31 - 1  # solvers count in a C int, and none gets this far


class Control:
    """The wishes for one solve. `tol` is a hint: the relative duality gap that the caller wants."""

    def __init__(
        self,
        *,
        tol: float = 1e-6,
        max_iter: int | None = None,
        start: Vector | None = None,
        time_limit: float | None = None,
        observer: Callable[[Vector, Vector | None], None] | None = None,
    ) -> None:
        self.tol, self.start = tol, start
        self.max_iter = None if max_iter is None else min(max_iter, MOST_ITERATIONS)
        self._observer = observer
        self._deadline = math.inf if time_limit is None else time.perf_counter() + time_limit

    @property
    def tracing(self) -> bool:
        """Whether anyone looks at the points given to `report`."""
        return self._observer is not None

    def time_left(self) -> float:
        """Seconds until the limit: 0 once it has passed, and infinity if there is none."""
        return max(self._deadline - time.perf_counter(), 0.0)

    def report(self, x: Vector, z: Vector | None = None) -> bool:
        """Record an iterate, off the clock. True means stop and return it."""
        if self._observer is not None:
            began = time.perf_counter()
            self._observer(x, z)
            self._deadline += time.perf_counter() - began
        return not self.time_left()


Report = Callable[[Vector], bool]
