"""`exact_path`: the optimum as a function of C."""

import warnings
from bisect import bisect_left
from dataclasses import dataclass, field, replace

import numpy as np

from svmqp._stored import Stored
from svmqp.arrays import Vector, frozen
from svmqp.deadline import NEVER, Deadline
from svmqp.dispatch.advice import warn_about
from svmqp.dispatch.options import Clock
from svmqp.dispatch.starts import Reached
from svmqp.dual.problem import DualPoint
from svmqp.errors import InvalidProblemError, NotCertifiedWarning
from svmqp.postprocess.bounds import Bounds, compute_bounds
from svmqp.postprocess.concluding import answers_of
from svmqp.postprocess.polishing import polished
from svmqp.postprocess.reading import solution_of
from svmqp.postprocess.recording import certificate_of
from svmqp.postprocess.verdict import status_of
from svmqp.problems import Problem
from svmqp.problems.base import presolve
from svmqp.progress import announce, showing
from svmqp.resources import over_budget, serial_blas
from svmqp.results.answers import Origin
from svmqp.results.solution import Interval, Solution
from svmqp.sensitivity.equations import has_few_features
from svmqp.sensitivity.events import CLASSES, Event, RowClasses
from svmqp.sensitivity.legs import Leg, Walk, coefficients
from svmqp.sensitivity.refinement import Refinement
from svmqp.sensitivity.serving import checked_deadline, refusal, require_plain, solved
from svmqp.status import Status
from svmqp.validation import as_number

WIDEST_LEAP = 1e-6  # relative; a breakpoint that is placed as well as this counts as found


@dataclass(frozen=True, eq=False, repr=False)
class ExactPath(Stored):
    """The optimum for every C in a range. Between two breakpoints, α is linear in C.

    Attributes
    ----------
    breakpoints : array
        Each C at which a row changes class, rising.
    events : list of Event
        (C, row, before, after) for each change, by C and then by row. The classes are "zero", "free" and "bound".
    status : Status
        `optimal` if every stretch passed its check. Otherwise `inaccurate`, or `time_limit` if the path ends early.
    C_min, C_max : float
        The range that it covers.
    unresolved : list of Interval
        Ranges of C that float64 could not follow. Their events are listed at their upper ends. `at` solves there.
    """

    breakpoints: Vector
    events: list[Event]
    status: Status
    C_min: float
    C_max: float
    unresolved: list[Interval]
    _problem: Problem = field(kw_only=True)
    _tol: float = field(kw_only=True)
    _legs: list[Leg] = field(kw_only=True)
    _first_counts: list[int] = field(kw_only=True)  # of the zero, free and bound rows

    def at(self, C: float) -> Solution:
        """The path's point, polished and certified. If that fails, a solve goes on from it, as `run.backend` says.

        Parameters
        ----------
        C : float
            From `C_min` to `C_max`.

        Returns
        -------
        Solution

        Raises
        ------
        InvalidProblemError
            If C is outside the range.

        Warns
        -----
        NotCertifiedWarning
            If the status is not `optimal`.
        """
        C, clock = as_number(C, "C"), Clock(NEVER)
        if not self.C_min * (1 - 1e-12) <= C <= self.C_max * (1 + 1e-12):  # as `logspace` may round its ends
            raise InvalidProblemError(f"C={C:g} is outside the path, which runs from {self.C_min:g} to {self.C_max:g}.")
        problem = self._problem.replace(C=C)
        if not self._legs:
            return warn_about(solved(problem, self._tol, NEVER))
        place = min(bisect_left(self._legs, C, key=lambda leg: leg.Cs[-1]), len(self._legs) - 1)
        with clock.phase("postprocess"):
            presolved = presolve(problem)
            own = compute_bounds(presolved, DualPoint(coefficients(presolved, self._legs[place].at(C))))
            final = _refined(own, self._tol, NEVER) or polished(own, self._tol, NEVER)
        if not final.gap <= self._tol:
            return warn_about(solved(problem, self._tol, NEVER, Reached(presolved.by_term(final.point.coef))))
        origin = Origin("exact_path", "dual", "optimal", clock.seconds, own=certificate_of(own))
        return warn_about(solution_of(answers_of(problem, final, status_of(final.gap, self._tol), origin), problem.X))

    def _counts(self) -> np.ndarray:
        """Stretches × 3: the zero, free and bound rows from `C_min` on, and from each breakpoint on."""
        changes = np.zeros((len(self.breakpoints) + 1, len(CLASSES)), int)
        changes[0] = self._first_counts
        stretches = np.searchsorted(self.breakpoints, [event.C for event in self.events]) + 1
        for stretch, event in zip(stretches, self.events, strict=True):
            changes[stretch, CLASSES.index(event.before)] -= 1
            changes[stretch, CLASSES.index(event.after)] += 1
        return changes.cumsum(axis=0)

    def __repr__(self) -> str:
        return f"<ExactPath {self.status}: {len(self.breakpoints)} breakpoints from C={self.C_min:g} to {self.C_max:g}>"


def exact_path(
    problem: Problem,
    C_min: float,
    C_max: float,
    *,
    tol: float = 1e-6,
    time_limit: float | None = None,
    progress: bool = False,
) -> ExactPath:
    """Follow the optimum through every change of class as C rises.

    Parameters
    ----------
    problem : Problem
        One whose loss is piecewise linear: `SoftMargin` with the hinge, `EpsilonRegression`, `NuRegression` or
        `QuantileRegression`. Its own C does not count.
    C_min, C_max : float
        The range, above 0 and finite.
    tol : float, default 1e-6
        The relative duality gap up to which a point is `optimal`.
    time_limit : float, optional
        In seconds. The path then ends where it has got to.
    progress : bool, default False
        Show progress on standard error.

    Returns
    -------
    ExactPath

    Raises
    ------
    InvalidProblemError
        If an argument is wrong.
    UnsupportedError
        If the problem has no such path, or it would pass the memory budget.

    Warns
    -----
    NotCertifiedWarning
        If the path's status is not `optimal`.
    """
    _require_linear_path(problem)
    C_min, C_max = as_number(C_min, "C_min"), as_number(C_max, "C_max")
    if C_max < C_min:
        raise InvalidProblemError(f"C_max must be at least C_min, but they are {C_max:g} and {C_min:g}.")
    deadline, legs, stored = checked_deadline(tol, time_limit), list[Leg](), 0
    with showing(progress), serial_blas, np.errstate(all="ignore"):
        walk = Walk(problem.replace(C=C_min), tol, deadline)
        for leg in walk.legs(C_min, C_max):
            legs.append(leg)
            if reason := over_budget(2 * (stored := stored + leg.shares.size + leg.start.size)):
                raise refusal(problem, "exact_path", f"up to C = {leg.Cs[-1]:.3g} {reason}. Take a shorter range")
            announce(f"following the path, at C = {leg.Cs[-1]:.3g} of {C_max:g}")
        events, counts = RowClasses(walk.first).events(legs)
    reached, unresolved = float(legs[-1].Cs[-1]) if legs else C_min, _unresolved(legs)
    status, concern = _verdict(bool(legs) and reached == C_max, reached, unresolved, walk.gap, tol)
    if concern:
        warnings.warn(concern, NotCertifiedWarning, stacklevel=2)
    breakpoints = frozen(np.unique([event.C for event in events]))
    return ExactPath(
        breakpoints,
        events,
        status,
        C_min,
        reached,
        unresolved,
        _problem=problem,
        _tol=tol,
        _legs=legs,
        _first_counts=counts,
    )


def _refined(bounds: Bounds, tol: float, deadline: Deadline) -> Bounds | None:
    """With explicit features the classes of α give w to its last digits, which polishing can miss if one is large."""
    presolved, coef = bounds.primal.presolved, bounds.point.coef
    if not has_few_features((dual := presolved.dual).gram):
        return None
    with np.errstate(all="ignore"):
        refined = Refinement(presolved.workspace, dual, coef, (dual.low < coef) & (coef < dual.high), deadline)
        if not refined.holds:
            return None
        point = DualPoint(refined.optimum.coef, refined.w.value, exact=True)
    found = replace(compute_bounds(presolved, point), point=point)
    return found if found.gap <= tol else None


def _require_linear_path(problem: Problem) -> None:
    """The bounds and totals must grow in proportion to C, and nothing else change."""
    require_plain(problem, "exact_path")
    if "C" not in problem._settings:
        raise refusal(problem, "exact_path", "it has no setting C")
    one, two = (problem.replace(C=C).dual() for C in (1.0, 2.0))
    if one.has_ridge:
        loss = "the loss squared_hinge" if getattr(problem, "loss", None) else "its loss"
        raise refusal(problem, "exact_path", f"{loss} is quadratic, so α is not piecewise linear in C. Use solve_path")
    growing = (np.array_equal(2 * getattr(one, name), getattr(two, name)) for name in ("low", "high", "totals"))
    still = (np.array_equal(getattr(one, name), getattr(two, name)) for name in ("rows", "linear", "targets", "group"))
    if len(one.hard) or not (all(growing) and all(still)):
        raise refusal(problem, "exact_path", "its bounds are not all in proportion to C. Use solve_path")


def _unresolved(legs: list[Leg]) -> list[Interval]:
    spans = (Interval(*leg.Cs.tolist()) for leg in legs if not leg.followed)
    return [span for span in spans if span.high > span.low * (1 + WIDEST_LEAP)]


def _verdict(is_whole: bool, end: float, unresolved: list[Interval], gap: float, tol: float) -> tuple[Status, str]:
    limit = None if is_whole else Status.TIME_LIMIT
    status = status_of(gap if is_whole and not unresolved else np.inf, tol, limit=limit)
    if not is_whole:
        return status, f"The path ends at C = {end:.6g}, where the time ran out. Raise time_limit."
    if status == Status.OPTIMAL:
        return status, ""
    where = f"every part: the worst gap is {gap:.1e}"
    if unresolved:
        where = f"{len(unresolved)} short range(s) of C from {unresolved[0].low:.6g} on, so events there may be missing"
    return status, f"float64 could not follow the path in {where}. Standardise the features, or lower C_max."
