"""The first two releases pickled a dual's QP with its Gram matrix and evaluator. This finds what they stood for."""

from typing import Any

import numpy as np
from scipy import sparse

from svmqp.kernels import RBF, Laplacian, Polynomial, Precomputed
from svmqp.kernels.traits import ABSOLUTES, INNER

STORED = Precomputed()


def recipe_of(gram: Any) -> dict[str, Any]:
    """As `Gram.recipe` gives it."""
    if hasattr(gram, "Z"):
        return {"features": gram.Z, "centre": gram.centre}
    if (origin := vars(gram).get("origin")) is not None:
        return {"kernel": origin[0], "rows": origin[1]}
    return _of_evaluator(vars(gram).get("evaluator") or gram.tiles)


def _of_evaluator(evaluator: Any) -> dict[str, Any]:
    parts = vars(evaluator)
    if "_M" in parts:
        return _of_evaluator(parts["_base"]) | {"combinations": parts["_M"][parts["_M"].shape[1] :]}
    if "_parts" in parts:
        return _of_sum_or_product(parts["_kernel"], list(map(_of_evaluator, parts["_parts"])))
    if "_K" in parts:
        return {"kernel": STORED, "rows": parts["_K"]}
    if "_evaluate" in parts:
        return {"kernel": parts["_evaluate"].__self__, "rows": parts["_A"]}
    if "_formula" in parts:
        pairing, gamma, degree, coef0 = parts["_formula"]
        return {
            "kernel": Polynomial(degree, gamma, coef0) if pairing == INNER else RBF(gamma),
            "rows": parts["_right"].X,
        }
    (pairing, factor, degree), (starts, features, values, terms) = parts["_recipe"], parts["_sides"][np.float64][1]
    rows = sparse.csr_array((values, features.astype(np.intp), starts), (len(starts) - 1, parts["_features"]))
    if degree:
        return {"kernel": Polynomial(degree, factor, float(terms[0])), "rows": rows}
    kernel = Laplacian(-factor) if pairing == ABSOLUTES else RBF(factor / 2 if pairing == INNER else -factor)
    return {"kernel": kernel, "rows": rows}


def _of_sum_or_product(kernel: Any, parts: list[dict[str, Any]]) -> dict[str, Any]:
    for part in parts:
        if part["kernel"] is not STORED:
            return {"kernel": kernel, "rows": part["rows"]}
    left = parts[0]["rows"] if len(parts) == 2 else kernel.left
    return {"kernel": STORED, "rows": kernel.combined(left, parts[-1]["rows"].copy())}
