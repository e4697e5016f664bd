"""A small problem's primal and dual in LaTeX, with its own numbers. Rows count from 0, as they do in Python."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from svmqp.arrays import Vector, dense
from svmqp.errors import UnsupportedError
from svmqp.problems.latex import Latex, displayed, number

MOST_ROWS, MOST_FEATURES = 20, 10
TERMS_A_LINE = 6
Lines = list[tuple[str, str]]


class WorkedTerms(NamedTuple):
    """One for each variable α of the dual, and so for each constraint sign·f(x) ≥ need − ξ of the primal."""

    rows: Any
    marks: list[str]  # what follows the letter in its name
    signs: Vector
    needs: Vector
    caps: Vector
    ridge: Vector


def with_numbers(problem: Any, forms: Iterable[str]) -> Latex:
    if problem.kind not in ("c-svc", "epsilon-svr") or not problem._is_plain:
        raise UnsupportedError(
            "numbers=True writes hard and soft margins and ε-regressions, with no l1, l2 or constraints. Without it, "
            "to_latex writes any problem, and Primal(problem).qp and Dual(problem).qp have its numbers."
        )
    (n, d), is_linear = problem.X.shape, problem.kernel.traits.is_linear
    if n > MOST_ROWS or (is_linear and d > MOST_FEATURES):
        raise UnsupportedError(
            f"numbers=True writes up to {MOST_ROWS} rows of {MOST_FEATURES} features, and this problem has {n} of {d}."
        )
    terms, writers = _terms(problem), {"primal": _primal, "dual": _dual}
    return displayed([line for form in forms for line in writers[form](problem, terms)])


def _terms(problem: Any) -> WorkedTerms:
    dual = problem.dual()
    used = np.flatnonzero(dual.low < dual.high)
    rows, signs = dual.rows[used], np.where(dual.high[used] > 0, 1.0, -1.0)
    is_starred = (signs < 0) & (problem.classes is None)
    marks = ["^*" * bool(star) + f"_{{{row}}}" for row, star in zip(rows, is_starred, strict=True)]
    return WorkedTerms(rows, marks, signs, -signs * dual.linear_about(0.0)[used], dual.caps[used], dual.ridge[used])


def _primal(problem: Any, terms: WorkedTerms) -> Lines:
    X, is_linear = dense(problem.X), problem.kernel.traits.is_linear
    weights = [f"w_{{{j + 1}}}" for j in range(X.shape[1])]
    costs, conditions = [(0.5, f"{w}^2") for w in weights] if is_linear else [(0.5, r"\|w\|^2")], []
    for row, mark, sign, need, cap, ridge in zip(*terms, strict=True):
        f = list(zip(X[row], weights, strict=True)) if is_linear else [(1.0, rf"w \cdot \phi(x_{{{row}}})")]
        left = _sum([(sign * factor, name) for factor, name in f] + [(sign, "b")] * problem.intercept)
        slack = [rf"\xi{mark}"] * bool(ridge or math.isfinite(cap))
        costs += [
            (1 / (2 * ridge), f"({name})^2" if "*" in mark else f"{name}^2") if ridge else (cap, name) for name in slack
        ]
        right = _sum([(need, ""), *((-1.0, name) for name in slack)])
        conditions += [*left[:-1], rf"{left[-1]} \ge {right[0]}"]
    slack = [r"\xi"] * bool(terms.ridge.any() or np.isfinite(terms.caps).any())
    conditions += [r"\xi \ge 0"] * bool(np.isfinite(terms.caps).any())
    variables = ", ".join(["w", *["b"] * problem.intercept, *slack])
    return _headed(rf"\displaystyle \min_{{{variables}}}", _sum(costs)) + _headed(r"\mathrm{s.t.}", conditions)


def _dual(problem: Any, terms: WorkedTerms) -> Lines:
    names, X = [rf"\alpha{mark}" for mark in terms.marks], problem.X
    K = dense(X) if problem.kernel.traits.takes_gram else problem.kernel(X, X)
    Q = np.outer(terms.signs, terms.signs) * K[np.ix_(terms.rows, terms.rows)] + np.diag(terms.ridge)
    objective = _sum([*zip(terms.needs, names, strict=True), (-0.5, r"\alpha^\top Q \alpha")])
    conditions = _sum(list(zip(terms.signs, names, strict=True))) if problem.intercept else []
    conditions[-1:] = [f"{last} = 0" for last in conditions[-1:]]
    for name, cap in [(r"\alpha", terms.caps[0])] if len(set(terms.caps)) == 1 else zip(names, terms.caps, strict=True):
        conditions.append(rf"0 \le {name} \le {number(cap)}" if math.isfinite(cap) else rf"{name} \ge 0")
    entries = r" \\ ".join(" & ".join(number(float(f"{value + 0.0:.4g}")) for value in row) for row in Q)
    matrix = rf"Q = \left( \begin{{array}}{{{'r' * len(Q)}}} {entries} \end{{array}} \right)"
    program = _headed(r"\displaystyle \max_{\alpha}", objective) + _headed(r"\mathrm{s.t.}", conditions)
    return [*program, (r"\mathrm{where}", matrix)]


def _sum(terms: list[tuple[float, str]]) -> list[str]:
    """In lines, without the terms that are 0."""
    parts = []
    for factor, name in terms:
        size = {1: "" if name else "1", 0.5: r"\frac12" if name else "0.5"}.get(abs(factor), number(abs(factor)))
        parts += [f"{'-' if factor < 0 else '+'} {size} {name}".replace("  ", " ").strip()] * bool(factor)
    lines = [" ".join(parts[first : first + TERMS_A_LINE]) for first in range(0, len(parts), TERMS_A_LINE)] or ["0"]
    return [lines[0].removeprefix("+ "), *(r"\quad {} " + line for line in lines[1:])]


def _headed(heading: str, lines: list[str]) -> Lines:
    return [(heading * (not place), line) for place, line in enumerate(lines)]
