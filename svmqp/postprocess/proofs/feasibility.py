"""Looks for proof that constraints cannot all hold, before any solver is asked.

The proof is a ray of Farkas's lemma: multipliers of the hard terms, with the signs that their bounds allow, under which
the functionals cancel and the targets add up to more than 0. A linear program finds which terms it uses, and rational
arithmetic then finds it exactly. Without a proof the problem goes on to the solver, and the certificate judges.
"""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Data, Index, Vector, dense, frozen
from svmqp.deadline import Deadline
from svmqp.dual.exact import dependencies, exact_functional, exact_target
from svmqp.dual.presolve import Presolved
from svmqp.errors import InfeasibleError, UnsupportedError
from svmqp.gram.rows import equilibrated
from svmqp.resources import awaited
from svmqp.text import listed

ROUNDING = 1e-13  # of the bounds that add up to a contradiction
MOST_SECONDS = 60.0  # for the linear program


def require_feasible(presolved: Presolved, deadline: Deadline) -> None:
    """Raise `InfeasibleError` if the hard terms are proven to contradict each other."""
    stated, sources = presolved.stated, presolved.sources
    if sources is None or not presolved.has_constraints:
        return
    if not presolved.dual.gram.convex:
        raise UnsupportedError("Constraints need a positive semidefinite kernel, such as RBF.")
    ray = None
    if stated.excludes_zero.any():
        with suppress(TimeoutError), (own := deadline.share(2)).enforced():
            if (support := _support(presolved, own)) is not None:
                ray = _exact_ray(presolved, presolved.numbers[support])
    if ray is None:
        return
    multipliers, own = sources.multipliers(ray), frozen(ray[: sources.losses])
    named = [(f"constraints[{k}]", values) for k, values in enumerate(multipliers)]
    named.append(("the hard terms of the loss", own))
    parts = [f"{name} (rows {listed(np.flatnonzero(values).tolist(), 8)})" for name, values in named if values.any()]
    remedy = "Loosen or drop one."
    if ray @ sources.targets <= ROUNDING * np.abs(ray) @ np.abs(sources.targets):
        remedy = "They conflict only because their numbers were rounded, so loosen one by a relative 1e-9."
    raise InfeasibleError(f"No model can meet {' and '.join(parts)} together. {remedy}", multipliers, own)


def _support(presolved: Presolved, deadline: Deadline) -> Index | None:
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
    seconds = min(deadline.left(), MOST_SECONDS)
    settings = {"time_limit": seconds, "dual_feasibility_tolerance": 1e-10, "primal_feasibility_tolerance": 1e-10}
    search = partial(linprog, costs, A_eq=A, b_eq=totals, method="highs-ds", options=settings)
    found = awaited(search, deadline, is_endless=True)
    return np.unique(terms[found.x > 0]) if found.status == 0 and found.fun < 1e-9 else None


def _features(presolved: Presolved, rows: Index) -> Data:
    """Without explicit features, each distinct point is one. What cancels in those cancels under any kernel."""
    workspace: Any = presolved.workspace
    if workspace.is_explicit:
        return presolved.dual.gram.features.Z[rows]
    points = sparse.eye_array(workspace.rows.shape[0], format="csr")
    if not presolved.has_functionals:
        return points[rows]
    return sparse.vstack([points, workspace.on_distinct @ points], format="csr")[rows]


def _exact_ray(presolved: Presolved, terms: Index) -> Vector | None:
    """The a of every stated term, rounded, with the largest of size 1."""
    stated, sources = presolved.stated, presolved.sources
    assert sources is not None
    for _, ray in dependencies({int(term): exact_functional(presolved, int(term)) for term in terms}):
        total = sum(a * exact_target(presolved, term) for term, a in ray.items())
        ray = {term: a if total > 0 else -a for term, a in ray.items()}
        ends = [
            stated.high[term] if (a > 0) == (sources.gains[term] > 0) else stated.low[term] for term, a in ray.items()
        ]
        if total and np.isinf(ends).all():
            found, largest = np.zeros(stated.size), max(map(abs, ray.values()))
            found[list(ray)] = [float(a / largest) for a in ray.values()]
            return found
    return None
