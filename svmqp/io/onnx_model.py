"""A model as an ONNX graph of standard operators in float64.

ONNX's own SVM operators hold float32, which moves the boundary, and lack two of the kernels.
"""

from typing import IO, Any

import numpy as np

from svmqp.arrays import EPS, Array, Data, dense, squared_norms
from svmqp.errors import InvalidProblemError
from svmqp.extras import library
from svmqp.io.drift import drift_of_plain_sum
from svmqp.io.onnx_graph import End, Graph
from svmqp.io.onnx_probability import probabilities
from svmqp.kernels import Kernel
from svmqp.kernels.base import Combination
from svmqp.kernels.registry import name_of
from svmqp.kernels.traits import SQUARES
from svmqp.results.models.all_in_one import AllInOne
from svmqp.results.models.model import Model
from svmqp.results.models.multiclass import OneAgainstOne, pair_ends, places_of_sums
from svmqp.results.models.predictor import AnyModel, Predictor

OPSET, IR_VERSION = 17, 8  # those of onnxruntime 1.12, so that later ones all run it
LARGEST_DRIFT = 1e-6  # of the spread of f
LARGEST_REACH = 1e4  # γ‖x − centre‖²; an expanded distance errs by a few ε times this in the exponent
MOST_VALUES = 2**27  # 1 GiB, of the 2 that a protocol buffer holds


def check_writable(kernel: Kernel, has_categories: bool) -> None:
    library("onnx", "onnx", "An ONNX file")
    if has_categories:
        raise _unwritable("its input is numbers, and the model has categorical columns")
    if isinstance(kernel, Combination):
        for part in kernel.parts:
            check_writable(part, False)
    elif name_of(kernel) is None:
        raise _unwritable("it holds no code, and the kernel is your own")


def _unwritable(reason: str) -> InvalidProblemError:
    return InvalidProblemError(f"ONNX cannot hold this model: {reason}. Save it under a name that ends in .svmqp.")


def write(predictor: Predictor, stream: IO[bytes]) -> None:
    graph, X, encoding = Graph(), "X", predictor.encoding
    if encoding is not None and encoding.fill is not None:
        X = graph("Where", graph("Not", graph("Equal", X, X)), encoding.fill, X)
    ends = outputs(graph, predictor, X)
    ends = {name: end._replace(name=graph("Identity", end.name, name=name)) for name, end in ends.items()}
    helper, given = graph.onnx.helper, End("X", float, ["N", predictor.model.n_features])
    versions = {"opset_imports": [helper.make_opsetid("", OPSET)], "ir_version": IR_VERSION}
    whole = helper.make_model(graph.finished([given], list(ends.values())), producer_name="svmqp", **versions)
    stream.write(whole.SerializeToString())


def outputs(graph: Graph, predictor: Predictor, X: str, *, by_class: bool = False) -> dict[str, End]:
    """Adds the model to the graph. With `by_class`, three or more classes get a value each, in place of each pair."""
    model, encoding = predictor.model, predictor.encoding
    check_writable(model.kernel, encoding is not None and any(encoding.categories))
    X = required_finite(graph, X)
    if predictor.scaling is not None:
        X = graph("Div", graph("Sub", X, predictor.scaling.mean), predictor.scaling.scale)
    values = _linear_values(graph, model, X) if model.kernel.traits.is_linear else _kernel_values(graph, model, X)
    if model.classes is None:
        return {"prediction": End(graph("Reshape", values, [-1]), float, ["N"])}
    k = len(model.classes)
    if isinstance(model, OneAgainstOne):
        votes, scores = _tally(graph, values, k)
        winners = graph("ArgMax", scores if predictor.break_ties else votes, axis=1, keepdims=0)
        decisions = End(scores, float, ["N", k]) if by_class else End(values, float, ["N", len(model.b)])
    elif isinstance(model, AllInOne):
        winners, decisions = graph("ArgMax", values, axis=1, keepdims=0), End(values, float, ["N", k])
    else:
        decisions = End(graph("Reshape", values, [-1]), float, ["N"])
        winners = graph("Cast", graph("Greater", decisions.name, 0.0), to=graph.onnx.TensorProto.INT64)
    ends = {"label": label(graph, model.classes, winners), "decision_values": decisions}
    chances = probabilities(graph, predictor, values)
    return ends if chances is None else ends | {"probabilities": End(chances, float, ["N", k])}


def label(graph: Graph, classes: Array, winners: str) -> End:
    labels = _labels(classes)
    return End(graph("Gather", labels, winners), labels.dtype, ["N"])


def required_finite(graph: Graph, X: str) -> str:
    """ONNX has no assertion, but an index out of range is an error. x − x is 0 unless x is NaN or infinite."""
    totals = graph("ReduceSum", graph("Sub", X, X), [1])
    is_bad = graph("Cast", graph("Not", graph("Less", totals, 1.0)), to=graph.onnx.TensorProto.INT64)
    return graph("Add", X, graph("Gather", [0.0], is_bad, name=graph.named("X_has_NaN_or_infinity")))


def _labels(classes: Array) -> Any:
    labels = classes if classes.dtype == np.uint64 else np.array(classes.tolist())
    if labels.dtype.kind not in "biufU" or labels.tolist() != classes.tolist():
        raise _unwritable(f"its labels are numbers or text, not {type(classes[0]).__name__}")
    return labels.astype(object) if labels.dtype.kind == "U" else labels


def _count_parts(kernel: Kernel) -> int:
    """Each has its own copy of the support vectors."""
    return sum(map(_count_parts, kernel.parts)) if isinstance(kernel, Combination) else 1


def _require_room(values: int) -> None:
    if values > MOST_VALUES:
        raise _unwritable(f"it would have {values:,} numbers, and the limit is {MOST_VALUES:,}")


def _linear_values(graph: Graph, model: AnyModel, X: str) -> str:
    """(x − centre)·w + f(centre), about a centre that is near the rows. Rows × pairs."""
    if isinstance(model, AllInOne):
        _require_room(len(model.classes) * model.n_features)
        return graph("MatMul", X, np.asarray(model.w).T)
    planes = model.planes if isinstance(model, OneAgainstOne) else [model.plane] if model.plane else []
    _require_room(np.size(model.b) * model.n_features)
    centre = planes[0].centre if planes else np.zeros(model.n_features)
    if planes:
        w = np.array([plane.w for plane in planes]).T
    elif isinstance(model, Model):
        w = np.asarray(model.w)[:, None]
    else:
        vectors: Data = model.vectors
        sums = np.hstack([vectors[part].T @ coef for part, coef in model._by_class])
        of_first, of_second = places_of_sums(len(model.classes))
        w = sums[:, of_first] + sums[:, of_second]
    return graph("Add", graph("MatMul", graph("Sub", X, centre), w), model.decision_function(centre[None]).ravel())


def _kernel_values(graph: Graph, model: AnyModel, X: str) -> str:
    """Σ coef·K + b, as rows × pairs."""
    if (drift := drift_of_plain_sum(model)) > LARGEST_DRIFT:
        raise _unwritable(
            f"its sum over support vectors would be off by {drift:.2g} of the spread of f through rounding"
        )
    width = 0 if model.vectors is None else _count_parts(model.kernel) * (model.n_features + 1)
    _require_room(len(model.support) * (width + len(np.atleast_2d(model.coef)) + 1))
    b = np.zeros(len(model.classes)) if isinstance(model, AllInOne) else np.atleast_1d(np.asarray(model.b, float))
    if not len(model.support):
        return graph("Add", graph("MatMul", X, np.zeros((model.n_features, len(b)))), b)
    if model.vectors is None:
        K = graph("Gather", X, model.support.astype(np.int64), axis=1)
    else:
        K = _matrix(
            graph, model.kernel, X, dense(model.vectors), min(LARGEST_DRIFT / (drift or EPS) / 8, LARGEST_REACH)
        )
    if not isinstance(model, OneAgainstOne):
        return graph("Add", graph("MatMul", K, np.atleast_2d(model.coef).T), b)
    shares = []
    for part, coef in model._by_class:
        columns = np.arange(part.start, part.stop, dtype=np.int64)
        if not len(columns):
            columns, coef = np.zeros(1, np.int64), np.zeros((1, coef.shape[1]))
        shares.append(graph("MatMul", graph("Gather", K, columns, axis=1), coef))
    sums = graph("Concat", *shares, axis=1)
    ends = (graph("Gather", sums, places.astype(np.int64), axis=1) for places in places_of_sums(len(model.classes)))
    return graph("Add", graph("Add", *ends), b)


def _matrix(graph: Graph, kernel: Any, X: str, vectors: Array, reach: float) -> str:
    """K(X, vectors). Distances are expanded up to this γ‖x − centre‖², which multiplies their rounding."""
    if isinstance(kernel, Combination):
        left = _matrix(graph, kernel.left, X, vectors, reach) if isinstance(kernel.left, Kernel) else kernel.left
        return graph("Add" if kernel.operation == "+" else "Mul", left, _matrix(graph, kernel.right, X, vectors, reach))
    if kernel.traits.is_radial:
        return graph("Exp", graph("Mul", _distances(graph, kernel, X, vectors, reach), -kernel.gamma))
    inner = graph("MatMul", X, vectors.T)
    if kernel.traits.is_linear:
        return inner
    base = graph("Add", graph("Mul", inner, kernel.gamma), kernel.coef0)
    return graph("Pow", base, float(kernel.degree)) if kernel.convex else graph("Tanh", base)


def _distances(graph: Graph, kernel: Any, X: str, vectors: Array, reach: float) -> str:
    """By one product about the vectors' mean where that keeps the digits, and else by differences, row by row."""
    centre, is_squared = vectors.mean(axis=0), kernel.traits.formula.pairing == SQUARES
    squares = squared_norms(vectors - centre)
    if is_squared and kernel.gamma * squares.max() <= reach:
        X = graph("Sub", X, centre)
        lengths = graph("Add", graph("ReduceSum", graph("Mul", X, X), [1]), squares)
        return graph("Add", lengths, graph("MatMul", X, -2 * (vectors - centre).T))
    body = graph.inner()
    steps = body("Sub", vectors, row := body.named("x"))
    distances = body("ReduceSum", body("Mul", steps, steps) if is_squared else body("Abs", steps), [1], keepdims=0)
    each = body.finished([End(row, float, [vectors.shape[1]])], [End(distances, float, [len(vectors)])])
    padded = graph("Concat", X, np.zeros((1, vectors.shape[1])), axis=0)  # onnxruntime cannot scan no rows
    return graph("Slice", graph("Scan", padded, body=each, num_scan_inputs=1), [0], [-1], [0])


def _tally(graph: Graph, values: str, k: int) -> tuple[str, str]:
    """The votes and the scores of a `Tally`. A class gathers the pairs that it is first in, and then the others."""
    own = np.argsort(np.concatenate(pair_ends(k)), kind="stable").reshape(k, k - 1).astype(np.int64)

    def by_class(first: str, second: str) -> str:
        return graph("ReduceSum", graph("Gather", graph("Concat", first, second, axis=1), own, axis=1), [2], keepdims=0)

    wins = graph.ones_where(graph("Greater", values, 0.0))
    votes, sums = by_class(wins, graph("Sub", 1.0, wins)), by_class(values, graph("Neg", values))
    return votes, graph("Add", votes, graph("Div", sums, graph("Mul", graph("Add", graph("Abs", sums), 1.0), 3.0)))
