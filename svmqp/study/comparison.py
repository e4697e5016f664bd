"""`Comparison`: the runs of `compare` or of a suite, and the ways to look at them."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from svmqp.errors import InvalidProblemError
from svmqp.study import scores, tables
from svmqp.study.settings import choice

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
}
_DISPLAYED = list(_COLUMNS)[: list(_COLUMNS).index("message") + 1]
DISPLAYED_RUNS = 60  # as many as pandas shows; a longer comparison displays its scores


class Comparison:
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
        listed, columns = list(rows), {}
        for name, dtype in _COLUMNS.items():
            values = [_BLANKS.get(dtype) if row.get(name) is None else row[name] for row in listed]
            columns[name] = pd.Series(values, dtype=dtype)
        self._runs = pd.DataFrame(columns)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read the results of a suite, finished or not.

        Parameters
        ----------
        path : str or path
            A folder that `run_suite` or `svmqp bench` writes, or its `results.jsonl`.

        Returns
        -------
        Comparison

        Raises
        ------
        InvalidProblemError
            If the file cannot be read, holds anything but results, or is of a newer format.
        """
        from svmqp.study.store import RESULTS, read_rows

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

    def plot(self, kind: str = "profile", ax: "Axes | None" = None, **where: Any) -> "Axes":
        """Draw one of the report's plots.

        Parameters
        ----------
        kind : str, default "profile"
            "certified", "false_claims", "time", "profile", "convergence", "scaling", "forms" or "misclassed".
            A profile shows one `tol`, convergence one `problem` and scaling one `family`: by default the first.
        ax : matplotlib.axes.Axes, optional
            By default those of a new figure.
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
        from svmqp.study.figures import PLOTS, SIZE

        plot = PLOTS[choice("kind", kind, PLOTS)]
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
        return f"<p>{caption}</p>\n{page}"

    def _display(self) -> tuple[str, pd.DataFrame]:
        caption = f"{(self._runs['status'] == 'optimal').sum()} of {len(self)} runs certified."
        if len(self) > DISPLAYED_RUNS:
            return f"{caption} These are the scores; to_frame() has the runs.", self.scores()
        return caption, self._runs[_DISPLAYED]
