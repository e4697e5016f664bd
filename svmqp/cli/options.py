"""The flags that several commands share, in groups."""

import functools
import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, is_dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from svmqp.errors import InvalidProblemError
from svmqp.kernels.registry import KERNELS
from svmqp.problems.margins import LOSSES
from svmqp.problems.registry import PROBLEMS
from svmqp.resources import GIB, limits
from svmqp.validation import as_number


def choices(names: Iterable[str]) -> Any:
    """Typer takes a flag's choices as an enumeration. A command gets the plain name: see `with_flag_groups`."""
    return StrEnum("Choice", {name: name for name in names})


KERNEL_ALIASES = {"polynomial": "poly"}
ProblemKind: Any = choices(PROBLEMS)
KernelKind: Any = choices([*KERNELS, *KERNEL_ALIASES])
LossKind: Any = choices(LOSSES)
AlikeRule: Any = choices(["merge", "keep"])
FormKind: Any = choices(["auto", "primal", "dual"])


def _flag(name: str, value: str | None, meaning: str) -> Any:
    return Option(name, metavar=value, help=meaning)


Source = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="CSV, LIBSVM, ARFF, Parquet, xlsx, npz or mat; or iris, wine, digits, breast_cancer or diabetes.",
    ),
]
SkipMissing = Annotated[bool, _flag("--skip-missing", None, "Leave out the rows that have a missing value.")]
Model = Annotated[Path, Argument(metavar="MODEL", help="A file from --save, or a LIBSVM or LIBLINEAR model.")]
Scheduler = Annotated[str | None, _flag("--scheduler", "ADDRESS", "Run on this Dask cluster.")]
Gamma = Annotated[str | None, _flag("--gamma", "NUMBER", "A number such as 1/13, scale or auto.  [default: scale]")]
Loss = Annotated[LossKind | None, _flag("--loss", "NAME", "hinge or squared_hinge, in c-svc.  [default: hinge]")]
NoIntercept = Annotated[bool, _flag("--no-intercept", None, "Fix b = 0, in a problem that has no nu.")]
Tol = Annotated[float, _flag("--tol", "GAP", "The relative duality gap that counts as optimal.")]
Memory = Annotated[
    float | None, _flag("--memory", "GIB", "The budget for working memory.  [default: 4, or half of a container]")
]
Json = Annotated[bool, _flag("--json", None, "Print the result as JSON.")]
Save = Annotated[Path | None, _flag("--save", "MODEL", "Write the model; .model is LIBSVM's format, and .onnx ONNX.")]
Kind = Annotated[ProblemKind, _flag("--problem", "NAME", f"{', '.join(ProblemKind)}.")]
Seed = Annotated[int, Option("--seed", metavar="N", min=0, max=2**32 - 1, help="For shuffling the rows into folds.")]
ClassWeight = Annotated[
    str | None, _flag("--class-weight", "WEIGHTS", "balanced, or factors on C such as rare=9,other=2.")
]
Probability = Annotated[bool, _flag("--probability", None, "Fit probabilities too, for predict --probability.")]
AllowCode = Annotated[bool, _flag("--allow-code", None, "Let --backend be MODULE:CLASS, imported from this folder.")]
Plot = Annotated[Path | None, _flag("--plot", "FILE", "Draw a picture: .png, .svg or .pdf.")]


@dataclass(frozen=True)
class TableFlags:
    label: Annotated[str | None, _flag("--label", "COLUMN", "The label column, by name or number from 1.")] = None
    drop: Annotated[list[str] | None, _flag("--drop", "COLUMNS", "Columns to leave out: a,b or repeated.")] = None
    encoding: Annotated[str, _flag("--encoding", "NAME", "The file's encoding.")] = "utf-8"
    header: Annotated[bool | None, _flag("--header/--no-header", None, "Whether the first row holds names.")] = None
    decimal: Annotated[str | None, _flag("--decimal", "MARK", "The decimal mark, where it is ambiguous.")] = None
    first_index: Annotated[int | None, _flag("--first-index", "0|1", "Where LIBSVM text's indices start.")] = None
    group: Annotated[str | None, _flag("--group", "COLUMN", "Rows that share it stay in one fold or ranking.")] = None
    sheet: Annotated[str | None, _flag("--sheet", "NAME", "The sheet of a workbook.  [default: the first]")] = None
    arrays: Annotated[str | None, _flag("--arrays", "X,Y", "Which arrays of a .npz or .mat file to take.")] = None


@dataclass(frozen=True)
class TrainingTableFlags(TableFlags):
    skip_missing: SkipMissing = False


@dataclass(frozen=True)
class FittingTableFlags(TrainingTableFlags):
    weights: Annotated[str | None, _flag("--weights", "COLUMN", "A column with a weight for each row.")] = None
    categorical: Annotated[
        list[str] | None, _flag("--categorical", "COLUMNS", "Give each category a 0/1 feature: auto, or a,b.")
    ] = None
    impute: Annotated[bool, _flag("--impute", None, "Fill gaps with the median, or the commonest category.")] = False
    keep: Annotated[list[str] | None, _flag("--keep", "COLUMNS", "Use these identifiers as features.")] = None
    look_alikes: Annotated[
        AlikeRule | None, _flag("--look-alikes", "RULE", "merge or keep labels and categories such as yes and Yes.")
    ] = None


@dataclass(frozen=True)
class _PenaltyFlags:
    C: Annotated[float | None, _flag("-C", "NUMBER", "The penalty on slack.  [default: 1]")] = None
    hard: Annotated[bool, _flag("--hard", None, "A hard margin: no slack.")] = False
    nu: Annotated[float | None, _flag("--nu", "NUMBER", "In nu-svc, nu-svr and one-class.  [default: 0.5]")] = None


@dataclass(frozen=True)
class LossFlags:
    epsilon: Annotated[float | None, _flag("--epsilon", "NUMBER", "The tube of epsilon-svr.  [default: 0.1]")] = None
    quantile: Annotated[
        float | None, _flag("--quantile", "NUMBER", "The quantile to fit, in quantile.  [default: 0.5]")
    ] = None
    delta: Annotated[float | None, _flag("--delta", "NUMBER", "Where huber turns linear.  [default: 1]")] = None
    loss: Loss = None
    l1: Annotated[float | None, _flag("--l1", "NUMBER", "The factor of ‖w‖₁, for --kernel linear.  [default: 0]")] = (
        None
    )
    l2: Annotated[float | None, _flag("--l2", "NUMBER", "The factor of ½‖w‖²; 0 needs --l1.  [default: 1]")] = None
    no_intercept: NoIntercept = False


@dataclass(frozen=True)
class SettingFlags(LossFlags, _PenaltyFlags):
    pass


@dataclass(frozen=True)
class _KindFlag:
    problem: Kind = ProblemKind["c-svc"]


@dataclass(frozen=True)
class ProblemFlags(SettingFlags, _KindFlag):
    """In this order of bases, --problem comes first in the help."""


@dataclass(frozen=True)
class KernelFlags:
    standardize: Annotated[bool, _flag("--standardize", None, "Give each feature mean 0 and variance 1.")] = False
    kernel: Annotated[KernelKind, _flag("--kernel", "NAME", f"{', '.join(KERNELS)}.")] = KernelKind["rbf"]
    degree: Annotated[int | None, _flag("--degree", "N", "The degree of poly.  [default: 3]")] = None
    coef0: Annotated[float | None, _flag("--coef0", "NUMBER", "The constant in poly and sigmoid.  [default: 0]")] = None


@dataclass(frozen=True)
class SolverFlags:
    backend: Annotated[str, _flag("--backend", "NAME", "The solver; `svmqp backends` lists them.")] = "auto"
    allow_code: AllowCode = False
    form: Annotated[FormKind, _flag("--form", "NAME", "auto, primal or dual.")] = FormKind["auto"]
    tol: Tol = 1e-6
    time_limit: Annotated[float | None, _flag("--time-limit", "SECONDS", "Stop, and report the gap reached.")] = None
    n_jobs: Annotated[int | None, _flag("--jobs", "N", "How many problems to solve at once.")] = None
    progress: Annotated[bool, _flag("--progress", None, "Show progress, even in a log.")] = False


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each group of flags that `command` takes, and hand `command` the groups.

    Its `--memory` holds from the start, so for reading too.
    """
    declared = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: one.annotation for name, one in declared.items() if is_dataclass(one.annotation)}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @functools.wraps(command)
    def run(**flags: Any) -> None:
        flags = {name: value.value if isinstance(value, StrEnum) else value for name, value in flags.items()}
        gathered = {name: group(**{key: flags.pop(key) for key in members[name]}) for name, group in groups.items()}
        with limits(memory=memory_bytes(flags.get("memory"))):
            command(**gathered, **flags)

    flat = [flag for name, one in declared.items() for flag in (members[name].values() if name in groups else [one])]
    run.__signature__ = inspect.Signature([flag.replace(kind=flag.KEYWORD_ONLY) for flag in flat])  # type: ignore[attr-defined]
    run.__annotations__ = {flag.name: flag.annotation for flag in flat}
    return run


def memory_bytes(gibibytes: float | None) -> float | None:
    return None if gibibytes is None else as_number(gibibytes, "--memory") * GIB


def fold_count(text: str | None) -> str | None:
    if text not in (None, "loo") and not (str(text).isdecimal() and int(str(text)) >= 2):
        raise BadParameter(f"it takes a whole number from 2, or loo for leave-one-out, not {text!r}.")
    return text


def number(text: str, flag: str) -> float:
    numerator, slash, denominator = text.partition("/")
    try:
        return float(numerator) / (float(denominator) if slash else 1)
    except (ValueError, ZeroDivisionError):
        raise InvalidProblemError(f"{flag} takes a number such as 0.5 or 1/13, not {text!r}.") from None


def items(values: list[str] | None) -> list[str]:
    """The values of a flag that may be repeated, or hold several with commas between them."""
    return [item.strip() for value in values or () for item in value.split(",")]
