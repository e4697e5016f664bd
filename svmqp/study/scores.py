"""The statistics of a comparison, each a function from the frame of runs to a table."""

import numpy as np
import pandas as pd

from svmqp.arrays import Vector

# Customary shifts are 1 to 10 s, for runs of minutes. These runs take from milliseconds up.
SHIFT_SECONDS = 0.01
SOLVER = ["backend", "form"]
SETTINGS = ["C", "nu", "epsilon", "quantile", "delta", "loss", "gamma"]
# What an exponent needs. Three points lie near a line by chance too often; within a factor of 4 in n, noise and fixed
# costs decide the slope; and an interval any wider cannot tell n from n².
FEWEST_SIZES, LEAST_SPAN, LEAST_R_SQUARED, WIDEST_INTERVAL = 4, 4, 0.9, 1.0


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
    best = seconds.groupby([runs["problem"], runs["tol"], runs["seed"].fillna(0)]).transform("min")
    return runs[["problem", *SOLVER, "tol"]].assign(ratio=(seconds / best).fillna(np.inf))


def over_seeds(runs: pd.DataFrame) -> pd.DataFrame:
    """The medians of the runs that gave an answer, for each problem, solver and tolerance."""
    counts = ["iterations", "kernel_evaluations"]
    figures = ["seconds", *counts, "gap", "suboptimality", "test_error"]
    answered = runs.dropna(subset="gap").astype(dict.fromkeys(figures, float))
    groups = answered.groupby(["problem", *SOLVER, "tol"], sort=False)
    table = groups[figures].median().reset_index()
    return table.round(dict.fromkeys(counts, 0)).astype(dict.fromkeys(counts, "Int64"))


def by_size(runs: pd.DataFrame) -> pd.DataFrame:
    """The median certified time at each n, where a solver has several. A family is split until only n varies in it."""
    runs = runs[runs["status"] == "optimal"].dropna(subset="n")
    family = runs["family"]
    for name in ["d", *SETTINGS]:
        # d follows n only in a Gram matrix. A setting may do so on purpose, as C = 1 / n does.
        within = [family, runs["kernel"] != "Precomputed"] if name == "d" else [family, runs["n"]]
        varies = (runs[name].groupby(within).transform("nunique") > 1).groupby(family).transform("any").astype(bool)
        varies &= (name != "d") | (runs["kernel"] != "Precomputed")
        values = [f" {name}={value:g}" if isinstance(value, float) else f" {name}={value}" for value in runs[name]]
        family = family.where(~varies, family + pd.Series(values, runs.index, dtype="str"))
    keys = ["family", *SOLVER, "tol"]
    times = runs.assign(family=family).groupby([*keys, "n"], sort=False)["seconds"].median().reset_index()
    return times[times.groupby(keys)["n"].transform("size") > 1].sort_values("n", kind="stable")


def scaling_exponents(runs: pd.DataFrame) -> pd.DataFrame:
    """The fit of log t = log c + p · log n for each family and solver, with the 95% interval of p.

    Where the fit would mean nothing, p is missing and `remark` says why.
    """
    keys, fits = ["family", *SOLVER, "tol"], []
    for key, group in by_size(runs).groupby(keys, sort=False):
        n = group["n"].to_numpy(float)
        fit = _power_law(n, group["seconds"].to_numpy())
        sizes = {"sizes": len(n), "smallest_n": int(n.min()), "largest_n": int(n.max())}
        fits.append(dict(zip(keys, key, strict=True)) | sizes | fit)
    figures = ["exponent", "exponent_low", "exponent_high", "r_squared", "constant"]
    table = pd.DataFrame(fits, columns=[*keys, *figures, "sizes", "smallest_n", "largest_n", "remark"])
    return table.astype(dict.fromkeys(["tol", *figures], float))


def _power_law(n: Vector, seconds: Vector) -> dict[str, float | str]:
    from scipy import stats

    if len(n) < FEWEST_SIZES or n.max() < LEAST_SPAN * n.min():
        return {"remark": "too few sizes" if len(n) < FEWEST_SIZES else "sizes too close"}
    fit = stats.linregress(np.log(n), np.log(seconds))
    half = stats.t.ppf(0.975, len(n) - 2) * fit.stderr
    if not (fit.rvalue**2 >= LEAST_R_SQUARED and 2 * half <= WIDEST_INTERVAL):
        return {"r_squared": fit.rvalue**2, "remark": "poor fit"}
    interval = {"exponent": fit.slope, "exponent_low": fit.slope - half, "exponent_high": fit.slope + half}
    return interval | {"r_squared": fit.rvalue**2, "constant": np.exp(fit.intercept), "remark": ""}


def not_unique(runs: pd.DataFrame) -> list[str]:
    """The problems that are known to have several optimal α."""
    return list(runs.loc[~runs["alpha_unique"].fillna(True), "problem"].unique())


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
