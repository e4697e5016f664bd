"""What a solver is told."""

from collections.abc import Callable

from svmqp.arrays import Vector
from svmqp.deadline import Deadline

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
        self._deadline = Deadline(time_limit)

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
        return self._deadline.left()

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
            with self._deadline.paused():
                self._observer(x, z)
        return not self.time_left()


Report = Callable[[Vector], bool]
