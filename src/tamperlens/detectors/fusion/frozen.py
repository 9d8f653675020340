"""Fine-tuning keeps a model's backbone as it ships. A run names that graph by its checksum, and the user's cache holds
a copy, so the run needs no download and outlives the model folder.
"""

import shutil
from pathlib import Path
from typing import Any

from tamperlens.detectors.fusion.inputs import BACKBONE_FILE
from tamperlens.errors import UsageError
from tamperlens.outputs import replacing
from tamperlens.runtime.card import SHIPPED, Card
from tamperlens.runtime.user_cache import user_cache


def frozen_settings(folder: Path, card: Card) -> dict[str, Any]:
    """The `[model]` settings that train a new head on this model's backbone; none if it has no such graph."""
    if not (checksum := card.files.get(BACKBONE_FILE)):
        return {}
    if not _cached(checksum).is_file():
        card.verify(folder)
        with replacing(_cached(checksum)) as copy:
            shutil.copyfile(folder / BACKBONE_FILE, copy)
    return {"adapter_rank": 0, "frozen_backbone": checksum}


def frozen_graph(checksum: str) -> Path:
    if Card.load(SHIPPED / "default").files[BACKBONE_FILE] == checksum:
        return SHIPPED / "default" / BACKBONE_FILE
    if not _cached(checksum).is_file():
        raise UsageError(f"Copy the {BACKBONE_FILE} of the model that this run started from to {_cached(checksum)}.")
    return _cached(checksum)


def _cached(checksum: str) -> Path:
    return user_cache() / "backbones" / f"{Path(checksum).name}.onnx"
