"""What a competitor is, what it is told, and what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from svmqp.deadline import Deadline
from svmqp.dispatch.options import Clock
from svmqp.problems import Problem
from svmqp.problems.constraints import Constrained
from svmqp.problems.registry import ALL_IN_ONE


@dataclass(frozen=True, eq=False, kw_only=True)
class Answer:
    """A competitor's answer, or one of its iterates. It needs `w`, `alpha` or `dual_coef`, as `certify` does.

    Parameters
    ----------
    w : array of shape (d,), optional
        For a linear kernel.
    b : float, optional
        By default the best one for this w.
    alpha : array of shape (n,), optional
        The multipliers of a classifier, none negative.
    dual_coef : array of shape (n,), optional
        In place of `alpha`: the signed coefficient of each row in f.
    claim : str, default ""
        The solver's own verdict. One that starts with "optimal", "solved", "success" or "converged" claims success.
    iterations : int, optional
        The solver's own count so far.
    """

    w: Any = None
    b: Any = None
    alpha: Any = None
    dual_coef: Any = None
    claim: str = ""
    iterations: int | None = None


class CompetitorControl:
    """The wishes for one call of a competitor.

    Parameters
    ----------
    tol : float, default 1e-6
        The relative duality gap that the caller wants. A competitor that reads it and falls short may be called again
        with a smaller one.
    max_iter : int, optional
        A cap on the solver's own iterations.
    seed : int, default 0
        For the solver's random numbers.
    start : Answer, optional
        An earlier answer to the same problem, which a solver may ignore.
    time_limit : float, optional
        In seconds from now.

    Attributes
    ----------
    tol, max_iter, seed, start
        As above.
    """

    def __init__(
        self,
        *,
        tol: float = 1e-6,
        max_iter: int | None = None,
        seed: int = 0,
        start: Answer | None = None,
        time_limit: float | None = None,
    ) -> None:
        self.max_iter, self.seed, self.start = max_iter, seed, start
        self._tol, self._tol_was_read = tol, False
        self._clock = Clock(Deadline(time_limit))
        self._off_clock: Callable[[], AbstractContextManager[None]] = self._clock.stopped
        self._observer: Callable[[Answer], None] | None = None

    @property
    def tol(self) -> float:
        self._tol_was_read = True
        return self._tol

    def time_left(self) -> float:
        """Seconds until the limit.

        Returns
        -------
        float
            0 once it has passed, and infinity if there is none.
        """
        return self._clock.deadline.left()

    def report(self, answer: Answer) -> bool:
        """Record an iterate for the curves, off the clock. Its arrays are copied.

        Parameters
        ----------
        answer : Answer
            The iterate.

        Returns
        -------
        bool
            True means stop and return it: the time is up, or its `iterations` have reached `max_iter`.
        """
        if not isinstance(answer, Answer):
            raise TypeError(f"report takes an Answer, not {type(answer).__name__}")
        if self._observer is not None:
            self._observer(answer)
        is_capped = self.max_iter is not None and (answer.iterations or 0) >= self.max_iter
        return is_capped or self._clock.deadline.expired()


class Competitor(ABC):
    """A solver that takes the whole problem. A plain function of `(problem, control)` serves as well.

    Attributes
    ----------
    name : str
        What results call it. By default the name of the class.
    takes_max_iter, takes_start : bool, default False
        True has `check_competitor` test that it obeys `control.max_iter`, and that it uses `control.start`.
    """

    takes_max_iter: bool = False
    takes_start: bool = False

    @property
    def name(self) -> str:
        return type(self).__name__

    def rejects(self, problem: Problem) -> str | None:
        """Why it cannot solve this problem, or would solve another in its place.

        Parameters
        ----------
        problem : Problem
            The one that `solve` would get.

        Returns
        -------
        str or None
            The reason, or None if it can. By default it takes every problem.
        """
        return None

    @abstractmethod
    def solve(self, problem: Problem, control: CompetitorControl) -> Answer:
        """Solve the problem. Nothing here checks the answer.

        Parameters
        ----------
        problem : Problem
            With `X`, `y`, `kernel`, `weights`, `intercept` and its settings, and for two classes `signs`.
        control : CompetitorControl
            The tolerance, the limits and the seed.

        Returns
        -------
        Answer
            At a limit, the best so far.

        Raises
        ------
        UnsupportedError
            To refuse the problem, as `rejects` does.
        """


class FunctionCompetitor(Competitor):
    def __init__(self, function: Callable[[Problem, CompetitorControl], Answer]) -> None:
        self.function = function
        self.takes_max_iter = bool(getattr(function, "takes_max_iter", False))
        self.takes_start = bool(getattr(function, "takes_start", False))

    @property
    def name(self) -> str:
        named = getattr(self.function, "func", self.function)  # a `functools.partial` has no name of its own
        return str(getattr(named, "__name__", type(named).__name__))

    def solve(self, problem: Problem, control: CompetitorControl) -> Answer:
        return self.function(problem, control)


def why_not_by_rows(problem: Problem) -> str | None:
    """Why the rows and a few numbers do not state this problem, or None if they do."""
    if problem.kind in (None, "regularized-risk", *ALL_IN_ONE):
        return f"it has no {type(problem).__name__}"
    if isinstance(problem, Constrained) and not problem._is_plain:
        return "it takes no l1, no l2 and no constraints"
    return None if getattr(problem, "margins", None) is None else "it takes no margins"
