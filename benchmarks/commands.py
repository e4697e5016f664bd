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

from common import table

ROOT = Path(__file__).resolve().parents[1]
TURNS = 7
IMPORTS = ["-c", "import numpy, scipy.linalg"]
COMMANDS = ["--help", "fit heart_scale --save heart.svmqp", "predict heart.svmqp heart_scale"]


def seconds(arguments: list[str], tree: Path, folder: Path) -> float:
    environment, began = os.environ | {"PYTHONPATH": str(tree)}, time.perf_counter()
    subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, check=True, capture_output=True)
    return time.perf_counter() - began


def main(folder: Path, *commits: str) -> None:
    (folder / "heart_scale").write_bytes(gzip.decompress(Path(os.environ["SVMQP_DATA"], "heart_scale.gz").read_bytes()))
    trees = [ROOT, *(folder / commit for commit in commits)]
    for commit, tree in zip(commits, trees[1:], strict=True):
        tree.mkdir()
        archive = subprocess.check_output(["git", "archive", commit, "svmqp"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", tree], input=archive, check=True)

    def row(command: str) -> list[object]:
        runs = [(IMPORTS, ROOT), *((["-m", "svmqp", *command.split()], tree) for tree in trees)]
        turns = [[seconds(arguments, tree, folder) for arguments, tree in runs] for _ in range(1 + TURNS)]
        imports, own, *earlier = map(statistics.median, zip(*turns[1:], strict=True))  # the first turn fills caches
        return [f"`svmqp {command.split()[0]}`", own, imports, own / imports, *(own / old for old in earlier)]

    header = ["command", "seconds", "imports, s", "over the imports", *(f"over {commit}" for commit in commits)]
    table(header, map(row, COMMANDS))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *sys.argv[1:])
