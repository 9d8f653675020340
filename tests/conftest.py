from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from tamperlens.runtime.card import Card, checksum

settings.register_profile(
    "seeded", derandomize=True, max_examples=25, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of outside test files, beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("../shared is absent")
    return folder


@pytest.fixture(scope="session")
def toy_model(tmp_path_factory):
    """A tiny calibrated model folder whose network fires on red pixels, for tests where accuracy is not the point."""
    from onnx import TensorProto, helper, numpy_helper, save

    folder = tmp_path_factory.mktemp("toy")
    redness = np.tile(np.float32([20, -10, -10]).reshape(1, 3, 1, 1), (1, 1, 4, 4)) / 16
    graph = helper.make_graph(
        [helper.make_node("Conv", ["image", "weight", "bias"], ["logits"], strides=[4, 4])],
        "toy",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, 256, 256])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, [1, 1, 64, 64])],
        [numpy_helper.from_array(redness, "weight"), numpy_helper.from_array(np.float32([-6]), "bias")],
    )
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10), folder / "model.onnx")
    calibration = {"scores": np.linspace(0.2, 0.9, 400).round(4).tolist(), "set": "evenly spaced scores"}
    files = {"model.onnx": checksum(folder / "model.onnx")}
    Card("toy", "fl-mobilevit", {"traces": [], "size": 256}, files, {}, calibration).save(folder)
    return folder
