"""`Comparison`: the runs of `compare` or of a suite, and the ways to look at them."""

import html
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from svmqp._stored import Stored
from svmqp.errors import InvalidProblemError
from svmqp.progress import announce, showing
from svmqp.study import grids, latex, scores, tables
from svmqp.study.curves import curve_of
from svmqp.study.labels import as_mathtext
from svmqp.study.looser import rows_at
from svmqp.study.printed import power
from svmqp.study.settings import choice, positive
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
    **dict.fromkeys(("l1", "l2", "condition", "scale", "shift", "density", "grading_seconds"), _NUMBER),
    **dict.fromkeys(("classes", "reference_zero", "reference_free", "reference_bound"), _COUNT),
    **dict.fromkeys(("data", "preparation", "iteration_unit"), _TEXT),
    "is_upper_bound": _FLAG,
}
_MEASURED = [name for name in _COLUMNS if "seconds" in name] + ["iterations", "kernel_evaluations", "peak_memory"]
_MEASURED += [*grids.QUALITIES, "objective", "dual_bound", "zero", "free", "bound", "misclassed"]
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

    def _restore(self, state: dict[str, Any]) -> None:
        """A pickle may lack some of the columns."""
        runs = state["_runs"]
        Comparison.__init__(self, runs.astype(object).where(runs.notna(), None).to_dict("records"), state["title"])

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
            `share_certified`, `false_claims`, `shifted_geomean_seconds`, `relative_time` and `grading_seconds`.
            `false_claims` counts the runs that stopped by their own rule with a claim of success, above the gap.
        """
        return scores.scoreboard(self._selected())

    def table(self, value: str = "seconds", **where: Any) -> pd.DataFrame:
        """One figure for each problem and solver.

        Parameters
        ----------
        value : str, default "seconds"
            A measured column of `to_frame`, such as "iterations" or "test_error".
        **where
            Take only the runs whose column of this name has this value, or one of a list of values.

        Returns
        -------
        pandas.DataFrame
            A row for each problem, and for each tolerance if there are several; a column for each solver. An entry is
            the median over the seeds, or NaN unless all of them are certified.

        Raises
        ------
        InvalidProblemError
            If a column is unknown, or no run matches.
        """
        return grids.table(self._selected(where), choice("value", value, _MEASURED))

    def to_latex(self, value: str = "seconds", **where: Any) -> str:
        """The same table for a paper. It needs the package booktabs.

        The least of a row is in bold, the spread over seeds follows a figure, and a letter says why a run is not
        certified. A note below explains the letters.

        Parameters
        ----------
        value : str, default "seconds"
            As for `table`.
        **where
            As for `table`.

        Returns
        -------
        str
            One tabular, or several if that would not fit the page of a plain article.

        Raises
        ------
        InvalidProblemError
            If a column is unknown, or no run matches.
        """
        return latex.to_latex(grids.printed_table(self._selected(where), choice("value", value, _MEASURED)))

    def datasets(self) -> pd.DataFrame:
        """What the problems are.

        Returns
        -------
        pandas.DataFrame
            A row for each problem, with its `rows`, `features`, `density` and `classes`; and, if the reference is
            certified, its `objective` and the counts of `zero`, `free` and `bound` α.
        """
        return grids.datasets(self._runs)

    def at(self, tol: float) -> "Comparison":
        """The comparison as it would have been at a looser gap, read from the traces.

        Each run ends at its first iterate within that gap. A solver that shows too few iterates keeps a later one, and
        its row has `is_upper_bound`.

        Parameters
        ----------
        tol : float
            A relative duality gap, no tighter than that of the runs.

        Returns
        -------
        Comparison

        Raises
        ------
        InvalidProblemError
            If `tol` is tighter than that of every run, or the runs were made without `trace`.
        """
        return Comparison(rows_at(self._selected(), positive("tol", tol)), self.title)

    def plot(
        self,
        kind: str = "profile",
        ax: "Axes | None" = None,
        *,
        x: str | None = None,
        y: str | None = None,
        **where: Any,
    ) -> "Axes":
        """Draw one plot, with no title unless it is one of several that the runs allow.

        Parameters
        ----------
        kind : str, default "profile"
            "profile", "convergence", "scaling", "forms", "certified", "false_claims", "time" or "misclassed".
            A profile shows one `tol`, convergence one `problem` and scaling one family of problems: by default the
            first.
        ax : matplotlib.axes.Axes, optional
            By default those of a new figure.
        x : str, optional
            For a profile and for convergence: "seconds", which is the default, "iterations" or "kernel_evaluations".
            For scaling, a setting such as "C", "gamma" or "condition"; by default "n".
        y : str, optional
            For convergence: "gap", which is the default, "suboptimality" or "test_error". Over several seeds a line is
            the median, and a band the range. For scaling, any measured column; by default "seconds".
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
        from svmqp.study.chart import Chart, solver_names
        from svmqp.study.figures import SIZE, plot_of

        plot, runs = plot_of(kind, x, y, _MEASURED), self._selected(where)
        if not (panels := plot.panels(runs)):
            raise InvalidProblemError(f"The plot {kind!r} needs {plot.needs}.")
        names = solver_names(self._runs) | solver_names(runs)  # a solver has one look, whatever is selected
        (key, table), chart = next(iter(panels.items())), Chart(axes(ax, SIZE), names, narrow=False)
        plot.draw(chart, table)
        chart.finish()
        if len(panels) > 1:
            title = f"gap {power(key)}" if plot.split == "tol" else as_mathtext(key)
            chart.ax.set_title(title, loc="left", fontsize="medium")
        return chart.ax

    def report(self, folder: str | PathLike[str], *, progress: bool = True) -> Path:
        """Write `report.html`, `main.tex`, `figures/` (SVG, PDF) and `tables/` (CSV, LaTeX).

        Parameters
        ----------
        folder : str or path
            It is made if need be. An earlier report in it is replaced. Beside a `main.tex` of your own, the report's is
            `main-svmqp.tex`.
        progress : bool, default True
            Show on standard error what is being written.

        Returns
        -------
        pathlib.Path
            The page, which needs no other file.

        Raises
        ------
        InvalidProblemError
            If the folder cannot be written.
        """
        try:
            with showing(progress):
                announce("starting the report")
                from svmqp.study.report import write_report

                return write_report(self._runs, Path(folder), self.title)
        except OSError as error:
            raise InvalidProblemError(f"Cannot write the report to {folder}: {error}") from error

    def _selected(self, where: Mapping[str, Any] | None = None) -> pd.DataFrame:
        runs = scores.on_one_clock(self._runs)
        for column, wanted in (where or {}).items():
            values = runs[choice("A keyword", column, _COLUMNS)]
            runs = runs[values.isin(wanted if isinstance(wanted, list | tuple | set) else [wanted])]
            if runs.empty:
                raise InvalidProblemError(f"No run has {column}={wanted!r}.")
        return runs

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
