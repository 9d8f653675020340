import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tamperlens.runtime.float_graph import with_float_products
from tamperlens.runtime.session import disable_telemetry, open_session
from tamperlens.training.onnx_export import quantise_matmuls


def test_the_graph_for_cuda_has_no_integer_products_and_gives_the_same_values(tmp_path):
    random = np.random.default_rng(0)
    x, first, second = random.normal(size=(3, 32, 32)).astype(np.float32)
    values = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [32, 32]) for name in "xyz"]
    nodes = [helper.make_node("MatMul", ["x", "a"], ["y"]), helper.make_node("MatMul", ["x", "b"], ["z"])]
    weights = [numpy_helper.from_array(first, "a"), numpy_helper.from_array(second, "b")]
    graph = helper.make_graph(nodes, "two", values[:1], values[1:], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10), tmp_path / "a.onnx")
    quantise_matmuls(tmp_path / "a.onnx", tmp_path / "b.onnx")
    assert "MatMulInteger" in {node.op_type for node in onnx.load(tmp_path / "b.onnx").graph.node}
    floats = with_float_products(tmp_path / "b.onnx")
    assert [node.op_type for node in onnx.load_from_string(floats).graph.node] == ["MatMul"] * 2
    assert np.allclose(open_session(floats, 1).run(["y", "z"], {"x": x}), [x @ first, x @ second], atol=0.4)


def test_telemetry_is_switched_off_in_a_runtime_that_the_host_imported_first(toy_model, monkeypatch):
    disable_telemetry()
    import onnxruntime

    calls = []
    monkeypatch.setattr(onnxruntime, "disable_telemetry_events", lambda: calls.append("off"))
    open_session(toy_model / "model.onnx", 1)
    assert calls == ["off"]
