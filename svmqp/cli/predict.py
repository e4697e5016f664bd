"""`svmqp predict`: one label a line, and a score when the data has labels."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from svmqp.arrays import Array
from svmqp.cli import options
from svmqp.cli.output import note, print_json, working
from svmqp.cli.scores import confusion, print_confusion, scores_of, worded
from svmqp.errors import InvalidProblemError
from svmqp.status import Status
from svmqp.text import label_text

if TYPE_CHECKING:
    from svmqp.io import Predictor


def predict(
    model: options.Model,
    source: options.Source,
    *,
    table: options.TableFlags,
    skip_missing: Annotated[bool, Option("--skip-missing", help="Print NA for a row with a missing value.")] = False,
    values: Annotated[bool, Option("--values", help="Add the decision values to each line.")] = False,
    probability: Annotated[
        bool, Option("--probability", help="Give the likeliest class, and the probability of each.")
    ] = False,
    report: Annotated[bool, Option("--report", help="Show the confusion matrix, precision and recall.")] = False,
    memory: options.Memory = None,
    as_json: options.Json = False,
) -> None:
    """Predict with a saved model: one label a line."""
    from svmqp.cli import inputs
    from svmqp.io import load_model

    predictor = load_model(model)
    _check(model, predictor, probability, report)
    data, predictor = inputs.read_for_model(source, table, predictor, skip_missing=skip_missing)
    if report and data.y is None:
        raise InvalidProblemError(f"--report needs labels, and {source} has none. Name their column with --label.")
    if data.X.shape[1] > (d := predictor.n_features) and len(predictor.model.support):
        note(f"note: the data has {data.X.shape[1]} features and the model {d}; the others count as 0 in training")
    with working(f"Predicting {data.X.shape[0]} rows"):
        columns = _answers(predictor, data.X, values, probability)
    classes, predictions = predictor.classes, columns["predictions"]
    aligned = {name: _aligned(column, data.skipped) for name, column in columns.items()}
    if not as_json:
        names = [] if classes is None else list(map(label_text, classes.tolist()))
        if probability:
            note(f"note: the probabilities are those of {', '.join(names)}, in that order")
        _print_lines(list(aligned.values()), next(mark for mark in ("NA", "?", "") if mark not in names))
    scores = {} if data.y is None else scores_of(predictor, predictions, data.y, data.groups)
    if scores:
        note(worded(scores))
    if report and scores and classes is not None and data.y is not None:
        print_confusion(scores := scores | confusion(classes, predictions, data.y))
    if as_json:
        print_json(aligned | ({"classes": classes} if probability else {}) | scores)


def _check(path: Path, predictor: "Predictor", probability: bool, report: bool) -> None:
    if statuses := {certificate.status for certificate in predictor.certificates} - {Status.OPTIMAL}:
        note(f"warning: this model was not certified when it was fitted ({', '.join(sorted(statuses))})")
    if (probability or report) and predictor.classes is None:
        flag = "--probability" if probability else "--report"
        raise InvalidProblemError(f"{flag} is for classes, and {path} is a model of {predictor.problem}.")
    if probability and not predictor._has_probabilities:
        raise InvalidProblemError(f"{path} has no probabilities. Fit it with --probability.")


def _answers(predictor: Any, X: Any, values: bool, probability: bool) -> dict[str, Array]:
    if not probability:
        found = {"predictions": predictor.predict(X)}
    else:
        table = predictor.predict_proba(X)
        is_one_class = predictor.density_marks is not None  # whose probability is ½ on both sides of f = 0
        labels = predictor.predict(X) if is_one_class else predictor.classes[table.argmax(axis=1)]
        found = {"predictions": labels, "probabilities": table}
    return found | ({"values": predictor.decision_function(X)} if values else {})


def _aligned(column: Array, skipped: tuple[int, ...]) -> list[Any]:
    """With None in the place of each row that was left out."""
    answers, gaps = iter(column.tolist()), set(skipped)
    return [None if place in gaps else next(answers) for place in range(len(column) + len(gaps))]


def _print_lines(columns: list[list[Any]], mark: str) -> None:
    labels, *more = columns
    answered = [
        [label_text(label), *(repr(value) for part in parts for value in (part if isinstance(part, list) else [part]))]
        for label, *parts in zip(labels, *more, strict=True)
        if label is not None
    ]
    lines, gap = map("\t".join, answered), "\t".join([mark] * len(answered[0]))
    print("\n".join(gap if label is None else next(lines) for label in labels), flush=True)
