"""Tamperlens shows which pixels of a photo were edited, why, and when it cannot tell."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tamperlens.analyzer import Analyzer, analyze
    from tamperlens.errors import TamperlensError
    from tamperlens.results import Analysis, Finding, Region, Verdict

__all__ = ["Analysis", "Analyzer", "Finding", "Region", "TamperlensError", "Verdict", "analyze"]
__version__ = "0.2.0"


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `tamperlens --help` does not wait for NumPy and ONNX Runtime."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = {"Analyzer": "analyzer", "analyze": "analyzer", "TamperlensError": "errors"}.get(name, "results")
    return getattr(import_module(f"{__name__}.{home}"), name)
