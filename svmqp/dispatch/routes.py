"""The two ways from a dual to a point: our own methods take it as it is, and any other backend takes a QP."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from svmqp.arrays import Vector
from svmqp.backends.native import Native
from svmqp.backends.protocol import Backend
from svmqp.backends.registry import get_backend
from svmqp.dual.presolve import Presolved
from svmqp.dual.problem import DualPoint
from svmqp.dual.scales import ScaleFactors, natural_scales
from svmqp.errors import BackendError, SvmqpError, UnsupportedError
from svmqp.formulations.base import Formulation
from svmqp.formulations.dual import Dual
from svmqp.formulations.primal import Primal
from svmqp.problems.base import Problem, presolve
from svmqp.qp.program import QPResult
from svmqp.solvers.control import Control
from svmqp.solvers.selection import solve_dual

FOR_PRIMAL = "cvxpy:clarabel", "scipy:l-bfgs-b"  # under "auto". Neither needs cvxopt, which is GPL.
QUICK_TO_FACTOR = 2000  # rows; a refusal must not wait for the Cholesky factor of a larger kernel primal


class Found(NamedTuple):
    point: DualPoint
    claim: str
    iterations: int | None
    methods: tuple[str, ...] = ()


@dataclass(frozen=True)
class OwnRoute:
    """An iterate's x is c, and its z is w where that is an unknown of its own."""

    presolved: Presolved
    method: str | None
    finishes: bool
    backend: ClassVar[str] = Native.name
    form: ClassVar[str] = Dual.name

    def solve(self, start: Vector | None, control: Control) -> Found:
        found = solve_dual(self.presolved.dual, start, control, control.report, self.method, finishes=self.finishes)
        return Found(
            DualPoint(found.coef, found.w, bool(found.exact)), found.claim, int(found.iterations), found.methods
        )

    def point(self, iterate: QPResult) -> DualPoint:
        return DualPoint(iterate.x, iterate.z)


@dataclass(frozen=True)
class QPRoute:
    formulation: Formulation
    solver: Backend

    @property
    def backend(self) -> str:
        return self.solver.name

    @property
    def form(self) -> str:
        return self.formulation.name

    def solve(self, start: Vector | None, control: Control) -> Found:
        control.start = None if start is None else self.formulation._start(start)
        result = _blaming(self.backend, lambda: self.solver.solve(self.formulation.qp, control))
        if not isinstance(result, QPResult):
            raise BackendError(f"{self.backend} returned {type(result).__name__}, not a QPResult.")
        iterations = None if result.iterations is None else int(result.iterations)
        return Found(self.formulation._point(result), str(result.claim), iterations)

    def point(self, iterate: QPResult) -> DualPoint:
        if iterate.z is None and self.form == Primal.name:
            iterate = QPResult(iterate.x, z=np.zeros(len(self.formulation.qp.h)))
        return self.formulation._point(iterate)


Route = OwnRoute | QPRoute


def is_native(backend: Backend | None) -> bool:
    """None stands for "auto". A subclass may solve in its own way, so it gets its QP."""
    return backend is None or type(backend) is Native


def routes(
    target: Problem | Formulation, backend: Backend | None, presolved: Presolved, rescale: bool, finishes: bool
) -> list[Route]:
    """The first form that is taken, with each backend that takes it. Unless a form is given, the dual comes first."""
    problem = target.problem if isinstance(target, Formulation) else target
    stated = presolved if rescale else presolve(problem, centred=False)
    if is_native(backend) and not isinstance(target, Primal):
        return [OwnRoute(stated, getattr(backend, "method", None), finishes)]
    scales, refusals = natural_scales(presolved.dual) if rescale else ScaleFactors.as_stated(stated), list[str]()
    candidates = list(map(get_backend, FOR_PRIMAL)) if backend is None else [backend]
    for form in [target] if isinstance(target, Formulation) else [Dual(target), Primal(target)]:
        form = form._restated(stated, scales)
        try:
            qp = form.qp
        except UnsupportedError:
            if refusals:
                break
            raise
        reasons = [candidate.rejects(qp) for candidate in candidates]
        if not all(reasons):
            return [
                QPRoute(form, candidate) for candidate, reason in zip(candidates, reasons, strict=True) if not reason
            ]
        refusals.append(f"{candidates[0].name} cannot take the {form.name}: {str(reasons[0]).rstrip('.')}.")
        if not presolved.workspace.is_explicit and presolved.dual.gram.size > QUICK_TO_FACTOR:
            break
    raise UnsupportedError(f"{refusals[0]} The backend 'native' can take this problem's dual.")


def _blaming(name: str, call: Callable[[], QPResult]) -> QPResult:
    try:
        return call()
    except (SvmqpError, MemoryError):
        raise
    except Exception as error:
        raise BackendError(f"{name} failed: {type(error).__name__}: {error}") from error
