"""Any convex piecewise linear-quadratic loss."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmqp._stored import Stored
from svmqp.arrays import Array, Data
from svmqp.dual.presolve import require_valid
from svmqp.dual.problem import DualProblem
from svmqp.errors import InvalidProblemError
from svmqp.problems.base import Interpretation
from svmqp.problems.classification import LINEAR
from svmqp.problems.constraints import Constrained
from svmqp.problems.terms import TermBuilder, can_gain, zero_floor
from svmqp.validation import as_matrix, as_numbers, as_range


@dataclass(frozen=True, eq=False, init=False)
class Loss(Stored):
    """m terms on t = A·f(X). Term j costs the largest a·(target_j − t_j) − ½·ridge_j·a² over low_j ≤ a ≤ high_j.

    So `high` is the price of a unit by which t is below its target, and −`low` that of a unit above. An infinite price
    makes a constraint, and a ridge makes the loss quadratic near the target. a is the term's dual variable.

    Parameters
    ----------
    target : float or array of shape (m,)
        Finite.
    low, high : float or array of shape (m,)
        With low ≤ high. `low` may be −∞, and `high` ∞.
    ridge : float or array of shape (m,), default 0.0
        Not negative.
    of : array or sparse matrix of shape (m, n), optional
        A, by default the identity. A row whose sum is 0, to rounding, does not touch b.

    Raises
    ------
    InvalidProblemError
        If the shapes do not match, a value is NaN, low > high, or a ridge is negative.

    Examples
    --------
    The hinge loss with C = 2, for the labels y = ±1:

    >>> y = np.array([1, -1, 1])
    >>> hinge = Loss(1, low=0, high=2, of=np.diag(y))
    """

    target: Array
    low: Array
    high: Array
    ridge: Array
    of: Data | None

    def __init__(self, target: Any, *, low: Any, high: Any, ridge: Any = 0.0, of: Any = None) -> None:
        A = None if of is None else as_matrix(of, "of")
        given = {"target": target, "low": low, "high": high, "ridge": ridge}
        arrays = {name: as_numbers(value, name, finite=name in ("target", "ridge")) for name, value in given.items()}
        lengths = {name: len(values) for name, values in arrays.items() if values.ndim}
        lengths |= {} if A is None else {"of": A.shape[0]}
        if len(set(lengths.values())) > 1:
            found = ", ".join(f"{name} has {length}" for name, length in lengths.items())
            raise InvalidProblemError(f"The arguments of a Loss must have one length, but {found}.")
        as_range(arrays["low"], arrays["high"], ("low", "high"), next(iter(lengths.values()), 1))
        if (arrays["ridge"] < 0).any():
            raise InvalidProblemError(f"ridge must not be negative, but it has {arrays['ridge'].min():g}.")
        vars(self).update(arrays, of=A)


class RegularizedRisk(Constrained):
    """min ½·l2·‖w‖² + l1·‖w‖₁ + the sum of the terms of some losses, under constraints. It predicts f.

    A solution's `alpha`, `beta`, `slack` and `partition` are about those terms, in order, and not about the rows.

    Parameters
    ----------
    X : array, data frame or sparse matrix of shape (n, d)
        The training rows, or their Gram matrix for a `Precomputed` kernel.
    losses : Loss or list of Loss
        Several on the same rows add up to any convex piecewise linear-quadratic loss.
    kernel : Kernel or callable, default Linear()
        A callable maps two sets of rows to their matrix.
    intercept : bool, default True
        False fixes b = 0. So does a problem in which no term touches b.
    l1 : float, default 0.0
        The weight of ‖w‖₁, for the linear kernel.
    l2 : float, default 1.0
        The factor of ½‖w‖². 0 leaves it out, and needs `l1`.
    constraints : list, default ()
        Of `scipy.optimize.Bounds` and `LinearConstraint` on w, for the linear kernel, and of `ValueConstraint`.

    Raises
    ------
    InvalidProblemError
        If an argument is out of its range, the shapes do not match, or the objective has no minimum.
    """

    losses: tuple[Loss, ...]
    kind = "regularized-risk"

    def __init__(
        self,
        X: Any,
        losses: Any,
        *,
        kernel: Any = LINEAR,
        intercept: bool = True,
        l1: float = 0.0,
        l2: float = 1.0,
        constraints: Any = (),
    ) -> None:
        super().__init__(X, kernel, intercept, losses=losses, l1=l1, l2=l2, constraints=constraints)

    def dual(self) -> DualProblem:
        builder = TermBuilder(self._workspace, self.intercept)
        for loss in self.losses:
            builder.add(builder.values(loss.of), loss.target, loss.low, loss.high, loss.ridge)
        dual = self._finished(builder, by_term=True)
        return replace(dual, gap_floor=zero_floor(dual), known_lower_bound=-np.inf if can_gain(dual) else 0.0)

    def _configure(self, **settings: Any) -> None:
        given, n = settings["losses"], self.X.shape[0]
        losses = tuple(given) if isinstance(given, list | tuple) else (given,)
        if not losses:
            raise InvalidProblemError("losses is empty, and a problem needs at least one Loss.")
        for k, loss in enumerate(losses):
            if not isinstance(loss, Loss):
                raise InvalidProblemError(f"losses[{k}] must be a Loss, not {type(loss).__name__}.")
            if loss.of is not None and loss.of.shape[1] != n:
                raise InvalidProblemError(f"losses[{k}].of has {loss.of.shape[1]} columns, but X has {n} rows.")
            for name in ("target", "low", "high", "ridge") if loss.of is None else ():
                if (shape := getattr(loss, name).shape) not in ((), (n,)):
                    raise InvalidProblemError(f"losses[{k}].{name} has length {shape[0]}, but X has {n} rows.")
        if not any(loss.low.any() or loss.high.any() for loss in losses if loss.of is None or loss.of.shape[0]):
            raise InvalidProblemError("The losses have no term with a bound other than 0, which leaves nothing to fit.")
        super()._configure(**settings | {"losses": losses})
        require_valid(dual := self.dual(), n)
        if not self.l2 and can_gain(dual):
            raise InvalidProblemError(
                "With l2=0 every loss needs low ≤ 0 ≤ high. Any other falls without end on one side, and the "
                "objective may then have no minimum."
            )

    @property
    def _is_plain(self) -> bool:
        return False

    def _record(self, meaning: Interpretation) -> dict[str, Any]:
        record = super()._record(meaning)
        record["settings"]["unrecorded"] = "losses"
        return record

    def _remarks(self) -> list[str]:
        terms = sum(self.X.shape[0] if loss.of is None else loss.of.shape[0] for loss in self.losses)
        return [f"{terms} terms", *super()._remarks()]
