import string

import pandas as pd
import pytest
from matplotlib.figure import Figure

from svmqp import Comparison
from svmqp.study.labels import SYMBOLS, as_html, as_mathtext
from svmqp.study.latex import escaped, to_latex
from svmqp.study.printed import PrintedTable
from svmqp.study.sections import sections
from svmqp.study.store import read_rows
from tests.study.support import SAMPLES
from tests.typesetting import complaints

LABELS = [
    "a_b & 50%",
    r"[*] \input{x} $ # ~ ^ <|> --e `!` ",
    "ν-SVC 40×3 γ=½ café 中文 😀\n",
    r"$\rho_{\max}^2$ ADMM",
    "W" * 2000,
    "m " * 400,
]


def tables(labels):
    rows = read_rows(SAMPLES / "results-1.jsonl") + read_rows(SAMPLES / "competitors-1.jsonl")
    for column in ("backend", "problem", "family", "message", "claim"):
        names = sorted({row.get(column, "") for row in rows})
        new = {name: f"{labels[place % len(labels)]}{place}" for place, name in enumerate(names)}
        rows = [row | {column: new[row.get(column, "")]} for row in rows]
    return {table.name: table.printed for section in sections(Comparison(rows).to_frame()) for table in section.tables}


@pytest.mark.parametrize(("labels", "size"), [(LABELS[:1], 10), (LABELS, 10), (LABELS, 12)])
def test_every_table_compiles_and_fits(labels, size, tmp_path):
    shown = tables(labels)
    assert {"solvers", "datasets", "cost", "scores", "forms"} <= shown.keys()
    pieces = [to_latex(table) for table in shown.values()]
    assert complaints(tmp_path, pieces, r"\usepackage{booktabs}", size) == []


def test_no_character_is_wider_than_it_is_taken_for(tmp_path):
    characters = string.printable[:94] + "…–—‘’“”²³ßøØæÆłŁ−×·±≤≥≠≈∞‖→µλΛεαβγδζηθικμνξπρστυφχψωΓΔΘΞΠΣΦΨΩéñÅ"
    pieces = [to_latex(PrintedTable.of(pd.DataFrame({"text": [character * 150]}))) for character in characters]
    pieces += [
        to_latex(PrintedTable.of(pd.DataFrame({"text": [character * count for count in range(30, 120, 3)]})))
        for character in characters
    ]
    assert complaints(tmp_path, pieces, r"\usepackage{booktabs}") == []


def test_the_scores_are_one_tabular_and_no_row_is_lost():
    shown = tables(LABELS[:1])
    assert to_latex(shown["scores"]).count(r"\begin{tabular}") == 1
    assert to_latex(PrintedTable.of(pd.DataFrame({"n": range(200)}))).count(" \\\\\n") == 200 + 6


def test_special_characters_are_spelled_out():
    assert escaped(r"<b>$\bad$ & 5%_x") == r"\textless{}b\textgreater{}\$\textbackslash{}bad\$ \& 5\%\_x"
    assert escaped("--é×α") == r"-{}-\'{e}$\times$$\alpha$"


FORMULAS = [r"$\frac{1}{\sqrt n}$", r"$\hat\rho \le 10^{-3}$", r"$\|w\|_1$", r"$\mathrm{SMO}_{k+1}^\star$", r"$\log x$"]
FORMULAS += [f"$\\{name} x$" for name in SYMBOLS]


def test_a_formula_in_a_label_is_set_everywhere(tmp_path):
    assert escaped(r"ADMM, $\rho_1$ & b", True) == r"ADMM, $\rho _{1}$ \& b"
    assert as_html(r"<$\rho^2$>") == '&lt;<span class="math">ρ<sup>2</sup></span>&gt;'
    assert all(escaped(formula, True).startswith("$") for formula in FORMULAS)
    figure = Figure()
    figure.text(0, 0, as_mathtext(" ".join(FORMULAS)))
    figure.draw_without_rendering()
    table = PrintedTable.of(pd.DataFrame({"problem": [" ".join([formula] * 30) for formula in FORMULAS]}))
    assert complaints(tmp_path, [to_latex(table)], r"\usepackage{booktabs}") == []


@pytest.mark.parametrize(
    "text",
    ["$5 or $6", r"$\input{x}$", "$a^b^c$", "$^^5c$", "${a$", "$a}$", "$a%$", "$ a$", "$$", "${}$", "$é$", "$a_$"],
)
def test_what_is_no_formula_stays_text(text):
    assert escaped(text, True) == escaped(text) and as_html(text) == text
    assert as_mathtext(text) == text.replace("$", r"\$")
