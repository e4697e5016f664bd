"""Other programs add up coef·K, which cancels on features far from 0 or a nearly constant kernel."""

from dataclasses import replace

import numpy as np

from svmqp.models.model import Model
from svmqp.models.multiclass import OneAgainstOne

PROBES = 200  # support vectors on which that sum is compared with the model


def drift_of_plain_sum(model: Model | OneAgainstOne) -> float:
    """As a share of the decision values' size, or of 1."""
    if model.vectors is None or not len(model.support):
        return 0.0
    plain = replace(model, plane=None) if isinstance(model, Model) else replace(model, planes=())
    probes = model.vectors[:: -(-len(model.support) // PROBES)]
    values = model.decision_function(probes)
    drift = np.abs(replace(plain, balanced=False).decision_function(probes) - values).max()
    return float(drift / max(np.abs(values).max(), 1))
