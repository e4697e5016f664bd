"""What a solve returns."""

import html
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from svmqp._stored import Stored, stored_tuple
from svmqp.arrays import Array, Index, Vector
from svmqp.errors import UnsupportedError
from svmqp.results.models.model import Model
from svmqp.results.report import listed_rows, report
from svmqp.status import Status

if TYPE_CHECKING:
    import pandas


@stored_tuple
class Interval(NamedTuple):
    """A closed interval.

    Attributes
    ----------
    low, high : float
        Its ends, which may be infinite.
    """

    low: float
    high: float


@stored_tuple
class TracePoint(NamedTuple):
    """One iterate of a solver.

    Attributes
    ----------
    seconds : float
        When it was reported. The time that tracing takes is not counted.
    gap : float
        Its relative duality gap.
    """

    seconds: float
    gap: float


class _DecidedWhenRead:
    """A field of a dataclass that may be given as a function, which is called when the field is first read."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> bool:
        if instance is None:
            raise AttributeError(self._name)  # to a dataclass this means that the field has no default
        if callable(value := vars(instance)[self._name]):
            value = vars(instance)[self._name] = value()
        return value

    def __set__(self, instance: object, value: bool | Callable[[], bool]) -> None:
        vars(instance)[self._name] = value


@dataclass(frozen=True, eq=False)
class Partition(Stored):
    """Row numbers by multiplier.

    Attributes
    ----------
    zero : array of int
        α = 0.
    free : array of int
        0 < α < C_i.
    bound : array of int
        α = C_i.
    ignored : array of int
        Weight 0.
    exact : bool
        Whether these are proven to be the classes of an optimum; otherwise they are estimates. The proof is made when
        this is first read.
    """

    zero: Index
    free: Index
    bound: Index
    ignored: Index
    exact: _DecidedWhenRead = _DecidedWhenRead()


@dataclass(frozen=True, eq=False)
class Position(Stored):
    """Row numbers by y·f.

    Attributes
    ----------
    outside : array of int
        Above 1.
    on_margin : array of int
        Equal to 1, within rounding.
    inside : array of int
        From 0 to 1.
    misclassified : array of int
        Below 0.
    """

    outside: Index
    on_margin: Index
    inside: Index
    misclassified: Index


@dataclass(frozen=True)
class Certificate(Stored):
    """dual ≤ optimum ≤ primal, rounding included. For a kernel that is not convex the bounds are infinite.

    Attributes
    ----------
    primal : float
        The upper bound, from the model as it is stored.
    dual : float
        The lower bound, from feasible multipliers.
    gap : float
        Their difference, relative to the size of `primal`.
    w_error : float
        A bound on ‖w − w*‖ / ‖w‖.
    kkt : mapping of str to float
        The scaled residuals of stationarity, feasibility and complementarity, by name.
    defect : float
        Above 0 for a kernel matrix that rounding may have left indefinite. Adding that much to its diagonal makes it
        semidefinite, and the bounds allow for it.
    """

    primal: float
    dual: float
    gap: float
    w_error: float
    kkt: Mapping[str, float]
    defect: float = 0.0


@dataclass(frozen=True)
class Run(Stored):
    """What the backend did.

    Attributes
    ----------
    backend : str
        Its name.
    form : str
        "primal" or "dual"; "problem" if a time limit came before any solver.
    claim : str
        The solver's own verdict.
    iterations : int or None
        The solver's own count, over all the calls of it.
    seconds : mapping of str to float
        For "build", "solve" and "postprocess".
    certificate : Certificate
        That of its own point, before polishing.
    trace : tuple of TracePoint
        Empty unless the solve had `trace=True`.
    method : str
        For `native`, those of its methods that ran. Otherwise empty.
    """

    backend: str
    form: str
    claim: str
    iterations: int | None
    seconds: Mapping[str, float]
    certificate: Certificate
    trace: tuple[TracePoint, ...] = ()
    method: str = ""


@dataclass(frozen=True, eq=False)
class Details(Stored):
    """What svmqp itself needs of a solution, and users do not."""

    title: str
    coef: Vector  # of every stated term, to start another solve from
    n_rows: int
    C: float  # by which that start is scaled
    polished: bool  # the optimality conditions hold to rounding
    degenerate: bool  # w = 0, so that there is no margin to scale f by
    is_by_row: bool = True  # whether α_i is that of training row i
    lineage: Any = None  # of a problem from `add_rows` or `drop_rows`
    last_product: Any = None
    has_square: bool = True  # whether the objective has ½‖w‖², by which a gap bounds the error of w
    has_all_classes: bool = False  # whether it is that of a `MulticlassMargin`
    faults: tuple[str, ...] = ()  # the conditions that an answer from elsewhere breaks

    def _state(self) -> dict[str, Any]:
        return vars(self) | {"last_product": None}


@dataclass(frozen=True, eq=False, repr=False)
class Solution(Stored):
    """An answer and our verdict on it. Arrays are in the caller's row order.

    For `RegularizedRisk` and `Ranking`, `alpha`, `beta`, `slack`, `support` and `partition` are about the terms of the
    loss, and not about the rows.

    For a `MulticlassMargin`, `alpha`, `dual_coef` and `decision_values` have a column for each class, and `w` a row.
    α is 0 at a row's own class. Crammer and Singer's `partition` and `beta` are about each row's Σα. Weston and
    Watkins's `beta` has the shape of `alpha`, and their `partition` numbers the entries of `alpha.ravel()`.

    Attributes
    ----------
    status : Status
        `optimal` if the gap is at most `tol`, whatever the solver claimed.
    objective : float
        That of the primal, at the model.
    certificate : Certificate
        Bounds on the optimum, and their gap.
    run : Run
        What the backend did.
    model : Model
        f with only the support rows, to pickle or save.
    w : array of shape (d,) or None
        The normal of the hyperplane, for a linear kernel.
    b : float
        The intercept.
    b_interval : Interval
        Every b that is best for this w.
    alpha : array of shape (n,)
        The multipliers, α ≥ 0.
    beta : array of shape (n,)
        C_i − α, the multipliers of ξ ≥ 0. They are 0 for the squared hinge.
    slack : array of shape (n,)
        ξ.
    dual_coef : array of shape (n,)
        The signed coefficients: f = K·dual_coef + b, plus any term of `model.diagonal`. The L1 penalty, and
        constraints on w or at other points, add terms that only `model` has.
    decision_values : array of shape (n,)
        f of the training rows.
    support : array of int
        The rows with α > 0.
    partition : Partition
        The rows by their α.
    classes : array of shape (2,) or None
        The labels, of which the second is positive. None for a regression.
    margin : float or None
        For a classifier, 2 / ‖w‖.
    position : Position or None
        For a classifier, the rows by y·f.
    rho : float or None
        The level of the margin, for `NuMargin` and `OneClass`.
    epsilon : float or None
        For a regression, half the width of the tube.
    multipliers : tuple of array
        For each of the problem's constraints, one for each of its rows: positive where the lower bound binds, and
        negative where the upper one does. It is the rate at which the optimum rises with that bound.
    pairs : array of shape (m, 2) or None
        For `Ranking`, the rows (i, j) with y_i > y_j that `alpha` is about. If there are too many to list, these are
        the pairs near the margin; the others have α = C if f_i − f_j < 1, and α = 0 if not.
    """

    status: Status
    objective: float
    certificate: Certificate
    run: Run
    model: Model
    alpha: Vector
    beta: Vector
    slack: Vector
    dual_coef: Vector
    decision_values: Vector
    b_interval: Interval
    partition: Partition
    margin: float | None
    position: Position | None
    rho: float | None
    epsilon: float | None
    multipliers: tuple[Vector, ...] = field(default=(), kw_only=True)
    pairs: Array | None = field(default=None, kw_only=True)
    _details: Details = field(kw_only=True)
    _is_unique: Any = field(kw_only=True)  # the answer, or the `TightRows` that find it

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            """A field that is not there yet is read from the record."""
            if name not in self.__dataclass_fields__:
                raise AttributeError(f"'Solution' object has no attribute {name!r}")
            if "_reader" not in vars(self):
                raise AttributeError(
                    f"This solution has no {name.strip('_')}. It is from the pickle of a linear estimator, which holds "
                    "nothing by training row: only the model, status, objective and certificate. Fit it again."
                )
            vars(self).update(self._reader.fields(name) | vars(self))
            return vars(self)[name]

    def _state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__ if hasattr(self, name)}

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.__dataclass_fields__.keys() - vars(self).keys()]

    @property
    def w(self) -> Vector | None:
        return self.model.w

    @property
    def b(self) -> float:
        return self.model.b

    @property
    def classes(self) -> Array | None:
        return self.model.classes

    @property
    def support(self) -> Index:
        return (self.alpha.reshape(len(self.alpha), -1).max(axis=1) > 0).nonzero()[0]

    def decision_function(self, X: Any) -> Vector:
        """f for each row.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (m, d)
            The rows; named columns are matched by name. For a precomputed kernel, their values against every training
            row.

        Returns
        -------
        array of shape (m,)

        Raises
        ------
        InvalidProblemError
            If X is not finite numbers in the model's columns.
        """
        return self.model.decision_function(X)

    def predict(self, X: Any) -> Array:
        """The second class where f > 0 and the first elsewhere; f itself for a regression.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (m, d)
            The rows; named columns are matched by name. For a precomputed kernel, their values against every training
            row.

        Returns
        -------
        array of shape (m,)

        Raises
        ------
        InvalidProblemError
            If X is not finite numbers in the model's columns.
        """
        return self.model.predict(X)

    def alpha_is_unique(self) -> bool:
        """Whether no other α gives the same w and objective.

        Returns
        -------
        bool

        Raises
        ------
        UnsupportedError
            If so many rows are on the margin that the test would pass the memory budget.
        """
        return bool(self._is_unique() if callable(self._is_unique) else self._is_unique)

    def to_frame(self) -> "pandas.DataFrame":
        """A table with a row for each training row, or for each term where `alpha` is about terms.

        Returns
        -------
        pandas.DataFrame
            `alpha`, `beta`, `slack`, `decision_value` and `kind`: "zero", "free", "bound" or "ignored". A hard
            margin has no `beta`. Two classes add
            `position`, a name in `Position`. A ranking adds each pair's `above` and `below`, and its `decision_value`
            is their difference. Terms that are not one for each row, in order, have no `decision_value`.
            Nor has a `MulticlassMargin`: it has each row's Σα, or for Weston and Watkins each term's `row` and `class`.
        """
        from svmqp.results.frames import frame_of

        return frame_of(self)

    def summary(self) -> str:
        """A report to read: the verdict, the solver, the bounds, the model and the times.

        Up to 20 training rows are listed, each with its α, its class, y·f and its slack.

        Returns
        -------
        str
        """
        lines = [f"  {name:<10} {text}" for name, text in report(self, is_plainly_unique(self))]
        if rows := listed_rows(self):
            widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)]
            lines += ["", *("".join(map(str.rjust, row, widths)) for row in rows)]
        return "\n".join([self._title, *lines])

    def __repr__(self) -> str:
        more = f", {len(self.support)} support vectors, by {self.run.backend}" if hasattr(self, "run") else ""
        return f"<Solution {self.status}: objective {self.objective:.10g}, gap {self.certificate.gap:.1e}{more}>"

    @property
    def _title(self) -> str:
        return self._details.title if hasattr(self, "run") else "A linear estimator's solution, from a pickle"

    def _repr_html_(self) -> str:
        left = 'style="text-align:left"'
        rows = "".join(
            f"<tr><th {left}>{name}</th><td {left}>{html.escape(text)}</td></tr>"
            for name, text in report(self, is_plainly_unique(self))
        )
        page = f"<table><caption {left}>{html.escape(self._title)}</caption>{rows}</table>"
        if listed := listed_rows(self):
            heading = "".join(f"<th>{name}</th>" for name in listed[0]).replace("alpha", "α").replace("*", "·")
            body = "".join(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in listed[1:])
            page += f"<table><tr>{heading}</tr>{body}</table>"
        return page


del Solution.multipliers, Solution.pairs  # or their defaults would hide them from `__getattr__`


class FieldReader(Protocol):
    def fields(self, name: str) -> dict[str, Any]:
        """That field of a `Solution`, and any others that come with it."""


def read_when_asked(reader: FieldReader) -> Solution:
    solution = object.__new__(Solution)
    vars(solution)["_reader"] = reader
    return solution


def with_only(**fields: Any) -> Solution:
    solution = object.__new__(Solution)
    vars(solution).update(fields)
    return solution


def details(solution: Solution) -> Details:
    return solution._details


def is_plainly_unique(solution: Solution) -> bool | None:
    """Whether α is unique. None unless the point is polished, and the answer is cheap."""
    if not hasattr(solution, "run") or not solution._details.polished or solution.status != Status.OPTIMAL:
        return None
    try:
        return solution._is_unique.if_cheap() if callable(solution._is_unique) else solution._is_unique
    except UnsupportedError:
        return None
