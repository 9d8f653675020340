"""Opens ONNX graphs; the only place that imports ONNX Runtime for inference."""

import ctypes
import os
import weakref
from pathlib import Path
from typing import TYPE_CHECKING

from tamperlens.errors import UsageError

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
_sessions: weakref.WeakSet[InferenceSession] = weakref.WeakSet()


def _keep_inherited_sessions() -> None:
    """A forked child has a session's threads on paper only. It runs without them, but freeing it waits for them."""
    for session in _sessions:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))


if hasattr(os, "register_at_fork"):  # Windows cannot fork
    os.register_at_fork(after_in_child=_keep_inherited_sessions)


def disable_telemetry() -> None:
    """Call before anything imports ONNX Runtime, which reads this setting once, as it loads."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def open_session(graph: Path | bytes, threads: int, device: str = "cpu") -> InferenceSession:
    disable_telemetry()
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # the host program may have imported it before the setting was made
    if device not in _PROVIDERS:
        raise UsageError(f"Unknown device {device!r}: choose cpu or cuda.")
    provider = _PROVIDERS[device]
    missing = UsageError(f"The {device} device is not available: it needs `make install-cuda` and a working CUDA GPU.")
    if provider not in onnxruntime.get_available_providers():
        raise missing
    if device == "cuda":
        from tamperlens.runtime.float_graph import with_float_products

        onnxruntime.preload_dlls()  # CUDA and cuDNN come as wheels, which the system's loader does not search
        graph = with_float_products(graph)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.enable_cpu_mem_arena = False  # an arena keeps its peak for good, and the heap is as quick
    # Idle threads would otherwise spin on the cores that the traces need.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(graph, options, providers=[provider])
    if provider not in session.get_providers():  # ONNX Runtime falls back to the CPU without an error
        raise missing
    _sessions.add(session)
    return session
