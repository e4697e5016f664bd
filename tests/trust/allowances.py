"""Fixed points of small problems that reach every allowance of the Python side, and the sizes of those allowances.

After changing an allowance on purpose, with its derivation, record them again: python -m tests.trust.allowances
"""

import json
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint

import svmqp
from svmqp import RBF, Laplacian, Linear, Polynomial, SoftMargin
from svmqp.deadline import NEVER
from svmqp.dual.problem import DualPoint
from svmqp.postprocess.bounds import SuppliedModel, compute_bounds
from svmqp.postprocess.weights import Extended, of_coefficients, of_rows
from svmqp.problems.base import presolve

RECORD = Path(__file__).with_suffix(".json")
X = np.sin(np.arange(1.0, 25) ** 2).reshape(8, 3).round(3)
Y, TWICE = np.arange(8) % 2, X[[0, 1, 2, 3, 0, 1, 0, 7]]
DIFFERENCES = svmqp.Loss(np.ones(7), low=-1, high=1, of=np.diff(np.eye(8), axis=0) * 0.3)
PLAIN = svmqp.Loss(X[:, 0], low=-1, high=2)
WIDE = np.sin(np.arange(1.0, 1 + 900 * 96) ** 2).reshape(900, 96)
FLAT, MONOMIALS = RBF(1e-7), Polynomial(2, 0.7, 1.0)
CASES = {
    "linear": lambda: SoftMargin(X + 3, Y),
    "monomials": lambda: SoftMargin(X + 3, Y, kernel=MONOMIALS),
    "power": lambda: SoftMargin(np.tile(X, 9), Y, kernel=Polynomial(3, 0.1, 1.0)),
    "rbf": lambda: SoftMargin(X + 3, Y, kernel=RBF(0.5)),
    "flat": lambda: SoftMargin(X + 3, Y, kernel=FLAT),
    "sum": lambda: SoftMargin(X + 3, Y, kernel=RBF(0.5) + 2 * Linear() * Laplacian(1.0)),
    "matrix": lambda: SoftMargin(RBF(0.5)(X, X), Y, kernel=svmqp.Precomputed()),
    "sparse": lambda: SoftMargin(sparse.csr_array(X * (X > 0)), Y, kernel=RBF(0.5)),
    "wide": lambda: SoftMargin(WIDE, np.arange(900) % 2, kernel=RBF(0.01)),
    "repeats, linear": lambda: SoftMargin(TWICE, Y),
    "repeats, rbf": lambda: SoftMargin(TWICE, Y, kernel=RBF(0.5)),
    "nu, linear": lambda: svmqp.NuMargin(X, Y),
    "nu, flat": lambda: svmqp.NuMargin(X, Y, kernel=FLAT),
    "tiny C, linear": lambda: SoftMargin(X, Y, C=1e-300),
    "tiny C, rbf": lambda: SoftMargin(X, Y, C=1e-300, kernel=RBF(0.5)),
    "tiny rows, linear": lambda: SoftMargin(1e-300 * X, Y, C=10),
    "tiny rows, flat": lambda: SoftMargin(1e-170 * X, Y, kernel=RBF(1.0)),
    "tiny rows, power": lambda: SoftMargin(1e-170 * np.tile(X, 9), Y, kernel=Polynomial(3)),
    "regression": lambda: svmqp.EpsilonRegression(X, 1e6 + X[:, 0]),
    "combinations, linear": lambda: svmqp.RegularizedRisk(X, DIFFERENCES),
    "combinations, rbf": lambda: svmqp.RegularizedRisk(X, DIFFERENCES, kernel=RBF(0.5)),
    "terms on one row": lambda: svmqp.RegularizedRisk(X, [DIFFERENCES, PLAIN, PLAIN], kernel=RBF(0.5)),
    "forms": lambda: SoftMargin(X, Y, constraints=LinearConstraint([[1, 2, 3]], -9, 9)),
}
FIELDS = "error", "spacing", "square_error", "square_spacing", "shift_error", "distance"


def sizes(case):
    make = CASES[case]
    presolved = presolve(make())
    dual = presolved.dual
    low, high = (np.nan_to_num(ends, posinf=0.01, neginf=-0.01) for ends in (dual.low, dual.high))
    coef = dual.make_feasible(low + (high - low) * (np.arange(1, dual.size + 1) * 0.618 % 1))
    stored, true = of_coefficients(presolved, coef, None)
    vectors = {"stored": stored, "true": true, "scaled": stored.times(3.0)}
    vectors["literal"] = of_coefficients(presolved, 0.5 * coef + 0.1 * high, None, literal=True)[1]
    if dual.size < 100 and not (presolved.has_functionals and presolved.workspace.is_explicit):
        vectors["extended"] = of_coefficients(presolved, coef, Extended(np.arange(dual.size), NEVER))[1]
    if not presolved.workspace.is_explicit and not presolve(make(), centred=False).centred:
        whole = presolve(make(), centred=False)
        vectors["by rows"] = of_rows(whole, whole.by_row(coef), coef, None)
    found = {f"{name} {field}": np.sum(getattr(vector, field)) for name, vector in vectors.items() for field in FIELDS}
    given = SuppliedModel(0.3 if dual.groups else None, coef, 3.0 if dual.groups > 1 else None)
    for name, model in {"own": None, "given": given}.items():
        found[f"{name} residuals"] = compute_bounds(presolved, DualPoint(coef), model).primal.error.sum()
    found["given offset"] = compute_bounds(presolved, DualPoint(coef), given).primal._offset_error()
    return {name: float(f"{size:.6g}") for name, size in found.items() if size}


if __name__ == "__main__":
    RECORD.write_text("{\n" + ",\n".join(f" {json.dumps(case)}: {json.dumps(sizes(case))}" for case in CASES) + "\n}\n")
