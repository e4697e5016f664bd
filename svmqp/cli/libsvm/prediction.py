"""`svm-predict`."""

from dataclasses import replace

import numpy as np

from svmqp.arrays import Array, Data
from svmqp.cli.libsvm.flags import SCALE_LINES, check_output, output, parsed, regression_scores, whole
from svmqp.cli.output import say
from svmqp.errors import InvalidProblemError
from svmqp.io import Predictor, load_model
from svmqp.io.data import Trained, load_libsvm

USAGE = "svm-predict [FLAGS] TEST_FILE MODEL_FILE OUTPUT_FILE"


def run(words: list[str]) -> None:
    flags, (source, model, target) = parsed(words, {"-b": 1, "-q": 0}, (3,), USAGE)
    given = dict(flags)
    has_probability = whole("-b", given.get("-b", ["0"])[0], 0, 1)
    check_output(target, source, model)
    predictor = load_model(model)
    if predictor.classes is not None and predictor.classes.dtype.kind not in "iuf":
        raise InvalidProblemError(f"{model} has labels that are not numbers. Use svmqp predict.")
    offers_probability = predictor._has_probabilities or predictor.residual_scale is not None
    if has_probability and not offers_probability:
        raise InvalidProblemError(f"{model} has no probabilities. Train it with -b 1.")
    data = load_libsvm(source, Trained.of(predictor))
    predictor, y = replace(predictor, any_width=True, encoding=None), np.asarray(data.y)
    if has_probability and predictor.density_marks is not None:
        predictions, table = predictor.predict(data.X), predictor.predict_proba(data.X).tolist()
        rows = (
            f"{label:g} {inside:g} {outside:g}" for label, (outside, inside) in zip(predictions, table, strict=True)
        )
        lines = ["label normal outlier", *rows]
    elif has_probability and predictor.sigmoids is not None:
        predictions, lines = _with_probabilities(predictor, data.X)
    else:
        predictions = predictor.predict(data.X)
        lines = [f"{value:.17g}" for value in predictions.tolist()]
    with output(target) as stream:
        stream.write("".join(f"{line}\n" for line in lines).encode())
    if "-q" in given:
        return
    if has_probability and predictor.residual_scale is not None:
        say(f"Prob. model for test data: {SCALE_LINES}{predictor.residual_scale:g}")
    elif offers_probability and not has_probability:
        say("Model supports probability estimates, but disabled in prediction.")
    if predictor.classes is None:
        error, correlation = regression_scores(predictions, y)
        say(f"Mean squared error = {error:g} (regression)")
        say(f"Squared correlation coefficient = {correlation:g} (regression)")
    else:
        correct = np.count_nonzero(predictions == y)
        say(f"Accuracy = {100 * correct / len(y):g}% ({correct}/{len(y)}) (classification)")


def _with_probabilities(predictor: Predictor, X: Data) -> tuple[Array, list[str]]:
    """The columns are in the order of the model file, which has the positive one of two classes first."""
    classes, table = np.asarray(predictor.classes), predictor.predict_proba(X)
    if len(classes) == 2:
        classes, table = classes[::-1], table[:, ::-1]
    likeliest = classes[table.argmax(axis=1)]
    rows = [[label, *row] for label, row in zip(likeliest.tolist(), table.tolist(), strict=True)]
    lines = [" ".join([f"{label:.17g}", *(f"{value:g}" for value in row)]) for label, *row in rows]
    return likeliest, [" ".join(["labels", *(f"{label:.17g}" for label in classes.tolist())]), *lines]
