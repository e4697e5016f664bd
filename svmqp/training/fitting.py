"""`train`: from rows and settings to a fitted model and its solutions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmqp.arrays import Array, Data, Index, Vector
from svmqp.caching import cached_property
from svmqp.deadline import Deadline
from svmqp.dispatch.advice import warn_once
from svmqp.errors import InvalidProblemError
from svmqp.postprocess.reading import Solutions
from svmqp.problems.registry import ALL_IN_ONE, CLASSIFIERS
from svmqp.progress import showing
from svmqp.results.answers import unsolved
from svmqp.results.models.predictor import AnyModel, Predictor
from svmqp.results.models.scaling import Scaling
from svmqp.results.solution import Solution
from svmqp.results.solved import Solved
from svmqp.training.calibration import Calibration, stratified_folds
from svmqp.training.classes import AgainstRest, Pairs, family_of_classes
from svmqp.training.family import Family, Whole
from svmqp.training.labels import Labels
from svmqp.training.nu import check_nu
from svmqp.training.solver import Solver
from svmqp.training.solving import solve_family
from svmqp.training.spec import TrainingSpec

SECONDS_A_TERM = 5e-8  # to join the answers into one model, which is kept back from the time limit


@dataclass(frozen=True, eq=False)
class Fit:
    """It holds the training rows, so a caller keeps only its parts."""

    family: Family
    solved: Solved
    spec: TrainingSpec
    scaling: Scaling | None
    labels: Labels | None
    settings: dict[str, Any]
    sigmoids: Array | None = None

    @cached_property
    def model(self) -> AnyModel:
        return self.family.models(self.solved)[0]

    @cached_property
    def solutions(self) -> Solutions:
        """They share the model's support vectors."""
        is_shared = not self.spec.is_against_rest or self.spec.problem in ALL_IN_ONE
        return Solutions.of(self.solved, self.family.X, self.model if is_shared else None)

    @cached_property
    def predictor(self) -> Predictor:
        more = {"certificates": self.solved.verdicts(), "settings": self.settings, "sigmoids": self.sigmoids}
        return Predictor(self.model, self.spec.problem, self.scaling, **more)  # type: ignore[arg-type]


def train(
    spec: TrainingSpec,
    X: Data,
    y: Any,
    solver: Solver | None = None,
    *,
    weights: Vector | None = None,
    class_weight: Any = None,
    starts: Sequence[Solution] = (),
    probability: int | Callable[[Labels], Index] | None = None,
    groups: Array | None = None,
) -> Fit:
    """`probability` asks for sigmoids: it is the seed of their folds, or gives the folds. They get half of the time.

    Each of the `groups` stays in one of those folds. A ranking pairs only rows of one group.
    """
    solver = solver or Solver()
    if probability is not None and spec.problem in ALL_IN_ONE:
        raise InvalidProblemError(
            f"Probabilities come from pairs of classes, and {spec.problem} has none. In Python, wrap the estimator in "
            "scikit-learn's CalibratedClassifierCV."
        )
    with showing(solver.progress):
        deadline = Deadline(solver.time_limit)
        family, scaling, labels = family_of(spec, X, y, weights, class_weight, groups)
        if labels is not None:
            weights = np.where(labels.codes < 0, 0.0, labels.penalties(slice(None)))
        for_the_model = min(SECONDS_A_TERM * len(family) * family.most_rows, deadline.left() / 2)
        deadline = deadline.later(-for_the_model) if len(family) > 1 else deadline
        (solved,) = solve_family(family, [spec], solver, deadline.share(1 if probability is None else 2), starts=starts)
        sigmoids = None
        if probability is not None and isinstance(family, Pairs):
            folds = (
                probability(family.labels)
                if callable(probability)
                else stratified_folds(family.labels, probability, groups)
            )
            sigmoids = Calibration(spec, family, solved, solver, folds, deadline).sigmoids()
    settings = {name: _plain(value) for name, value in spec.parameters.items()}
    settings["weighted"] = weights is not None and bool((weights != 1).any())
    settings |= {"grouped": groups is not None} if spec.problem == "ranking" else {}
    fit = Fit(family, _completed(solved, family, spec), spec, scaling, labels, settings, sigmoids)
    warn_once(fit.solutions, solver.warning, "classes against the rest" if isinstance(family, AgainstRest) else "pairs")
    return fit


def family_of(
    spec: TrainingSpec, X: Data, y: Any, weights: Vector | None, class_weight: Any, groups: Array | None = None
) -> tuple[Family, Scaling | None, Labels | None]:
    X, kernel, scaling = spec.prepare(X, weights)
    if spec.problem not in CLASSIFIERS:
        return Whole(X, kernel, [weights], y, groups if spec.problem == "ranking" else None), scaling, None
    labels = Labels.of(y, weights, class_weight)
    if spec.problem == "nu-svc":
        check_nu(spec.parameters["nu"], labels)
    return family_of_classes(spec, X, kernel, [labels]), scaling, labels


def _completed(solved: Solved, family: Family, spec: TrainingSpec) -> Solved:
    """With f = 0 for the problems that the time limit left no turn for."""
    if solved.is_solved.all():
        return solved
    stated = family.statements(spec, np.arange(len(family)))
    assert stated is not None
    return replace(solved, rest=unsolved(stated))


def _plain(setting: Any) -> Any:
    """As JSON takes it, whichever kind of number it came as."""
    if isinstance(setting, bool | np.bool_):
        return bool(setting)
    return str(setting) if isinstance(setting, str) else float(setting)
