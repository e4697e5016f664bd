"""Importing this registers svmqp's estimators with skl2onnx, so that any pipeline which it exports may end in one.

The outputs are those of `predict`, `decision_function` and `predict_proba`, as tensors of float64.
"""

import copy
import math
import sys
from collections.abc import Iterator
from numbers import Real
from typing import IO, Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from svmqp import estimators
from svmqp.arrays import dense
from svmqp.errors import InvalidProblemError
from svmqp.estimators.base import BaseSVM
from svmqp.estimators.linear import BaseLinear
from svmqp.extras import library
from svmqp.io import archive
from svmqp.io.onnx_graph import End, Graph
from svmqp.io.onnx_model import OPSET, label, outputs, required_finite
from svmqp.io.predictor import as_predictor
from svmqp.results.models.all_in_one import AllInOne
from svmqp.results.models.multiclass import pair_differences

skl2onnx = library("skl2onnx", "onnx", "Exporting a pipeline")
types = library("skl2onnx.common.data_types", "onnx", "Exporting a pipeline")
imputers = library("skl2onnx.operator_converters.imputer_op", "onnx", "Exporting a pipeline")

LEAST_OPSET, ML_OPSET = 13, 3
TENSORS = {"f": types.DoubleTensorType, "i": types.Int64TensorType, "b": types.BooleanTensorType}
TENSORS |= {"u": types.UInt64TensorType, "O": types.StringTensorType}


def write(pipeline: Pipeline, stream: IO[bytes]) -> None:
    """For `save_model`."""
    if not isinstance(pipeline[-1], BaseSVM | BaseLinear):
        raise InvalidProblemError(f"The pipeline ends in {type(pipeline[-1]).__name__}, which is not one of svmqp's.")
    check_is_fitted(pipeline[-1])
    settings = {"target_opset": {"": OPSET, "ai.onnx.ml": ML_OPSET}, "options": dict(_text_options(pipeline))}
    settings["custom_conversion_functions"] = {SimpleImputer: _impute}
    try:
        content = skl2onnx.convert_sklearn(pipeline, "svmqp", _inputs(pipeline), **settings).SerializeToString()
    except (RuntimeError, NotImplementedError) as error:
        raise InvalidProblemError(f"skl2onnx cannot export this pipeline: {error}") from error
    _require_loadable(content)
    stream.write(content)


def _require_loadable(content: bytes) -> None:
    """Some of skl2onnx's converters write operators that exist only for float32, and do not say so."""
    runtime = library("onnxruntime", "onnx", "Exporting a pipeline")
    try:
        runtime.InferenceSession(content, providers=["CPUExecutionProvider"])
    except Exception as error:  # its errors have no base class of their own
        raise InvalidProblemError(
            f"onnxruntime cannot load what skl2onnx makes of this pipeline in float64: {error} To export it in "
            "float32, import svmqp.estimators.onnx and call skl2onnx.to_onnx(pipeline, X[:1].astype('float32'))."
        ) from error


def _impute(scope: Any, operator: Any, container: Any) -> None:
    """ONNX's own `Imputer` takes no float64. A tensor of strings has no NaN, which onnxruntime turns into "nan"."""
    imputer = operator.raw_operator
    if imputer.add_indicator or len(imputer.get_feature_names_out()) != imputer.n_features_in_:
        raise InvalidProblemError("A SimpleImputer that adds indicators or drops empty columns cannot be exported.")
    if isinstance(operator.inputs[0].type, types.StringTensorType):
        operator.raw_operator = copy.copy(imputer).set_params(missing_values=str(imputer.missing_values))
    if not isinstance(operator.inputs[0].type, types.DoubleTensorType):
        imputers.convert_sklearn_imputer(scope, operator, container)
        return
    graph, X = Graph(f"{operator.full_name}_"), imputers.concatenate_variables(scope, operator.inputs, container)
    fill, marker = imputer.statistics_.astype(float), imputer.missing_values
    if isinstance(marker, Real) and not math.isnan(marker):
        is_missing = graph("Equal", X, np.array(float(marker)))
    else:
        is_missing = graph("Not", graph("Equal", X, X))
    graph("Where", is_missing, fill, X, name=operator.outputs[0].full_name)
    _add(graph, scope, container)


def _text_options(step: Any) -> Iterator[tuple[int, dict[str, str]]]:
    """skl2onnx's own defaults split words at every letter outside ASCII, and need a locale that most servers lack."""
    if isinstance(step, CountVectorizer):
        options = {"locale": "C.UTF-8"} if sys.platform == "linux" else {}
        is_usual = step.analyzer == "word" and step.token_pattern == CountVectorizer().token_pattern
        yield id(step), options | ({"tokenexp": r"[\pL\pN_]{2,}"} if is_usual else {})
    for name in ("steps", "transformers_", "transformer_list"):
        for _, inner, *_ in getattr(step, name, ()):
            yield from _text_options(inner)


def _inputs(pipeline: Pipeline) -> list[tuple[str, Any]]:
    """Texts for a vectoriser, one input for each named column that a `ColumnTransformer` reads, or else a matrix."""
    first = _first_step(pipeline)
    if isinstance(first, CountVectorizer):
        return [("X", types.StringTensorType([None]))]
    if not isinstance(first, ColumnTransformer) or not hasattr(first, "feature_names_in_"):
        return [("X", _tensor_for(first, slice(None))([None, first.n_features_in_]))]
    names, kinds = first.feature_names_in_, dict[str, Any]()
    for _, step, columns in first.transformers_:
        own = [] if isinstance(step, str) and step == "drop" else _names_of(columns, names)
        kinds |= {name: _tensor_for(step, slice(place, place + 1)) for place, name in enumerate(own)}
    return [(name, kinds.get(name, types.DoubleTensorType)([None, 1])) for name in names]


def _first_step(step: Any) -> Any:
    if not isinstance(step, Pipeline):
        return step
    return _first_step(next(one for _, one in step.steps if one not in (None, "passthrough")))


def _names_of(columns: Any, names: Any) -> list[str]:
    import pandas as pd

    table, chosen = (
        pd.Series(names, names),
        np.ravel([columns.start, columns.stop] if isinstance(columns, slice) else columns),
    )
    is_by_name = any(isinstance(one, str) for one in chosen)
    return list(np.atleast_1d((table.loc if is_by_name else table.iloc)[columns]))


def _tensor_for(step: Any, columns: slice) -> Any:
    """The type of these of its columns: that of their categories if it has any, and otherwise float64."""
    if isinstance(_first_step(step), CountVectorizer):
        return types.StringTensorType
    for one in [one for _, one in step.steps] if isinstance(step, Pipeline) else [step]:
        if hasattr(one, "categories_"):
            kinds = {known.dtype.kind for known in one.categories_[columns]}
            return types.StringTensorType if kinds & {"O", "U"} else TENSORS["i" if kinds <= {"i", "u", "b"} else "f"]
    return types.DoubleTensorType


def _graph(estimator: Any, X: str, prefix: str) -> tuple[Graph, dict[str, End]]:
    graph = Graph(prefix)
    X = graph("Cast", X, to=graph.onnx.TensorProto.DOUBLE)
    if getattr(estimator, "_objects", None) is not None:
        raise InvalidProblemError(archive.NO_CODE)
    if isinstance(estimator, BaseLinear) and len(getattr(estimator, "classes_", ())) > 2:
        scores = graph(
            "Add", graph("MatMul", required_finite(graph, X), dense(estimator.coef_).T), estimator.intercept_
        )
        winners, values = (
            graph("ArgMax", scores, axis=1, keepdims=0),
            End(scores, float, ["N", len(estimator.classes_)]),
        )
        return graph, {"label": label(graph, estimator.classes_, winners), "decision_values": values}
    by_class = getattr(estimator, "decision_function_shape", None) == "ovr"
    ends = outputs(graph, predictor := as_predictor(estimator), X, by_class=by_class)
    if isinstance(predictor.model, AllInOne) and ((k := len(predictor.model.classes)) == 2 or not by_class):
        differences = np.array([-1.0, 1.0]) if k == 2 else pair_differences(np.eye(k))
        product = graph("MatMul", ends["decision_values"].name, differences)
        ends["decision_values"] = End(product, float, ["N", *differences.shape[1:]])
    return graph, ends


def _parse(scope: Any, estimator: Any, inputs: list[Any], custom_parsers: Any = None) -> list[Any]:
    if len(inputs) != 1:
        raise InvalidProblemError(f"{type(estimator).__name__} takes one matrix, and gets {len(inputs)} inputs.")
    operator = scope.declare_local_operator(_alias(estimator), estimator)
    operator.inputs = inputs
    operator.built = _graph(estimator, inputs[0].full_name, f"{operator.full_name}_")
    for name, end in operator.built[1].items():
        kind = TENSORS[np.dtype(end.dtype).kind]([None, *end.shape[1:]])
        operator.outputs.append(scope.declare_local_variable(name, kind))
    return operator.outputs


def _convert(scope: Any, operator: Any, container: Any) -> None:
    if container.target_opset < LEAST_OPSET:
        raise InvalidProblemError(
            f"svmqp's estimators need opset {LEAST_OPSET} or later, not {container.target_opset}."
        )
    graph, ends = operator.built
    for end, variable in zip(ends.values(), operator.outputs, strict=True):
        graph("Identity", end.name, name=variable.full_name)
    _add(graph, scope, container)


def _add(graph: Graph, scope: Any, container: Any) -> None:
    for constant in graph.constants:
        if constant.string_data:  # which `add_initializer` would drop
            container.add_node("Constant", [], [constant.name], name=constant.name, value=constant)
        else:
            container.add_initializer(constant.name, constant.data_type, list(constant.dims), constant)
    for node in graph.nodes:
        attributes = {one.name: graph.onnx.helper.get_attribute_value(one) for one in node.attribute}
        name = scope.get_unique_operator_name(node.name)
        container.add_node(node.op_type, list(node.input), list(node.output), name=name, **attributes)


def _alias(estimator: Any) -> str:
    return f"Svmqp{type(estimator).__name__}"


for _kind in (getattr(estimators, name) for name in estimators.__all__):
    skl2onnx.update_registered_converter(
        _kind,
        _alias(_kind()),
        lambda operator: None,  # `_parse` has declared the shapes
        _convert,
        parser=_parse,
        options={"zipmap": [True, False]},  # a pipeline sets it for any classifier; there never is a ZipMap
    )
