"""EASA's folder holds only the trained parts. Its graph is built from those and SAM on first use, and cached."""

import hashlib
import json
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from tamperlens.errors import TamperlensError, UsageError
from tamperlens.runtime.card import Card
from tamperlens.runtime.train_extra import require_train_extra
from tamperlens.runtime.user_cache import user_cache

SAM_VARIABLE = "TAMPERLENS_SAM"
GRAPH_VERSION = 1
"""Raise it when the same folder would build a different graph."""


def cached_graph(folder: Path, card: Card) -> Path:
    """The model's ONNX file. Of several processes that ask at once, one builds it and the others wait."""
    key = hashlib.sha256(json.dumps([GRAPH_VERSION, card.files, card.inputs], sort_keys=True).encode()).hexdigest()
    graph = user_cache() / "graphs" / f"easa-{key[:16]}.onnx"
    if graph.is_file():
        return graph
    require_train_extra("The first use of an EASA model")
    try:
        graph.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(graph.with_suffix(".lock")):
            if not graph.is_file():
                _build(folder, card, graph)
    except OSError as error:
        raise UsageError(f"EASA's graph cannot be cached: {error}. Set TAMPERLENS_CACHE to another folder.") from error
    return graph


def _build(folder: Path, card: Card, graph: Path) -> None:
    """In a process of its own, so that this one never holds torch."""
    print(
        f"First use of {card.name}: building {graph}, which takes a minute or so. It needs SAM "
        f"({card.inputs['model']['sam']}), from the folder in {SAM_VARIABLE}, or else from the Hugging Face hub, "
        "which is a download of about 375 MB unless it is cached. No photo is sent.",
        file=sys.stderr,
    )
    command = [sys.executable, "-P", "-m", __name__, str(folder), str(graph)]
    finished = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if finished.returncode:
        cause = finished.stderr.strip().rpartition("\n")[2] or "the build was killed, perhaps for lack of memory."
        raise UsageError(f"EASA's graph could not be built: {cause}")


if __name__ == "__main__":  # the process that `_build` starts
    from tamperlens.detectors.easa.build import build

    try:
        build(Path(sys.argv[1]), Path(sys.argv[2]))
    except TamperlensError as error:
        sys.exit(str(error))
