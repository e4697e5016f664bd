import csv
import re
import shutil
from xml.etree import ElementTree

import pandas as pd
import pytest
from matplotlib.figure import Figure

from svmqp import Comparison, InvalidProblemError
from svmqp.study.figures import PLOTS
from svmqp.study.store import read_rows
from tests.study.support import SAMPLES

NAME = r"=1+1 <b>$\bad$ & 5%_x</b>"
TITLE = "<script>document.title = 'ran'</script>"


@pytest.fixture(scope="module")
def comparison():
    rows = read_rows(SAMPLES / "results-1.jsonl")
    return Comparison((row | {"backend": row["backend"].replace("cvxopt", NAME)} for row in rows), TITLE)


@pytest.fixture(scope="module")
def folder(comparison, tmp_path_factory):
    return comparison.report(tmp_path_factory.mktemp("report")).parent


def test_a_browser_shows_the_tables_and_figures(comparison, folder, tmp_path):
    chromium = shutil.which("chromium") or pytest.skip("needs chromium on PATH")
    playwright = pytest.importorskip("playwright.sync_api")
    address = (tmp_path / "alone.html").as_uri()
    shutil.copy(folder / "report.html", tmp_path / "alone.html")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page(viewport={"width": 800, "height": 600})
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(address)

        def cells(table):
            rows = page.locator(f"#table-{table} tr")
            heading, *body = rows.evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.textContent))")
            return pd.DataFrame(body, columns=heading)

        assert page.title() == page.inner_text("h1") == TITLE
        shown, runs = cells("runs"), comparison.to_frame()
        for column in ("problem", "backend", "status"):
            assert list(shown[column]) == list(runs[column])
        assert list(cells("scores")["certified"].map(int)) == list(comparison.scores()["certified"])
        assert len(cells("false_claims")) == runs["false_claim"].sum() > 0
        for kind in PLOTS:
            widths = page.locator(f"figure.{kind} img").evaluate_all("all => all.map(image => image.naturalWidth)")
            assert widths and min(widths) > 300, kind
        assert page.evaluate("document.documentElement.scrollWidth") <= 800
        assert page.locator("script, b").count() == 0
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert not complaints


@pytest.mark.parametrize("kind", PLOTS)
def test_each_figure_is_a_file_with_names_as_text(folder, kind):
    assert NAME in "".join(ElementTree.parse(folder / "figures" / f"{kind}.svg").getroot().itertext())
    assert (folder / "figures" / f"{kind}.pdf").read_bytes().startswith(b"%PDF")


def test_csv_keeps_every_digit_and_starts_no_formula(comparison, folder):
    with (folder / "tables" / "runs.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert {row["backend"] for row in rows} == {f"'{NAME}", "OSQP", "libsvm"}
    assert [float(row["seconds"]) for row in rows] == list(comparison.to_frame()["seconds"])


def test_a_pdf_is_one_column_wide(folder):
    for path in (folder / "figures").glob("*.pdf"):
        assert re.search(rb"/MediaBox \[ 0 0 237.6 ", path.read_bytes()), path.name
    assert "5\\%\\_x" in (folder / "tables" / "scores.tex").read_text(encoding="utf-8")


def test_it_is_said_where_alpha_is_not_unique():
    row = {"problem": "<p>", "form": "dual", "backend": "b", "status": "optimal", "alpha_unique": False}
    assert "not unique in '<p>'" in repr(Comparison([row]))
    assert "not unique in &#x27;&lt;p&gt;" in Comparison([row])._repr_html_()
    assert "not unique" not in repr(Comparison([row | {"alpha_unique": None}]))


def test_a_report_of_failures_alone_says_what_each_plot_lacks(tmp_path):
    row = {"problem": "p", "form": "dual", "backend": "b", "status": "unsupported", "tol": 1e-6}
    assert Comparison([row]).report(tmp_path).read_text(encoding="utf-8").count("This plot needs") == len(PLOTS)


def test_a_notebook_gets_a_table_with_names_as_text(comparison):
    assert "=1+1 &lt;b&gt;" in comparison._repr_html_()
    assert comparison._repr_html_().count("</tr>") == len(comparison) + 1
    assert len(repr(comparison).splitlines()) == len(comparison) + 2


def test_a_plot_takes_the_callers_axes_and_a_selection(comparison):
    ax = Figure().subplots()
    assert comparison.plot("profile", ax, backend=["OSQP", "libsvm"], form="dual") is ax
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["OSQP, dual", "libsvm, dual"]


@pytest.mark.parametrize(
    ("kind", "where", "words"),
    [
        ("pie", {}, "kind must be"),
        ("time", {"form": "duel"}, "No run has form"),
        ("forms", {"form": "dual"}, "both forms"),
    ],
)
def test_a_plot_that_cannot_be_drawn_says_why(comparison, kind, where, words):
    with pytest.raises(InvalidProblemError, match=words):
        comparison.plot(kind, Figure().subplots(), **where)
