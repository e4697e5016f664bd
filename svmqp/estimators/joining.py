"""One model for three or more classes, from the answers of the pairs."""

import numpy as np

from svmqp.arrays import Array, Data, Vector, frozen
from svmqp.dispatch.recorded import Batch
from svmqp.estimators.labels import Labels
from svmqp.kernels import Kernel
from svmqp.models.model import Model, Plane
from svmqp.models.multiclass import OneAgainstOne, pair_ends


def joined(
    X: Data, labels: Labels, kernel: Kernel, batch: Batch | None, models: dict[int, Model], groups: int
) -> OneAgainstOne:
    """`models` are those of the pairs that are not in the batch. A pair's dual has so many `groups`."""
    k, count = len(labels.classes), len(pair_ends(len(labels.classes))[0])
    coef, b, planes = np.zeros((k - 1) * len(labels.order)), np.zeros(count), dict[int, Plane]()
    if batch is not None:
        coef, b, planes = _from_batch(batch, labels, groups)
    for place, model in models.items():
        if len(model.support) or batch is not None:
            places = labels.places(labels.pair(place))
            coef[places] = 0
            coef[places[model.support]] = -model.coef
        b[place] = -model.b
        if model.plane is not None:
            planes[place] = -model.plane
    by_class = coef.reshape(k - 1, -1)
    used = np.flatnonzero(by_class.any(axis=0))
    support = labels.order[used]
    return OneAgainstOne(
        kernel=kernel,
        n_features=X.shape[1],
        classes=labels.classes,
        counts=np.bincount(labels.codes[support], minlength=k),
        support=support,
        vectors=None if kernel._takes_gram else X[support],
        coef=by_class.take(used, axis=1),
        b=b,
        balanced=all(model.balanced for model in models.values()) and groups > 0,
        planes=tuple(planes[place] for place in range(count)) if len(planes) == count else (),
    )


@np.errstate(all="ignore")  # the pairs that it did not certify are overwritten
def _from_batch(batch: Batch, labels: Labels, groups: int) -> tuple[Vector, Vector, dict[int, Plane]]:
    """With the first class of each pair as the positive one. A ν-margin is divided by its ρ."""
    intercepts, k = batch.results["intercepts"], len(labels.classes)
    coef, scales = 0.0 - batch.coef, np.ones(len(intercepts))
    offsets = -(intercepts[:, 0] + intercepts[:, 1]) / max(groups, 1)
    if groups == 2:
        scales = (intercepts[:, 1] - intercepts[:, 0]) / 2
        (first, second), by_class = pair_ends(k), np.empty((k - 1, k))
        by_class[second - 1, first] = by_class[first, second] = scales
        coef /= np.repeat(by_class, labels.counts, axis=1).ravel()
    if batch.centre is None:
        return coef, offsets / scales, {}
    normals: Array = frozen(batch.w / -scales[:, None])
    planes = {
        place: Plane(normals[place], batch.centre, offset) for place, offset in enumerate((offsets / scales).tolist())
    }
    return coef, (offsets + batch.w @ batch.centre) / scales, planes
