"""Writes docs/commands.md from the commands' own help. `make docs` runs it."""

import inspect
import re
from pathlib import Path

import typer

from svmqp.cli import app

HEAD = """# Commands

<!-- docs/commands.py writes this page. -->

This is what `svmqp COMMAND --help` prints. [Fit a table](command-line.md) shows the commands at work,
[Data files](data-files.md) explains the flags that read a file, and
[Output of the commands](output.md) has the exit statuses and the JSON.
"""


def row(flag):
    names = ", ".join(f"`{name}`" for name in [*flag.opts, *flag.secondary_opts])
    if flag.param_type_name == "argument":
        names = f"`{flag.metavar or flag.name.upper()}`"
    elif not flag.is_flag:
        names += f" {flag.metavar or 'VALUE'}"
    words, _, default = (flag.help or "").partition("[default: ")
    if not default and flag.default is not None and flag.default is not False:
        default = str(getattr(flag.default, "value", flag.default))
    words = re.sub(r"(?<![\w`-])(--[a-zA-Z][\w-]*)", r"`\1`", words.strip())
    return f"| {names} | {words} | {default.removesuffix(']')} |"


def page():
    parts = [HEAD]
    for name, command in typer.main.get_command(app).commands.items():
        flags = [flag for flag in command.params if not getattr(flag, "hidden", False)]
        words = inspect.cleandoc(command.help).replace("\b\n", "")
        if name.startswith("svm-"):
            parts.append(f"## svmqp {name}\n\n```text\n{words}\n```\n")
        else:
            rows = ["| argument | meaning | default |", "|---|---|---|", *map(row, flags)]
            parts.append("\n".join([f"## svmqp {name}", "", words, "", *rows, ""]))
    return "\n".join(parts)


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page(), encoding="utf-8")
