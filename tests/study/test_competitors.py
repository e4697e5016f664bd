"""Solvers that take the whole problem: what their rows say, and that one which misbehaves costs one row."""

import shutil
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import svmqp
from svmqp import RBF, InvalidProblemError, SoftMargin, UnsupportedError, compare, solve
from svmqp.competitors.contest import Contest
from svmqp.competitors.registry import as_competitor
from svmqp.dispatch.attempts import SolveOptions
from svmqp.dispatch.reference import Reference
from svmqp.study import Answer, Command, Competitor, CompetitorControl
from tests.data import breast_cancer
from tests.study import rivals
from tests.study.rivals import coordinate_descent, needs_libsvm, pegasos, shell, writing
from tests.study.support import blobs

X, Y = breast_cancer()
SIGNS, TRAIN, TEST, C = 2.0 * Y - 1, slice(120), slice(120, None), 0.125
SVM_TRAIN = Command(["svm-train", "-t", "0", "-c", "{C}", "-e", "{tol}", "{data}", "{model}"])


def contest(problem, competitor, **options):
    """In this process."""
    reference = Reference.of(solve(problem))
    return Contest(problem, as_competitor(competitor), reference, SolveOptions(**options)).run()


def objective(w, b=0.0):
    return w @ w / 2 + C * np.maximum(1 - SIGNS[TRAIN] * (X[TRAIN] @ w + b), 0).sum()


def optimum(intercept):
    import cvxpy as cp

    w, b = cp.Variable(X.shape[1]), cp.Variable() if intercept else 0
    cost = cp.sum_squares(w) / 2 + C * cp.sum(cp.pos(1 - cp.multiply(SIGNS[TRAIN], X[TRAIN] @ w + b)))
    return cp.Problem(cp.Minimize(cost)).solve("CLARABEL", tol_gap_abs=1e-12, tol_gap_rel=1e-12, tol_feas=1e-12)


@needs_libsvm
def test_six_solvers_over_three_seeds_have_the_suboptimality_that_is_computed_here():
    from sklearn.svm import SVC, LinearSVC

    problems = {name: SoftMargin(X[TRAIN], Y[TRAIN], C=C, intercept=name == "b") for name in ("no b", "b")}
    solvers = [pegasos, coordinate_descent, "sklearn", "liblinear", SVM_TRAIN, "native"]
    options = {"tol": 1e-2, "retries": False, "seeds": [0, 1, 2], "test": (X[TEST], Y[TEST])}
    runs = compare(problems, solvers, forms="dual", **options).to_frame()
    assert len(runs) == 2 * 6 * 3
    assert set(runs.loc[runs["backend"] != "native", "form"]) == {"own"}
    refused = runs[runs["status"] == "unsupported"].groupby("problem")["backend"].agg(set).to_dict()
    assert refused == {"no b": {"sklearn", "svm-train"}, "b": {"pegasos", "coordinate_descent", "liblinear"}}
    assert "penalises the intercept" in runs.query("problem == 'b' and backend == 'liblinear'")["message"].iloc[0]

    best = {"no b": optimum(False), "b": optimum(True)}
    rows = runs.set_index(["problem", "backend", "seed"]).sort_index()
    for seed in range(3):
        control = partial(CompetitorControl, tol=1e-2, seed=seed)
        svc = SVC(kernel="linear", C=C, tol=1e-2).fit(X[TRAIN], Y[TRAIN])
        linear = LinearSVC(C=C, loss="hinge", fit_intercept=False, tol=1e-2, random_state=seed).fit(X[TRAIN], Y[TRAIN])
        alpha = coordinate_descent(problems["no b"], control()).alpha
        models = {
            ("no b", "pegasos"): (pegasos(problems["no b"], control()).w, 0),
            ("no b", "coordinate_descent"): (alpha * SIGNS[TRAIN] @ X[TRAIN], 0),
            ("no b", "liblinear"): (linear.coef_[0], 0),
            ("b", "sklearn"): (svc.coef_[0], svc.intercept_[0]),
        }
        for (problem, backend), (w, b) in models.items():
            row = rows.loc[problem, backend, seed]
            assert row["suboptimality"] == pytest.approx(objective(w, b) / best[problem] - 1, rel=1e-5, abs=1e-10)
            assert row["test_error"] == np.mean(np.sign(X[TEST] @ w + b) != SIGNS[TEST])
    answered = runs.dropna(subset="gap")
    assert list(answered["suboptimality"]) == pytest.approx(
        list(answered["objective"] / answered["problem"].map(best) - 1), abs=1e-9
    )
    assert rows.loc["no b", "pegasos"]["suboptimality"].nunique() == 3
    assert set(rows.loc["no b", "pegasos"]["dual_bound_from"]) == {"reference"}
    assert rows.loc["no b", "pegasos"]["free"].isna().all()
    assert set(rows.loc["b", "svm-train"]["dual_bound_from"]) == {"answer"}


@pytest.mark.parametrize("name", ["pegasos", "coordinate_descent"])
def test_each_solver_of_the_docs_is_short(name):
    helper, solver = (rivals.SOURCE.split(f"def {one}(")[1].split("\n\n\n")[0] for one in ("signed_rows", name))
    assert len(helper.splitlines()) + len(solver.splitlines()) < 30


MISBEHAVIOURS = {
    "hangs": (rivals.hangs, "time_limit", "time", "did not stop at its time limit"),
    "crashes": (rivals.crashes, "failed", "crash", "signal 11"),
    "raises": (rivals.raises, "failed", "error", "ZeroDivisionError"),
    "babbles": (rivals.babbles, "failed", "error", "returned str, not an Answer"),
    "gives NaN": (rivals.gives_nan, "failed", "error", "NaN"),
    "gives nothing": (rivals.gives_nothing, "failed", "error", "needs alpha, dual_coef or w"),
    "lies": (rivals.lies, "inaccurate", "", "the gap is"),
    "command hangs": (shell("sleep 600"), "time_limit", "time", "killed at the time limit"),
    "command prints for ever": (shell("yes"), "time_limit", "time", "killed at the time limit"),
    "command fails": (shell("echo no licence; exit 3"), "failed", "crash", "status 3; its last output: no licence"),
    "command crashes": (shell("kill -s SEGV $$"), "failed", "crash", "signal 11"),
    "command is absent": (Command(["./no-such-program", "{model}"]), "failed", "error", "cannot be started"),
    "command writes no model": (shell(r"printf '\377\033[2J hello'"), "failed", "error", "wrote no model"),
    "command writes a pipe": (shell('mkfifo "$1"'), "failed", "error", "wrote no model"),
    "command writes rubbish": (writing("rubbish"), "failed", "error", "model cannot be read"),
    "command writes NaN": (writing(rivals.ZERO_MODEL[:-2] + "nan\n"), "failed", "error", "NaN"),
    "command is cut short": (writing(rivals.ZERO_MODEL[:-2]), "failed", "error", "2 weights"),
    "command leaves a child": (shell('sleep 600 & printf %s "$2" > "$1"', rivals.ZERO_MODEL), "inaccurate", "", "gap"),
    "sound": ("sklearn", "optimal", "", ""),
}


@pytest.fixture(scope="module")
def misbehaving():
    solvers = {name: solver for name, (solver, *_) in MISBEHAVIOURS.items()}
    return compare(blobs(), solvers, time_limit=0.5).to_frame().set_index("backend")


@pytest.mark.parametrize("name", MISBEHAVIOURS)
def test_a_misbehaviour_costs_one_row_that_says_what_happened(misbehaving, name):
    _, status, failure, words = MISBEHAVIOURS[name]
    row = misbehaving.loc[name]
    assert (row["status"], row["failure"], row["false_claim"]) == (status, failure, name == "lies")
    assert words in row["message"] and row["message"].isprintable()


def test_awkward_names_reach_a_command_as_single_arguments(tmp_path, monkeypatch):
    folder, log = tmp_path / "a b 'c' \"d\" $(touch ran) {C}", tmp_path / "log"
    folder.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    monkeypatch.chdir(tmp_path)
    code = f"import sys; open(sys.argv[1], 'w').write({rivals.ZERO_MODEL!r})\n"
    code += f"open({str(log)!r}, 'w').write(repr(sys.argv))"
    contest(blobs(C=0.5), rivals.python(code, "{data}", "; touch ran", "--c={C}", "{x}"))
    model, data, *rest = eval(log.read_text())[1:]
    assert model.startswith(str(folder)) and data.startswith(str(folder))
    assert rest == ["; touch ran", "--c=0.5", "{x}"]
    assert not list(tmp_path.rglob("ran")) and not list(folder.iterdir())


def problems_of_libsvm():
    rows, labels = np.vstack([X[:60, :5], X[:15, :5]]), np.r_[Y[:60], Y[:10], 1 - Y[10:15]]  # with equal rows
    targets, rbf = np.r_[X[:60, 6], X[:15, 7]], RBF(0.25)
    yield SoftMargin(sparse.csr_array(rows * (rows > 0)), np.where(labels, "a", "b"), kernel=rbf), "-g {gamma} -c {C}"
    yield SoftMargin(rbf(rows, rows), labels, kernel=svmqp.Precomputed()), "-t 4"
    yield SoftMargin(rows, labels, kernel=svmqp.Polynomial(2, 0.25, 1)), "-t 1 -d {degree} -g {gamma} -r {coef0}"
    yield svmqp.NuMargin(rows, labels, nu=0.25, kernel=rbf), "-s 1 -g {gamma} -n {nu}"
    yield svmqp.OneClass(rows, kernel=rbf), "-s 2 -g {gamma} -n {nu}"
    yield svmqp.EpsilonRegression(rows, targets, epsilon=0.125, kernel=rbf), "-s 3 -g {gamma} -p {epsilon}"
    yield svmqp.NuRegression(rows, targets, kernel=rbf), "-s 4 -g {gamma} -n {nu}"


@needs_libsvm
@pytest.mark.parametrize(("problem", "flags"), list(problems_of_libsvm()), ids=repr)
def test_svm_train_and_sklearn_are_certified_by_their_own_multipliers(problem, flags):
    for competitor in (Command(["svm-train", *flags.split(), "-e", "{tol}", "{data}", "{model}"]), "sklearn"):
        solution, has_multipliers, *_ = contest(problem, competitor, tol=1e-5)
        assert (solution.status, has_multipliers) == ("optimal", True)
        assert solution.run.iterations > 0


@pytest.mark.skipif(not shutil.which("liblinear-train"), reason="needs Debian's liblinear-tools")
@pytest.mark.parametrize("order", [1, -1])
def test_a_liblinear_model_is_read_whichever_label_comes_first(order):
    problem = SoftMargin(X[:60][::order], Y[:60][::order], C=C, intercept=False)
    train = ["liblinear-train", "-s", "3", "-c", "{C}", "-e", "{tol}", "{data}", "{model}"]
    assert contest(problem, Command(train), tol=1e-3).solution.status == "optimal"
    with pytest.raises(UnsupportedError, match="another loss"):
        contest(problem.replace(loss="squared_hinge"), Command(train))
    with pytest.raises(UnsupportedError, match="penalises the intercept"):
        contest(SoftMargin(X[:60], Y[:60]), Command([train[0], "-B", "1", *train[1:]]))


def test_liblinear_with_an_unpenalised_bias_is_graded():
    problem = blobs(loss="squared_hinge")
    best = solve(problem)
    text = "solver_type L2R_L2LOSS_SVC\nnr_class 2\nlabel 1 -1\nnr_feature 3\nbias 1\nw\n"
    text += "".join(f"{value:.17g}\n" for value in (*best.w, best.b))
    assert contest(problem, shell('printf %s "$2" > "$1"', text, "-R")).solution.status == "optimal"
    with pytest.raises(UnsupportedError, match="-B 1 -R"):
        contest(problem, writing(text))


def test_the_first_label_of_a_linear_model_is_the_positive_one():
    text = "solver_type MINE\nnr_class 2\nlabel -1 1\nnr_feature 2\nbias 2\nw\n1\n2\n3\n"
    solution = contest(blobs(), writing(text)).solution
    assert (list(solution.w), solution.b) == ([-1, -2, 0], pytest.approx(-6))


@needs_libsvm
@pytest.mark.parametrize(
    ("problem", "flags", "words"),
    [
        (blobs(), "-g {gamma}", "has no gamma"),
        (blobs(kernel=RBF(0.5)), "-g 0.25", "its kernel is RBF"),
        (blobs(), "-t 0 -s 1", "it is of nu-svc"),
        (blobs(intercept=False), "-t 0", "it has an intercept"),
        (blobs(weights=np.arange(1, 41)), "-t 0", "weights"),
        (blobs(l1=1), "-t 0", "no l1"),
    ],
)
def test_a_command_that_solves_another_problem_is_unsupported(problem, flags, words):
    with pytest.raises(UnsupportedError, match=words):
        contest(problem, Command(["svm-train", *flags.split(), "{data}", "{model}"]))


class Recording(Competitor):
    def __init__(self, reads_tol):
        self.reads_tol, self.calls = reads_tol, []

    def solve(self, problem, control):
        self.calls.append((control.tol if self.reads_tol else None, control.max_iter, control.start is not None))
        return Answer(w=solve(problem).w * (1 + 0.01 ** len(self.calls)), iterations=4)


@pytest.mark.parametrize(
    ("reads_tol", "options", "calls", "status"),
    [
        (True, {"retries": False}, 1, "inaccurate"),
        (False, {}, 1, "inaccurate"),
        (True, {}, 3, "optimal"),
        (True, {"max_iter": 8}, 2, "iteration_limit"),
    ],
)
def test_only_a_competitor_that_reads_tol_is_called_again(reads_tol, options, calls, status):
    competitor = Recording(reads_tol)
    solution = contest(blobs(), competitor, **options).solution
    assert (len(competitor.calls), solution.status, solution.run.iterations) == (calls, status, 4 * calls)
    tols, caps, starts = zip(*competitor.calls, strict=True)
    assert not reads_tol or (tols[0] == 1e-6 and list(tols) == sorted(set(tols), reverse=True))
    assert starts == (False, True, True)[:calls] and caps[-1] == (4 if "max_iter" in options else None)


@pytest.mark.parametrize(("moves_below", "status"), [(1e-9, "optimal"), (0, "inaccurate")])
def test_the_same_answer_ends_the_calls_only_after_the_strongest_tightening(moves_below, status):
    best, tols = solve(problem := blobs()), []

    def long_steps(problem, control):
        tols.append(control.tol)
        return Answer(w=best.w if control.tol < moves_below else (1 - 1e-4) * best.w, b=best.b)

    assert (contest(problem, long_steps).solution.status, len(tols)) == (status, 3)


def test_a_backend_is_called_once_without_retries():
    from svmqp.dispatch import solve_quietly
    from tests.study.support import Honest

    class Loose(Honest):
        def first(self, qp):
            self.log.append(1)

        def solve(self, qp, control):
            control.tol *= 1e4
            return super().solve(qp, control)

    for retries, is_once in ((False, True), (True, False)):
        solve_quietly(blobs(), backend := Loose([]), polish=False, retries=retries)
        assert (len(backend.log) == 1) == is_once


def test_coefficients_that_are_no_multipliers_take_the_references_bound():
    problem = blobs(kernel=RBF(0.5))
    best = solve(problem)
    solution, has_multipliers, *_ = contest(problem, lambda *_: Answer(dual_coef=1.01 * best.dual_coef, b=best.b))
    assert not has_multipliers and solution.certificate.dual == best.certificate.dual
    assert solution.certificate.gap == pytest.approx(1 - best.objective / solution.objective, rel=1e-6)


def test_a_model_is_scaled_up_to_a_hard_margin_and_no_margin_runs_nothing():
    rows = np.array([[-1.0], [1.0], [2.0]])
    problems = {"separable": svmqp.HardMargin(rows, [0, 1, 1]), "not": svmqp.HardMargin(rows, [1, 0, 1])}
    solvers = [lambda *_, b=b: Answer(w=[0.5], b=b) for b in (0, 0.25, 1)]
    runs = compare(problems, solvers).to_frame()
    assert list(runs["status"]) == ["optimal", "inaccurate", "inaccurate"] + ["not_separable"] * 3
    assert list(runs["suboptimality"][:3]) == pytest.approx([0, 3, np.inf], abs=1e-12)


def test_kernel_evaluations_are_those_that_a_solver_asks_for():
    def two_matrices(problem, control):
        problem.kernel(problem.X, problem.X), problem.kernel(problem.X[:5], problem.X)
        return Answer(dual_coef=np.zeros(len(problem.y)))

    runs = compare(blobs(kernel=RBF(0.5)), [two_matrices, "cvxopt", "libsvm"], forms="dual").to_frame()
    assert runs["kernel_evaluations"].tolist() == [45 * 40, 40 * 40, pd.NA]  # the QP, and not the certificate


@pytest.mark.parametrize(("rows", "columns"), [(600, 5), (600, 100), (30, 5)])
def test_every_evaluator_counts_its_values(rows, columns):
    from svmqp.gram.evaluate import evaluator
    from svmqp.kernels.counting import evaluations

    A = np.random.default_rng(0).normal(size=(rows, columns))
    source, before = evaluator(RBF(1 / columns), A, A), evaluations.total
    source.block(np.arange(20), np.arange(7))
    source.product(np.arange(20), np.arange(3), np.ones(3))
    assert evaluations.total - before == 200


def test_the_test_error_of_each_kind_of_problem():
    from svmqp.study.held_out import HeldOutRows

    rows, grades = np.array([[0.0], [1.0], [2.0], [3.0]]), np.array([0.0, 2.0, 1.0, 3.0])
    regression, ranking = svmqp.LeastSquares(rows, grades), svmqp.Ranking(rows, grades)
    squares = (solve(regression).predict(rows) - grades) ** 2
    assert HeldOutRows.of((rows, grades), regression).error(solve(regression).model) == pytest.approx(squares.mean())
    assert HeldOutRows.of((rows, grades), ranking).error(solve(ranking).model) == pytest.approx(1 / 6)
    assert HeldOutRows.of((rows, grades, [0, 1, 1, 0]), ranking).error(solve(ranking).model) == 1 / 2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"seeds": 3}, "seeds, which is a list"),
        ({"seeds": [1], "seed": 2}, "either seed"),
        ({"seeds": [-1]}, "Each of seeds"),
        ({"max_iter": 0}, "max_iter"),
        ({"retries": 2}, "retries"),
        ({"backends": "sklaern"}, "The competitors are sklearn"),
        ({"test": X}, r"test must be \(X, y\)"),
        ({"test": (X, Y)}, "test has 30 columns"),
        ({"test": (X[:, :3], Y)}, "test has the label 0"),
        ({"test": {"other": (X[:, :3], SIGNS)}}, "Each key of test"),
    ],
)
def test_a_wrong_argument_is_named(arguments, words):
    with pytest.raises(InvalidProblemError, match=words):
        compare(blobs(), **arguments)


@pytest.mark.parametrize(("arguments", "words"), [("svm-train {data} {model}", "a list"), (["true"], "needs {model}")])
def test_a_wrong_command_is_refused(arguments, words):
    with pytest.raises(InvalidProblemError, match=words):
        Command(arguments)
