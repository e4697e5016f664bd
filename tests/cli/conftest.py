import json
import warnings
from typing import NamedTuple

import pytest

from svmqp.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def svmqp(tmp_path, monkeypatch, capsys):
    """Run a command line in an empty folder, and check its exit status. A traceback fails the test."""
    monkeypatch.chdir(tmp_path)

    def run(line, *arguments, status=0):
        capsys.readouterr()
        with warnings.catch_warnings(), pytest.raises(SystemExit) as stop:
            warnings.simplefilter("always", UserWarning)
            main([*line.split(), *map(str, arguments)])
        outcome = Outcome(stop.value.code, *capsys.readouterr())
        assert outcome.status in ((0, 1) if status is None else (status,)), outcome
        return outcome

    return run


@pytest.fixture
def three_points(tmp_path):
    """The hard margin has w = (1, 0), b = -1 and the objective 1/2."""
    (tmp_path / "three.csv").write_text("across,up,side\n0,0,left\n2,0,right\n3,1,right\n")
