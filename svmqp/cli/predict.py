"""`svmqp predict`: one label a line, and a score when the data has labels."""

from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from typer import Option

from svmqp.arrays import Array
from svmqp.cli import options
from svmqp.cli.output import note, print_json, working
from svmqp.problems.pairs import pairs_in_order
from svmqp.status import Status
from svmqp.text import label_text

if TYPE_CHECKING:
    from svmqp.io import Predictor


def predict(
    model: options.Model,
    source: options.Source,
    *,
    table: options.TableFlags,
    values: Annotated[bool, Option("--values", help="Add the decision values to each line.")] = False,
    as_json: options.Json = False,
) -> None:
    """Predict with a saved model: one label a line."""
    from svmqp.cli import inputs
    from svmqp.io import load_model

    predictor = load_model(model)
    if statuses := {certificate.status for certificate in predictor.certificates} - {Status.OPTIMAL}:
        note(f"warning: this model was not certified when it was fitted ({', '.join(sorted(statuses))})")
    d = predictor.n_features
    data, predictor = inputs.read_for_model(source, table, predictor)
    if data.X.shape[1] > d:
        note(f"note: the data has {data.X.shape[1]} features and the model {d}; the others count as 0 in training")
    with working(f"Predicting {data.X.shape[0]} rows"):
        predictions = predictor.predict(data.X)
        decisions = predictor.decision_function(data.X) if values else None
    if not as_json:
        _print_lines(predictions, decisions)
    scores = {} if data.y is None else _scores(predictor, predictions, data.y, data.groups)
    if as_json:
        print_json({"predictions": predictions, **({"values": decisions} if values else {}), **scores})


def _print_lines(predictions: Array, decisions: Array | None) -> None:
    lines = list(map(label_text, predictions.tolist()))
    if decisions is not None:
        rows = decisions.reshape(len(lines), -1).tolist()
        lines = ["\t".join([line, *map(repr, row)]) for line, row in zip(lines, rows, strict=True)]
    print("\n".join(lines), flush=True)


def _scores(predictor: "Predictor", predictions: Array, y: Array, groups: Array | None) -> dict[str, Any]:
    if predictor.classes is None and y.dtype.kind == "U":
        note("warning: the labels are not all numbers, so there is no score")
        return {}
    if (predictor.settings or {}).get("grouped") and groups is None:
        note("note: there is no score, since the model was fitted with groups; name their column with --group")
        return {}
    if predictor.problem == "ranking":
        return _ranking_scores(predictions, y, groups)
    if predictor.classes is None:
        return _regression_scores(predictions, y)
    truth, guesses = (np.array(list(map(label_text, labels.tolist()))) for labels in (y, predictions))
    unknown = set(truth.tolist()) - set(map(label_text, predictor.classes.tolist()))
    if unknown and predictor.problem == "one-class":
        note("note: there is no score, since the labels are not 1 (inside) and -1 (outside)")
        return {}
    if unknown:
        note(
            f"warning: {len(unknown)} label(s) such as {min(unknown)!r} are no class of the model, and count as errors"
        )
    correct = int((truth == guesses).sum())
    note(f"Accuracy = {100 * correct / len(y):g}% ({correct}/{len(y)})")
    return {"accuracy": correct / len(y), "correct": correct, "rows": len(y)}


def _ranking_scores(predictions: Array, y: Array, groups: Array | None) -> dict[str, Any]:
    numbers = np.zeros(len(y), np.intp) if groups is None else np.unique(groups, return_inverse=True)[1]
    correct, pairs = pairs_in_order(predictions, y, numbers)
    if not pairs:
        note("note: there is no score, since no two rows of a group differ in their labels")
        return {}
    note(f"Pairs in order = {100 * correct / pairs:g}% ({correct}/{pairs})")
    return {"pair_accuracy": correct / pairs, "correct": correct, "pairs": pairs, "rows": len(y)}


def _regression_scores(predictions: Array, y: Array) -> dict[str, Any]:
    error = float(np.mean((predictions - y) ** 2))
    r2 = 1 - error / float(y.var()) if y.var() > 0 else float("nan")
    note(f"Mean squared error = {error:g}, R2 = {r2:g} ({len(y)} rows)")
    return {"mean_squared_error": error, "r2": r2, "rows": len(y)}
