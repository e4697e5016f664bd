"""What a report says, in the order that a reader needs it. A section with nothing to show is left out."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from svmqp.competitors.contest import FORM
from svmqp.study import figures, grids, scores
from svmqp.study.figures import Plot, axis_label
from svmqp.study.iterations import unit_by_name
from svmqp.study.printed import PrintedTable, enumerated, power

MOST_CURVES, MOST_OTHERS = 8, 4  # panels of one kind; a campaign may have thousands of problems
ALWAYS_NAMED = "python", "svmqp", "numpy", "scipy"
SOLVER_PACKAGES = {"highspy": "highs", "proxsuite": "proxqp", "gurobipy": "gurobi", "scikit-learn-intelex": "intelex"}
SOLVER_PACKAGES |= {"scikit-learn": "sklearn|libsvm|liblinear$|intelex"}  # any other has its solver's name
RUN_COLUMNS = ["problem", "solver", "tol", "seed", "status", "claim", "objective", "gap", "suboptimality", "test_error"]
RUN_COLUMNS += ["zero", "free", "bound", "iterations", "kernel_evaluations", "seconds", "grading_seconds", "message"]


class CaptionedTable(NamedTuple):
    name: str
    caption: str
    printed: PrintedTable


class Panel(NamedTuple):
    name: str
    caption: str
    plot: Plot
    table: pd.DataFrame


class Figures(NamedTuple):
    name: str
    caption: str
    panels: list[Panel]


class Section(NamedTuple):
    """In a paragraph, {name} refers to the table or figure of that name."""

    title: str
    paragraphs: list[str]
    tables: list[CaptionedTable]
    figures: list[Figures]
    is_in_paper: bool = True


def sections(runs: pd.DataFrame) -> list[Section]:
    if runs.empty:
        return []
    runs, found = scores.shown(runs), []
    for section in (make(runs) for make in (_setup, _data, _times, _profiles, _curves, _settings, _forms, _details)):
        tables = [table for table in section.tables if table.printed.rows]
        if tables or any(group.panels for group in section.figures):
            found.append(section._replace(tables=tables, figures=[group for group in section.figures if group.panels]))
    return found


def _setup(runs: pd.DataFrame) -> Section:
    solvers, problems, seeds = runs["name"].nunique(), runs["problem"].nunique(), runs["seed"].nunique()
    aim = f"We compare {_counted(solvers, 'solver')} ({{solvers}}) on {_counted(problems, 'problem')}"
    aim += f", with {seeds} seeds each." if seeds > 1 else "."
    aim += (
        f" A run is certified if the relative duality gap of its answer is at most {_values(runs['tol'], power)}."
        " svmqp computes that gap from the problem's own data, whatever the solver reports."
    )
    own = runs[runs["form"] != FORM]
    if own["polish"].any():
        aim += " The point of a QP solver is first polished by svmqp's active-set method, on the clock."
    if runs["retries"].any():
        aim += " A solver that stops above the gap is called again with a tighter tolerance, up to three times."
    clock = (
        "One clock times every solver. It covers all its calls, and the building of its QP if it takes one."
        " It leaves out svmqp's grading of the answer."
    )
    conditions = {
        "a time limit of {} s": runs["time_limit"],
        "at most {} iterations": runs["max_iter"],
        "{} MiB of memory": runs["memory"] // 2**20,
        "{} thread" + "s" * bool((runs["threads"] > 1).any()): runs["threads"],
    }
    if limits := [words.format(_values(values)) for words, values in conditions.items() if values.notna().any()]:
        clock += f" Each run has {enumerated(limits)}."
    if (runs["repeats"] > 1).any():
        clock += f" Its time is the median of {_values(runs['repeats'])} repeats."
    if len(own) and not own["rescale"].any():
        clock += " The QPs are the textbook's, with no rescaling."
    table = runs.groupby("name", sort=False).agg(code=("solver", _distinct), form=("form", "first"))
    units = runs["iteration_unit"].mask(runs["iteration_unit"] == "", runs["solver"].map(unit_by_name))
    counted = units.where(runs["iterations"].notna(), "").groupby(runs["name"]).agg(_distinct)
    table = table.assign(**{"one iteration is": counted.replace("", "not reported")})
    table["form"] = table["form"].replace({FORM: "the problem", "dual": "the dual", "primal": "the primal"})
    table = table.rename(columns={"form": "is given"}).rename_axis("solver").reset_index()
    table = table.drop(columns="code") if (table["code"] == table["solver"]).all() else table
    return Section(
        "Set-up",
        [aim, clock, *_machines(runs)],
        [CaptionedTable("solvers", "The solvers.", PrintedTable.of(table))],
        [],
    )


def _machines(runs: pd.DataFrame) -> Iterator[str]:
    solvers = "\n".join(runs["solver"].unique())
    places = runs.loc[runs["processor"] != "", ["processor", "system", "blas", "versions"]].drop_duplicates()
    for processor, system, blas, versions in places.itertuples(index=False):
        names = {entry: entry.partition(" ")[0] for entry in versions.split(", ")}
        used = [
            entry
            for entry, name in names.items()
            if name in ALWAYS_NAMED or re.search(SOLVER_PACKAGES.get(name, re.escape(name)), solvers, re.MULTILINE)
        ]
        words = f"{'The machine' if len(places) == 1 else 'One machine'} has {processor}, and runs {system}."
        yield f"{words} The software is {enumerated(used)}" + (f". The BLAS is {blas}." if blas else ".")


def _data(runs: pd.DataFrame) -> Section:
    caption = (
        "The problems. Density is the share of entries that are not 0. The objective is that of a certified reference"
        " solution, whose multipliers α are zero, free, or at their bound."
    )
    names = scores.not_unique(runs)
    table = grids.datasets(runs).rename(index={name: f"{name} *" for name in names}).reset_index()
    note = "* α is not unique, so the counts are one choice of many." * bool(names)
    prepared = runs[runs["preparation"] != ""].drop_duplicates("data")
    note += "".join(f" The set {name} is {words}." for name, words in prepared[["data", "preparation"]].to_numpy())
    return Section(
        "Problems",
        ["{datasets} describes the problems."],
        [CaptionedTable("datasets", caption, PrintedTable.of(table, note.strip()))],
        [],
    )


def _times(runs: pd.DataFrame) -> Section:
    costs = {"cost": ("seconds", "Seconds"), "iterations": ("iterations", "Iterations")}
    tables, words = [], []
    for tol, own, suffix in _by_tolerance(runs):
        for name, (value, noun) in costs.items():
            if value == "seconds" or (own[value].notna().any() and not suffix):
                caption = f"{noun} to a relative duality gap of {power(tol)}. The least of a row is in bold."
                caption += " The solvers count different steps, which {solvers} names." * (value == "iterations")
                tables.append(CaptionedTable(name + suffix, caption, grids.printed_table(own, value)))
                words.append(f"{{{name + suffix}}} has the {value} to a gap of {power(tol)}.")
        if not suffix and own["test_error"].notna().any():
            tested = own[own["problem"].isin(own.dropna(subset="test_error")["problem"])]
            tables.append(
                CaptionedTable("test-error", "The error on the test rows.", grids.printed_table(tested, "test_error"))
            )
            words.append("{test-error} has the test error.")
    caption = (
        f"All the problems together. The mean is geometric, shifted by {scores.SHIFT_SECONDS} s, and charges an"
        " uncertified run the time limit. The relative time is that mean over the least. Grading is the median time of"
        " svmqp's check, which is in no other figure."
    )
    if (summary := _summary(runs)).rows:
        tables.insert(1, CaptionedTable("scores", caption, summary))
        words.insert(1, "{scores} sums up each solver.")
        words.append(_findings(next(_by_tolerance(runs))[1]))
    return Section("Results", [" ".join(words)], tables, [])


def _findings(runs: pd.DataFrame) -> str:
    """At one tolerance."""
    board = scores.scoreboard(runs)
    complete = int((board["share_certified"] == 1).sum())
    counts = f"{board['certified'].sum():,} of {board['runs'].sum():,} runs are certified"
    return (
        f"At {power(runs['tol'].iloc[0])}, {counts}; {complete} of the {len(board)} solvers miss none."
        if len(board) > 1
        else ""
    )


def _summary(runs: pd.DataFrame) -> PrintedTable:
    runs = scores.contested(runs)
    board, keys = scores.scoreboard(runs), [*scores.SOLVER, "tol"]

    def tally(own: pd.Series) -> str:
        return ", ".join(f"{count} {mark}" for mark, count in own[own != ""].value_counts().items())

    others = runs.assign(mark=grids.marks(runs)).groupby(keys).agg(solver=("name", "first"), others=("mark", tally))
    board = board.join(others, on=keys).rename(columns={"others": "not certified", "tol": "gap asked"})
    board = board.rename(columns={"shifted_geomean_seconds": "mean seconds"})
    board["gap asked"] = board["gap asked"].map(power) if runs["tol"].nunique() > 1 else ""
    names = (
        "solver",
        "gap asked",
        "runs",
        "certified",
        "not certified",
        "mean seconds",
        "relative_time",
        "grading_seconds",
    )
    note = grids.explained(grids.marks(runs))
    if runs.groupby("name")["problem"].agg(frozenset).nunique() > 1:
        note += " The solvers did not all get the same problems, so their means are not all comparable."
    return PrintedTable.of(board[list(names)], note.strip())


def _profiles(runs: pd.DataFrame) -> Section:
    plot = figures.profile()
    panels = [
        Panel(f"profile{suffix}", f"A gap of {power(tol)}", plot, table)
        for tol, own, suffix in _by_tolerance(runs)
        for table in plot.panels(own).values()
    ]
    caption = (
        "Performance profiles (Dolan and Moré, 2002). A curve starts at the share of runs in which its solver is the"
        " fastest, and ends at the share that it certifies."
    )
    return Section(
        "Performance profiles",
        ["{profile} compares the times problem by problem."],
        [],
        [Figures("profile", caption, panels[:MOST_OTHERS])],
    )


def _curves(runs: pd.DataFrame) -> Section:
    runs, groups = next(_by_tolerance(runs))[1], []
    for name, y, most in (("convergence", "gap", MOST_CURVES), ("test-error-curve", "test_error", MOST_OTHERS)):
        caption = f"The {axis_label(y)} of the iterates against time. A solver that shows none is one point."
        caption += " The grey line is the gap that was asked." * (y == "gap")
        caption += " A line is the median over the seeds, and a band their range." * (runs["seed"].nunique() > 1)
        group = _figures(name, caption, figures.convergence("seconds", y), runs, most)
        if group.panels:
            used = pd.concat(panel.table["mark"] for panel in group.panels)
            groups.append(group._replace(caption=f"{group.caption} {grids.explained(used)}".strip()))
    words = " ".join(
        f"{{{group.name}}} follows the {y} through each run."
        for group, y in zip(groups, ("gap", "test error"), strict=False)
    )
    return Section("Convergence", [words], [], groups)


def _settings(runs: pd.DataFrame) -> Section:
    runs, groups, words = next(_by_tolerance(runs))[1], [], []
    for x in (x for x in figures.X_SETTINGS if x != "d" and runs[x].nunique() > 2):
        caption = f"Seconds against {'the number of rows' if x == 'n' else axis_label(x)}."
        caption += " An exponent is the slope in logarithms, with its 95% interval, where a line fits." * (x == "n")
        group = _figures(
            f"scaling-{x}", caption, figures.scaling(x), runs, MOST_OTHERS, lambda table: table["x"].nunique() > 2
        )
        if group.panels:
            groups.append(group)
            words.append(
                f"{{{group.name}}} shows how the time changes with {'the rows' if x == 'n' else axis_label(x)}."
            )
    return Section("Scaling", [" ".join(words)], [], groups)


def _forms(runs: pd.DataFrame) -> Section:
    table = scores.primal_against_dual(next(_by_tolerance(runs))[1]).drop(columns="tol")
    caption = "Primal against dual, on the problems that are certified in both. The last column is a geometric mean."
    return Section(
        "Primal against dual",
        ["{forms} compares the two forms."],
        [CaptionedTable("forms", caption, PrintedTable.of(table))],
        [],
    )


def _details(runs: pd.DataFrame) -> Section:
    named = runs.assign(solver=runs["name"])
    stopped = named[(runs["status"] == "inaccurate") | runs["false_claim"]]
    stopped = stopped[["problem", "solver", "tol", *["seed"] * (runs["seed"].nunique() > 1), "claim", "raw_gap"]]
    misclassed = scores.misclassed_rows(runs).merge(named[[*scores.SOLVER, "solver"]].drop_duplicates())
    misclassed = misclassed.drop(columns=scores.SOLVER).set_index("solver").query("rows_misclassed > 0").reset_index()
    tables = {
        "stopped": (
            "Runs that stopped by their own rule, above the gap. That rule may never have promised one.",
            stopped,
        ),
        "misclassed": (
            "Rows whose class of α at the solver's own point is not the one after polishing, for solvers with any.",
            misclassed,
        ),
        "runs": ("All the runs.", named[RUN_COLUMNS]),
    }
    tight = next(_by_tolerance(runs))[1]
    accuracy = CaptionedTable("accuracy", "The relative duality gap of each answer.", grids.printed_table(tight, "gap"))
    listed = [CaptionedTable(name, caption, PrintedTable.of(table)) for name, (caption, table) in tables.items()]
    return Section("Details", [], [accuracy, *listed], [], is_in_paper=False)


def _by_tolerance(runs: pd.DataFrame) -> Iterator[tuple[float, pd.DataFrame, str]]:
    """The tightest first, with no suffix for its files."""
    for place, (tol, own) in enumerate(runs.groupby("tol", dropna=False)):
        yield tol, own, f"-{tol:g}".replace(".", "p") if place else ""


def _figures(name: str, caption: str, plot: Plot, runs: pd.DataFrame, most: int, is_wanted: Any = len) -> Figures:
    """Of too many panels, some from all through the list."""
    found = [(label, table) for label, table in plot.panels(runs).items() if is_wanted(table)]
    panels = dict[str, Panel]()
    for place in np.linspace(0, len(found) - 1, min(most, len(found))).round().astype(int):
        label, table = found[place]
        stem = "-".join([name, *re.findall("[a-z0-9]+", re.sub(r"(?<=\d)\.(?=\d)", "p", label.lower()))])[:80]
        stem += f"-{place + 1}" * (stem in panels)
        panels[stem] = Panel(stem, label, plot, table)
    return Figures(name, caption + f" These are {most} of {len(found)}." * (len(found) > most), list(panels.values()))


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _values(column: pd.Series, spelled: Any = "{:g}".format) -> str:
    return " or ".join(map(spelled, sorted(column.dropna().unique())))


def _distinct(texts: pd.Series) -> str:
    return "; ".join(sorted({text for text in texts if text}))
