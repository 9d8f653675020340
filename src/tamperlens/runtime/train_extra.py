"""Tells whether the `train` extra is installed, without importing it."""

from importlib.util import find_spec

from tamperlens.errors import UsageError

_MODULES = ("torch", "lightning", "transformers", "safetensors", "onnx", "onnxscript")


def require_train_extra(purpose: str) -> None:
    if missing := [name for name in _MODULES if find_spec(name) is None]:
        raise UsageError(
            f"{purpose} needs the train extra ({', '.join(missing)} not found). "
            "In the Tamperlens checkout, run `make install EXTRAS=train`, or pip install '.[train]' under Python 3.14."
        )
