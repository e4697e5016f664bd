"""What a solver is told."""

import math
import time
from collections.abc import Callable

from svmqp.arrays import Vector
from svmqp.resources import is_abandoned

MOST_ITERATIONS = 2**31 - 1  # solvers count in a C int, and none gets this far


class Control:
    """The wishes for one solve.

    Parameters
    ----------
    tol : float, default 1e-6
        A hint: the relative duality gap that the caller wants.
    max_iter : int, optional
        A cap on the solver's own iterations. One above 2³¹ − 1 counts as that number.
    start : array of shape (n,), optional
        An x to start from, which a solver may ignore.
    time_limit : float, optional
        In seconds from now.
    observer : callable, optional
        It gets the x and z of each `report`.

    Attributes
    ----------
    tol, max_iter, start
        As above.
    tracing : bool
        Whether there is an observer.
    """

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
        self._on_numpy = False  # our solvers are to compile nothing
        self._deadline = math.inf if time_limit is None else time.perf_counter() + time_limit

    @property
    def tracing(self) -> bool:
        """Whether anyone looks at the points given to `report`."""
        return self._observer is not None

    def time_left(self) -> float:
        """Seconds until the limit.

        Returns
        -------
        float
            0 once it has passed, and infinity if there is none.
        """
        return 0.0 if is_abandoned() else max(self._deadline - time.perf_counter(), 0.0)

    def report(self, x: Vector, z: Vector | None = None) -> bool:
        """Record an iterate, off the clock.

        Parameters
        ----------
        x : array of shape (n,)
            The point.
        z : array of shape (m,), optional
            The multipliers of Gx ≤ h, which the gap of a primal needs.

        Returns
        -------
        bool
            True means that the time is up: stop and return the iterate.
        """
        if self._observer is not None:
            began = time.perf_counter()
            self._observer(x, z)
            self._deadline += time.perf_counter() - began
        return not self.time_left()


Report = Callable[[Vector], bool]
