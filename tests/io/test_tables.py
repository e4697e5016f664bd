import bz2
import gzip
import lzma

import numpy as np
import pandas as pd
import pytest

from svmqp.errors import InvalidProblemError
from svmqp.io import load_data
from svmqp.io.data import Trained
from tests.data import public_path

NAMES = ("width", "height", "depth")
X = np.random.default_rng(0).normal(scale=[1, 10, 100], size=(24, 3)).round(4)
Y = np.array(["cat", "dog", "dog"] * 8)
HEADER = [*NAMES, "kind"]
BODY = [[*map(str, row), label] for row, label in zip(X.tolist(), Y.tolist(), strict=True)]


def joined(rows, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


PLAIN = joined([HEADER, *BODY])


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_data(tmp_path / name, **options)

    return read


def changed(row, column, cell):
    body = [list(cells) for cells in BODY]
    body[row][column] = cell
    return joined([HEADER, *body])


STYLES = {
    "commas": joined,
    "tabs": lambda rows: joined(rows, "\t"),
    "semicolons": lambda rows: joined(rows, ";"),
    "bars": lambda rows: joined(rows, "|"),
    "aligned with spaces": lambda rows: joined([[cell.rjust(12) for cell in row] for row in rows], " "),
    "decimal commas": lambda rows: joined(rows, ";").replace(".", ","),
    "decimal commas and tabs": lambda rows: joined(rows, "\t").replace(".", ","),
    "quoted decimal commas": lambda rows: joined([[f'"{c.replace(".", ",")}"' for c in row] for row in rows]),
    "spaces after commas": lambda rows: joined([[f'"{cell}"' for cell in row] for row in rows], ", "),
    "crlf": lambda rows: joined(rows, end="\r\n"),
    "cr": lambda rows: joined(rows, end="\r"),
    "trailing separators": lambda rows: joined(rows, end=",\n") + ",,,,\n",
    "blank lines": lambda rows: "\n" + joined(rows, end="\n  \n"),
    "byte-order mark": lambda rows: "\ufeff" + joined(rows),
    "title": lambda rows: "Pets, 2024\n\n" + joined(rows),
    "padded title": lambda rows: "Pets;;;\n;;;\n" + joined(rows, ";"),
    "export details": lambda rows: "sep=;\nExported:;2024-05-01\nRows:;24\n" + joined(rows, ";"),
    "unicode minus": lambda rows: joined(rows).replace("-", "−"),
}


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("place", [0, 1, 3])
def test_every_way_of_saving_gives_the_same_data(read, style, header, place):
    rows = [[*row[:place], row[3], *row[place:3]] for row in [HEADER] * header + BODY]
    data = read(STYLES[style](rows))
    assert np.array_equal(data.X, X)
    assert np.array_equal(data.y, Y)
    assert (data.feature_names, data.label) == ((NAMES, "kind") if header else (None, str(place + 1)))


@pytest.mark.parametrize(("suffix", "module"), [(".gz", gzip), (".BZ2", bz2), (".xz", lzma)])
def test_compression(read, suffix, module):
    packed = module.compress(PLAIN.encode())
    assert np.array_equal(read(packed, "data.csv" + suffix).X, X)
    with pytest.raises(InvalidProblemError, match="cannot be read"):
        read(packed[:-20], "data.csv" + suffix)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_has_to_be_named(read, encoding):
    content = PLAIN.replace("dog", "señor").encode(encoding)
    with pytest.raises(InvalidProblemError, match="--encoding"):
        read(content)
    assert set(read(content, encoding=encoding).y) == {"cat", "señor"}


def test_what_is_inferred_or_skipped_is_noted(read):
    rows = [["id", *HEADER], *([str(100 + i), *row] for i, row in enumerate(BODY))]
    notes = " | ".join(read("Pets\n" + joined(rows, ";").replace(".", ",")).notes)
    for expected in ("above the table: line 1", "decimal commas", "label is column 'kind'", "'id' looks like an"):
        assert expected in notes


@pytest.mark.parametrize(
    ("names", "label"), [("class,a,b", "class"), ("y,a,b", "y"), ("x,y,z", "z"), ("target,x,y", "target")]
)
def test_a_numeric_label_goes_by_name_or_comes_last(read, names, label):
    assert read(names + "\n1,5,7\n2,4,8\n").label == label


@pytest.mark.parametrize("label", ["height", "Height", 2, "2", -3])
def test_columns_go_by_name_or_number(read, label):
    data = read(PLAIN, label=label, drop=["kind,1"])
    assert np.array_equal(data.y, X[:, 1])
    assert data.feature_names == ("depth",)


def test_numeric_labels_are_one_class_however_they_are_spelt(read):
    assert read("a,b\n1,1\n2,+1\n3,1.0\n4,-1\n").y.tolist() == [1, 1, 1, -1]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (changed(4, 1, "NA"), {}, r"(?s)row 5 \(line 6\), column 'height': 'NA' is a missing value.*--skip-missing"),
        (changed(0, 0, ""), {}, r"row 1 \(line 2\), column 'width': '' is a missing value"),
        (changed(4, 3, ""), {}, r"row 5 \(line 6\), column 'kind': '' is a missing value"),
        (changed(0, 2, "tall"), {}, r"(?s)row 1 \(line 2\), column 'depth': 'tall' is text.*--drop"),
        (changed(4, 2, "1_0"), {}, "'1_0' is text"),
        (changed(4, 2, "-inf"), {}, "'-inf' is infinite"),
        (changed(4, 2, "1e999"), {}, "'1e999' is infinite"),
        (changed(4, 2, '"1,234.5"'), {}, "thousands separator"),
        (changed(4, 2, '"1,234"'), {}, "both commas .* and points"),
        (changed(4, 2, "1,5"), {}, "line 6 .* has 5 field"),
        (changed(4, 2, "\x1b[2J"), {}, r"'\\x1b\[2J' is text"),
        (changed(23, 3, "Total"), {}, "line 25 is a summary row"),
        (joined([HEADER, ["cm", "cm", "mm", ""], *BODY]), {}, r"line 2\), column 'width': 'cm' is text"),
        (joined([HEADER[1:], *BODY]), {}, "line 1 .* has 3 field"),
        (joined([BODY[0][:2], *BODY]), {"label": 4}, "line 1 .* has 2 field"),
        (joined([["1.5", "oops", "2", "cat"], *BODY]), {}, "ambiguous.*'oops'.*--no-header"),
        (joined([["400", "410", "420", "kind"], *BODY]), {}, "ambiguous.*--header"),
        (joined([["a", "a", "b", "kind"], *BODY]), {}, "several columns are named 'a'"),
        ("a;b\n1,234;x\n2;y\n", {}, "'1,234' in row 1 .* is ambiguous"),
        ("a;b\n1.234;x\n2;y\n", {"decimal": ","}, "does not have the decimal mark"),
        ("a,b,c\nx,1,u\ny,2,v\n", {}, "'a', 'c' all hold text.*--label"),
        (PLAIN, {"label": "colour"}, "no column 'colour'.*'width', 'height'"),
        (PLAIN, {"label": 0}, "numbered 1 to 4"),
        (PLAIN, {"label": "kind", "drop": ["kind"]}, "both the label and dropped"),
        (PLAIN, {"encoding": "klingon"}, "unknown encoding"),
        ("1\n2\n3\n", {}, "only 1 column"),
        (joined([HEADER]), {}, "no rows"),
        ("\n \n", {}, "no rows"),
    ],
)
def test_what_cannot_be_read_is_named(read, content, options, message):
    with pytest.raises(InvalidProblemError, match=message):
        read(content, **options)


def test_options_settle_what_is_ambiguous(read):
    spectrum = joined([["400", "410", "420", "kind"], *BODY])
    assert read(spectrum, header=True).feature_names == ("400", "410", "420")
    assert read(spectrum, label="kind").feature_names == ("400", "410", "420")
    assert len(read(spectrum, header=False).X) == 25
    assert read("a;b\n1,234;x\n2;y\n", decimal=",").X.tolist() == [[1.234], [2]]


def test_a_rare_class_in_the_first_row_is_not_a_header(read):
    data = read("1,rare\n" + "2,usual\n" * 500 + "3,rare\n")
    assert len(data.X) == 502


def test_the_header_that_pandas_gives_an_array(read):
    frame = pd.DataFrame(X).assign(kind=Y)
    assert np.array_equal(read(frame.to_csv(index=False)).X, X)
    assert np.array_equal(read(frame.to_csv(), drop=["column 1"]).X, X)
    with pytest.raises(InvalidProblemError, match="--header"):
        read(pd.DataFrame(X).to_csv(index=False))


def test_rows_with_missing_values_are_skipped_only_on_request(read):
    data = read(changed(4, 1, "?"), skip_missing=True)
    assert np.array_equal(data.X, np.delete(X, 4, axis=0))
    assert np.array_equal(data.y, np.delete(Y, 4))
    assert "left out for a missing value: line 6" in data.notes


def test_a_fault_far_down_a_long_table_has_its_own_line(read):
    with pytest.raises(InvalidProblemError, match=r"row 60001 \(line 60002\), column 'a'"):
        read("a,b\n" + "1.5,x\n" * 60_000 + "two,y\n")


def test_too_much_text_is_refused_compressed_or_not(read, monkeypatch):
    monkeypatch.setattr("svmqp.io.data.MAX_BYTES", 500)
    for content, name in [(PLAIN, "data.csv"), (gzip.compress(b"1,a\n" * 1000), "data.gz")]:
        with pytest.raises(InvalidProblemError, match="limit of 500 bytes"):
            read(content, name)


class TestMatchingAModel:
    named = Trained(3, NAMES, "kind", np.array(["cat", "dog"]))

    def test_by_name_in_any_order_with_other_columns(self, read):
        rows = [["remark", *HEADER[::-1]], *(["fine", *row[::-1]] for row in BODY)]
        data = read(joined(rows).replace("width", "Width"), trained=self.named)
        assert np.array_equal(data.X, X)
        assert np.array_equal(data.y, Y)
        assert data.notes == ("not used by the model: column 'remark'",)

    @pytest.mark.parametrize("rows", [[HEADER[:3], *(row[:3] for row in BODY)], [row[:3] for row in BODY]])
    def test_without_labels(self, read, rows):
        data = read(joined(rows), trained=self.named)
        assert np.array_equal(data.X, X)
        assert data.y is None

    def test_an_empty_label_column_is_no_labels(self, read):
        assert read(joined([HEADER, *([*row[:3], ""] for row in BODY)]), trained=self.named).y is None

    def test_one_row(self, read):
        assert np.array_equal(read(joined([HEADER, BODY[0]]), trained=self.named).X, X[:1])
        assert np.array_equal(read(joined([BODY[0]]), trained=self.named).X, X[:1])

    def test_with_no_header_the_label_is_the_column_of_classes(self, read):
        trained = Trained(2, ("a", "b"), "class", np.array([0, 1]))
        assert read("1,5,7\n0,6,8\n", trained=trained).X.tolist() == [[5, 7], [6, 8]]
        with pytest.raises(InvalidProblemError, match="--label or --drop"):
            read("1,5,1\n0,6,0\n", trained=trained)

    def test_a_missing_column_is_named(self, read):
        with pytest.raises(InvalidProblemError, match=r"missing column\(s\) 'width'"):
            read(joined(row[1:] for row in [HEADER, *BODY]), trained=self.named)


def test_bundled_sets():
    data = load_data("iris", drop=["sepal length (cm)", 2])
    assert data.feature_names == ("petal length (cm)", "petal width (cm)")
    assert data.X[0].tolist() == [1.4, 0.2]
    with pytest.raises(InvalidProblemError, match=r"no such file.*breast_cancer"):
        load_data("irises")


@pytest.mark.parametrize(
    ("name", "options", "label", "shape"),
    [
        ("BankNote_Authentication", {}, "class", (1372, 4)),
        ("winequality-red", {}, "quality", (1599, 11)),
        ("wisc_bc_data", {"drop": ["id"]}, "diagnosis", (569, 30)),
        ("penguins", {"drop": ["island", "sex"], "skip_missing": True}, "species", (342, 5)),
    ],
)
def test_public_tables_read_as_pandas_reads_them(name, options, label, shape):
    path = public_path(f"csv/{name}.csv")
    frame = pd.read_csv(path, sep=None, engine="python").drop(columns=options.get("drop", [])).dropna()
    data = load_data(path, **options)
    assert data.X.shape == shape
    assert data.y.tolist() == frame.pop(label).tolist()
    np.testing.assert_allclose(data.X, frame.to_numpy(), rtol=1e-14)
