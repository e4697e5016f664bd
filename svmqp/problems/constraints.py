"""The penalties on w, and the constraints, which several problems take."""

import copy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svmqp._stored import Stored, stored_tuple
from svmqp.arrays import Array, Data, Vector, frozen, mean_row_length
from svmqp.dual.problem import DualProblem
from svmqp.errors import InvalidProblemError
from svmqp.problems.base import Interpretation, Problem, check_kernel_fits
from svmqp.problems.terms import ZERO_SUM, TermBuilder
from svmqp.resources import over_budget
from svmqp.rounding import EXTENDED
from svmqp.validation import as_matrix, as_number, as_range, as_rows, in_column_order

PENALTIES = {"l1": 0.0, "l2": 1.0}  # at these values they are neither shown nor recorded


@dataclass(frozen=True, eq=False, init=False)
class ValueConstraint(Stored):
    """lb ≤ A·f(X) ≤ ub, for any points and any kernel: known values, monotony, or equal means of two groups.

    Parameters
    ----------
    X : array, data frame or sparse matrix of shape (k, d)
        The points. With a `Precomputed` kernel it must be the problem's own X, which stands for the training rows.
    lb, ub : float or array of shape (m,), default −∞ and ∞
        Where they are equal, the row is an equality.
    of : array or sparse matrix of shape (m, k), optional
        A, by default the identity. A row whose sum is 0, to rounding, does not touch b.

    Raises
    ------
    InvalidProblemError
        If the shapes do not match, a value is NaN, or lb > ub.
    """

    X: Any
    lb: Vector
    ub: Vector
    of: Data | None

    def __init__(self, X: Any, lb: Any = -np.inf, ub: Any = np.inf, *, of: Any = None) -> None:
        count = (rows := as_rows(X, copy=True)).shape[0]
        A = None if of is None else as_matrix(of, "of", count, "points in X")
        lb, ub = as_range(lb, ub, ("lb", "ub"), count if A is None else A.shape[0])
        vars(self).update(X=copy.deepcopy(X) if hasattr(X, "columns") else rows, lb=lb, ub=ub, of=A)


@stored_tuple
class Constraint(NamedTuple):
    """lb ≤ A·w ≤ ub, or lb ≤ A·f(points) ≤ ub. A of None is the identity, and points of None are the training rows."""

    on_w: bool
    A: Data | None
    points: Data | None
    lb: Vector
    ub: Vector


class Constrained(Problem):
    """A problem with the settings `l1`, `l2` and `constraints`."""

    l1: float = 0.0
    l2: float = 1.0
    constraints: tuple[Any, ...] = ()
    _constraints: tuple[Constraint, ...] = ()

    def _configure(self, **settings: Any) -> None:
        if "l1" in settings:
            settings["l1"] = as_number(settings["l1"], "l1", zero=True)
            if settings["l1"]:
                self._require_w("l1")
        if "l2" in settings:
            settings["l2"] = as_number(settings["l2"], "l2", zero=True)
            if not settings["l2"] and not settings["l1"]:
                raise InvalidProblemError("l2=0 needs l1 > 0 and the linear kernel, or nothing keeps w small.")
        if (given := settings.get("constraints", self.constraints)) is not self.constraints:
            given = () if given is None else tuple(given) if isinstance(given, list | tuple) else (given,)
            self._set(_constraints=tuple(self._checked(one, f"constraints[{k}]") for k, one in enumerate(given)))
            settings["constraints"] = tuple(
                one if isinstance(one, ValueConstraint) else copy.deepcopy(one) for one in given
            )
        super()._configure(**settings)

    @property
    def _is_plain(self) -> bool:
        return not self.l1 and self.l2 == 1 and not self._constraints

    def _constrained(self, dual: DualProblem) -> DualProblem:
        """A dual on the training rows, with the terms of `l1` and `constraints` after its own."""
        if self._is_plain:
            return dual
        builder = TermBuilder(self._workspace, self.intercept)
        builder.add_dual(dual)
        whole = self._finished(builder, by_term=False)
        allows_zero = not ((whole.group >= 0) | whole.excludes_zero)[dual.size :].any()
        signs = None if dual.slack_signs is None else np.pad(dual.slack_signs, (0, whole.size - dual.size))
        floor = dual.gap_floor if allows_zero else None
        return replace(whole, slack_signs=signs, gap_floor=floor, known_lower_bound=dual.known_lower_bound)

    def _finished(self, builder: TermBuilder, by_term: bool) -> DualProblem:
        losses = builder.size
        if self.l1:
            # Where bounds give w a sign, |w| is linear. That spares solvers two kinks in one place.
            bounds = [one for one in self._constraints if one.on_w and one.A is None]
            positive, negative = np.any([one.lb >= 0 for one in bounds], 0), np.any([one.ub <= 0 for one in bounds], 0)
            low, high = np.where(negative & ~positive, self.l1, -self.l1), np.where(positive, -self.l1, self.l1)
            builder.add(builder.coordinates(), 0.0, low, high)
        for on_w, A, points, lb, ub in self._constraints:
            if on_w:
                builder.constrain(builder.coordinates() if A is None else builder.forms(A), lb, ub)
            else:
                builder.constrain(builder.values(A, points), lb, ub)
        return builder.dual(losses, by_term, self.l2)

    def _record(self, meaning: Interpretation) -> dict[str, Any]:
        record = super()._record(meaning)
        if self._constraints:
            record["settings"]["unrecorded"] = "constraints"
        return record

    def _scalar_settings(self) -> dict[str, Any]:
        return {name: value for name, value in super()._scalar_settings().items() if value != PENALTIES.get(name)}

    def _remarks(self) -> list[str]:
        count = len(self._constraints)
        return super()._remarks() + [f"{count} constraint{'s' * (count > 1)}"] * bool(count)

    def _checked(self, given: Any, name: str) -> Constraint:
        if isinstance(given, ValueConstraint):
            points = self._points(given.X, name)
            idle = self._cancels(given.of, self.X if points is None else points) & (given.lb <= 0) & (given.ub >= 0)
            return Constraint(
                False, given.of, points, np.where(idle, -np.inf, given.lb), np.where(idle, np.inf, given.ub)
            )
        from scipy import optimize

        if not isinstance(given, optimize.Bounds | optimize.LinearConstraint):
            raise InvalidProblemError(
                f"{name} must be a scipy.optimize.Bounds or LinearConstraint, or a ValueConstraint, not "
                f"{type(given).__name__}."
            )
        self._require_w(name)
        d = self.X.shape[1]
        A = None if isinstance(given, optimize.Bounds) else as_matrix(given.A, f"{name}.A", d, "features")
        ends = (end[0] if np.shape(end) == (1,) else end for end in (given.lb, given.ub))  # SciPy makes a number so
        lb, ub = as_range(next(ends), next(ends), (f"{name}.lb", f"{name}.ub"), d if A is None else A.shape[0])
        return Constraint(True, A, None, lb, ub)

    def _cancels(self, A: Data | None, points: Data) -> Array | bool:
        """Whether a row of three or more points is 0 for every linear f but for rounding, as a second difference is."""
        if A is None or not self.kernel.traits.is_linear:
            return False
        features = sparse.hstack(
            [sparse.csr_array(points), np.ones((points.shape[0], int(self.intercept)))], format="csr"
        )
        if over_budget(8 * np.minimum(np.diff(A.indptr) * mean_row_length(features), features.shape[1]).sum()):
            return False
        excess = abs(A.astype(EXTENDED) @ features) - ZERO_SUM * (abs(A) @ abs(features))
        return (np.diff((excess > 0).indptr) == 0) & (np.diff(A.indptr) > 2)

    def _require_w(self, name: str) -> None:
        if not self.kernel.traits.is_linear:
            raise InvalidProblemError(
                f"{name} acts on w, which only the linear kernel has, and the kernel is {self.kernel}. A "
                "ValueConstraint on f works with any kernel."
            )

    def _points(self, X: Any, name: str) -> Data | None:
        """None if they are the training rows."""
        points = frozen(as_rows(in_column_order(X, self.feature_names), copy=False))
        if points.shape[1] != self.X.shape[1]:
            raise InvalidProblemError(f"{name}.X has {points.shape[1]} columns, but X has {self.X.shape[1]}.")
        if points.shape == self.X.shape and not (sparse.csr_array(points) != sparse.csr_array(self.X)).nnz:
            return None
        if self.kernel.traits.takes_gram:
            raise InvalidProblemError(
                f"A Precomputed kernel is known on the training rows alone, so {name}.X must be the problem's own X. "
                "Choose among the rows with `of`."
            )
        if points.shape[0]:
            check_kernel_fits(self.kernel, points)
        return points
