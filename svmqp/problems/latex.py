"""Each problem's primal and dual in LaTeX, with its settings. It needs no package, and notebooks display it."""

import math
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from svmqp.kernels.base import Combination, Kernel
from svmqp.kernels.traits import ABSOLUTES, SQUARES

SYMBOLS = {"C": "C", "nu": r"\nu", "epsilon": r"\varepsilon", "quantile": r"\tau", "delta": r"\delta", "l1": r"\lambda"}
SYMBOLS["l2"] = r"\kappa"
LINE_CHARACTERS = 62  # of a line of settings, as typeset, which fit in a plain article's text


class Latex(str):
    """Displayed mathematics, from `\\[` to `\\]`."""

    def _repr_latex_(self) -> str:
        return f"$${self[2:-2]}$$"  # the delimiters that every kind of notebook knows


class Program(NamedTuple):
    variables: str
    objective: str  # after ±½‖w‖²
    conditions: tuple[str, ...]


@dataclass(frozen=True)
class Forms:
    """w = Σ `coef`·φ(x_i). `balance` is what the intercept makes equal, if the problem may have none."""

    primal: Program
    dual: Program
    coef: str
    balance: tuple[str, str] | None = None
    notes: tuple[str, ...] = ()


def statement(problem: Any, form: str) -> Latex:
    if problem.kind in ("crammer-singer", "weston-watkins"):
        lines, own_notes = _of_classes(problem, form), (rf"k = 1, \ldots, {len(problem.classes)}",)
    else:
        forms = _forms(problem)
        lines, own_notes = (_primal if form == "primal" else _dual)(problem, forms), forms.notes  # type: ignore[assignment]
    notes = [*own_notes, *_kernel_lines(problem.kernel, form), *_settings(problem)]
    rows = [*lines, *((r"\mathrm{where}" if place == 0 else "", note) for place, note in enumerate(notes))]
    text: str = displayed(rows)
    if not _is_weighted(problem):
        text = text.replace(r"\sum_i C_i", r"C \sum_i").replace("C_i", "C")
        text = text.replace(r"v_i\,", "").replace("v_i", "1").replace("W", "n")
    return Latex(text)


def displayed(rows: list[tuple[str, str]]) -> Latex:
    body = " \\\\[4pt]\n".join(f"{left} & {right}" for left, right in rows)
    return Latex(f"\\[\n\\begin{{array}}{{rl}}\n{body}\n\\end{{array}}\n\\]")


def _primal(problem: Any, forms: Forms) -> list[tuple[str, str]]:
    variables, objective, conditions = forms.primal
    intercept = ["b"] * (problem.intercept and problem.kind not in ("one-class", None))
    names = ", ".join(filter(None, ["w", *intercept, variables]))
    square = {0: "", 1: r"\frac12 \|w\|^2 "}.get(getattr(problem, "l2", 1), r"\frac{\kappa}{2} \|w\|^2 ")
    objective = (square + r"+ \lambda \|w\|_1 " * bool(getattr(problem, "l1", 0)) + objective).removeprefix("+ ")
    conditions += tuple(_constraint(one, k) for k, one in enumerate(getattr(problem, "_constraints", ()), start=1))
    phi = "x" if problem.kernel.traits.is_linear else r"\phi(x)"
    offset = {"one-class": r" - \rho", None: ""}.get(problem.kind, " + b" * problem.intercept)
    return _program(rf"\min_{{{names}}}", objective, [*conditions, rf"f(x) = w \cdot {phi}{offset}"])


def _of_classes(problem: Any, form: str) -> list[tuple[str, str]]:
    is_shared, square, others = problem.kind == "crammer-singer", r"\frac12 \sum_k \|w_k\|^2", r"\quad (k \ne y_i)"
    phi, over_others = "{}" if problem.kernel.traits.is_linear else r"\phi({})", r"\sum_{k \ne y_i}"
    if form == "primal":
        slack = r"\xi_i" if is_shared else r"\xi_{ik}"
        rows = rf"f_{{y_i}}(x_i) - f_k(x_i) \ge 1 - {slack}, \quad {slack} \ge 0 {others}"
        cost = rf"\sum_i C_i {'' if is_shared else over_others} {slack}"
        return _program(r"\min_{w, \xi}", f"{square} + {cost}", [rows, rf"f_k(x) = w_k \cdot {phi.format('x')}"])
    bounds = (
        rf"\alpha_{{ik}} \ge 0, \quad {over_others} \alpha_{{ik}} \le C_i"
        if is_shared
        else rf"0 \le \alpha_{{ik}} \le C_i {others}"
    )
    row = phi.format("x_i")
    w = rf"w_k = \sum_{{i : y_i = k}} \sum_{{l \ne k}} \alpha_{{il}} {row} - \sum_{{i : y_i \ne k}} \alpha_{{ik}} {row}"
    return _program(r"\max_{\alpha}", rf"\sum_i {over_others} \alpha_{{ik}}", [bounds, w], f"- {square}")


def _constraint(constraint: Any, k: int) -> str:
    subject = "w" if constraint.on_w else "f(X)" if constraint.points is None else f"f(X_{{{k}}})"
    subject = subject if constraint.A is None else rf"A_{{{k}}} {subject}"
    low, high = _end(constraint.lb, f"l_{{{k}}}"), _end(constraint.ub, f"u_{{{k}}}")
    if (constraint.lb == constraint.ub).all():
        return f"{subject} = {low}"
    return r" \le ".join(filter(None, [low, subject, high]))


def _end(values: Any, name: str) -> str:
    """The number if all are the same, and nothing if that is infinite."""
    if not len(values) or (values != values[0]).any():
        return name
    return number(values[0]) if math.isfinite(values[0]) else ""


def _dual(problem: Any, forms: Forms) -> list[tuple[str, str]]:
    variables, objective, conditions = forms.dual
    has_l1, has_constraints = bool(getattr(problem, "l1", 0)), bool(getattr(problem, "_constraints", ()))
    balances, l2 = [], getattr(problem, "l2", 1)
    if forms.balance and problem.intercept:
        total = forms.balance[0] + r" + g^\top (\mu - \mu^*)" * has_constraints
        balances = [f"{total} = {forms.balance[1]}"]
    if not (has_l1 or has_constraints or problem.kind in ("ranking", "regularized-risk", None)):
        other = forms.coef.replace("_i", "_j")
        half = r"\frac12" if l2 == 1 else r"\frac{1}{2 \kappa}"
        square = rf"- {half} \sum_{{i,j}} {forms.coef} {other} K(x_i, x_j)"
        return _program(rf"\max_{{{variables}}}", objective, [*conditions, *balances], square)
    phi = "{}" if problem.kernel.traits.is_linear else r"\phi({})"
    w = {
        "ranking": rf"\sum_{{(i,j) \in P}} \alpha_{{ij}} ({phi.format('x_i')} - {phi.format('x_j')})",
        None: rf"\sum_j c_j {phi.format('x_{i(j)}')}",
    }.get(problem.kind, rf"\sum_i {forms.coef} {phi.format('x_i')}")
    more = []
    if has_l1:
        variables, w, more = f"{variables}, z", f"{w} + z", [r"\|z\|_\infty \le \lambda"]
    if has_constraints:
        variables, w = rf"{variables}, \mu, \mu^*", rf"{w} + G^\top (\mu - \mu^*)"
        objective += r" + l^\top \mu - u^\top \mu^*"
        rows = r"l \le G w" + " + g b" * problem.intercept + r" \le u"
        more.append(rf"\mu, \mu^* \ge 0 \mbox{{ for the finite ends of the constraints }} {rows}")
    link = {0: f"{w} = 0", 1: f"w = {w}"}.get(l2, rf"\kappa w = {w}")
    square = {0: "", 1: r"- \frac12 \|w\|^2"}.get(l2, r"- \frac{\kappa}{2} \|w\|^2")
    return _program(rf"\max_{{{variables}}}", objective, [*conditions, *balances, *more, link], square)


def _program(sense: str, objective: str, conditions: list[str], square: str = "") -> list[tuple[str, str]]:
    """An objective of several sums has its square on a line of its own."""
    lines = [(sense, f"{objective} {square}".strip())]
    if square and len(objective) > 45:
        lines = [(sense, objective), ("", "{} " + square)]
    lines = [(left and rf"\displaystyle {left}", rf"\displaystyle {right}") for left, right in lines]
    return lines + [(r"\mathrm{s.t.}" if place == 0 else "", text) for place, text in enumerate(conditions)]


def _forms(problem: Any) -> Forms:
    box, tube_box = r"0 \le \alpha_i \le C_i", r"0 \le \alpha_i, \alpha^*_i \le C_i"
    signed, either, signed_sum = r"\alpha_i y_i", r"(\alpha_i - \alpha^*_i)", r"\sum_i \alpha_i y_i"
    tube = (r"y_i - f(x_i) \le \varepsilon + \xi_i", r"f(x_i) - y_i \le \varepsilon + \xi^*_i", r"\xi_i, \xi^*_i \ge 0")
    tube_cost, tube_balance = r"\sum_i C_i (\xi_i + \xi^*_i)", (rf"\sum_i {either}", "0")
    if problem.kind == "c-svc":
        return _margin(problem)
    if problem.kind in ("quantile", "huber", "least-squares"):
        return _residual(problem.kind)
    if problem.kind == "nu-svc":
        rows = r"y_i f(x_i) \ge \rho - \xi_i, \quad \xi_i \ge 0"
        primal = Program(r"\rho, \xi", r"- \nu W \rho + \sum_i v_i\,\xi_i", (rows,))
        dual = Program(r"\alpha", "", (r"0 \le \alpha_i \le v_i", r"\sum_i \alpha_i = \nu W"))
        return Forms(primal, dual, signed, (signed_sum, "0"))
    if problem.kind == "one-class":
        rows = r"f(x_i) \ge -\xi_i, \quad \xi_i \ge 0"
        primal = Program(r"\rho, \xi", r"- \nu W \rho + \sum_i v_i\,\xi_i", (rows,))
        return Forms(
            primal, Program(r"\alpha", "", (r"0 \le \alpha_i \le v_i", r"\sum_i \alpha_i = \nu W")), r"\alpha_i"
        )
    if problem.kind == "epsilon-svr":
        gain = rf"\sum_i y_i {either} - \varepsilon \sum_i (\alpha_i + \alpha^*_i)"
        dual = Program(r"\alpha, \alpha^*", gain, (tube_box,))
        return Forms(Program(r"\xi, \xi^*", f"+ {tube_cost}", tube), dual, either, tube_balance)
    if problem.kind == "nu-svr":
        primal = Program(r"\varepsilon, \xi, \xi^*", rf"+ C \nu W \varepsilon + {tube_cost}", tube)
        total = r"\sum_i (\alpha_i + \alpha^*_i) = C \nu W"
        return Forms(
            primal, Program(r"\alpha, \alpha^*", rf"\sum_i y_i {either}", (tube_box, total)), either, tube_balance
        )
    if problem.kind == "ranking":
        rows = r"f(x_i) - f(x_j) \ge 1 - \xi_{ij}, \quad \xi_{ij} \ge 0"
        primal = Program(r"\xi", r"+ C \sum_{(i,j) \in P} \xi_{ij}", (rows,))
        dual = Program(r"\alpha", r"\sum_{(i,j) \in P} \alpha_{ij}", (box.replace("_i", "_{ij}", 1),))
        among = r" \mbox{ in one group}" * (problem.groups is not None)
        return Forms(primal, dual, "", notes=(rf"P = \{{(i, j) : y_i > y_j{among}\}}, \quad |P| = {problem._count}",))
    if problem.kind == "regularized-risk":
        loss = r"\ell_j(r) = \max \{ a r - \frac12 \delta_j a^2 : \underline{a}_j \le a \le \overline{a}_j \}"
        primal = Program("", r"+ \sum_j \ell_j(t_j - (A f(X))_j)", (loss,))
        limits = r"\underline{a}_j \le a_j \le \overline{a}_j"
        dual = Program("a", r"\sum_j (t_j a_j - \frac12 \delta_j a_j^2)", (limits,))
        note = r"A, t, \underline{a}, \overline{a}, \delta \mbox{ are the losses' of, target, low, high, ridge}"
        return Forms(primal, dual, r"(A^\top a)_i", (r"\sum_i (A^\top a)_i", "0"), (note,))
    loss = r"\ell_j(r) = \max \{ -c r - \frac12 \delta_j c^2 : \underline{c}_j \le c \le \overline{c}_j \}"
    primal = Program("b", r"+ \sum_g e_g b_g + \sum_j \ell_j(f(x_{i(j)}) + b_{g(j)} + p_j)", (loss,))
    limits, totals = r"\underline{c}_j \le c_j \le \overline{c}_j", r"\sum_{j : g(j) = g} c_j = e_g"
    dual = Program("c", r"- \sum_j (p_j c_j + \frac12 \delta_j c_j^2)", (limits, totals))
    return Forms(primal, dual, "", notes=(r"\mbox{term } j \mbox{ has the row } i(j) \mbox{ and the group } g(j)",))


def _margin(problem: Any) -> Forms:
    need = "1" if getattr(problem, "margins", None) is None else "m_i"
    gain = r"\sum_i \alpha_i" if need == "1" else r"\sum_i m_i \alpha_i"
    if math.isinf(problem.C):
        primal, dual = Program("", "", (rf"y_i f(x_i) \ge {need}",)), Program(r"\alpha", gain, (r"\alpha_i \ge 0",))
    elif problem.loss == "hinge":
        primal = Program(r"\xi", r"+ \sum_i C_i \xi_i", (rf"y_i f(x_i) \ge {need} - \xi_i, \quad \xi_i \ge 0",))
        dual = Program(r"\alpha", gain, (r"0 \le \alpha_i \le C_i",))
    else:
        primal = Program(r"\xi", r"+ \sum_i C_i \xi_i^2", (rf"y_i f(x_i) \ge {need} - \xi_i",))
        dual = Program(r"\alpha", gain + r" - \sum_i \frac{\alpha_i^2}{4 C_i}", (r"\alpha_i \ge 0",))
    return Forms(primal, dual, r"\alpha_i y_i", (r"\sum_i \alpha_i y_i", "0"))


def _residual(kind: str) -> Forms:
    ridge = r" - \sum_i \frac{\alpha_i^2}{2 C_i}"
    huber = r"h(r) = r^2 / 2 \mbox{ if } |r| \le \delta, \mbox{ else } \delta (|r| - \delta / 2)"
    cost, defined, curvature, box = {
        "quantile": (r"\max(\tau r_i, (\tau - 1) r_i)", (), "", (r"(\tau - 1) C_i \le \alpha_i \le \tau C_i",)),
        "huber": ("h(r_i)", (huber,), ridge, (r"|\alpha_i| \le \delta C_i",)),
        "least-squares": (r"\frac{r_i^2}{2}", (), ridge, ()),
    }[kind]
    primal = Program("", rf"+ \sum_i C_i \, {cost}", ("r_i = y_i - f(x_i)", *defined))
    dual = Program(r"\alpha", r"\sum_i y_i \alpha_i" + curvature, box)
    return Forms(primal, dual, r"\alpha_i", (r"\sum_i \alpha_i", "0"))


def _kernel_lines(kernel: Kernel, form: str) -> list[str]:
    """A combination names its parts, each on a line of its own."""
    if kernel.traits.is_linear and form == "primal":
        return []
    parts: list[str] = []

    def named(side: Any, nested: bool = True) -> str:
        if not isinstance(side, Kernel):
            return number(side)
        if isinstance(side, Combination):
            text = named(side.left) + (" + " if side.operation == "+" else r" \cdot ") + named(side.right)
            if not nested:
                return text
        else:
            text = _formula(side)
        parts.append(f"K_{{{len(parts) + 1}}} = {text}")
        return f"K_{{{len(parts)}}}"

    whole = named(kernel, nested=False) if isinstance(kernel, Combination) else _formula(kernel)
    return ["K(x, x') = " + r"\phi(x) \cdot \phi(x') = " * (not kernel.traits.is_linear) + whole, *parts]


def _formula(kernel: Any) -> str:
    if kernel.traits.is_linear:
        return r"x \cdot x'"
    if kernel.traits.is_opaque:
        return r"\mbox{a given matrix}" if kernel.traits.takes_gram else r"\mbox{a given function}"
    gamma = number(kernel.gamma)
    if kernel.traits.is_radial:
        distance = {SQUARES: "^2", ABSOLUTES: "_1"}[kernel.traits.formula.pairing]
        return rf"\exp(-{gamma} \, \|x - x'\|{distance})"
    inner = rf"{gamma} \, x \cdot x'" + f" {'+-'[kernel.coef0 < 0]} {number(abs(kernel.coef0))}" * bool(kernel.coef0)
    return f"({inner})^{{{kernel.degree}}}" if kernel.convex else rf"\tanh({inner})"


def _is_weighted(problem: Any) -> bool:
    return bool((problem.weights != 1).any())


def _settings(problem: Any) -> list[str]:
    given = problem._scalar_settings()
    items = [
        f"{symbol} = {number(given[name])}"
        for name, symbol in SYMBOLS.items()
        if isinstance(given.get(name), int | float) and math.isfinite(given[name]) and (given[name] or name != "l2")
    ]
    items.append(f"n = {problem.X.shape[0]}")
    if _is_weighted(problem):
        items.append(r"C_i = C v_i \mbox{ for the weights } v" if "C" in given else r"v \mbox{ are the weights}")
        items += [rf"W = \sum_i v_i = {number(problem.weights.sum())}"] * ("nu" in given)
    lines = [items[0]]
    for item in items[1:]:
        if len(re.sub(r"\\[a-z]+", "x", lines[-1] + item)) > LINE_CHARACTERS:
            lines.append(item)
        else:
            lines[-1] += rf", \quad {item}"
    return lines


def number(value: float) -> str:
    digits, _, exponent = f"{value:.6g}".partition("e")
    if not exponent:
        return digits
    return ("" if digits == "1" else rf"{digits} \times ") + f"10^{{{int(exponent)}}}"
