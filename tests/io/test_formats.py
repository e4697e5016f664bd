"""ARFF, Parquet, Excel, .npz and .mat give what the same table gives as CSV."""

import gzip
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import savemat

from svmqp import InvalidProblemError, limits
from svmqp.io import load_data

openpyxl, _, _ = map(pytest.importorskip, ["openpyxl", "pyarrow", "arff"])

TABLE = pd.DataFrame(
    {
        "size": [0.1, None, 1e-20, 4.0, 1 / 3],
        "soil": ["sand", "=1+1", None, "sand", "wet, clay"],
        "count": [1, 2, 3, 4, 4],
        "class": ["a", "b", "a", "b", "a"],
    }
)
ARFF = """% a comment
@RELATION\tt
@ATTRIBUTE\tsize\tINTEGER
@attribute soil {sand, '=1+1', 'wet, clay', unused}
@attribute count real
@attribute 'class' {a,b}
@data
"""
FILLED = [[0.1, 0, 1, 0, 1], [0.65 / 3, 1, 0, 0, 2], [1e-20, 0, 1, 0, 3], [4, 0, 1, 0, 4], [1 / 3, 0, 0, 1, 4]]
X, Y = np.array([[1.5, 0], [0, -2], [3, 4]]), np.array([1, 2, 1])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def as_workbook(name):
    with pd.ExcelWriter(name, engine="openpyxl") as writer:
        pd.DataFrame().to_excel(writer, sheet_name="empty")
        TABLE.to_excel(writer, sheet_name="Trees", index=False, startrow=2, startcol=1)
        writer.sheets["Trees"]["A1"], writer.sheets["Trees"]["C5"].data_type = "A survey", "s"
        TABLE[:2].to_excel(writer, sheet_name="few", index=False)


WRITERS = {
    "t.csv": lambda name: TABLE.to_csv(name, index=False),
    "t.xlsx": as_workbook,
    "t.parquet": lambda name: TABLE.set_axis([9, 7, 5, 3, 1]).astype({"soil": "category"}).to_parquet(name),
    "t.arff": lambda name: Path(name).write_text(ARFF + TABLE.to_csv(header=False, index=False, na_rep="?")),
    "sparse.arff": lambda name: Path(name).write_text(
        ARFF + f"{{0 0.1, 2 1}}\n{{0 ?, 1 '=1+1', 2 2, 3 b}}\n{{0 1e-20, 1 ?, 2 3}}\n{{0 4, 2 4, 3 b}}\n"
        f"{{0 {1 / 3}, 1 'wet, clay', 2 4}}\n"
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_categories_and_gaps_in_each_format(name):
    WRITERS[name](name)
    Path("no-suffix.gz").write_bytes(gzip.compress(Path(name).read_bytes()))
    data = load_data("no-suffix.gz", categorical="auto", impute=True)
    np.testing.assert_allclose(data.X, FILLED, rtol=1e-15)
    assert (data.feature_names, list(data.y)) == (("size", "soil", "count"), list("ababa"))
    assert data.encoding.categories == (None, ("=1+1", "sand", "wet, clay"), None)
    kept = load_data(name, drop="soil", skip_missing=True, weights="count")
    assert (kept.X.shape, kept.skipped, list(kept.weights)) == ((4, 1), (1,), [1, 3, 4, 4])
    with pytest.raises(
        InvalidProblemError, match=r"(?s)column 'soil'.*is text.*--categorical.*row 2.*'size'.*--impute"
    ):
        load_data(name)


def test_sheets_and_formulas():
    as_workbook("t.xlsx")
    assert "of the sheets 'Trees', 'few', the first" in load_data("t.xlsx", drop=["soil", "size"]).notes[0]
    assert len(load_data("t.xlsx", drop=["soil", "size"], sheet="FEW").y) == 2
    with pytest.raises(InvalidProblemError, match=r"row 2.*'soil': '' is a missing"):  # a formula that never ran
        load_data("t.xlsx", drop="size", categorical="soil", sheet="few")


@pytest.mark.parametrize(
    "y", [Y, Y[:, None], Y[None].astype(np.uint8), np.array(["x ", "yy", "x"]), np.array(["x", "yy", "x"], object)]
)
@pytest.mark.parametrize("rows", [X, sparse.csc_array(X), X.astype(np.float32)])
def test_arrays(rows, y):
    savemat("a.mat", {"X": rows, "Y": y, "notes": "text"})
    if is_plain := not sparse.issparse(rows) and not y.dtype.hasobject:
        np.savez_compressed("a.npz", x=rows, y=y)
    for name in ["a.mat", "a.npz"][: 1 + is_plain]:
        data = load_data(name)
        assert sparse.issparse(data.X) == sparse.issparse(rows) and (sparse.csr_array(data.X).toarray() == X).all()
        assert list(data.y) == ([1, 2, 1] if y.dtype.kind in "iu" else ["x", "yy", "x"])


class Trap:
    def __reduce__(self):
        return Path("ran").touch, ()


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"X": X, "y": np.array([Trap()] * 3)}, "could run code"),
        ({"X": X.T, "y": Y}, "transpose"),
        ({"X": X}, "has no y"),
        ({"X": X * 1j, "y": Y}, "real numbers"),
        ({"X": X * np.nan, "y": Y}, "row 1, column 1: 'nan' is a missing value"),
        ({"X": np.zeros((10**5, 9)), "y": np.zeros(10**5)}, "too large"),
    ],
)
def test_arrays_that_cannot_be_used(arrays, words):
    np.savez_compressed("a.npz", **arrays)
    with limits(memory=2**20), pytest.raises(InvalidProblemError, match=words):
        load_data("a.npz")
    assert not Path("ran").exists()


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.arff", "a.npz", "a.mat"])
def test_a_file_that_is_cut_short_gets_a_message(name):
    np.savez("a.npz", X=X, y=Y), savemat("a.mat", {"X": X, "y": Y}), WRITERS.get(name, str)(name)
    whole = Path(name).read_bytes()
    for length in (6, 60, len(whole) // 2, len(whole) - 7):
        Path(name).write_bytes(whole[:length])
        with pytest.raises(InvalidProblemError):
            load_data(name, categorical="auto", impute=True)


@pytest.mark.parametrize(("name", "module"), [("t.xlsx", "openpyxl"), ("t.parquet", "pyarrow"), ("t.arff", "arff")])
def test_a_missing_library_names_the_extra(name, module, monkeypatch):
    WRITERS[name](name)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InvalidProblemError, match=r"svmqp\[files\]"):
        load_data(name)


def test_another_archive_is_named():
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.writestr("t.csv", "a,b\n")
    with pytest.raises(InvalidProblemError, match="an archive"):
        load_data("t.zip")


@pytest.mark.parametrize(
    ("text", "options", "label"),
    [
        ("kind,isle,mass\na,x,1\nb,x,2\na,y,3\n", {}, "kind"),
        ("isle,mass,kind\nx,1,a\nx,2,b\ny,3,a\n", {}, "kind"),
        ("mass,isle,sold\n1,x,0\n2,x,1\n3,y,0\n", {}, "sold"),
        ("sex,mass,rings\nm,1,7\nf,2,8\nm,3,9\n", {"numeric_label": True}, "rings"),
    ],
)
def test_the_label_among_categorical_columns(text, options, label):
    Path("t.csv").write_text(text)
    assert load_data("t.csv", categorical="auto", **options).label == label


def test_numbers_as_categories_have_one_spelling():
    Path("t.csv").write_text("zone,class\n1,a\n1.0,b\n02,a\n10,b\n")
    assert load_data("t.csv", categorical="zone").encoding.categories == (("1", "10", "2"),)


def test_a_cover_sheet_is_passed_over():
    with pd.ExcelWriter("c.xlsx") as book:
        pd.DataFrame({"About": ["Trees", "2024"]}).to_excel(book, sheet_name="Cover", index=False)
        pd.DataFrame({"a": [1, 2, 3], "label": list("xyx")}).to_excel(book, sheet_name="Data", index=False)
    data = load_data("c.xlsx")
    assert data.X.ravel().tolist() == [1, 2, 3] and "'Data', the first with a table" in data.notes[0]


@pytest.mark.parametrize(("head", "end", "mark"), [(" ", " ", " "), (" ", "", " "), ("\t", "\t", "\t")])
def test_row_names_with_blanks_at_the_ends_of_lines(head, end, mark):
    rows = [mark.join([f'"{row}"', f"{row}.5", '"ab"'[: 2 + row % 2] + '"']) + end for row in range(1, 5)]
    Path("r.txt").write_text("\n".join([f'"x"{mark}"kind"{head}', *rows]) + "\n")
    assert load_data("r.txt").X.tolist() == [[1.5], [2.5], [3.5], [4.5]]


def test_a_category_is_the_same_however_its_accent_is_stored():
    Path("a.csv").write_text("soil,x,label\nmarné,1,a\nmarne\u0301,2,b\nclay,3,a\nClay.,4,b\n", "utf-8")
    assert load_data("a.csv", categorical="soil", look_alikes="keep").encoding.categories[0] == (
        "Clay.",
        "clay",
        "marné",
    )
    with pytest.raises(InvalidProblemError, match=r"'clay' and 'Clay\.' differ only"):
        load_data("a.csv", categorical="soil")
