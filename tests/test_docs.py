"""Every example of the README, the docs and the notebooks runs, and every link between them leads somewhere."""

import json
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

from tests.commands import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
NOTEBOOKS = sorted((ROOT / "docs" / "notebooks").glob("*.ipynb"))
BLOCK = re.compile(r"(?:^<!-- (output|file: \S+) -->\n)?^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
BLOCKS = {page: BLOCK.findall(page.read_text("utf-8")) for page in PAGES}


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    pyplot.close("all")


def has_examples(page):
    return any(language in ("python", "sh") for _, language, _ in BLOCKS[page])


@pytest.mark.parametrize("page", list(filter(has_examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, capsys):
    """A page may use the files of another."""
    for mark, _, text in (block for blocks in BLOCKS.values() for block in blocks if block[0].startswith("file")):
        with Path(mark.split()[1]).open("a", encoding="utf-8") as file:
            file.write(text)
    namespace = {"__name__": "__main__"}
    for mark, language, text in BLOCKS[page]:
        printed = capsys.readouterr().out
        if mark == "output":
            assert printed == text
        elif language == "python":
            exec(compile(text, page.name, "exec"), namespace)
        elif language == "sh":
            for line in text.splitlines():
                run_in_shell(line)
    assert all(language for _, language, _ in BLOCKS[page]), "a block that names no language might be an example"


def run_in_shell(line):
    command, _, target = line.partition(" > ")
    program, *words = shlex.split(command, comments=True)
    if program == "make":
        assert f"make {words[0]}\n" in (ROOT / ".ci" / "run").read_text()
    elif program == "svmqp":
        done = cli(*words)
        assert done.returncode == 0, (line, done.stderr)
        Path(target or "printed").write_text(done.stdout, encoding="utf-8")
    elif "pdflatex" not in line or shutil.which("pdflatex") or pytest.skip("needs pdflatex"):
        subprocess.run(line, shell=True, check=True, stdin=subprocess.DEVNULL, capture_output=True)


@pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda path: path.name)
def test_the_notebooks_run(notebook):
    cells = [cell for cell in json.loads(notebook.read_text("utf-8"))["cells"] if cell["cell_type"] == "code"]
    run(["".join(cell["source"]) for cell in cells], notebook.name)
    assert not [output for cell in cells for output in cell["outputs"] if output["output_type"] == "error"]


def released_examples():
    """Each page of a release with an example that today's pages lack, unless another release has them all too."""
    known = {text for blocks in BLOCKS.values() for _, _, text in blocks}
    for path in sorted(ROOT.glob("tests/releases/*/examples.zip")):
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                if not set(blocks := json.loads(archive.read(name))) <= known:
                    known |= set(blocks)
                    yield pytest.param(blocks, id=f"{path.parent.name}-{name}")


@pytest.mark.parametrize("blocks", list(released_examples()))
def test_the_examples_of_earlier_releases_run(blocks):
    run(blocks, "a release's page")


def run(blocks, name):
    namespace = {"__name__": "__main__"}
    for block in blocks:
        exec(compile(block, name, "exec"), namespace)
    assert len(namespace) > 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    """`make docs` also checks the headings that they name."""
    links = re.findall(r"\]\((?!https?:)([^)#]+)", BLOCK.sub("", page.read_text("utf-8")))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page for page in PAGES[1:] + NOTEBOOKS if f"({page.relative_to(ROOT).as_posix()})" not in readme] == []


def test_the_page_of_commands_is_their_help():
    written = runpy.run_path(str(ROOT / "docs" / "commands.py"))["page"]()
    assert (ROOT / "docs" / "commands.md").read_text("utf-8") == written, "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_measured_table_is_filled(page):
    assert not re.findall(r"<!-- table: (\w+) -->\s*<!-- end", page.read_text("utf-8"))
