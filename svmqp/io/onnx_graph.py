"""An ONNX graph under construction. Its operators mean the same from opset 13 on."""

from typing import Any, NamedTuple

import numpy as np

from svmqp.extras import library


class End(NamedTuple):
    """An input or an output of a graph."""

    name: str
    dtype: Any
    shape: list[Any]


class Graph:
    """Calling it adds a node and names the node's output. An input that is no name becomes a constant."""

    def __init__(self, prefix: str = "") -> None:
        self.onnx, self._prefix = library("onnx", "onnx", "An ONNX file"), prefix
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def __call__(self, operator: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        name = name or self.named(f"{operator}_{len(self.nodes)}")
        self.add(operator, list(inputs), [name], **attributes)
        return name

    def add(self, operator: str, inputs: list[Any], outputs: list[str], **attributes: Any) -> None:
        names = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        self.nodes.append(self.onnx.helper.make_node(operator, names, outputs, outputs[0], **attributes))

    def ones_where(self, condition: str) -> str:
        return self("Cast", condition, to=self.onnx.TensorProto.DOUBLE)

    def inner(self) -> "Graph":
        """For the body of a loop, with names of its own."""
        return Graph(f"{self._prefix}body_{len(self.nodes)}_")

    def named(self, name: str) -> str:
        return self._prefix + name

    def finished(self, inputs: list[End], outputs: list[End]) -> Any:
        helper = self.onnx.helper
        ends = [
            [
                helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(kind)), shape)
                for name, kind, shape in end
            ]
            for end in (inputs, outputs)
        ]
        return helper.make_graph(self.nodes, f"{self._prefix}svmqp", *ends, self.constants)

    def _constant(self, value: Any) -> str:
        name = f"{self._prefix}constant_{len(self.constants)}"
        self.constants.append(self.onnx.numpy_helper.from_array(np.asarray(value), name))
        return name
