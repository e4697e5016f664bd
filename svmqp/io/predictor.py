"""Whatever has been fitted, as the `Predictor` that a model file holds."""

from dataclasses import replace
from typing import Any

from svmqp.errors import InvalidProblemError
from svmqp.problems.registry import RECORDED
from svmqp.results.models.all_in_one import AllInOne
from svmqp.results.models.model import Model
from svmqp.results.models.predictor import Predictor, Verdict
from svmqp.results.solution import Solution


def as_predictor(fitted: Any) -> Predictor:
    if isinstance(fitted, Solution):
        predictor = as_predictor(fitted.model)
        problem = "nu-svc" if fitted.position is not None and fitted.rho is not None else predictor.problem
        return replace(predictor, problem=problem, certificates=(Verdict.of(fitted),))
    if isinstance(fitted, Model | AllInOne):
        model, names = replace(fitted, feature_names=None), fitted.feature_names
        if fitted.kind not in RECORDED:
            return Predictor(model, _kind_shown_by(fitted), feature_names=names)
        return Predictor(model, fitted.kind, feature_names=names, settings=fitted.settings)
    if isinstance(fitted, Predictor):
        return fitted
    if isinstance(getattr(fitted, "predictor_", None), Predictor):
        return replace(fitted.predictor_, break_ties=bool(getattr(fitted, "break_ties", False)))
    raise InvalidProblemError(
        "The model must be a Solution, a Model, a Predictor or a fitted estimator from svmqp.estimators, "
        f"and this {type(fitted).__name__} is none of them."
    )


def _kind_shown_by(model: Model | AllInOne) -> str:
    """For a model built by hand, of a user's own problem, or pickled before models recorded their kind."""
    if isinstance(model, AllInOne):
        return "crammer-singer"  # which predicts the same
    if model.classes is None:
        return "epsilon-svr"
    one_sided = len(model.coef) > 0 and model.coef.min() > 0 and not model.balanced
    return "one-class" if one_sided and model.b and model.classes.tolist() == [-1, 1] else "c-svc"
