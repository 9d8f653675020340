"""Tamperlens shows which pixels of a photo were edited, why, and when it cannot tell."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tamperlens.analyzer import Analyzer, analyze
    from tamperlens.errors import TamperlensError
    from tamperlens.results import Analysis, Finding, Region, Verdict

__all__ = ["Analysis", "Analyzer", "Finding", "Region", "TamperlensError", "Verdict", "analyze"]
__version__ = "0.2.0"

# Imported on first use, so that `tamperlens --help` does not wait for NumPy and ONNX Runtime.
_HOMES = {
    "Analysis": "results",
    "Analyzer": "analyzer",
    "Finding": "results",
    "Region": "results",
    "TamperlensError": "errors",
    "Verdict": "results",
    "analyze": "analyzer",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
