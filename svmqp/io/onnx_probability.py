"""results/models/probability.py, step for step, as ONNX operators."""

import numpy as np

from svmqp.io.onnx_graph import End, Graph
from svmqp.results.models.multiclass import pair_ends
from svmqp.results.models.predictor import Predictor
from svmqp.results.models.probability import LEAST, MARKS, MOST_SWEEPS, STOP


def probabilities(graph: Graph, predictor: Predictor, values: str) -> str | None:
    """Rows × classes, from f as rows × pairs. None if the model has none."""
    if predictor.density_marks is not None:
        passed = graph.ones_where(graph("Not", graph("Less", values, predictor.density_marks)))
        return _both(graph, _clipped(graph, graph("Div", graph("ReduceSum", passed, [1]), float(MARKS)), 0.001))
    if predictor.sigmoids is None or predictor.classes is None:
        return None
    exponent = graph("Add", graph("Mul", values, predictor.sigmoids[0]), predictor.sigmoids[1])
    positive = _clipped(graph, graph("Div", 1.0, graph("Add", graph("Exp", exponent), 1.0)), LEAST)
    return _both(graph, positive) if len(predictor.classes) == 2 else _coupled(graph, positive, len(predictor.classes))


def _clipped(graph: Graph, p: str, least: float) -> str:
    return graph("Clip", p, least, 1 - least)


def _both(graph: Graph, second: str) -> str:
    return graph("Concat", graph("Sub", 1.0, second), second, axis=1)


def _coupled(graph: Graph, first_wins: str, k: int) -> str:
    (first, second), pairs = pair_ends(k), k * (k - 1) // 2
    places = np.zeros((k, k), np.int64)
    places[first, second], places[second, first] = np.arange(pairs), pairs + np.arange(pairs)
    both = graph("Concat", first_wins, graph("Sub", 1.0, first_wins), axis=1)
    r = graph("Mul", graph("Gather", both, places, axis=1), 1 - np.eye(k))
    squares = graph("ReduceSum", graph("Mul", r, r), [1])
    Q = graph("Sub", graph("Mul", squares, np.eye(k)), graph("Mul", r, graph("Transpose", r, perm=[0, 2, 1])))
    start = graph("Add", graph("Mul", squares, 0.0), 1 / k)
    sweeps, outputs = np.int64(max(MOST_SWEEPS, k)), [graph.named("coupled"), graph.named("coupling_matrix")]
    graph.add("Loop", [sweeps, np.bool_(True), start, Q], outputs, body=_sweep(graph.inner(), k))
    return graph("Reshape", outputs[0], [-1, k])


def _sweep(body: Graph, k: int) -> object:
    """One sweep of coordinate descent on the rows that have not met the rule. p is rows × 1 × classes."""
    before, Q = body.named("p"), body.named("Q")
    p, Qp = before, body("MatMul", before, Q)
    level = body("ReduceSum", body("Mul", p, Qp), [2])
    are_off = body.ones_where(body("Not", body("Less", body("Abs", body("Sub", Qp, level)), STOP / k)))
    is_open = body("Greater", body("ReduceSum", are_off, [2]), 0.0)
    for i in range(k):
        line = body("Gather", Q, [i], axis=1)
        own, diagonal = body("Gather", Qp, [i], axis=2), body("Gather", line, [i], axis=2)
        step = body("Div", body("Sub", level, own), diagonal)
        total = body("Add", step, 1.0)
        rise = body("Mul", step, body("Add", body("Mul", step, diagonal), body("Mul", own, 2.0)))
        level = body("Div", body("Add", level, rise), body("Mul", total, total))
        p = body("Div", body("Add", p, body("Mul", step, np.eye(k)[i])), total)
        Qp = body("Div", body("Add", Qp, body("Mul", step, line)), total)
    goes_on = body("Greater", body("ReduceSum", are_off, keepdims=0), 0.0)
    turn, was_on = End(body.named("turn"), np.int64, []), End(body.named("was_on"), bool, [])
    shapes = [None, 1, k], [None, k, k]
    given = (End(name, float, shape) for name, shape in zip((before, Q), shapes, strict=True))
    names = body("Where", is_open, p, before), body("Identity", Q)
    handed_on = (End(name, float, shape) for name, shape in zip(names, shapes, strict=True))
    return body.finished([turn, was_on, *given], [End(goes_on, bool, []), *handed_on])
