import string

import pandas as pd
import pytest

from svmqp import Comparison
from svmqp.study.latex import escaped, to_latex
from svmqp.study.report import report_tables
from svmqp.study.store import read_rows
from tests.study.support import SAMPLES
from tests.typesetting import complaints

LABELS = ["a_b & 50%", r"[*] \input{x} $ # ~ ^ <|> --e `!` ", "ν-SVC 40×3 γ=½ café 中文 😀\n", "W" * 2000, "m " * 400]


def tables(labels):
    rows = read_rows(SAMPLES / "results-1.jsonl") + read_rows(SAMPLES / "competitors-1.jsonl")
    for column in ("backend", "problem", "family", "message", "claim"):
        names = sorted({row.get(column, "") for row in rows})
        new = {name: f"{labels[place % len(labels)]}{place}" for place, name in enumerate(names)}
        rows = [row | {column: new[row.get(column, "")]} for row in rows]
    return report_tables(Comparison(rows).to_frame())


@pytest.mark.parametrize(("labels", "size"), [(LABELS[:1], 10), (LABELS, 10), (LABELS, 12)])
def test_every_table_compiles_and_fits(labels, size, tmp_path):
    shown = tables(labels)
    assert all(len(table) for table in shown.values())
    pieces = [to_latex(table) for table in (*shown.values(), *(table[:0] for table in shown.values()))]
    assert complaints(tmp_path, pieces, r"\usepackage{booktabs}", size) == []


def test_no_character_is_wider_than_it_is_taken_for(tmp_path):
    characters = string.printable[:94] + "…–—‘’“”²³ßøØæÆłŁ−×·±≤≥≠≈∞‖→µλΛεαβγδζηθικμνξπρστυφχψωΓΔΘΞΠΣΦΨΩéñÅ"
    pieces = [to_latex(pd.DataFrame({"text": [character * 150]})) for character in characters]
    pieces += [
        to_latex(pd.DataFrame({"text": [character * count for count in range(30, 120, 3)]})) for character in characters
    ]
    assert complaints(tmp_path, pieces, r"\usepackage{booktabs}") == []


def test_the_scores_are_one_tabular_and_no_row_is_lost():
    shown = tables(LABELS[:1])
    assert to_latex(shown["scores"]).count(r"\begin{tabular}") == 1
    assert to_latex(pd.DataFrame({"n": range(200)})).count(" \\\\\n") == 200 + 5


def test_special_characters_are_spelled_out():
    assert escaped(r"<b>$\bad$ & 5%_x") == r"\textless{}b\textgreater{}\$\textbackslash{}bad\$ \& 5\%\_x"
    assert escaped("--é×α") == r"-{}-\'{e}$\times$$\alpha$"
