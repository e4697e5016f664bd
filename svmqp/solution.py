"""What a solve returns."""

import html
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from svmqp.arrays import Array, Index, Vector
from svmqp.errors import UnsupportedError
from svmqp.models.model import Model
from svmqp.packing import Packs
from svmqp.status import Status

if TYPE_CHECKING:
    import pandas


class Interval(NamedTuple):
    """A closed interval.

    Attributes
    ----------
    low, high : float
        Its ends, which may be infinite.
    """

    low: float
    high: float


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
class Partition(Packs):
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
class Position(Packs):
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
class Certificate:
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
class Run:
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
    """

    backend: str
    form: str
    claim: str
    iterations: int | None
    seconds: Mapping[str, float]
    certificate: Certificate
    trace: tuple[TracePoint, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Solution(Packs):
    """An answer and our verdict on it. Arrays are in the caller's row order.

    For `RegularizedRisk` and `Ranking`, `alpha`, `beta`, `slack`, `support` and `partition` are about the terms of the
    loss, and not about the rows.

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
    _title: str = field(kw_only=True)
    _is_unique: Callable[[], bool] = field(kw_only=True)
    _coefficients: Vector = field(kw_only=True)  # s_j a_j of every dual variable, to start another solve from
    _degenerate: bool = field(kw_only=True)  # w = 0, so that there is no margin to scale f by
    _largest: float = field(kw_only=True)  # C, for scaling that start
    _polished: bool = field(default=False, kw_only=True)  # the optimality conditions hold to rounding
    _tight: Index | None = field(default=None, kw_only=True)  # the rows that the proofs of its classes hold
    _lineage: Any = field(default=None, kw_only=True)  # of a problem from `add_rows` or `drop_rows`
    _is_by_row: bool = field(default=True, kw_only=True)  # whether α_i is that of training row i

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
        return (self.alpha > 0).nonzero()[0]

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
        return self._is_unique()

    def _is_plainly_unique(self) -> bool | None:
        """None unless the point is polished, and the answer is cheap."""
        if not self._polished or self.status != Status.OPTIMAL:
            return None
        try:
            return getattr(self._is_unique, "if_cheap", self._is_unique)()
        except UnsupportedError:
            return None

    def to_frame(self) -> "pandas.DataFrame":
        """A table with a row for each training row, or for each term where `alpha` is about terms.

        Returns
        -------
        pandas.DataFrame
            `alpha`, `beta`, `slack`, `decision_value` and `kind`: "zero", "free", "bound" or "ignored". Two classes add
            `position`, a name in `Position`. A ranking adds each pair's `above` and `below`, and its `decision_value`
            is their difference. Terms that are not one for each row, in order, have no `decision_value`.
        """
        import pandas

        columns = {"alpha": self.alpha, "beta": self.beta, "slack": self.slack}
        if self.pairs is not None:
            above, below = self.pairs.T
            differences = self.decision_values[above] - self.decision_values[below]
            columns = {"above": above, "below": below, **columns, "decision_value": differences}
        elif self._is_by_row and len(self.alpha) == len(self.decision_values):
            columns["decision_value"] = self.decision_values
        frame = pandas.DataFrame(columns).assign(kind="")
        for name in ("zero", "free", "bound", "ignored"):
            frame.loc[getattr(self.partition, name), "kind"] = name
        if self.position is not None:
            frame["position"] = ""
            for name, rows in vars(self.position).items():
                frame.loc[rows, "position"] = name
        return frame

    def summary(self) -> str:
        """A report to read: the verdict, the solver, the bounds, the model and the times.

        Returns
        -------
        str
        """
        return "\n".join([self._title, *(f"  {name:<10} {text}" for name, text in self._report())])

    def __repr__(self) -> str:
        return (
            f"<Solution {self.status}: objective {self.objective:.10g}, gap {self.certificate.gap:.1e}, "
            f"{len(self.support)} support vectors, by {self.run.backend}>"
        )

    def _repr_html_(self) -> str:
        left = 'style="text-align:left"'
        rows = "".join(
            f"<tr><th {left}>{name}</th><td {left}>{html.escape(text)}</td></tr>" for name, text in self._report()
        )
        return f"<table><caption {left}>{html.escape(self._title)}</caption>{rows}</table>"

    def _report(self) -> list[tuple[str, str]]:
        certificate, run, parts, (low, high) = self.certificate, self.run, self.partition, self.b_interval
        steps = "" if run.iterations is None else f" after {run.iterations} iterations"
        gaps = f"gap {certificate.gap:.1e} ({run.certificate.gap:.1e} at the solver's own point)"
        others = "" if math.isclose(low, high, abs_tol=1e-9) else f", any in [{low:.8g}, {high:.8g}]"
        lines = [
            ("status", f"{self.status}, {gaps}"),
            ("solver", f"{run.backend} on the {run.form}, which claimed {run.claim!r}{steps}"),
            ("objective", f"{self.objective:.10g}, optimum in [{certificate.dual:.12g}, {certificate.primal:.12g}]"),
            ("b", f"{self.b:.8g}{others}"),
        ]
        if self.w is not None:
            lines.append(("w", " ".join(f"{value:.6g}" for value in self.w[:8]) + (" …" if len(self.w) > 8 else "")))
        levels = {"margin": self.margin, "rho": self.rho, "epsilon": self.epsilon}
        lines += [(name, f"{value:.6g}") for name, value in levels.items() if value is not None]
        counts = f"{len(parts.zero)} zero, {len(parts.free)} free, {len(parts.bound)} bound"
        counts += f", {len(parts.ignored)} ignored" if len(parts.ignored) else ""
        lines.append(("alpha", f"{counts} ({'exact' if parts.exact else 'estimated, not proven'})"))
        if self._is_plainly_unique() is False:
            lines.append(("", "alpha is not unique: other optima have the same w, and may have other counts"))
        if self.position is not None:
            places = (f"{len(rows)} {name.replace('_', ' ')}" for name, rows in vars(self.position).items())
            lines.append(("rows", ", ".join(places)))
        if certificate.defect:
            allowed = f"semidefinite only to rounding: the bounds allow for an eigenvalue of {-certificate.defect:.1e}"
            lines.append(("kernel", allowed))
        worst = max(certificate.kkt, key=certificate.kkt.__getitem__)
        lines.append(("KKT", f"largest residual {certificate.kkt[worst]:.1e} ({worst})"))
        lines.append(("seconds", ", ".join(f"{phase} {seconds:.3g}" for phase, seconds in run.seconds.items())))
        return lines
