import sys

import cv2
import numpy as np
import pytest
from PIL import Image

from tamperlens import Analyzer, TamperlensError
from tamperlens.cli.app import main
from tamperlens.photo import jpeg
from tamperlens.viewer import report

MESSAGE = "There was not enough memory for this file."
TOO_LARGE = (2**30, 2**30)


def exhaust_numpy(*_):
    np.empty(TOO_LARGE, np.uint8)


def exhaust_opencv(*_):
    cv2.resize(np.zeros((2, 2), np.uint8), TOO_LARGE)


def exhaust_onnx_runtime(*_):
    from onnx import TensorProto, helper

    from tamperlens.runtime.session import open_session

    graph = helper.make_graph(
        [helper.make_node("ConstantOfShape", ["shape"], ["zeros"])],
        "large",
        [helper.make_tensor_value_info("shape", TensorProto.INT64, [2])],
        [helper.make_tensor_value_info("zeros", TensorProto.FLOAT, None)],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)
    open_session(model.SerializeToString(), 1).run(None, {"shape": np.array([2**28, 2**28])})


@pytest.fixture
def photo(tmp_path):
    Image.effect_noise((200, 200), 50).save(tmp_path / "a.jpg")
    return tmp_path / "a.jpg"


@pytest.mark.parametrize("exhaust", [exhaust_numpy, exhaust_opencv, exhaust_onnx_runtime])
@pytest.mark.parametrize("step", ["decoding", "predicting"])
def test_python_gets_our_error(photo, toy_model, monkeypatch, exhaust, step):
    analyzer = Analyzer(toy_model)
    monkeypatch.setattr(*((jpeg, "decode") if step == "decoding" else (analyzer.model, "predict")), exhaust)
    with pytest.raises(TamperlensError, match=MESSAGE):
        analyzer.analyze(photo)


def test_report_prints_it(photo, toy_model, monkeypatch, capsys):
    monkeypatch.chdir(photo.parent)
    monkeypatch.setattr(report, "build_layers", exhaust_numpy)
    monkeypatch.setattr(sys, "argv", ["tamperlens", "report", "a.jpg", "--model", str(toy_model)])
    with pytest.raises(SystemExit, match="1"):
        main()
    assert capsys.readouterr().err == f"Error: {MESSAGE}\n"
