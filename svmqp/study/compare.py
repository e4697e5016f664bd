"""`compare`: every backend on every problem, in both forms."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any

from svmqp.backends import get_backend
from svmqp.errors import InvalidProblemError
from svmqp.problems import Problem
from svmqp.study.comparison import Comparison
from svmqp.study.settings import DEFAULT_BACKENDS, FORMS, SHARED_CHECKS, RunConditions, choice, memory_cap, positive
from svmqp.study.trials import Trial, problem_columns, run_trials


def compare(
    problems: Any,
    backends: Any = None,
    *,
    forms: str | Iterable[str] = FORMS,
    tol: float = 1e-6,
    time_limit: float | None = 60.0,
    polish: bool = False,
    rescale: bool = True,
    repeats: int = 1,
    trace: bool = False,
    memory: float | None = None,
    threads: int = 1,
    seed: int = 0,
    jobs: int = 1,
    executor: Any = None,
    progress: bool = False,
) -> Comparison:
    """Run every backend on every problem in every form, and grade each solver's own point.

    Each run is in a worker process. A refusal, error, hang or crash becomes a row of the result.

    Parameters
    ----------
    problems : Problem, or a list or mapping of them
        A mapping gives their labels. A subclass of your own works too.
    backends : str or Backend, or a list or mapping of them, optional
        By default cvxopt, cvxpy, scipy, libsvm and native.
    forms : str or iterable of str, default ("primal", "dual")
        A backend that takes only one form gets an `unsupported` row for the other.
    tol : float, default 1e-6
        The relative duality gap up to which a run is `optimal`.
    time_limit : float or None, default 60.0
        Seconds for each run. One that does not stop is killed 10% and 1.5 s later.
    polish : bool, default False
        Grade the polished point, not the solver's own.
    rescale : bool, default True
        False hands the backend the textbook matrices.
    repeats : int, default 1
        Timed runs for each row. Its times are their medians, and its verdict is the worst.
    trace : bool, default False
        Record the gap against time, in one more run.
    memory : float, optional
        The bytes that a run may add to its worker, at least 16 MiB. By default the budget of `svmqp.limits`.
    threads : int, default 1
        For BLAS, OpenMP, Numba and svmqp's kernels in each run.
    seed : int, default 0
        For the global random generators of Python and NumPy.
    jobs : int, default 1
        How many runs go at once on this machine.
    executor : concurrent.futures.Executor or Dask client, optional
        Places the runs, in place of `jobs`.
    progress : bool, default False
        Show a bar on standard error.

    Returns
    -------
    Comparison

    Raises
    ------
    InvalidProblemError
        If an argument is wrong.
    UnsupportedError
        On a system other than Linux, macOS or WSL.
    """
    given = {"threads": threads, "repeats": repeats, "seed": seed, "polish": polish, "rescale": rescale, "trace": trace}
    settings = RunConditions(
        tol=positive("tol", tol),
        time_limit=None if time_limit in (None, float("inf")) else positive("time_limit", time_limit),
        memory=memory_cap(memory),
        **{name: check(name, given[name]) for name, check in SHARED_CHECKS.items()},
    )
    forms = dict.fromkeys(choice("Each of forms", form, FORMS) for form in _listed("forms", forms))
    backends = _labelled("backends", DEFAULT_BACKENDS if backends is None else backends, _backend_label)
    trials = [
        Trial(problem_label, problem, None, form, backend_label, backend, settings)
        for problem_label, problem in _labelled("problems", problems, _problem_label).items()
        for backend_label, backend in backends.items()
        for form in forms
    ]
    rows: dict[Trial, Any] = {}
    run_trials(trials, rows.__setitem__, jobs=jobs, executor=executor, progress=progress)
    return Comparison(rows[trial] for trial in trials)


def _listed(name: str, given: Any) -> list[Any]:
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not items:
        raise InvalidProblemError(f"{name} is empty: there is nothing to compare.")
    return items


def _labelled(name: str, given: Any, label_of: Callable[[Any], str]) -> dict[str, Any]:
    """The items by label. Those that would share a label are numbered."""
    items = _listed(name, given.values() if isinstance(given, Mapping) else given)
    labels = [label_of(item) for item in items]  # also checks the items of a mapping
    if isinstance(given, Mapping):
        labels = [str(label) for label in given]
    counts, result = Counter(labels), {}
    for label, item in zip(labels, items, strict=True):
        unique, number = label, 0
        while unique in result or counts[unique] > (0 if number else 1):
            number += 1
            unique = f"{label} #{number}"
        result[unique] = item
    return result


def _problem_label(problem: Any) -> str:
    if not isinstance(problem, Problem):
        raise InvalidProblemError(
            f"problems must hold problems such as SoftMargin(X, y), not {type(problem).__name__}. "
            "The argument forms chooses between primal and dual."
        )
    words = [type(problem).__name__, type(problem.kernel).__name__, "{}×{}".format(*problem.X.shape)]
    words += [f"{name}={value:.3g}" for name, value in problem_columns(problem).items() if isinstance(value, Real)]
    return " ".join(word for word in words if word != "C=inf")


def _backend_label(backend: Any) -> str:
    if isinstance(backend, str):
        if backend != "auto":
            get_backend(backend)
        return backend
    if isinstance(backend, type) or not all(hasattr(backend, part) for part in ("name", "rejects", "solve")):
        raise InvalidProblemError(
            f"backends must hold names, or instances with name, rejects() and solve(), not {backend!r}."
        )
    return str(backend.name)
