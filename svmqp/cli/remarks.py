"""Warnings for a fit that is optimal and yet of no use."""

import warnings
from typing import Any

import numpy as np

from svmqp.gram.evaluate import expansion
from svmqp.gram.rows import distinct_rows
from svmqp.io import Predictor

PROBES = 50  # support vectors
LEAST_SUPPORT = 0.25  # of the rows; with fewer, the others lie near the support vectors, however far apart those are
ISOLATED = 1e-3  # a row's sum of kernel values with all the others: f then moves by less than this from b near it


def warn_if_useless(predictor: Predictor, y: Any, scale_with: str = "--standardize") -> None:
    model, settings = predictor.model, predictor.settings or {}
    if predictor.problem == "epsilon-svr" and not len(model.support):
        warnings.warn(
            f"epsilon={settings['epsilon']:g} covers every target ({np.min(y):g} to {np.max(y):g}), so the "
            "model is constant. Lower it, or scale the targets.",
            stacklevel=2,
        )
    elif model.kernel.traits.is_radial and len(model.support) > max(2, LEAST_SUPPORT * len(y)) and _is_isolated(model):
        remedy = f"Scale the features with {scale_with}, or lower it." if predictor.scaling is None else "Lower it."
        warnings.warn(
            f"gamma={model.kernel.traits.formula.gamma:g} is too large for these features: the kernel is nearly 0 "
            f"between training rows, so new rows will all get much the same answer. {remedy}",
            stacklevel=2,
        )


def _is_isolated(model: Any) -> bool:
    """Whether nine in ten of a sample of the support vectors have no other within the kernel's reach."""
    vectors = model.vectors[distinct_rows(model.vectors)[0]]
    probes = vectors[:: -(-vectors.shape[0] // PROBES)]
    others = expansion(model.kernel, probes, vectors, np.ones(vectors.shape[0])) - 1
    return bool(np.quantile(others, 0.9) < ISOLATED)
