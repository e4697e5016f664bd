"""The tables and the plot of docs/study.md: python benchmarks/study.py [FOLDER]

Runs whatever FOLDER (by default build/classic) still lacks of the classic suite. Set SVMQP_DATA to the data's folder.
"""

import sys
from pathlib import Path

from common import table
from matplotlib.figure import Figure

from svmqp.study import run_suite, scores, tables

ROOT = Path(__file__).parents[1]
KERNELS = {"Linear": "Linear kernel", "RBF": "RBF kernel"}


def show(heading, frame):
    print(f"\n{heading}")
    text = tables.readable(frame.drop(columns="tol", errors="ignore"))
    table(list(text.columns), text.to_numpy())


def draw(comparison, path):
    figure = Figure(figsize=(10, 4), layout="constrained")
    axes = figure.subplots(1, 2, sharey=True)
    for ax, (kernel, title) in zip(axes, KERNELS.items(), strict=True):
        comparison.plot("profile", ax, kernel=kernel).set_title(title, loc="left")
    axes[0].get_legend().remove()
    axes[1].set_ylabel("")
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=110)


def main(folder):
    comparison = run_suite("classic", folder, progress=sys.stderr.isatty())
    runs = comparison.to_frame()
    for kernel, title in KERNELS.items():
        show(title, scores.scoreboard(runs[runs["kernel"] == kernel]).drop(columns="share_certified"))
    show("Primal against dual", scores.primal_against_dual(runs))
    show("Rows misclassed before polishing", scores.misclassed_rows(runs))
    show("Verdicts", runs.groupby(["backend", "form"])["status"].value_counts().unstack(fill_value=0).reset_index())
    show("Machines", runs[["processor", "blas", "versions"]].drop_duplicates())
    draw(comparison, ROOT / "docs" / "images" / "profile.png")
    print(f"\nReport: {comparison.report(folder)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "build" / "classic")
