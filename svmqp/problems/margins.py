"""The terms of the two kinds of margin. One problem and all the pairs of classes of a fit are stated from these."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from svmqp.arrays import Array, Index, PerDual, Vector
from svmqp.dual.problem import DualProblem
from svmqp.dual.statement import Description, Interpretation
from svmqp.errors import InvalidProblemError
from svmqp.kernels import Kernel
from svmqp.validation import as_number

LOSSES = ("hinge", "squared_hinge")


@dataclass(frozen=True)
class SoftTerms:
    """Each row pays C times its weight for its slack, or for the square of that."""

    C: float = 1.0
    loss: str = "hinge"
    intercept: bool = True
    name: ClassVar[str] = "SoftMargin"
    kind: ClassVar[str] = "c-svc"

    def __post_init__(self) -> None:
        if self.loss not in LOSSES:
            raise InvalidProblemError(f"loss must be one of {', '.join(LOSSES)}, not {self.loss!r}.")
        if not isinstance(self.intercept, bool | np.bool_):
            raise InvalidProblemError(f"intercept must be True or False, not {self.intercept!r}.")
        object.__setattr__(self, "C", as_number(self.C, "C", most=math.inf))

    def terms(self, signs: Vector, weights: Vector, totals: Any = (), rows: Index | None = None) -> DualProblem:
        used = weights > 0
        penalties = self.C * np.where(used, weights, 1.0)
        caps, ridge = (penalties, 0.0) if self.loss == "hinge" else (np.inf, 0.5 / penalties)
        return _by_row(signs, -signs, np.where(used, caps, 0.0), ridge, 0 if self.intercept else -1, totals, rows)

    def totals(self, negative: PerDual, positive: PerDual) -> Array:
        """From the weight of each class."""
        return np.zeros((*np.shape(negative), int(self.intercept)))

    def meaning(self, intercepts: Array, signs: Vector | None = None) -> Interpretation:
        return Interpretation(signs=signs)


@dataclass(frozen=True)
class NuTerms:
    """The margin ρ is a variable, so each class has an intercept of its own."""

    nu: float = 0.5
    name: ClassVar[str] = "NuMargin"
    kind: ClassVar[str] = "nu-svc"
    intercept: ClassVar[bool] = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "nu", as_number(self.nu, "nu", most=1))

    def terms(self, signs: Vector, weights: Vector, totals: Any = (), rows: Index | None = None) -> DualProblem:
        return _by_row(signs, 0.0, weights, 0.0, (signs < 0).astype(np.intp), totals, rows)

    def totals(self, negative: PerDual, positive: PerDual) -> Array:
        """From weights that are correctly rounded. Each total has then rounded 3 times, as the certificate allows."""
        half = np.minimum(self.nu * (negative + positive) / 2, np.minimum(negative, positive))
        return np.stack([half, -half], axis=-1)

    def meaning(self, intercepts: Array, signs: Vector | None = None) -> Interpretation:
        rho: PerDual = (intercepts[..., 1] - intercepts[..., 0]) / 2
        scale: PerDual = np.where(rho > 0, rho, 1.0)[()]
        return Interpretation(margin_scale=scale, rho=rho, signs=signs)


MarginTerms = SoftTerms | NuTerms


def descriptions(margin: MarginTerms, kernel: Kernel, width: int) -> tuple[Description, Description]:
    """As a problem with this margin describes itself: without weights, and with them."""
    settings = {name: value for name, value in vars(margin).items() if name != "intercept"}

    def described(is_weighted: bool) -> Description:
        remarks = [f"{name}={value!r}" for name, value in (settings | {"kernel": kernel}).items()]
        remarks += ["weighted"] * is_weighted + ["intercept=False"] * (not margin.intercept)
        recorded = settings | {"intercept": bool(margin.intercept), "weighted": is_weighted}
        return Description(
            margin.name, tuple(remarks), kernel, (0, width), margin.kind, recorded, settings.get("C", math.inf)
        )

    return described(False), described(True)


def _by_row(
    signs: Vector, linear: Any, caps: Vector, ridge: Any, group: Any, totals: Any, rows: Index | None
) -> DualProblem:
    """A term for each row, with c = y·α and 0 ≤ α ≤ cap."""
    low, high = np.where(signs > 0, 0.0, -caps), np.where(signs > 0, caps, 0.0)
    return DualProblem(
        np.arange(len(signs)) if rows is None else rows, linear, low, high, ridge, group, totals, slack_signs=signs
    )
