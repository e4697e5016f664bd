"""One table means the same as CSV, Parquet, ARFF and xlsx, and a delimited file the same whichever parser takes it."""

import csv
import io
import warnings
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from svmqp import InvalidProblemError
from svmqp.io import load_data, load_model
from svmqp.io.data import Trained, delimited
from svmqp.io.pairs import RowParser
from tests.commands import cli

BIG, ROWS = 1_790_000_000_000_000_000, 12
VALUES = {
    "large": [BIG + 1, BIG + 2, BIG + 1000],
    "small": [-1, 0, 7],
    "boolean": [True, False],
    "codes": ["007", "7", "1.1", "1.10", "V1"],
    "digits": ["007", "7", "012"],
    "numbers": ["1", "2", "30"],
    "gaps": ["NA", "?", "null", "EU"],
    "scripts": ["New\xa0York", "می\u200cخواهم", "山田\u3000太郎", "O'Neil, Jr", 'a "b" %c {d}'],
}


def write_csv(path, table):
    with path.open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows([list(table), *zip(*table.values(), strict=True)])


def write_xlsx(path, table):
    """A sheet holds numbers in float64, so a large integer goes in as text, as people enter one."""
    book = openpyxl.Workbook()
    for row in [list(table), *zip(*table.values(), strict=True)]:
        book.active.append([str(cell) if isinstance(cell, int) and cell > 2**53 else cell for cell in row])
    book.save(path)


def write_arff(path, table):
    def text(cell):
        return "?" if cell is None else "'" + cell.replace("'", r"\'") + "'" if isinstance(cell, str) else str(cell)

    def kind(cells):
        given = [cell for cell in cells if cell is not None]
        return "{" + ",".join(map(text, sorted(set(given)))) + "}" if isinstance(given[0], str | bool) else "numeric"

    head = [f"@attribute {name} {kind(cells)}" for name, cells in table.items()]
    rows = [",".join(map(text, row)) for row in zip(*table.values(), strict=True)]
    path.write_text("\n".join(["@relation t", *head, "@data", *rows]), "utf-8")


WRITERS = {
    "csv": write_csv,
    "parquet": lambda path, table: pq.write_table(pa.table(table), path),
    "arff": write_arff,
    "xlsx": write_xlsx,
}


@st.composite
def columns(draw, has_gaps):
    values = VALUES[draw(st.sampled_from(sorted(VALUES)))]
    rest = st.lists(
        st.sampled_from(values + [None] * has_gaps), min_size=ROWS - len(values), max_size=ROWS - len(values)
    )
    return draw(st.permutations(values + draw(rest)))


@settings(max_examples=30)
@given(a=columns(True), b=columns(True), label=columns(False), source=st.sampled_from(sorted(WRITERS)))
def test_a_model_fitted_on_one_format_predicts_the_same_on_the_others(tmp_path_factory, a, b, label, source):
    folder = tmp_path_factory.mktemp("table")
    table = {"x": [None, *np.linspace(0, 1, ROWS - 1).round(3).tolist()], "a": a, "b": b, "label": label}
    for suffix, write in WRITERS.items():
        write(folder / f"t.{suffix}", table)
    fit = cli("fit", folder / f"t.{source}", "--categorical", "a,b", "--impute", "-C", 100, "--save", folder / "m")
    if source == "csv" and "NA" in a + b + label:
        assert "Delimited text cannot say" in fit.stderr
        if "NA" in label:
            return
    else:
        categories = load_model(folder / "m").encoding.categories
        assert categories[1:] == tuple(
            tuple(sorted({str(cell) for cell in cells if cell is not None})) for cells in (a, b)
        )
    assert fit.returncode == 0, fit.stderr
    assert sorted(map(str, load_model(folder / "m").classes.tolist())) == sorted(set(map(str, label)))
    runs = [cli("predict", folder / "m", folder / f"t.{suffix}", "--values") for suffix in WRITERS]
    assert [run.returncode for run in runs] == [0] * 4 and not any("never had" in run.stderr for run in runs)
    assert len({(run.stdout, run.stderr.splitlines()[-1]) for run in runs}) == 1


def test_new_values_match_by_their_looks_but_codes_only_by_their_spelling(tmp_path):
    (tmp_path / "t.csv").write_text("sex,code,label\n" + "male,1.1,yes\nfemale,V1,no\n" * 2)
    (tmp_path / "new.csv").write_text("sex,code,label\nMale,1.10,YES\n")
    assert cli("fit", tmp_path / "t.csv", "--categorical", "auto,code", "--save", tmp_path / "m").returncode == 0
    model = load_model(tmp_path / "m")
    with pytest.warns(UserWarning, match="'1.10', which training never had"):
        data = load_data(tmp_path / "new.csv", trained=Trained.of(model))
    assert (data.X.tolist(), data.y.tolist()) == ([[0, 1, 0, 0]], ["yes"])
    frames = (pd.DataFrame({"sex": [sex], "code": ["V1"]}) for sex in ("male", " MALE"))
    assert np.array_equal(*map(model.decision_function, frames))


def test_the_sample_of_version_4_keeps_its_codes_apart():
    model = load_model(Path(__file__).with_name("samples") / "codes-v4.svmqp")
    assert model.predict([["007"], ["7"], ["1.1"], ["1.10"]]).tolist() == ["a", "b", "a", "b"]


def outcome(path, **options):
    try:
        with warnings.catch_warnings(action="ignore"):
            data = load_data(path, **options)
    except InvalidProblemError as error:
        return str(error).count("\n"), str(error).partition("(line")[0]
    return (data.X.toarray() if hasattr(data.X, "toarray") else data.X).tolist(), data.y.tolist(), data.skipped


CELLS = [
    "1",
    " 2.5",
    "-3e2 ",
    "",
    "NA",
    "nan",
    '"4"',
    ' "5"',
    "1_0",
    "0x1",
    "6,5",
    '"7,5"',
    '"a\nb"',
    "inf",
    "True",
    "1e",
    '8"',
]


@settings(max_examples=150)
@given(
    st.lists(st.tuples(st.integers(0, 39), st.integers(0, 2), st.sampled_from(CELLS)), max_size=3),
    st.sampled_from(",;\t "),
    st.booleans(),
)
def test_pandas_and_the_csv_module_read_a_table_alike(tmp_path_factory, changes, separator, skip):
    rows, path = [[str(row), str(row % 7), "ab"[row % 2]] for row in range(40)], tmp_path_factory.mktemp("t") / "t.csv"
    for row, column, cell in changes:
        rows[row][column] = cell
    path.write_text("\n".join(separator.join(row) for row in [["u", "v", "label"], *rows]))
    expected = outcome(path, skip_missing=skip)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BLOCK", 90)
        patch.setattr(delimited, "LAST_BLOCK", 10)
        patch.setattr(delimited, "BLOCK_A_COLUMN", 0)
        assert outcome(path, skip_missing=skip) == expected


@pytest.mark.parametrize("is_large", [False, True])
@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from(["1", "2", " 3:1", " 4:.5", " 10:-2e1", " ", ":", "\n", "\n-1", ".", "e", "+", "\t"]),
        max_size=12,
    )
)
def test_a_block_of_libsvm_text_is_taken_whole_only_if_its_lines_would_give_the_same(is_large, parts):
    block, whole, by_line = ("1" + "".join(parts)).encode(), RowParser(), RowParser()
    if (labels := whole.add_regular(block, is_large)) is None:
        assert whole.matrix().shape[0] == 0
        return
    lines = [[*line.split(maxsplit=1), b""] for line in io.BytesIO(block)]
    for line in lines:
        by_line.add(line[1])
    assert labels.tolist() == [float(line[0]) for line in lines]
    assert (whole.matrix() != by_line.matrix()).nnz == 0
