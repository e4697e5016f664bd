"""Models from the record of answers."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from svmqp.arrays import Array, Data, Index, Vector, frozen, stacked
from svmqp.dual.statement import Description
from svmqp.kernels import Kernel
from svmqp.results.answers import Answers, Stated
from svmqp.results.models.all_in_one import AllInOne
from svmqp.results.models.model import Model, Plane
from svmqp.results.models.multiclass import OneAgainstOne, pair_ends
from svmqp.results.solved import Solved


def model_of(answers: Answers, take: Callable[[Index], Data]) -> Any:
    """Of one dual. `take` gives the points with some numbers."""
    assert isinstance(answers.stated, Stated)
    if answers.stated.dual._classes is not None:
        return _all_in_one(answers, answers.stated.description, take)
    about, record = answers.stated.description, answers.numbers[0]
    scale, support = float(record["scale"]), np.flatnonzero(answers.in_model)
    vectors, coef = about.kernel.traits.vectors(take, support), answers.dual_coef[support] / scale
    if answers.rest is not None:  # no training row's, so it is one more support vector
        support, coef = np.append(support, len(answers.dual_coef)), np.append(coef, 1.0)
        vectors = stacked([vectors, answers.rest[None]])
    return Model(
        kernel=about.kernel,
        n_features=about.shape[1],
        support=support,
        vectors=vectors,
        coef=coef,
        b=float(record["b"]) / scale,
        classes=about.classes,
        balanced=answers.centred and answers.rest is None,
        plane=None if answers.w is None else planes_of(answers, about.shape[1], 1.0)[0],
        feature_names=about.feature_names,
        kind=about.kind,
        settings=about.settings,
        diagonal=answers.stated.meaning.diagonal,
    )


def _all_in_one(answers: Answers, about: Description, take: Callable[[Index], Data]) -> AllInOne:
    assert about.classes is not None
    coef = answers.dual_coef.reshape(-1, len(about.classes))
    support = np.flatnonzero(coef.any(axis=1))
    normals = None if answers.w is None else answers.w.reshape(len(about.classes), -1)
    if normals is not None and answers.columns is not None:
        normals = _widened(normals, answers.columns, about.shape[1])
    return AllInOne(
        kernel=about.kernel,
        n_features=about.shape[1],
        classes=about.classes,
        support=support,
        vectors=about.kernel.traits.vectors(take, support),
        coef=coef[support].T.copy(),
        normals=None if normals is None else frozen(normals),
        feature_names=about.feature_names,
        kind=about.kind,
        settings=about.settings,
    )


def one_against_one(
    solved: Solved, coef: Vector, X: Data, kernel: Kernel, classes: Array, order: Index, codes: Index
) -> OneAgainstOne:
    """`coef` is in LIBSVM's layout on the rows in `order`. The first class of each pair becomes positive."""
    by_class = coef.reshape(len(classes) - 1, -1)
    used, planes = np.flatnonzero(by_class.any(axis=0)), np.full(solved.size, None)
    if kernel.traits.is_linear:
        planes[:] = Plane(zeros := np.broadcast_to(0.0, X.shape[1]), zeros, 0.0)
    for numbers, answers in solved.parts:
        planes[numbers] = None if answers.w is None else planes_of(answers, X.shape[1], -1.0)
    model = OneAgainstOne(
        kernel=kernel,
        n_features=X.shape[1],
        classes=classes,
        counts=np.bincount(codes[order[used]], minlength=len(classes)),
        support=order[used],
        vectors=kernel.traits.vectors(X.__getitem__, order[used]),
        coef=0.0 - by_class.take(used, axis=1),
        b=-solved.numbers["b"] / solved.numbers["scale"],
        balanced=all(answers.centred for _, answers in solved.parts),
        planes=tuple(planes) if planes.all() else (),
    )
    rests = {int(numbers[0]): answers.rest for numbers, answers in solved.parts if answers.rest is not None}
    return _with_rests(model, rests, X.shape[0]) if rests else model


def _with_rests(model: OneAgainstOne, rests: dict[int, Vector], n: int) -> OneAgainstOne:
    """The part of a pair's w that is no training row's is one more support vector of its first class."""
    count, pairs = len(model.classes), np.array(list(rests))
    first, second = (ends[pairs] for ends in pair_ends(count))
    owners = np.append(np.repeat(np.arange(count), model.counts), first)
    order, coef = np.argsort(owners, kind="stable"), 0.0 - (np.arange(1, count)[:, None] == second)
    return replace(
        model,
        counts=np.bincount(owners, minlength=count),
        support=np.append(model.support, n + pairs)[order],
        vectors=stacked([model.vectors, *(rest[None] for rest in rests.values())])[order],
        coef=np.hstack([model.coef, coef])[:, order],
        balanced=False,
    )


def normals_of(solved: Solved, n_features: int) -> Array:
    """The w of each problem, for a linear kernel. It is 0 for one that was not solved."""
    w = np.zeros((solved.size, n_features))
    for numbers, answers in solved.parts:
        rows = numbers if answers.columns is None else np.ix_(numbers, answers.columns)
        w[rows] = answers.w / answers.numbers["scale"][:, None]
    return w


def planes_of(answers: Answers, n_features: int, sign: float) -> list[Plane]:
    """For explicit features, that of each dual times the sign."""
    assert answers.w is not None and answers.centre is not None
    scales = sign * answers.numbers["scale"]
    normals, centre = answers.w / scales[:, None], answers.centre
    if answers.columns is not None:
        normals = _widened(normals, answers.columns, n_features)
        centre = _widened(centre, answers.columns, n_features) if centre.any() else np.broadcast_to(0.0, n_features)
    offsets = (answers.numbers["offset"] / scales).tolist()
    return [Plane(w, centre, offset) for w, offset in zip(frozen(normals), offsets, strict=True)]


def _widened(values: Array, columns: Index, width: int) -> Vector:
    out = np.zeros((*values.shape[:-1], width))
    out[..., columns] = values
    return out
