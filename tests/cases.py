"""Cases in the format of hard.json, to and from problems."""

import json
from pathlib import Path

import numpy as np

from svmqp.kernels import RBF, Laplacian, Linear, Polynomial
from svmqp.problems import HardMargin, SoftMargin
from svmqp.testing.recipes import ProblemSpec

HARD = json.loads(Path(__file__).with_name("hard.json").read_text(encoding="utf-8"))
KERNELS = {"linear": Linear, "rbf": RBF, "laplacian": Laplacian, "poly": Polynomial}


def problem_of(case):
    settings = dict(case["kernel"])
    common = {"kernel": KERNELS[settings.pop("name")](**settings), "intercept": case.get("intercept", True)}
    if case["C"] is None:
        return HardMargin(case["X"], case["y"], **common)
    return SoftMargin(case["X"], case["y"], C=case["C"], weights=case.get("weights"), **common)


def case_of(problem):
    """For the oracle."""
    spec = ProblemSpec.of(problem)
    name = next(name for name, kernel in KERNELS.items() if isinstance(spec.kernel, kernel))
    case = {"X": spec.X, "y": spec.y, "weights": spec.weights, "intercept": spec.intercept}
    case |= {key: getattr(problem, key) for key in ("C", "nu", "epsilon") if hasattr(problem, key)}
    case["kernel"] = {"name": name, **vars(spec.kernel)}
    case["kind"] = "margin" if spec.kind in ("hard_margin", "soft_margin") else spec.kind
    return case | {"C": None} if spec.kind == "hard_margin" else case


def shuffled(case, seed):
    order = np.random.default_rng(seed).permutation(len(case["y"]))

    def moved(values, keys):
        return {key: [values[key][row] for row in order] for key in keys if key in values}

    expect = case["expect"] | moved(case["expect"], ("alpha", "wphi"))
    for key in {"zero", "free", "bound", "ignored"} & set(expect):
        expect[key] = np.flatnonzero(np.isin(order, expect[key])).tolist()
    return case | moved(case, ("X", "y", "weights")) | {"expect": expect}
