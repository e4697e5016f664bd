"""Terms in rational arithmetic, as they were stated, and the exact dependencies among them."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Data, dense
from svmqp.deadline import check_time
from svmqp.dual.presolve import Presolved
from svmqp.kernels.monomials import plain_monomials

MOST_WORK = 3e8  # bits that pass through the elimination: some seconds
Exact = dict[Any, Fraction]


def exact_target(presolved: Presolved, term: int) -> Fraction:
    stated = presolved.stated
    if stated._sources is not None:
        return Fraction(stated._sources.targets[term])
    return Fraction(np.broadcast_to(stated.targets, stated.size)[term]) - Fraction(stated.linear[term])


def exact_functional(presolved: Presolved, term: int) -> Exact:
    """Of a stated term, before it was divided by its gain. An intercept has the key ("b", group)."""
    check_time()
    stated, count = presolved.stated, presolved.workspace.X.shape[0]
    row, functionals = int(stated.rows[term]), stated._functionals
    if row < count:
        weights = {row: Fraction(1 if stated._sources is None else stated._sources.gains[term])}
    elif row < count + functionals.combinations.shape[0]:
        weights = _exact_row(functionals.combinations, row - count)
    else:
        return _exact_row(functionals.forms, row - count - functionals.combinations.shape[0])
    functional: Exact = {}
    intercept = {("b", int(stated.group[term])): Fraction(1)} if stated.group[term] >= 0 else {}
    for point, weight in weights.items():
        _add(functional, weight, _exact_features(presolved, point) | intercept)
    return functional


def dependencies(vectors: dict[int, Exact]) -> Iterator[tuple[int, Exact]]:
    """Each vector that sparser ones span, with a combination that is 0, until the work is spent."""
    basis: dict[Any, tuple[Exact, Exact]] = {}  # by pivot: a reduced vector, and the combination that it is
    work = 0.0
    for name, vector in sorted(vectors.items(), key=lambda item: len(item[1])):
        vector, combination = {key: value for key, value in vector.items() if value}, {name: Fraction(1)}
        for pivot, (reduced, its_combination) in basis.items():
            if pivot in vector:
                factor = -vector[pivot] / reduced[pivot]
                work += (len(reduced) + len(its_combination)) * (100 + factor.numerator.bit_length())
                if work > MOST_WORK:
                    return
                check_time()
                _add(vector, factor, reduced)
                _add(combination, factor, its_combination)
        if vector:
            basis[next(iter(vector))] = vector, combination
        else:
            yield name, combination


def _exact_features(presolved: Presolved, point: int) -> Exact:
    """Up to a factor for each feature. Without explicit ones each distinct point is one, as fits every kernel."""
    workspace, kernel = presolved.workspace, presolved.workspace.kernel
    if not workspace.is_explicit:
        return {int(workspace.index[point]): Fraction(1)}
    if kernel.traits.is_linear:
        row = workspace.X[[point]]
        return _exact_row(row if sparse.issparse(row) else sparse.csr_array(row), 0)
    values = [*map(Fraction, dense(workspace.X[[point]])[0]), *[Fraction(1)] * (kernel.traits.formula.coef0 > 0)]
    return dict(enumerate(plain_monomials(np.array([values], dtype=object), kernel.traits.formula.degree)[0]))


def _exact_row(M: Data, row: int) -> Exact:
    part = slice(M.indptr[row], M.indptr[row + 1])
    return {int(column): Fraction(value) for column, value in zip(M.indices[part], M.data[part], strict=True)}


def _add(vector: Exact, factor: Fraction, other: Exact) -> None:
    for key, value in other.items():
        if total := vector.get(key, 0) + factor * value:
            vector[key] = total
        else:
            vector.pop(key, None)
