"""The `svmqp` command. A command imports the files, solvers and libraries that it needs when it runs."""

import atexit
import gc
import io
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

import typer

from svmqp.cli.backends import backends
from svmqp.cli.bench import bench
from svmqp.cli.compare import compare
from svmqp.cli.fit import fit
from svmqp.cli.options import with_flag_groups
from svmqp.cli.output import BAD_INPUT, NOT_CERTIFIED, note
from svmqp.cli.predict import predict
from svmqp.cli.tune import tune
from svmqp.cli.verify import verify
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
for command in (fit, predict, verify, compare, tune, bench, backends):
    app.command()(with_flag_groups(command))


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit, with a message in place of any traceback that the user could cause."""
    if arguments is None:  # the process is ours, and searching its modules for garbage as it ends takes 40 ms or more
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as standard error does, where the locale is not UTF-8
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
        try:
            app(arguments, prog_name="svmqp")
        except (NotSeparableError, BackendError) as error:
            _fail(error, NOT_CERTIFIED)
        except (SvmqpError, OSError) as error:
            _fail(error, BAD_INPUT)
        except MemoryError as error:
            _fail(f"out of memory. {error}", BAD_INPUT)


def _fail(error: object, status: int) -> NoReturn:
    note(f"error: {error}")
    sys.exit(status)
