"""From flags to what the library takes. A flag that would have no effect is reported."""

import math
from typing import TYPE_CHECKING, Any

from svmqp.cli.options import KernelFlags, KernelKind, ProblemFlags, ProblemKind, SettingFlags, SolverFlags, number
from svmqp.cli.output import note
from svmqp.errors import InvalidProblemError
from svmqp.resources import GIB
from svmqp.validation import as_number

if TYPE_CHECKING:
    from svmqp.estimators.training import TrainingSpec

DEFAULTS: dict[str, dict[str, Any]] = {
    ProblemKind.C_SVC: {"C": 1.0, "loss": "hinge", "intercept": True},
    ProblemKind.NU_SVC: {"nu": 0.5},
    ProblemKind.EPSILON_SVR: {"C": 1.0, "epsilon": 0.1, "intercept": True},
    ProblemKind.NU_SVR: {"C": 1.0, "nu": 0.5},
    ProblemKind.ONE_CLASS: {"nu": 0.5},
}
KERNEL_PARAMETERS = {
    "linear": (),
    "rbf": ("gamma",),
    "laplacian": ("gamma",),
    "poly": ("gamma", "degree", "coef0"),
    "sigmoid": ("gamma", "coef0"),
}


def spec(problem: ProblemFlags, kernel: KernelFlags, gamma: str | None) -> "TrainingSpec":
    from svmqp.estimators.training import TrainingSpec

    chosen = kernel_settings(kernel, None if gamma is None else gamma_value(gamma))
    return TrainingSpec(problem.problem.value, problem_parameters(problem.problem, problem, {}), **chosen)


def problem_parameters(kind: str, flags: SettingFlags, recorded: dict[str, Any]) -> dict[str, Any]:
    """The keyword arguments of the problem's class: from the flags, else as a model file `recorded`, else defaults."""
    if flags.hard and (flags.C is not None or kind != ProblemKind.C_SVC):
        raise InvalidProblemError("--hard is c-svc with an infinite C; it goes with neither -C nor another --problem.")
    given = {
        "-C": ("C", math.inf if flags.hard else flags.C),
        "--nu": ("nu", flags.nu),
        "--epsilon": ("epsilon", flags.epsilon),
        "--loss": ("loss", flags.loss and flags.loss.value),
        "--no-intercept": ("intercept", False if flags.no_intercept else None),
    }
    parameters = {name: recorded.get(name, default) for name, default in DEFAULTS[kind].items()}
    for flag, (name, value) in given.items():
        if value is None:
            continue
        if name not in parameters:
            takers = " or ".join(other for other, defaults in DEFAULTS.items() if name in defaults)
            raise InvalidProblemError(f"{flag} does not apply to {kind}; it goes with --problem {takers}.")
        parameters[name] = value
    return parameters


def kernel_settings(flags: KernelFlags, gamma: Any) -> dict[str, Any]:
    name = "poly" if flags.kernel == KernelKind.POLYNOMIAL else flags.kernel.value
    settings = {"kernel": name, "standardize": flags.standardize}
    for parameter, value in {"gamma": gamma, "degree": flags.degree, "coef0": flags.coef0}.items():
        if value is not None and parameter in KERNEL_PARAMETERS[name]:
            settings[parameter] = value
        elif value is not None:
            note(f"warning: --{parameter} has no effect on the {name} kernel")
    return settings


def solver_settings(flags: SolverFlags) -> dict[str, Any]:
    return vars(flags) | {"form": flags.form.value}


def gamma_value(text: str) -> str | float:
    return text if text in ("scale", "auto") else number(text, "--gamma")


def memory_bytes(gibibytes: float | None) -> float | None:
    return None if gibibytes is None else as_number(gibibytes, "--memory") * GIB
