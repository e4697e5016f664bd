"""What a solve returns."""

import html
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from svmqp.arrays import Array, Index, Vector
from svmqp.models.model import Model
from svmqp.status import Status


class Interval(NamedTuple):
    low: float
    high: float


class TracePoint(NamedTuple):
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
class Partition:
    """Row numbers by multiplier: α = 0, 0 < α < C_i, α = C_i, and weight 0.

    `exact` says that these are proven to be the classes of an optimum; otherwise they are estimates. The proof is made
    when `exact` is first read.
    """

    zero: Index
    free: Index
    bound: Index
    ignored: Index
    exact: _DecidedWhenRead = _DecidedWhenRead()


@dataclass(frozen=True, eq=False)
class Position:
    """Row numbers by y·f: above 1, equal to 1 within rounding, from 0 to 1, and below 0."""

    outside: Index
    on_margin: Index
    inside: Index
    misclassified: Index


@dataclass(frozen=True)
class Certificate:
    """dual ≤ optimum ≤ primal, rounding included. `w_error` bounds ‖w − w*‖ / ‖w‖; `kkt` holds scaled residuals.

    `defect` is above 0 for a kernel matrix that rounding may have left indefinite. Adding that much to its diagonal
    makes it semidefinite, and the bounds allow for it.
    """

    primal: float
    dual: float
    gap: float
    w_error: float
    kkt: Mapping[str, float]
    defect: float = 0.0


@dataclass(frozen=True)
class Run:
    """What the backend did, and the certificate of its point before polishing."""

    backend: str
    form: str
    claim: str
    iterations: int | None
    seconds: Mapping[str, float]
    certificate: Certificate
    trace: tuple[TracePoint, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """An answer and our verdict on it. Arrays are in the caller's row order."""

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
    margin: float | None  # these two are for classifiers
    position: Position | None
    rho: float | None  # for NuMargin and OneClass
    epsilon: float | None  # for regression
    _title: str = field(kw_only=True)
    _is_unique: Callable[[], bool] = field(kw_only=True)
    _coefficients: Vector = field(kw_only=True)  # s_j a_j of every dual variable, to start another solve from
    _degenerate: bool = field(kw_only=True)  # w = 0, so that there is no margin to scale f by
    _largest: float = field(kw_only=True)  # C, for scaling that start
    _polished: bool = field(default=False, kw_only=True)  # the optimality conditions hold to rounding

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
        return self.model.decision_function(X)

    def predict(self, X: Any) -> Array:
        return self.model.predict(X)

    def alpha_is_unique(self) -> bool:
        """Whether no other α gives the same w and objective."""
        return self._is_unique()

    def summary(self) -> str:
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
