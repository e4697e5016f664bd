"""The states in the pickles of the first two releases, which had no version, as those of version 1."""

import inspect
from typing import Any

from svmqp._stored.old_fits import solutions_of
from svmqp._stored.old_grams import recipe_of
from svmqp.results.solution import Details

State = dict[str, Any]


def upgraded(stored: object, state: State) -> State:
    for kind in type(stored).__mro__:
        if kind.__module__.startswith("svmqp.") and kind.__name__ in STEPS:
            STEPS[kind.__name__](stored, state)
    return state


def _problem(problem: object, state: State) -> None:
    if "_settings" not in state:
        names = inspect.signature(type(problem)).parameters
        state["_settings"] = tuple(name for name in ("C", "nu", "epsilon", "loss", "weights") if name in names)
    for name in ("_space", "_workspace", "_forebear"):
        state.pop(name, None)


def _formulation(_: object, state: State) -> None:
    for name in ("_frame", "_presolved", "_sides"):
        state.pop(name, None)
    if "qp" in state:
        state["_read"] = state["qp"], state.pop("_stated", state["qp"])


def _signed_gram(_: object, state: State) -> None:
    state["_gram"] = recipe_of(state["_gram"])


def _solution(_: object, state: State) -> None:
    """`_tight` stays for `old_fits`."""
    state["_details"] = Details(
        title=state.pop("_title"),
        coef=state.pop("_coefficients"),
        n_rows=len(state["decision_values"]),
        C=state.pop("_largest"),
        polished=state.pop("_polished", False),
        degenerate=state.pop("_degenerate"),
        is_by_row=state.pop("_is_by_row", True),
        lineage=state.pop("_lineage", None),
    )
    state |= {"multipliers": (), "pairs": None} | state
    if state["_is_unique"] is bool:  # of a pair that was not solved
        state["_is_unique"] = False


def _tight_rows(_: object, state: State) -> None:
    if "marks" in state:
        state["A"] = state.pop("marks").T


def _estimator(_: object, state: State) -> None:
    if "_solved" in state:
        state["_solutions"] = solutions_of(state.pop("_solved"))
    elif "solutions_" in state:
        state["_solutions"] = state["solutions_"]


STEPS = {
    "Problem": _problem,
    "Formulation": _formulation,
    "SignedGram": _signed_gram,
    "Solution": _solution,
    "TightRows": _tight_rows,
    "BaseSVM": _estimator,
    "BaseLinear": _estimator,
}
