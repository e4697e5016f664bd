"""A problem of any kind as plain values, which the strategies, the invariances and the shrinker can edit."""

import inspect
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmqp.arrays import Array, Data, Index, Vector, dense
from svmqp.kernels import Kernel
from svmqp.problems import EpsilonRegression, HardMargin, NuMargin, NuRegression, OneClass, Problem, SoftMargin

CLASSES: dict[str, type[Problem]] = {
    "hard_margin": HardMargin,
    "soft_margin": SoftMargin,
    "squared_hinge": SoftMargin,
    "nu_margin": NuMargin,
    "epsilon_regression": EpsilonRegression,
    "nu_regression": NuRegression,
    "one_class": OneClass,
}
KINDS = tuple(CLASSES)


@dataclass(frozen=True, eq=False)
class ProblemSpec:
    """y is ±1 for a classifier. A kind ignores the settings that it does not have."""

    kind: str
    X: Data
    y: Vector
    kernel: Kernel
    weights: Vector
    intercept: bool = True
    C: float = 1.0
    nu: float = 0.5
    epsilon: float = 0.0

    @classmethod
    def of(cls, problem: Problem) -> "ProblemSpec":
        settings = {name: getattr(problem, name) for name in ("C", "nu", "epsilon") if hasattr(problem, name)}
        kind = next(kind for kind in KINDS if isinstance(problem, CLASSES[kind]))
        if getattr(problem, "loss", None) == "squared_hinge":
            kind = "squared_hinge"
        if settings.get("C") == math.inf:
            kind = "hard_margin"
        y = np.ones(len(problem.weights)) if kind == "one_class" else getattr(problem, "signs", problem.y)
        return cls(kind, problem.X, y, problem.kernel, problem.weights, problem.intercept, **settings)

    @property
    def is_regression(self) -> bool:
        return self.kind.endswith("regression")

    def but(self, **changes: Any) -> "ProblemSpec":
        return replace(self, **changes)

    def take(self, rows: Index) -> "ProblemSpec":
        X = self.kernel._take(self.X, rows, rows)
        return self.but(X=X, y=self.y[rows], weights=self.weights[rows])

    def with_row(self, x: Vector, y: float, weight: float) -> "ProblemSpec":
        return self.but(X=np.vstack([self.X, x]), y=np.r_[self.y, y], weights=np.r_[self.weights, weight])

    def feasible(self) -> "ProblemSpec":
        """With a ν-margin's ν cut down to twice the share of the smaller class."""
        if self.kind != "nu_margin":
            return self
        smaller = min(self.weights[self.y > 0].sum(), self.weights[self.y < 0].sum())
        return self.but(nu=min(self.nu, float(2 * smaller / self.weights.sum())))

    def call(self) -> tuple[type[Problem], list[Array], dict[str, Any]]:
        """The class, its data and its keywords, less those that would only repeat a default."""
        weighted = self.kind == "hard_margin" and not self.weights.all()
        maker = SoftMargin if weighted else CLASSES[self.kind]
        keywords: dict[str, Any] = {"C": math.inf if weighted else self.C, "nu": self.nu, "epsilon": self.epsilon}
        if self.kind == "squared_hinge":
            keywords["loss"] = "squared_hinge"
        if not self.kernel._is_linear:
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
        return f"{maker.__name__}({', '.join(arguments)})"
