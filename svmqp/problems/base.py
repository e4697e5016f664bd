"""What a problem is: validated rows and settings, which it turns into the terms of a dual."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import FrozenInstanceError
from numbers import Number
from typing import Any, ClassVar, Self

import numpy as np

from svmqp._stored import Stored
from svmqp._stored.old_paths import Remains
from svmqp.arrays import Array, Data, Index, Vector, frozen, squared_norms
from svmqp.dual.presolve import Presolved, require_valid
from svmqp.dual.problem import DualProblem
from svmqp.dual.statement import Description, Interpretation
from svmqp.errors import InvalidProblemError
from svmqp.gram.functionals import FunctionalSpace
from svmqp.gram.inheritance import Forebear
from svmqp.gram.multiclass import ClassSpace
from svmqp.gram.workspace import Workspace
from svmqp.kernels.base import Combination, Kernel
from svmqp.kernels.definiteness import Defect
from svmqp.kernels.functions import as_kernel
from svmqp.kernels.traits import INNER
from svmqp.problems.editing import with_more_rows, with_these_rows
from svmqp.problems.latex import statement
from svmqp.problems.lineage import Lineage
from svmqp.problems.worked import with_numbers
from svmqp.validation import LARGEST, as_row_numbers, as_rows, as_weights, column_names, require_unrounded

SCALARS = float, int, str, bytes, np.generic, Number


class Problem(Stored, ABC):
    """Frozen, validated data and settings. A problem of your own is a subclass that defines `dual`.

    Parameters
    ----------
    X : array, data frame or sparse matrix of shape (n, d)
        The training rows, or their Gram matrix for a `Precomputed` kernel. They are copied.
    kernel : Kernel or callable
        A callable maps two sets of rows to their matrix.
    intercept : bool, default True
        Stored for `dual` to read.
    **settings
        Stored as attributes, arrays as copies, and changed by `replace`. They act only where `dual` reads them.
        `weights` are validated, and are 1 by default. `solve_path` changes `C`.

    Attributes
    ----------
    classes : array of shape (2,) or None
        `predict` gives the second where f > 0, and the first elsewhere. With None it gives f.
    kind : str or None
        The problem's name on the command line, in suites and in model files.

    Raises
    ------
    InvalidProblemError
        If X is empty or not finite, or the kernel is plainly not semidefinite on it.

    Examples
    --------
    Least squares, min ½‖w‖² + ½C·Σ(f(x_i) − y_i)², has one unbounded term for each row:

    >>> class LeastSquares(Problem):
    ...     def __init__(self, X, y, C, kernel):
    ...         super().__init__(X, kernel, y=np.asarray(y), C=C)
    ...
    ...     def dual(self):
    ...         return DualProblem(np.arange(len(self.y)), -self.y, -np.inf, np.inf, ridge=1 / self.C, totals=[0])
    """

    X: Data
    y: Any = None
    kernel: Kernel
    weights: Vector
    intercept: bool
    feature_names: tuple[str, ...] | None
    classes: Array | None = None
    kind: ClassVar[str | None] = None
    _settings: tuple[str, ...] = ()  # the names that `replace` takes
    _workspace: Workspace
    _lineage: Lineage | None = None
    _forebears: tuple[Forebear, ...] = ()

    def __init__(self, X: Any, kernel: Any, intercept: bool = True, **settings: Any) -> None:
        self._take_rows(X, kernel, intercept, settings)
        self._configure(**settings)

    def _take_rows(self, X: Any, kernel: Any, intercept: bool, settings: Iterable[str]) -> None:
        """A workspace in place of X has rows that were checked when it was made."""
        workspace = X if isinstance(X, Workspace) else Workspace(as_kernel(kernel), frozen(as_rows(X, copy=True)))
        rows, kernel = workspace.X, workspace.kernel
        if not rows.shape[0] or not rows.shape[1]:
            raise InvalidProblemError(f"X has no {'columns' if rows.shape[0] else 'rows'}: its shape is {rows.shape}.")
        if not isinstance(intercept, bool | np.bool_):
            raise InvalidProblemError(f"intercept must be True or False, not {intercept!r}.")
        if workspace is not X:
            check_kernel_fits(kernel, rows)
            require_unrounded(X, rows, "X")
        self._set(X=rows, kernel=kernel, intercept=bool(intercept), _workspace=workspace)
        self._set(
            feature_names=None if kernel.traits.takes_gram or workspace is X else column_names(X),
            _settings=tuple(settings),
        )
        _ = self._workspace.defect  # refuses a kernel that is plainly indefinite

    @abstractmethod
    def dual(self) -> DualProblem:
        """The problem as terms.

        Returns
        -------
        DualProblem
        """

    def interpret(self, intercepts: Vector, w_squared: float) -> Interpretation:
        """What the optimum means. By default f = w·φ + b.

        Parameters
        ----------
        intercepts : array of shape (groups,)
            Where the totals add up to 0, only their differences mean anything.
        w_squared : float
            ‖w‖².

        Returns
        -------
        Interpretation
        """
        return Interpretation()

    def replace(self, **changes: Any) -> Self:
        """A copy with other settings, which shares the rows and the kernel work.

        Parameters
        ----------
        **changes
            Any argument of the problem but its data, kernel and intercept: C, nu, weights, l1, constraints and so on.

        Returns
        -------
        Problem
            Of the same class.

        Raises
        ------
        InvalidProblemError
            If the problem has no such setting, or a value is out of its range.
        """
        if unknown := sorted(set(changes) - set(self._settings)):
            raise InvalidProblemError(
                f"{type(self).__name__} has no setting {unknown[0]} to replace; "
                f"it has {', '.join(self._settings) or 'none'}."
            )
        other = copy.copy(self)
        other._configure(**{name: getattr(self, name) for name in self._settings} | changes)
        return other

    def add_rows(self, X: Any, y: Any = None, weights: Any = None) -> Self:
        """A copy with more rows after its own. `solve(new, start=old_solution)` goes on from the old optimum.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (m, d)
            For a `Precomputed` kernel, the m new rows of the whole Gram matrix, with n + m columns.
        y : array of shape (m,), optional
            Their labels or targets, unless the problem has none.
        weights : array of shape (m,), optional
            1 by default.

        Returns
        -------
        Problem
            Of the same class, with the same settings.

        Raises
        ------
        InvalidProblemError
            If the rows do not fit the problem's.
        UnsupportedError
            If the problem has something else for each row, such as margins, groups or losses.
        """
        other = with_more_rows(self, X, y, weights)
        n = self.X.shape[0]
        return self._passed_on(other, np.append(np.arange(n), np.full(other.X.shape[0] - n, -1)))

    def drop_rows(self, index: Any) -> Self:
        """A copy without some rows. `solve(new, start=old_solution)` goes on from the old optimum.

        Parameters
        ----------
        index : int, array of int, slice or mask
            The rows to drop, as NumPy would index them.

        Returns
        -------
        Problem
            Of the same class, with the same settings. The other rows keep their order.

        Raises
        ------
        InvalidProblemError
            If there is no such row, or what is left is no problem.
        UnsupportedError
            If the problem has something else for each row, such as groups or losses.
        """
        kept = np.delete(np.arange(self.X.shape[0]), as_row_numbers(index, self.X.shape[0]))
        return self._passed_on(with_these_rows(self, kept), kept)

    def _passed_on(self, other: Self, places: Index) -> Self:
        """`other` has these of our rows, with −1 for a new one."""
        earlier = (Forebear(one.workspace, np.where(places < 0, -1, one.places[places])) for one in self._forebears[:1])
        lineage = (self._lineage or Lineage.first(self.X.shape[0])).edited(places)
        other._set(_lineage=lineage, _forebears=(Forebear(self._workspace, places), *earlier))
        return other

    def to_latex(self, *, numbers: bool = False) -> str:
        """The primal, with this problem's settings. `Dual(problem).to_latex()` gives the dual.

        Parameters
        ----------
        numbers : bool, default False
            Write the primal and the dual with the problem's own numbers. It takes a hard or soft margin or an
            ε-regression, of up to 20 rows.

        Returns
        -------
        str
            Displayed mathematics that needs no package. A notebook typesets it, as it does the problem itself.
        """
        return with_numbers(self, ("primal", "dual")) if numbers else statement(self, "primal")

    def _repr_latex_(self) -> str:
        return statement(self, "primal")._repr_latex_()

    def _configure(self, **settings: Any) -> None:
        """Validate and store the settings."""
        settings |= {name: frozen(value.copy()) for name, value in settings.items() if isinstance(value, np.ndarray)}
        self._set(**settings | {"weights": as_weights(settings.get("weights"), self.X.shape[0])})

    @property
    def _is_plain(self) -> bool:
        """Whether every term is on a training row and is reported with it, which can be told without stating them."""
        return True

    def _remarks(self) -> list[str]:
        """For `repr`, after the settings."""
        return ["weighted"] * bool((self.weights != 1).any()) + ["intercept=False"] * (not self.intercept)

    def _scale_of(self, dual_coef: Vector) -> float | None:
        """The `margin_scale` that a model's coefficients were divided by, or None if they were not."""
        scale = self.interpret(np.zeros(len(self.dual().totals)), 0.0).margin_scale
        return None if scale == 1 else scale

    def _record(self, meaning: Interpretation) -> dict[str, Any]:
        """The kind and settings that a model keeps, from which the problem can be stated again on its data."""
        settings = self._scalar_settings() | {"intercept": self.intercept, "weighted": bool((self.weights != 1).any())}
        return {"kind": self.kind, "settings": settings}

    @property
    def _C(self) -> float:
        """C, by which a start from another solution is scaled."""
        return float(self._scalar_settings().get("C", math.inf))

    def _scalar_settings(self) -> dict[str, Any]:
        return {name: value for name in self._settings if isinstance(value := getattr(self, name), SCALARS)}

    def _set(self, **values: Any) -> None:
        self.__dict__.update(values)

    def __init_subclass__(cls) -> None:
        owner: Any = next(base for base in cls.__mro__ if "kind" in vars(base))
        if (cls.dual, cls.interpret) != (owner.dual, owner.interpret):  # then it is another problem
            cls.kind = None

    def _state(self) -> dict[str, Any]:
        """The verdict on the kernel stays, since checking it again can take longer than a solve."""
        state, defect = dict(vars(self)), self._workspace.defect
        del state["_workspace"]
        state.pop("_forebears", None)
        return state | ({} if defect is None else {"_defect": dict(vars(defect))})

    def _restore(self, state: dict[str, Any]) -> None:
        workspace = Workspace(state["kernel"], state["X"])
        if "_defect" in state:
            workspace.defect = Defect(**state.pop("_defect"))
        self._set(**state, _workspace=workspace)

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        other._set(**vars(self))
        return other

    def __setattr__(self, name: str, value: Any) -> None:
        raise FrozenInstanceError(
            f"A problem is frozen: cannot assign to {name!r}. Use replace(), or in a subclass's __init__ pass "
            f"{name}=... to super().__init__."
        )

    def __repr__(self) -> str:
        return describe(self, Interpretation()).title


def workspace_of(X: Data, kernel: Kernel) -> Workspace:
    """For problems that do not outlive these checked rows. They take it in place of X, and make no copy."""
    check_kernel_fits(kernel, X)
    return Workspace(kernel, X)


def presolve(problem: Problem, *, centred: bool = True, compact: bool = False) -> Presolved:
    """With `compact`, w may lack the columns that are empty."""
    stated, workspace = problem.dual(), problem._workspace
    if (layout := stated._classes if isinstance(stated, DualProblem) else None) is not None:
        base = workspace.compact if compact else workspace
        return Presolved(stated, ClassSpace(base, layout.codes, layout.n_classes), False)
    if not (problem._is_plain and type(problem).__module__.startswith("svmqp.") and _is_tame(stated)):
        require_valid(stated, problem.X.shape[0])
    if stated._functionals is not None:
        return Presolved(stated, FunctionalSpace(workspace, stated._functionals), centred)
    return Presolved(stated, workspace.compact if compact else workspace, centred)


def _is_tame(stated: DualProblem) -> bool:
    """Whether no product of a built-in problem's settings has overflowed or vanished, as nothing else can fail."""
    return (
        not stated.has_ridge
        and 0 < stated.caps.min() <= stated.caps.max() < np.inf
        and np.isfinite(stated.totals).all()
    )


def describe(problem: Problem, meaning: Interpretation) -> Description:
    settings = problem._scalar_settings() | {"kernel": problem.kernel}
    return Description(
        name=type(problem).__name__,
        remarks=(*(f"{name}={value!r}" for name, value in settings.items()), *problem._remarks()),
        kernel=problem.kernel,
        shape=problem.X.shape,
        C=problem._C,
        classes=None if problem.classes is None else np.asarray(problem.classes),
        feature_names=problem.feature_names,
        lineage=problem._lineage,
        **problem._record(meaning),
    )


def check_kernel_fits(kernel: Kernel, X: Data) -> None:
    if kernel.traits.takes_gram and X.shape[0] != X.shape[1]:
        raise InvalidProblemError(f"With a Precomputed kernel X must be the square Gram matrix, not {X.shape}.")
    if isinstance(kernel, Combination):
        for part in kernel.parts:
            check_kernel_fits(part, X)
        with np.errstate(over="ignore"):
            if not kernel.traits.is_opaque and not kernel.diagonal(X).max() <= LARGEST**2:
                raise InvalidProblemError("The combined kernel overflows. Scale X, or lower its factors.")
    pairing, gamma, degree, coef0 = kernel.traits.formula
    if pairing == INNER and not kernel.traits.is_linear:
        base = gamma * squared_norms(X) + abs(coef0)
        if base.max() > LARGEST ** (2 / degree):
            raise InvalidProblemError(
                f"The polynomial kernel overflows at row {base.argmax()}. Scale X or lower gamma."
            )


Terms = Remains  # the first release's pickles of a formulation name it
