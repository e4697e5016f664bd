"""A problem of any kind as plain values, which the strategies, the invariances and the shrinker can edit."""

import inspect
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmqp.arrays import Array, Data, Index, Vector, dense
from svmqp.errors import UnsupportedError
from svmqp.kernels import Kernel
from svmqp.problems import HardMargin, MulticlassMargin, Problem, Ranking, RegularizedRisk
from svmqp.problems.constraints import PENALTIES
from svmqp.problems.multiclass import KINDS as MULTICLASS
from svmqp.problems.registry import PROBLEMS, REGRESSIONS

MARGINS = ("hard_margin", "soft_margin", "squared_hinge")  # the variants of c-svc
RESIDUALS = {"quantile_regression": "quantile", "huber_regression": "huber", "least_squares": "least-squares"}
SETTINGS = "C", "nu", "epsilon", "quantile", "delta", *PENALTIES
PROBLEM_NAMES = {
    **dict.fromkeys(MARGINS, "c-svc"),
    "nu_margin": "nu-svc",
    "epsilon_regression": "epsilon-svr",
    "nu_regression": "nu-svr",
    "one_class": "one-class",
}
KINDS = tuple(PROBLEM_NAMES)  # those that are drawn unless one is named
PROBLEM_NAMES |= RESIDUALS | MULTICLASS


@dataclass(frozen=True, eq=False)
class ProblemSpec:
    """y is ±1, or 0, 1, 2, … with all classes in one problem. A kind ignores the settings that it does not have."""

    kind: str
    X: Data
    y: Vector
    kernel: Kernel
    weights: Vector
    intercept: bool = True
    C: float = 1.0
    nu: float = 0.5
    epsilon: float = 0.0
    quantile: float = 0.5
    delta: float = 1.0
    l1: float = 0.0
    l2: float = 1.0

    @classmethod
    def of(cls, problem: Problem) -> "ProblemSpec":
        has_more = getattr(problem, "constraints", ()) or getattr(problem, "margins", None) is not None
        if has_more or isinstance(problem, Ranking | RegularizedRisk):
            raise UnsupportedError(
                f"svmqp.testing restates problems with one loss on each row, and not {problem!r}. Use svmqp.verify."
            )
        built_in = HardMargin if isinstance(problem, HardMargin) else PROBLEMS.get(str(problem.kind))
        given = type(problem)
        if built_in is None or (given.dual, given.interpret) != (built_in.dual, built_in.interpret):
            raise UnsupportedError(f"svmqp.testing knows the built-in problems, not {given.__name__}. Use certify.")
        settings = {name: getattr(problem, name) for name in SETTINGS if hasattr(problem, name)}
        if settings.get("C") == math.inf:
            kind = "hard_margin"
        elif problem.kind == "c-svc":
            kind = "squared_hinge" if getattr(problem, "loss", None) == "squared_hinge" else "soft_margin"
        else:
            kind = next(kind for kind, name in PROBLEM_NAMES.items() if name == problem.kind)
        y = np.ones(len(problem.weights)) if kind == "one_class" else getattr(problem, "signs", problem.y)
        if isinstance(problem, MulticlassMargin):
            y = problem._codes
        return cls(kind, problem.X, y, problem.kernel, problem.weights, problem.intercept, **settings)

    @property
    def is_regression(self) -> bool:
        return PROBLEM_NAMES[self.kind] in REGRESSIONS

    @property
    def is_multiclass(self) -> bool:
        return self.kind in MULTICLASS

    def replace(self, **changes: Any) -> "ProblemSpec":
        return replace(self, **changes)

    def take(self, rows: Index) -> "ProblemSpec":
        X = self.kernel.traits.take(self.X, rows, rows)
        return self.replace(X=X, y=self.y[rows], weights=self.weights[rows])

    def with_row(self, x: Vector, y: float, weight: float) -> "ProblemSpec":
        return self.replace(X=np.vstack([self.X, x]), y=np.r_[self.y, y], weights=np.r_[self.weights, weight])

    def feasible(self) -> "ProblemSpec":
        """With a ν-margin's ν cut down to twice the share of the smaller class."""
        if self.kind != "nu_margin":
            return self
        smaller = min(self.weights[self.y > 0].sum(), self.weights[self.y < 0].sum())
        return self.replace(nu=min(self.nu, float(2 * smaller / self.weights.sum())))

    def call(self) -> tuple[type[Problem], list[Array], dict[str, Any]]:
        """The class, its data and its keywords, less those that would only repeat a default."""
        hard = self.kind == "hard_margin"
        maker = (
            HardMargin
            if hard and self.weights.all() and not self.l1 and self.l2 == 1
            else PROBLEMS[PROBLEM_NAMES[self.kind]]
        )
        keywords: dict[str, Any] = {name: getattr(self, name) for name in SETTINGS} | {
            "C": math.inf if hard else self.C
        }
        keywords = {name: value for name, value in keywords.items() if value != PENALTIES.get(name)}
        if self.kind in ("squared_hinge", "weston_watkins"):
            keywords["loss"] = self.kind
        if not self.kernel.traits.is_linear:
            keywords["kernel"] = self.kernel
        if (self.weights != 1).any():
            keywords["weights"] = self.weights.tolist()
        if not self.intercept:
            keywords["intercept"] = False
        accepted = inspect.signature(maker).parameters
        data = [self.X, self.y] if "y" in accepted else [self.X]
        return maker, data, {name: value for name, value in keywords.items() if name in accepted}

    def build(self) -> Problem:
        maker, data, keywords = self.call()
        return maker(*data, **keywords)  # type: ignore[arg-type]

    def __str__(self) -> str:
        """Python that builds the problem."""
        maker, data, keywords = self.call()
        arguments = [str(dense(part).tolist()) for part in data] + [f"{k}={v!r}" for k, v in keywords.items()]
        return f"{maker.__name__}({', '.join(arguments)})".replace("C=inf", 'C=float("inf")')
