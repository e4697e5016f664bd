"""Which formulation and backend take a problem."""

from typing import Any, NamedTuple

from svmqp.arrays import Vector
from svmqp.backends.dual_backend import DualBackend
from svmqp.backends.native import Native
from svmqp.backends.protocol import Backend
from svmqp.backends.registry import get_backend
from svmqp.dual.presolve import Presolved, ScaleFactors
from svmqp.dual.problem import DualPoint
from svmqp.errors import UnsupportedError
from svmqp.formulations.base import Formulation
from svmqp.formulations.dual import Dual
from svmqp.formulations.primal import Primal
from svmqp.problems.base import Problem
from svmqp.qp.program import QPResult
from svmqp.solvers.control import Control

# "native" chooses its own method by the shape of the dual. None of these needs cvxopt, which is GPL.
AUTOMATIC = {"dual": ("native",), "primal": ("cvxpy:clarabel", "scipy:l-bfgs-b")}
QUICK_TO_FACTOR = 2000  # rows; a refusal must not wait for the Cholesky factor of a larger kernel primal


class Route(NamedTuple):
    form: Formulation
    backend: Backend


class DirectDual(Dual):
    """Our own solvers take the dual itself, so no QP is built, and x is c."""

    def _solve_with(self, backend: Any, control: Control) -> QPResult:
        return backend._solve_dual(self._presolved.scaled(self._scales.value), 1 / self._scales.value, control)

    def _start(self, coef: Vector) -> Vector:
        return coef

    def _point(self, result: QPResult) -> DualPoint:
        return DualPoint(result.x)


def routes(target: Problem | Formulation, backend: Backend | None, presolved: Presolved, rescale: bool) -> list[Route]:
    """The first form that is taken, with each backend that takes it. Unless a form is given, the dual comes first."""
    forms = [target] if isinstance(target, Formulation) else [Dual(target), Primal(target)]
    stated = presolved if rescale else forms[0].problem._presolve(centred=False)
    scales = presolved.natural_scales() if rescale else ScaleFactors()
    refusals: list[str] = []
    for form in forms:
        candidates = [get_backend(name) for name in AUTOMATIC[form.name]] if backend is None else [backend]
        if form.name == "dual" and _is_plain_native(candidates[0]):
            return [Route(DirectDual(form.problem)._restated(stated, scales), candidates[0])]
        form = form._restated(stated, scales)
        try:
            qp = form.qp
        except UnsupportedError:
            if refusals:
                break
            raise
        reasons = [candidate.rejects(qp) for candidate in candidates]
        if not all(reasons):
            return [Route(form, candidate) for candidate, reason in zip(candidates, reasons, strict=True) if not reason]
        refusals.append(f"{candidates[0].name} cannot take the {form.name}: {str(reasons[0]).rstrip('.')}.")
        if not presolved.workspace.is_explicit and presolved.dual.gram.size > QUICK_TO_FACTOR:
            break
    raise UnsupportedError(f"{refusals[0]} The backend 'native' can take this problem's dual.")


def _is_plain_native(backend: Backend) -> bool:
    """A subclass, or a `solve` that has been replaced, must get its QP."""
    return type(backend) is Native and Native.solve is DualBackend.solve
