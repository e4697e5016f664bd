"""What the primal and the dual share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from svmqp._stored import Stored
from svmqp.arrays import Data, Vector
from svmqp.dual.multiclass import ClassLayout
from svmqp.dual.presolve import Presolved
from svmqp.dual.problem import DualPoint, DualProblem
from svmqp.dual.scales import ScaleFactors
from svmqp.errors import BackendError, InvalidProblemError, UnsupportedError
from svmqp.problems import Problem
from svmqp.problems.base import presolve
from svmqp.problems.latex import statement
from svmqp.problems.worked import with_numbers
from svmqp.qp import QPResult, QuadraticProgram

if TYPE_CHECKING:
    import cvxpy


@dataclass(frozen=True, eq=False)
class Estimate(Stored):
    """A point of the QP in the problem's terms, unchecked.

    For a `MulticlassMargin` each array has the shape that a `Solution` gives it.

    Attributes
    ----------
    alpha, dual_coef : array of shape (n,)
        The size and the signed value of each row's coefficient.
    w : array of shape (d,) or None
        None unless the kernel is linear. With l2=0 a dual gives it only through its multipliers.
    b : float or None
        None if the solver gave no multiplier to read it from.
    """

    alpha: Vector
    dual_coef: Vector
    w: Vector | None
    b: float | None


class Formulation(Stored, ABC):
    name: ClassVar[str]

    def __init__(self, problem: Problem) -> None:
        if not isinstance(problem, Problem):
            raise InvalidProblemError(f"Expected a problem such as SoftMargin(X, y), not {type(problem).__name__}.")
        self.problem = problem

    @cached_property
    def qp(self) -> QuadraticProgram:
        """The quadratic program, built when it is first read."""
        self._stated = self._build()
        return self._stated

    def recover(self, result: QPResult) -> Estimate:
        """Read a solver's answer to `qp` in the problem's terms. `certify` checks it.

        Parameters
        ----------
        result : QPResult
            For a primal it needs `z`.

        Returns
        -------
        Estimate

        Raises
        ------
        BackendError
            If an array has the wrong length or is not finite.
        """
        point, presolved = self._point(result), self._presolved
        if (layout := presolved.dual._classes) is not None:
            return self._estimate_of_classes(point, layout)
        dual_coef, gram, w = presolved.at_points(point.coef)[: self.problem.X.shape[0]], presolved.dual.gram, None
        if self.problem.kernel.traits.is_linear and gram.features is not None:
            w = point.w
            if w is None and presolved.dual.has_square:
                w = gram.features.weight_vector(presolved.dual.by_row(point.coef))[0]
        intercepts = self._multipliers(result) if len(presolved.dual.totals) else [0.0]
        b = None if intercepts is None else float(np.mean(intercepts))
        return Estimate(presolved.unit * np.abs(dual_coef), dual_coef, w, b)

    def _estimate_of_classes(self, point: DualPoint, layout: ClassLayout) -> Estimate:
        coef, w = self._presolved.at_points(point.coef).reshape(-1, layout.n_classes), None
        if self.problem.kernel.traits.is_linear:
            w = (self.problem.X.T @ coef).T if point.w is None else point.w.reshape(layout.n_classes, -1)
        return Estimate(np.where(layout.is_own, 0.0, 0.0 - coef), coef, w, 0.0)

    def to_latex(self, *, numbers: bool = False) -> str:
        """This form of the problem, with its settings. The dual is the maximisation that the QP is the negative of.

        Parameters
        ----------
        numbers : bool, default False
            Write it with the problem's own numbers. It takes a hard or soft margin or an ε-regression, of up to
            20 rows.

        Returns
        -------
        str
            Displayed mathematics that needs no package. A notebook typesets it, as it does the formulation itself.
        """
        return with_numbers(self.problem, [self.name]) if numbers else statement(self.problem, self.name)

    def to_cvxpy(self) -> "cvxpy.Problem":
        """This form as a cvxpy problem, to inspect or extend. Its optimal value is the problem's objective.

        Returns
        -------
        cvxpy.Problem
            Its `var_dict` has those of `w`, `b`, `rho`, `epsilon` and `xi` that a primal has; and for a dual `alpha`,
            `alpha_star` for a tube, and `multipliers` for `l1` and constraints. Rows of weight 0 are left out.

        Raises
        ------
        UnsupportedError
            If the kernel is not semidefinite, or its matrix would pass the memory budget.
        """
        self._require_unchanged()
        return self._cvxpy_model()

    def _repr_latex_(self) -> str:
        return statement(self.problem, self.name)._repr_latex_()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.problem!r})"

    def _state(self) -> dict[str, Any]:
        """A QP that has been read stays, since a solver's answer to it is in its variables."""
        state = {name: value for name, value in vars(self).items() if name != "_stated"}
        return state | ({"_read": (self.qp, vars(self).get("_stated"))} if "qp" in state else {})

    def _restore(self, state: dict[str, Any]) -> None:
        if "_read" in state:
            state["qp"], state["_stated"] = state.pop("_read")
        vars(self).update(state)

    def _require_unchanged(self) -> None:
        """The certificate is about `problem`, so it says nothing of any other QP."""
        kind, kept = type(self), vars(self)
        overridden = kind.qp is not Formulation.qp or not kind._build.__module__.startswith("svmqp.")
        if overridden or ("qp" in kept and kept["qp"] is not kept.get("_stated")):
            raise UnsupportedError(
                f"This {kind.__name__} has a QP of its own, and svmqp can certify only that of its problem. To solve "
                "it unchecked, call get_backend(name).solve(formulation.qp, Control()) from svmqp.backends."
            )

    @cached_property
    def _presolved(self) -> Presolved:
        return presolve(self.problem, centred=False)

    @cached_property
    def _program(self) -> tuple[DualProblem, Data | None]:
        """The terms that the QP has, and the sums of them that share one bound."""
        return self._presolved.dual.in_programs()

    @cached_property
    def _scales(self) -> ScaleFactors:
        return ScaleFactors.as_stated(self._presolved)

    def _of(self, problem: Problem) -> Self:
        """The same formulation of another problem."""
        other = object.__new__(type(self))
        other.__dict__ = {"problem": problem}
        return other

    def _restated(self, presolved: Presolved, scales: ScaleFactors) -> Self:
        """The same formulation about another origin and in other units."""
        other = self._of(self.problem)
        other._presolved, other._scales = presolved, scales
        return other

    @abstractmethod
    def _build(self) -> QuadraticProgram: ...

    @abstractmethod
    def _cvxpy_model(self) -> Any: ...

    @abstractmethod
    def _point(self, result: QPResult) -> DualPoint: ...

    @abstractmethod
    def _multipliers(self, result: QPResult) -> Vector | None: ...

    @abstractmethod
    def _start(self, coef: Vector) -> Vector:
        """The point of the QP that belongs to feasible coefficients."""


def checked(values: Any, name: str, length: int) -> Vector:
    """Part of a solver's answer as a vector."""
    try:
        vector = np.array(values, dtype=float).ravel()
    except (TypeError, ValueError) as error:
        raise BackendError(f"The solver's {name} is not an array of numbers.") from error
    if values is None or len(vector) != length:
        raise BackendError(
            f"The solver's {name} must hold {length} values, not {0 if values is None else len(vector)}."
        )
    if not np.isfinite(vector).all():
        raise BackendError(f"The solver's {name} holds NaN or infinity.")
    return vector
