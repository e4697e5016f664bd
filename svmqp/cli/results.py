"""Training on a data file, and the verdicts as text and as JSON."""

from typing import Any

import numpy as np

from svmqp.cli.inputs import groups_of
from svmqp.cli.output import print_table, say, verdict
from svmqp.cli.remarks import warn_if_useless
from svmqp.io import Dataset
from svmqp.results.models.predictor import Verdict
from svmqp.results.solution import Solution
from svmqp.status import Status
from svmqp.text import label_text
from svmqp.training.fitting import Fit, train
from svmqp.training.solver import Solver
from svmqp.training.spec import TrainingSpec

ALPHA_CLASSES = ("zero", "free", "bound")
LISTED_PAIRS = 15  # those of six classes


def trained(spec: TrainingSpec, data: Dataset, solver: Solver, class_weight: Any, seed: int | None) -> Fit:
    """With a seed it has probabilities."""
    groups = groups_of(data) if seed is not None or spec.problem == "ranking" else None
    more = {"weights": data.weights, "class_weight": class_weight, "probability": seed, "groups": groups}
    result = train(spec, data.X, data.y, solver, **more)
    warn_if_useless(result.predictor, np.empty(data.X.shape[0]) if data.y is None else data.y)
    return result


def is_certified(result: Fit) -> bool:
    return _worst(result).status == Status.OPTIMAL


def _worst(result: Fit) -> Verdict:
    return max(result.predictor.certificates, key=lambda found: (found.status != Status.OPTIMAL, found.gap))


def record(result: Fit, data: Dataset) -> dict[str, Any]:
    """For three or more classes, the status and the gap are those of the worst pair."""
    predictor, worst = result.predictor, _worst(result)
    pairs = [_solution_record(solution) for solution in result.solutions]
    verdicts = {"status": worst.status, "gap": worst.gap, "pairs": pairs} if len(pairs) > 1 else pairs[0]
    return {
        **verdicts,
        "problem": predictor.problem,
        "kernel": {"name": type(predictor.kernel).__name__, **vars(predictor.kernel)},
        "rows": data.X.shape[0],
        "features": data.X.shape[1],
        "classes": predictor.classes,
        "support_vectors": _support_count(result),
    }


def _support_count(result: Fit) -> int:
    """With `l1` or `l2`, a model of several classes keeps only the w of each pair, and so each pair's rows count."""
    if {"l1", "l2"} & (result.predictor.settings or {}).keys():
        return sum(len(solution.support) for solution in result.solutions)
    return len(result.predictor.model.support)


def _solution_record(solution: Solution) -> dict[str, Any]:
    certificate, run = solution.certificate, solution.run
    optional = {name: getattr(solution, name) for name in ("classes", "margin", "rho", "epsilon", "w")}
    return {
        "status": solution.status,
        "objective": solution.objective,
        **{name: getattr(certificate, name) for name in ("gap", "primal", "dual", "w_error")},
        "b": solution.b,
        "b_interval": solution.b_interval,
        **{name: len(getattr(solution.partition, name)) for name in ALPHA_CLASSES},
        "exact": solution.partition.exact,
        **{name: getattr(run, name) for name in ("backend", "form", "claim", "iterations")},
        "seconds": sum(run.seconds.values()),
        **{name: value for name, value in optional.items() if value is not None},
    }


def report(result: Fit) -> None:
    predictor, solutions = result.predictor, result.solutions
    if len(solutions) == 1:
        say(solutions[0].summary())
        return
    certified = sum(solution.status == Status.OPTIMAL for solution in solutions)
    say(f"{predictor.problem}, {predictor.kernel}, one problem for each pair of classes\n")
    shown = sorted(solutions, key=lambda solution: solution.status == Status.OPTIMAL)[:LISTED_PAIRS]
    header = ("classes", "status", "solver", "objective", "gap", *ALPHA_CLASSES)
    print_table(header, map(_pair_cells, shown), text_columns=3)
    if len(solutions) > len(shown):
        say(f"and {len(solutions) - len(shown)} more, which --json lists")
    gap = max(found.gap for found in predictor.certificates)
    say(f"\n{certified} of {len(solutions)} optimal, largest gap {gap:.1e}, {_support_count(result)} support vectors")


def _pair_cells(solution: Solution) -> list[object]:
    classes = " / ".join(map(label_text, np.asarray(solution.classes).tolist()))
    figures = f"{solution.objective:.9g}", f"{solution.certificate.gap:.1e}"
    counts = (len(getattr(solution.partition, name)) for name in ALPHA_CLASSES)
    solver = f"{solution.run.backend}, {solution.run.form}"
    return [classes, verdict(solution.status), solver, *figures, *counts]
