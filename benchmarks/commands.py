"""The time of a whole command on heart_scale, over that of importing NumPy and scipy.linalg.

Usage: python benchmarks/commands.py [COMMIT]. With a commit, its commands are timed too. All take turns.
"""

import gzip
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import installed, table

TURNS = 7
IMPORTS = ["-c", "import numpy, scipy.linalg"]
COMMANDS = ["--help", "fit heart_scale --save heart.svmqp", "predict heart.svmqp heart_scale"]


def seconds(arguments: list[str], python: Path, folder: Path) -> float:
    began = time.perf_counter()
    subprocess.run([python, *arguments], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - began


def main(folder: Path, *commits: str) -> None:
    (folder / "heart_scale").write_bytes(gzip.decompress(Path(os.environ["SVMQP_DATA"], "heart_scale.gz").read_bytes()))
    pythons = [Path(sys.executable), *(installed(commit, folder / commit) for commit in commits)]

    def row(command: str) -> list[object]:
        runs = [(IMPORTS, pythons[0]), *((["-m", "svmqp", *command.split()], python) for python in pythons)]
        turns = [[seconds(arguments, python, folder) for arguments, python in runs] for _ in range(1 + TURNS)]
        imports, own, *earlier = map(statistics.median, zip(*turns[1:], strict=True))  # the first turn fills caches
        return [f"`svmqp {command.split()[0]}`", own, imports, own / imports, *(own / old for old in earlier)]

    header = ["command", "seconds", "imports, s", "over the imports", *(f"over {commit}" for commit in commits)]
    table(header, map(row, COMMANDS))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *sys.argv[1:])
