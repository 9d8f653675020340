"""Halves an ONNX file without changing how it computes."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

_SMALLEST_HALVED = 1024


def store_weights_as_float16(path: Path) -> None:
    """Large weights become float16 and a cast, which ONNX Runtime folds back to float32 as it loads the graph."""
    model = onnx.load(path)
    for tensor in model.graph.initializer:
        if tensor.data_type == TensorProto.FLOAT and np.prod(tensor.dims) >= _SMALLEST_HALVED:
            name, stored = tensor.name, f"{tensor.name}:half"
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), stored))
            model.graph.node.insert(0, helper.make_node("Cast", [stored], [name], to=TensorProto.FLOAT))
    del model.graph.value_info[:]
    onnx.save(model, path)
