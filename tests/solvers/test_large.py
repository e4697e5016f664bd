"""Sets of neighbours, growing samples and the model at a limit, mostly in miniature."""

from types import SimpleNamespace

import numpy as np
import pytest

import svmqp
from svmqp import RBF, Laplacian, SoftMargin, deadline, solve
from svmqp.kernels.counting import evaluations
from svmqp.solvers.decomposition import reserve, search, shrinking
from tests.geometry import in_miniature, refereed_with_skipping
from tests.trust.support import UNCERTIFIED_IS_FINE

random = np.random.default_rng(0)
X = random.random((700, 2)) * [40, 6]
TARGET = np.sin(X[:, 0]) * np.cos(X[:, 1]) + 0.2 * random.normal(size=700)
y, LOCAL = TARGET > 0, RBF(2.0)
PROBLEMS = {
    "hinge": lambda: SoftMargin(X, y, C=10, kernel=LOCAL, weights=np.arange(700) % 3),
    "squared": lambda: SoftMargin(X, y, kernel=Laplacian(4.0), loss="squared_hinge", intercept=False),
    "hard": lambda: svmqp.HardMargin(X, y, kernel=RBF(8.0)),
    "nu": lambda: svmqp.NuMargin(X, y, nu=0.4, kernel=LOCAL),
    "one class": lambda: svmqp.OneClass(X, nu=0.2, kernel=LOCAL),
    "regression": lambda: svmqp.EpsilonRegression(X, TARGET, kernel=LOCAL),
    "nu regression": lambda: svmqp.NuRegression(X, TARGET, kernel=LOCAL),
    "quantile": lambda: svmqp.QuantileRegression(X, TARGET, quantile=0.8, kernel=LOCAL),
}
GROWN = "hinge", "squared", "regression", "quantile"


@pytest.fixture
def calls(monkeypatch):
    """The sets of neighbours, and the size of each phase."""
    seen, neighbours, shrunk = SimpleNamespace(neighbours=0, sizes=[]), shrinking.neighbours, search.ShrunkProblem

    def counted(*given):
        seen.neighbours += 1
        return neighbours(*given)

    def sized(dual, members, *more):
        seen.sizes.append(len(members))
        return shrunk(dual, members, *more)

    monkeypatch.setattr(shrinking, "neighbours", counted)
    monkeypatch.setattr(search, "ShrunkProblem", sized)
    return seen


@pytest.mark.parametrize("name", PROBLEMS)
def test_its_own_point_is_certified(name, calls):
    with in_miniature() as skipped:
        solution = solve(PROBLEMS[name](), svmqp.backends.Native(method="decomposition"), polish=False)
    assert solution.status == "optimal" and any(skipped) and calls.neighbours
    assert (calls.sizes[0] < calls.sizes[-1] / 3) == (name in GROWN)
    assert solution.objective == pytest.approx(solve(PROBLEMS[name]()).objective, rel=1e-6)


def test_neighbours_take_fewer_rounds_and_serve_only_a_local_kernel(calls, monkeypatch):
    with in_miniature():
        assert solve(SoftMargin(X, y, kernel=RBF(1e-3)), polish=False).status == "optimal" and not calls.neighbours
        rounds = solve(PROBLEMS["hinge"](), polish=False).run.iterations
        monkeypatch.setattr(shrinking, "NEIGHBOURS_FROM", np.inf)
        assert rounds < solve(PROBLEMS["hinge"](), polish=False).run.iterations / 1.5


@pytest.mark.parametrize("seed", range(1, 7))
def test_the_referee_finds_no_false_claim_where_tiles_are_skipped(seed):
    assert refereed_with_skipping(seed)["solve", "with skipped tiles"]


@pytest.fixture(scope="module")
def noisy():
    rows = np.random.default_rng(0).normal(size=(45_000, 10))
    labels = rows[:, 0] + 0.5 * rows[:, 1] * rows[:, 2] + 0.8 * np.random.default_rng(1).normal(size=45_000) > 0
    return SoftMargin(rows[:40_000], labels[:40_000], kernel=RBF(0.1)), rows[40_000:], labels[40_000:]


@pytest.fixture
def counted_clock(monkeypatch):
    """A billion kernel values take a second, even those that the count leaves out, and nothing else takes any."""
    taken = SimpleNamespace(values=0)
    monkeypatch.setattr(evaluations, "add", lambda count: setattr(taken, "values", taken.values + count))
    for module in (deadline, search, reserve):
        monkeypatch.setattr(module, "time", SimpleNamespace(perf_counter=lambda: taken.values / 1e9))
    return taken


@UNCERTIFIED_IS_FINE
def test_a_time_limit_gives_a_good_model_in_time_and_a_later_solve_goes_on(noisy, counted_clock):
    problem, rows, labels = noisy
    first = solve(problem, time_limit=0.2)
    assert first.status == "time_limit" and 0.12e9 < counted_clock.values < 0.24e9
    assert (first.predict(rows) == labels).mean() > 0.76
    later = solve(problem, time_limit=0.8, start=first)
    assert first.certificate.dual < later.certificate.dual <= later.certificate.primal < first.certificate.primal


@UNCERTIFIED_IS_FINE
def test_a_limit_in_the_middle_of_a_sample_returns_the_better_model(noisy, calls, monkeypatch):
    problem, record = noisy[0], search.Decomposition._record

    def one_round_of_the_second(self, done):
        record(self, done)
        self._out_of_time = len(calls.sizes) == 2

    monkeypatch.setattr(search.Decomposition, "_record", one_round_of_the_second)
    best = solve(problem, time_limit=1e6)
    calls.sizes.clear()
    monkeypatch.setattr(search.Samples, "better", lambda self, last, kept, dtype: last)
    assert best.objective < 0.95 * solve(problem, time_limit=1e6).objective
    monkeypatch.undo()
    further = solve(problem, max_iter=1, start=best)  # or a loop of short solves would never end
    assert further.certificate.dual > (1 + 1e-6) * best.certificate.dual
