"""`svmqp verify`: prove how near a saved model is to the optimum on its training data."""

import math
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import typer

from svmqp.cli import options
from svmqp.cli.output import NOT_CERTIFIED, note, print_json, say, working
from svmqp.errors import InvalidProblemError
from svmqp.problems import Problem
from svmqp.problems.registry import CLASSIFIERS, OF_TWO_CLASSES
from svmqp.text import label_text
from svmqp.validation import as_rows

if TYPE_CHECKING:
    from svmqp.io import Dataset, Predictor
    from svmqp.verification import Proof


def verify(
    model: options.Model,
    source: options.Source,
    *,
    given: options.SettingFlags,
    table: options.TrainingTableFlags,
    tol: options.Tol = 1e-6,
    memory: options.Memory = None,
    as_json: options.Json = False,
) -> None:
    """Prove, in ball arithmetic, that a saved model is optimal on its training data.

    The model file gives the problem's settings. For one that does not, such as svm-train's, give them as to fit.
    """
    from svmqp.cli import inputs
    from svmqp.io import load_model
    from svmqp.verification import verify as prove

    predictor = load_model(model)
    parameters = _parameters(predictor, given)
    data, predictor = inputs.read_for_model(source, table, predictor, precomputed=predictor.kernel.traits.takes_gram)
    with working("Verifying"):
        problems = _problems(predictor, parameters, data, source)
        proofs = [prove(problem, replace(predictor, scaling=None), tol) for problem in problems]
    whole = _together(proofs)
    if as_json:
        each = [asdict(proof) | {"classes": problem.classes} for problem, proof in zip(problems, proofs, strict=True)]
        print_json(asdict(whole) | ({"pairs": each} if len(proofs) > 1 else {}))
    else:
        _report(problems, proofs, whole, tol)
    if not whole.holds:
        raise typer.Exit(NOT_CERTIFIED)


def _parameters(predictor: "Predictor", given: options.SettingFlags) -> dict[str, Any]:
    from svmqp.cli import settings

    recorded = dict(predictor.settings or {})
    if recorded.pop("weighted", False):
        raise InvalidProblemError(
            "The model was fitted with weights, which its file does not hold. State the problem with them in Python, "
            "and call svmqp.verify."
        )
    if "unrecorded" in recorded:
        raise InvalidProblemError(
            f"The model was fitted with {recorded['unrecorded']}, which its file does not hold. State the problem in "
            "Python, and call svmqp.verify."
        )
    parameters = settings.problem_settings(predictor.problem, given, recorded)
    if not recorded:
        shown = ", ".join(f"{name}={value}" for name, value in parameters.items())
        note(f"note: the model file does not record its settings, so the problem is {predictor.problem} with {shown}")
    return parameters


def _problems(predictor: "Predictor", parameters: dict[str, Any], data: "Dataset", source: str) -> list[Problem]:
    from svmqp.cli import inputs
    from svmqp.training.classes import family_of_classes
    from svmqp.training.labels import Labels
    from svmqp.training.spec import TrainingSpec

    X, kernel, spec = data.X, predictor.kernel, TrainingSpec(predictor.problem, parameters)
    if data.y is None and predictor.problem != "one-class":
        raise InvalidProblemError(f"{source} has no labels, and verify needs the training data.")
    if predictor.scaling is not None:
        if X.shape[1] != predictor.n_features:
            raise InvalidProblemError(f"{source} has {X.shape[1]} features, and the model {predictor.n_features}.")
        X = predictor.scaling.transform(X)
    if predictor.problem not in CLASSIFIERS:
        grouping = inputs.grouping(data, predictor.problem)
        if (predictor.settings or {}).get("grouped") and not grouping:
            raise InvalidProblemError("The model was fitted with groups. Name their column with --group.")
        return [spec.build(X, data.y, kernel, **grouping)]
    labels = Labels.of(_as_classes(data.y, predictor.classes, source))
    if kernel.traits.takes_gram and len(labels.classes) > 2 and predictor.problem in OF_TWO_CLASSES:
        raise InvalidProblemError("A precomputed kernel with more than two classes cannot be verified from a file.")
    family = family_of_classes(spec, as_rows(X, copy=False), kernel, [labels])
    return [family.problem(spec, p, family.workspace_for(p)) for p in range(family.count)]


def _as_classes(y: Any, classes: Any, source: str) -> Any:
    """The labels as the model spells them."""
    spelled = {label_text(label): place for place, label in enumerate(classes.tolist())}
    found = [label_text(label) for label in y.tolist()]
    if odd := sorted(set(found) ^ set(spelled)):
        raise InvalidProblemError(f"{source} is not the model's training data: only one has the class {odd[0]!r}.")
    return classes[np.array([spelled[label] for label in found])]


def _together(proofs: list["Proof"]) -> "Proof":
    """The bounds add over the pairs of classes, rounded outwards, and the gap is the worst pair's."""
    if len(proofs) == 1:
        return proofs[0]
    lower = math.nextafter(math.fsum(proof.lower for proof in proofs), -math.inf)
    upper = math.nextafter(math.fsum(proof.upper for proof in proofs), math.inf)
    return replace(max(proofs, key=lambda proof: proof.gap), lower=lower, upper=upper)


def _report(problems: list[Problem], proofs: list["Proof"], whole: "Proof", tol: float) -> None:
    say(repr(problems[0]) if len(proofs) == 1 else f"The sum over {len(proofs)} pairs of classes")
    say(f"  {whole.lower!r} ≤ optimum ≤ objective of the model ≤ {whole.upper!r}")
    failed = f" in {sum(not proof.holds for proof in proofs)} of {len(proofs)} pairs" if len(proofs) > 1 else ""
    if whole.holds:
        say(f"  holds: the gap is {whole.gap:.1e}, within {tol:g}")
    else:
        say(f"  does not hold{failed}: the gap is {whole.gap:.1e}, above {tol:g}")
