"""Any mixture of terms against its primal, written by hand in cvxpy with each loss in its usual form."""

import cvxpy as cp
import numpy as np
import pytest

import svmqp
from svmqp import RBF, Dual, DualProblem, Linear, Precomputed, Primal, Problem, certify, solve
from svmqp.dispatch import solve_quietly
from svmqp.dual.intercepts import optimal_intercepts
from svmqp.problems.base import presolve
from tests.mixtures import losses

# For the price C: low, high and ridge, and the loss of the residual r. None stands for the constraint r ≥ 0.
LOSSES = {
    "hinge": (lambda C: (0, C, 0), lambda r, C: C * cp.pos(-r)),
    "mirrored hinge": (lambda C: (-C, 0, 0), lambda r, C: C * cp.pos(r)),
    "squared hinge": (lambda C: (0, np.inf, 1 / C), lambda r, C: C * cp.square(cp.pos(-r)) / 2),
    "quantile": (lambda C: (-0.2 * C, 0.8 * C, 0), lambda r, C: C * cp.maximum(0.2 * r, -0.8 * r)),
    "squares": (lambda C: (-np.inf, np.inf, 1 / C), lambda r, C: C * cp.square(r) / 2),
    "huber": (lambda C: (-C / 2, C / 2, 1 / C), lambda r, C: C * cp.huber(r, 0.5) / 2),
    "hard": (lambda C: (0, np.inf, 0), None),
}
SOFT = list(LOSSES)[:-1]


class Terms(Problem):
    def __init__(self, X, kernel, stated):
        super().__init__(X, kernel, stated=stated)

    def dual(self):
        return self.stated


def mixture(seed, names, kernel, n, groups):
    """A problem and its optimum. Rows repeat, and have any number of terms; hard terms are margins that b can meet."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, 3))[random.integers(n, size=n)] + random.choice([0, 5])
    rows, kinds = random.integers(n, size=n), np.resize(names, n)
    group = random.choice(groups, n)
    group[kinds == "hard"], count = 0, max(groups) + 1
    linear = np.where(kinds == "hard", -random.uniform(0.5, 2, n), random.normal(size=n) - X[rows, 0] + X[:, 0].mean())
    C = random.uniform(0.5, 2, n)
    low, high, ridge = np.transpose([LOSSES[kind][0](price) for kind, price in zip(kinds, C, strict=True)])
    totals = random.choice([0, 0.05], count) * (seed % 2)

    values, vectors = np.linalg.eigh(K := (RBF(0.3) if isinstance(kernel, Precomputed) else kernel)(X, X))
    features = vectors[:, values > 1e-11] * np.sqrt(values[values > 1e-11])
    w, b = cp.Variable(features.shape[1]), cp.Variable(count + 1)
    residual, objective = features[rows] @ w + b[group] + linear, cp.sum_squares(w) / 2 + np.append(totals, 0) @ b
    constraints = [b[-1] == 0]
    for name in names:
        if name == "hard":
            constraints.append(residual[kinds == name] >= 0)
        else:
            objective += C[kinds == name] @ LOSSES[name][1](residual[kinds == name], 1)
    optimum = cp.Problem(cp.Minimize(objective), constraints).solve(cp.CLARABEL, tol_gap_rel=1e-10, tol_gap_abs=1e-10)
    stated = DualProblem(rows, linear, low, high, ridge, group, totals)
    return Terms(K if isinstance(kernel, Precomputed) else X, kernel, stated), optimum


def assert_reaches(solution, optimum):
    bounds, slop = solution.certificate, 1e-7 * abs(optimum)  # of cvxpy's answer
    assert solution.status == "optimal" and bounds.dual - slop <= optimum <= bounds.primal + slop


GROUPS = [[0], [-1], [0, -1], [0, 1], [0, 1, 2, -1]]
ROUTES = [("native", Dual), ("cvxopt", Dual), ("cvxopt", Primal), ("cvxpy", Dual), ("cvxpy", Primal), ("scipy", Dual)]


@pytest.mark.parametrize("groups", GROUPS, ids=str)
@pytest.mark.parametrize("names", [["quantile"], ["squares"], ["huber"], SOFT[:2], SOFT, list(LOSSES)], ids=" ".join)
@pytest.mark.parametrize("kernel", [Linear(), RBF(0.3)], ids=repr)
@pytest.mark.parametrize("n", [40, 150])  # the active-set method alone; SMO and the linear solver
def test_our_solvers_reach_the_optimum_unpolished(n, kernel, names, groups):
    groups = [*groups, 0] if "hard" in names else groups
    problem, optimum = mixture(len(names) + len(groups), names, kernel, n, groups)
    assert_reaches(solve(problem, polish=False), optimum)
    solution = solve(problem)
    assert_reaches(solution, optimum)
    assert max(solution.certificate.kkt.values()) < 1e-8 and solution.certificate.gap < 1e-9


@pytest.mark.parametrize(("backend", "form"), [*ROUTES[1:], ("working-set:cvxopt", Dual)])
@pytest.mark.parametrize("names", [["quantile"], ["huber"], SOFT], ids=" ".join)
@pytest.mark.parametrize("kernel", [Linear(), RBF(0.3)], ids=repr)
def test_the_quadratic_programs_have_the_same_optimum(kernel, names, backend, form):
    problem, optimum = mixture(1, names, kernel, 36, [0, 1, -1])
    assert_reaches(solve(form(problem), backend, polish=False), optimum)


@pytest.mark.parametrize("kernel", [Linear(), RBF(0.3), Precomputed()], ids=repr)
@pytest.mark.parametrize("seed", range(8))
def test_the_bounds_hold_the_optimum_at_any_point(seed, kernel):
    class Guess:
        name = "guess"

        def rejects(self, qp):
            return None

        def solve(self, qp, control):
            near = svmqp.backends.Native().solve(qp, control).x
            return svmqp.qp.QPResult(near + 10.0**-seed * np.random.default_rng(0).normal(size=len(near)))

    # On a matrix that may be indefinite by rounding, a hard term can make the dual unbounded.
    names = list(LOSSES) if seed % 2 and kernel != Precomputed() else SOFT
    problem, optimum = mixture(seed, names, kernel, 40, [0, *GROUPS[seed % 5]])
    bounds = solve_quietly(problem, Guess(), polish=False).certificate
    assert -np.inf < bounds.dual <= optimum + 1e-7 * abs(optimum) and optimum - 1e-7 * abs(optimum) <= bounds.primal
    assert_reaches(solve(problem), optimum)


@pytest.mark.parametrize("groups", GROUPS, ids=str)
def test_certify_takes_w_and_b(groups):
    problem, _ = mixture(2, SOFT, Linear(), 40, groups)
    solution = solve(problem)
    assert certify(problem, w=solution.w, b=solution.b).status == "optimal"
    with pytest.warns(svmqp.NotCertifiedWarning):
        certify(problem, w=1.1 * solution.w, b=solution.b)
    with pytest.raises(svmqp.InvalidProblemError, match="give w"):
        certify(problem, dual_coef=solution.dual_coef)


def test_the_intercept_of_a_huber_loss():
    targets = np.array([0, 0.1, 0.2, 100])
    dual = DualProblem(np.arange(4), -targets, -1, 1, 1, totals=[0])
    np.testing.assert_allclose(optimal_intercepts(dual, -targets), [[1.3 / 3, 1.3 / 3]])


@pytest.mark.parametrize("seed", range(60))
def test_the_best_intercepts_are_exactly_the_minimisers(seed):
    random = np.random.default_rng(seed)
    kinds = ["hinge", "mirrored hinge", *random.choice(list(LOSSES), random.integers(5))]
    dual = DualProblem(np.arange(len(kinds)), 0, *np.transpose([LOSSES[kind][0](1.0) for kind in kinds]), totals=[0])
    values, grid = random.integers(-3, 4, len(kinds)).astype(float), np.linspace(-8, 8, 129)
    ((first, last),) = optimal_intercepts(dual, values)
    sums, best = np.array([losses(dual, values + b).sum() for b in grid]), losses(dual, values + first).sum()
    assert best == pytest.approx(losses(dual, values + last).sum(), abs=1e-12)
    np.testing.assert_array_equal(sums <= best + 1e-12, (first - 1e-9 <= grid) & (grid <= last + 1e-9))


def test_the_terms_of_the_gap_add_up_to_primal_less_dual():
    problem, _ = mixture(1, SOFT, RBF(0.3), 40, [0, -1])
    dual, random = presolve(problem).dual, np.random.default_rng(0)
    coef = dual.make_feasible(random.normal(size=40))
    scores = dual.gram.matvec(dual.by_row(coef))[dual.rows]
    residual = scores + dual.linear + dual.by_variable(np.array([0.3]))
    primal = coef @ scores / 2 + 0.3 * dual.totals[0] + losses(dual, residual).sum()
    lower = -coef @ (scores + dual.ridge * coef) / 2 - coef @ dual.linear
    assert dual.duality_gap(coef, residual) == pytest.approx(primal - lower)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"rows": [0, 2]}, r"rows\[1\] is 2, outside \[0, 1\]"),
        ({"rows": [0.0, 1.0]}, "of int"),
        ({"rows": np.eye(2, dtype=int)}, "1-D"),
        ({"totals": [[0]]}, "1-D"),
        ({"linear": [1, 2, 3]}, "linear has the shape"),
        ({"linear": [0, np.nan]}, r"linear\[1\] is nan"),
        ({"targets": np.inf}, "targets"),
        ({"low": 1.5}, r"low\[0\] is above"),
        ({"high": np.nan}, r"high\[0\] is nan"),
        ({"ridge": -1}, "ridge"),
        ({"ridge": np.inf}, "ridge"),
        ({"group": [0, 1]}, r"group\[1\] is 1"),
        ({"totals": [3]}, "no minimum"),
        ({"totals": [0, 0]}, "each of its groups"),
        ({"high": 0, "totals": []}, "bounds differ"),
        ({"gram": np.eye(2)}, "without a gram"),
    ],
)
def test_a_dual_that_is_not_one_is_refused(changes, cause):
    stated = DualProblem(**{"rows": [0, 1], "linear": -1, "low": 0, "high": 1, "totals": [1]} | changes)
    with pytest.raises(svmqp.InvalidProblemError, match=cause):
        solve(Terms(np.eye(2), Linear(), stated))


@pytest.mark.parametrize("side", [1, -1])
def test_a_constraint_on_one_side_leaves_the_loss_on_the_other(side):
    """min ½w² + r with r = w + 3 ≥ 0, and its mirror image."""
    low, high = sorted([-side, side * np.inf])
    solution = solve(Terms([[1.0]], Linear(), DualProblem([0], 3 * side, low, high)))
    assert solution.objective == pytest.approx(2.5) and solution.slack == pytest.approx([2])
    assert solution.status == "optimal" and max(solution.certificate.kkt.values()) < 1e-12


@pytest.mark.parametrize(
    ("stated", "advice"),
    [
        (DualProblem([0, 1, 1], [0.1, -0.7, 0.3], -np.inf, np.inf), "meet the hard terms"),
        (DualProblem([0, 1, 2], -1, 0, 1, totals=[0]), "c is y·α"),
    ],
)
def test_the_advice_on_a_problem_of_ones_own_names_its_cause(stated, advice):
    with pytest.warns(svmqp.NotCertifiedWarning, match=advice):
        solve(Terms([[0], [1], [2]], RBF(1), stated))
