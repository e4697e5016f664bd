"""Sphinx's settings for `make docs`. The source folder is the repository, so that a link works both there and here."""

import inspect
import shutil
from importlib import import_module
from pathlib import Path

from docutils import nodes
from latex2mathml.converter import convert

CONTENTS = {
    "Learn": "tutorial derivation notebooks/three-points notebooks/comparing-solvers notebooks/testing-a-solver",
    "Tasks": "from-scikit-learn from-libsvm command-line large-problems deploy state-your-own sensitivity verify plots "
    "add-a-backend competitors test-a-solver comparing",
    "Reference": "api commands output interface estimators backends suites data-files model-files performance study "
    "/CHANGELOG",
    "How it works": "mathematics methods internals",
}
PACKAGES = ["svmqp", *(f"svmqp.{name}" for name in ("estimators", "io", "plot", "backends", "qp", "study", "testing"))]
PACKAGES += ["svmqp.testing.invariances", "svmqp.testing.strategies"]
API = "build/api"  # a page for each package is written there

project = html_title = "svmqp"
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**", f"{API}/*"]
exclude_patterns = [".venv", "docs/*.py", "**/.ipynb_checkpoints"]
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "off"  # the tests run them
smartquotes = False
default_role = "literal"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
numpydoc_show_class_members = False
html_theme = "furo"
html_math_renderer = "mathml"  # which browsers set by themselves, so the site needs no other host
html_static_path, html_css_files = ["static"], ["site.css"]
html_show_copyright = html_copy_source = False
html_theme_options = {"top_of_page_buttons": []}


def toctree(names, caption=None):
    options = [":hidden:", f":caption: {caption}"] if caption else [":maxdepth: 1"]
    return "\n".join(["", "```{toctree}", *options, "", *names, "```", ""])


def add_contents(app, name, source):
    """The pages stay plain Markdown in the repository."""
    if name == root_doc:
        for caption, pages in CONTENTS.items():
            source[0] += toctree([page if page[0] == "/" else f"docs/{page}" for page in pages.split()], caption)
    elif name == "docs/api":
        source[0] += toctree([f"/{API}/{package}" for package in PACKAGES])


def write_api(app):
    (folder := Path(app.srcdir, API)).mkdir(parents=True, exist_ok=True)
    described = set()
    for package in PACKAGES:
        module = import_module(package)
        members = {name: getattr(module, name) for name in sorted(module.__all__, key=str.lower)}
        members = {name: one for name, one in members.items() if callable(one) and one not in described}
        described |= set(members.values())
        lines = [package, "=" * len(package), "", f".. currentmodule:: {package}", "", ".. autosummary::"]
        lines += ["   :signatures: none", "", *(f"   {name}" for name in members), ""]
        for name, member in members.items():
            lines += [f".. autofunction:: {name}", ""] if not inspect.isclass(member) else class_entry(name, member)
        (folder / f"{package}.rst").write_text("\n".join(lines), "utf-8")


def class_entry(name, kind):
    """With the public methods that svmqp defines, inherited or not."""
    methods = inspect.getmembers(kind, lambda one: inspect.isfunction(one) or inspect.ismethod(one))
    own = [one for one, method in methods if one[0] != "_" and method.__module__.startswith("svmqp") and method.__doc__]
    return [f".. autoclass:: {name}", "", *(line for one in own for line in (f"   .. automethod:: {one}", ""))]


def inline_math(translator, node):
    translator.body.append(convert(node.astext()))
    raise nodes.SkipNode


def block_math(translator, node):
    tex = node.astext().replace("[4pt]", "").replace(r"\mathrm{s.t.}", r"\text{s.t.}")  # which it would misread
    translator.body.append(f'<div class="math-wrapper">{convert(tex, display="block")}</div>')
    raise nodes.SkipNode


def add_index(app, error):
    if error is None:
        shutil.copy(Path(app.outdir, "README.html"), Path(app.outdir, "index.html"))


def setup(app):
    app.add_html_math_renderer("mathml", (inline_math, None), (block_math, None))
    app.connect("builder-inited", write_api, priority=100)
    app.connect("source-read", add_contents)
    app.connect("build-finished", add_index)
