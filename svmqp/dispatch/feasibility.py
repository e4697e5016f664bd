"""Looks for proof that constraints cannot all hold, before any solver is asked.

The proof is a ray of Farkas's lemma: multipliers of the hard terms, with the signs that their bounds allow, under which
the functionals cancel and the targets add up to more than 0. A linear program finds which terms it uses, and rational
arithmetic then finds it exactly. Without a proof the problem goes on to the solver, and the certificate judges.
"""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Data, Index, Vector, dense, frozen
from svmqp.dual.presolve import Presolved
from svmqp.engine.rows import equilibrated
from svmqp.errors import InfeasibleError, UnsupportedError
from svmqp.kernels.monomials import plain_monomials
from svmqp.text import listed

MOST_SECONDS = 60.0  # for the linear program
MOST_WORK = 3e8  # bits that pass through the exact elimination: some seconds
Exact = dict[Any, Fraction]


def require_feasible(presolved: Presolved, seconds: float) -> None:
    """Raise `InfeasibleError` if the hard terms are proven to contradict each other."""
    stated, sources = presolved.stated, presolved.stated._sources
    if sources is None or not presolved.has_constraints:
        return
    if not presolved.dual.gram.convex:
        raise UnsupportedError("Constraints need a positive semidefinite kernel, such as RBF.")
    if not stated.excludes_zero.any() or (support := _support(presolved, min(seconds, MOST_SECONDS))) is None:
        return
    terms = np.arange(stated.size)[presolved.used][support]
    ray = _exact_ray(presolved, terms)
    if ray is None:
        return
    multipliers, own = sources.multipliers(ray), frozen(ray[: sources.losses])
    named = [(f"constraints[{k}]", values) for k, values in enumerate(multipliers)] + [
        ("the hard terms of the loss", own)
    ]
    parts = [f"{name} (rows {listed(np.flatnonzero(values).tolist(), 8)})" for name, values in named if values.any()]
    raise InfeasibleError(f"No model can meet {' and '.join(parts)} together. Loosen or drop one.", multipliers, own)


def _support(presolved: Presolved, seconds: float) -> Index | None:
    """The presolved terms of a vertex of the rays, if the best one seems to contradict."""
    from scipy.optimize import linprog

    dual = presolved.dual
    rising, falling = (dual.hard[np.isinf(ends[dual.hard])] for ends in (dual.high, dual.low))
    terms, signs = np.append(rising, falling), np.repeat([1.0, -1.0], [len(rising), len(falling)])
    features = sparse.csr_array(_features(presolved, dual.rows[terms]))
    U = equilibrated(sparse.hstack([features, sparse.csr_array(dual.equalities()[:, terms].T)], format="csr"))
    gains = signs / np.maximum(np.ravel(dense(abs(U).max(axis=1))), 2.0**-40)
    costs = gains * dual.linear[terms]
    A = sparse.vstack([(sparse.diags_array(gains) @ U).T.tocsr()[np.unique(U.indices)], np.ones((1, len(terms)))])
    totals = np.append(np.zeros(A.shape[0] - 1), 1.0)
    # The size of the targets that w = 0 misses is the unit, since a far bound would hide them.
    costs = np.clip(costs / (-costs.min() if costs.min() < 0 else np.abs(costs).max() or 1.0), -1, 1e12)
    settings = {"time_limit": seconds, "dual_feasibility_tolerance": 1e-10, "primal_feasibility_tolerance": 1e-10}
    found = linprog(costs, A_eq=A, b_eq=totals, method="highs-ds", options=settings)
    return np.unique(terms[found.x > 0]) if found.status == 0 and found.fun < 1e-9 else None


def _features(presolved: Presolved, rows: Index) -> Data:
    """Without explicit features, each distinct point is one. What cancels in those cancels under any kernel."""
    workspace: Any = presolved.workspace
    if workspace.is_explicit:
        return presolved.dual.gram.features.Z[rows]
    points = sparse.eye_array(workspace.rows.shape[0], format="csr")
    if presolved.stated._functionals is None:
        return points[rows]
    return sparse.vstack([points, workspace._on_distinct @ points], format="csr")[rows]


def _exact_ray(presolved: Presolved, terms: Index) -> Vector | None:
    """The a of every stated term, rounded, with the largest of size 1."""
    stated, sources = presolved.stated, presolved.stated._sources
    for ray in _dependencies({int(term): _exact_functional(presolved, int(term)) for term in terms}):
        total = sum(a * Fraction(sources.targets[term]) for term, a in ray.items())
        ray = {term: a if total > 0 else -a for term, a in ray.items()}
        ends = [
            stated.high[term] if (a > 0) == (sources.gains[term] > 0) else stated.low[term] for term, a in ray.items()
        ]
        if total and np.isinf(ends).all():
            found, largest = np.zeros(stated.size), max(map(abs, ray.values()))
            found[list(ray)] = [float(a / largest) for a in ray.values()]
            return found
    return None


def _exact_functional(presolved: Presolved, term: int) -> Exact:
    """As it was stated, with "b" for the intercept."""
    stated, count = presolved.stated, presolved.workspace.X.shape[0]
    row, functionals = int(stated.rows[term]), stated._functionals
    if row < count:
        weights = {row: Fraction(stated._sources.gains[term])}
    elif row < count + functionals.combinations.shape[0]:
        weights = _exact_row(functionals.combinations, row - count)
    else:
        return _exact_row(functionals.forms, row - count - functionals.combinations.shape[0])
    functional: Exact = {}
    for point, weight in weights.items():
        _add(
            functional,
            weight,
            _exact_features(presolved, point) | ({"b": Fraction(1)} if stated.group[term] >= 0 else {}),
        )
    return functional


def _exact_features(presolved: Presolved, point: int) -> Exact:
    """Up to a factor for each feature."""
    workspace, kernel = presolved.workspace, presolved.workspace.kernel
    if not workspace.is_explicit:
        return {int(workspace.index[point]): Fraction(1)}
    if kernel._is_linear:
        return _exact_row(sparse.csr_array(workspace.X[[point]]), 0)
    values = [*map(Fraction, dense(workspace.X[[point]])[0]), *[Fraction(1)] * (kernel._formula.coef0 > 0)]
    return dict(enumerate(plain_monomials(np.array([values], dtype=object), kernel._formula.degree)[0]))


def _exact_row(M: Data, row: int) -> Exact:
    part = slice(M.indptr[row], M.indptr[row + 1])
    return {int(column): Fraction(value) for column, value in zip(M.indices[part], M.data[part], strict=True)}


def _add(vector: Exact, factor: Fraction, other: Exact) -> None:
    for key, value in other.items():
        if total := vector.get(key, 0) + factor * value:
            vector[key] = total
        else:
            vector.pop(key, None)


def _dependencies(vectors: dict[int, Exact]) -> Iterator[Exact]:
    """Combinations of them that are 0, by Gaussian elimination with the sparsest first, until the work is spent."""
    basis: dict[Any, tuple[Exact, Exact]] = {}  # by pivot: a reduced vector, and the combination that it is
    work = 0.0
    for name, vector in sorted(vectors.items(), key=lambda item: len(item[1])):
        combination = {name: Fraction(1)}
        for pivot, (reduced, its_combination) in basis.items():
            if pivot in vector:
                factor = -vector[pivot] / reduced[pivot]
                work += (len(reduced) + len(its_combination)) * (100 + factor.numerator.bit_length())
                if work > MOST_WORK:
                    return
                _add(vector, factor, reduced)
                _add(combination, factor, its_combination)
        if vector:
            basis[next(iter(vector))] = vector, combination
        else:
            yield combination
