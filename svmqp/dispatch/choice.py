"""Which formulation and backend take a problem."""

from svmqp.backends import Backend, get_backend
from svmqp.dual.presolve import Presolved, ScaleFactors
from svmqp.errors import UnsupportedError
from svmqp.formulations import Dual, Formulation, Primal

# "native" chooses its own method by the shape of the dual. None of these needs cvxopt, which is GPL.
AUTOMATIC = {"dual": ("native",), "primal": ("cvxpy:clarabel", "scipy:l-bfgs-b")}


def choose(
    given: Formulation | None, backend: Backend | None, presolved: Presolved, rescale: bool
) -> tuple[Formulation, list[Backend]]:
    """The first form that is taken, and who takes it. Without a `given` form the dual comes first."""
    stated, scales = (
        (presolved, presolved.natural_scales())
        if rescale
        else (Presolved(presolved.problem, centred=False), ScaleFactors())
    )
    refusals: list[str] = []
    for form in [given] if given else [Dual(presolved.problem), Primal(presolved.problem)]:
        form = form._restated(stated, scales)
        try:
            qp = form.qp
        except UnsupportedError:
            if refusals:
                break
            raise
        candidates = [get_backend(name) for name in AUTOMATIC[form.name]] if backend is None else [backend]
        reasons = [candidate.rejects(qp) for candidate in candidates]
        if not all(reasons):
            return form, [candidate for candidate, reason in zip(candidates, reasons, strict=True) if not reason]
        refusals.append(f"{candidates[0].name} cannot take the {form.name}: {str(reasons[0]).rstrip('.')}.")
        if not presolved.problem._workspace.is_explicit and not _is_quick_to_factor(presolved):
            break
    raise UnsupportedError(f"{refusals[0]} The backend 'native' can take this problem's dual.")


def _is_quick_to_factor(presolved: Presolved) -> bool:
    """A refusal must not wait for the Cholesky factor of a large kernel primal."""
    return presolved.dual.gram.size <= 2000
