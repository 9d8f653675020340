"""Turns a graph's int8 matrix products back into float ones: under CUDA, int8 would fall back to the CPU."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper


def with_float_products(source: Path | bytes) -> bytes:
    """Undoes ONNX Runtime's dynamic quantisation, `Cast(MatMulInteger(Quantize(x), w)) * (x_scale * w_scale)`."""
    model = onnx.load_from_string(source) if isinstance(source, bytes) else onnx.load(source)
    graph = model.graph
    makers = {name: node for node in graph.node for name in node.output}
    users = {name: node for node in graph.node for name in node.input}
    stored = {tensor.name: tensor for tensor in graph.initializer}
    for product in [node for node in graph.node if node.op_type == "MatMulInteger"]:
        scaling = users[users[product.output[0]].output[0]]
        names = product.input[1], product.input[3], makers[scaling.input[1]].input[1]
        weights, zero, scale = (numpy_helper.to_array(stored[name]).astype(np.float32) for name in names)
        name = f"{scaling.output[0]}_weights"
        graph.initializer.append(numpy_helper.from_array((weights - zero) * scale, name))
        scaling.CopyFrom(helper.make_node("MatMul", [makers[product.input[0]].input[0], name], list(scaling.output)))
    _drop_unused(graph)
    return model.SerializeToString()


def _drop_unused(graph: onnx.GraphProto) -> None:
    """Quantising nodes that nothing reads any more, and their weights."""
    needed = {output.name for output in graph.output}
    for index in reversed(range(len(graph.node))):
        if needed.isdisjoint(graph.node[index].output):
            del graph.node[index]
        else:
            needed.update(graph.node[index].input)
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in needed:
            del graph.initializer[index]
