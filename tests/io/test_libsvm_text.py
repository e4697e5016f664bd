import numpy as np
import pytest

from svmqp.errors import InvalidProblemError
from svmqp.io import load_data
from svmqp.io.data import Trained
from tests.data import public, public_path

TEXT = "+1 1:0.5 3:-2\n-1\n-1 2:1e-3\n"
X = [[0.5, 0, -2], [0, 0, 0], [0, 0.001, 0]]


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "data").write_bytes(text.encode())
        return load_data(tmp_path / "data", **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        TEXT.rstrip(),
        TEXT.replace("\n", " \r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.replace(" ", "\t"),
        "\ufeff" + TEXT,
        "# made by señor; a, b\n\n" + TEXT.replace("\n", " # one, two; 3:4\n"),
        "+1 qid:7 0:0.5 2:-2\n-1 qid:7\n-1 qid:8 1:1e-3\n",
    ],
)
def test_every_way_of_saving_gives_the_same_data(read, text):
    data = read(text)
    assert data.X.toarray().tolist() == X
    assert data.y.tolist() == [1, -1, -1]


def test_a_test_file_may_have_fewer_or_more_features(read):
    assert read(TEXT, trained=Trained(5, first_index=1)).X.shape == (3, 5)
    assert read(TEXT, trained=Trained(2, first_index=1)).X.toarray().tolist() == X


def test_a_test_file_counts_from_where_its_training_file_did(read):
    assert read("1 0:1\n-1 2:1\n").first_index == 0
    assert read("1 1:7\n", trained=Trained(3, first_index=0)).X.toarray().tolist() == [[0, 7, 0]]
    with pytest.raises(InvalidProblemError, match="row 2 has the index 0"):
        read("1 1:7\n1 0:7\n", trained=Trained(3, first_index=1))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 1000000000000:1", "line 4: the feature index '1000000000000' is past the limit"),
        ("1 2000000000:1", "row 4: the feature index 2000000000 is past the limit"),
        ("1 2:1 1:1", "line 4 .* rising indices"),
        ("1 2:1 2:1", "line 4 .* rising indices"),
        ("1 2:one", "line 4 .*'1 2:one'"),
        ("1 2", "line 4 "),
        ("1 2:3:4 5", "line 4 "),
        ("1 2: 3:4", "line 4 "),
        ("1 -2:3", "line 4 .* negative"),
        ("spam 2:1", "line 4 .* numeric label"),
        ("1 2:nan", "row 4, feature 2: the value is missing"),
        ("1 2:inf", "row 4, feature 2: the value is infinite"),
        ("nan 2:1", "row 4: the label is missing"),
    ],
)
def test_a_bad_line_is_named(read, line, message):
    with pytest.raises(InvalidProblemError, match=message):
        read(TEXT + line + "\n" + TEXT)


def test_there_are_no_columns_to_name(read):
    with pytest.raises(InvalidProblemError, match="LIBSVM text"):
        read(TEXT, drop=[1])


def test_a_table_with_times_is_not_libsvm_text(read):
    assert read("1.5,a,2024-01-01 12:30\n2.5,b,2024-01-02 12:30\n", drop=[3]).X.tolist() == [[1.5], [2.5]]


@pytest.mark.parametrize("name", ["heart_scale", "w1a", "housing_scale"])
def test_public_files_read_as_scikit_learn_reads_them(name):
    data = load_data(public_path(f"{name}.gz"))
    X, y = public(name)
    assert (data.X != X).nnz == 0
    assert np.array_equal(data.y, y)
