"""From flags to what the library takes. A flag that would have no effect is reported."""

import math
import re
from pathlib import Path
from typing import Any

from svmqp.cli.options import KERNEL_ALIASES, KernelFlags, ProblemFlags, SettingFlags, SolverFlags, number
from svmqp.cli.output import note, on_terminal
from svmqp.errors import InvalidProblemError
from svmqp.kernels.registry import kernel_parameters
from svmqp.problems.registry import CLASSIFIERS, PROBLEMS, penalties, problem_parameters
from svmqp.results.models.categories import UNSEEN, Vocabulary
from svmqp.text import label_text, listed
from svmqp.training.solver import Solver
from svmqp.training.spec import TrainingSpec
from svmqp.validation import as_number


def spec(problem: ProblemFlags, kernel: KernelFlags, gamma: str | None) -> TrainingSpec:
    chosen = kernel_settings(kernel, None if gamma is None else gamma_value(gamma))
    return TrainingSpec(problem.problem, problem_settings(problem.problem, problem, {}), **chosen)


def problem_settings(kind: str, flags: SettingFlags, recorded: dict[str, Any]) -> dict[str, Any]:
    """The keyword arguments of the problem's class: from the flags, else as a model file `recorded`, else defaults."""
    if flags.hard and (flags.C is not None or kind != "c-svc"):
        raise InvalidProblemError("--hard is c-svc with an infinite C; it goes with neither -C nor another --problem.")
    given = {
        "-C": ("C", math.inf if flags.hard else flags.C),
        "--nu": ("nu", flags.nu),
        "--epsilon": ("epsilon", flags.epsilon),
        "--quantile": ("quantile", flags.quantile),
        "--delta": ("delta", flags.delta),
        "--loss": ("loss", flags.loss),
        "--l1": ("l1", flags.l1),
        "--l2": ("l2", flags.l2),
        "--no-intercept": ("intercept", False if flags.no_intercept else None),
    }
    parameters = {name: recorded.get(name, default) for name, default in _defaults(kind).items()}
    for flag, (name, value) in given.items():
        if value is None:
            continue
        if name not in parameters:
            takers = " or ".join(other for other in PROBLEMS if name in _defaults(other))
            raise InvalidProblemError(f"{flag} does not apply to {kind}; it goes with --problem {takers}.")
        parameters[name] = value
    return {name: value for name, value in parameters.items() if value != penalties(kind).get(name)}


def _defaults(kind: str) -> dict[str, Any]:
    return problem_parameters(kind) | penalties(kind)


def kernel_settings(flags: KernelFlags, gamma: Any) -> dict[str, Any]:
    name = KERNEL_ALIASES.get(flags.kernel, flags.kernel)
    settings = {"kernel": name, "standardize": flags.standardize}
    for parameter, value in {"gamma": gamma, "degree": flags.degree, "coef0": flags.coef0}.items():
        if value is not None and parameter in kernel_parameters(name):
            settings[parameter] = value
        elif value is not None:
            note(f"warning: --{parameter} has no effect on the {name} kernel")
    return settings


def require_classes(problem: str, flags: dict[str, Any]) -> None:
    for flag, value in flags.items():
        if value and problem not in CLASSIFIERS:
            raise InvalidProblemError(f"{flag} does not apply to {problem}; it goes with a classifier, such as c-svc.")


def class_weights(text: str | None, y: Any) -> Any:
    """As the estimators take them. A label may hold commas and signs of equality."""
    if text is None or text == "balanced":
        return text
    classes, weights = {label_text(label): label for label in sorted(set(y.tolist()))}, {}
    names = "|".join(map(re.escape, sorted(classes, key=len, reverse=True)))
    entries = re.findall(rf"({names}|.+?)=([^=,]+)(?:,|$)", text)
    if not entries or ",".join(map("=".join, entries)) != text.removesuffix(","):
        raise InvalidProblemError(f"--class-weight takes balanced, or LABEL=WEIGHT with commas between, not {text!r}.")
    for name, weight in entries:
        if (place := Vocabulary(list(classes), False, "--class-weight").place(name.strip(), False)) == UNSEEN:
            raise InvalidProblemError(f"--class-weight names {name!r}, and the classes are {listed(list(classes), 8)}.")
        weights[list(classes.values())[place]] = as_number(
            number(weight, "--class-weight"), "--class-weight", zero=True
        )
    return dict.fromkeys(classes.values(), 1.0) | weights


def gamma_value(text: str) -> str | float:
    return text if text in ("scale", "auto") else number(text, "--gamma")


def backend(name: str, allow_code: bool) -> Any:
    """A name as it is, or an instance of the user's own class."""
    from svmqp.backends.registry import is_family

    if ":" not in name or is_family(name.partition(":")[0]):
        return name
    if not allow_code:
        raise InvalidProblemError(
            f"Unknown backend {name!r}: `svmqp backends` lists them. If it is a class of your own, pass --allow-code."
        )
    from svmqp.study.functions import imported_backend

    return imported_backend(name, Path.cwd())


def solver(flags: SolverFlags, max_iter: int | None = None) -> Solver:
    given: dict[str, Any] = vars(flags) | {"backend": backend(flags.backend, flags.allow_code), "max_iter": max_iter}
    del given["allow_code"]
    given["progress"] = flags.progress or on_terminal()
    return Solver(**given)
