"""What all problems share: validated rows, and one description of their primal and dual."""

import copy
import inspect
from abc import ABC, abstractmethod
from dataclasses import FrozenInstanceError, dataclass
from functools import cache
from typing import Any, Self

import numpy as np

from svmqp.arrays import Array, Data, Index, Vector, frozen, squared_norms
from svmqp.engine.workspace import Workspace
from svmqp.errors import InvalidProblemError
from svmqp.kernels.base import INNER, Kernel
from svmqp.kernels.functions import as_kernel
from svmqp.validation import LARGEST, as_rows, as_weights, column_names


@dataclass(frozen=True)
class Terms:
    """A problem as one term for each dual variable a_j, with row x_j, sign s_j and group g_j.

        primal  min ½‖w‖² + Σ loss_j(s_j (w·φ(x_j) + ν_g) + q_j) + Σ total_g ν_g
        dual    min ½‖Σ a_j s_j φ(x_j)‖² + Σ (q_j a_j + ½ ridge_j a_j²),  0 ≤ a ≤ upper,  Σ_{j∈g} s_j a_j = total_g

    loss_j(t) is upper_j·max(0, −t), or max(0, −t)² / (2 ridge_j) with a ridge. b is the mean of the ν_g.
    A term with upper = 0 takes no part. `upper`, `ridge` and `totals` have been rounded 1, 2 and 3 times at most.
    """

    rows: Index
    signs: Vector
    upper: Vector
    totals: Vector  # one for each group; none without an intercept
    group: Index
    cost: float  # q_j = cost − s_j·target_j
    targets: Vector | float = 0.0
    ridge: Vector | float = 0.0

    @property
    def balanced(self) -> bool:
        """Whether Σ s_j a_j = 0, so that a shift of the features or the targets changes only b."""
        return len(self.totals) > 0 and self.totals.sum() == 0


@dataclass(frozen=True)
class Interpretation:
    """What the multipliers ν mean. The decision function is (w·φ + b) / unit."""

    margin_scale: float = 1.0
    rho: float | None = None
    epsilon: float | None = None


class Problem(ABC):
    """Frozen, validated data. It knows no solver."""

    X: Data
    y: Any = None
    kernel: Kernel
    weights: Vector
    intercept: bool
    feature_names: tuple[str, ...] | None
    classes: Array | None = None
    _kind: str  # its name in model files and on the command line
    _labelled: bool = False  # whether each row has a class, and so a position
    _margin_counts_as_inside: bool = False
    _workspace: Workspace

    def __init__(self, X: Any, kernel: Any, intercept: bool = True) -> None:
        rows, kernel = frozen(as_rows(X, copy=True)), as_kernel(kernel)
        if not rows.shape[0] or not rows.shape[1]:
            raise InvalidProblemError(f"X has no {'columns' if rows.shape[0] else 'rows'}: its shape is {rows.shape}.")
        if not isinstance(intercept, bool | np.bool_):
            raise InvalidProblemError(f"intercept must be True or False, not {intercept!r}.")
        _check_kernel_fits(kernel, rows)
        names = None if kernel._takes_gram else column_names(X)
        self._set(
            X=rows, kernel=kernel, intercept=bool(intercept), feature_names=names, _workspace=Workspace(kernel, rows)
        )
        _ = self._workspace.defect  # refuses a kernel that is plainly indefinite

    def replace(self, **changes: Any) -> Self:
        """A copy with other settings (C, nu, epsilon, loss, weights) that shares the rows and the kernel work."""
        settings = {name: getattr(self, name) for name in inspect.signature(self._configure).parameters}
        if unknown := sorted(set(changes) - set(settings)):
            raise InvalidProblemError(
                f"{type(self).__name__} has no setting {unknown[0]} to replace; it has {', '.join(settings) or 'none'}."
            )
        other = copy.copy(self)
        other._configure(**settings | changes)
        return other

    def _configure(self, *args: Any, **settings: Any) -> None:
        """Validate and store the settings that `replace` can change."""
        raise NotImplementedError

    @abstractmethod
    def _terms(self) -> Terms: ...

    def _tube_holds_all(self) -> bool:
        """Whether this is a regression whose optimum is exactly 0."""
        return False

    def _levels(self, intercepts: Vector) -> Interpretation:
        return Interpretation()

    def _unit_of(self, dual_coef: Vector) -> float | None:
        """The unit that a model's coefficients were divided by, if they show it."""
        return None

    def _record(self, levels: Interpretation) -> dict[str, Any]:
        """The settings that a model file keeps, from which the problem can be stated again on its training data."""
        settings = {name: getattr(self, name) for name in _settings_of(type(self))}
        if self._kind in ("c-svc", "epsilon-svr"):
            settings["intercept"] = self.intercept
        return settings | {"weighted": bool((self.weights != 1).any())}

    def _weigh(self, weights: Any) -> None:
        self._set(weights=as_weights(weights, self.X.shape[0]))

    def _set(self, **values: Any) -> None:
        self.__dict__.update(values)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._set(**{"_workspace" if name == "_space" else name: value for name, value in state.items()})

    def __setattr__(self, name: str, value: Any) -> None:
        raise FrozenInstanceError(f"A problem is frozen: cannot assign to {name!r}. Use replace().")

    def __repr__(self) -> str:
        shown = [f"{self.X.shape[0]} × {self.X.shape[1]}"]
        names = _settings_of(type(self))
        shown += [f"{name}={getattr(self, name)!r}" for name in (*names, "kernel")]
        shown += ["weighted"] * bool((self.weights != 1).any()) + ["intercept=False"] * (not self.intercept)
        return f"{type(self).__name__}({', '.join(shown)})"


@cache
def _settings_of(kind: type[Problem]) -> list[str]:
    return [name for name in inspect.signature(kind._configure).parameters if name not in ("self", "weights")]


def _check_kernel_fits(kernel: Kernel, X: Data) -> None:
    if kernel._takes_gram and X.shape[0] != X.shape[1]:
        raise InvalidProblemError(f"With a Precomputed kernel X must be the square Gram matrix, not {X.shape}.")
    pairing, gamma, degree, coef0 = kernel._formula
    if pairing == INNER and not kernel._is_linear:
        base = gamma * squared_norms(X) + abs(coef0)
        if base.max() > LARGEST ** (2 / degree):
            raise InvalidProblemError(
                f"The polynomial kernel overflows at row {base.argmax()}. Scale X or lower gamma."
            )
