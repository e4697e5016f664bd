"""Tables in Markdown, and their places in the docs."""

import re
import statistics
from importlib.metadata import version
from pathlib import Path

from svmqp.study.machine import describe
from svmqp.study.printed import number

DOCS = Path(__file__).parents[1] / "docs"
TABLES = {}
PACKAGES = "numpy", "scipy", "scikit-learn", "scikit-learn-intelex", "cvxopt", "cvxpy", "clarabel", "cyanure", "rehline"


def table(*header, means=()):
    """For a function that yields rows. The columns named in `means` get a last row of geometric means."""

    def register(rows):
        TABLES[rows.__name__] = rows, header, means
        return rows

    return register


def measured(name, *arguments):
    produce, header, means = TABLES[name]
    rows = [list(row) for row in produce(*arguments)]
    if means:
        columns = dict(zip(header, zip(*rows, strict=True), strict=True))
        found = (statistics.geometric_mean(filter(None, columns[one])) if one in means else "" for one in header[1:])
        rows.append(["**geometric mean**", *found])
    return markdown(header, rows)


def markdown(header, rows, is_right=None):
    is_right = is_right or [any(isinstance(cell, int | float) for cell in column) for column in zip(*rows, strict=True)]
    rule = "|" + "".join("--:|" if right else "---|" for right in is_right)
    lines = ["| " + " | ".join(map(_text, row)) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], rule, *lines[1:]])


def _text(cell):
    if isinstance(cell, float):
        return number(cell) if abs(cell) >= 1e-3 else number(cell, 2 if abs(cell) >= 1e-4 else 1)
    return f"{cell:,}" if isinstance(cell, int) else cell or ""


def names_in(page):
    return re.findall(r"<!-- table: (\w+) -->", page.read_text("utf-8"))


def fill(page, name, text):
    place = re.compile(rf"(<!-- table: {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    filled, count = place.subn(lambda found: f"{found[1]}\n{text}\n\n{found[2]}", page.read_text("utf-8"))
    assert count == 1, f"{page.name} has no place for {name}"
    page.write_text(filled, "utf-8")


@table("machine", "software")
def machine():
    from svmqp._core import WIDTH

    found, versions = describe(), (f"{name} {version(name)}" for name in PACKAGES)
    yield f"{found['processor']}, {WIDTH.upper()}", ", ".join([found["versions"].partition(",")[0], *versions])
