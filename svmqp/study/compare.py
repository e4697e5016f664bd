"""`compare`: every backend and competitor on every problem."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

from svmqp.backends import get_backend
from svmqp.competitors.registry import COMPETITORS, as_competitor
from svmqp.errors import InvalidProblemError
from svmqp.problems import Problem
from svmqp.problems.constraints import PENALTIES
from svmqp.study.comparison import Comparison
from svmqp.study.held_out import HeldOutRows
from svmqp.study.keys import fingerprint, run_key
from svmqp.study.settings import DEFAULT_BACKENDS, FORMS, SHARED_CHECKS, RunConditions, choice, memory_cap, positive
from svmqp.study.store import run_stored
from svmqp.study.trials import Trial, data_columns, problem_columns, run_trials, variants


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
    seeds: Iterable[int] | None = None,
    max_iter: int | None = None,
    retries: bool = True,
    test: Any = None,
    out: str | PathLike[str] | None = None,
) -> Comparison:
    """Run every solver on every problem, and grade each one's own point against a certified reference.

    Each run is in a worker process. A refusal, error, hang or crash becomes a row of the result.

    Parameters
    ----------
    problems : Problem, or a list or mapping of them
        A mapping gives their labels. A subclass of your own works too.
    backends : str, Backend, Competitor or function, or a list or mapping of them, optional
        By default cvxopt, cvxpy, scipy, libsvm and native. A competitor gets the problem and not a QP: it is a function
        of `(problem, control)` that returns an `Answer`, a `Command`, or "sklearn", "liblinear" or "intelex".
    forms : str or iterable of str, default ("primal", "dual")
        A backend that takes only one form gets an `unsupported` row for the other. A competitor's form is "own".
    tol : float, default 1e-6
        The relative duality gap up to which a run is `optimal`.
    time_limit : float or None, default 60.0
        Seconds for each run. One that does not stop is killed 10% and 1.5 s later.
    polish : bool, default False
        Grade a backend's polished point, not its own.
    rescale : bool, default True
        False hands the backend the textbook matrices.
    repeats : int, default 1
        Timed runs for each row. Its times are their medians, and its verdict is the worst.
    trace : bool, default False
        Record the curve of each run.
    memory : float, optional
        The bytes that a run may add to its worker, at least 16 MiB. By default the budget of `svmqp.limits`.
    threads : int, default 1
        For svmqp, and for a solver's BLAS, OpenMP or Numba, in each run.
    seed : int, default 0
        For `control.seed`, and the global random generators of Python and NumPy.
    jobs : int, default 1
        How many runs go at once on this machine.
    executor : concurrent.futures.Executor or Dask client, optional
        Places the runs, in place of `jobs`.
    progress : bool, default False
        Show a bar on standard error.
    seeds : iterable of int, optional
        In place of `seed`: each solver has a row for each of them.
    max_iter : int, optional
        A cap on each solver's own iterations.
    retries : bool, default True
        False calls a solver once, with `tol` as it is. True calls it again with a tighter one while the gap is short.
    test : tuple (X, y), or a mapping of them by the labels of `problems`, optional
        Rows for `test_error`. For a ranking it may be (X, y, groups).
    out : str or path, optional
        A folder in which each result is stored as it arrives. Runs that it already holds are not repeated.

    Returns
    -------
    Comparison

    Raises
    ------
    InvalidProblemError
        If an argument is wrong, or `out` cannot be written or is in use.
    UnsupportedError
        On a system other than Linux, macOS or WSL.
    """
    given: dict[str, Any] = {"threads": threads, "repeats": repeats, "seed": seed, "max_iter": max_iter}
    given |= {"polish": polish, "rescale": rescale, "trace": trace, "retries": retries}
    settings = RunConditions(
        tol=positive("tol", tol),
        time_limit=None if time_limit in (None, float("inf")) else positive("time_limit", time_limit),
        memory=memory_cap(memory),
        **{name: check(name, given[name]) for name, check in SHARED_CHECKS.items()},
    )
    forms = dict.fromkeys(choice("Each of forms", form, FORMS) for form in _listed("forms", forms))
    conditions = [replace(settings, seed=one) for one in _seeds(seeds, settings.seed)]
    backends = _labelled("backends", DEFAULT_BACKENDS if backends is None else backends, _backend_label)
    solvers = {label: as_competitor(backend) or backend for label, backend in backends.items()}
    problems = _labelled("problems", problems, _problem_label)
    tests = _tests(test, problems)
    facts = {label: data_columns(one, f"data {fingerprint([one.X, one.y])[:6]}") for label, one in problems.items()}
    trials = [
        Trial(
            problem_label, problem, None, form, label, solver, condition, tests.get(problem_label), facts[problem_label]
        )
        for problem_label, problem in problems.items()
        for label, solver in solvers.items()
        for form, condition in variants(solver, forms, conditions)
    ]
    options: dict[str, Any] = {"jobs": jobs, "executor": executor, "progress": progress}
    if out is not None:
        return Comparison(run_stored(_by_key(trials, problems, solvers, tests), Path(out), **options))
    rows: dict[Trial, Any] = {}
    run_trials(trials, rows.__setitem__, **options)
    return Comparison(rows[trial] for trial in trials)


def _seeds(seeds: Any, seed: int) -> list[int]:
    if seeds is None:
        return [seed]
    if seed or not isinstance(seeds, Iterable):
        raise InvalidProblemError("Give either seed, which is one number, or seeds, which is a list of them.")
    return list(dict.fromkeys(SHARED_CHECKS["seed"]("Each of seeds", one) for one in _listed("seeds", seeds)))


def _tests(test: Any, problems: dict[str, Problem]) -> dict[str, HeldOutRows]:
    given = test if isinstance(test, Mapping) else dict.fromkeys(() if test is None else problems, test)
    labels = (choice("Each key of test", str(label), problems) for label in given)
    return {label: HeldOutRows.of(rows, problems[label]) for label, rows in zip(labels, given.values(), strict=True)}


def _by_key(trials: list[Trial], *labelled: Mapping[str, Any]) -> dict[str, Trial]:
    problems, solvers, tests = ({label: fingerprint(one) for label, one in items.items()} for items in labelled)
    keyed = {}
    for trial in trials:
        solver = trial.backend_label, solvers[trial.backend_label]
        keyed[run_key(problems[trial.problem_label], solver, trial, tests.get(trial.problem_label))] = trial
    return keyed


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
    settings = {name: value for name, value in problem_columns(problem).items() if name not in PENALTIES}
    words += [f"{name}={value:.3g}" for name, value in settings.items() if isinstance(value, Real)]
    return " ".join(word for word in words if word != "C=inf")


def _backend_label(backend: Any) -> str:
    if competitor := as_competitor(backend):
        return str(competitor.name)
    if isinstance(backend, str):
        if backend != "auto":
            named_backend(backend)
        return backend
    if isinstance(backend, type) or not all(hasattr(backend, part) for part in ("name", "rejects", "solve")):
        raise InvalidProblemError(
            "backends must hold names, functions of (problem, control), a Command, or instances with name, rejects() "
            f"and solve(), not {backend!r}."
        )
    return str(backend.name)


def named_backend(name: str, **options: Any) -> Any:
    try:
        return get_backend(name, **options)
    except InvalidProblemError as error:
        more = f" The competitors are {', '.join(COMPETITORS)}." * str(error).startswith("Unknown backend")
        raise InvalidProblemError(f"{error}{more}") from error
