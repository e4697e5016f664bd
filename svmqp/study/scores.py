"""The statistics of a comparison, each a function from the frame of runs to a table."""

import numpy as np
import pandas as pd

from svmqp.arrays import Vector

# Customary shifts are 1 to 10 s, for runs of minutes. These runs take from milliseconds up.
SHIFT_SECONDS = 0.01
SOLVER = ["backend", "form"]


def contested(runs: pd.DataFrame) -> pd.DataFrame:
    """The runs that say something about a solver, with the column `certified`.

    Out go runs that the executor lost, problems with no solution (svmqp settles that itself), and solvers that refuse
    every problem.
    """
    runs = runs[runs["failure"] != "executor"]
    runs = runs[~runs["problem"].isin(runs.loc[runs["status"].isin(["not_separable", "infeasible"]), "problem"])]
    tried = (runs["status"] != "unsupported").groupby([runs[column] for column in SOLVER]).transform("any")
    return runs[tried.astype(bool)].assign(certified=lambda kept: kept["status"] == "optimal")


def shifted_geometric_mean(seconds: "pd.Series | Vector") -> float:
    """exp(mean(log(t + s))) − s."""
    return float(np.exp(np.mean(np.log(seconds + SHIFT_SECONDS))) - SHIFT_SECONDS)


def scoreboard(runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each backend, form and tolerance, fastest first. An uncertified run is charged the time limit."""
    runs = contested(runs)
    charge = runs["time_limit"].fillna(runs["seconds"].max())
    groups = runs.assign(charged=runs["seconds"].where(runs["certified"], charge)).groupby([*SOLVER, "tol"], sort=False)
    board = groups.agg(
        runs=("status", "size"),
        certified=("certified", "sum"),
        share_certified=("certified", "mean"),
        false_claims=("false_claim", "sum"),
        shifted_geomean_seconds=("charged", shifted_geometric_mean),
    ).reset_index()
    fastest = board.groupby("tol")["shifted_geomean_seconds"].transform("min")
    board["relative_time"] = board["shifted_geomean_seconds"] / fastest
    return board.sort_values(["tol", "relative_time"], ascending=[False, True], ignore_index=True)


def performance_ratios(runs: pd.DataFrame) -> pd.DataFrame:
    """Dolan and Moré's ratios: each run's time over the best certified time on its problem, or ∞ if uncertified."""
    runs = contested(runs)
    seconds = runs["seconds"].where(runs["certified"])
    best = seconds.groupby([runs["problem"], runs["tol"]]).transform("min")
    return runs[["problem", *SOLVER, "tol"]].assign(ratio=(seconds / best).fillna(np.inf))


def scaling_exponents(runs: pd.DataFrame) -> pd.DataFrame:
    """The least-squares fit of log t = log c + p · log n to the certified runs of each family and solver."""
    keys = ["family", *SOLVER, "tol"]
    fits = []
    for key, group in runs[runs["status"] == "optimal"].groupby(keys, sort=False):
        n = group["n"].to_numpy(float)
        if n.min() < n.max():
            exponent, constant = np.polyfit(np.log(n), np.log(group["seconds"].to_numpy()), 1)
            fits.append((*key, len(set(n)), int(n.min()), int(n.max()), exponent, np.exp(constant)))
    return pd.DataFrame(fits, columns=[*keys, "sizes", "smallest_n", "largest_n", "exponent", "constant"])


def paired_forms(runs: pd.DataFrame) -> pd.DataFrame:
    """The columns `primal` and `dual`, in seconds, wherever a backend certified a problem in both forms."""
    certified = runs[runs["status"] == "optimal"]
    times = certified.groupby(["backend", "tol", "problem", "form"])["seconds"].median().unstack("form")
    return times.reindex(columns=["primal", "dual"]).dropna().reset_index()


def primal_against_dual(runs: pd.DataFrame) -> pd.DataFrame:
    """For each backend and kernel, how often each form was faster, and the geometric mean of primal over dual time."""
    pairs = paired_forms(runs).merge(runs[["problem", "kernel"]].drop_duplicates("problem"))
    pairs["ratio"] = pairs["primal"] / pairs["dual"]
    groups = pairs.groupby(["backend", "kernel", "tol"])["ratio"]
    return groups.agg(
        both_certified="size",
        primal_faster=lambda ratio: int((ratio < 1).sum()),
        dual_faster=lambda ratio: int((ratio > 1).sum()),
        primal_over_dual_time=lambda ratio: np.exp(np.log(ratio).mean()),
    ).reset_index()


def misclassed_rows(runs: pd.DataFrame) -> pd.DataFrame:
    """How many rows each solver's own point puts in another class of α than polishing does."""
    groups = runs.dropna(subset="misclassed").groupby([*SOLVER, "tol"], sort=False)
    table = groups.agg(
        runs_examined=("misclassed", "size"),
        runs_affected=("misclassed", lambda counts: int((counts > 0).sum())),
        rows_misclassed=("misclassed", "sum"),
        worst_run=("misclassed", "max"),
        rows=("n", "sum"),
    ).reset_index()
    return table.assign(share_of_rows=table["rows_misclassed"] / table["rows"]).drop(columns="rows")
