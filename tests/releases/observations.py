"""What a stored object does when it is used, as plain values."""

import json
import warnings

import numpy as np
from sklearn.base import BaseEstimator

import svmqp
from svmqp.arrays import dense
from svmqp.backends import Backend, Control, Native
from svmqp.errors import Witness
from svmqp.io import Dataset, Predictor, load_model
from svmqp.qp import Matrix, QPResult, QuadraticProgram
from svmqp.testing import Planted
from tests.commands import cli


def laplacian(A, B):
    """A user's kernel, which pickles name by this path."""
    return np.exp(-np.abs(A[:, None] - B).sum(axis=2))


def observed(stored, rows):
    """`rows` are new data, for whatever predicts."""
    with warnings.catch_warnings(action="ignore"):
        return {name: np.asarray(dense(value)).tolist() for name, value in _uses(stored, rows).items()}


def predicted(model, table):
    """What `svmqp predict` makes of this model file and this CSV text."""
    model.with_name("new.csv").write_text(table, "utf-8")
    flags = ["--values", "--json"] + ["--probability"] * (load_model(model).sigmoids is not None)
    return json.loads(cli("predict", model, model.with_name("new.csv"), *flags).stdout)


def _uses(stored, rows):
    match stored:
        case svmqp.Solution():
            return _of_solution(stored, rows)
        case svmqp.Model():
            return {"f": stored.decision_function(rows), "labels": stored.predict(rows), "b": stored.b}
        case Predictor():
            statuses = [str(verdict.status) for verdict in stored.certificates]
            uses = {"f": stored.decision_function(rows), "labels": stored.predict(rows), "statuses": statuses}
            uses |= {} if stored.encoding is None else {"filled": stored.decision_function(np.nan * rows)}
            return uses | ({} if stored.sigmoids is None else {"probabilities": stored.predict_proba(rows)})
        case svmqp.ExactPath():
            rows_moved = [event.row for event in stored.events]
            return {"breakpoints": stored.breakpoints, "rows": rows_moved, "f": stored.at(2).decision_function(rows)}
        case BaseEstimator():
            return _of_estimator(stored, rows)
        case svmqp.Problem():
            return {"objective": svmqp.solve(stored).objective, "repr": repr(stored).partition("kernel")[0]}
        case svmqp.Dual() | svmqp.Primal():
            estimate = stored.recover(QPResult(np.ones(len(stored.qp.q)), z=np.ones(len(stored.qp.h))))
            return {"objective": svmqp.solve(stored).objective, "q": stored.qp.q, "dual_coef": estimate.dual_coef}
        case QuadraticProgram():
            return _of_program(stored)
        case Matrix():
            return {"entries": stored.to_dense(), "product": stored @ np.ones(stored.shape[1])}
        case QPResult():
            return {"x": stored.x, "claim": stored.claim, "iterations": stored.iterations}
        case Backend():
            solution = svmqp.solve(svmqp.SoftMargin(rows, np.arange(len(rows)) % 2), stored)
            return {"name": stored.name, "objective": solution.objective}
        case svmqp.NotSeparableError():
            return {"message": str(stored), **_uses(stored.witness, rows)}
        case Exception():
            return {"message": str(stored), "kind": type(stored).__name__}
        case Witness():
            return {"weights": stored.weights, "distance": stored.distance}
        case Dataset():
            return {"X": stored.X, "y": stored.y, "names": stored.feature_names, "first": stored.first_index}
        case Planted():
            return {"alpha": stored.alpha, "exact": stored.partition.exact, **_uses(stored.problem, rows)}
        case svmqp.Comparison():
            return {"statuses": list(stored.to_frame()["status"]), "scores": len(stored.scores())}
    return {"values": stored(rows, rows)} if not isinstance(stored, svmqp.Precomputed) else {"psd": stored.assume_psd}


def _of_solution(solution, rows):
    parts, bounds = solution.partition, solution.certificate
    return _uses(solution.model, rows) | {
        "status": str(solution.status),
        "alpha": solution.alpha,
        "bounds": [bounds.dual, solution.objective, bounds.primal, *solution.b_interval],
        "free": parts.free,
        "exact": parts.exact,
        "unique": solution.alpha_is_unique(),
        "title": solution.summary().splitlines()[0],
        "trace": [point.seconds for point in solution.run.trace],
    }


def _of_estimator(estimator, rows):
    values = getattr(estimator, "decision_function", estimator.predict)(rows)
    objectives = [solution.objective for solution in estimator.solutions_]
    uses = {"f": values, "labels": estimator.predict(rows), "objectives": objectives}
    if not hasattr(estimator, "dual_coef_"):
        return uses | {"coef": estimator.coef_}
    uses |= {"coef": estimator.dual_coef_}
    uses |= {"probabilities": estimator.predict_proba(rows)} if hasattr(estimator, "predict_proba") else {}
    last = estimator.solutions_[-1]
    uses |= {"training f": last.decision_values, "slack": last.slack, "vectors": estimator.support_vectors_}
    return uses | {"free": last.partition.free, "exact": last.partition.exact, "unique": last.alpha_is_unique()}


def _of_program(qp):
    x = np.linspace(0, 1, len(qp.q))
    uses = {"objective": qp.objective(x), "corner": qp.P.block(slice(3), slice(3)), "Gx": qp.G @ x, "Ax": qp.A @ x}
    if not len(qp.h):
        uses["optimum"] = qp.objective(Native().solve(qp, Control(tol=1e-9)).x)
    return uses
