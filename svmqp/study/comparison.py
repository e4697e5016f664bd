"""`Comparison`: the runs of `compare` or of a suite, and the ways to look at them."""

import html
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from svmqp._stored import Stored
from svmqp.errors import InvalidProblemError
from svmqp.study import scores, tables
from svmqp.study.curves import COSTS, QUALITIES, curve_of
from svmqp.study.settings import choice
from svmqp.study.store import RESULTS, read_rows
from svmqp.text import listed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TEXT, _NUMBER, _COUNT, _FLAG, _LIST = "str", "float64", "Int64", "bool", "object"
_BLANKS = {_TEXT: "", _FLAG: False, _LIST: ()}
_COLUMNS = {
    **dict.fromkeys(("problem", "form", "backend", "status", "claim"), _TEXT),
    **dict.fromkeys(("objective", "gap"), _NUMBER),
    **dict.fromkeys(("zero", "free", "bound", "iterations"), _COUNT),
    "seconds": _NUMBER,
    **dict.fromkeys(("message", "failure", "solver"), _TEXT),
    "false_claim": _FLAG,
    "misclassed": _COUNT,
    **dict.fromkeys(("raw_gap", "dual_bound", "w_error"), _NUMBER),
    **dict.fromkeys(("build_seconds", "solve_seconds", "postprocess_seconds", "seconds_min", "seconds_max"), _NUMBER),
    "peak_memory": _COUNT,
    **dict.fromkeys(("family", "kind", "kernel", "loss"), _TEXT),
    **dict.fromkeys(("n", "d"), _COUNT),
    **dict.fromkeys(("C", "nu", "epsilon", "quantile", "delta", "gamma", "tol", "time_limit"), _NUMBER),
    **dict.fromkeys(("polish", "rescale"), _FLAG),
    **dict.fromkeys(("repeats", "memory", "threads", "seed"), _COUNT),
    **dict.fromkeys(("host", "worker", "processor", "system", "blas", "versions"), _TEXT),
    **dict.fromkeys(("times", "trace"), _LIST),
    **dict.fromkeys(("suboptimality", "test_error", "optimum", "reference_gap"), _NUMBER),
    **dict.fromkeys(("kernel_evaluations", "max_iter"), _COUNT),
    **dict.fromkeys(("retries", "alpha_unique"), "boolean"),
    "dual_bound_from": _TEXT,
    "curve": _LIST,
    **dict.fromkeys(("l1", "l2"), _NUMBER),
}
_DISPLAYED = list(_COLUMNS)[: list(_COLUMNS).index("seconds") + 1]
DISPLAYED_RUNS = 60  # as many as pandas shows; a longer comparison displays its scores


class Comparison(Stored):
    """The result of `compare`, `run_suite` or `Comparison.load`. `len()` is the number of runs.

    Parameters
    ----------
    rows : iterable of mapping
        For each run, its values by column of `to_frame`. Any may be left out.
    title : str, default "Comparison of solvers"
        The heading of the report.

    Attributes
    ----------
    title : str
        As given.
    """

    def __init__(self, rows: Iterable[Mapping[str, Any]], title: str = "Comparison of solvers") -> None:
        self.title = title
        runs, columns = [{"retries": True, **row, "curve": curve_of(row)} for row in rows], {}
        for name, dtype in _COLUMNS.items():
            values = [_BLANKS.get(dtype) if row.get(name) is None else row[name] for row in runs]
            columns[name] = pd.Series(values, dtype=dtype)
        self._runs = pd.DataFrame(columns)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read stored results, finished or not.

        Parameters
        ----------
        path : str or path
            A folder that `compare(out=)`, `run_suite` or `svmqp bench` writes, or its `results.jsonl`.

        Returns
        -------
        Comparison

        Raises
        ------
        InvalidProblemError
            If the file cannot be read, holds anything but results, or is of a newer format.
        """
        file = Path(path) / RESULTS if Path(path).is_dir() else Path(path)
        try:
            return cls(read_rows(file))
        except InvalidProblemError:
            raise
        except (OSError, TypeError, ValueError) as error:
            raise InvalidProblemError(f"Cannot read results from {file}: {error}") from error

    def to_frame(self) -> pd.DataFrame:
        """The runs as a table.

        Returns
        -------
        pandas.DataFrame
            A copy, with a row for each run. `problem`, `form` and `backend` name it, `claim` is the solver's word,
            and `status` and `gap` are svmqp's. The other columns hold times, memory, settings and the machine.
            Numbers that a run did not produce are missing.
        """
        return self._runs.copy()

    def scores(self) -> pd.DataFrame:
        """How each solver did over all the problems.

        An uncertified run is charged the time limit. Problems with no solution, runs that an executor lost, and a
        backend and form that refuse every problem are left out.

        Returns
        -------
        pandas.DataFrame
            A row for each `backend`, `form` and `tol`, fastest first within a tolerance, with `runs`, `certified`,
            `share_certified`, `false_claims`, `shifted_geomean_seconds` and `relative_time`.
        """
        return scores.scoreboard(self._runs)

    def plot(
        self,
        kind: str = "profile",
        ax: "Axes | None" = None,
        *,
        x: str | None = None,
        y: str | None = None,
        **where: Any,
    ) -> "Axes":
        """Draw one of the report's plots.

        Parameters
        ----------
        kind : str, default "profile"
            "certified", "false_claims", "time", "profile", "convergence", "scaling", "forms" or "misclassed".
            A profile shows one `tol`, convergence one `problem` and scaling one `family`: by default the first.
        ax : matplotlib.axes.Axes, optional
            By default those of a new figure.
        x : {"seconds", "iterations", "kernel_evaluations"}, optional
            For convergence; by default seconds.
        y : {"gap", "suboptimality", "test_error"}, optional
            For convergence; by default the gap. Over several seeds a line is the median, and a band the range.
        **where
            Draw only the runs whose column of this name has this value, or one of a list of values.

        Returns
        -------
        matplotlib.axes.Axes

        Raises
        ------
        InvalidProblemError
            If `kind` or a column is unknown, no run matches, or the runs lack what the plot shows.
        """
        from svmqp.plot.style import axes
        from svmqp.study.figures import PLOTS, SIZE, convergence

        plot = PLOTS[choice("kind", kind, PLOTS)]
        if x is not None or y is not None:
            if kind != "convergence":
                raise InvalidProblemError(f"x and y are for the plot 'convergence', not {kind!r}.")
            plot = convergence(choice("x", x or "seconds", COSTS), choice("y", y or "gap", QUALITIES))
        runs = self._runs
        for column, wanted in where.items():
            values = runs[choice("A keyword of plot", column, _COLUMNS)]
            runs = runs[values.isin(wanted if isinstance(wanted, list | tuple | set) else [wanted])]
            if runs.empty:
                raise InvalidProblemError(f"No run has {column}={wanted!r}.")
        panels = plot.panels(runs)
        if not panels:
            raise InvalidProblemError(f"The plot {kind!r} needs {plot.needs}.")
        ax = axes(ax, SIZE)
        plot.show(ax, self._runs, *next(iter(panels.items())))
        return ax

    def report(self, folder: str | PathLike[str]) -> Path:
        """Write `report.html`, `figures/` (SVG, PDF) and `tables/` (CSV, LaTeX).

        Parameters
        ----------
        folder : str or path
            It is made if need be. An earlier report in it is replaced.

        Returns
        -------
        pathlib.Path
            The page, which needs no other file.

        Raises
        ------
        InvalidProblemError
            If the folder cannot be written.
        """
        from svmqp.study.report import write_report

        try:
            return write_report(self._runs, Path(folder), self.title)
        except OSError as error:
            raise InvalidProblemError(f"Cannot write the report to {folder}: {error}") from error

    def __len__(self) -> int:
        return len(self._runs)

    def __repr__(self) -> str:
        caption, table = self._display()
        return f"{caption}\n{tables.to_text(table)}"

    def _repr_html_(self) -> str:
        caption, table = self._display()
        # The classes keep a notebook from typesetting $...$ in a label.
        page = tables.readable(table).to_html(index=False, border=0, classes="tex2jax_ignore mathjax_ignore")
        return f'<p class="tex2jax_ignore mathjax_ignore">{html.escape(caption)}</p>\n{page}'

    def _display(self) -> tuple[str, pd.DataFrame]:
        caption = f"{(self._runs['status'] == 'optimal').sum()} of {len(self)} runs certified."
        if len(self) > DISPLAYED_RUNS:
            return f"{caption} These are the scores; to_frame() has the runs.", self.scores()
        if names := scores.not_unique(self._runs):
            caption += f" α is not unique in {listed(names, 3)}, so zero, free and bound are one choice of many."
        more = [name for name in ("suboptimality", "test_error") if self._runs[name].notna().any()]
        seeds = ["seed"] if self._runs["seed"].nunique() > 1 else []
        return caption, self._runs[[*_DISPLAYED[:3], *seeds, *_DISPLAYED[3:], *more, "message"]]
