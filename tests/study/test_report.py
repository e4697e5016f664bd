import csv
import re
import shutil
from xml.etree import ElementTree

import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

from svmqp import Comparison, InvalidProblemError
from svmqp.study.figures import PLOTS
from svmqp.study.store import read_rows
from tests.study.support import SAMPLES
from tests.typesetting import complaints_about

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
        runs = runs[(runs["backend"] != "libsvm") | (runs["form"] == "dual")]
        for column in ("problem", "status"):
            assert sorted(shown[column]) == sorted(runs[column])
        assert f"{NAME}, dual" in cells("cost").columns
        assert list(cells("scores")["certified"].map(int)) == list(comparison.scores()["certified"])
        assert len(cells("stopped")) >= runs["false_claim"].sum() > 0
        assert "false" not in page.inner_text("body").lower()
        widths = page.locator("figure img").evaluate_all("all => all.map(image => image.naturalWidth)")
        assert len(widths) == len(list((folder / "figures").glob("*.svg"))) > 1 and min(widths) > 300
        assert page.evaluate("document.documentElement.scrollWidth") <= 800
        assert page.locator("script, b").count() == 0
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert not complaints


def test_each_figure_is_named_for_what_it_shows_and_has_names_as_text(folder):
    assert (folder / "figures" / "convergence-cancer-linear-c-1-size-40.pdf").read_bytes().startswith(b"%PDF")
    for path in (folder / "figures").glob("*.svg"):
        text = "".join(ElementTree.parse(path).getroot().itertext())
        assert NAME in text and "cancer" not in text and "e-0" not in text


@pytest.mark.parametrize("kind", PLOTS)
def test_each_plot_is_drawn(comparison, kind):
    figure = comparison.plot(kind, Figure().subplots()).figure
    figure.draw_without_rendering()
    assert any("5%_x" in text.get_text() for text in figure.findobj(Text))


def test_main_tex_compiles_untouched(folder):
    assert complaints_about(folder, "main") == []
    paper = (folder / "main.tex").read_text(encoding="utf-8")
    assert re.findall(r"\\label\{(.*?)\}", paper)[:5] == ["solvers", "datasets", "cost", "scores", "iterations"]
    assert "cvxopt 1.3.3" in paper and "highspy" not in paper


def test_a_second_report_replaces_the_first_and_nothing_of_the_users(tmp_path, capsys):
    def report(problem):
        row = {"problem": problem, "form": "dual", "backend": "b", "status": "optimal", "tol": 1e-6, "seconds": 1.0}
        Comparison([row | {"gap": 1e-7, "trace": [[0.5, 1.0]]}]).report(tmp_path)

    report("first")
    assert "the report is in" in capsys.readouterr().err
    for name in ("main.tex", "figures/mine.pdf"):
        (tmp_path / name).write_text("mine")
    report("../Second one")
    names = {path.name for path in (tmp_path / "figures").glob("*.pdf")}
    assert names == {"mine.pdf", "profile.pdf", "convergence-second-one.pdf"}
    assert (tmp_path / "main.tex").read_text() == "mine" and (tmp_path / "main-svmqp.tex").exists()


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


def test_a_report_of_failures_alone_has_no_empty_section(tmp_path):
    row = {"problem": "p", "form": "dual", "backend": "b", "status": "unsupported", "tol": 1e-6}
    page = Comparison([row]).report(tmp_path).read_text(encoding="utf-8")
    assert re.findall("<h2.*?>(.*?)<", page) == ["Set-up", "Problems", "Results", "Details"]
    assert Comparison([]).report(tmp_path).exists()


def test_a_notebook_gets_a_table_with_names_as_text(comparison):
    assert "=1+1 &lt;b&gt;" in comparison._repr_html_()
    assert comparison._repr_html_().count("</tr>") == len(comparison) + 1
    assert len(repr(comparison).splitlines()) == len(comparison) + 2


def test_a_plot_takes_the_callers_axes_and_a_selection(comparison):
    ax = Figure().subplots()
    assert comparison.plot("profile", ax, backend=["OSQP", "libsvm"], form="dual") is ax
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["OSQP", "libsvm"]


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
