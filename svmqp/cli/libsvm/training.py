"""`svm-train`."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import typer

from svmqp.arrays import Array, Data
from svmqp.cli import files, remarks
from svmqp.cli.libsvm.flags import SCALE_LINES, Flags, check_output, number, output, parsed, regression_scores, whole
from svmqp.cli.libsvm.shuffling import Shuffler, class_order
from svmqp.cli.output import NOT_CERTIFIED, note, on_terminal, say
from svmqp.errors import InvalidProblemError
from svmqp.io import Predictor, libsvm_model
from svmqp.io.data import load_libsvm
from svmqp.kernels import Linear
from svmqp.problems.registry import CLASSIFIERS, REGRESSIONS, problem_parameters
from svmqp.results.models.model import Model
from svmqp.results.models.probability import density_marks
from svmqp.results.solution import Solution
from svmqp.status import Status
from svmqp.training.calibration import FOLDS
from svmqp.training.fitting import Fit, train
from svmqp.training.labels import Labels
from svmqp.training.nu import check_nu, largest_nus
from svmqp.training.solver import Solver
from svmqp.training.spec import TrainingSpec

USAGE = "svm-train [FLAGS] TRAINING_FILE [MODEL_FILE]"
COUNTS = {f"-{letter}": 1 for letter in "stdgrcnpmehbwv"} | {"-q": 0}
PROBLEMS = ("c-svc", "nu-svc", "one-class", "epsilon-svr", "nu-svr")
KERNELS = ("linear", "poly", "rbf", "sigmoid", "precomputed")
DEFAULTS = {"-s": "0", "-t": "2", "-d": "3", "-g": "0", "-r": "0", "-c": "1", "-n": "0.5", "-p": "0.1", "-e": "0.001"}
DEFAULTS |= {"-b": "0", "-h": "1", "-m": "100"}
LOOSEST_GAP = 1e-6  # whatever -e says
OUTLIER = 5 * math.sqrt(2)  # times the mean error: five standard deviations of a Laplace distribution


def run(words: list[str]) -> None:
    flags, (source, *named) = parsed(words, COUNTS, (1, 2), USAGE)
    given = DEFAULTS | {flag: values[0] if values else "" for flag, values in flags}
    spec, target = _spec(given), named[0] if named else f"{Path(source).name}.model"
    folds = whole("-v", given["-v"], 2) if "-v" in given else None
    if folds is None:
        check_output(target, source)
    if (tol := number("-e", given["-e"])) <= 0:
        raise InvalidProblemError(f"-e must be above 0, not {given['-e']}.")
    has_probability = bool(whole("-b", given["-b"], 0, 1))
    data = load_libsvm(source, precomputed=spec.kernel == "precomputed")
    X, y = data.X, np.asarray(data.y)
    if spec.problem in CLASSIFIERS and y.dtype.kind == "f" and (y % 1).any():
        raise InvalidProblemError(
            f"{source}: classes are whole numbers, and {y[y % 1 != 0][0]} is not. Regression is -s 3."
        )
    spec = replace(spec, gamma=spec.gamma or 1 / max(X.shape[1] - 1 + data.first_index, 1))
    solver = Solver(tol=min(tol, LOOSEST_GAP), progress=on_terminal() and "-q" not in given)
    trainer = Trainer(spec, solver, X, y, _class_weights(flags, spec, y), Shuffler(), "-q" in given)
    rows = np.arange(len(y)) if data.serials is None else np.argsort(np.argsort(data.serials))  # in the file's order
    if folds is None:
        predictor = trainer.fitted(rows, has_probability)
        if "-q" not in given:
            remarks.warn_if_useless(predictor, y, scale_with="svm-scale")
        with output(target) as stream:
            libsvm_model.write(files.as_in_file(predictor, data), stream)
    else:
        if spec.problem == "nu-svc" and len(np.unique(y)) > 1:
            check_nu(spec.parameters["nu"], Labels.of(y))
        _report(trainer.held_out(rows, folds, has_probability), y[rows], spec.problem)
    if trainer.worst_gap > max(tol, LOOSEST_GAP):
        raise typer.Exit(NOT_CERTIFIED)


def _spec(given: dict[str, str]) -> TrainingSpec:
    problem, kernel = PROBLEMS[whole("-s", given["-s"], 0, 4)], KERNELS[whole("-t", given["-t"], 0, 4)]
    values = {name: number(flag, given[flag]) for name, flag in {"C": "-c", "nu": "-n", "epsilon": "-p"}.items()}
    parameters = {name: values.get(name, default) for name, default in problem_parameters(problem).items()}
    number("-m", given["-m"])
    whole("-h", given["-h"], 0, 1)
    shape = number("-g", given["-g"]), whole("-d", given["-d"], 0), number("-r", given["-r"])
    return TrainingSpec(problem, parameters, False, kernel, *shape, indefinite="stationary")


def _class_weights(flags: Flags, spec: TrainingSpec, y: Array) -> dict[int, float]:
    """A repeated one multiplies."""
    weights: dict[int, float] = {}
    for flag, values in flags:
        if not flag.startswith("-w"):
            continue
        label, factor = whole("-wi", flag[2:], -(2**31)), number(flag, values[0])
        if factor < 0:
            raise InvalidProblemError(f"{flag} must be 0 or more, not {values[0]}.")
        if spec.problem != "c-svc":
            note(f"warning: {flag} has no effect, since weights are for C-SVC (-s 0) alone")
        elif label not in y:
            note(f"warning: {flag} has no effect, since no row has the class {label}")
        weights[label] = weights.get(label, 1.0) * factor
    return weights if spec.problem == "c-svc" else {}


def _with_density_marks(predictor: Predictor, X: Data) -> Predictor:
    if (marks := density_marks(predictor.decision_function(X))) is None:
        raise InvalidProblemError("-b 1 needs five rows inside and five outside. Change -n, or train on more rows.")
    return replace(predictor, density_marks=marks)


class ClassPlace(int):
    """A class's place in LIBSVM's order, by which it sorts. A message shows its label."""

    label: Any

    def __new__(cls, place: int, label: Any = None) -> "ClassPlace":
        found = super().__new__(cls, place)
        found.label = label
        return found

    def __repr__(self) -> str:
        return repr(self.label)


@dataclass
class Trainer:
    """Fits some of the rows, in the order that LIBSVM would meet them in: that decides its classes and its folds."""

    spec: TrainingSpec
    solver: Solver
    X: Data
    y: Array
    class_weights: dict[int, float]
    shuffler: Shuffler
    is_quiet: bool
    worst_gap: float = 0.0

    def fitted(self, rows: Array, has_probability: bool) -> Predictor:
        is_gram, y = self.spec.kernel == "precomputed", self.y[rows]
        X = self.X[np.ix_(rows, rows)] if is_gram else self.X[rows]
        scale = self._residual_scale(rows) if has_probability and self.spec.problem in REGRESSIONS else None
        if self.spec.problem not in CLASSIFIERS:
            predictor = replace(self._noted(train(self.spec, X, y, self.solver)), residual_scale=scale)
            if has_probability and self.spec.problem == "one-class":
                predictor = _with_density_marks(predictor, X)
        elif len(classes := class_order(y)) == 1:
            note(f"warning: the training rows have only the class {classes[0]}, which the model always predicts")
            empty = Model(
                Linear(), self.X.shape[1], np.empty(0, np.intp), self.X[:0], np.empty(0), 1.0, classes[[0, 0]]
            )
            return Predictor(empty, self.spec.problem)
        else:
            predictor = self._classifier(X, y, classes[::-1] if len(classes) == 2 else classes, has_probability)
        if not is_gram:
            return predictor
        model = replace(predictor.model, support=rows[predictor.model.support], n_features=len(self.y))
        return replace(predictor, model=model)

    def _classifier(self, X: Data, y: Array, classes: Array, has_probability: bool) -> Predictor:
        """It is fitted to the classes' places in this order."""
        places = np.array([ClassPlace(place, label) for place, label in enumerate(classes.tolist())], object)
        codes, spec = places[np.argsort(classes)[np.searchsorted(np.sort(classes), y)]], self.spec
        if spec.problem == "nu-svc" and len(y) < len(self.y):  # a fold can take a little less than the whole file
            nu = min(spec.parameters["nu"], largest_nus(Labels.of(y)).max())
            spec = spec.at(nu=nu)
        weights = {code: self.class_weights.get(label, 1.0) for code, label in enumerate(classes.tolist())}
        folds = self.shuffler.probability_folds if has_probability else None
        predictor = self._noted(train(spec, X, codes, self.solver, class_weight=weights, probability=folds))
        model: Any = predictor.model
        return replace(predictor, model=replace(model, classes=classes[model.classes.astype(np.intp)]))

    def held_out(self, rows: Array, count: int, has_probability: bool) -> Array:
        """The prediction for each of these rows, from the folds that it is not in."""
        has_classes, predictions = self.spec.problem in CLASSIFIERS, np.empty(len(rows))
        if len(rows) < 2:
            raise InvalidProblemError("cross-validation needs at least two rows.")
        if count > len(rows):
            note(f"warning: there are only {len(rows)} rows, so each is a fold of its own")
        folds = self.shuffler.folds(count, len(rows), self.y[rows] if has_classes else None)
        for place, test in enumerate(folds):
            others = rows[np.concatenate(folds[:place] + folds[place + 1 :])]
            if not len(others):
                raise InvalidProblemError("a fold holds every row, since each class has only one.")
            predictor, X = self.fitted(others, has_probability and self.spec.problem != "one-class"), self.X[rows[test]]
            if predictor.sigmoids is None or predictor.classes is None:
                predictions[test] = predictor.predict(X)
            else:
                predictions[test] = predictor.classes[predictor.predict_proba(X).argmax(axis=1)]
        return predictions

    def _residual_scale(self, rows: Array) -> float:
        errors = np.abs(self.y[rows] - self.held_out(rows, FOLDS, False))
        scale = float(errors[errors <= OUTLIER * errors.mean()].mean())
        if not self.is_quiet:
            say(f"Prob. model for test data: {SCALE_LINES} {scale:g}")
        return scale

    def _noted(self, result: Fit) -> Predictor:
        predictor = result.predictor
        if predictor.kernel.convex:  # an indefinite kernel has no gap, and a warning has said so
            gaps = [verdict.gap for verdict in predictor.certificates if verdict.status != Status.STATIONARY]
            self.worst_gap = max([self.worst_gap, *gaps])
        if not self.is_quiet:
            sign = -1 if len(result.solutions) == 1 else 1
            lines = [line for solution in result.solutions for line in _lines(solution, self.spec, sign)]
            say("\n".join(lines + [f"Total nSV = {len(predictor.model.support)}"] * (self.spec.problem in CLASSIFIERS)))
        return predictor


def _lines(solution: Solution, spec: TrainingSpec, sign: int) -> list[str]:
    """LIBSVM's, and then the certificate. Its `obj` is the dual's as a minimum, and its `rho` is `sign` times b."""
    objective, caps, levels = -solution.objective, solution.alpha + solution.beta, []
    if spec.problem == "nu-svc" and solution.rho and solution.rho > 0:
        objective, levels = objective / solution.rho**2, [f"C = {1 / solution.rho:f}"]
    elif spec.problem == "nu-svr":
        levels = [f"epsilon = {solution.epsilon:f}"]
    elif spec.problem in ("c-svc", "epsilon-svr") and np.allclose(caps, caps[0]):
        levels = [f"nu = {solution.alpha.sum() / caps.sum():f}"]
    parts = solution.partition
    return [
        f"optimization finished, #iter = {solution.run.iterations or 0}",
        *levels,
        f"obj = {objective:f}, rho = {sign * solution.b:f}",
        f"nSV = {len(parts.free) + len(parts.bound)}, nBSV = {len(parts.bound)}",
        f"{solution.status}, duality gap = {solution.certificate.gap:.1e}",
    ]


def _report(predictions: Array, y: Array, problem: str) -> None:
    if problem not in REGRESSIONS:
        say(f"Cross Validation Accuracy = {100 * np.mean(predictions == y):g}%")
        return
    error, correlation = regression_scores(predictions, y)
    say(f"Cross Validation Mean squared error = {error:g}")
    say(f"Cross Validation Squared correlation coefficient = {correlation:g}")
