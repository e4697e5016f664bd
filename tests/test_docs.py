"""Every Python block of the README and the docs runs, and every link between them leads somewhere."""

import json
import re
import zipfile
from pathlib import Path

import matplotlib
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    run(BLOCK.findall(page.read_text("utf-8")), page.name, tmp_path, monkeypatch)


def released_examples():
    """Those pages of each release with an example that today's page lacks."""
    for path in sorted(ROOT.glob("tests/releases/*/examples.zip")):
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                blocks, today = json.loads(archive.read(name)), ROOT / name
                if not (today.exists() and set(blocks) <= set(BLOCK.findall(today.read_text("utf-8")))):
                    yield pytest.param(blocks, id=f"{path.parent.name}-{name}")


@pytest.mark.parametrize("blocks", list(released_examples()))
def test_the_examples_of_earlier_releases_run(blocks, tmp_path, monkeypatch):
    run(blocks, "a release's page", tmp_path, monkeypatch)


def run(blocks, name, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in blocks:
        exec(compile(block, name, "exec"), namespace)
    assert len(namespace) > 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", BLOCK.sub("", page.read_text("utf-8")))
    assert [link for link in links if not (page.parent / link).exists()] == []
