import gzip
import re

import numpy as np
import pytest

from svmqp import Comparison, HardMargin, InvalidProblemError
from svmqp.study.sections import _data
from svmqp.study.suite import read_suite
from tests.data import public_path
from tests.study.support import SAMPLES

DATA = '[data]\nwine = { bundled = "wine", positive = 1 }\n'
ROWS = "1 1:1 2:2\n-1 1:-1\n1 2:3\n-1 1:-2 2:1\n"


@pytest.fixture
def read(tmp_path):
    def trials(head="", problem="", data=DATA):
        (tmp_path / "suite.toml").write_text(f"{head}\n{data}\n[[problems]]\n{problem}\n")
        return read_suite(tmp_path / "suite.toml").trials

    return trials


def problems(trials):
    return {trial.problem_label: trial.problem for trial in trials.values()}


def test_lists_multiply_out(read):
    trials = read(
        'tol = [1e-3, 1e-6]\nbackends = ["native", { name = "cvxopt", label = "textbook", structured = false }]',
        'kernel = ["linear", "rbf"]\nC = [1, inf]\ngamma = [0.5, 2, 8]\nsize = 30',
    )
    assert len(trials) == (2 + 2 * 3) * 2 * 2 * 2
    built = problems(trials)
    assert built["wine rbf C=1 gamma=2 size=30"].kernel.gamma == 2
    assert isinstance(built["wine linear C=inf size=30"], HardMargin)
    assert {trial.backend.structured for trial in trials.values() if trial.backend_label == "textbook"} == {False}


def test_a_sample_is_scaled_shifted_and_part_of_a_larger_one(read):
    built = problems(read(problem='kernel = "linear"\nsize = [20, 40]\nscale = [1, 4]\nshift = [0, 100]'))
    small, large = (built[f"wine linear C=1 size={n}"].X for n in (20, 40))
    assert set(map(tuple, small)) < set(map(tuple, large))
    np.testing.assert_array_equal(built["wine linear C=1 scale=4 shift=100 size=20"].X, 4 * small + 100)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ({"head": "time_limt = 3"}, "time_limt is not a known key. Did you mean time_limit?"),
        ({"head": "version = 2\nnovelty = 1"}, "Upgrade svmqp"),
        ({"head": "tol = [1e-3, 0]"}, "tol[2] must be a positive"),
        ({"head": "tol = 1e-3,"}, "cannot be read as TOML"),
        ({"head": 'forms = ["duel"]'}, "forms[1] must be one of"),
        ({"head": 'backends = ["native", "cvxopd"]'}, "backends[2]: "),
        ({"head": 'backends = [{ name = "cvxopt", structure = false }]'}, "structure"),
        ({"head": 'backends = ["cvxopt", { name = "cvxopt", structured = false }]'}, "Give one a label"),
        ({"problem": "C = [1, -1]"}, "problems[1].C[2] must be a positive"),
        ({"problem": "C = []"}, "problems[1].C is an empty list"),
        ({"problem": "C = [1, 1.0]"}, "problems[1].C[2] repeats"),
        ({"problem": 'kernel = "linear"\ngamma = 1'}, "problems[1].gamma does not apply"),
        ({"problem": 'data = "win"'}, "problems[1].data must be one of 'wine'"),
        ({"problem": "size = 1000"}, "size is 1000, and the data has 178 rows"),
        ({"problem": 'problem = "nu-svc"\nnu = 0.99'}, "the largest feasible nu"),
        ({"problem": f"C = {list(range(1, 201))}\ngamma = {list(range(1, 201))}"}, "400,000 runs"),
        ({"problem": 'kernel = "precomputed"\nsize = 100'}, "square Gram matrix"),
        ({"data": '[data]\nx = { bundled = "wine" }'}, "3 classes. Give it positive"),
        ({"data": ""}, "data is missing"),
        ({"data": '[data]\nx = { file = "absent" }'}, "data.x: no file 'absent'"),
        ({"data": '[data]\nx = { file = "a", bundled = "wine" }'}, "data.x needs exactly one"),
        ({"data": '[data]\nx = { bundled = "wine", positive = 7 }'}, "data.x: positive names 7"),
        ({"data": "[data]\nx = { planted = { n = 10, d = 2 } }"}, "data.x.planted.free is missing"),
        ({"data": "[data]\nx = { planted = { n = 1_000_000_000, d = 99, free = 2 } }"}, "does not fit"),
    ],
)
def test_a_mistake_is_reported_by_key(read, mistake, words):
    with pytest.raises(InvalidProblemError, match=re.escape(words)):
        read(**mistake)


def test_a_runs_key_follows_its_numbers_and_settings(read, tmp_path):
    data = '[data]\nx = { file = "rows" }'
    (tmp_path / "rows").write_text(ROWS)
    keys = read(data=data).keys()
    assert read('title = "Another"', "C = [5, 1]", data).keys() > keys
    assert keys.isdisjoint(read("time_limit = 5", data=data))

    (tmp_path / "rows").unlink()
    (tmp_path / "rows.gz").write_bytes(gzip.compress(ROWS.replace("\n", "\r\n").encode()))
    assert read(data=data).keys() == keys
    (tmp_path / "rows.gz").write_bytes(gzip.compress(ROWS.replace("2:3", "2:4").encode()))
    assert keys.isdisjoint(read(data=data))


def test_a_table_is_read_with_the_command_lines_options(read, tmp_path):
    (tmp_path / "t.csv").write_text("id;kind;x\n1;a;0,5\n2;b;\n3;b;2,5\n4;c;3\n")
    options = 'label = "kind", drop = "id", decimal = ",", skip_missing = true, positive = ["a", "c"]'
    (problem,) = problems(read(data=f'[data]\nx = {{ file = "t.csv", {options} }}')).values()
    assert (problem.X.ravel().tolist(), problem.y.tolist()) == ([0.5, 2.5, 3], [1, -1, 1])


def test_the_table_of_problems_says_how_the_data_was_prepared(read):
    data = DATA.replace("}", ", standardize = true }") + "toy = { planted = { n = 20, d = 2, free = 3 } }\n"
    trials = read('backends = ["native"]\nforms = "dual"', 'kernel = "linear"', data).values()
    runs = Comparison([trial.known_columns() for trial in trials]).to_frame()
    assert _data(runs).tables[0].printed.note == (
        "The set wine is standardised and split into the classes {1} and the rest. "
        "The set toy is synthetic, with a planted optimum."
    )


def test_the_sample_of_version_1_is_read():
    assert len(read_suite(SAMPLES / "suite-1.toml").trials) == 24


@pytest.mark.parametrize("name", ["scaling", "conditioning", "classic"])
def test_a_shipped_suite_is_valid(name):
    suite = read_suite(name, public_path("heart_scale.gz").parent if name == "classic" else None)
    assert len(problems(suite.trials)) >= 10


def test_a_suite_takes_the_sigmoid_kernel(tmp_path):
    text = (
        'backends = "native"\n[data]\nd = { bundled = "breast_cancer" }\n[[problems]]\nkernel = "sigmoid"\ncoef0 = -1\n'
    )
    (tmp_path / "suite.toml").write_text(text)
    assert {trial.problem.kernel.coef0 for trial in read_suite(tmp_path / "suite.toml").trials.values()} == {-1}


def test_penalties_and_all_classes_in_one_can_be_named(read):
    built = problems(read(problem='kernel = "linear"\nl1 = 2\nl2 = [0, 1]'))
    assert {label: problem.l2 for label, problem in built.items()} == {
        "wine linear C=1 l1=2 l2=0": 0,
        "wine linear C=1 l1=2": 1,
    }
    built = problems(read(problem='problem = "weston-watkins"\nC = [1, 2]', data='[data]\niris = { bundled = "iris" }'))
    assert [(problem.loss, problem.C) for problem in built.values()] == [("weston_watkins", 1), ("weston_watkins", 2)]
