"""The tables and the plot of docs/study.md: python benchmarks/study.py [FOLDER]

Runs whatever FOLDER (by default build/classic) still lacks of the classic suite. Set SVMQP_DATA to the data's folder.
"""

import itertools
import sys
from pathlib import Path

from common import table
from matplotlib.figure import Figure

from svmqp.study import run_suite, scores, tables

ROOT = Path(__file__).parents[1]
KERNELS = {"Linear": "Linear kernel", "RBF": "RBF kernel"}
TOLERANCES = (1e-3, 1e-6)


def show(heading, frame):
    print(f"\n{heading}")
    text = tables.readable(frame)
    table(list(text.columns), text.to_numpy())


def side_by_side(board):
    """A row for each backend and form, with the columns of both tolerances, fastest first at the tighter."""
    board = board.rename(columns={"shifted_geomean_seconds": "seconds"}).set_index(scores.SOLVER)
    columns = ["certified", "false_claims", "seconds"]
    loose, tight = (board.loc[board["tol"] == tol, columns].add_suffix(f" at {tol:g}") for tol in TOLERANCES)
    return loose.join(tight, how="right").reset_index()


def draw(comparison, path):
    figure = Figure(figsize=(10, 7), layout="constrained")
    axes = figure.subplots(2, 2).ravel()
    for ax, (tol, kernel) in zip(axes, itertools.product(TOLERANCES, KERNELS), strict=True):
        comparison.plot("profile", ax, kernel=kernel, tol=tol)
        ax.set_title(f"{KERNELS[kernel]}, gap {tol:g}", loc="left")
        ax.get_legend().remove()
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right upper", frameon=False)
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=110)


def main(folder):
    comparison = run_suite("classic", folder, progress=sys.stderr.isatty())
    runs = comparison.to_frame()
    for kernel, title in KERNELS.items():
        show(title, side_by_side(scores.scoreboard(runs[runs["kernel"] == kernel])))
    tight = runs[runs["tol"] == min(TOLERANCES)]
    show("Primal against dual", scores.primal_against_dual(tight).drop(columns="tol"))
    show("Rows misclassed before polishing", scores.misclassed_rows(tight).drop(columns="tol"))
    uncertified = scores.contested(runs).query("not certified")
    show("Uncertified runs", uncertified.groupby(["backend", "tol", "status", "claim"]).size().reset_index(name="runs"))
    show("Machines", runs[["processor", "blas", "versions"]].drop_duplicates())
    draw(comparison, ROOT / "docs" / "images" / "profile.png")
    print(f"\nReport: {comparison.report(folder)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "build" / "classic")
