"""The record of solving: plain arrays, for one dual or for many. Everything that a user sees is read from it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from svmqp._stored import Stored, stored_tuple
from svmqp.arrays import Array, Index, Vector
from svmqp.caching import cached_property
from svmqp.dual.problem import DualProblem
from svmqp.dual.statement import Description, Interpretation, Statements
from svmqp.results.solution import Certificate, Run, TracePoint
from svmqp.status import Status

KKT = (
    "stationarity_w",
    "stationarity_b",
    "stationarity_slack",
    "primal_feasibility",
    "dual_feasibility",
    "complementarity_margin",
    "complementarity_slack",
)
AT_LOW, AT_HIGH, TIGHT = 1, 2, 4  # a term's flags: the bound that it is taken to be on, and a residual of about 0

NUMBERS = np.dtype(
    [
        *((name, float) for name in ("objective", "primal", "dual", "gap", "w_error", "defect")),
        ("kkt", float, len(KKT)),
        ("square", float),  # ‖w‖²
        ("b", float),
        ("offset", float),  # of the plane, for explicit features
        ("b_interval", float, 2),
        ("scale", float),  # the `margin_scale`. Everything else here is in the dual's own unit.
        ("rho", float),  # NaN where there is none
        ("tolerance", float),  # the largest residual that counts as 0
        ("room", float),  # how far w can move before a term that is not tight could change class; NaN for no proof
        ("iterations", np.int64),  # −1 if the solver does not say
        ("polished", bool),  # the optimality conditions hold to rounding
        ("degenerate", bool),  # the model is w = 0
    ]
)


BY_DUAL, BY_TERM = ("status", "numbers", "intercepts"), ("coef", "flags", "values", "dual_coef")


@stored_tuple
class Proofs(NamedTuple):
    """Whether the classes of α are exact, and whether α is unique: each the answer, or a function that finds it."""

    exact: Any
    is_unique: Any


@dataclass(frozen=True, eq=False)
class Origin(Stored):
    """What found the answers. `own` is the certificate of its point, if polishing then moved that."""

    backend: str
    form: str
    claim: str
    seconds: Mapping[str, float]
    method: str = ""
    own: Certificate | None = None
    trace: tuple[TracePoint, ...] = ()


@dataclass(frozen=True, eq=False)
class Stated(Stored):
    """One problem. `rows` are those that it has of a fit's training rows, if not all."""

    dual: DualProblem
    description: Description
    meaning: Interpretation
    rows: Index | None = None
    on_diagonal: Vector | None = None  # what `meaning.diagonal` adds to f of each row


@dataclass(frozen=True, eq=False)
class Answers(Stored):
    """`status`, `numbers`, `intercepts` and `w` have an entry for each dual. The arrays between hold one after another.

    One dual has a `values` for each row of its workspace, and a `dual_coef` for each point there. Many have one of each
    for each term.
    """

    stated: Stated | Statements
    origin: Origin
    status: Array
    numbers: Array
    intercepts: Array  # about the presolved origin
    coef: Vector  # of each stated term
    flags: Array
    values: Vector  # f
    dual_coef: Vector  # of the model
    w: Array | None = None  # for explicit features: about the `centre`, and on these `columns` if not on all
    centre: Vector | None = None
    columns: Index | None = None
    rest: Vector | None = None  # the part of w that the L1 penalty and constraints on w add; without ½‖w‖², all of it
    centred: bool = False
    target_offset: float = 0.0
    proofs: Proofs | None = None  # of one dual whose rows cannot be kept, made while they were at hand
    last_product: Any = None

    def _state(self) -> dict[str, Any]:
        is_same = self.dual_coef is self.coef or np.array_equal(self.dual_coef, self.coef)
        return vars(self) | {"last_product": None, "dual_coef": None if is_same else self.dual_coef}

    def _restore(self, state: dict[str, Any]) -> None:
        vars(self).update(state, dual_coef=state["coef"] if state["dual_coef"] is None else state["dual_coef"])

    def __len__(self) -> int:
        return len(self.status)

    @cached_property
    def starts(self) -> Index:
        """Of each dual's terms."""
        return (
            np.array([0, len(self.coef)])
            if isinstance(self.stated, Stated)
            else np.append(0, np.cumsum(self.stated.sizes))
        )

    @property
    def in_model(self) -> Vector:
        """`dual_coef`, unless w is no sum of rows."""
        is_sum = not isinstance(self.stated, Stated) or self.stated.dual.has_square
        return self.dual_coef if is_sum else np.zeros(len(self.dual_coef))

    def one(self, k: int) -> "Answers":
        """Dual k, as it would be if it had been solved alone."""
        if isinstance(self.stated, Stated):
            return self
        (dual, description, rows, order), own = self.stated.one(k), slice(k, k + 1)
        scale, rho = self.numbers[["scale", "rho"]][k].tolist()
        meaning = Interpretation(scale, rho=None if math.isnan(rho) else rho, signs=dual.slack_signs)
        by_dual = {name: getattr(self, name)[own] for name in BY_DUAL}
        by_term = {name: getattr(self, name)[self.starts[k] + order] for name in BY_TERM}
        w = None if self.w is None else self.w[own]
        return replace(self, stated=Stated(dual, description, meaning, rows), w=w, **by_dual, **by_term)

    def some(self, chosen: Array) -> "Answers":
        """The duals that a mask chooses."""
        if isinstance(self.stated, Stated):
            return self
        terms, w = np.repeat(chosen, self.stated.sizes), None if self.w is None else self.w[chosen]
        by_dual = {name: getattr(self, name)[chosen] for name in BY_DUAL}
        by_term = {name: getattr(self, name)[terms] for name in BY_TERM}
        return replace(self, stated=self.stated[chosen], w=w, **by_dual, **by_term)

    def certificate(self, k: int) -> Certificate:
        record = self.numbers[k]
        primal, dual, gap, w_error = (float(record[name]) for name in ("primal", "dual", "gap", "w_error"))
        kkt = dict(zip(KKT, record["kkt"].tolist(), strict=True))
        return Certificate(primal, dual, gap, w_error, kkt, float(record["defect"]))

    def run(self, k: int) -> Run:
        origin, count = self.origin, int(self.numbers["iterations"][k])
        names, own = (origin.backend, origin.form, origin.claim), origin.own or self.certificate(k)
        return Run(*names, None if count < 0 else count, dict(origin.seconds), own, origin.trace, origin.method)

    def changed(self, status: Status, **numbers: Any) -> "Answers":
        """Of one dual."""
        other = replace(self, status=np.array([status], object), numbers=self.numbers.copy())
        for name, value in numbers.items():
            other.numbers[name] = value
        return other


NOT_STARTED = Origin("no solver", "problem", "time_limit", {"build": 0.0, "solve": 0.0, "postprocess": 0.0})


def no_numbers() -> Array:
    """Of one dual that was not solved."""
    numbers = np.zeros(1, NUMBERS)
    for name in ("objective", "primal", "gap", "w_error", "kkt"):
        numbers[name] = math.inf
    numbers["dual"], numbers["scale"], numbers["rho"], numbers["room"] = -math.inf, 1.0, math.nan, math.nan
    return numbers


def unsolved(stated: Statements) -> Answers:
    """For duals that a time limit left no turn for: f = 0, with no bounds. Their arrays take no memory."""
    count, about, zeros = len(stated), stated.descriptions[0], np.broadcast_to(0.0, int(stated.sizes.sum()))
    centre = np.broadcast_to(0.0, about.shape[1]) if about.kernel.traits.is_linear else None
    return Answers(
        stated=stated,
        origin=NOT_STARTED,
        status=np.broadcast_to(np.array(Status.TIME_LIMIT, object), count),
        numbers=np.broadcast_to(no_numbers(), count),
        intercepts=np.broadcast_to(0.0, stated.totals.shape),
        coef=zeros,
        flags=np.broadcast_to(np.int8(0), len(zeros)),
        values=zeros,
        dual_coef=zeros,
        w=None if centre is None else np.broadcast_to(0.0, (count, len(centre))),
        centre=centre,
        centred=stated.totals.shape[1] > 0,
        proofs=Proofs(False, False),
    )
