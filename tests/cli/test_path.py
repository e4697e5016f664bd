from pathlib import Path

import pytest


def test_two_points(svmqp):
    Path("two.csv").write_text("x,side\n0,left\n4,right\n")
    lines = svmqp("path two.csv --kernel linear --plot p.png").out.splitlines()
    assert lines[5].split(None, 4) == ["0.125", "0", "2", "0", "0 bound to free, 1 bound to free"]
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")
    found = svmqp("path two.csv --kernel linear --C-min 0.1 --C-max 1 --json").json
    assert found["breakpoints"] == [pytest.approx(0.125)] and found["status"] == "optimal"
    assert found["events"][1] == {"C": pytest.approx(0.125), "row": 1, "from": "bound", "to": "free"}


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("path iris", 2, "takes two classes"),
        ("path diabetes --problem huber", 2, "path cannot serve this HuberRegression"),
        ("path breast_cancer --C-min 2 --C-max 1", 2, "--C-max must be at least --C-min"),
        ("path breast_cancer --time-limit 0", 1, "Raise --time-limit"),
        ("tune iris --folds 1", 2, "or loo"),
    ],
)
def test_messages(svmqp, line, status, words):
    assert words in svmqp(line, status=status).err


def test_loo_is_as_many_folds_as_rows(svmqp):
    three = Path(__file__).with_name("files") / "three.libsvm"
    assert svmqp("tune -C 1 --gamma 0.5 --folds loo --json", three).json["score"] == pytest.approx(14 / 18)
    assert "18 folds: Accuracy = 77.7778%" in svmqp("fit --gamma 0.5 --cv loo", three).out
