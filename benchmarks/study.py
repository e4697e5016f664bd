"""The tables and the plots of docs/study.md: python benchmarks/study.py [FOLDER]

Runs whatever FOLDER (by default build/study) still lacks of the two suites. Set SVMQP_DATA to the data's folder.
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


def draw_curves(comparison, path):
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    panels = [("seconds", "suboptimality"), ("iterations", "suboptimality"), ("seconds", "test_error")]
    for ax, (x, y) in zip(figure.subplots(1, 3), panels, strict=True):
        comparison.plot("convergence", ax, x=x, y=y, problem="splice linear C=1 intercept=False", tol=min(TOLERANCES))
        ax.set_title("", loc="left")
        ax.get_legend().remove()
    lines, labels = ax.get_legend_handles_labels()
    figure.legend(lines, [label.split(",")[0] for label in labels], loc="outside lower center", ncols=5, frameon=False)
    figure.savefig(path, dpi=100)


def show_uncertified(runs):
    uncertified = scores.contested(runs).query("not certified")
    groups = uncertified.groupby(["backend", "kernel", "C", "tol", "status", "claim"])
    show("Uncertified runs", groups.size().reset_index(name="runs"))


def competitors(folder):
    suite = ROOT / "benchmarks" / "competitors.toml"
    comparison = run_suite(suite, folder, progress=sys.stderr.isatty(), allow_code=True)
    runs = comparison.to_frame()
    for kernel, title in KERNELS.items():
        some = runs[runs["kernel"] == kernel]
        tight = some[some["tol"] == min(TOLERANCES)].groupby("backend")
        medians = tight[["suboptimality", "solve_seconds"]].median().reset_index()
        show(f"Competitors, {title}", side_by_side(scores.scoreboard(some)).drop(columns="form").merge(medians))
    show_uncertified(runs)
    curve = scores.over_seeds(runs).query("problem.str.startswith('splice linear') and tol == 1e-6")
    show("splice", curve.drop(columns=["problem", "form", "tol"]))
    draw_curves(comparison, ROOT / "docs" / "images" / "curves.png")
    print(f"\nReport: {comparison.report(folder)}")


def backends(folder):
    comparison = run_suite("classic", folder, progress=sys.stderr.isatty())
    runs = comparison.to_frame()
    for kernel, title in KERNELS.items():
        show(title, side_by_side(scores.scoreboard(runs[runs["kernel"] == kernel])))
    tight = runs[runs["tol"] == min(TOLERANCES)]
    show("Primal against dual", scores.primal_against_dual(tight).drop(columns="tol"))
    show("Rows misclassed before polishing", scores.misclassed_rows(tight).drop(columns="tol"))
    show_uncertified(runs)
    show("Machines", runs[["processor", "blas", "versions"]].drop_duplicates())
    draw(comparison, ROOT / "docs" / "images" / "profile.png")
    print(f"\nReport: {comparison.report(folder)}")


if __name__ == "__main__":
    out = Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "build" / "study"
    backends(out / "backends")
    competitors(out / "competitors")
