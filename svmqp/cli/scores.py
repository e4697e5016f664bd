"""How predictions compare with the labels: the score, and for classes the confusion matrix."""

from typing import TYPE_CHECKING, Any

import numpy as np

from svmqp.arrays import Array
from svmqp.cli.output import note, print_table
from svmqp.problems.pairs import pairs_in_order
from svmqp.text import label_text

if TYPE_CHECKING:
    from svmqp.io import Predictor

WIDEST_MATRIX = 30  # classes; with more, only --json has it

Scores = dict[str, Any]


def scores_of(
    predictor: "Predictor", predictions: Array, y: Array, groups: Array | None, weights: Array | None = None
) -> Scores:
    """Empty, with a note that says why, if there are none."""
    if predictor.classes is None and y.dtype.kind == "U":
        note("warning: the labels are not all numbers, so there is no score")
        return {}
    if (predictor.settings or {}).get("grouped") and groups is None:
        note("note: there is no score, since the model was fitted with groups; name their column with --group")
        return {}
    if predictor.problem == "ranking":
        numbers = np.zeros(len(y), np.intp) if groups is None else np.unique(groups, return_inverse=True)[1]
        correct, pairs = pairs_in_order(predictions, y, numbers)
        if not pairs:
            note("note: there is no score, since no two rows of a group differ in their labels")
            return {}
        return {"pair_accuracy": correct / pairs, "correct": correct, "pairs": pairs, "rows": len(y)}
    if predictor.classes is None:
        error = float(np.average((predictions - y) ** 2, weights=weights))
        variance = float(np.average((y - np.average(y, weights=weights)) ** 2, weights=weights))
        return {"mean_squared_error": error, "r2": 1 - error / variance if variance else float("nan"), "rows": len(y)}
    truth, guesses = _spelled(y), _spelled(predictions)
    unknown = set(truth) - set(_spelled(predictor.classes))
    if unknown and predictor.problem == "one-class":
        note("note: there is no score, since the labels are not 1 (inside) and -1 (outside)")
        return {}
    if unknown:
        note(
            f"warning: {len(unknown)} label(s) such as {min(unknown)!r} are no class of the model, and count as errors"
        )
    hits = [label == guess for label, guess in zip(truth, guesses, strict=True)]
    return {"accuracy": float(np.average(hits, weights=weights)), "correct": sum(hits), "rows": len(y)}


def worded(scores: Scores) -> str:
    if "accuracy" in scores and scores.get("weighted"):
        return f"Accuracy = {100 * scores['accuracy']:g}% of the weight"
    if "accuracy" in scores:
        return f"Accuracy = {100 * scores['accuracy']:g}% ({scores['correct']}/{scores['rows']})"
    if "pair_accuracy" in scores:
        return f"Pairs in order = {100 * scores['pair_accuracy']:g}% ({scores['correct']}/{scores['pairs']})"
    return f"Mean squared error = {scores['mean_squared_error']:g}, R2 = {scores['r2']:g} ({scores['rows']} rows)"


def confusion(classes: Array, predictions: Array, y: Array) -> Scores:
    """A row for each true class and a column for each predicted one. Labels that the model lacks come last."""
    truth, known = _spelled(y), _spelled(np.unique(classes))
    names = known + sorted(set(truth) - set(known))
    places = {name: place for place, name in enumerate(names)}
    matrix = np.zeros((len(names), len(known)), int)
    np.add.at(matrix, ([places[name] for name in truth], [places[name] for name in _spelled(predictions)]), 1)
    hits, predicted = (np.pad(part, (0, len(names) - len(known))) for part in (matrix.diagonal(), matrix.sum(axis=0)))
    with np.errstate(invalid="ignore"):
        return {
            "labels": names,
            "confusion": matrix,
            "precision": hits / predicted,
            "recall": hits / matrix.sum(axis=1),
        }


def print_confusion(report: Scores) -> None:
    """On standard error, beside the score. A share of no rows is left blank."""
    matrix = report["confusion"]
    shown = matrix.shape[1] if matrix.shape[1] <= WIDEST_MATRIX else 0
    header = ["true \\ predicted" if shown else "class", *report["labels"][:shown], "rows", "precision", "recall"]
    rows = (
        [name, *counts[:shown], counts.sum(), *("" if np.isnan(share) else f"{share:.3f}" for share in shares)]
        for name, counts, *shares in zip(report["labels"], matrix, report["precision"], report["recall"], strict=True)
    )
    print_table(header, rows, text_columns=1, stderr=True)


def _spelled(labels: Array) -> list[str]:
    return list(map(label_text, labels.tolist()))
