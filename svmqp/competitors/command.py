"""A program as a competitor: it reads LIBSVM text, and writes a LIBSVM or LIBLINEAR model."""

import contextlib
import os
import re
import selectors
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil

from svmqp.competitors.model_answers import answer_in
from svmqp.competitors.protocol import Answer, Competitor, CompetitorControl, why_not_by_rows
from svmqp.errors import BackendError, InvalidProblemError
from svmqp.io.libsvm_text import write_rows
from svmqp.kernels.registry import DEFAULTS
from svmqp.problems import Problem
from svmqp.solvers.control import MOST_ITERATIONS
from svmqp.text import ending

SETTINGS = ("C", "nu", "epsilon", "quantile", "delta", *DEFAULTS)
PLACEHOLDER = re.compile(r"\{(" + "|".join(("data", "model", "tol", "seed", "max_iter", *SETTINGS)) + r")\}")
ITERATIONS = re.compile(rb"#iter = (\d{1,18})")  # as LIBSVM and LIBLINEAR print them
KEPT_BYTES = 4096  # of the output's end; a program may print without end
POLL_SECONDS = 0.05
LONGEST_WAIT = 2e6  # seconds, for a program that has closed its output; the system counts milliseconds in 32 bits


class Command(Competitor):
    """A program that is run without a shell, so each item is one argument whatever is in it.

    In the arguments, `{data}` becomes a file of LIBSVM text and `{model}` the file to write, in LIBSVM's or LIBLINEAR's
    format. `{C}`, `{nu}`, `{epsilon}`, `{quantile}`, `{delta}`, `{gamma}`, `{degree}` and `{coef0}` are the problem's,
    and `{tol}`, `{seed}` and `{max_iter}` the run's. Other braces are left as they are.

    Parameters
    ----------
    arguments : list of str or path
        The program, then its arguments.
    cwd : str or path, optional
        The folder to run it in.

    Raises
    ------
    InvalidProblemError
        If `arguments` is no such list, or lacks `{model}`.
    """

    def __init__(self, arguments: Sequence[Any], *, cwd: str | os.PathLike[str] | None = None) -> None:
        if not isinstance(arguments, list | tuple) or not all(
            isinstance(word, str | os.PathLike | int | float) for word in arguments
        ):
            raise InvalidProblemError(
                f'A command is a list of arguments, such as ["svm-train", "{{data}}", "{{model}}"], not {arguments!r}.'
            )
        self.arguments = tuple(map(str, arguments))
        self.cwd = None if cwd is None else os.path.abspath(cwd)
        self._wanted = sorted({name for word in self.arguments for name in PLACEHOLDER.findall(word)})
        self.takes_max_iter = "max_iter" in self._wanted
        if "model" not in self._wanted:
            raise InvalidProblemError("A command needs {model} among its arguments: the file that it is to write.")

    @property
    def name(self) -> str:
        return Path(self.arguments[0]).name

    def __repr__(self) -> str:
        return f"Command({list(self.arguments)!r})"

    def rejects(self, problem: Problem) -> str | None:
        if reason := why_not_by_rows(problem):
            return reason
        if (problem.weights != 1).any():
            return "LIBSVM text has no place for the weights of rows"
        lacking = [name for name in self._wanted if name in SETTINGS and name not in _settings(problem)]
        return f"the command needs {{{lacking[0]}}}, and the problem has no {lacking[0]}" if lacking else None

    def solve(self, problem: Problem, control: CompetitorControl) -> Answer:
        with tempfile.TemporaryDirectory(prefix="svmqp-") as folder:
            data, model = Path(folder, "data"), Path(folder, "model")
            values = _settings(problem) | {"data": data, "model": model, "seed": control.seed}
            values["max_iter"] = min(control.max_iter or MOST_ITERATIONS, MOST_ITERATIONS)
            if "tol" in self._wanted:
                values["tol"] = control.tol
            with control._off_clock(), data.open("wb") as stream:
                y, groups = getattr(problem, "signs", problem.y), getattr(problem, "groups", None)
                write_rows(stream, problem.X, y, groups=groups, gram=problem.kernel.traits.takes_gram)
            words = [PLACEHOLDER.sub(lambda found: str(values[found[1]]), word) for word in self.arguments]
            output = _run(words, self.cwd, control)
            with control._off_clock():
                if not model.is_file() or not model.stat().st_size:
                    raise BackendError(f"the command wrote no model: it {ending(0, output)}")
                answer = answer_in(model, problem, "-R" in words)
        counts = ITERATIONS.findall(output)
        return replace(answer, claim="done", iterations=int(counts[-1]) if counts else None)


def _settings(problem: Problem) -> dict[str, Any]:
    owners = {name: problem.kernel if name in DEFAULTS else problem for name in SETTINGS}
    return {name: getattr(owner, name) for name, owner in owners.items() if hasattr(owner, name)}


def _run(words: list[str], cwd: str | None, control: CompetitorControl) -> bytes:
    """The end of what the program printed. At the time limit it is killed, with all that it started."""
    try:
        child = psutil.Popen(words, cwd=cwd, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    except OSError as error:
        raise BackendError(f"the command cannot be started: {error}") from error
    with child:
        try:
            output = _output(child, control)
            status = child.wait(min(control.time_left(), LONGEST_WAIT))
        except psutil.TimeoutExpired:
            raise TimeoutError("the command was killed at the time limit") from None
        finally:
            _kill(child)
    if status:
        raise ChildProcessError(f"the command {ending(int(status), output)}")
    return output


def _output(child: Any, control: CompetitorControl) -> bytes:
    """Until the pipe closes, the time is up, or the program has ended and left the pipe to another."""
    output = b""
    with selectors.DefaultSelector() as selector:
        selector.register(child.stdout, selectors.EVENT_READ)
        while control.time_left():
            if selector.select(POLL_SECONDS):
                if not (block := os.read(child.stdout.fileno(), 2**16)):
                    break
                output = (output + block)[-KEPT_BYTES:]
            elif child.status() == psutil.STATUS_ZOMBIE:
                break
    return output


def _kill(child: Any) -> None:
    with contextlib.suppress(psutil.Error):
        for process in [*child.children(recursive=True), child]:
            with contextlib.suppress(psutil.Error):
                process.kill()
