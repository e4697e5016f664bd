"""The command line in this process, which takes a hundredth of the time of a new one."""

import contextlib
import io
import warnings
from subprocess import CompletedProcess

from svmqp.cli import main


def cli(*arguments):
    words, out, err = list(map(str, arguments)), io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err), warnings.catch_warnings(action="always"):
        try:
            main(words)
        except SystemExit as stop:
            return CompletedProcess(words, stop.code, out.getvalue(), err.getvalue())
    raise AssertionError("main did not exit")
