"""Records what the installed svmqp offers, pickles and saves, for test_promises.py to hold later code to.

Run it on a release, from the repository's root: python -m tests.releases.record COMMIT
"""

import json
import pickle
import sys
import tempfile
import warnings
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint

import svmqp
from svmqp import RBF, Dual, Linear, Primal, SoftMargin, backends, estimators, qp, solve
from svmqp.io import load_data, save_model
from svmqp.results.models.encoding import Encoding
from svmqp.testing import planted
from tests.commands import cli
from tests.releases.observations import laplacian, observed, predicted
from tests.releases.surface import surface
from tests.test_docs import BLOCK, PAGES, ROOT

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.normal(size=(18, 3)).round(2), RANDOM.normal(size=(5, 3)).round(2)
LABELS, THREE, TARGETS = np.where(X[:, 0] > 0, "yes", "no"), np.arange(18) % 3, X @ [1, 2, -1]
MANY = RANDOM.integers(-9, 9, size=(600, 3)) / 4  # enough distinct rows for tiles that are not stored
KERNELS = {
    "linear": Linear(),
    "rbf": RBF(0.5),
    "flat": RBF(1e-6),
    "laplacian": svmqp.Laplacian(0.5),
    "polynomial": svmqp.Polynomial(2, 0.5, 1.0),
    "sigmoid": svmqp.Sigmoid(0.1),
    "custom": svmqp.Custom(laplacian),
    "combination": 2 * RBF(0.5) + Linear() * Linear(),
    "precomputed": svmqp.Precomputed(),
}


def problems():
    for name, kernel in KERNELS.items():
        rows, new = (laplacian(X, X), laplacian(NEW, X)) if name == "precomputed" else (X, NEW)
        yield f"soft-{name}", SoftMargin(rows, LABELS, C=2, kernel=kernel), new
    yield "sparse", SoftMargin(sparse.csr_array(X), LABELS, weights=THREE, kernel=RBF(0.5)), NEW
    yield "squared", SoftMargin(X, LABELS, loss="squared_hinge", intercept=False), NEW
    yield "edited", SoftMargin(X, LABELS, kernel=RBF(0.5)).drop_rows(0).add_rows(NEW, LABELS[:5]), NEW
    yield "hard", svmqp.HardMargin(X, LABELS), NEW
    yield "nu", svmqp.NuMargin(X, LABELS, nu=0.4, kernel=RBF(0.5)), NEW
    yield "one-class", svmqp.OneClass(X, nu=0.4, kernel=RBF(0.5)), NEW
    yield "epsilon-regression", svmqp.EpsilonRegression(X, TARGETS, kernel=RBF(0.5)), NEW
    yield "quantile", svmqp.QuantileRegression(X, TARGETS, quantile=0.7, kernel=RBF(0.5)), NEW
    yield "huber", svmqp.HuberRegression(X, TARGETS + THREE, delta=0.5), NEW
    yield "least-squares", svmqp.LeastSquares(X, TARGETS, kernel=RBF(0.5)), NEW
    yield "nu-regression", svmqp.NuRegression(X, TARGETS + THREE), NEW
    yield "ranking", svmqp.Ranking(X[:8], THREE[:8], kernel=RBF(0.5)), NEW
    on_w = [Bounds(0), LinearConstraint([1, 1, 1], 1, 1)]
    yield "constrained", SoftMargin(X, LABELS, margins=THREE, l1=0.5, constraints=on_w), NEW
    rising = svmqp.ValueConstraint(NEW, 0, of=np.diff(np.eye(5), axis=0))
    loss = svmqp.Loss(TARGETS, low=-1, high=2, ridge=0.5, of=2 * np.eye(18))
    yield "risk", svmqp.RegularizedRisk(X, loss, kernel=RBF(0.5), constraints=rising), NEW


def fitted_estimators():
    yield "svc", estimators.SVC().fit(X, LABELS), NEW
    yield "svc-three", estimators.SVC(break_ties=True).fit(X, THREE), NEW
    yield "svc-three-linear", estimators.SVC(kernel="linear").fit(sparse.csr_matrix(X), THREE), NEW
    yield "svc-callable", estimators.SVC(kernel=laplacian).fit(X, LABELS), NEW
    yield "nusvc", estimators.NuSVC().fit(X, THREE), NEW
    yield "svr", estimators.SVR().fit(X, TARGETS), NEW
    yield "quantilesvr", estimators.QuantileSVR().fit(X, TARGETS), NEW
    yield "nusvr", estimators.NuSVR().fit(X, TARGETS), NEW
    yield "oneclasssvm", estimators.OneClassSVM().fit(X), NEW
    yield "svccv", estimators.SVCCV(Cs=2, gammas=2, cv=2, standardize=True).fit(X, LABELS), NEW
    yield "probability", estimators.SVC(probability=True, random_state=0).fit(X, THREE), NEW
    yield "linearsvc", estimators.LinearSVC().fit(X, THREE), NEW
    yield "linearsvr", estimators.LinearSVR().fit(X, TARGETS), NEW
    rows, three = MANY[:150], np.digitize(MANY[:150, 0] + MANY[:150, 1] / 2, [-0.7, 0.7])  # long enough to be packed
    yield "packed-three", estimators.SVC().fit(rows, three), NEW
    yield "packed-sparse-linear", estimators.SVC(kernel="linear").fit(sparse.csr_array(rows), three), NEW
    yield "packed-native", estimators.SVC(backend="native").fit(sparse.csr_array(rows), three), NEW
    yield "packed-svr", estimators.SVR(kernel="poly").fit(rows, three, np.arange(150) % 3), NEW


def others():
    yield from ((f"kernel-{name}", kernel) for name, kernel in KERNELS.items())
    for name in ("native", "cvxopt", "cvxpy:osqp", "scipy:slsqp", "libsvm", "working-set:cvxopt"):
        yield f"backend-{name.replace(':', '-')}", backends.get_backend(name)
    for name, kernel in {"fused": RBF(0.5), "blas": svmqp.Sigmoid(0.01)}.items():
        yield f"qp-{name}", Dual(SoftMargin(MANY, MANY[:, 0] > 0, kernel=kernel)).qp
    program = Dual(SoftMargin(X, LABELS, kernel=RBF(0.5))).qp
    yield "qp-result", backends.Native().solve(program, backends.Control())
    yield "qp-used", program
    yield from {"dense": qp.Dense(X), "sparse": qp.Sparse(X), "transposed": qp.Dense(X).T}.items()
    for kind in (
        svmqp.InvalidProblemError,
        svmqp.UnsupportedError,
        svmqp.BackendError,
        svmqp.NotCertifiedWarning,
        svmqp.InfeasibleError,
    ):
        yield f"error-{kind.__name__}", kind("a message")
    try:
        solve(svmqp.HardMargin([[0], [1], [2]], [0, 1, 0]))
    except svmqp.NotSeparableError as error:
        yield "error-NotSeparableError", error
        yield "witness", error.witness
    yield "dataset", load_data("iris")
    yield "predictor-encoded", replace(estimators.SVC().fit(X, THREE).predictor_, encoding=Encoding((None,) * 3, X[0]))
    yield "exact-path", svmqp.exact_path(SoftMargin(X, LABELS, kernel=RBF(0.5)), 0.1, 10)
    yield "planted", planted(12, 2, free=2, bound=2)
    comparison = svmqp.compare(SoftMargin(X, LABELS), ["native"])
    comparison._runs[["host", "worker"]] = ""
    yield "comparison", comparison


def objects():
    """A name, the object, and the rows to use it on."""
    for name, problem, rows in problems():
        solution = solve(problem, trace=name == "hard")
        yield f"problem-{name}", problem, rows
        yield f"solution-{name}", solution, rows
        yield f"model-{name}", solution.model, rows
        for form in (Dual, Primal) if name != "soft-sigmoid" else (Dual,):
            yield f"{form.name}-{name}", form(problem), rows
            read = form(problem)
            if read.qp and name != "soft-flat":
                yield f"{form.name}-{name}-read", read, rows
                yield f"qp-{form.name}-{name}", read.qp, rows
    for name, estimator, rows in fitted_estimators():
        yield f"estimator-{name}", estimator, rows
        yield f"predictor-{name}", estimator.predictor_, rows
    yield from ((name, stored, NEW) for name, stored in others())


def model_files(scratch):
    """The path of each, and a table to apply it to."""
    numbers = pd.DataFrame(NEW).to_csv(index=False, header=False)
    for name, estimator, _ in fitted_estimators():
        for suffix in (".svmqp", ".model"):
            try:
                save_model(estimator, scratch / f"{name}{suffix}")
            except svmqp.InvalidProblemError:  # the format cannot hold this one
                continue
            yield scratch / f"{name}{suffix}", numbers
    table = pd.DataFrame(
        {
            "size": np.where(np.arange(18) == 4, np.nan, X[:, 0]),
            "code": ["007", "1.10", "V1"] * 6,
            "floor": ["1", "2.0", "10", "2", "", "1"] * 3,
            "open": ["TRUE", "false"] * 9,
            "town": ["Zürich", "bern", "Bern"] * 3 + ["New York"] * 9,
            "label": LABELS,
        }
    )
    table.to_csv(scratch / "table.csv", index=False)
    flags = ["--categorical", "auto,code,floor", "--impute", "--standardize", "--probability", "--look-alikes", "keep"]
    cli("fit", scratch / "table.csv", *flags, "--save", scratch / "categories.svmqp")
    yield scratch / "categories.svmqp", table.to_csv(index=False)


def main(commit):
    folder = Path(__file__).with_name(commit)
    folder.mkdir(exist_ok=True)
    lines = {part: [f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in of.items()] for part, of in surface().items()}
    parts = [f' "{part}": {{\n' + ",\n".join(entries) + "\n }" for part, entries in lines.items()]
    (folder / "surface.json").write_text("{\n" + ",\n".join(parts) + "\n}\n")
    with zipfile.ZipFile(folder / "examples.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for page in PAGES:
            if blocks := BLOCK.findall(page.read_text("utf-8")):
                archive.writestr(page.relative_to(ROOT).as_posix(), json.dumps(blocks))
    with zipfile.ZipFile(folder / "pickles.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, stored, rows in objects():
            archive.writestr(f"{name}.pickle", pickle.dumps(stored))
            archive.writestr(f"{name}.json", json.dumps({"rows": rows.tolist(), "uses": observed(stored, rows)}))
    with zipfile.ZipFile(folder / "models.zip", "w") as archive, tempfile.TemporaryDirectory() as scratch:
        for path, table in model_files(Path(scratch)):
            archive.write(path, path.name)
            archive.writestr(f"{path.name}.json", json.dumps({"table": table, "answers": predicted(path, table)}))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    pd.set_option("future.infer_string", False)  # columns of text that every supported pandas can unpickle
    main(sys.argv[1])
