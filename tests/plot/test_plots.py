import numpy as np
import pandas as pd
import pytest
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure

from svmqp import (
    RBF,
    EpsilonRegression,
    InvalidProblemError,
    OneClass,
    Precomputed,
    SoftMargin,
    plot,
    solve,
    solve_path,
)
from svmqp.estimators import SVC, LinearSVC
from tests.testing.own_problems import Ball, Quantile

RNG = np.random.default_rng(0)
Y = np.array(["a", "b"] * 20)
X = RNG.normal(size=(40, 2)) + 1.5 * (Y == "b")[:, None]
TARGETS = np.sin(X[:, 0]) + RNG.normal(0, 0.3, 40)


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture(scope="module")
def soft():
    return solve(SoftMargin(pd.DataFrame(X, columns=["$a$", "b"]), Y))


def marked(ax, name):
    """The points drawn for one class of α, sorted."""
    points = np.concatenate([line.get_xydata() for line in ax.lines if line.get_gid() == name])
    return points[points[:, 0].argsort()]


def test_the_boundary_and_margins_lie_where_f_is_0_and_1(soft, ax):
    assert plot.boundary(soft, X, Y, ax=ax) is ax
    contours = [lines for lines in ax.collections if isinstance(lines, ContourSet) and not lines.filled]
    drawn = {level: path for lines in contours for level, path in zip(lines.levels, lines.get_paths(), strict=True)}
    assert sorted(drawn) == [-1, 0, 1]
    for level, path in drawn.items():
        assert soft.decision_function(path.vertices) == pytest.approx(level, abs=1e-9)
    assert ax.get_xlabel() == r"\$a\$"


def test_each_class_of_alpha_has_its_rows_and_its_own_marker(soft, ax):
    plot.boundary(soft, X, Y, ax=ax)
    for name in ("zero", "free", "bound"):
        assert marked(ax, name).tolist() == sorted(X[getattr(soft.partition, name)].tolist())
    styles = {(line.get_gid(), line.get_marker()) for line in ax.lines}
    assert len(styles) == len({marker for _, marker in styles}) == 3


def test_multipliers_show_the_kkt_conditions(soft, ax):
    plot.multipliers(soft, Y, ax=ax)
    zero, free, bound = (marked(ax, name) for name in ("zero", "free", "bound"))
    assert (zero[:, 0] > 1).all() and (zero[:, 1] == 0).all()
    assert free[:, 0] == pytest.approx(1)
    assert (bound[:, 0] < 1).all() and (bound[:, 1] == 1).all()


def test_a_regression_has_its_free_rows_on_the_tube(ax):
    solution = solve(EpsilonRegression(X[:, :1], TARGETS, epsilon=0.25, kernel=RBF(1.0)))
    residuals, signed = marked(plot.multipliers(solution, TARGETS, ax=ax), "free").T
    assert residuals == pytest.approx(0.25 * np.sign(signed))
    tube = plot.boundary(solution, X[:, :1], TARGETS, ax=Figure().subplots())
    low, high = (line.get_ydata() for line in tube.lines if line.get_linestyle() == "--")
    assert high - low == pytest.approx(0.5)


def test_a_flat_regression_on_two_features_is_drawn(ax):
    solution = solve(EpsilonRegression(X, TARGETS, epsilon=10))
    assert len(marked(plot.boundary(solution, X, TARGETS, ax=ax), "zero")) == len(X)


def test_one_class_has_its_free_rows_on_the_boundary(ax):
    solution = solve(OneClass(X, nu=0.3, kernel=RBF(0.5)))
    assert marked(plot.multipliers(solution, ax=ax), "free")[:, 0] == pytest.approx(0, abs=1e-6)
    free = marked(plot.boundary(solution, X, ax=Figure().subplots()), "free")
    assert solution.decision_function(free) == pytest.approx(0, abs=1e-6)


def test_rows_of_weight_zero_are_left_out(ax):
    plot.multipliers(solve(SoftMargin(X, Y, weights=np.arange(40) >= 10)), Y, ax=ax)
    assert sum(len(marked(ax, name)) for name in ("zero", "free", "bound")) == 30


def test_estimated_classes_are_not_shown_as_exact(ax):
    plot.multipliers(solve(SoftMargin(X, Y), "cvxopt", polish=False), Y, ax=ax)
    assert "estimates" in ax.get_legend().get_title().get_text()


def test_a_path_counts_the_classes_in_the_order_of_C(ax):
    Cs = [10, 0.25]
    plot.path(Cs, solve_path(SoftMargin([[0, 0], [2, 0], [3, 1]], [-1, 1, 1]), Cs), ax=ax)
    counts = {line.get_label(): line.get_ydata().tolist() for line in ax.lines}
    assert counts == {"zero α": [1, 1], "free α": [0, 2], "bound α": [2, 0]}


def test_the_grid_frames_the_best_score(ax):
    plot.grid([1, 10, 100], [0.1, 1], [[0.5, 0.6, 0.9], [0.7, np.nan, 0.8]], ax=ax)
    assert [frame.get_center().tolist() for frame in ax.patches] == [[2, 0]]
    assert [label.get_text() for label in ax.get_yticklabels()] == ["0.1", "1"]


@pytest.mark.parametrize(
    "draw, cause",
    [
        (lambda soft: plot.boundary(soft, X[:5], Y), "training rows"),
        (lambda soft: plot.multipliers(soft), "y is needed"),
        (lambda soft: plot.multipliers(soft, np.ones(40)), "training labels"),
        (lambda _: plot.boundary(solve(SoftMargin(np.c_[X, X], Y)), np.c_[X, X], Y), "two features"),
        (lambda _: plot.boundary(solve(SoftMargin(np.eye(2), [0, 1], kernel=Precomputed())), np.eye(2)), "multipliers"),
        (lambda soft: plot.path([1, 2], [soft]), "a solution for each C"),
        (lambda _: plot.grid([1, 2], [1], [[0.5]]), "1 gammas × 2 Cs"),
    ],
)
def test_what_cannot_be_drawn_is_named(soft, draw, cause):
    with pytest.raises(InvalidProblemError, match=cause):
        draw(soft)


def test_a_regression_of_the_users_own_has_residuals_and_no_tube():
    solution = solve(Quantile(X[:, :1], TARGETS))
    curve, kkt = Figure().subplots(2)
    plot.boundary(solution, X[:, :1], TARGETS, ax=curve)
    assert plot.multipliers(solution, TARGETS, ax=kkt).get_xlabel() == "y − f(x)"
    np.testing.assert_allclose(marked(kkt, "free")[:, 0], 0, atol=1e-8)
    assert not {"tube, ±ε", "boundary"} & {line.get_label() for line in [*curve.lines, *kkt.lines]}


def test_a_ball_has_its_boundary_through_the_free_rows(ax):
    solution = solve(Ball(X, RBF(0.1)))
    plot.boundary(solution, X, ax=ax)
    np.testing.assert_allclose(solution.decision_function(marked(ax, "free")), 0, atol=1e-8)


def test_the_axes_have_one_scale_where_the_units_allow(soft):
    alike, unlike = Figure().subplots(2)
    assert plot.boundary(soft, X, Y, ax=alike).get_aspect() == 1
    assert plot.boundary(solve(SoftMargin(X * [1, 50], Y)), X * [1, 50], Y, ax=unlike).get_aspect() == "auto"


def test_one_feature_has_its_free_rows_where_the_curve_crosses_a_margin(ax):
    solution = solve(SoftMargin(X[:, :1], Y, kernel=RBF(1.0)))
    across, up = marked(plot.boundary(solution, X[:, :1], Y, ax=ax), "free").T
    assert np.abs(up) == pytest.approx(1) and solution.decision_function(across[:, None]) == pytest.approx(up)


@pytest.mark.parametrize("width", [1, 2])
@pytest.mark.parametrize("model", [SVC(), LinearSVC(loss="hinge"), SVC(multi_class="weston_watkins")], ids=str)
def test_three_classes_have_their_support_vectors_marked(model, width, ax):
    y = np.array(["c", "a", "b"])[np.arange(40) % 3]
    rows = (X + 3 * np.eye(3, 2)[np.arange(40) % 3])[:, :width]
    plot.boundary(model.fit(rows, y), rows, y, ax=ax)
    support = model.support_ if isinstance(model, SVC) else np.unique(np.hstack([s.support for s in model.solutions_]))
    assert marked(ax, "zero")[:, 0].tolist() == sorted(np.delete(rows, support, axis=0)[:, 0])
    assert len({line.get_color() for line in ax.lines if line.get_gid()}) == 3


def test_all_classes_in_one_have_their_free_rows_on_the_margin(ax):
    y = np.arange(40) % 3
    plot.multipliers(SVC(multi_class="crammer_singer", C=10).fit(X, y), y, ax=ax)
    assert marked(ax, "free")[:, 0] == pytest.approx(1, abs=1e-4) and marked(ax, "bound")[:, 1] == pytest.approx(10)
