"""The statistics of a comparison, each a function from the frame of runs to a table."""

import numpy as np
import pandas as pd
from scipy import special

from svmqp.arrays import Vector

# Customary shifts are 1 to 10 s, for runs of minutes. These runs take from milliseconds up.
SHIFT_SECONDS = 0.01
SOLVER = ["backend", "form"]
SETTINGS = ["C", "nu", "epsilon", "quantile", "delta", "loss", "gamma", "l1", "l2", "condition", "scale", "shift"]
# What an exponent needs. Three points lie near a line by chance too often; within a factor of 4 in n, noise and fixed
# costs decide the slope; and an interval any wider cannot tell n from n².
FEWEST_SIZES, LEAST_SPAN, LEAST_R_SQUARED, WIDEST_INTERVAL = 4, 4, 0.9, 1.0


def on_one_clock(runs: pd.DataFrame) -> pd.DataFrame:
    """A stored result with no `grading_seconds` has svmqp's certificate in its `seconds`. This takes it out."""
    grading = runs["postprocess_seconds"].where(runs["grading_seconds"].isna() & ~runs["polish"])
    has_grading = (grading > 0) & (grading < runs["seconds"])
    seconds = runs["seconds"].mask(has_grading, runs["seconds"] - grading)
    curves = [
        curve | {"seconds": [min(time, end) for time in curve["seconds"]]} if curve and is_changed else curve
        for curve, end, is_changed in zip(runs["curve"], seconds, has_grading, strict=True)
    ]
    return runs.assign(
        seconds=seconds,
        grading_seconds=runs["grading_seconds"].mask(has_grading, grading),
        curve=pd.Series(curves, runs.index, dtype=object),
    )


def shown(runs: pd.DataFrame) -> pd.DataFrame:
    """Without a form that its backend never takes. The column `name` has the form only if two remain."""
    is_taken = (runs["status"] != "unsupported").groupby([runs["backend"], runs["form"]]).transform("any").astype(bool)
    takes_any = is_taken.groupby(runs["backend"]).transform("any").astype(bool)
    runs = runs[is_taken | (~takes_any & (runs["form"] == runs.groupby("backend")["form"].transform("last")))]
    order = runs["form"] != "primal", pd.factorize(runs["backend"])[0], pd.factorize(runs["problem"])[0]
    runs = runs.iloc[np.lexsort(order)]
    has_both = runs.groupby("backend")["form"].transform("nunique") > 1
    return runs.assign(name=runs["backend"].mask(has_both, runs["backend"] + ", " + runs["form"]))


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
        grading_seconds=("grading_seconds", "median"),
    ).reset_index()
    fastest = board.groupby("tol")["shifted_geomean_seconds"].transform("min")
    board.insert(board.shape[1] - 1, "relative_time", board["shifted_geomean_seconds"] / fastest)
    return board.sort_values(["tol", "relative_time"], ascending=[False, True], ignore_index=True)


def performance_ratios(runs: pd.DataFrame, cost: str = "seconds") -> pd.DataFrame:
    """Dolan and Moré's ratios: each run's cost over the least certified one on its problem, or ∞ if uncertified.

    A solver that does not report the cost is left out, and so is a problem on which none does.
    """
    runs = contested(runs)
    if cost != "seconds":
        runs = runs[runs.groupby(SOLVER)[cost].transform("count") > 0]
        runs = runs[(runs.groupby("problem")[cost].transform("count") > 0) & ~(runs["certified"] & runs[cost].isna())]
    costs = runs[cost].astype(float).clip(lower=0 if cost == "seconds" else 1).where(runs["certified"])
    best = costs.groupby([runs["problem"], runs["tol"], runs["seed"].fillna(0)]).transform("min")
    return runs[["problem", *SOLVER, "tol"]].assign(ratio=(costs / best).fillna(np.inf))


def over_seeds(runs: pd.DataFrame) -> pd.DataFrame:
    """The medians of the runs that gave an answer, for each problem, solver and tolerance, with the worst status."""
    counts, keys = ["iterations", "kernel_evaluations"], ["problem", *SOLVER, "tol"]
    figures = ["seconds", "grading_seconds", *counts, "gap", "suboptimality", "test_error"]
    statuses = runs.groupby(keys, sort=False)["status"].agg(lambda own: max(own, key=lambda one: one != "optimal"))
    answered = runs.dropna(subset="gap").astype(dict.fromkeys(figures, float))
    table = answered.groupby(keys, sort=False)[figures].median().reset_index().merge(statuses.reset_index())
    return table.round(dict.fromkeys(counts, 0)).astype(dict.fromkeys(counts, "Int64"))


def by_setting(runs: pd.DataFrame, x: str = "n", y: str = "seconds") -> pd.DataFrame:
    """The median of y at each x, where a solver has several, and whether all those runs are `certified`.

    A family is split until only x varies in it.
    """
    runs = runs[(runs["status"] != "unsupported") & (runs["failure"] != "executor")].dropna(subset=[x, y])
    family = runs["family"]
    if x != "n":
        data = "" if x in ("d", "condition") else (runs["data"] + " ").str.lstrip()
        family = data + runs["kind"] + " " + runs["kernel"]
    for name in (name for name in ("n", "d", *SETTINGS) if name != x and runs[name].nunique() > 1):
        # d follows n only in a Gram matrix. A setting may follow x on purpose, as C = 1 / n does.
        is_free = (runs["kernel"] != "Precomputed") | (name != "d")
        within = [family, is_free] if name in ("n", "d") else [family, runs[x]]
        varies = (runs[name].groupby(within).transform("nunique") > 1).groupby(family).transform("any").astype(bool)
        values = [f" {name}={value:g}" if isinstance(value, float) else f" {name}={value}" for value in runs[name]]
        family = family.mask(varies & is_free, family + pd.Series(values, runs.index, dtype="str"))
    keys = ["family", *SOLVER, *["tol"] * (x != "tol")]
    runs = runs.assign(family=family, x=runs[x].astype(float), y=runs[y].astype(float))
    groups = runs[np.isfinite(runs["x"])].groupby([*keys, "x"], sort=False)
    table = groups.agg(y=("y", "median"), certified=("status", lambda own: (own == "optimal").all())).reset_index()
    table = table[table.groupby(keys)["x"].transform("size") > 1].sort_values("x", kind="stable")
    return table.assign(tol=0.0) if x == "tol" else table


def scaling_exponents(runs: pd.DataFrame) -> pd.DataFrame:
    """The fit of log t = log c + p · log n for each family and solver, with the 95% interval of p.

    Where the fit would mean nothing, p is missing and `remark` says why.
    """
    keys, fits = ["family", *SOLVER, "tol"], []
    for key, group in by_setting(runs[runs["status"] == "optimal"]).groupby(keys, sort=False):
        n = group["x"].to_numpy(float)
        fit = _power_law(n, group["y"].to_numpy())
        sizes = {"sizes": len(n), "smallest_n": int(n.min()), "largest_n": int(n.max())}
        fits.append(dict(zip(keys, key, strict=True)) | sizes | fit)
    figures = ["exponent", "exponent_low", "exponent_high", "r_squared"]
    table = pd.DataFrame(fits, columns=[*keys, *figures, "sizes", "smallest_n", "largest_n", "remark"])
    return table.astype(dict.fromkeys(["tol", *figures], float))


def _power_law(n: Vector, seconds: Vector) -> dict[str, float | str]:
    if len(n) < FEWEST_SIZES or n.max() < LEAST_SPAN * n.min():
        return {"remark": "too few sizes" if len(n) < FEWEST_SIZES else "sizes too close"}
    (slope, _), covariance = np.polyfit(np.log(n), np.log(seconds), 1, cov=True)
    half = special.stdtrit(len(n) - 2, 0.975) * np.sqrt(covariance[0, 0])
    r_squared = np.corrcoef(np.log(n), np.log(seconds))[0, 1] ** 2 if np.ptp(seconds) else 0.0
    if not (r_squared >= LEAST_R_SQUARED and 2 * half <= WIDEST_INTERVAL):
        return {"r_squared": r_squared, "remark": "poor fit"}
    interval = {"exponent": slope, "exponent_low": slope - half, "exponent_high": slope + half}
    return interval | {"r_squared": r_squared, "remark": ""}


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
