"""The `svmqp` command. A command imports the files, solvers and libraries that it needs when it runs."""

import atexit
import gc
import io
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

import svmqp
from svmqp.cli import libsvm
from svmqp.cli.backends import backends
from svmqp.cli.bench import bench
from svmqp.cli.compare import compare
from svmqp.cli.fit import fit
from svmqp.cli.options import with_flag_groups
from svmqp.cli.output import BAD_INPUT, NOT_CERTIFIED, note
from svmqp.cli.path import path
from svmqp.cli.predict import predict
from svmqp.cli.tune import tune
from svmqp.cli.verify import verify
from svmqp.cli.wording import with_flags
from svmqp.errors import BackendError, NotSeparableError, SvmqpError

__all__ = ["main"]

app = typer.Typer(
    help="Support vector machines with a certified answer.\n\n"
    "Exit status: 0 done, 1 not certified, not proven or not separable, 2 bad input.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
for command in (fit, predict, verify, compare, tune, path, bench, backends):
    app.command()(with_flag_groups(command))
for program in (libsvm.svm_train, libsvm.svm_predict, libsvm.svm_scale):
    app.command(context_settings=libsvm.SETTINGS, options_metavar="")(program)


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        print(f"svmqp {svmqp.__version__}")
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    pass


def svm_train() -> None:
    _as_program("svm-train")


def svm_predict() -> None:
    _as_program("svm-predict")


def svm_scale() -> None:
    _as_program("svm-scale")


def _as_program(command: str) -> None:
    sys.argv.insert(1, command)
    main()


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit, with a message in place of any traceback that the user could cause."""
    if arguments is None:  # the process is ours, and searching its modules for garbage as it ends takes 40 ms or more
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as standard error does, where the locale is not UTF-8
    command = next(iter(sys.argv[1:] if arguments is None else arguments), "")

    def worded(message: object) -> str:
        """A suite's keys are Python's names."""
        return str(message) if command == "bench" else with_flags(str(message), command.startswith("svm-"))

    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: note(f"warning: {worded(message)}")
        try:
            app(arguments, prog_name="svmqp")
        except (NotSeparableError, BackendError) as error:
            _fail(worded(error), NOT_CERTIFIED)
        except (SvmqpError, OSError) as error:
            _fail(worded(error), BAD_INPUT)
        except MemoryError as error:
            _fail(f"out of memory. {error}", BAD_INPUT)


def _fail(message: str, status: int) -> NoReturn:
    note(f"error: {message}")
    sys.exit(status)
